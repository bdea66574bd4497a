//! What becomes of each occurrence: catch-up, overlap, pauses and bounds.

use std::num::NonZeroU64;
use std::time::Duration;

use jiff::Timestamp;

use super::cursor::{OpenSkip, Passed};
use super::{MAX_UNFINISHED_SCHEDULED, Machine, ON_TIME};
use crate::state::part;
use crate::workflow::flow::Halt;
use crate::{
    CatchUp, JobState, Lane, Overlap, Progress, Run, RunGroup, RunNotes, Skip, SkipReason, Trigger,
    earlier, later,
};

part! {
    /// Occurrences that are due, and wait in the cursor, so that their number costs nothing.
    Backlog {
        /// Missed ones are being worked off.
        catching_up: bool = "catching_up" always,
        /// One is queued, to poll for files once the job is free.
        polls_when_free: bool = "polls_when_free",
    }
}

impl Backlog {
    pub(super) fn begin_catching_up(&mut self) {
        self.catching_up = true;
    }

    pub(super) fn stop_catching_up(&mut self) {
        self.catching_up = false;
    }
}

impl JobState {
    /// Whether a backlog of missed occurrences is being worked off.
    pub fn is_catching_up(&self) -> bool {
        self.backlog.catching_up
    }
}

impl Machine {
    /// Turns every occurrence that is due into a run or a skip. It does nothing when called early or twice.
    pub fn tick(&mut self) {
        self.is_behind = false;
        self.follow_time();
        self.take_step();
    }

    /// Does [`tick`](Self::tick) in about `steps` [steps](tocsin_schedule::Budget) of work. What is then
    /// still due stays in the cursor, and the job asks for another pass at once.
    pub fn tick_within(&mut self, steps: u64) {
        self.skip_slice(steps);
        self.take_step();
    }

    /// Does [`tick`](Self::tick), but leaves the occurrences in the cursor.
    pub(super) fn tick_runs(&mut self) {
        let was_behind = std::mem::replace(&mut self.is_behind, true);
        self.follow_time();
        self.take_step();
        self.is_behind = was_behind;
    }

    fn take_step(&mut self) {
        self.expire_workflows();
        self.take_occurrences();
        self.begin_workflows();
        self.begin_waits();
        self.end_waits();
    }

    /// Makes the stored position true under the present clock and zone rules.
    pub(super) fn follow_time(&mut self) {
        self.follow_clock();
        self.follow_zone_rules();
        self.follow_pause();
    }

    pub(super) fn take_occurrences(&mut self) {
        self.follow_absence();
        self.withdraw_unwanted();
        // An absent job's occurrences stay in its cursor.
        if self.state.absence().is_none() && !self.is_behind {
            self.skip_holidays();
            self.cross_gaps();
            self.skip_for_maintenance();
            self.take_kept();
            self.pass_gaps();
            self.skip_for_maintenance();
            self.skip_holidays();
        }
    }

    /// The reason for which [`take_kept`](Self::take_kept) skips the oldest of many occurrences, and
    /// the window and limit within which it keeps more than the newest.
    pub(super) fn fate_of_oldest(&self) -> (SkipReason, Option<(Duration, u64)>) {
        match self.job.catch_up {
            _ if self.state.is_held(&self.job) => (SkipReason::Paused, None),
            _ if self.is_past_until() || self.job.heartbeat().is_some() => {
                (SkipReason::Missed, None)
            }
            _ if self.state.backlog.polls_when_free => (SkipReason::Overlap, None),
            CatchUp::All { window, limit } => {
                (SkipReason::Missed, Some((window.max(ON_TIME), limit.get())))
            }
            CatchUp::Latest | CatchUp::None => (SkipReason::Missed, None),
        }
    }

    fn take_kept(&mut self) {
        if self.state.backlog.catching_up {
            self.count_backlog();
        }
        let due = self.count_due(self.moment.now);
        let was_queued = std::mem::take(&mut self.state.backlog.polls_when_free);
        if self.state.is_held(&self.job) {
            self.state.backlog.catching_up = false;
            return self.skip(due, SkipReason::Paused);
        }
        if due == 0 {
            self.state.backlog.catching_up &= self.is_busy();
            return;
        }
        if self.take_deferred(due) {
            return;
        }
        let (due, may_displace) = (self.count_unskipped(due), self.catches_up_unawaited());
        match self.job.catch_up {
            _ if self.is_past_until() => self.skip(due, SkipReason::Missed),
            _ if let Some(heartbeat) = self.job.heartbeat() => self.expect_report(due, heartbeat),
            _ if was_queued => {
                self.skip(due - 1, SkipReason::Overlap);
                self.apply_overlap();
                self.state.backlog.polls_when_free = self.count_due(self.moment.now) > 0;
            }
            CatchUp::All { window, limit }
                if self.state.backlog.catching_up || !self.is_on_time(due) =>
            {
                self.work_off_backlog(due, window, limit);
            }
            catch_up => {
                self.state.backlog.catching_up = false;
                self.skip(due - 1, SkipReason::Missed);
                if catch_up == CatchUp::None && !self.is_on_time(1) && !self.is_window_open() {
                    self.skip(1, SkipReason::Missed);
                } else {
                    self.apply_overlap();
                }
            }
        }
        if may_displace && self.is_busy() {
            self.begin_to_owe(self.moment.now);
        }
    }

