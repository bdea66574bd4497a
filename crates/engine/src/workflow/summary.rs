//! What a run's steps amount to, kept up to date step by step so that no decision looks through them all.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::flow::Queue;
use crate::{StepRecord, StepState};

/// It follows from the steps and their queues, and is not stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    /// How each step was last counted.
    entries: Vec<Option<Entry>>,
    /// By [`StepState`].
    counts: BTreeMap<u8, usize>,
    /// The steps with a task that waits for no time, by their running tasks and how long they have waited.
    ready: BTreeSet<(u32, Timestamp, usize)>,
    /// The steps whose next retry waits for a time.
    retries: BTreeSet<(Timestamp, usize)>,
    /// The approvals that wait, by their deadlines.
    deadlines: BTreeSet<(Timestamp, usize)>,
    not_kept: BTreeSet<usize>,
    /// The steps that have finished, and not succeeded.
    unsuccessful: BTreeSet<usize>,
    /// Those of them that keep the run from succeeding.
    faulty: BTreeSet<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    state: StepState,
    running: u32,
    ready_since: Option<Timestamp>,
    retry_at: Option<Timestamp>,
    deadline: Option<Timestamp>,
    is_not_kept: bool,
    is_done: bool,
}

fn set<T: Ord>(members: &mut BTreeSet<T>, member: Option<T>, is_in: bool) {
    match member {
        Some(member) if is_in => members.insert(member),
        Some(member) => members.remove(&member),
        None => false,
    };
}

impl Summary {
    pub(crate) fn of(steps: &[StepRecord], open: &BTreeMap<usize, Queue>) -> Self {
        let mut summary = Self {
            entries: vec![None; steps.len()],
            ..Self::default()
        };
        for (index, step) in steps.iter().enumerate() {
            summary.follow(index, step, open.get(&index));
        }
        summary
    }

    /// Whether it has yet to be worked out.
    pub(crate) fn is_blank(&self) -> bool {
        self.entries.is_empty()
    }

    /// Counts a step as it is now.
    pub(crate) fn follow(&mut self, index: usize, step: &StepRecord, queue: Option<&Queue>) {
        let queue = queue.filter(|it| it.has_room(step.tasks.running));
        let entry = Entry {
            state: step.state,
            running: step.tasks.running,
            ready_since: queue.and_then(|it| it.ready_since(step.tasks.total, Timestamp::MIN)),
            retry_at: queue.and_then(|it| it.again.front()?.not_before),
            deadline: step.approval_deadline(),
            is_not_kept: step.lacks_output(),
            is_done: step.is_done(),
        };
        let Some(place) = self.entries.get_mut(index) else {
            return;
        };
        if let Some(before) = place.replace(entry) {
            self.enter(index, before, false);
        }
        self.enter(index, entry, true);
    }

    fn enter(&mut self, index: usize, entry: Entry, is_in: bool) {
        let count = self.counts.entry(entry.state as u8).or_default();
        *count = if is_in { *count + 1 } else { *count - 1 };
        let ready = entry.ready_since.map(|at| (entry.running, at, index));
        set(&mut self.ready, ready, is_in);
        set(&mut self.retries, entry.retry_at.zip(Some(index)), is_in);
        set(&mut self.deadlines, entry.deadline.zip(Some(index)), is_in);
        set(
            &mut self.not_kept,
            entry.is_not_kept.then_some(index),
            is_in,
        );
        let is_unsuccessful = entry.state.is_finished() && entry.state != StepState::Succeeded;
        let unsuccessful = is_unsuccessful.then_some(index);
        set(&mut self.unsuccessful, unsuccessful, is_in);
        set(
            &mut self.faulty,
            unsuccessful.filter(|_| !entry.is_done),
            is_in,
        );
    }

    /// The state in which a step was last counted.
    pub(crate) fn state_of(&self, index: usize) -> Option<StepState> {
        Some(self.entries.get(index)?.as_ref()?.state)
    }

    pub(crate) fn any(&self, state: StepState) -> bool {
        self.counts.get(&(state as u8)).is_some_and(|&it| it > 0)
    }

    /// A few steps with a task that could start at `now`. The one with the fewest running, and then the longest wait, is among them.
    pub(crate) fn candidates(&self, now: Timestamp) -> Vec<usize> {
        let mut found = Vec::new();
        for &(_, _, index) in &self.ready {
            found.push(index);
            // A retry that is due goes first in its step, which may then have waited less than the next.
            if self.entries[index].is_none_or(|it| it.retry_at.is_none_or(|at| at > now)) {
                break;
            }
        }
        for &(_, index) in self.retries.range(..=(now, usize::MAX)) {
            found.push(index);
            if self.entries[index].is_none_or(|it| it.running == 0) {
                break;
            }
        }
        found
    }

    /// When the first pause before a retry ends.
    pub(crate) fn first_retry(&self) -> Option<Timestamp> {
        self.retries.first().map(|&(at, _)| at)
    }

    /// When some step's next retry falls due, if it has not by `now`.
    pub(crate) fn retry_after(&self, now: Timestamp) -> Option<Timestamp> {
        let mut later = self.retries.range((now, usize::MAX)..);
        later.next().map(|&(at, _)| at)
    }

    /// The approvals that wait for a limited time, each with its deadline, the earliest first.
    pub(crate) fn deadlines(&self) -> impl Iterator<Item = (Timestamp, usize)> {
        self.deadlines.iter().copied()
    }

    /// The steps that have finished, and not succeeded.
    pub(crate) fn unsuccessful(&self) -> impl Iterator<Item = usize> {
        self.unsuccessful.iter().copied()
    }

    /// The steps that have finished, and are not [done](StepRecord::is_done).
    pub(crate) fn faulty(&self) -> impl Iterator<Item = usize> {
        self.faulty.iter().copied()
    }

    /// The steps whose outputs were not kept.
    pub(crate) fn not_kept(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.not_kept.iter().copied()
    }
}
