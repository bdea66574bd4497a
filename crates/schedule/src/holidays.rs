//! Working days, and what becomes of the occurrences that fall on other days.

mod cursor;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::cursor::{Alike, HolidayCursor};
use crate::{Budget, Cursor, Occurrence, Schedule};

/// An occurrence with no working day within this many days is dropped.
const LONGEST_MOVE: usize = 366;

/// Every day that is neither a holiday nor part of the weekend. By default, that is every day.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkingDays {
    holidays: BTreeSet<Date>,
    /// Monday is 1.
    weekend: BTreeSet<i8>,
    known_until: Option<Date>,
    /// In order, and apart from each other.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    periods: Vec<Range<Timestamp>>,
}

impl WorkingDays {
    /// The days that are left by `holidays` and `weekend`.
    pub fn new(
        holidays: impl IntoIterator<Item = Date>,
        weekend: impl IntoIterator<Item = Weekday>,
    ) -> Self {
        let weekend = weekend.into_iter().map(Weekday::to_monday_one_offset);
        Self {
            holidays: holidays.into_iter().collect(),
            weekend: weekend.collect(),
            known_until: None,
            periods: Vec::new(),
        }
    }

    /// Adds holidays that are given as instants. Their days depend on the zone that they are seen from.
    #[must_use]
    pub fn without_periods(mut self, periods: impl IntoIterator<Item = Range<Timestamp>>) -> Self {
        // No day fits into such a gap, so closing it changes nothing and keeps the list short.
        const SHORT: SignedDuration = SignedDuration::from_hours(20);
        self.periods
            .extend(periods.into_iter().filter(|it| !it.is_empty()));
        self.periods.sort_unstable_by_key(|period| period.start);
        self.periods.dedup_by(|next, kept| {
            let joins = kept.end.duration_until(next.start) < SHORT;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        self
    }

    /// Notes the day after which the holidays are not known.
    #[must_use]
    pub fn known_until(mut self, day: Option<Date>) -> Self {
        self.known_until = day;
        self
    }

    /// The day after which the holidays are not known, if that is past or within 90 days of `now`.
    pub fn runs_out(&self, now: Timestamp) -> Option<Date> {
        const NOTICE: SignedDuration = SignedDuration::from_hours(90 * 24);
        let today = TimeZone::UTC.to_datetime(now).date();
        self.known_until
            .filter(|&last| today.duration_until(last) <= NOTICE)
    }

    /// Whether `day` is a working day in UTC.
    pub fn contains(&self, day: Date) -> bool {
        self.contains_in(day, &TimeZone::UTC)
    }

    /// Whether `day` is a working day in `zone`, which matters only where there are periods.
    pub fn contains_in(&self, day: Date, zone: &TimeZone) -> bool {
        let last_day = |period: &Range<Timestamp>| {
            let last = period.end.checked_sub(SignedDuration::from_nanos(1));
            day_of(zone, last.unwrap_or(period.end))
        };
        let next = self.periods.partition_point(|it| last_day(it) < day);
        !self.holidays.contains(&day)
            && !self.weekend.contains(&day.weekday().to_monday_one_offset())
            && (self.periods.get(next)).is_none_or(|period| day < day_of(zone, period.start))
    }
}

/// What becomes of an occurrence on a day off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HolidayRule {
    /// It is dropped.
    #[default]
    Skip,
    /// It moves to the same wall time on the next working day.
    Next,
    /// It moves to the same wall time on the previous working day.
    Previous,
}

/// Working days with a rule, which together apply to a schedule in any language.
///
/// Days and wall times are those of the schedule's zone.
///
/// ```
/// use tocsin_schedule::jiff::civil::Weekday;
/// use tocsin_schedule::{HolidayRule, Holidays, Schedule, WorkingDays};
///
/// let days = WorkingDays::new(["2027-01-01".parse()?], [Weekday::Saturday, Weekday::Sunday]);
/// let holidays = Holidays::new(days, HolidayRule::Next);
/// let monthly: Schedule = "0 9 1 * *".parse()?;
/// let first = holidays.after(&monthly, "2026-12-15T00:00Z".parse()?).next().unwrap();
/// assert_eq!(first.nominal.start, "2027-01-01T09:00Z".parse()?);
/// assert_eq!(first.due.start, "2027-01-04T09:00Z".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holidays {
    days: Arc<WorkingDays>,
    rule: HolidayRule,
}

/// An occurrence, and where [`Holidays`] put it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placed {
    /// What the schedule gave.
    pub nominal: Occurrence,
    /// The same, after any move. A window keeps its length.
    pub due: Occurrence,
    /// Whether it is left out: it stays on a day off, or another has its instant.
    pub is_dropped: bool,
}

impl Placed {
    /// Whether it falls due on another day than its own.
    pub fn is_moved(&self) -> bool {
        self.due != self.nominal
    }
}

impl Holidays {
    /// Applies `rule` to whatever falls outside `days`.
    pub fn new(days: impl Into<Arc<WorkingDays>>, rule: HolidayRule) -> Self {
        let days = days.into();
        Self { days, rule }
    }