    /// When the schedule next needs a tick.
    pub(super) fn schedule_deadline(&self) -> Option<Timestamp> {
        if self.state.absence().is_some() {
            let has_runs = self.state.unfinished() > 0;
            return self
                .state
                .status
                .absence_deadline(self.moment.now, self.trusted_now, has_runs);
        }
        let due_at = self.state.upcoming(&self.job)?.due_at;
        if self.is_behind {
            return Some(self.moment.now);
        }
        // A disabled job's skips, and those that are deferred, are counted when it is next looked at.
        if !self.job.enabled || self.defers_next() {
            return None;
        }
        let waits = (self.state.backlog.catching_up || self.state.backlog.polls_when_free)
            && due_at <= self.moment.now
            && self.is_busy();
        // A backlog moves on when its run ends, but that may be never.
        if waits {
            return self.next_to_come();
        }
        Some(
            self.state
                .watching
                .awaited_poll(self.moment.now)
                .map_or(due_at, |poll| poll.max(due_at)),
        )
    }

    /// Whether `due` occurrences are just the one that was expected about now.
    pub(super) fn is_on_time(&self, due: u64) -> bool {
        let position = self.state.cursor.position();
        due == 1 && position.is_some_and(|next| self.moment.now < later(next.due_at, ON_TIME))
    }

    fn is_window_open(&self) -> bool {
        self.state
            .cursor
            .position()
            .is_some_and(|position| position.moved().is_open_at(self.moment.now))
    }

    /// An occurrence exactly at `until` is allowed, and is always found a moment after it.
    pub(super) fn is_past_until(&self) -> bool {
        const TIMER_SLACK: Duration = Duration::from_millis(50);
        self.job
            .until
            .is_some_and(|until| self.moment.now > later(until, TIMER_SLACK))
    }

    /// Whether a run is under way, or would be if it had a slot.
    ///
    /// A backfill does not count: an occurrence waits for its present run, and then goes first.
    pub(super) fn is_busy(&self) -> bool {
        let mut runs = self.runs.unfinished().filter(|run| !run.is_backfill());
        runs.any(|run| run.is_under_way() || self.is_due(run))
            || (self.runs.unloaded().groups()).any(|it| it.is_under_way() && !it.is_backfill())
    }

    fn work_off_backlog(&mut self, due: u64, window: Duration, limit: NonZeroU64) {
        let too_old = self.count_due(earlier(self.moment.now, window.max(ON_TIME)));
        let dropped = too_old.clamp(due.saturating_sub(limit.get()), due);
        self.skip(dropped, SkipReason::Missed);
        self.state.backlog.catching_up |= dropped < due;
        self.notice_stall(due - dropped);
        if dropped < due && !self.is_busy() && self.pass_gate(due - dropped) {
            self.run_next(Lane::Active);
        }
    }

    fn apply_overlap(&mut self) {
        let runs = match self.job.overlap {
            Overlap::Skip => !self.is_busy(),
            // The run in the way may well take the files that a look would find now.
            Overlap::Queue if self.job.gate().is_some() && self.is_busy() => {
                self.state.backlog.polls_when_free = true;
                return;
            }
            Overlap::Queue => {
                // One that fell due while the clock was ahead may have a year to wait.
                let mut runs = self.runs.unfinished();
                !runs.any(|run| is_scheduled_and_waiting(run) && self.is_due(run))
            }
            Overlap::Allow => {
                let active = self
                    .runs
                    .unfinished()
                    .filter(|run| run.lane() == Some(Lane::Active) && !run.is_blocked());
                let unloaded = self.runs.unloaded().sizes().filter(|it| !it.0.is_blocked());
                active.count() + unloaded.map(|it| it.1).sum::<usize>() < MAX_UNFINISHED_SCHEDULED
            }
            Overlap::Replace => true,
        };
        if !runs && self.job.gate().is_none() && self.may_outwait() {
            self.run_overlapping();
        } else if !runs {
            self.note_displaced();
            self.skip(1, SkipReason::Overlap);
        } else if self.pass_gate(1) {
            // One that must wait for other jobs replaces nothing until it is released.
            if self.job.overlap == Overlap::Replace && self.job.after.is_empty() {
                self.make_way();
            }
            self.run_next(Lane::Active);
        }
    }

