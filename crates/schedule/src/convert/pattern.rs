//! Schedules as plain sets, in which two spellings of one thing are equal.

use std::collections::BTreeMap;
use std::ops::{BitAnd, BitOr, Not};

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

use crate::calendar::{Clock, Dates, members};

/// The number and length of each kind of month. February has two.
const MONTH_KINDS: [(u32, u32); 13] = [
    (1, 31),
    (2, 28),
    (3, 31),
    (4, 30),
    (5, 31),
    (6, 30),
    (7, 31),
    (8, 31),
    (9, 30),
    (10, 31),
    (11, 30),
    (12, 31),
    (2, 29),
];
const LEAP_FEBRUARY: usize = 12;

/// The chosen days of every month that can occur, by its kind and its first weekday.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DaySet([[u32; 7]; 13]);

impl DaySet {
    /// `days` is given a month's number, length and first weekday. In its answer bit 1 is the 1st.
    pub(super) fn from_fn(days: impl Fn(u32, u32, u32) -> u64) -> Self {
        Self(MONTH_KINDS.map(|(month, length)| {
            let whole = ((1_u64 << length) - 1) << 1;
            std::array::from_fn(|weekday| (days(month, length, weekday as u32) & whole) as u32)
        }))
    }

    pub(super) fn all() -> Self {
        Self::from_fn(|_, _, _| u64::MAX)
    }

    /// Leaves the years aside.
    pub(super) fn of(dates: &Dates) -> Self {
        Self::from_fn(|_, length, weekday| dates.in_month(length, weekday)).in_months(dates.months)
    }

    pub(super) fn in_months(mut self, months: u16) -> Self {
        for (row, (month, _)) in self.0.iter_mut().zip(MONTH_KINDS) {
            if months >> month & 1 == 0 {
                *row = [0; 7];
            }
        }
        self
    }

    /// The months in which any day is chosen, where bit 1 is January.
    pub(super) fn months(&self) -> u16 {
        let rows = self.0.iter().zip(MONTH_KINDS);
        rows.fold(0, |months, (row, (month, _))| {
            months | u16::from(*row != [0; 7]) << month
        })
    }

    pub(super) fn count(&self) -> u32 {
        self.0
            .as_flattened()
            .iter()
            .map(|days| days.count_ones())
            .sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn in_month_of(&self, first: Date) -> u32 {
        let kind = match first.days_in_month() {
            29 => LEAP_FEBRUARY,
            _ => first.month() as usize - 1,
        };
        self.0[kind][first.weekday().to_sunday_zero_offset() as usize]
    }

    fn combine(mut self, other: Self, with: impl Fn(u32, u32) -> u32) -> Self {
        for (own, other) in self
            .0
            .as_flattened_mut()
            .iter_mut()
            .zip(other.0.as_flattened())
        {
            *own = with(*own, *other);
        }
        self
    }
}

impl BitAnd for DaySet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(other, u32::bitand)
    }
}

impl BitOr for DaySet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(other, u32::bitor)
    }
}

/// Only for masking: it also holds days that do not exist.
impl Not for DaySet {
    type Output = Self;

    fn not(self) -> Self {
        self.combine(self, |days, _| !days)
    }
}

/// Fires at each of `times` on each of `days`.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// In ascending order. `None` is every year.
    pub(super) years: Option<Vec<i16>>,
    pub(super) days: DaySet,
    /// Seconds since midnight, in ascending order.
    pub(super) times: Vec<u32>,
}

impl Pattern {
    pub(super) fn of_instants(instants: &[Timestamp], zone: &TimeZone) -> Vec<Self> {
        let one = |at: &Timestamp| {
            let wall = zone.to_datetime(*at);
            Self {
                years: Some(vec![wall.year()]),
                days: DaySet::from_fn(|_, _, _| 1 << wall.day()).in_months(1 << wall.month()),
                times: vec![wall.time().duration_since(Time::midnight()).as_secs() as u32],
            }
        };
        instants.iter().map(one).collect()
    }

