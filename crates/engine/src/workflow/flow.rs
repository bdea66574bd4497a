//! What the engine remembers about a workflow that is under way.
//!
//! It holds only the tasks that run or wait to be tried again, so no decision looks through the attempts.
//! Whoever changes a step [touches](Flow::touch) it, and it is then settled and stored.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::Cursor;

use super::parts::{Changed, Stored};
use super::summary::Summary;
use crate::{Run, RunIf, StepRecord, StepState};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Flow {
    /// When the job's timeout runs out.
    pub(crate) deadline: Option<Timestamp>,
    /// Set once maintenance has put that off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) allowance: Option<Allowance>,
    pub(crate) halt: Option<Halt>,
    /// The halt spares the `always` steps.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) cleans_up: bool,
    /// The steps that have tasks to start or to wait for, by their index in the record.
    pub(crate) open: BTreeMap<usize, Queue>,
    /// By the number of the attempt.
    pub(crate) running: BTreeMap<u32, Tries>,
    /// Set if its run is stored in parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stored: Option<Stored>,
    #[serde(skip)]
    pub(super) scratch: Scratch,
}

/// How a timeout stands that has been put off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Allowance {
    /// It stands still, with this much left.
    Left(std::time::Duration),
    /// It runs again, and maintenance before this instant has been made up for.
    CountsFrom(Timestamp),
}

/// What only saves work, and is not stored.
#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    pub(super) summary: Summary,
    /// The steps whose states may be out of date.
    unsettled: BTreeSet<usize>,
    pub(super) changed: Changed,
}

/// It makes no two runs differ.
impl PartialEq for Scratch {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Why no more tasks start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Halt {
    Cancelled,
    TimedOut,
    /// The job was removed, so running tasks may finish.
    Removed,
    /// The database was restored from a backup, and the run may have gone on since.
    Restored,
}

/// A step's tasks that have yet to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Queue {
    /// When the step's needs were met.
    pub(crate) since: Timestamp,
    /// The first item that has never been tried.
    pub(crate) next_item: u32,
    /// Those to try again, the earliest first, and then by item.
    pub(crate) again: VecDeque<Tries>,
    /// How many of its tasks may run at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) limit: Option<u32>,
    /// Its only task for now is to evaluate its `when`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_for_condition: bool,
}

/// One task's history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tries {
    pub(crate) step: usize,
    pub(crate) item: u32,
    /// All its attempts.
    pub(crate) made: u32,
    /// Those that count against its retry policy.
    pub(crate) failures: u32,
    /// Unset if it is wanted at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) not_before: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) first_started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry_cursor: Option<Cursor>,
}

impl Queue {
    /// When the first task to try again fell due, if it has by `now`.
    fn again_since(&self, now: Timestamp) -> Option<Timestamp> {
        match self.again.front()?.not_before {
            Some(at) => (at <= now).then_some(at),
            None => Some(self.since),
        }
    }

    /// If one of the step's `total` tasks could start, when it fell due.
    pub(crate) fn ready_since(&self, total: u32, now: Timestamp) -> Option<Timestamp> {
        let fresh = (self.is_for_condition || self.next_item < total).then_some(self.since);
        self.again_since(now).or(fresh)
    }

    pub(super) fn has_room(&self, running: u32) -> bool {
        self.limit.is_none_or(|limit| running < limit)
    }

    pub(super) fn put_back(&mut self, tries: Tries) {
        let at = (self.again).partition_point(|other| other.turn() <= tries.turn());
        self.again.insert(at, tries);
    }
}

impl Tries {
    pub(super) fn turn(&self) -> (Option<Timestamp>, u32) {
        (self.not_before, self.item)
    }
}

impl Flow {
    pub(crate) fn summary(&self) -> &Summary {
        &self.scratch.summary
    }

    /// Whether a task of any step may still start.
    pub(crate) fn goes_on(&self) -> bool {
        self.halt.is_none() || self.cleans_up
    }

    /// The halt, unless it spares this step.
    pub(crate) fn halt_of(&self, step: &StepRecord) -> Option<Halt> {
        (self.halt).filter(|_| !(self.cleans_up && step.run_if == RunIf::Always))
    }

    /// Sets how many tasks of an open step may run at once.
    pub(crate) fn limit(&mut self, step: usize, limit: Option<u32>) {
        if let Some(queue) = self.open.get_mut(&step)
            && std::mem::replace(&mut queue.limit, limit) != limit
        {
            self.scratch.changed.steps.insert(step);
        }
    }

    /// Works out the summary from all the steps.
    pub(crate) fn summarise(&mut self, steps: &[StepRecord]) {
        self.scratch.summary = Summary::of(steps, &self.open);
    }

