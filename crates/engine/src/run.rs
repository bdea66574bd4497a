//! Runs and their attempts: what became of each occurrence or trigger.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Cursor, Occurrence};

use crate::heartbeat::Expectation;
use crate::workflow::plan::Flow;
use crate::{Event, Job, JobName, OsText, RunId, StepName, StepRecord};

/// Declares an enum whose variants are the same word in JSON, SQL and messages.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word used in JSON.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use words;

words! {
    /// What brought a run about.
    Trigger {
        /// An occurrence of the job's schedule.
        Schedule = "schedule",
        /// Someone asked for it.
        Manual = "manual",
        /// Someone asked for a past occurrence.
        Backfill = "backfill",
        /// A file arrived, a session ended, or a report came that nothing waited for.
        Event = "event",
    }
}

words! {
    /// Why an occurrence did not run.
    SkipReason {
        /// The job was busy.
        Overlap = "overlap",
        /// Nothing was scheduling, and catch-up left it out.
        Missed = "missed",
        /// The job was paused or disabled.
        Paused = "paused",
        /// The job polls for files, and none had settled.
        NoFiles = "no_files",
        /// It fell on a day off, and was dropped or moved onto another.
        Holiday = "holiday",
    }
}

words! {
    /// How an attempt ended.
    Outcome {
        /// The action reported success.
        Succeeded = "succeeded",
        /// The action reported failure, or could not be started.
        Failed = "failed",
        /// It was stopped at the job's timeout.
        TimedOut = "timed_out",
        /// Its server died or shut down under it.
        Lost = "lost",
        /// Someone, or a newer run, stopped it.
        Cancelled = "cancelled",
    }
}

words! {
    /// [`Progress`] without its details.
    RunState {
        /// Waiting for its time, its job or its pool.
        Queued = "queued",
        /// An attempt is under way.
        Running = "running",
        /// Waiting for its next attempt.
        Retrying = "retrying",
        /// Waiting for word from outside, such as a heartbeat or an approval.
        Waiting = "waiting",
        /// An attempt succeeded.
        Succeeded = "succeeded",
        /// No attempt succeeded, and none will follow.
        Failed = "failed",
        /// Stopped on request.
        Cancelled = "cancelled",
        /// Never started.
        Skipped = "skipped",
    }
}

impl RunState {
    /// Whether nothing more will happen unless someone asks.
    pub fn is_finished(self) -> bool {
        matches!(
            self,
            Self::Succeeded | Self::Failed | Self::Cancelled | Self::Skipped
        )
    }
}

/// How far a run has come. See [`RunState`] for the meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
#[expect(missing_docs, reason = "`RunState` documents the same variants")]
pub enum Progress {
    Queued,
    Running,
    Retrying { retry_at: Timestamp },
    Waiting { deadline: Option<Timestamp> },
    Succeeded,
    Failed,
    Cancelled,
    Skipped(Skip),
}

/// One or more neighbouring occurrences that did not run, for one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    /// Why.
    pub reason: SkipReason,
    /// How many.
    pub count: u64,
    /// The newest of them. The oldest is the record's `scheduled_at`.
    pub last_scheduled_at: Timestamp,
}

/// What became of one occurrence or trigger. Its JSON is the public run record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Unique in one installation.
    pub id: RunId,
    /// The job that it belongs to.
    pub job: JobName,
    /// What brought it about.
    pub trigger: Trigger,
    /// The nominal time, before jitter.
    pub scheduled_at: Timestamp,
    /// When it fell due, where that is not `scheduled_at`. Lateness counts from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    /// How far it has come.
    #[serde(flatten)]
    pub progress: Progress,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    /// A workflow's steps, once it has begun.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    /// In order, the shelves whose attempts are left out of `attempts`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) shelved: Vec<usize>,
    /// Data that came with the trigger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Arc<serde_json::Value>>,
    /// The event that brought it about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Arc<Event>>,
    /// The file that arrived, or one that polling found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<OsText>,
    /// The engine's own notes, which the store keeps beside the record.
    #[serde(skip)]
    pub plan: Plan,
}

impl Run {
    pub(crate) fn new(
        id: RunId,
        trigger: Trigger,
        scheduled_at: Timestamp,
        progress: Progress,
    ) -> Self {
        Self {
            job: id.job.clone(),
            id,
            trigger,
            scheduled_at,
            due_at: None,
            progress,
            attempts: Vec::new(),
            steps: Vec::new(),
            shelved: Vec::new(),
            payload: None,
            event: None,
            file: None,
            plan: Plan::default(),
        }
    }

