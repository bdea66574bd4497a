//! One recurrence rule on the wall clock.
//!
//! A search goes straight to the period that holds its starting point. Periods shorter than a day
//! are handled a day at a time.

mod bulk;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use self::bulk::DenseDays;
use super::DAY;
use super::batch::{Bases, Batch, picks};
use super::days::{DayFilter, DayTable};
use crate::Budget;
use crate::calendar::civil::{Year, date, weekday};
use crate::calendar::direction::{Direction, Forward};
use crate::calendar::zoned::LARGEST_OFFSET;

/// The last second of the year 9999.
const LAST_WALL: i64 = 253_402_300_799;
/// The days in 400 years, after which the calendar repeats.
const CYCLE_DAYS: i64 = 146_097;
/// A search of this many steps is worth remembering.
const LONG_SEARCH: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Frequency {
    Secondly,
    Minutely,
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

impl Frequency {
    /// The seconds in a period, or in a day if the period is longer.
    pub(crate) fn unit(self) -> i64 {
        match self {
            Self::Secondly => 1,
            Self::Minutely => 60,
            Self::Hourly => 3600,
            _ => DAY,
        }
    }
}

/// Where a series stops. Each bound is inclusive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum End {
    Never,
    Count(u32),
    Wall(i64),
    Instant(i64),
}

/// A rule as it is written. An empty set is one that was left out.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// A wall time.
    pub(crate) start: i64,
    pub(crate) frequency: Frequency,
    /// At least 1.
    pub(crate) interval: i64,
    pub(crate) end: End,
    pub(crate) days: DayFilter,
    /// Hours, minutes and seconds.
    pub(crate) clock: [BTreeSet<i32>; 3],
    /// Which of each period's times are kept; never 0.
    pub(crate) positions: BTreeSet<i32>,
}

/// The length in seconds of each field of [`Pattern::clock`], and how many values it has.
pub(super) const CLOCK_FIELDS: [(i64, i32); 3] = [(3600, 24), (60, 60), (1, 60)];

impl Pattern {
    /// Takes from the start whatever the rule leaves open.
    fn complete(&mut self) {
        let today = self.start.div_euclid(DAY) as i32;
        let (_, month, day) = date(today);
        let days = &mut self.days;
        days.ordinals_in_year = self.frequency == Frequency::Yearly && days.months.is_empty();
        if days.weekdays.is_empty() && days.month_days.is_empty() && days.year_days.is_empty() {
            if self.frequency == Frequency::Weekly || !days.weeks.is_empty() {
                days.weekdays.insert((0, weekday(today)));
            } else if self.frequency >= Frequency::Monthly {
                days.month_days.insert(day as i32);
                if days.ordinals_in_year {
                    days.months.insert(month as i32);
                }
            }
        }
        for (set, (length, values)) in self.clock.iter_mut().zip(CLOCK_FIELDS) {
            if set.is_empty() && length < self.frequency.unit() {
                set.insert(self.start.div_euclid(length).rem_euclid(values.into()) as i32);
            }
        }
    }

    /// Every combination of the clock fields whose length is `wanted`, in ascending seconds.
    pub(crate) fn times(&self, wanted: impl Fn(i64) -> bool) -> Vec<u32> {
        let fields = self.clock.iter().zip(CLOCK_FIELDS);
        let mut times = vec![0];
        for (set, (length, values)) in fields.filter(|(_, (length, _))| wanted(*length)) {
            let chosen = (0..values).filter(|value| set.is_empty() || set.contains(value));
            let seconds = chosen.map(|value| value as u32 * length as u32);
            times = times
                .iter()
                .flat_map(|time| seconds.clone().map(move |more| time + more))
                .collect();
        }
        times
    }

    /// The number of the period that holds `day`, where a period is at least a day.
    fn period_of(&self, day: i64) -> i64 {
        let (year, month, _) = date(day as i32);
        match self.frequency {
            Frequency::Yearly => year.number.into(),
            Frequency::Monthly => i64::from(year.number) * 12 + i64::from(month) - 1,
            Frequency::Weekly => i64::from(self.days.start_of_week(day as i32)).div_euclid(7),
            _ => day,
        }
    }

    fn first_day_of(&self, period: i64) -> i64 {
        let month = |year: i64, month: i64| Year::new(year as i32).month(month as u32).0.into();
        match self.frequency {
            Frequency::Yearly => month(period, 1),
            Frequency::Monthly => month(period.div_euclid(12), period.rem_euclid(12) + 1),
            Frequency::Weekly => self.days.start_of_week(period as i32 * 7 + 6).into(),
            _ => period,
        }
    }