    /// Notes that a step or its queue has changed, or may have to.
    pub(crate) fn touch(&mut self, step: usize) {
        self.scratch.unsettled.insert(step);
        self.scratch.changed.steps.insert(step);
    }

    /// Has these steps looked at, since something that they depend on has changed.
    pub(crate) fn unsettle(&mut self, steps: impl IntoIterator<Item = usize>) {
        self.scratch.unsettled.extend(steps);
    }

    /// The first step that needs a look. Those that it needs are settled.
    pub(crate) fn next_unsettled(&mut self) -> Option<usize> {
        self.scratch.unsettled.pop_first()
    }

    /// Takes note of a step's record as it is now.
    pub(crate) fn follow(&mut self, index: usize, step: &StepRecord) {
        if step.state.is_finished() {
            for tries in self.open.remove(&index).into_iter().flat_map(|it| it.again) {
                self.note_retry(index, tries.item, None);
            }
        }
        let Scratch {
            summary, changed, ..
        } = &mut self.scratch;
        if summary.state_of(index) != Some(step.state) {
            changed.steps.insert(index);
        }
        summary.follow(index, step, self.open.get(&index));
    }

    /// Takes the task of a step that is ready.
    pub(crate) fn take(&mut self, step: usize, now: Timestamp) -> Option<Tries> {
        self.touch(step);
        let queue = self.open.get_mut(&step)?;
        if let Some(tries) = queue.again_since(now).and_then(|_| queue.again.pop_front()) {
            self.note_retry(step, tries.item, None);
            return Some(tries);
        }
        let item = queue.next_item;
        queue.next_item += u32::from(!queue.is_for_condition);
        Some(Tries {
            step,
            item,
            ..Tries::default()
        })
    }

    /// Queues a task to be tried again.
    pub(crate) fn put_back(&mut self, tries: Tries) -> Option<()> {
        self.open.get_mut(&tries.step)?.put_back(tries.clone());
        self.touch(tries.step);
        self.note_retry(tries.step, tries.item, Some(tries));
        Some(())
    }

    /// Takes a task out of those that wait to be tried again, if it is among them.
    pub(crate) fn withdraw(&mut self, step: usize, item: u32) -> Option<Tries> {
        let again = &mut self.open.get_mut(&step)?.again;
        let tries = again.remove(again.iter().position(|it| it.item == item)?);
        self.touch(step);
        self.note_retry(step, item, None);
        tries
    }

    fn note_retry(&mut self, step: usize, item: u32, tries: Option<Tries>) {
        self.scratch.changed.retries.insert((step, item), tries);
    }

    /// When the run, or one of its approvals, first runs out of time.
    pub(crate) fn first_deadline(&self) -> Option<Timestamp> {
        let approval = self.summary().deadlines().next().map(|(at, _)| at);
        approval.into_iter().chain(self.deadline).min()
    }

    /// Ends the pauses before retries, which were set by a clock that was ahead.
    pub(crate) fn hurry(&mut self, steps: &mut [StepRecord]) {
        for (index, step) in steps.iter_mut().enumerate() {
            let Some(queue) = self.open.get_mut(&index) else {
                continue;
            };
            for mut tries in std::mem::take(&mut queue.again) {
                tries.not_before = None;
                self.put_back(tries);
            }
            if step.state == StepState::Retrying {
                step.state = StepState::Queued;
            }
            self.follow(index, step);
        }
    }
}

impl Run {
    /// Whether it has been cancelled or has timed out, and still runs its `always` steps.
    pub fn is_cleaning_up(&self) -> bool {
        self.notes.flow.as_ref().is_some_and(|flow| flow.cleans_up)
    }

    /// Whether it runs its `always` steps after a cancel, so that the next cancel stops them.
    pub fn is_cleaning_up_after_cancel(&self) -> bool {
        let halt = self.notes.flow.as_ref().and_then(|flow| flow.halt);
        self.is_cleaning_up() && halt == Some(Halt::Cancelled)
    }

    /// An attempt's record, to be changed.
    pub(crate) fn edit_attempt(&mut self, index: usize) -> Option<&mut crate::Attempt> {
        if let Some(flow) = &mut self.notes.flow {
            flow.scratch.changed.attempts.insert(index);
        }
        self.attempts.get_mut(index)
    }

    /// Readies a run that was read from the store for the machine.
    pub(crate) fn summarise(&mut self) {
        if let Some(flow) = (self.notes.flow.as_mut()).filter(|it| it.summary().is_blank()) {
            flow.summarise(&self.steps);
        }
    }
}
