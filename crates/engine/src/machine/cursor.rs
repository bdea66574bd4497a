//! Moving along the schedule.

mod clock;
mod gaps;
mod holidays;
mod maintenance;
mod slices;
mod stored;
mod zone_rules;

use std::time::Duration;

use jiff::Timestamp;
use tocsin_schedule::{Cursor, Kind, Occurrence, Placed, Schedule};

pub(super) use self::clock::Jumping;
pub(super) use self::holidays::Passed;
pub(crate) use self::stored::{JobCursor, OpenSkip};
use self::zone_rules::offset_at;
use super::{INSTANT, Machine};
use crate::gap::GapKind;
use crate::position::Position;
use crate::{FirstRun, earlier, jitter, later};

impl Machine {
    /// Places the cursor of a job that has no past.
    pub(super) fn position_new(&mut self) {
        let from = self.begin_schedule(self.moment.now, None);
        self.state.cursor.position = self.job.schedule.as_ref().and_then(|schedule| {
            if self.job.first_run == FirstRun::Now {
                let cursor = schedule.cursor_past_open(from);
                return Some(Position {
                    next: Occurrence::point(from),
                    due_at: from,
                    offset: offset_at(schedule, from),
                    cursor,
                    holiday: None,
                    counted: None,
                });
            }
            let mut position = self.position(schedule, self.opening_cursor(schedule, from))?;
            if position.next.start < from {
                position.due_at = from;
            }
            Some(position)
        });
        if self.job.first_run == FirstRun::Wait {
            self.position_on_calendar(Timestamp::MIN, |next| is_over(next, from));
            self.hold_until(from);
        }
    }

    /// Makes a window that was already open fall due at `from`.
    fn hold_until(&mut self, from: Timestamp) {
        if let Some(position) = &mut self.state.cursor.position
            && position.moved().start < from
        {
            position.due_at = from;
        }
    }

    /// Places the cursor so that nothing that has started by `past` runs.
    pub(super) fn position_after(&mut self, past: Timestamp) {
        self.position_on_grid(past, None);
    }

    /// Does [`position_after`](Self::position_after), with intervals that still count from `anchor`.
    pub(super) fn position_on_grid(&mut self, past: Timestamp, anchor: Option<Timestamp>) {
        self.begin_schedule(past, anchor);
        self.stand_after(past, Duration::ZERO);
    }

    /// Works the position out afresh. The stored nominal times may be too late by `error`.
    pub(super) fn stand_after(&mut self, past: Timestamp, error: Duration) {
        let from = self.job.start.map_or(past, |start| start.max(past));
        // What waits for a later working day has not started yet.
        let waiting = self
            .holiday_position()
            .and_then(|holiday| holiday.cursor.earliest());
        let waiting = waiting.map(|at| earlier(at, error));
        let waiting = waiting.filter(|&at| at <= past && self.job.holidays.is_some());
        self.state.cursor.position = self.job.schedule.as_ref().and_then(|schedule| {
            if let Some(at) = waiting
                && schedule.kind().is_reversible()
            {
                let cursor = schedule.cursor(earlier(at, INSTANT));
                return self.position(
                    schedule,
                    cursor.with_handovers(&self.state.cursor.handovers),
                );
            }
            let mut cursor = self.cursor_at(schedule, from);
            let opening = self.position(schedule, cursor.clone());
            let mut position = opening
                .filter(|position| position.next.start > past)
                .or_else(|| {
                    schedule.skip(&mut cursor, from, u64::MAX);
                    self.position(schedule, cursor)
                })?;
            position.due_at = position.due_at.max(from);
            Some(position)
        });
        self.position_on_calendar(past, |next| is_over(next, from));
        if self.holiday_position().is_some() {
            self.hold_until(from);
        }
    }