    /// The days after which both the calendar and the interval repeat.
    fn cycle(&self) -> i64 {
        let periods = match self.frequency {
            Frequency::Yearly => 400,
            Frequency::Monthly => 400 * 12,
            Frequency::Weekly => CYCLE_DAYS / 7,
            shorter => CYCLE_DAYS * DAY / shorter.unit(),
        };
        self.interval / gcd(self.interval, periods) * CYCLE_DAYS
    }
}

/// A pattern made ready for searching.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    pub(crate) pattern: Pattern,
    table: DayTable,
    /// The seconds that fire within a period, or within each day of a longer one.
    offsets: Vec<u32>,
    /// The times of day at which a period may start, if not all may. Those that the interval
    /// meets on one day lie together.
    starts: Option<Vec<u32>>,
    learnt: Arc<Learnt>,
}

/// What searches have found out, so that none has to again.
#[derive(Debug)]
struct Learnt {
    counted: Mutex<Counted>,
    /// The latest long stretch that was found to hold no time.
    empty: Mutex<Range<i64>>,
    dense: DenseDays,
}

/// How far a count has been followed: only as far as a search has needed, and only once.
#[derive(Debug)]
struct Counted {
    /// The times before this one have been counted.
    next: i64,
    seen: usize,
    last: Option<i64>,
}

impl Series {
    pub(crate) fn new(mut pattern: Pattern) -> Self {
        pattern.complete();
        let unit = pattern.frequency.unit();
        let mut offsets = pattern.times(|length| length < unit);
        if pattern.frequency <= Frequency::Daily
            && let Some(picks) = picks(&pattern.positions, offsets.len())
        {
            offsets = picks.iter().map(|index| offsets[*index]).collect();
        }
        let mut fields = pattern.clock.iter().zip(CLOCK_FIELDS);
        let limited = fields.any(|(set, (length, _))| length >= unit && !set.is_empty());
        let starts = limited.then(|| {
            let step = pattern.interval * unit;
            let (origin, stride) = (pattern.start.div_euclid(unit) * unit, gcd(step, DAY));
            let mut starts = pattern.times(|length| length >= unit);
            starts.retain(|time| (i64::from(*time) - origin) % stride == 0);
            starts.sort_by_key(|time| i64::from(*time) % step);
            starts
        });
        Self {
            table: DayTable::new(&pattern.days),
            learnt: Arc::new(Learnt {
                counted: Mutex::new(Counted {
                    next: pattern.start,
                    seen: 0,
                    last: None,
                }),
                empty: Mutex::default(),
                dense: Mutex::default(),
            }),
            pattern,
            offsets,
            starts,
        }
    }

    /// The nearest wall time at or beyond `from`. An [`End::Instant`] is only roughly applied,
    /// since that takes a zone.
    pub(super) fn seek<D: Direction>(&self, from: i64) -> Option<i64> {
        let start = self.pattern.start;
        let last = self.last_wall();
        if D::IS_FORWARD {
            let found = self.first_from(from.max(start))?;
            (self.within_count(found) == found).then_some(found)
        } else {
            let (batch, position) = self.locate::<D>(self.within_count(from.min(last)), start)?;
            Some(batch.get(position))
        }
    }

    fn last_wall(&self) -> i64 {
        LAST_WALL.min(match self.pattern.end {
            End::Wall(wall) => wall,
            End::Instant(instant) => instant + LARGEST_OFFSET,
            End::Never | End::Count(_) => LAST_WALL,
        })
    }

    /// The first time at or after `from`, whatever the count.
    ///
    /// A rule that hardly ever matches is asked again for each occurrence of the rules beside it.
    fn first_from(&self, from: i64) -> Option<i64> {
        let mut empty = (self.learnt.empty.lock()).unwrap_or_else(PoisonError::into_inner);
        let start = if empty.contains(&from) {
            empty.end
        } else {
            from
        };
        let search = Budget::of(LONG_SEARCH);
        let found = self.locate::<Forward>(start, self.last_wall());
        let found = found.map(|(batch, position)| batch.get(position));
        if search.is_spent() {
            *empty = from..found.unwrap_or(LAST_WALL + 1);
        }
        found
    }

