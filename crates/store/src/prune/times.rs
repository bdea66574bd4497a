//! The nominal times for which a job's records may have been pruned.

use jiff::Timestamp;
use tocsin_engine::{JobName, Window};

use crate::batch::{Batch, row};
use crate::driver::Row;
use crate::{Result, StoredJob, Writer};

/// Where a missing record does not prove that nothing ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PrunedTimes {
    /// All time up to this.
    pub(crate) until: Option<Timestamp>,
    /// What ran beyond a jump of the clock that is still in doubt. It says nothing of the time
    /// before it, to which the clock may come back.
    pub(crate) ahead: Option<Window>,
}

impl PrunedTimes {
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            until: self.until.max(other.until),
            ahead: (self.ahead.into_iter().chain(other.ahead)).reduce(Window::joined),
        }
    }

    /// The same, with what is no longer ahead of `trusted` taken into `until`.
    pub(super) fn as_of(mut self, trusted: Timestamp) -> Self {
        let reached = self.ahead.take_if(|it| it.last <= trusted);
        self.until = self.until.max(reached.map(|it| it.last));
        self
    }
}

/// Reads `pruned_ahead_from` at `column`, and `pruned_ahead_to` after it.
pub(crate) fn read_ahead(row: Row<'_>, column: usize) -> Result<Option<Window>> {
    let first = row.optional(column, Row::time)?;
    let last = row.optional(column + 1, Row::time)?;
    Ok(first.zip(last).map(|(from, to)| Window::new(from, to)))
}

impl StoredJob {
    /// Whether a record for this nominal time may have been pruned.
    pub fn may_have_pruned(&self, at: Timestamp) -> bool {
        self.pruned_in(Window::at(at)).is_some()
    }

    /// If records for some of these nominal times may have been pruned, where that stretch ends.
    pub fn pruned_in(&self, times: Window) -> Option<Timestamp> {
        let past = (self.pruned_until).map(|until| Window::new(Timestamp::MIN, until));
        // Only milliseconds are stored, and an interval's occurrences fall between them.
        let overlaps = |it: &Window| {
            it.first.as_millisecond() <= times.last.as_millisecond()
                && times.first.as_millisecond() <= it.last.as_millisecond()
        };
        let stretches = past.into_iter().chain(self.pruned_ahead);
        stretches.filter(overlaps).map(|it| it.last).max()
    }
}

impl Writer<'_> {
    /// Stores each job's [`PrunedTimes::ahead`] where it differs, given the times before and after.
    pub(crate) fn put_pruned_ahead<'a>(
        &mut self,
        jobs: impl Iterator<Item = (&'a JobName, PrunedTimes, PrunedTimes)>,
    ) -> Result<()> {
        static PUT: Batch<3> = Batch::update(
            "job_states",
            1,
            "name TEXT, pruned_ahead_from BIGINT, pruned_ahead_to BIGINT",
        );
        let changed = jobs.filter(|(_, before, after)| before.ahead != after.ahead);
        let rows = changed.map(|(name, _, PrunedTimes { ahead, .. })| {
            row![name, ahead.map(|it| it.first), ahead.map(|it| it.last)]
        });
        self.execute_batch(&PUT, rows).map(drop)
    }
}
