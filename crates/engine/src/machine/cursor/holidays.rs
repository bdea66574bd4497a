//! Moving along a schedule whose occurrences a calendar drops or moves.

use jiff::Timestamp;
use tocsin_schedule::{HolidayCursor, Holidays, Placed, Schedule};

use super::zone_rules::offset_at;
use crate::SkipReason;
use crate::machine::Machine;
use crate::position::{HolidayPosition, Position};

/// Neighbouring occurrences that were passed together.
pub(in crate::machine) struct Passed {
    pub(in crate::machine) count: u64,
    pub(in crate::machine) first: Timestamp,
    pub(in crate::machine) last: Timestamp,
}

impl Machine {
    /// A job that has lost its calendar keeps its holiday position, as if every day were a working day.
    pub(super) fn holidays(&self) -> Holidays {
        self.job.holiday_rules().unwrap_or_default()
    }

    pub(in crate::machine) fn holiday_position(&self) -> Option<&HolidayPosition> {
        self.state.cursor.position.as_ref()?.holiday.as_deref()
    }

    /// Puts a fresh position under the job's calendar, and leaves out what then falls due by `past`
    /// or is `too_early`.
    pub(in crate::machine) fn position_on_calendar(
        &mut self,
        past: Timestamp,
        too_early: impl Fn(&Placed) -> bool,
    ) {
        let (Some(schedule), Some(position)) = (&self.job.schedule, &self.state.cursor.position)
        else {
            return;
        };
        let handled = &self.state.cursor.handled_days;
        if self.job.holidays.is_none() && handled.iter().all(|&at| at < position.next.start) {
            return;
        }
        let (holidays, mut cursor) = (self.holidays(), position.holiday_cursor());
        for &nominal in handled {
            cursor.pass_day_until(schedule, nominal);
        }
        while (cursor.advance_alike(schedule, &holidays, past, u64::MAX)).is_some() {}
        while (cursor.peek(schedule, &holidays)).is_some_and(|next| too_early(&next)) {
            cursor.advance(schedule, &holidays);
        }
        self.stand_at(cursor);
    }

    /// Places what is still to come under the present calendar. Whatever lands in the past is due.
    pub(in crate::machine) fn follow_calendar(&mut self) {
        if let Some(position) = &self.state.cursor.position {
            self.stand_at(position.holiday_cursor());
        }
    }

    fn stand_at(&mut self, mut cursor: HolidayCursor) {
        let (Some(schedule), Some(old)) = (&self.job.schedule, self.state.cursor.position.take())
        else {
            return;
        };
        let holidays = self.holidays();
        let Some(next) = cursor.peek(schedule, &holidays) else {
            return;
        };
        let mut ahead = cursor.clone();
        let next_run = (ahead.advance_to_kept(schedule, &holidays))
            .filter(|kept| self.job.until.is_none_or(|until| kept.due.start <= until))
            .map(|kept| self.jittered_move(schedule, kept, ahead));
        self.state.cursor.position = Some(Position {
            next: next.nominal,
            due_at: next_run
                .filter(|_| !next.is_dropped)
                .unwrap_or(next.due.start),
            offset: offset_at(schedule, next.nominal.start),
            cursor: old.cursor,
            counted: None,
            holiday: Some(Box::new(HolidayPosition {
                next,
                next_run,
                cursor,
            })),
        });
    }

    fn jittered_move(
        &self,
        schedule: &Schedule,
        placed: Placed,
        mut past_it: HolidayCursor,
    ) -> Timestamp {
        self.with_jitter(placed.nominal.start, placed.due, || {
            let following = past_it.advance_to_kept(schedule, &self.holidays());
            following.map(|following| following.due.start)
        })
    }

    /// Moves past what falls due by `until`, and leaves no record.
    pub(in crate::machine) fn leave_out_placed(&mut self, until: Timestamp) {
        if let (Some(schedule), Some(holiday)) = (&self.job.schedule, self.holiday_position()) {
            let (holidays, mut cursor) = (self.holidays(), holiday.cursor.clone());
            while (cursor.advance_alike(schedule, &holidays, until, u64::MAX)).is_some() {}
            self.stand_at(cursor);
        }
    }