    /// The occurrences that are not dropped, and end after `t` once moved, in the order in which
    /// they fall due.
    pub fn after<'a>(
        &'a self,
        schedule: &'a Schedule,
        t: Timestamp,
    ) -> impl Iterator<Item = Placed> + 'a {
        self.kept(schedule, t, schedule.cursor(t))
            .filter(move |placed| placed.due.end.is_none_or(|end| end > t))
    }

    /// Like [`after`](Self::after), for those that fall due at or after `t`.
    pub fn starting<'a>(
        &'a self,
        schedule: &'a Schedule,
        t: Timestamp,
    ) -> impl Iterator<Item = Placed> + 'a {
        self.kept(schedule, t, schedule.cursor_from(t))
            .filter(move |placed| placed.due.start >= t)
    }

    /// What `at_t` gives, and whatever may move past `t` from the days before.
    fn kept<'a>(
        &'a self,
        schedule: &'a Schedule,
        t: Timestamp,
        at_t: Cursor,
    ) -> impl Iterator<Item = Placed> + 'a {
        let zone = schedule.zone();
        // A schedule that counts from `t` has nothing earlier that could move past it.
        let looks_back = self.rule == HolidayRule::Next && schedule.kind().is_reversible();
        let today = day_of(zone, t);
        let earliest = self.days_off_beside(today, Date::yesterday, zone).last();
        let earliest =
            earliest.or(Some(today).filter(|&today| !self.days.contains_in(today, zone)));
        let from = earliest
            .filter(|_| looks_back)
            .and_then(|day| instant(zone, day.at(0, 0, 0, 0)))
            .map_or(at_t, |midnight| schedule.cursor_from(midnight));
        let mut cursor = HolidayCursor::new(schedule, from);
        std::iter::from_fn(move || cursor.advance_to_kept(schedule, self))
    }

    /// Where one occurrence goes, whatever else may land there.
    pub fn place(&self, nominal: Occurrence, zone: &TimeZone) -> Placed {
        let wall = zone.to_datetime(nominal.start);
        let due = self.target(wall.date(), zone).and_then(|day| {
            if day == wall.date() {
                return Some(nominal);
            }
            let start = instant(zone, day.to_datetime(wall.time()))?;
            let shift = nominal.start.duration_until(start);
            let end = nominal.end.and_then(|end| end.checked_add(shift).ok());
            Some(Occurrence { start, end })
        });
        Placed {
            nominal,
            due: due.unwrap_or(nominal),
            is_dropped: due.is_none(),
        }
    }

    /// The instants from which an occurrence would move to `due`, earliest first.
    pub fn origins(&self, due: Timestamp, zone: &TimeZone) -> Vec<Timestamp> {
        let wall = zone.to_datetime(due);
        let days = self
            .days_off_beside(wall.date(), Date::yesterday, zone)
            .chain(self.days_off_beside(wall.date(), Date::tomorrow, zone));
        let mut origins: Vec<_> = days
            .filter(|&day| self.target(day, zone) == Some(wall.date()))
            .filter_map(|day| instant(zone, day.to_datetime(wall.time())))
            .collect();
        origins.sort_unstable();
        origins
    }

    /// The day on which the occurrences of `day` fall due; `None` if they are dropped.
    fn target(&self, day: Date, zone: &TimeZone) -> Option<Date> {
        let works = |day: &Date| {
            Budget::charge(1);
            self.days.contains_in(*day, zone)
        };
        match self.rule {
            HolidayRule::Skip => Some(day).filter(works),
            HolidayRule::Next => days(day, Date::tomorrow).find(works),
            HolidayRule::Previous => days(day, Date::yesterday).find(works),
        }
    }

    /// The unbroken run of days off on one side of `day`.
    fn days_off_beside(
        &self,
        day: Date,
        step: Step,
        zone: &TimeZone,
    ) -> impl Iterator<Item = Date> {
        let beside = days(day, step).skip(1);
        beside.take_while(|&day| !self.days.contains_in(day, zone))
    }
}

type Step = fn(Date) -> Result<Date, jiff::Error>;

fn days(first: Date, step: Step) -> impl Iterator<Item = Date> {
    std::iter::successors(Some(first), move |&day| step(day).ok()).take(LONGEST_MOVE + 1)
}

fn day_of(zone: &TimeZone, at: Timestamp) -> Date {
    zone.to_datetime(at).date()
}

/// A wall time that a clock change skips becomes the end of the gap, which keeps a day's order.
fn instant(zone: &TimeZone, wall: jiff::civil::DateTime) -> Option<Timestamp> {
    let at = zone.to_timestamp(wall).ok()?;
    if zone.to_datetime(at) == wall {
        return Some(at);
    }
    let just_after = at.checked_add(SignedDuration::from_nanos(1)).ok()?;
    Some(zone.preceding(just_after).next()?.timestamp())
}
