//! When a failed attempt is followed by another.

use std::num::NonZeroU32;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Cursor, Occurrence, Schedule, oddjob};

use crate::later;

/// When a failed attempt is followed by another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// A number of attempts, with a pause between them.
    Backoff(Backoff),
    /// At the times that a second schedule gives.
    Schedule(RetrySchedule),
}

/// A number of attempts, with a pause between them that may grow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    /// All attempts: 3 is one try and two retries.
    pub attempts: NonZeroU32,
    /// The pause after the first failure.
    pub backoff: Duration,
    /// Each pause is this many times the last.
    pub factor: f64,
    /// No pause is longer.
    pub max_backoff: Option<Duration>,
}

impl Backoff {
    /// The pause where none is given.
    pub const DEFAULT_PAUSE: Duration = Duration::from_secs(5);

    /// The same pause every time.
    pub fn fixed(attempts: NonZeroU32, backoff: Duration) -> Self {
        Self {
            attempts,
            backoff,
            factor: 1.0,
            max_backoff: None,
        }
    }

    fn pause_after(&self, failures: u32) -> Option<Duration> {
        if failures >= self.attempts.get() {
            return None;
        }
        let growth = self
            .factor
            .powf(f64::from(failures.saturating_sub(1)))
            .min(f64::MAX);
        let pause = Duration::try_from_secs_f64(self.backoff.as_secs_f64() * growth);
        Some(
            pause
                .unwrap_or(Duration::MAX)
                .min(self.max_backoff.unwrap_or(Duration::MAX)),
        )
    }
}

/// Retries at the times that a second schedule gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetrySchedule {
    /// Asked afresh for each run.
    pub schedule: Schedule,
    /// Which edge of its occurrences counts.
    pub at: RetryAt,
    /// How the run's own occurrence bounds the retries.
    pub limit: RetryLimit,
}

/// Which edge of a retry schedule's occurrences a retry falls on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryAt {
    /// The end, as in Oddjob's `<ojschedule>`.
    #[default]
    End,
    /// The start, as in Oddjob's `<scheduling:retry>`. The first attempt uses up an occurrence that is open then.
    Start,
}

/// How a run's own occurrence bounds its retries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryLimit {
    /// Retries stay inside its window. A point sets no bound.
    #[default]
    Window,
    /// Retries stay inside it, so a point has none.
    Occurrence,
    /// It sets no bound.
    None,
}

impl From<oddjob::Retry> for Retry {
    fn from(retry: oddjob::Retry) -> Self {
        let (at, limit) = match retry.at {
            oddjob::RetryAt::End => (RetryAt::End, RetryLimit::Window),
            oddjob::RetryAt::Start => (RetryAt::Start, RetryLimit::Occurrence),
        };
        let limit = if retry.within_window {
            limit
        } else {
            RetryLimit::None
        };
        Self::Schedule(RetrySchedule {
            schedule: retry.schedule,
            at,
            limit,
        })
    }
}

/// What a retry policy needs to know of a run whose attempt has just failed.
pub(crate) struct Failure {
    pub(crate) now: Timestamp,
    /// Failed attempts so far, this one included.
    pub(crate) count: u32,
    pub(crate) first_started_at: Timestamp,
    /// `None` for a run that no schedule bounds.
    pub(crate) occurrence: Option<Occurrence>,
}

impl Retry {
    /// When to try again, or `None` to give up. `cursor` carries a retry schedule from one failure to the next.
    pub(crate) fn next(&self, failure: &Failure, cursor: &mut Option<Cursor>) -> Option<Timestamp> {
        match self {
            Self::Backoff(backoff) => Some(later(failure.now, backoff.pause_after(failure.count)?)),
            Self::Schedule(schedule) => schedule.next(failure, cursor),
        }
    }
}

impl RetrySchedule {
    fn next(&self, failure: &Failure, cursor: &mut Option<Cursor>) -> Option<Timestamp> {
        let window = failure.occurrence.filter(|occurrence| match self.limit {
            RetryLimit::Window => !occurrence.is_point(),
            RetryLimit::Occurrence => true,
            RetryLimit::None => false,
        });
        if window.is_some_and(|window| window.end.is_some_and(|end| end <= failure.now)) {
            return None;
        }
        match self.at {
            RetryAt::End => {
                let cursor = cursor.get_or_insert_with(|| self.schedule.retry_cursor(failure.now));
                self.next_end(cursor, window, failure.now)
            }
            RetryAt::Start => {
                let cursor =
                    cursor.get_or_insert_with(|| self.after_first_attempt(failure, window));
                cursor.move_up_to(failure.now);
                Some(self.schedule.advance_within(cursor, window)?.start)
            }
        }
    }

    fn next_end(
        &self,
        cursor: &mut Cursor,
        window: Option<Occurrence>,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let asked = cursor.clone();
        let mut slot = self.schedule.advance_within(cursor, window)?;
        if slot.is_point() && slot.start < now {
            // Points that passed during a slow attempt would otherwise all fire at once.
            *cursor = asked;
            cursor.move_up_to(now);
            slot = self.schedule.advance_within(cursor, window)?;
        }
        let end = slot.end?;
        if !slot.is_point() {
            cursor.move_to(end);
        }
        Some(end)
    }

    fn after_first_attempt(&self, failure: &Failure, window: Option<Occurrence>) -> Cursor {
        let fresh = self.schedule.retry_cursor(failure.first_started_at);
        let mut used = fresh.clone();
        match self.schedule.advance_within(&mut used, window) {
            Some(first) if first.start <= failure.first_started_at => used,
            _ => fresh,
        }
    }
}
