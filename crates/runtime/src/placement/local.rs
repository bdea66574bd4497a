//! The server's own slots, as one pass fills them.

use tocsin_engine::{Job, JobName};
use tocsin_store::{Node, ReadyQueue};

use super::crowds::Crowds;
use super::turns::Turn;
use crate::scheduler::{Frequent, Running};

/// A job may take a reserved slot if this many are free for each one that it holds.
const FREE_FOR_EACH_HELD: usize = 10;

/// The slots that a server, or a group of workers, has left.
#[derive(Clone, Copy)]
pub(crate) struct FreeSlots {
    pub(super) count: usize,
    /// The last so many go only to jobs that hold few, so no few jobs can keep the rest from starting.
    pub(super) reserved: usize,
}

impl FreeSlots {
    pub(crate) fn new(max_running: usize, running: usize) -> Self {
        Self {
            count: max_running.saturating_sub(running),
            reserved: Self::reserve_of(max_running),
        }
    }

    /// Slots of which any job may take all.
    pub(crate) fn without_reserve(count: usize) -> Self {
        Self { count, reserved: 0 }
    }

    pub(crate) fn reserve_of(max_running: usize) -> usize {
        max_running / 10
    }

    /// How many of them any job may take.
    pub(super) fn unreserved(self) -> usize {
        self.count.saturating_sub(self.reserved)
    }

    /// Whether a job that holds `held` may take the next.
    pub(super) fn admits(self, held: usize) -> bool {
        self.unreserved() > 0 || held <= self.count / FREE_FOR_EACH_HELD
    }
}

/// A server, with what it runs and what it has room for.
pub(crate) struct Local<'a> {
    pub(super) node: &'a Node,
    pub(super) running: &'a Running,
    pub(super) frequent: &'a Frequent,
    pub(super) free: FreeSlots,
    pub(super) crowds: Crowds<'a>,
    /// How many slots frequent jobs keep between their runs.
    pub(super) kept: usize,
    /// Nothing would be left waiting if a crowd got the reserve.
    pub(super) all_fit: bool,
    /// Jobs that hold slots, and could have taken another, were not claimed.
    pub(super) has_left_holders: bool,
    has_held_back: bool,
    has_met_crowd: bool,
}

impl<'a> Local<'a> {
    pub(crate) fn new(
        node: &'a Node,
        running: &'a Running,
        frequent: &'a Frequent,
        free: FreeSlots,
    ) -> Self {
        Self {
            node,
            running,
            frequent,
            free,
            crowds: Crowds::new(running, frequent, free.reserved),
            kept: frequent.names().filter(|it| running.of(it) == 0).count(),
            all_fit: false,
            has_left_holders: false,
            has_held_back: false,
            has_met_crowd: false,
        }
    }

    /// Whether it has a slot, and the labels for the jobs of `queue`.
    pub(super) fn takes(&self, queue: &ReadyQueue) -> bool {
        self.free.count > 0 && queue.labels.is_subset(&self.node.labels)
    }

    /// Whether it has a slot, and can run `job`.
    pub(super) fn fits(&self, job: &Job) -> bool {
        self.free.count > 0 && self.node.fits(job)
    }

    /// How many starts it may add to a pass's. What a crowd kept out would have to queue behind all of it.
    pub(super) fn extra_starts(&self) -> usize {
        if self.has_met_crowd {
            self.free.reserved
        } else {
            0
        }
    }

    /// Whether `turn` may have a slot. An `is_extra` start is only for a job that holds few and is in no crowd.
    pub(super) fn admits(&mut self, turn: &Turn, is_extra: bool) -> bool {
        let (free, is_in_crowd) = (self.free, self.crowds.include(turn.name(), turn.since()));
        self.has_met_crowd |= is_in_crowd;
        let holds_many = turn.held() > free.reserved / FREE_FOR_EACH_HELD;
        if is_extra && (is_in_crowd || holds_many) {
            return false;
        }
        let is_held_back = !free.admits(turn.held())
            || (is_in_crowd && !self.all_fit && free.unreserved() == 0)
            || (free.count <= self.kept && !self.has_kept_slot(turn.name(), turn.held()));
        self.has_held_back |= is_held_back;
        !is_held_back
    }

    fn has_kept_slot(&self, name: &JobName, held: usize) -> bool {
        held == 0 && self.frequent.contains(name)
    }

    /// Gives `turn` a slot, and says whether its attempt is part of a crowd.
    pub(super) fn take(&mut self, turn: &Turn) -> bool {
        let is_in_crowd = self.crowds.include(turn.name(), turn.since());
        self.free.count -= 1;
        self.kept -= usize::from(self.has_kept_slot(turn.name(), turn.held()));
        if turn.held() == 0 {
            self.crowds.add(turn.since());
        }
        is_in_crowd
    }

    /// Whether another pass could start what this one has held back.
    pub(super) fn may_start_more(&self, has_started: bool, has_all_due: bool) -> bool {
        // Jobs that these starts have put out of the running may have been claimed in place of others.
        let may_have_hidden = self.has_left_holders && has_started;
        // Only a pass that has all the due jobs can tell that a crowd fits.
        let may_yet_fit = self.has_met_crowd && !has_all_due;
        self.free.count > 0 && self.has_held_back && (may_have_hidden || may_yet_fit)
    }
}