    /// Joins the patterns that differ only in their times, then in their days, then in their years.
    pub(super) fn merged(patterns: Vec<Self>) -> Vec<Self> {
        let mut by_days = BTreeMap::<_, Vec<u32>>::new();
        for Self { years, days, times } in patterns {
            if !days.is_empty() && years.as_ref().is_none_or(|years| !years.is_empty()) {
                by_days.entry((years, days)).or_default().extend(times);
            }
        }
        let mut by_times = BTreeMap::<_, DaySet>::new();
        for ((years, days), mut times) in by_days {
            times.sort_unstable();
            times.dedup();
            let known = by_times.entry((years, times)).or_default();
            *known = *known | days;
        }
        let mut by_both = BTreeMap::<_, Vec<i16>>::new();
        for ((years, times), days) in by_times {
            let known = by_both.entry((years.is_some(), times, days)).or_default();
            known.extend(years.into_iter().flatten());
        }
        let pattern = |((is_listed, times, days), mut years): ((bool, _, _), Vec<i16>)| {
            years.sort_unstable();
            years.dedup();
            Self {
                years: is_listed.then_some(years),
                days,
                times,
            }
        };
        let mut merged: Vec<_> = by_both.into_iter().map(pattern).collect();
        merged.sort_by_key(|pattern| pattern.years.as_ref().map(|years| years[0]));
        merged
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        fn meet<T: Ord>(a: &[T], b: &[T]) -> bool {
            a.iter().any(|item| b.binary_search(item).is_ok())
        }
        let years = self.years.as_ref().zip(other.years.as_ref());
        !(self.days & other.days).is_empty()
            && years.is_none_or(|(a, b)| meet(a, b))
            && meet(&self.times, &other.times)
    }

    /// The wall times that it chooses after `after`, in order.
    pub(super) fn walls_after(&self, after: DateTime) -> impl Iterator<Item = DateTime> {
        let is_chosen = |year: &i16| {
            let years = self.years.as_ref();
            years.is_none_or(|years| years.binary_search(year).is_ok())
        };
        (after.year()..=Date::MAX.year())
            .take_while(|_| !self.days.is_empty())
            .filter(is_chosen)
            .flat_map(|year| (1..=12).filter_map(move |month| Date::new(year, month, 1).ok()))
            .flat_map(|first| {
                let days = members(self.days.in_month_of(first));
                days.filter_map(move |day| Date::new(first.year(), first.month(), day as i8).ok())
            })
            .filter(move |date| *date >= after.date())
            .flat_map(|date| {
                let at = move |time: &u32| {
                    date.at(
                        (time / 3600) as i8,
                        (time / 60 % 60) as i8,
                        (time % 60) as i8,
                        0,
                    )
                };
                self.times.iter().map(at)
            })
            .filter(move |wall| *wall > after)
    }

    /// The times, as products of hours, minutes and seconds that share no time.
    pub(super) fn clocks(&self) -> Vec<Clock> {
        let mut minutes = BTreeMap::<_, u64>::new();
        for alike in self.times.chunk_by(|a, b| a / 60 == b / 60) {
            let seconds = alike.iter().fold(0_u64, |set, time| set | 1 << (time % 60));
            *minutes.entry((alike[0] / 3600, seconds)).or_default() |= 1 << (alike[0] / 60 % 60);
        }
        let mut hours = BTreeMap::<_, u32>::new();
        for ((hour, seconds), minutes) in minutes {
            *hours.entry((minutes, seconds)).or_default() |= 1 << hour;
        }
        let clock = |((minutes, seconds), hours)| Clock {
            hours,
            minutes,
            seconds,
        };
        let mut clocks: Vec<_> = hours.into_iter().map(clock).collect();
        clocks.sort_by_key(|clock| (clock.hours.trailing_zeros(), clock.minutes.trailing_zeros()));
        clocks
    }
}

pub(super) fn times_of(clock: Clock) -> Vec<u32> {
    let minutes = members(clock.hours)
        .flat_map(|hour| members(clock.minutes).map(move |minute| hour * 60 + minute));
    minutes
        .flat_map(|minute| members(clock.seconds).map(move |second| minute * 60 + second))
        .collect()
}
