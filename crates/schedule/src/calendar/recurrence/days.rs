//! The days that a recurrence rule admits, worked out once for each kind of year.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use crate::Budget;
use crate::calendar::civil::{Year, date, weekday};
use crate::calendar::direction::Direction;

/// A day must pass every set that is not empty. Negative numbers count from the end.
#[derive(Clone, Debug, Default)]
pub(crate) struct DayFilter {
    pub(crate) months: BTreeSet<i32>,
    pub(crate) weeks: BTreeSet<i32>,
    pub(crate) year_days: BTreeSet<i32>,
    pub(crate) month_days: BTreeSet<i32>,
    /// An ordinal, or 0 for all, and a weekday, with 0 for Sunday.
    pub(crate) weekdays: BTreeSet<(i32, u32)>,
    /// Whether those ordinals count within the year, and not the month.
    pub(crate) ordinals_in_year: bool,
    pub(crate) week_start: u32,
}

impl DayFilter {
    pub(super) fn admits_all(&self) -> bool {
        let sets = [&self.months, &self.weeks, &self.year_days, &self.month_days];
        sets.iter().all(|set| set.is_empty()) && self.weekdays.is_empty()
    }

    /// The day on which the week that holds `day` starts.
    pub(super) fn start_of_week(&self, day: i32) -> i32 {
        day - ((weekday(day) + 7 - self.week_start) % 7) as i32
    }

    /// The admitted days of a year, counted from 0.
    fn days_of(&self, year: Year) -> Box<[u16]> {
        let first = new_year(year.number);
        let length = new_year(year.number + 1) - first;
        let mut days = Vec::new();
        for month in (1..=12).filter(|month| admits(&self.months, month - 1, 12)) {
            let (start, days_in_month) = year.month(month as u32);
            for day in start..start + days_in_month as i32 {
                let in_month = (day - start, days_in_month as i32);
                let in_year = (day - first, length);
                let scope = if self.ordinals_in_year {
                    in_year
                } else {
                    in_month
                };
                if admits(&self.month_days, in_month.0, in_month.1)
                    && admits(&self.year_days, in_year.0, in_year.1)
                    && self.admits_weekday(day, scope)
                    && self.admits_week(day)
                {
                    days.push(in_year.0 as u16);
                }
            }
        }
        days.into()
    }

    fn admits_weekday(&self, day: i32, (index, length): (i32, i32)) -> bool {
        self.weekdays.is_empty()
            || [0, index / 7 + 1, -((length - 1 - index) / 7 + 1)]
                .iter()
                .any(|ordinal| self.weekdays.contains(&(*ordinal, weekday(day))))
    }

    fn admits_week(&self, day: i32) -> bool {
        if self.weeks.is_empty() {
            return true;
        }
        // A week belongs to the year that holds its fourth day.
        let fourth = self.start_of_week(day) + 3;
        let year = date(fourth).0.number;
        let before = (fourth - new_year(year)) / 7;
        let after = (new_year(year + 1) - 1 - fourth) / 7;
        admits(&self.weeks, before, before + 1 + after)
    }
}

/// Whether `set` is empty, or names the item at `index` of `length` from either end.
pub(crate) fn admits(set: &BTreeSet<i32>, index: i32, length: i32) -> bool {
    set.is_empty() || set.contains(&(index + 1)) || set.contains(&(index - length))
}

fn new_year(year: i32) -> i32 {
    Year::new(year).month(1).0
}

/// What a filter admits in each kind of year, filled in as searches meet them.
#[derive(Clone, Debug)]
pub(super) struct DayTable(Box<[OnceLock<Box<[u16]>>]>);

impl DayTable {
    pub(super) fn new(filter: &DayFilter) -> Self {
        // Week numbers at a year's edges also depend on which neighbour is a leap year.
        let variants = if filter.weeks.is_empty() { 1 } else { 3 };
        Self(
            (0..Year::KINDS * variants)
                .map(|_| OnceLock::new())
                .collect(),
        )
    }

    fn year(&self, filter: &DayFilter, year: Year) -> &[u16] {
        let leap = |step| u32::from(Year::new(year.number + step).month(2).1 == 29);
        let variant = if filter.weeks.is_empty() {
            0
        } else {
            leap(-1) + 2 * leap(1)
        };
        self.0[(variant * Year::KINDS + year.kind()) as usize].get_or_init(|| filter.days_of(year))
    }

    /// The nearest admitted day from `from` up to and including `limit`.
    pub(super) fn seek<D: Direction>(
        &self,
        filter: &DayFilter,
        from: i64,
        limit: i64,
    ) -> Option<i64> {
        let within = |day: &i64| D::nearer(*day, limit) == *day;
        let mut day = from;
        while within(&day) {
            let year = date(day as i32).0;
            let first = i64::from(year.month(1).0);
            let days = self.year(filter, year);
            let split = days.partition_point(|each| first + i64::from(*each) < day + D::pick(0, 1));
            if let Some(found) = D::pick(days.get(split), days[..split].last()) {
                return Some(first + i64::from(*found)).filter(within);
            }
            Budget::charge(1);
            day = D::pick(new_year(year.number + 1).into(), first - 1);
        }
        None
    }
}
