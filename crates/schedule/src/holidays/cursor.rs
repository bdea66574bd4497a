//! Walking a schedule in the order in which its moved occurrences fall due.

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Holidays, Placed, day_of, instant};
use crate::cursor::just_before;
use crate::{Cursor, Occurrence, Schedule};

/// After this many days of nothing but dropped occurrences, none is expected to be kept.
const MOST_DROPPED_DAYS: usize = 4000;

/// The occurrences of a schedule that are still to come under some [`Holidays`].
///
/// It holds only nominal times, so the holidays may change between any two calls: each
/// occurrence is still given exactly once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HolidayCursor {
    /// What is left of each day that has been begun, earliest first.
    days: Vec<Rest>,
    /// All the later days.
    later: Option<Rest>,
    /// The latest instant at which a kept occurrence fell due.
    taken: Option<Timestamp>,
}

/// Neighbouring occurrences of one day, which are all kept or all dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alike {
    /// At least one.
    pub count: u64,
    /// The earliest.
    pub first: Placed,
    /// The latest.
    pub last: Placed,
}

/// An occurrence, and a cursor that stands just past it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Rest {
    next: Occurrence,
    cursor: Cursor,
}

impl Rest {
    fn of(schedule: &Schedule, mut cursor: Cursor) -> Option<Self> {
        let next = schedule.advance(&mut cursor)?;
        Some(Self { next, cursor })
    }

    fn day(&self, schedule: &Schedule) -> Date {
        day_of(schedule.zone(), self.next.start)
    }

    /// The last instant of the day. Where clocks go back over midnight, a date comes twice.
    fn end_of_day(&self, schedule: &Schedule) -> Timestamp {
        let tomorrow = self.day(schedule).tomorrow().ok();
        let midnight = tomorrow.and_then(|day| instant(schedule.zone(), day.at(0, 0, 0, 0)));
        midnight
            .map_or(Timestamp::MAX, just_before)
            .max(self.next.start)
    }

    fn past(&self, schedule: &Schedule, until: Timestamp) -> Option<Self> {
        let mut cursor = self.cursor.clone();
        if until > self.next.start {
            schedule.skip(&mut cursor, until, u64::MAX);
        }
        Self::of(schedule, cursor)
    }
}

impl HolidayCursor {
    /// Holds all that `cursor` has yet to give.
    pub fn new(schedule: &Schedule, cursor: Cursor) -> Self {
        Self::holding(Rest::of(schedule, cursor))
    }

    /// Holds `next`, which `cursor` has just given, and all that follows.
    pub fn resuming(next: Occurrence, cursor: Cursor) -> Self {
        Self::holding(Some(Rest { next, cursor }))
    }

    fn holding(later: Option<Rest>) -> Self {
        Self {
            days: Vec::new(),
            later,
            taken: None,
        }
    }

    /// The earliest nominal time that is still to come.
    pub fn earliest(&self) -> Option<Timestamp> {
        let first = self.days.first().or(self.later.as_ref());
        first.map(|rest| rest.next.start)
    }

    /// What [`advance`](Self::advance) would give.
    pub fn peek(&mut self, schedule: &Schedule, holidays: &Holidays) -> Option<Placed> {
        self.head(schedule, holidays).map(|(_, placed)| placed)
    }

    /// The occurrence that falls due next, dropped or not.
    ///
    /// Of those that land on one instant, the day's own is kept, or else the earliest.
    pub fn advance(&mut self, schedule: &Schedule, holidays: &Holidays) -> Option<Placed> {
        let one = self.advance_alike(schedule, holidays, Timestamp::MAX, 1);
        one.map(|one| one.first)
    }

