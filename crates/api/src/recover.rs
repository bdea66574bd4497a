//! Mending what an incident has left undone.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{DateTime, JobName, RunId};

/// A period to recover, in which up to 10,000 occurrences went wrong.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recover {
    /// Its first instant.
    #[schemars(with = "DateTime")]
    pub from: Timestamp,
    /// Its last.
    #[schemars(with = "DateTime")]
    pub to: Timestamp,
    /// Only the jobs with this tag, and what their runs need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
}

/// What went wrong in a period, and the reruns that mend it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recovery {
    /// What failed or did not run, by cause.
    pub causes: Vec<RecoveryCause>,
    /// Upstream first, and each job's oldest first.
    pub reruns: Vec<Rerun>,
    /// When the reruns and the runs that they release should have ended, if every one has an estimate.
    #[schemars(with = "Option<DateTime>")]
    pub ends_at: Option<Timestamp>,
    /// How many of the reruns this request has queued.
    pub queued: usize,
    /// The first 100 jobs whose history of the period is partly pruned, so that the list may lack some.
    pub pruned: Vec<JobName>,
}

/// The work that is undone for one cause.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct RecoveryCause {
    /// `failed`, `cancelled`, `waiting`, `not_run`, or the reason of a skip.
    pub cause: String,
    /// By job, oldest first.
    pub items: Vec<Undone>,
}

/// An occurrence, or a run for a file, an event or a trigger, whose work is not done.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Undone {
    /// Which.
    #[serde(flatten)]
    pub work: RecoveryWork,
    /// More than one where neighbours cannot be told apart. `scheduled_at` is then the first's.
    pub count: u64,
    /// How it failed.
    pub detail: Option<String>,
    /// Why it gets no rerun, if it gets none.
    pub left: Option<String>,
    /// What waits for it, or has waited in vain.
    pub blocked: Vec<RecoveryWork>,
}

/// An occurrence or a run.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct RecoveryWork {
    /// Its job.
    pub job: JobName,
    /// Its nominal time.
    #[schemars(with = "DateTime")]
    pub scheduled_at: Timestamp,
    /// Its run, if it has one of its own.
    pub run: Option<RunId>,
}

tocsin_engine::words! {
    /// How work is run again.
    RerunAction {
        /// Its run is retried, and a workflow resumes at what failed.
        Retry = "retry",
        /// It gets a new run.
        Backfill = "backfill",
    }
}

/// One run that a recovery queues.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Rerun {
    /// What it is for. A backfill has its `run` once that is queued.
    #[serde(flatten)]
    pub work: RecoveryWork,
    /// How it is run.
    pub action: RerunAction,
    /// When it should end, unless its job or one that it waits for has too little history.
    #[schemars(with = "Option<DateTime>")]
    pub ends_at: Option<Timestamp>,
    /// Whether this request has queued it. Another may have come first.
    pub queued: bool,
}