    /// Of the occurrences that are not dropped: how many start by `until`, the newest, and when the next does.
    pub(in crate::machine) fn kept_until(
        &self,
        until: Timestamp,
    ) -> (u64, Option<Placed>, Option<Timestamp>) {
        let (Some(schedule), Some(holiday)) = (&self.job.schedule, self.holiday_position()) else {
            return (0, None, None);
        };
        let (holidays, mut cursor) = (self.holidays(), holiday.cursor.clone());
        let (mut count, mut newest) = (0, None);
        let following = loop {
            match cursor.advance_to_kept(schedule, &holidays) {
                Some(kept) if kept.due.start <= until => (count, newest) = (count + 1, Some(kept)),
                other => break other.map(|kept| kept.due.start),
            }
            if (cursor.peek(schedule, &holidays)).is_some_and(|next| !next.is_dropped)
                && let Some(more) = cursor.advance_alike(schedule, &holidays, until, u64::MAX)
            {
                (count, newest) = (count + more.count, Some(more.last));
            }
        };
        (count, newest, following)
    }

    /// How many of those are due by `instant`.
    pub(in crate::machine) fn count_kept(&self, instant: Timestamp, until: Timestamp) -> u64 {
        let (count, newest, following) = self.kept_until(until);
        // Jitter never passes the following occurrence, so only the newest can still be waiting.
        let waits = newest.is_some_and(|newest| {
            self.with_jitter(newest.nominal.start, newest.due, || following) > instant
        });
        count - u64::from(waits)
    }

    /// Records the dropped occurrences that come next and whose time has come.
    pub(in crate::machine) fn skip_holidays(&mut self) {
        let now = self.moment.now;
        let until = self.job.until.map_or(now, |until| until.min(now));
        if self.holiday_position().is_some() {
            self.before_skip();
        }
        if self.state.upcoming(&self.job).is_some()
            && let Some(passed) = self.pass_while(u64::MAX, until, |next| next.is_dropped)
        {
            self.record_skip(&passed, SkipReason::Holiday);
        }
    }

    /// Skips `count` occurrences that are not dropped. The dropped ones between keep their own reason.
    pub(in crate::machine) fn skip_kept(&mut self, mut count: u64, reason: SkipReason) {
        self.skip_holidays();
        while let walk = self.walk_before_skip(reason)
            && let Some(passed) = self.pass_while(count, Timestamp::MAX, |next| !next.is_dropped)
        {
            count -= passed.count;
            self.record_skip(&passed, reason);
            self.open_skipped_deadlines(walk, passed.count);
            self.skip_holidays();
        }
    }

    /// Moves past up to `limit` occurrences that fall due by `until`, for as long as they are `wanted`.
    pub(in crate::machine) fn pass_while(
        &mut self,
        limit: u64,
        until: Timestamp,
        wanted: impl Fn(&Placed) -> bool,
    ) -> Option<Passed> {
        let holiday = self
            .holiday_position()
            .filter(|it| limit > 0 && it.next.due.start <= until && wanted(&it.next))?;
        let (mut cursor, first) = (holiday.cursor.clone(), holiday.next.nominal.start);
        let (schedule, holidays) = (self.job.schedule.clone()?, self.holidays());
        let mut passed = Passed {
            count: 0,
            first,
            last: first,
        };
        while passed.count < limit
            && (cursor.peek(&schedule, &holidays)).is_some_and(|next| wanted(&next))
            && let Some(alike) =
                cursor.advance_alike(&schedule, &holidays, until, limit - passed.count)
        {
            passed.count += alike.count;
            passed.first = passed.first.min(alike.first.nominal.start);
            passed.last = passed.last.max(alike.last.nominal.start);
            self.note_handled(&schedule, alike.last);
        }
        let horizon = (cursor.earliest()).map_or(self.moment.now, |at| at.min(self.moment.now));
        self.state.cursor.handled_days.retain(|&at| at > horizon);
        self.stand_at(cursor);
        Some(passed)
    }

    fn note_handled(&mut self, schedule: &Schedule, placed: Placed) {
        let day = |at| schedule.zone().to_datetime(at).date();
        let (state, nominal) = (&mut self.state, placed.nominal.start);
        state.cursor.handled_until = state.cursor.handled_until.max(placed.due.start);
        let own_day = day(nominal);
        match (state.cursor.handled_days.iter_mut().rev()).find(|at| day(**at) == own_day) {
            Some(latest) => *latest = nominal.max(*latest),
            None => state.cursor.handled_days.push(nominal),
        }
    }
}
