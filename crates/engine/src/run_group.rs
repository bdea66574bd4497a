//! Grouping a job's active runs, so that a pass needs only a few of each group.
//!
//! The runs of one group are alike in all that decides what may start. So the first stands for the
//! rest: none of those falls due, becomes stuck or runs out of time before it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::state::part;
use crate::{JobState, Progress, Run};

/// What some of a job's active runs have in common. Its bits are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunGroup(u16);

/// Whether a workflow has a task to start.
#[derive(Clone, Copy)]
pub(crate) enum NextTask {
    None,
    Ready,
    /// One that a pause would hold.
    Retry,
}

impl RunGroup {
    /// How many runs of a group the engine must be given in each of its orders.
    pub const HEAD: usize = 16;

    const QUEUED: u16 = 1;
    const RUNNING: u16 = 1 << 1;
    const RETRYING: u16 = 1 << 2;
    const ASKED_FOR: u16 = 1 << 3;
    const BACKFILL: u16 = 1 << 4;
    const STUCK: u16 = 1 << 5;
    const DEADLINE: u16 = 1 << 6;
    const READY_TASK: u16 = 1 << 7;
    const RETRY_TASK: u16 = 1 << 8;
    const URGENT: u16 = 1 << 9;
    const FORCED: u16 = 1 << 10;
    const HOLDS_PLACE: u16 = 1 << 11;
    const BLOCKED: u16 = 1 << 13;
    const UNCHECKED: u16 = 1 << 14;
    const NEEDS_MENDING: u16 = 1 << 15;

    pub(crate) fn of(run: &Run, task: NextTask, has_deadline: bool) -> Self {
        let block = run.notes.block.as_deref();
        let bits = [
            (Self::BLOCKED, run.is_blocked()),
            (Self::UNCHECKED, block.is_some_and(|it| !it.is_checked)),
            (
                Self::NEEDS_MENDING,
                block.is_some_and(|it| it.stuck_since.is_some()),
            ),
            (Self::QUEUED, run.progress == Progress::Queued),
            (Self::RUNNING, run.progress == Progress::Running),
            (
                Self::RETRYING,
                matches!(run.progress, Progress::Retrying { .. }),
            ),
            (Self::ASKED_FOR, run.was_asked_for()),
            (Self::HOLDS_PLACE, run.holds_place()),
            (Self::URGENT, run.priority > 0),
            (Self::FORCED, run.notes.is_forced),
            (Self::BACKFILL, run.is_backfill()),
            (Self::STUCK, run.notes.is_stuck),
            (Self::DEADLINE, has_deadline),
            (Self::READY_TASK, matches!(task, NextTask::Ready)),
            (Self::RETRY_TASK, matches!(task, NextTask::Retry)),
        ];
        Self(
            bits.iter()
                .filter(|(_, is_set)| *is_set)
                .map(|(bit, _)| bit)
                .sum(),
        )
    }

    /// The number by which it is stored.
    pub fn bits(self) -> u16 {
        self.0
    }

    /// Whether its runs have [deadlines](Rank::deadline).
    pub fn has_deadline(self) -> bool {
        self.0 & Self::DEADLINE != 0
    }

    pub(crate) fn is_under_way(self) -> bool {
        !self.is_queued() && !self.is_blocked()
    }

    pub(crate) fn is_queued(self) -> bool {
        self.0 & Self::QUEUED != 0
    }

    /// Whether its runs wait for other jobs.
    pub(crate) fn is_blocked(self) -> bool {
        self.0 & Self::BLOCKED != 0
    }

    /// Whether they wait for what cannot come by itself.
    pub(crate) fn needs_mending(self) -> bool {
        self.0 & Self::NEEDS_MENDING != 0
    }

    pub(crate) fn is_running(self) -> bool {
        self.0 & Self::RUNNING != 0
    }

    /// Whether its runs count toward `max_running`.
    pub(crate) fn holds_place(self) -> bool {
        self.0 & Self::HOLDS_PLACE != 0
    }

    /// Whether its runs are retries that a pause holds.
    pub(crate) fn is_held_by_pause(self) -> bool {
        self.0 & (Self::RETRYING | Self::ASKED_FOR) == Self::RETRYING
    }

    pub(crate) fn is_backfill(self) -> bool {
        self.0 & Self::BACKFILL != 0
    }

    pub(crate) fn is_stuck(self) -> bool {
        self.0 & Self::STUCK != 0
    }
}

/// Where an active run stands, while its job has too many to load them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rank {
    /// Its group.
    pub group: RunGroup,
    /// The group's order: when its next attempt falls due, or else when the running one started.
    pub at: Timestamp,
    /// The group's second order: when the workflow, one of its approvals, or the wait for other jobs runs out of time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
}

part! {
    /// A job's grouped runs.
    Groups {
        /// How many each group has. None is empty.
        pub(crate) sizes: BTreeMap<RunGroup, usize> = "groups",
    }
}

impl JobState {
    /// The groups of its active runs, and their sizes. There are none while it has few.
    pub fn groups(&self) -> &BTreeMap<RunGroup, usize> {
        &self.groups.sizes
    }
}
