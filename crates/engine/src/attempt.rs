//! One try of a run: its record, and the report of its end.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::words;
use crate::{AttemptProgress, DateTime, StepName, Straggler, Usage};

words! {
    /// How an attempt ended.
    Outcome {
        /// The action reported success.
        Succeeded = "succeeded",
        /// The action reported failure, or could not be started.
        Failed = "failed",
        /// It was stopped at the job's timeout.
        TimedOut = "timed_out",
        /// Its server or worker died or shut down under it.
        Lost = "lost",
        /// Someone, or a newer run, stopped it.
        Cancelled = "cancelled",
    }
}

/// One try of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Attempt {
    /// When it started.
    #[schemars(with = "DateTime")]
    pub started_at: Timestamp,
    /// Unset while it runs.
    #[schemars(with = "Option<DateTime>")]
    pub ended_at: Option<Timestamp>,
    /// Unset while it runs.
    pub outcome: Option<Outcome>,
    /// Set if a command exited by itself.
    pub exit_code: Option<i32>,
    /// The server or worker that ran it.
    pub node: String,
    /// What went wrong, where an exit code does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What a heartbeat's sender had to say, or why a task's output was not kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// In a workflow, the step that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepName>,
    /// Under `for_each`, the index of its item, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
    /// It evaluates its step's `when`, and does none of the step's work.
    #[serde(
        rename = "condition",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_condition: bool,
    /// It succeeded with nothing to do: its exit status is a `skip` code, or its `when` is false.
    #[serde(
        rename = "skipped",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_skip: bool,
    /// It was lost before it reached its worker, and so counts as no try.
    #[serde(
        rename = "undelivered",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_undelivered: bool,
    /// While it runs: the processes that it waits for, now that its command has exited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<Straggler>,
    /// How far its handler last said that it had come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Box<AttemptProgress>>,
    /// What its command has used, once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl Attempt {
    /// One that is running, and belongs to no step.
    pub(crate) fn new(started_at: Timestamp, node: &str) -> Self {
        Self {
            started_at,
            ended_at: None,
            outcome: None,
            exit_code: None,
            node: node.to_owned(),
            error: None,
            message: None,
            step: None,
            item: None,
            is_condition: false,
            is_undelivered: false,
            is_skip: false,
            background: Vec::new(),
            progress: None,
            usage: None,
        }
    }

    /// Whether its server stopped it and it then exited with status 0, so that its work may be done.
    pub fn needs_a_look(&self) -> bool {
        self.outcome == Some(Outcome::Lost) && self.exit_code == Some(0)
    }
    pub(crate) fn end(&mut self, ending: &Ending, now: Timestamp) {
        self.started_at = ending.started_at.unwrap_or(self.started_at);
        self.ended_at = Some(ending.ended_at.unwrap_or(now).max(self.started_at));
        self.outcome = Some(ending.outcome);
        self.exit_code = ending.exit_code;
        self.is_skip = ending.is_skip;
        self.is_undelivered = ending.is_undelivered;
        self.error.clone_from(&ending.error);
        self.background.clear();
        self.usage = ending.usage;
        self.progress = ending.progress.clone().or(self.progress.take());
        self.progress.iter_mut().for_each(|it| it.number = None);
        if let (None, Some(cause)) = (&self.step, &ending.output_not_kept) {
            self.message = Some(format!("its output is not kept: {cause}"));
        }
    }
}

/// A report that an attempt is over.
///
/// Its JSON waits on disk for a server that may be of a later release, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ending {
    /// How it ended.
    pub outcome: Outcome,
    /// When the action really began, which is a little after its start was stored.
    pub started_at: Option<Timestamp>,
    /// When it ended; the time of the report if unset.
    pub ended_at: Option<Timestamp>,
    /// Set if a command exited by itself.
    pub exit_code: Option<i32>,
    /// What went wrong, where an exit code does not say.
    pub error: Option<String>,
    /// What its command has used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Its handler's last progress, which may not have been reported by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Box<AttemptProgress>>,
    /// The other side asked for no retry sooner than this.
    pub retry_after: Option<Duration>,
    /// What a workflow's task gives to later steps.
    pub output: Option<Box<serde_json::Value>>,
    /// It never began, because the run's file is no longer the version that settled.
    pub is_superseded: bool,
    /// It never reached its worker, so another attempt follows whatever the retry policy says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undelivered: bool,
    /// Why a task that succeeded gives no output, though it had one.
    pub output_not_kept: Option<String>,
    /// The failure is one that no retry may follow: the action said so, or only its output was refused.
    #[serde(rename = "is_output_refused")]
    pub is_permanent: bool,
    /// The success is one with nothing to do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_skip: bool,
}

impl Ending {
    pub(crate) const FILE_CHANGED: &str =
        "not started, because its file has changed since it settled";

    /// The ending of an attempt that found another version of its file.
    pub fn file_changed() -> Self {
        Self {
            is_superseded: true,
            ..Self::because(Outcome::Cancelled, Self::FILE_CHANGED)
        }
    }

    /// The ending of an attempt whose worker left without having received it.
    pub fn undelivered() -> Self {
        Self {
            is_undelivered: true,
            ..Self::because(Outcome::Lost, "its worker left before it had received it")
        }
    }

    /// The ending of an attempt that has evaluated a `when`.
    pub fn of_verdict(verdict: Result<bool, String>) -> Self {
        match verdict {
            Ok(holds) => Self {
                is_skip: !holds,
                ..Self::new(Outcome::Succeeded)
            },
            Err(cause) => Self::because(Outcome::Failed, cause),
        }
    }

    /// An ending without details.
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            started_at: None,
            ended_at: None,
            exit_code: None,
            error: None,
            usage: None,
            progress: None,
            retry_after: None,
            output: None,
            is_superseded: false,
            is_undelivered: false,
            output_not_kept: None,
            is_permanent: false,
            is_skip: false,
        }
    }

    /// Whether it says more than that the attempt is gone.
    pub fn has_result(&self) -> bool {
        self.outcome != Outcome::Lost || self.exit_code.is_some()
    }

    /// Whether no retry policy may repeat it, since that cannot help or the work may have been done.
    pub(crate) fn forbids_retry(&self) -> bool {
        self.is_permanent || (self.outcome == Outcome::Lost && self.exit_code == Some(0))
    }

    /// An ending with its cause.
    pub fn because(outcome: Outcome, error: impl Into<String>) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::new(outcome)
        }
    }
}
