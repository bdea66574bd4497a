//! Moving over the occurrences that fall in a maintenance.
//!
//! One that is deferred stays in the cursor. So its fate is found from the windows, whenever the
//! cursor reaches it, and is the same whether or not a server was up at its time.

use jiff::Timestamp;

use crate::machine::{INSTANT, Machine, ON_TIME};
use crate::{CatchUp, Lane, MaintenanceRule, SkipReason, Stretch, earlier};

impl Machine {
    /// When the next occurrence starts, if it has fallen due.
    fn due_start(&self) -> Option<Timestamp> {
        let position = self.state.upcoming(&self.job)?;
        (position.due_at <= self.moment.now).then(|| position.moved().start)
    }

    /// The stretches of maintenance that the occurrences which are due may lie in.
    fn due_stretches(&self) -> impl Iterator<Item = Stretch<'_>> {
        let range = self.coverage().and_then(|it| Some((it, self.due_start()?)));
        range
            .into_iter()
            .flat_map(|(it, from)| it.between(from, self.moment.now))
    }

    /// How many occurrences are due, and start before `end`.
    fn count_due_before(&self, end: Timestamp) -> u64 {
        let last = earlier(end, INSTANT);
        let horizon = self.next_gap().map_or(last, |gap| gap.after.min(last));
        self.count_due_by(self.moment.now, horizon)
    }

    /// Whether a maintenance says to skip the occurrence that is due.
    pub(in crate::machine) fn is_next_skipped(&self) -> bool {
        let stretch = self.coverage().and_then(|it| it.at(self.due_start()?));
        stretch.is_some_and(|it| it.rule == MaintenanceRule::Skip)
    }

    /// Whether an occurrence is due that must stay in the cursor until the maintenance ends.
    pub(in crate::machine) fn defers_next(&self) -> bool {
        self.is_under_maintenance()
            && self.job.heartbeat().is_none()
            && self.state.next_run(&self.job).is_some()
            && self.due_start().is_some()
            && !self.is_next_skipped()
    }

    /// Skips the occurrences that come next, for as long as a maintenance says so.
    pub(in crate::machine) fn skip_for_maintenance(&mut self) {
        if self.coverage().is_none() || self.state.is_held(&self.job) {
            return;
        }
        let mut count = 0;
        for stretch in self.due_stretches() {
            if stretch.rule != MaintenanceRule::Skip || self.count_due_before(stretch.start) > count
            {
                break;
            }
            count = self.count_due_before(stretch.end);
        }
        self.skip(count, SkipReason::Missed);
    }

    /// Of the next `count` occurrences, which are not to run, skips all up to the last that a
    /// maintenance excuses. The others among them get `reason`. Returns how many are left.
    pub(in crate::machine) fn skip_excused(&mut self, mut count: u64, reason: SkipReason) -> u64 {
        let is_excusable = matches!(reason, SkipReason::Missed | SkipReason::Overlap);
        if count == 0 || !is_excusable || self.coverage().is_none() {
            return count;
        }
        let (told, name, job) = (
            self.maintenance.all.clone(),
            self.name.clone(),
            self.job.clone(),
        );
        let coverage = (told.as_ref()).map(|all| all.of(&name, &job, self.state.is_awaited()));
        let coverage = coverage.map(|it| it.awaited_from(self.maintenance.first_awaited));
        let range = coverage.zip(self.due_start());
        let now = self.moment.now;
        let stretches = range
            .into_iter()
            .flat_map(|(it, from)| it.between(from, now));
        for stretch in stretches.filter(|it| it.excuses) {
            let started =
                |machine: &Self, end| machine.count_started(earlier(end, INSTANT).min(now)).0;
            let before = started(self, stretch.start);
            if before >= count {
                break;
            }
            self.skip_alike(before, reason);
            let within = started(self, stretch.end).min(count - before);
            if within > 0 {
                self.skip_with_note(within, stretch.window.of.terms.note.clone());
            }
            count -= before + within;
        }
        count
    }

    fn skip_with_note(&mut self, count: u64, note: Option<String>) {
        let cursor = &mut self.state.cursor;
        let is_ours =
            (cursor.open_skip).is_some_and(|it| it.skip.reason == SkipReason::Maintenance);
        if is_ours && cursor.skip_note != note {
            cursor.close_skip();
        }
        cursor.skip_note = note;
        self.skip_alike(count, SkipReason::Maintenance);
    }

    /// The note for a record of skips.
    pub(in crate::machine) fn note_for(&self, reason: SkipReason) -> Option<String> {
        let note = self.state.cursor.skip_note.as_ref();
        note.filter(|_| reason == SkipReason::Maintenance).cloned()
    }

    /// How many of the `due` occurrences there are, up to the last that no maintenance says to skip.
    pub(in crate::machine) fn count_unskipped(&self, due: u64) -> u64 {
        let (mut unskipped, mut passed) = (0, 0);
        // Unless it is the newest, one that is skipped displaces none.
        let newest = self
            .coverage()
            .and_then(|it| it.at(self.count_started(self.moment.now).1?));
        if newest.is_none_or(|it| it.rule != MaintenanceRule::Skip) && self.job.jitter.is_zero() {
            return due;
        }
        for stretch in self
            .due_stretches()
            .filter(|it| it.rule == MaintenanceRule::Skip)
        {
            let before = self.count_due_before(stretch.start);
            if before > passed {
                unskipped = before;
            }
            passed = self.count_due_before(stretch.end);
        }
        if due > passed { due } else { unskipped.max(1) }
    }

    /// The start of the occurrence that is due, if its fate depends on [which ones](Self::set_first_awaited) other jobs wait for.
    pub fn maybe_owed(&self) -> Option<Timestamp> {
        self.owed_from().and_then(|_| self.due_start())
    }

    /// Says that no job waits for an occurrence from [that one](Self::maybe_owed) until `first`. Otherwise all count as awaited.
    pub fn set_first_awaited(&mut self, first: Timestamp) {
        self.maintenance.first_awaited = Some(first);
    }

    /// From when the occurrences that are due may be owed to a job that waits for them.
    pub(in crate::machine) fn owed_from(&self) -> Option<Timestamp> {
        let deferred = (self.state.is_awaited()).then(|| self.awaited_stretches().next());
        let deferred = deferred.flatten().map(|it| it.start);
        let from = deferred.into_iter().chain(self.joining_from()).min();
        from.filter(|_| self.job.heartbeat().is_none() && !self.state.is_held(&self.job))
    }

    fn owed_since(&self) -> Option<Timestamp> {
        (self.state.holds.owed_since).filter(|_| self.state.is_catching_up())
    }

    fn awaited_stretches(&self) -> impl Iterator<Item = Stretch<'_>> {
        self.due_stretches().filter(|it| it.is_awaited)
    }

    /// From when the occurrences that are due join those that are being worked off.
    fn joining_from(&self) -> Option<Timestamp> {
        let first = self.maintenance.first_awaited.unwrap_or(Timestamp::MIN);
        (self.owed_since()).and_then(|since| (first <= self.moment.now).then(|| since.max(first)))
    }

    /// Whether a deferred occurrence is due that no job waits for, so that its run could displace one that is awaited.
    pub(in crate::machine) fn catches_up_unawaited(&self) -> bool {
        self.maintenance.first_awaited.is_some()
            && (self.due_stretches()).any(|it| it.rule == MaintenanceRule::Defer)
    }

    /// How many of the occurrences that are due come before the first that is owed, if one is.
    fn count_before_owed(&self) -> Option<u64> {
        self.owed_from()?;
        let deferred = self.awaited_stretches();
        let mut periods = Vec::from_iter(self.joining_from().map(|at| (at, Timestamp::MAX)));
        let count = |&(start, end): &(Timestamp, Timestamp)| {
            Some(self.count_due_before(start)).filter(|&it| self.count_due_before(end) > it)
        };
        periods.extend(
            deferred
                .map(|it| (it.start, it.end))
                .find(|it| count(it).is_some()),
        );
        periods.iter().filter_map(count).min()
    }

    /// Deals with the `due` occurrences if maintenance has a say in them, and says whether it has.
    pub(in crate::machine) fn take_deferred(&mut self, due: u64) -> bool {
        let now = self.moment.now;
        if self.defers_next() {
            // One that was due a moment before the window, or has its jitter in it, is held as well.
            if self.state.is_awaited() && self.is_on_time(due) {
                self.begin_to_owe(self.due_start().unwrap_or(now));
            }
            return true;
        }
        let Some(before) = self.count_before_owed().filter(|_| !self.is_past_until()) else {
            return self.owed_since().is_some() && self.is_busy();
        };
        let dropped = match self.job.catch_up {
            CatchUp::All { window, limit } => (self.count_due(earlier(now, window)).min(before))
                .max(before.saturating_sub(limit.get())),
            CatchUp::Latest | CatchUp::None => before,
        };
        self.skip(dropped, SkipReason::Missed);
        self.begin_to_owe(earlier(now, ON_TIME));
        if !self.is_busy() && self.pass_gate(due - dropped) {
            self.run_next(Lane::Active);
        }
        true
    }

    pub(in crate::machine) fn begin_to_owe(&mut self, since: Timestamp) {
        self.state.holds.owed_since = self.owed_since().or(Some(since));
        self.state.backlog.begin_catching_up();
    }
}
