//! Where a job stands in its schedule. Only the cursor's own modules see the fields.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Handover, Occurrence, Schedule};

use crate::gap::{Gap, Jump};
use crate::position::Position;
use crate::state::part;
use crate::{Job, JobState, ON_TIME, Skip, later};

part! {
    JobCursor {
        /// Unset where there is no schedule, or it has ended.
        pub(super) position: Option<Position> = "position" always,
        /// Nothing at or before this instant may run again, whatever the clock or an edit says.
        pub(super) handled_until: Timestamp = "dealt_until" always,
        /// The latest nominal time handled on each day that a new cursor might still cross.
        pub(super) handled_days: Vec<Timestamp> = "dealt_days",
        /// When the schedule last changed or was reset.
        pub(super) scheduled_since: Timestamp = "scheduled_since" always,
        /// Where its intervals count from, if not from `scheduled_since`.
        pub(super) anchor: Option<Timestamp> = "anchor",
        /// The times that `H` had before a rename.
        pub(super) handovers: Vec<Handover> = "handovers",
        /// In order.
        pub(super) gaps: Vec<Gap> = "gaps",
        /// In order.
        pub(super) jumps: Vec<Jump> = "jumps",
        /// The last pass stopped partway through the newest jump, which the next skip joins.
        pub(super) is_jump_open: bool = "is_jump_open",
        /// How many passes in a row have counted only a slice of what is due.
        pub(super) slices: u64 = "slices",
        /// What slices have skipped and not yet told of, and whether that continued a record.
        pub(super) untold: Option<(OpenSkip, bool)> = "untold",
        /// The time of the last pass, if that left something waiting.
        pub(super) last_pass_at: Option<Timestamp> = "stepped_at",
        /// The newest scheduled record, if it is a skip: a neighbour with the same reason joins it.
        pub(super) open_skip: Option<OpenSkip> = "open_skip",
        /// That record's note, if it is for a maintenance.
        pub(super) skip_note: Option<String> = "skip_note",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenSkip {
    pub(crate) number: i64,
    pub(crate) first: Timestamp,
    pub(crate) skip: Skip,
}

impl JobCursor {
    pub(crate) fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    pub(crate) fn handled_until(&self) -> Timestamp {
        self.handled_until
    }

    /// Adds `skip` to the newest record if that is its neighbour, or else to the record `number`.
    /// Also returns which it was.
    pub(crate) fn add_skip(
        &mut self,
        first: Timestamp,
        mut skip: Skip,
        number: impl FnOnce() -> i64,
    ) -> (OpenSkip, bool) {
        let neighbour = self
            .open_skip
            .filter(|open| open.skip.reason == skip.reason && open.skip.last_scheduled_at < first);
        skip.count += neighbour.map_or(0, |open| open.skip.count);
        let (number, first) =
            neighbour.map_or_else(|| (number(), first), |it| (it.number, it.first));
        (
            *self.open_skip.insert(OpenSkip {
                number,
                first,
                skip,
            }),
            neighbour.is_some(),
        )
    }

    pub(crate) fn open_skip_number(&self) -> Option<i64> {
        self.open_skip.map(|open| open.number)
    }

    /// A run stands between the last skip and the next.
    pub(crate) fn close_skip(&mut self) {
        (self.open_skip, self.skip_note) = (None, None);
    }

    /// The times of `H` that hold on, so that a rename neither repeats nor drops this period's run.
    pub(crate) fn handovers_between(
        &self,
        before: &Schedule,
        after: &Schedule,
        now: Timestamp,
    ) -> Vec<Handover> {
        // A holiday may have brought a later period's run forward.
        let handled = self.handled_days.iter().copied();
        let past = handled.fold(now.max(self.handled_until), Timestamp::max);
        Handover::between(before, after, &self.handovers, past)
    }

    pub(crate) fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    pub(crate) fn handovers(&self) -> &[Handover] {
        &self.handovers
    }

    pub(crate) fn set_handovers(&mut self, handovers: Vec<Handover>) {
        self.handovers = handovers;
    }

    /// Forgets the days and periods that a clock which was ahead has used up.
    pub(crate) fn forget_periods(&mut self) {
        self.handled_days.clear();
        self.handovers.clear();
    }

    /// No change of the clock will be undone, or passed over.
    pub(crate) fn forget_clock_changes(&mut self) {
        self.jumps.clear();
        self.gaps.clear();
    }

    pub(crate) fn end(&mut self) {
        self.position = None;
        self.jumps.clear();
    }
}

impl JobState {
    /// Where a schedule that counts, such as `every 5m`, began.
    pub fn anchor(&self, job: &Job) -> Timestamp {
        let since = self.cursor.anchor.unwrap_or(self.cursor.scheduled_since);
        let start = job.start.filter(|_| !job.counts_with_leader());
        start.map_or(since, |start| start.max(since))
    }

    /// When the next scheduled run falls due; `None` if none will, as things stand.
    pub fn next_run(&self, job: &Job) -> Option<Timestamp> {
        self.upcoming(job)
            .filter(|_| !self.is_held(job) && self.absence().is_none())
            .and_then(|position| match &position.holiday {
                Some(holiday) if holiday.next.is_dropped => holiday.next_run,
                _ => Some(position.due_at),
            })
    }

    /// The time from the last occurrence to the next run; `None` until this schedule has had one.
    pub fn period(&self, job: &Job) -> Option<std::time::Duration> {
        let last = Some(self.cursor.handled_until).filter(|&at| at > self.scheduled_since())?;
        last.duration_until(self.next_run(job)?).try_into().ok()
    }

    /// Under a holiday calendar, the nominal occurrence that is handled next, and when.
    pub fn next_on_calendar(&self, job: &Job) -> Option<(Occurrence, Timestamp)> {
        self.upcoming(job)
            .filter(|position| position.holiday.is_some() && !self.is_held(job))
            .map(|position| (position.next, position.due_at))
    }

    /// Since when the present schedule has been in force.
    pub fn scheduled_since(&self) -> Timestamp {
        self.cursor.scheduled_since
    }

    /// How far the schedule has been handled, if that lies well ahead of `now`.
    ///
    /// The clock has then been set back, and the job waits for it to catch up, or for a reset.
    pub fn ahead_of(&self, now: Timestamp) -> Option<Timestamp> {
        self.handled_until()
            .filter(|&handled| handled > later(now, ON_TIME))
    }

    /// How far the schedule has been handled; `None` if there is none, or it has ended.
    pub fn handled_until(&self) -> Option<Timestamp> {
        // A schedule that the clock has jumped to its end may yet go on.
        (self.cursor.position.is_some() || !self.cursor.jumps.is_empty())
            .then_some(self.cursor.handled_until)
    }

    /// How far any schedule has been handled, even one that has ended or been taken away.
    pub fn last_handled(&self) -> Timestamp {
        self.cursor.handled_until
    }

    /// The next occurrence, if the job's bounds allow it.
    pub(crate) fn upcoming(&self, job: &Job) -> Option<&Position> {
        self.cursor.position.as_ref().filter(|position| {
            self.counters.may_repeat(job)
                && (self.links.leader_ended_at).is_none_or(|end| position.moved().start <= end)
                && job
                    .until
                    .is_none_or(|until| position.moved().start <= until)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SkipReason::{Missed, Paused};

    #[test]
    fn a_skip_joins_only_an_earlier_neighbour_with_the_same_reason() {
        let mut cursor = JobCursor::default();
        let skips = [(1, Missed), (2, Missed), (3, Paused), (2, Paused)]
            .into_iter()
            .zip(1..);
        let records = skips.map(|((second, reason), number)| {
            let at = Timestamp::constant(second, 0);
            let skip = Skip {
                reason,
                count: 1,
                last_scheduled_at: at,
            };
            let (open, _) = cursor.add_skip(at, skip, || number);
            (open.number, open.skip.count)
        });
        assert_eq!(Vec::from_iter(records), [(1, 1), (1, 2), (3, 1), (4, 1)]);
    }
}
