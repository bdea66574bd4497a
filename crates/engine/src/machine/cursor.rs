//! Moving along the schedule.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_schedule::{Cursor, Occurrence, Schedule};

use super::Machine;
use crate::state::Position;
use crate::{FirstRun, jitter, later};

impl Machine {
    /// Places the cursor of a job that has no past.
    pub(super) fn seat_new(&mut self) {
        let from = self.begin_schedule(self.moment.now);
        self.state.position = self.job.schedule.as_ref().and_then(|schedule| {
            if self.job.first_run == FirstRun::Now {
                let cursor = schedule.cursor_past_open(from);
                return Some(Position {
                    next: Occurrence::point(from),
                    due_at: from,
                    cursor,
                });
            }
            let mut position = self.position(schedule, self.opening_cursor(schedule, from))?;
            if position.next.start < from {
                position.due_at = from;
            }
            Some(position)
        });
    }

    /// Places the cursor so that nothing that has started by `past` runs.
    pub(super) fn seat_after(&mut self, past: Timestamp) {
        let from = self.begin_schedule(past);
        self.state.position = self.job.schedule.as_ref().and_then(|schedule| {
            let opening = self.position(schedule, self.opening_cursor(schedule, from));
            let mut position = opening
                .filter(|position| position.next.start > past)
                .or_else(|| self.position(schedule, schedule.cursor_past_open(from)))?;
            position.due_at = position.due_at.max(from);
            Some(position)
        });
    }

    /// Forgets the old schedule, and returns the instant from which the new one counts.
    fn begin_schedule(&mut self, past: Timestamp) -> Timestamp {
        self.state.dealt_until = past;
        self.state.scheduled_since = self.moment.now;
        self.state.catching_up = false;
        self.state.open_skip = None;
        self.job.start.map_or(past, |start| start.max(past))
    }

    /// An occurrence exactly at the job's `start` belongs to the job.
    fn opening_cursor(&self, schedule: &Schedule, from: Timestamp) -> Cursor {
        if self.job.start == Some(from) {
            schedule.cursor_from(from)
        } else {
            schedule.cursor(from)
        }
    }

    /// Takes the next occurrence from `cursor`.
    fn position(&self, schedule: &Schedule, mut cursor: Cursor) -> Option<Position> {
        let next = schedule.advance(&mut cursor)?;
        Some(Position {
            next,
            due_at: self.jittered(schedule, next, &cursor),
            cursor,
        })
    }

    fn jittered(&self, schedule: &Schedule, occurrence: Occurrence, past_it: &Cursor) -> Timestamp {
        if self.job.jitter.is_zero() {
            return occurrence.start;
        }
        let following = schedule
            .advance(&mut past_it.clone())
            .map(|next| next.start);
        let window_end = occurrence.end.filter(|_| !occurrence.is_point());
        let span = [following, window_end, self.job.until]
            .into_iter()
            .flatten()
            .map(|limit| {
                Duration::try_from(occurrence.start.duration_until(limit)).unwrap_or_default()
            })
            .fold(self.job.jitter, Duration::min);
        later(
            occurrence.start,
            jitter::delay(self.moment.seed, &self.name, occurrence.start, span),
        )
    }

    /// Works out the next occurrence's jitter again, after an edit.
    pub(super) fn rejitter(&mut self) {
        let (Some(schedule), Some(position)) = (&self.job.schedule, &self.state.position) else {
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
            self.state.position = Some(Position {
                due_at,
                ..position.clone()
            });
        }
    }

    /// How many occurrences are due by `instant`, counting their jitter.
    pub(super) fn count_due(&self, instant: Timestamp) -> u64 {
        let (Some(schedule), Some(position)) = (&self.job.schedule, self.state.upcoming(&self.job))
        else {
            return 0;
        };
        if position.due_at > instant {
            return 0;
        }
        let mut cursor = position.cursor.clone();
        let until = self.job.until.map_or(instant, |until| until.min(instant));
        // Jitter never passes the following occurrence, so only the newest can still be waiting.
        1 + schedule
            .skip(&mut cursor, until, u64::MAX)
            .map_or(0, |rest| {
                rest.count - u64::from(self.jittered(schedule, rest.last, &cursor) > instant)
            })
    }

    /// Moves past the next `count` occurrences, and returns the first and last nominal times.
    pub(super) fn pass_over(&mut self, count: u64) -> Option<(Timestamp, Timestamp)> {
        let rest = count.checked_sub(1)?;
        let schedule = self.job.schedule.as_ref()?;
        let Position {
            next, mut cursor, ..
        } = self.state.position.take()?;
        let last = schedule
            .skip(&mut cursor, self.moment.now, rest)
            .map_or(next, |rest| rest.last);
        self.state.position = self.position(schedule, cursor);
        self.state.dealt_until = self.state.dealt_until.max(last.start);
        Some((next.start, last.start))
    }
}
