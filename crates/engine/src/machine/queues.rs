//! A job as a queue: its limit on running runs, their priorities, and the heads of queues too long to load.

use std::collections::BTreeMap;

use super::Machine;
use crate::queue::Place;
use crate::{Queue, Run, RunId};

/// What has been loaded of each queue that may have more.
#[derive(Debug, Default)]
pub(super) struct Heads(BTreeMap<Queue, Head>);

#[derive(Debug)]
struct Head {
    length: usize,
    /// The number of its last run, which stands for all behind it for as long as it stays queued.
    last: i64,
    place: Place,
}

impl Heads {
    /// Takes the runs that a claim has brought.
    pub(super) fn new(runs: &[Run]) -> Self {
        let mut heads = Self::default();
        if runs.len() >= Queue::HEAD {
            runs.iter().for_each(|run| heads.push(run));
            heads.0.retain(|_, head| head.length >= Queue::HEAD);
        }
        heads
    }

    fn push(&mut self, run: &Run) {
        if let Some(queue) = run.queue() {
            let head = Head {
                length: self.0.get(&queue).map_or(0, |head| head.length) + 1,
                last: run.id.number,
                place: run.place(),
            };
            self.0.insert(queue, head);
        }
    }
}

impl Machine {
    /// Sets the priority of a run that has just been added.
    pub fn give_priority(&mut self, id: &RunId, priority: i32) {
        let now = self.moment.now;
        if let Some(run) = self.runs.edit(id.number) {
            run.priority = priority;
            run.notes.is_delayed = priority != 0 && run.queued_until() > Some(now);
        }
    }

    /// How many more runs `max_running` lets start, if the job has it.
    pub fn room(&self) -> Option<usize> {
        let most = self.job.max_running?.get() as usize;
        Some(most.saturating_sub(self.places_held()))
    }

    pub(super) fn is_full(&self) -> bool {
        let known = self.runs.count_known();
        (self.job.max_running).is_some_and(|most| known >= most.get() as usize)
            && self.room() == Some(0)
    }

    /// Whether a forced run has taken the place of a workflow that a maintenance held.
    pub(super) fn is_over_limit(&self) -> bool {
        (self.job.max_running).is_some_and(|most| self.places_held() > most.get() as usize)
    }

    fn places_held(&self) -> usize {
        let loaded =
            (self.runs.unfinished()).filter(|run| run.holds_place() && !self.is_held_idle(run));
        let unloaded = self.runs.unloaded().sizes().filter(|(group, _)| {
            group.holds_place() && (group.is_running() || !self.is_under_maintenance())
        });
        loaded.count() + unloaded.map(|(_, count)| count).sum::<usize>()
    }

    /// Whether a pause holds even the runs that someone asked for. Nothing else could stop a queue of them.
    pub(super) fn is_queue_paused(&self) -> bool {
        self.job.max_running.is_some() && self.holds_retries()
    }

    /// A queue whose next runs must be [added](Self::extend_queue) before it can tell what starts, and how many of it were loaded.
    pub fn spent_queue(&self) -> Option<(Queue, usize)> {
        let mut spent = self.spent_heads();
        spent.next().map(|(queue, head)| (queue, head.length))
    }

    /// Takes word of the runs that follow a queue's head, which must also be [included](Self::include).
    pub fn extend_queue(&mut self, queue: Queue, runs: &[Run], is_all: bool) {
        runs.iter().for_each(|run| self.heads.push(run));
        if is_all {
            self.heads.0.remove(&queue);
        }
    }

    /// The heads behind which a run may be due, though none of theirs is left to stand for it.
    fn spent_heads(&self) -> impl Iterator<Item = (Queue, &Head)> {
        let has_more = self.runs.lacks_queued(self.state.unfinished());
        let heads = self.heads.0.iter().map(|(&queue, head)| (queue, head));
        heads.filter(move |&(queue, head)| {
            let last = (self.runs.get(head.last)).filter(|run| run.queue() == Some(queue));
            let has_come = |run: &Run| run.queued_until() <= Some(self.moment.now);
            has_more && last.is_none_or(|run| queue == Queue::Delayed && has_come(run))
        })
    }

    /// Whether a run that was not loaded may have to start before this one.
    pub(super) fn may_be_preceded(&self, run: &Run) -> bool {
        !run.is_under_way()
            && (self.spent_heads())
                .any(|(queue, head)| queue == Queue::Delayed || head.place < run.place())
    }

    /// Whether a run that was not loaded may now head its queue.
    pub(super) fn is_queue_unseen(&self) -> bool {
        self.runs.wants_another_look()
            || self.spent_queue().is_some()
            // A busy queue would pay for a second pass after each that starts a run.
            || (self.job.max_running.is_none()
                && self.runs.has_dequeued()
                && self.runs.lacks_queued(self.state.unfinished()))
    }

    /// Moves the loaded runs that have a priority into the queue that the time calls for.
    pub(super) fn sort_priorities(&mut self) {
        let now = self.moment.now;
        let (mut has_any, mut is_put_back) = (false, false);
        let is_spent = self.spent_queue().is_some();
        self.runs.edit_each(|run| {
            let was_delayed = run.notes.is_delayed;
            run.notes.is_delayed = run.priority != 0 && run.queued_until() > Some(now);
            has_any |= run.priority != 0;
            // The clock has been set back.
            is_put_back |= run.notes.is_delayed && !was_delayed;
            run.notes.is_delayed != was_delayed
        });
        if is_spent || is_put_back {
            self.runs.ask_for_another_look();
        }
        let may_have_more =
            self.state.has_priorities() && self.runs.lacks_queued(self.state.unfinished());
        self.state.counters.set_priorities(has_any || may_have_more);
    }
}
