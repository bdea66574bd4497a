//! What comes out of the engine.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::{
    Attempt, AttemptId, Job, JobName, JobState, OsText, Run, RunId, RunState, Skip, StepName,
    TaskOutput,
};

/// All that one pass changed. Store it in one transaction, and only then act on it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Changes {
    /// When it was taken.
    pub at: Timestamp,
    /// The time by which history ages. It stays behind `at` while a jump of the clock is fresh.
    pub trusted_at: Timestamp,
    /// The job's new state.
    pub state: JobState,
    /// When the next scheduled run falls due, if one will.
    pub next_run: Option<Timestamp>,
    /// Run records that are new or changed.
    pub runs: Vec<Run>,
    /// The large workflows that are as they were given, so that they need not be read again.
    pub unchanged: Vec<Run>,
    /// The numbers of skips to delete: the clock was ahead, and their occurrences are still to come.
    pub withdrawn: Vec<i64>,
    /// Outputs of workflows, to keep for later steps.
    pub outputs: Vec<TaskOutput>,
    /// Open deadlines that the state has no room for, to keep until they are wanted.
    pub deadlines: Vec<crate::OpenDeadline>,
    /// What has become of the occurrences of a job that has dependents, in order.
    pub occurrences: Vec<crate::OccurrenceChange>,
    /// For the runs whose waits for other jobs have changed: what each waits for now.
    pub waits: std::collections::BTreeMap<i64, Vec<crate::Wait>>,
    /// Running attempts to stop. Each is still reported when it has ended.
    pub stops: Vec<AttemptId>,
    /// Whether someone must look for the job's files, and tell [`Machine::polled`](crate::Machine::polled).
    pub polls: bool,
    /// What happened, for logs and alerts.
    pub notices: Vec<Notice>,
    /// The oldest run that is under way, or else due, and its state.
    pub busy_with: Option<(RunId, RunState)>,
    /// When the job next needs a pass, if nothing happens first.
    pub wake_at: Option<Timestamp>,
    /// Set if an attempt could start but was given no slot: when it fell due.
    pub ready_since: Option<Timestamp>,
    /// The job's definition, if its [labels](JobState::labels) may differ from those last stored.
    pub relabelled: Option<Arc<Job>>,
    /// The definition that an edit has replaced. Grouped runs that are under way keep it, unless they have an older one.
    pub earlier_definition: Option<Arc<Job>>,
}

/// What shows that a run is stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stuckness {
    /// It has held up others for an hour.
    Blocking,
    /// An attempt takes far longer than the job's usually do.
    Slow {
        /// How long it has taken.
        after: Duration,
        /// How long they take.
        usual: Duration,
    },
}

/// Something that a person may want to hear of.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    /// An attempt is over.
    AttemptEnded {
        /// Which one.
        id: AttemptId,
        /// Its record.
        attempt: Attempt,
        /// When the next one falls due, if there will be one.
        retry_at: Option<Timestamp>,
    },
    /// A run succeeded, failed for good or was cancelled.
    RunEnded {
        /// Which one.
        id: RunId,
        /// How.
        state: RunState,
    },
    /// Occurrences did not run.
    Skipped {
        /// The record that accounts for them.
        id: RunId,
        /// The oldest of them.
        first: Timestamp,
        /// These occurrences alone, without earlier ones in the same record.
        skip: Skip,
        /// Whether they joined a record that was already there.
        continued: bool,
    },
    /// A run has kept a catch-up backlog waiting from one occurrence to the next.
    Stalled {
        /// Which run.
        by: RunId,
        /// How many occurrences wait.
        waiting: u64,
    },
    /// A step has failed, and its run cannot end while another waits for approval.
    FailedWhileWaiting {
        /// Which run.
        run: RunId,
    },
    /// A run waits for occurrences of another job that cannot come by themselves.
    Blocked {
        /// Which run.
        run: RunId,
    },
    /// None of the job's runs does any more.
    Unblocked,
    /// A run has become stuck.
    Stuck {
        /// Which run.
        run: RunId,
        /// What shows it.
        how: Stuckness,
    },
    /// The last of a job's stuck runs has ended.
    Unstuck,
    /// A run is expected to miss its deadline, for the reason in its record.
    DeadlineAtRisk {
        /// Which run.
        run: RunId,
    },
    /// Deadlines have passed before their work had succeeded.
    MissedDeadline {
        /// Whose they are.
        job: JobName,
        /// The record of the latest, if it has one.
        run: Option<RunId>,
        /// Its nominal time.
        scheduled_at: Timestamp,
        /// Its deadline.
        deadline: Timestamp,
        /// How many they are.
        count: u64,
    },
    /// A job's files cannot be seen, or can be again.
    WatchFault {
        /// Which job.
        job: JobName,
        /// What is wrong; `None` once nothing is.
        fault: Option<String>,
    },
    /// A file has failed without a run.
    FileFailed {
        /// Whose it is.
        job: JobName,
        /// Its path.
        file: OsText,
        /// The reason.
        error: String,
    },
    /// A step has begun to wait for approval.
    AwaitingApproval {
        /// Its run.
        run: RunId,
        /// Which step.
        step: StepName,
    },
    /// A step failed for a reason that no attempt gives.
    StepFailed {
        /// Its run.
        run: RunId,
        /// Which step.
        step: StepName,
        /// The reason.
        error: String,
    },
    /// A job has been absent for a minute, and has runs that wait for it.
    Absent {
        /// Which job.
        job: JobName,
        /// How many runs.
        unfinished: usize,
    },
    /// That job is back.
    Returned {
        /// Which job.
        job: JobName,
    },
    /// A failure paused the job.
    Paused {
        /// The run that failed.
        by: RunId,
    },
}
