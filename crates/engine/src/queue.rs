//! The queues in which a job's runs are stored, and the order in which the runs start.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::{Lane, Progress, Run};

/// Runs that have not started. The engine must be given the first [`HEAD`](Self::HEAD) of each queue, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    /// Those with a priority whose time has not come, by that time. Among the rest, they would hide those that are due.
    Delayed,
    /// The others with a priority: the highest first, and then by number.
    Prioritised,
    /// Those without, by scheduled time.
    Lane(Lane),
}

impl Queue {
    /// How many runs of each queue come with a claim.
    pub const HEAD: usize = 16;
}

/// Where a run stands among those of its job that could start. The least is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    priority: Reverse<(bool, i32)>,
    lane: Option<Lane>,
    scheduled_at: Option<Timestamp>,
    number: i64,
}

impl Run {
    /// The queue that it is stored in. Active runs are in none.
    pub fn queue(&self) -> Option<Queue> {
        let lane = self.lane().filter(|&lane| lane != Lane::Active)?;
        match self.priority {
            _ if self.notes.passes_queue => None,
            0 => Some(Queue::Lane(lane)),
            _ if self.notes.is_delayed => Some(Queue::Delayed),
            _ => Some(Queue::Prioritised),
        }
    }

    /// The time that it waits for, while it is queued.
    pub fn queued_until(&self) -> Option<Timestamp> {
        (self.notes.not_before).filter(|_| self.progress == Progress::Queued)
    }

    /// Runs under way are stored by time, so all that counts for them is whether their priority is above 0.
    pub(crate) fn place(&self) -> Place {
        let priority = match self.is_under_way() {
            true => (self.priority > 0, 0),
            false => (false, self.priority),
        };
        Place {
            priority: Reverse(priority),
            lane: self.lane(),
            scheduled_at: (priority.1 == 0).then_some(self.scheduled_at),
            number: self.id.number,
        }
    }
}