    /// `wall`, or the last time of the count if that comes first.
    fn within_count(&self, wall: i64) -> i64 {
        let End::Count(count) = self.pattern.end else {
            return wall;
        };
        if let Some(last) = self.nth_by_arithmetic(count) {
            return last.min(wall);
        }
        let mut counted = (self.learnt.counted.lock()).unwrap_or_else(PoisonError::into_inner);
        while counted.last.is_none() && counted.next <= wall {
            let Some((batch, position)) = self.locate::<Forward>(counted.next, LAST_WALL) else {
                counted.last = Some(counted.next - 1);
                break;
            };
            let (left, here) = (count as usize - counted.seen, batch.len() - position);
            if left <= here {
                counted.last = Some(batch.get(position + left - 1));
            } else {
                counted.seen += here;
                counted.next = batch.get(batch.len() - 1) + 1;
            }
        }
        counted.last.map_or(wall, |last| last.min(wall))
    }

    /// The nearest time from `from` up to and including `limit`, as its place in its batch.
    fn locate<D: Direction>(&self, from: i64, limit: i64) -> Option<(Batch<'_>, usize)> {
        let pattern = &self.pattern;
        let barren = self.offsets.is_empty() || self.starts.as_ref().is_some_and(Vec::is_empty);
        if barren || D::nearer(from, limit) != from {
            return None;
        }
        let mut day = from.div_euclid(DAY);
        let last_day = D::nearer(
            limit.div_euclid(DAY),
            day + D::STEP * (pattern.cycle() + 366),
        );
        loop {
            Budget::charge(1);
            day = self.table.seek::<D>(&pattern.days, day, last_day)?;
            let period = pattern.period_of(day);
            let mut next = self.active_period::<D>(period);
            if next == period {
                let batch = self.batch(period);
                let split = batch.count_before(from + D::pick(0, 1));
                let position =
                    D::pick((split < batch.len()).then_some(split), split.checked_sub(1));
                if let Some(position) = position {
                    let found = batch.get(position);
                    return (D::nearer(found, limit) == found).then_some((batch, position));
                }
                next = self.active_period::<D>(period + D::STEP);
            }
            if D::nearer(next, pattern.period_of(last_day)) != next {
                return None;
            }
            day = pattern.first_day_of(next + D::pick(0, 1)) - D::pick(0, 1);
        }
    }

    /// The nearest period at or beyond `period` that the interval does not step over.
    fn active_period<D: Direction>(&self, period: i64) -> i64 {
        let pattern = &self.pattern;
        let align = |value: i64, origin: i64| {
            value + D::STEP * (D::STEP * (origin - value)).rem_euclid(pattern.interval)
        };
        if pattern.frequency > Frequency::Daily {
            return align(period, pattern.period_of(pattern.start.div_euclid(DAY)));
        }
        let unit = pattern.frequency.unit();
        let per_day = DAY / unit;
        let edge = period * per_day + D::pick(0, per_day - 1);
        align(edge, pattern.start.div_euclid(unit)).div_euclid(per_day)
    }

    fn batch(&self, period: i64) -> Batch<'_> {
        let pattern = &self.pattern;
        let offsets = &self.offsets[..];
        if pattern.frequency <= Frequency::Daily {
            let bases = self.starts_on(period * DAY);
            return Batch {
                bases,
                offsets,
                picks: None,
            };
        }
        let last = pattern.first_day_of(period + 1) - 1;
        let seek = |from| self.table.seek::<Forward>(&pattern.days, from, last);
        let days = std::iter::successors(seek(pattern.first_day_of(period)), |day| seek(day + 1));
        let midnights: Vec<_> = days.map(|day| day * DAY).collect();
        Budget::charge(midnights.len() as u64 / 16);
        Batch {
            picks: picks(&pattern.positions, midnights.len() * offsets.len()),
            bases: Bases::Midnights(midnights),
            offsets,
        }
    }

    /// The periods of a day or less that start on a day which the interval meets.
    fn starts_on(&self, midnight: i64) -> Bases<'_> {
        let unit = self.pattern.frequency.unit();
        let step = self.pattern.interval * unit;
        let phase = (self.pattern.start.div_euclid(unit) * unit - midnight).rem_euclid(step);
        let Some(starts) = &self.starts else {
            let count = ((DAY - 1 - phase) / step + 1) as usize;
            return Bases::Grid {
                first: midnight + phase,
                step,
                count,
            };
        };
        let below = |phase| starts.partition_point(|time| i64::from(*time) % step < phase);
        Bases::Listed {
            midnight,
            times: &starts[below(phase)..below(phase + 1)],
        }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