    /// How far it has come, without details.
    pub fn state(&self) -> RunState {
        match self.progress {
            Progress::Queued => RunState::Queued,
            Progress::Running => RunState::Running,
            Progress::Retrying { .. } => RunState::Retrying,
            Progress::Waiting { .. } => RunState::Waiting,
            Progress::Succeeded => RunState::Succeeded,
            Progress::Failed => RunState::Failed,
            Progress::Cancelled => RunState::Cancelled,
            Progress::Skipped(_) => RunState::Skipped,
        }
    }

    /// When it fell or falls due.
    pub fn due(&self) -> Timestamp {
        self.due_at.unwrap_or(self.scheduled_at)
    }

    /// The newest nominal time that this record accounts for.
    pub fn last_scheduled_at(&self) -> Timestamp {
        match self.progress {
            Progress::Skipped(skip) => skip.last_scheduled_at,
            _ => self.scheduled_at,
        }
    }

    /// Where an unfinished run waits; `None` once it has finished.
    pub fn lane(&self) -> Option<Lane> {
        match self.progress {
            Progress::Queued => Some(self.plan.lane),
            Progress::Running | Progress::Retrying { .. } | Progress::Waiting { .. } => {
                Some(Lane::Active)
            }
            _ => None,
        }
    }

    /// Whether it has started and not finished.
    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.progress, Progress::Running | Progress::Retrying { .. })
            || self.plan.flow.is_some()
    }
}

/// The queues of one job, in the order in which they are served.
///
/// The engine must be given every run in [`Lane::Active`], but only the head of the others, so a
/// queue of a million costs no more than a queue of ten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Runs under way, and scheduled runs that wait for them.
    #[default]
    Active = 0,
    /// Runs that someone triggered or retried.
    Manual = 1,
    /// Events, which also wait through a pause.
    Event = 2,
    /// Past occurrences that someone asked for.
    Backfill = 3,
}

impl Lane {
    /// The lanes of which only the head is needed.
    pub const QUEUES: &[Self] = &[Self::Manual, Self::Event, Self::Backfill];
}

/// What the engine remembers about an unfinished run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub(crate) lane: Lane,
    /// Unset for work that is wanted at once, which a clock set back must not delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) not_before: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) occurrence: Option<Occurrence>,
    /// Attempts made before the last manual retry, which starts the retry policy afresh.
    pub(crate) earlier_attempts: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry_cursor: Option<Cursor>,
    pub(crate) cancelling: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) expectation: Option<Expectation>,
    /// The definition that the run started with, where the job has been edited since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) definition: Option<Arc<Job>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) flow: Option<Box<Flow>>,
    /// How often a workflow has failed as a whole, which the job's retry policy counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failed_rounds: Option<u32>,
}

/// One try of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// When it started.
    pub started_at: Timestamp,
    /// Unset while it runs.
    pub ended_at: Option<Timestamp>,
    /// Unset while it runs.
    pub outcome: Option<Outcome>,
    /// Set if a command exited by itself.
    pub exit_code: Option<i32>,
    /// The server that ran it.
    pub node: String,
    /// What went wrong, where an exit code does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What a heartbeat's sender had to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// In a workflow, the step that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepName>,
    /// Under `for_each`, the index of its item, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
}

impl Attempt {
    pub(crate) fn end(&mut self, ending: &Ending, now: Timestamp) {
        self.started_at = ending.started_at.unwrap_or(self.started_at);
        self.ended_at = Some(ending.ended_at.unwrap_or(now).max(self.started_at));
        self.outcome = Some(ending.outcome);
        self.exit_code = ending.exit_code;
        self.error.clone_from(&ending.error);
    }
}

/// A report that an attempt is over.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// The other side asked for no retry sooner than this.
    pub retry_after: Option<Duration>,
    /// What a workflow's task gives to later steps.
    pub output: Option<Box<serde_json::Value>>,
}

impl Ending {
    /// An ending without details.
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            started_at: None,
            ended_at: None,
            exit_code: None,
            error: None,
            retry_after: None,
            output: None,
        }
    }

    /// An ending with its cause.
    pub fn because(outcome: Outcome, error: impl Into<String>) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::new(outcome)
        }
    }
}
