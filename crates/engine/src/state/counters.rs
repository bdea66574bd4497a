//! Counting a job's runs.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobState, part};
use crate::Job;
use crate::run_group::Groups;

part! {
    Counters {
        scheduled_runs: u64 = "scheduled_runs" always,
        last_number: i64 = "last_number" always,
        unfinished: usize = "unfinished" always,
        has_priorities: bool = "has_priorities",
        failures: u64 = "failures" always,
        last_success: Option<Success> = "last_success",
    }
}

/// A run that succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Success {
    /// The run's number.
    pub number: i64,
    /// When it ended.
    pub at: Timestamp,
}

impl Counters {
    pub(crate) fn next_number(&mut self) -> i64 {
        self.last_number += 1;
        self.last_number
    }

    pub(crate) fn may_repeat(&self, job: &Job) -> bool {
        job.repeat
            .is_none_or(|repeat| self.scheduled_runs < repeat.get())
    }

    /// Counts runs toward `repeat`, or gives back those that did not run after all.
    pub(crate) fn add_scheduled(&mut self, runs: i64) {
        self.scheduled_runs = self.scheduled_runs.saturating_add_signed(runs);
    }

    pub(crate) fn restart_repeats(&mut self) {
        self.scheduled_runs = 0;
    }

    pub(crate) fn add_unfinished(&mut self, runs: isize) {
        self.unfinished = self.unfinished.saturating_add_signed(runs);
    }

    pub(crate) fn set_priorities(&mut self, has_any: bool) {
        self.has_priorities = has_any;
    }

    /// For a forecast, in which no run takes any time.
    pub(crate) fn forget_unfinished(&mut self) {
        self.unfinished = 0;
    }

    pub(crate) fn succeed(&mut self, success: Success) {
        (self.failures, self.last_success) = (0, Some(success));
    }

    pub(crate) fn fail(&mut self) {
        self.failures += 1;
    }

    /// Takes a run that had counted as failed. The failures of other runs still count.
    pub(crate) fn succeed_late(&mut self, success: Success) {
        if self.last_success.is_none_or(|last| last.at <= success.at) {
            self.failures = self.failures.saturating_sub(1);
            self.last_success = Some(success);
        }
    }
}

impl JobState {
    /// Keeps clear of the numbers that another job has used under the name that this one takes.
    pub fn number_after(&mut self, other: &Self) {
        self.counters.last_number = self.counters.last_number.max(other.last_number());
    }

    /// Takes the counts from the stored runs, after damage. The next claim finds their groups again.
    pub fn recount(&mut self, last_number: i64, unfinished: usize) {
        self.counters.last_number = self.last_number().max(last_number);
        self.counters.unfinished = unfinished;
        self.counters.has_priorities = unfinished > 0;
        self.groups = Groups::default();
    }

    /// Scheduled runs so far, as `repeat` counts them.
    pub fn scheduled_runs(&self) -> u64 {
        self.counters.scheduled_runs
    }

    /// The number of the newest run record.
    pub fn last_number(&self) -> i64 {
        self.counters.last_number
    }

    /// How many runs have not finished.
    pub fn unfinished(&self) -> usize {
        self.counters.unfinished
    }

    /// Whether any of those may have a priority. If not, no claim looks for them.
    pub fn has_priorities(&self) -> bool {
        self.counters.has_priorities
    }

    /// Runs that have failed since the last success.
    pub fn failures(&self) -> u64 {
        self.counters.failures
    }

    /// The run that last succeeded.
    pub fn last_success(&self) -> Option<Success> {
        self.counters.last_success
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_success_takes_back_only_its_own_failure() {
        let success = |number| Success {
            number,
            at: Timestamp::constant(number, 0),
        };
        let mut counters = Counters::default();
        counters.succeed(success(2));
        (0..2).for_each(|_| counters.fail());
        counters.succeed_late(success(1));
        assert_eq!(
            (counters.failures, counters.last_success),
            (2, Some(success(2)))
        );
        counters.succeed_late(success(3));
        assert_eq!(
            (counters.failures, counters.last_success),
            (1, Some(success(3)))
        );
    }
}
