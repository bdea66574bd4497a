//! What became of each occurrence or trigger.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::words;
use crate::{
    Acknowledgement, Attempt, DateTime, Ending, Event, JobName, Lane, OsText, RunId, RunNotes,
    StepRecord,
};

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
        /// The database was restored from a backup, which cannot say whether it ran.
        Restored = "restored",
        /// The job was paused or disabled.
        Paused = "paused",
        /// A maintenance covered the job.
        Maintenance = "maintenance",
        /// The job had left its file.
        Absent = "absent",
        /// The job polls for files, and none had settled.
        NoFiles = "no_files",
        /// What it waited for of other jobs did not come in time.
        Upstream = "upstream",
        /// Its command's exit status said that there was nothing to do.
        Condition = "condition",
        /// Its file changed before it had started.
        Superseded = "superseded",
        /// It fell on a day off, and was dropped or moved onto another.
        Holiday = "holiday",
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
        /// Waiting for a heartbeat, for an approval, or for the jobs in `waiting_for`.
        Waiting = "waiting",
        /// An attempt succeeded.
        Succeeded = "succeeded",
        /// No attempt succeeded, and none will follow.
        Failed = "failed",
        /// Stopped on request.
        Cancelled = "cancelled",
        /// Never started, or had nothing to do.
        Skipped = "skipped",
    }
}

impl SkipReason {
    /// Whether the occurrence was not meant to run, so that nothing is amiss.
    pub fn is_on_purpose(self) -> bool {
        match self {
            Self::Paused
            | Self::Maintenance
            | Self::Absent
            | Self::NoFiles
            | Self::Superseded
            | Self::Holiday
            | Self::Condition => true,
            Self::Overlap | Self::Missed | Self::Restored | Self::Upstream => false,
        }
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
#[expect(missing_docs, reason = "`RunState` documents the same variants")]
pub enum Progress {
    Queued,
    Running,
    Retrying {
        /// While it is retrying: when its next attempt is due.
        #[schemars(with = "DateTime")]
        retry_at: Timestamp,
    },
    Waiting {
        /// While it is waiting: when the wait runs out.
        #[schemars(with = "Option<DateTime>")]
        deadline: Option<Timestamp>,
    },
    Succeeded,
    Failed,
    Cancelled,
    Skipped(Skip),
}

/// One or more neighbouring occurrences that did not run, for one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Skip {
    /// Why they were skipped.
    pub reason: SkipReason,
    /// How many occurrences were skipped.
    pub count: u64,
    /// The newest that was skipped. The oldest is the record's `scheduled_at`.
    #[schemars(with = "DateTime")]
    pub last_scheduled_at: Timestamp,
}

impl Skip {
    /// Of the one occurrence at `at`.
    pub(crate) fn one(reason: SkipReason, at: Timestamp) -> Self {
        Self {
            reason,
            count: 1,
            last_scheduled_at: at,
        }
    }
}

/// What became of one occurrence or trigger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Run {
    /// Unique in one installation.
    pub id: RunId,
    /// The job that it belongs to.
    pub job: JobName,
    /// The id that it was made with, if its job has been renamed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_id: Option<RunId>,
    /// What brought it about.
    pub trigger: Trigger,
    /// The nominal time, before jitter.
    #[schemars(with = "DateTime")]
    pub scheduled_at: Timestamp,
    /// When it fell due, where that is not `scheduled_at`. Lateness counts from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub due_at: Option<Timestamp>,
    /// By when it must have succeeded. For several skipped occurrences, this is the first's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub deadline_at: Option<Timestamp>,
    /// Whether its deadline passed before it had succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub missed_deadline: bool,
    /// Set once it has been expected to miss its deadline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_risk: Option<Box<crate::Risk>>,
    /// How far it has come.
    #[serde(flatten)]
    pub progress: Progress,
    /// Set in an answer while it has been told to stop, and has not ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopping: bool,
    /// Set in an answer while an attempt of it is on a worker that is silent, or whose token is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silent_worker: Option<Box<crate::SilentWorker>>,
    /// What it waits for of other jobs, or did when it ended: for each job the first few, and counts of the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<crate::Awaited>,
    /// Its last wait for other jobs, once it has been let through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waited: Option<Box<crate::Waited>>,
    /// Someone has let it through whatever it would wait for: other jobs, and maintenance.
    #[serde(rename = "forced", default, skip_serializing_if = "std::ops::Not::not")]
    pub was_forced: bool,
    /// It is a workflow that has been cancelled again, which stops its `always` steps too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled_twice: bool,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    /// A workflow's steps, once it has begun.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    /// In order, the chunks whose attempts format 2 has left out of `attempts`.
    #[serde(rename = "shelved", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub(crate) stored_chunks: Vec<usize>,
    /// The store has parts or chunks of it, which must go when it is stored in another way.
    #[serde(skip)]
    pub(crate) has_rows_apart: bool,
    /// Among its job's queued runs, the highest starts first. It is left out if it is 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub priority: i32,
    /// Data that came with the trigger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Arc<serde_json::Value>>,
    /// The value of each of the job's parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Arc<crate::Params>>,
    /// It was given values other than the defaults, so it does not do an occurrence's own work.
    #[serde(
        rename = "custom_params",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub has_custom_params: bool,
    /// Its dates, once a later attempt may need the same ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dates: Option<Box<crate::Dates>>,
    /// The event that brought it about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Arc<Event>>,
    /// The file that arrived, or one that polling found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<OsText>,
    /// The note of the maintenance for which it was skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Set once someone has closed its failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acknowledged: Option<Box<Acknowledgement>>,
    /// Set in a list if its record is damaged. Only its id, trigger, time and state are then known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unreadable: bool,
    /// The engine's own notes, which the store keeps beside the record.
    #[serde(skip)]
    pub notes: RunNotes,
}

