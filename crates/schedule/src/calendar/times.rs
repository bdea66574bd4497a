//! The times of day that a calendar selects, in seconds since midnight.

use super::civil::DAY;
use super::direction::{Direction, members};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Times {
    Clock(Clock),
    /// In ascending order: see [`Times::ranges`].
    Ranges(Box<[TimeRange]>),
}

/// Every combination of three bit sets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Clock {
    pub(crate) hours: u32,
    pub(crate) minutes: u64,
    pub(crate) seconds: u64,
}

/// `start` and every `step` after it, up to and including `stop`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimeRange {
    /// Before 24:00.
    pub(crate) start: u32,
    /// At least 1.
    pub(crate) step: u32,
    /// From `start` to 24:00, which itself never fires.
    pub(crate) stop: u32,
}

impl Times {
    /// The ranges may come in any order and may touch, but must not overlap.
    pub(crate) fn ranges(mut ranges: Vec<TimeRange>) -> Self {
        ranges.sort_unstable_by_key(|range| (range.start, range.stop));
        ranges.dedup();
        Self::Ranges(ranges.into())
    }

    /// The nearest selected time at or beyond `from`, within the day.
    #[inline(always)]
    pub(super) fn seek<D: Direction>(&self, from: u32) -> Option<u32> {
        match self {
            Self::Clock(clock) => clock.seek::<D>(from),
            Self::Ranges(ranges) if D::IS_FORWARD => {
                let range = ranges.get(ranges.partition_point(|range| range.last() < from))?;
                Some(
                    range.start
                        + from
                            .saturating_sub(range.start)
                            .next_multiple_of(range.step),
                )
            }
            Self::Ranges(ranges) => {
                let started = ranges.partition_point(|range| range.start <= from);
                Some(ranges[..started].last()?.last_until(from))
            }
        }
    }

    /// Gives every time as `(base, bits)`, where bit `n` stands for `base + n`.
    pub(super) fn for_each_word(&self, mut visit: impl FnMut(u32, u64)) {
        match self {
            Self::Clock(clock) => {
                for hour in members(clock.hours) {
                    for minute in members(clock.minutes) {
                        visit(hour * 3600 + minute * 60, clock.seconds);
                    }
                }
            }
            Self::Ranges(ranges) => {
                for range in ranges {
                    let (last, step) = (range.last(), range.step as usize);
                    let word = (0..64)
                        .step_by(step)
                        .fold(0_u64, |word, bit| word | 1 << bit);
                    for base in (range.start..=last).step_by(64_usize.next_multiple_of(step)) {
                        visit(base, word & u64::MAX >> 63_u32.saturating_sub(last - base));
                    }
                }
            }
        }
    }
}

impl Clock {
    pub(crate) const ALL_HOURS: u32 = (1 << 24) - 1;

    #[inline(always)]
    fn seek<D: Direction>(&self, from: u32) -> Option<u32> {
        let (hour, minute, second) = (from / 3600, from / 60 % 60, from % 60);
        if self.hours >> hour & 1 == 1 {
            if self.minutes >> minute & 1 == 1
                && let Some(second) = D::first(D::starting_at(self.seconds, second))
            {
                return Some(hour * 3600 + minute * 60 + second);
            }
            if let Some(minute) = D::first(D::beyond(self.minutes, minute)) {
                return Some(hour * 3600 + minute * 60 + D::first(self.seconds)?);
            }
        }
        let hour = D::first(D::beyond(self.hours.into(), hour))?;
        Some(hour * 3600 + D::first(self.minutes)? * 60 + D::first(self.seconds)?)
    }
}

impl TimeRange {
    /// One time of day.
    pub(crate) fn point(at: u32) -> Self {
        Self {
            start: at,
            step: 1,
            stop: at,
        }
    }

    /// The last time that fires.
    pub(crate) fn last(self) -> u32 {
        self.last_until(DAY - 1)
    }

    fn last_until(self, limit: u32) -> u32 {
        let end = self.stop.min(limit);
        end - (end - self.start) % self.step
    }
}