    /// Forgets the old schedule, and returns the instant from which the new one counts.
    fn begin_schedule(&mut self, past: Timestamp, anchor: Option<Timestamp>) -> Timestamp {
        self.handled_before = Some(self.state.cursor.handled_until);
        self.follow_again();
        self.state.cursor.anchor = Some(anchor.unwrap_or(past)).filter(|&at| at != self.moment.now);
        self.state
            .cursor
            .gaps
            .retain(|gap| gap.kind != GapKind::Absent);
        self.state
            .cursor
            .jumps
            .iter_mut()
            .for_each(|jump| jump.undo = None);
        self.state.cursor.handled_until = past;
        self.state.cursor.scheduled_since = self.moment.now;
        self.state.backlog.stop_catching_up();
        self.state.cursor.open_skip = None;
        self.job.start.map_or(past, |start| start.max(past))
    }

    /// An occurrence exactly at the job's `start` belongs to the job.
    fn opening_cursor(&self, schedule: &Schedule, from: Timestamp) -> Cursor {
        let cursor = if self.job.start == Some(from) {
            schedule.cursor_from(from)
        } else {
            schedule.cursor(from)
        };
        cursor.with_handovers(&self.state.cursor.handovers)
    }

    /// A cursor at `at` that counts from where the job's schedule began.
    pub(super) fn cursor_at(&self, schedule: &Schedule, at: Timestamp) -> Cursor {
        let anchor = self.state.anchor(&self.job);
        let mut cursor = self.opening_cursor(schedule, anchor.min(at));
        if anchor < at && schedule.kind() == Kind::Counting {
            schedule.skip(&mut cursor, at, u64::MAX);
        } else if anchor < at {
            cursor.move_up_to(at);
        }
        cursor
    }

    /// Takes the next occurrence from `cursor`.
    pub(super) fn position(&self, schedule: &Schedule, mut cursor: Cursor) -> Option<Position> {
        let next = schedule.advance(&mut cursor)?;
        Some(Position {
            next,
            due_at: self.jittered(schedule, next, &cursor),
            offset: offset_at(schedule, next.start),
            cursor,
            holiday: None,
            counted: None,
        })
    }

    fn jittered(&self, schedule: &Schedule, occurrence: Occurrence, past_it: &Cursor) -> Timestamp {
        self.with_jitter(occurrence.start, occurrence, || {
            schedule
                .advance(&mut past_it.clone())
                .map(|next| next.start)
        })
    }

    /// When `occurrence`, which may have been moved from `nominal`, falls due.
    pub(super) fn with_jitter(
        &self,
        nominal: Timestamp,
        occurrence: Occurrence,
        following: impl FnOnce() -> Option<Timestamp>,
    ) -> Timestamp {
        if self.job.jitter.is_zero() {
            return occurrence.start;
        }
        let window_end = occurrence.end.filter(|_| !occurrence.is_point());
        let span = [following(), window_end, self.job.until]
            .into_iter()
            .flatten()
            .map(|limit| {
                Duration::try_from(occurrence.start.duration_until(limit)).unwrap_or_default()
            })
            .fold(self.job.jitter, Duration::min);
        later(
            occurrence.start,
            jitter::delay(self.moment.seed, &self.name, nominal, span),
        )
    }

    /// Works out the next occurrence's jitter again, after an edit.
    pub(super) fn rejitter(&mut self) {
        if self.holiday_position().is_some() {
            return self.follow_calendar();
        }
        let (Some(schedule), Some(position)) = (&self.job.schedule, &self.state.cursor.position)
        else {
            return;
        };
        let from = self
            .job
            .start
            .map_or(self.moment.now, |start| start.max(self.moment.now));
        if position.due_at > from {
            let due_at = self
                .jittered(schedule, position.next, &position.cursor)
                .max(from);
            self.state.cursor.position = Some(Position {
                due_at,
                ..position.clone()
            });
        }
    }

