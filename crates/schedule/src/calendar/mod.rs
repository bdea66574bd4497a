//! Calendar patterns: sets of dates and of times of day, matched against the wall clock.
//!
//! Inside this module an instant is whole seconds since the Unix epoch, and a wall time is an
//! instant plus an offset from UTC. Every search is written once, generic over its [`Direction`].

mod civil;
mod dates;
mod direction;
mod recurrence;
#[cfg(test)]
mod shortcuts;
mod stretch;
mod table;
mod tally;
mod times;
mod zone;
mod zoned;

use jiff::Timestamp;

pub(crate) use self::civil::DAY;
pub(crate) use self::dates::{Dates, DayMatch, MonthDays, WeekDays, Years};
pub(crate) use self::direction::members;
use self::direction::{Backward, Direction, Forward};
pub(crate) use self::recurrence::{
    DayFilter, End, Frequency, Moments, Pattern, Recurrence, Series, admits,
};
pub(crate) use self::stretch::{changes_after, repeated_time};
pub(crate) use self::tally::{Points, tally};
pub(crate) use self::times::{Clock, TimeRange, Times};
pub(crate) use self::zone::Zone;
use self::zoned::WallTimes;
use crate::{DstFold, DstGap};

/// Fires at each of `times` on each of `dates`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calendar {
    pub(crate) dates: Dates,
    pub(crate) times: Times,
    /// The language's own rule, until the parser's override replaces it; so is `fold`.
    pub(crate) gap: DstGap,
    pub(crate) fold: DstFold,
}

impl Calendar {
    #[inline]
    pub(crate) fn next_after(&self, zone: &Zone, after: Timestamp) -> Option<Timestamp> {
        let found = self.seek_instant::<Forward>(zone, floor(after) + 1)?;
        Timestamp::from_second(found).ok()
    }

    pub(crate) fn previous(&self, zone: &Zone, before: Timestamp) -> Option<Timestamp> {
        let from = floor(before) - i64::from(before.subsec_nanosecond() == 0);
        Timestamp::from_second(self.seek_instant::<Backward>(zone, from)?).ok()
    }

    /// The first matching wall time at or after `from`, whether or not a clock ever shows it.
    pub(crate) fn next_wall(&self, from: i64) -> Option<i64> {
        self.seek_wall::<Forward>(from)
    }

    /// The nearest matching wall time at or beyond `from`.
    fn seek_wall<D: Direction>(&self, from: i64) -> Option<i64> {
        let day = i64::from(DAY);
        let (today, time) = civil::split(from);
        let mut date = self.dates.seek::<D>(today)?;
        if date == today {
            if let Some(time) = self.times.seek::<D>(time) {
                return Some(today * day + i64::from(time));
            }
            date = self.dates.seek::<D>(today + D::STEP)?;
        }
        Some(date * day + i64::from(self.times.seek::<D>(D::pick(0, DAY - 1))?))
    }
}

/// The whole second in which `at` lies.
fn floor(at: Timestamp) -> i64 {
    at.as_second() - i64::from(at.subsec_nanosecond() < 0)
}
