//! The windows of a day, a week, a month or a year, found by arithmetic on period numbers.

use jiff::civil::Date;

use super::model::{Cycle, DAY, Day, Millis, MonthDay, YearDay};
use super::wall::{WallClock, date_of, day_number};
use super::window::{END, Window};

/// A window that wraps and then spills ends at most this many periods after its own.
const REACH: i64 = 2;
/// More periods than can pass between two months that have the same fifth weekdays.
const LONGEST_GAP: i64 = 120;
/// Day 0 was a Thursday.
const EPOCH_WEEKDAY: i64 = 3;

impl Cycle {
    /// The earliest window that ends after `at`.
    pub(super) fn window_at(self, clock: &WallClock, at: Millis) -> Option<Window> {
        let period = self.period(clock.day(at));
        (period - REACH..period + LONGEST_GAP)
            .flat_map(|period| self.windows(clock, period))
            .flatten()
            .find(|window| window.to > at)
            .filter(|window| window.from < END)
    }

    /// The latest window that has ended by `at`.
    pub(super) fn window_before(self, clock: &WallClock, at: Millis) -> Option<Window> {
        let period = self.period(clock.day(at));
        (period - LONGEST_GAP..=period + 1)
            .flat_map(|period| self.windows(clock, period))
            .flatten()
            .rfind(|window| window.to <= at)
    }

    fn period(self, day: Day) -> i64 {
        match self {
            Self::Daily { .. } => day,
            Self::Weekly { .. } => (day + EPOCH_WEEKDAY).div_euclid(7),
            Self::Monthly { .. } => {
                let date = date_of(day);
                month_number(date.year().into(), date.month())
            }
            Self::Yearly { .. } => date_of(day).year().into(),
        }
    }

    fn windows(self, clock: &WallClock, period: i64) -> [Option<Window>; 2] {
        let days = match self {
            Self::Daily { from, to } => {
                let to = if to < from { to + DAY } else { to };
                return clock.between(period * DAY + from, period * DAY + to);
            }
            Self::Weekly { from, to } => {
                let day = |week, weekday| week * 7 - EPOCH_WEEKDAY + i64::from(weekday);
                wrap(period, Some(day(period, from)), |week| {
                    Some(day(week, to) + 1)
                })
            }
            Self::Monthly { from, to } => wrap(period, from.day_in(period), |month| {
                let length = match to {
                    MonthDay::Week(_) if to == from => 7,
                    MonthDay::Week(_) => 0,
                    MonthDay::Number(_) | MonthDay::Weekday { .. } => 1,
                };
                Some(to.day_in(month)? + length)
            }),
            Self::Yearly { from, to } => wrap(period, from.day_in(period), |year| {
                Some(to.day_in(year)? + 1)
            }),
        };
        [days.map(|(from, to)| clock.days(from, to)), None]
    }
}

/// Pairs a start with its own period's end, or with the next one's if that does not follow it.
fn wrap(period: i64, from: Option<Day>, end: impl Fn(i64) -> Option<Day>) -> Option<(Day, Day)> {
    let from = from?;
    let own = end(period)?;
    let to = if own > from { own } else { end(period + 1)? };
    (to > from).then_some((from, to))
}

fn month_number(year: i64, month: i8) -> i64 {
    year * 12 + i64::from(month) - 1
}

impl MonthDay {
    /// A number past the month's end spills into the next; a missing weekday does not.
    fn day_in(self, month: i64) -> Option<Day> {
        let year = month.div_euclid(12).try_into().ok()?;
        let date = Date::new(year, (month.rem_euclid(12) + 1).try_into().ok()?, 1).ok()?;
        let first = day_number(date);
        let last = first + i64::from(date.days_in_month()) - 1;
        let (week, weekday) = match self {
            Self::Number(day) if day > 0 => return Some(first + i64::from(day) - 1),
            Self::Number(day) => return Some(last + i64::from(day)),
            Self::Weekday { week, weekday } => (i64::from(week), i64::from(weekday)),
            Self::Week(week) => (i64::from(week), 0),
        };
        let day = if week > 0 {
            first + (weekday - first - EPOCH_WEEKDAY).rem_euclid(7) + (week - 1) * 7
        } else {
            last - (last + EPOCH_WEEKDAY - weekday).rem_euclid(7) + (week + 1) * 7
        };
        (first..=last).contains(&day).then_some(day)
    }
}

impl YearDay {
    fn day_in(self, year: i64) -> Option<Day> {
        MonthDay::Number(self.day).day_in(month_number(year, self.month))
    }
}