    /// How many occurrences before the next gap are due by `instant`, counting their jitter.
    pub(super) fn count_due(&self, instant: Timestamp) -> u64 {
        self.count_due_by(instant, self.next_gap().map_or(instant, |gap| gap.after))
    }

    /// How many occurrences have started by `instant`, whatever their jitter, and when the newest did.
    pub(super) fn count_started(&self, instant: Timestamp) -> (u64, Option<Timestamp>) {
        let until = self.job.until.map_or(instant, |until| until.min(instant));
        match (&self.job.schedule, self.state.upcoming(&self.job)) {
            (Some(_), Some(position)) if position.holiday.is_some() => {
                let (count, newest, _) = self.kept_until(until);
                (count, newest.map(|newest| newest.due.start))
            }
            (Some(schedule), Some(position)) if position.next.start <= until => {
                match position.count_until(schedule, until) {
                    Some(rest) => (1 + rest.count, Some(rest.last.start)),
                    None => (1, Some(position.next.start)),
                }
            }
            _ => (0, None),
        }
    }

    /// How many of the occurrences that start by `horizon` are due by `instant`.
    pub(super) fn count_due_by(&self, instant: Timestamp, horizon: Timestamp) -> u64 {
        let (Some(schedule), Some(position)) = (&self.job.schedule, self.state.upcoming(&self.job))
        else {
            return 0;
        };
        let until = self
            .job
            .until
            .map_or(instant, |until| until.min(instant))
            .min(horizon);
        if position.due_at > instant || position.moved().start > until {
            return 0;
        }
        if position.holiday.is_some() {
            return self.count_kept(instant, until);
        }
        // Jitter never passes the following occurrence, so only the newest can still be waiting.
        1 + position.count_until(schedule, until).map_or(0, |rest| {
            rest.count - u64::from(self.jittered(schedule, rest.last, &rest.cursor) > instant)
        })
    }

    /// Notes how long the backlog is now, so that later passes count only what has joined it.
    pub(super) fn count_backlog(&mut self) {
        if let (Some(schedule), Some(position)) =
            (&self.job.schedule, &mut self.state.cursor.position)
            && position.holiday.is_none()
        {
            let counted = position.count_until(schedule, self.moment.now);
            position.counted = counted.map(Box::new);
        }
    }

    /// Moves past the next `count` occurrences, and returns the first and last nominal times.
    pub(super) fn pass_over(&mut self, count: u64) -> Option<(Timestamp, Timestamp)> {
        if self.holiday_position().is_some() {
            let passed = self.pass_while(count, Timestamp::MAX, |_| true)?;
            return Some((passed.first, passed.last));
        }
        let mut rest = count.checked_sub(1)?;
        let schedule = self.job.schedule.as_ref()?;
        let Position {
            next,
            mut cursor,
            counted,
            ..
        } = self.state.cursor.position.take()?;
        let mut last = next;
        // What has been counted need not be walked again.
        if let Some(known) = counted.as_deref()
            && known.count <= rest
            && known.last.start <= self.moment.now
        {
            (cursor, last, rest) = (known.cursor.clone(), known.last, rest - known.count);
        }
        let last = schedule
            .skip(&mut cursor, self.moment.now, rest)
            .map_or(last, |rest| rest.last);
        self.state.cursor.position = self.position(schedule, cursor);
        if let (Some(position), Some(mut counted)) = (&mut self.state.cursor.position, counted)
            && counted.count > count
            && counted.last.start <= self.moment.now
        {
            counted.count -= count;
            position.counted = Some(counted);
        }
        self.state.cursor.handled_until = self.state.cursor.handled_until.max(last.start);
        // A first run that is made at once knows no calendar, but what follows it does.
        self.position_on_calendar(last.start, |_| false);
        Some((next.start, last.start))
    }
}

/// Whether an occurrence began before `at`, and is no window that is still open.
fn is_over(placed: &Placed, at: Timestamp) -> bool {
    placed.due.start < at && !placed.due.is_open_at(at)
}