fn is_zero(number: &i32) -> bool {
    *number == 0
}

impl Run {
    /// Whether it has been told to stop, and an attempt has yet to end.
    pub fn is_stopping(&self) -> bool {
        self.notes.cancelling && !self.state().is_finished()
    }

    pub(crate) fn new(
        id: RunId,
        trigger: Trigger,
        scheduled_at: Timestamp,
        progress: Progress,
    ) -> Self {
        Self {
            job: id.job.clone(),
            id,
            first_id: None,
            trigger,
            scheduled_at,
            due_at: None,
            deadline_at: None,
            missed_deadline: false,
            at_risk: None,
            progress,
            stopping: false,
            silent_worker: None,
            waiting_for: Vec::new(),
            waited: None,
            was_forced: false,
            cancelled_twice: false,
            attempts: Vec::new(),
            steps: Vec::new(),
            stored_chunks: Vec::new(),
            has_rows_apart: false,
            priority: 0,
            payload: None,
            params: None,
            has_custom_params: false,
            dates: None,
            event: None,
            file: None,
            note: None,
            acknowledged: None,
            unreadable: false,
            notes: RunNotes::default(),
        }
    }

    /// What a list shows in place of a damaged record. It must never be stored.
    pub fn unreadable(id: RunId, trigger: Trigger, at: Timestamp, state: RunState) -> Self {
        let progress = match state {
            RunState::Queued => Progress::Queued,
            RunState::Running => Progress::Running,
            RunState::Retrying => Progress::Retrying { retry_at: at },
            RunState::Waiting => Progress::Waiting { deadline: None },
            RunState::Succeeded => Progress::Succeeded,
            RunState::Failed => Progress::Failed,
            RunState::Cancelled => Progress::Cancelled,
            RunState::Skipped => Progress::Skipped(Skip::one(SkipReason::Missed, at)),
        };
        Self {
            unreadable: true,
            ..Self::new(id, trigger, at, progress)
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

    /// Whether its command has found that there was nothing to do.
    pub fn had_nothing_to_do(&self) -> bool {
        matches!(self.progress, Progress::Skipped(skip) if skip.reason == SkipReason::Condition)
    }

    /// The last state of a run without steps whose attempt has succeeded as `ending` says.
    pub(crate) fn progress_after(&self, ending: &Ending) -> Progress {
        match ending.is_skip {
            true => Progress::Skipped(Skip::one(SkipReason::Condition, self.scheduled_at)),
            false => Progress::Succeeded,
        }
    }

    /// Whether any of its attempts has come as far as its action.
    pub(crate) fn has_begun_work(&self) -> bool {
        let mut attempts = self.attempts.iter().filter(|it| !it.is_condition);
        attempts.any(|it| it.error.as_deref() != Some(Ending::FILE_CHANGED))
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
            Progress::Queued => Some(self.notes.lane),
            Progress::Running | Progress::Retrying { .. } | Progress::Waiting { .. } => {
                Some(Lane::Active)
            }
            _ => None,
        }
    }

    /// Whether someone triggered or retried this unfinished run, so that a pause does not hold it.
    pub fn was_asked_for(&self) -> bool {
        self.notes.lane == Lane::Manual
    }

    /// Whether a step has failed for good, and only an approval keeps the run from ending.
    pub fn has_failed_while_waiting(&self) -> bool {
        matches!(self.progress, Progress::Waiting { .. }) && self.failed_step().is_some()
    }

    /// Whether it is for a file, an event, a payload or custom parameters, so that no other run does the same work.
    pub fn is_own_work(&self) -> bool {
        self.file.is_some()
            || self.event.is_some()
            || self.payload.is_some()
            || self.has_custom_params
    }

    /// Whether its success makes up for earlier failures that were not [their own work](Self::is_own_work).
    pub fn mends_earlier_failures(&self) -> bool {
        self.trigger == Trigger::Schedule || !self.is_own_work()
    }

    /// Makes it a run of the job's new name.
    pub fn rename(&mut self, job: &JobName) {
        let first = self.first_id.take().unwrap_or_else(|| self.id.clone());
        (self.id.job, self.job) = (job.clone(), job.clone());
        self.first_id = (first != self.id).then_some(first);
    }

    /// Whether it is one of a series for past occurrences, which go one at a time behind all others.
    pub(crate) fn is_backfill(&self) -> bool {
        self.trigger == Trigger::Backfill || self.notes.lane == Lane::Backfill
    }

    /// The first attempt since it was last retried by hand.
    pub(crate) fn first_counted_attempt(&self) -> Option<&Attempt> {
        self.attempts.get(self.notes.earlier_attempts)
    }

    /// Whether it counts toward `max_running`: a workflow does from its first step to its last.
    pub(crate) fn holds_place(&self) -> bool {
        self.progress == Progress::Running || self.notes.flow.is_some()
    }

    /// Whether it has started and not finished.
    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.progress, Progress::Running | Progress::Retrying { .. })
            || self.notes.flow.is_some()
    }
}