    /// Moves past the next occurrence and as many like it as can be counted in bulk: at most
    /// `limit`, which fall due by `until`. `None` if there is none.
    pub fn advance_alike(
        &mut self,
        schedule: &Schedule,
        holidays: &Holidays,
        until: Timestamp,
        limit: u64,
    ) -> Option<Alike> {
        let (index, first) = (self.head(schedule, holidays))
            .filter(|(_, first)| limit > 0 && first.due.start <= until)?;
        let (mut count, mut last) = (1, first);
        if !first.is_moved() && limit > 1 {
            let zone = schedule.zone();
            let others = self.days.iter().enumerate().filter(|(it, _)| *it != index);
            // A clock change may bring another date back.
            let change = zone.following(first.due.start).next();
            let end = others
                .map(|(_, rest)| holidays.place(rest.next, zone).due.start)
                .chain(change.map(|change| change.timestamp()))
                .map(just_before)
                .fold(until.min(self.days[index].end_of_day(schedule)), Ord::min);
            let rest = &mut self.days[index];
            if let Some(more) = schedule.skip(&mut rest.cursor, end, limit - 1) {
                (rest.next, last.nominal, last.due) = (more.last, more.last, more.last);
                count += more.count;
            }
        }
        self.pass(schedule, index, last.nominal.start);
        if !last.is_dropped {
            self.taken = self.taken.max(Some(last.due.start));
        }
        Some(Alike { count, first, last })
    }

    /// The next occurrence that is not dropped. `None` too if 4,000 days in a row are dropped.
    pub fn advance_to_kept(&mut self, schedule: &Schedule, holidays: &Holidays) -> Option<Placed> {
        let mut dropped_days = 0;
        while dropped_days < MOST_DROPPED_DAYS {
            let (index, placed) = self.head(schedule, holidays)?;
            if placed.is_dropped && !placed.is_moved() {
                self.days.remove(index);
                dropped_days += 1;
            } else if !self.advance(schedule, holidays)?.is_dropped {
                return Some(placed);
            }
        }
        None
    }

    /// Leaves out the occurrences of one nominal day, up to and including `nominal`.
    pub fn pass_day_until(&mut self, schedule: &Schedule, nominal: Timestamp) {
        while (self.later.as_ref()).is_some_and(|later| later.next.start <= nominal) {
            self.begin_day(schedule);
        }
        let day = day_of(schedule.zone(), nominal);
        let holds = |rest: &Rest| rest.day(schedule) == day && rest.next.start <= nominal;
        if let Some(index) = self.days.iter().position(holds) {
            self.pass(schedule, index, nominal);
        }
    }

    /// The next occurrence, and which of the days it belongs to.
    fn head(&mut self, schedule: &Schedule, holidays: &Holidays) -> Option<(usize, Placed)> {
        let due_on = |rest: &Rest| {
            let day = rest.day(schedule);
            holidays.target(day, schedule.zone()).unwrap_or(day)
        };
        // A later day never falls due before an earlier one, so those that share a day adjoin.
        let first = due_on(self.days.first().or(self.later.as_ref())?);
        while (self.later.as_ref()).is_some_and(|later| due_on(later) <= first) {
            self.begin_day(schedule);
        }
        let heads = self.days.iter();
        let (index, mut placed) = heads
            .map(|rest| holidays.place(rest.next, schedule.zone()))
            .enumerate()
            .min_by_key(|(_, placed)| (placed.due.start, placed.is_moved()))?;
        placed.is_dropped |= placed.is_moved() && self.is_taken(schedule, placed);
        Some((index, placed))
    }

    /// Whether another occurrence has already had the instant to which this one moved.
    fn is_taken(&self, schedule: &Schedule, placed: Placed) -> bool {
        let (due, zone) = (placed.due.start, schedule.zone());
        if self.taken <= Some(due) {
            return self.taken == Some(due);
        }
        // It moved into the past: the holidays changed, or its wall time came twice on its day.
        let nominal = placed.nominal.start;
        let just_after = due.checked_add(SignedDuration::from_nanos(1));
        let own = just_after
            .ok()
            .and_then(|t| schedule.before(t).ok()?.next());
        own.is_some_and(|own| own.start == due)
            || instant(zone, zone.to_datetime(nominal)) != Some(nominal)
    }

    fn begin_day(&mut self, schedule: &Schedule) {
        if let Some(day) = self.later.take() {
            self.later = day.past(schedule, day.end_of_day(schedule));
            self.days.push(day);
        }
    }

    fn pass(&mut self, schedule: &Schedule, index: usize, until: Timestamp) {
        let end = self.days[index].end_of_day(schedule);
        match self.days[index].past(schedule, until) {
            Some(rest) if rest.next.start <= end => self.days[index] = rest,
            _ => drop(self.days.remove(index)),
        }
    }
}