    /// Clears the job for a run that replaces the active ones. No event or backfill is dropped for it.
    pub(super) fn make_way(&mut self) {
        // Running attempts finish, and the run that would replace them cannot start.
        if self.is_under_maintenance() {
            return;
        }
        self.withdraw_waiting(SkipReason::Overlap);
        self.change_every_run(RunGroup::is_under_way, |machine, number| {
            if machine.runs.get(number).is_some_and(|run| {
                run.is_under_way() && matches!(run.trigger, Trigger::Schedule | Trigger::Manual)
            }) {
                machine.cancel_live(number);
            }
        });
    }

    pub(super) fn run_next(&mut self, lane: Lane) {
        if self.is_next_skipped() {
            return self.skip(1, SkipReason::Missed);
        }
        let Some(position) = self.state.cursor.position() else {
            return;
        };
        let (nominal, occurrence, due_at) =
            (position.next.start, position.moved(), position.due_at);
        let dates = self.dates_of_next(nominal);
        self.pass_over(1);
        self.state.counters.add_scheduled(1);
        self.state.cursor.close_skip();
        let notes = RunNotes {
            lane,
            not_before: Some(due_at),
            occurrence: Some(occurrence),
            ..RunNotes::default()
        };
        let file = self.take_polled_file();
        let run = self.enqueue(Trigger::Schedule, nominal, notes);
        run.file = file;
        run.dates = dates;
        run.due_at = (due_at != nominal).then_some(due_at);
    }

    /// Records the next `count` occurrences as skipped: for `reason`, or for a maintenance that excuses them.
    pub(super) fn skip(&mut self, count: u64, reason: SkipReason) {
        let rest = self.skip_excused(count, reason);
        self.skip_alike(rest, reason);
    }

    /// Records them under one reason, in the last record if that has the same.
    pub(super) fn skip_alike(&mut self, count: u64, reason: SkipReason) {
        match self.news.is_some() && count > 0 {
            true => self.noting_skip(reason, |it| it.pass_as_skipped(count, reason)),
            false => self.pass_as_skipped(count, reason),
        }
    }

    fn pass_as_skipped(&mut self, count: u64, reason: SkipReason) {
        if count > 0 {
            self.before_skip();
        }
        if self.holiday_position().is_some() {
            self.skip_kept(count, reason);
        } else if count > 0
            && let walk = self.walk_before_skip(reason)
            && let Some((first, last)) = self.pass_over(count)
        {
            self.record_skip(&Passed { count, first, last }, reason);
            self.open_skipped_deadlines(walk, count);
        }
    }

    pub(super) fn record_skip(&mut self, passed: &Passed, reason: SkipReason) {
        let (count, first, last_scheduled_at) = (passed.count, passed.first, passed.last);
        let skip = Skip {
            reason,
            count,
            last_scheduled_at,
        };
        let number = || self.state.counters.next_number();
        let (open, continued) = self.state.cursor.add_skip(first, skip, number);
        self.after_skip(open.number, reason);
        self.record_open_skip(open);
        self.tell_of_skip(
            OpenSkip {
                first,
                skip,
                ..open
            },
            continued,
        );
    }

    pub(super) fn record_open_skip(&mut self, open: OpenSkip) {
        let id = self.run_id(open.number);
        let progress = Progress::Skipped(open.skip);
        let mut record = Run::new(id, Trigger::Schedule, open.first, progress);
        self.restore_deadline(&mut record);
        record.note = self.note_for(open.skip.reason);
        self.runs.insert(record);
    }

    /// Ends the runs that were waiting when the job was given up, paused or ran out of time.
    fn withdraw_unwanted(&mut self) {
        if self.state.is_given_up() {
            // Later passes reach those that are not loaded, before any of them could start.
            for number in self.numbers(|_| true) {
                self.give_up(number);
            }
        } else if self.state.is_held(&self.job) {
            self.withdraw_waiting(SkipReason::Paused);
        } else if self.is_past_until() {
            self.withdraw_waiting(SkipReason::Overlap);
        }
    }

    /// Cancels a run of a job that is given up, unless an attempt of it is running.
    pub(super) fn give_up(&mut self, number: i64) {
        if (self.runs.get(number)).is_some_and(|run| run.notes.flow.is_some()) {
            self.stop_workflow(number, Halt::Removed);
        }
        if (self.runs.get(number)).is_some_and(|run| run.progress != Progress::Running) {
            self.close(number, Progress::Cancelled);
        }
    }

    fn withdraw_waiting(&mut self, reason: SkipReason) {
        self.change_every_run(RunGroup::is_queued, move |machine, number| {
            if let Some(run) = machine
                .runs
                .get(number)
                .filter(|run| is_scheduled_and_waiting(run) && !run.notes.was_blocked)
            {
                let skip = Skip::one(reason, run.scheduled_at);
                machine.state.counters.add_scheduled(-1);
                machine.close(number, Progress::Skipped(skip));
            }
        });
    }
}

fn is_scheduled_and_waiting(run: &Run) -> bool {
    run.progress == Progress::Queued && run.notes.lane == Lane::Active
}
