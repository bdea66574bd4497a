//! What a program can read of its runs and its scheduler.

use jiff::Timestamp;
use tocsin_api::Verdict;

use crate::{AttemptProgress, JobName, Outcome, RunId, RunState};

/// What became of one occurrence or trigger.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunRecord {
    /// Its job and its number.
    pub id: RunId,
    /// How far it has come.
    pub state: RunState,
    /// The nominal time, before jitter.
    pub scheduled_at: Timestamp,
    /// Its trigger's, or else 0.
    pub priority: i32,
    /// The value of each of the job's parameters.
    pub params: serde_json::Map<String, serde_json::Value>,
    /// Oldest first.
    pub attempts: Vec<AttemptRecord>,
}

/// One try of a run, or of a workflow's step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttemptRecord {
    /// When it started.
    pub started_at: Timestamp,
    /// Unset while it runs.
    pub ended_at: Option<Timestamp>,
    /// Unset while it runs.
    pub outcome: Option<Outcome>,
    /// The process that ran it.
    pub node: String,
    /// In a workflow, its step.
    pub step: Option<String>,
    /// Set if a command exited by itself.
    pub exit_code: Option<i32>,
    /// What went wrong, where an exit code does not say.
    pub error: Option<String>,
    /// How far its handler last [said](crate::Run::progress) that it had come.
    pub progress: Option<AttemptProgress>,
}

/// How all the jobs in the database stand.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Whether all is well.
    pub ok: bool,
    /// The worst trouble in a line, or that there is none.
    pub summary: String,
    /// Up to 1,000 jobs with a failure that is neither mended nor acknowledged, the latest first.
    pub failing: Vec<Trouble>,
    /// Up to 1,000 jobs that are late or that no process can run, the longest wait first.
    pub late: Vec<Trouble>,
}

/// A job that is failing or late.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trouble {
    /// Its name.
    pub job: JobName,
    /// The run that it concerns, if any does. Of several failures, the latest.
    pub run: Option<RunId>,
    /// What is wrong, in a line.
    pub summary: String,
}

impl RunRecord {
    pub(crate) fn of(run: tocsin_engine::Run) -> Self {
        let state = run.state();
        let attempts = run.attempts.into_iter().map(|it| AttemptRecord {
            started_at: it.started_at,
            ended_at: it.ended_at,
            outcome: it.outcome,
            node: it.node,
            step: it.step.map(|step| step.to_string()),
            exit_code: it.exit_code,
            error: it.error,
            progress: it.progress.map(|it| *it),
        });
        Self {
            id: run.id,
            state,
            scheduled_at: run.scheduled_at,
            priority: run.priority,
            params: run.params.as_deref().cloned().unwrap_or_default(),
            attempts: attempts.collect(),
        }
    }
}

impl Status {
    pub(super) fn of(verdict: Verdict) -> Self {
        let trouble = |job, run, summary| Trouble { job, run, summary };
        Self {
            ok: verdict.ok,
            summary: verdict.summary,
            failing: verdict
                .failing
                .into_iter()
                .map(|it| trouble(it.job, it.run, it.summary))
                .collect(),
            late: verdict
                .late
                .into_iter()
                .map(|it| trouble(it.job, it.run, it.summary))
                .collect(),
        }
    }
}
