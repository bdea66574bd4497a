//! The engine's own notes on an unfinished run, which are no part of its public record.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Cursor, Occurrence};

use crate::heartbeat::Expectation;
use crate::workflow::flow::Flow;
use crate::{FileVersion, Job, Rank, StepName};

/// The queues of one job, in the order in which they are served.
///
/// The engine must be given the runs in [`Lane::Active`] that have no [`Rank`], but only the head of
/// each group and of the other lanes, so a million runs cost no more than a hundred.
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
pub struct RunNotes {
    pub(crate) lane: Lane,
    /// Set while it is in a group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    /// Unset for work that is wanted at once, which a clock set back must not delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) not_before: Option<Timestamp>,
    /// It is stored in [`Queue::Delayed`](crate::Queue::Delayed).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_delayed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) occurrence: Option<Occurrence>,
    /// Set until it is known that what it needs of other jobs is satisfied. It cannot start meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) block: Option<Box<crate::after::Block>>,
    /// It is a scheduled run that has waited for other jobs, so nothing drops it from its queue.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_blocked: bool,
    /// Attempts made before the last manual retry, which starts the retry policy afresh.
    pub(crate) earlier_attempts: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry_cursor: Option<Cursor>,
    pub(crate) cancelling: bool,
    /// Someone has let it through whatever it would wait for: other jobs, and maintenance.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_forced: bool,
    /// It was forced while its queue stood still, so a claim must bring it wherever it is in that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub passes_queue: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) expectation: Option<Expectation>,
    /// The definition that the run started with, where the job has been edited since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Arc<Job>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) flow: Option<Box<Flow>>,
    /// How often a workflow has failed as a whole, which the job's retry policy counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failed_rounds: Option<u32>,
    /// Until a retried workflow begins: the step that runs again, with all after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) again_from: Option<Box<StepName>>,
    /// The version of its file that settled, and the only one that it may start on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<Box<FileVersion>>,
    /// It ends because that version has gone. This stays set in the pass that ends it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) superseded: bool,
    /// A task's work may have been done, so the job's retry policy must not resume the workflow.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) forbids_retry: bool,
    /// It has been reported as stuck.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_stuck: bool,
    /// The failure of one of its steps has been reported, though the run has not ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_failure_told: bool,
}
