//! Recurrence sets: rules that repeat from a start, with times added and taken away.

mod batch;
mod days;
mod describe;
mod marks;
mod series;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub(crate) use self::days::{DayFilter, admits};
pub(crate) use self::series::{End, Frequency, Pattern, Series};
use super::direction::{Backward, Direction, Forward};
use super::zoned::WallTimes;
use super::{Zone, floor, repeated_time};
use crate::{ClockChange, DstFold, DstGap};

const DAY: i64 = super::DAY as i64;

/// Fires at each time of any series and at each added time, unless that time is excluded.
#[derive(Clone, Debug)]
pub(crate) struct Recurrence {
    pub(crate) series: Vec<Series>,
    pub(crate) added: Moments,
    pub(crate) excluded: Moments,
    /// Day numbers on which nothing fires.
    pub(crate) excluded_days: BTreeSet<i64>,
    pub(crate) gap: DstGap,
    pub(crate) fold: DstFold,
}

/// Single times, each either on the schedule's wall clock or fixed in UTC.
#[derive(Clone, Debug, Default)]
pub(crate) struct Moments {
    pub(crate) walls: BTreeSet<i64>,
    pub(crate) instants: BTreeSet<i64>,
}

impl Recurrence {
    pub(crate) fn next_after(&self, zone: &Zone, after: Timestamp) -> Option<Timestamp> {
        Timestamp::from_second(self.seek::<Forward>(zone, floor(after) + 1)?).ok()
    }

    pub(crate) fn previous(&self, zone: &Zone, before: Timestamp) -> Option<Timestamp> {
        let from = floor(before) - i64::from(before.subsec_nanosecond() == 0);
        Timestamp::from_second(self.seek::<Backward>(zone, from)?).ok()
    }

    /// How a clock change touched the occurrence at `at`, if there is one and it did.
    pub(crate) fn clock_change_at(&self, zone: &Zone, at: Timestamp) -> Option<ClockChange> {
        let instant = floor(at);
        if self.seek::<Forward>(zone, instant) != Some(instant) {
            return None;
        }
        let mut firing = self
            .strands()
            .filter(|strand| strand.seek::<Forward>(zone, instant) == Some(instant));
        if !self.added.instants.contains(&instant) && firing.all(|each| each.moves_to(zone, at)) {
            Some(ClockChange::Moved)
        } else {
            repeated_time(zone, at)
        }
    }

    pub(super) fn seek<D: Direction>(&self, zone: &Zone, from: i64) -> Option<i64> {
        let fixed = first_kept::<D>(
            from,
            |from| nearest::<D>(&self.added.instants, from),
            |instant| {
                self.excludes_fixed(zone, instant)
                    .then_some(instant + D::STEP)
            },
        );
        self.strands()
            .filter_map(|strand| strand.seek::<D>(zone, from))
            .chain(fixed)
            .reduce(D::nearer)
    }

    /// Whether a time that was added in UTC is excluded.
    fn excludes_fixed(&self, zone: &Zone, instant: i64) -> bool {
        let offset = Timestamp::from_second(instant).map(|at| zone.to_offset(at).seconds());
        let wall = instant + i64::from(offset.unwrap_or(0));
        self.excluded.instants.contains(&instant) || self.past_exclusion::<Forward>(wall).is_some()
    }

    fn strands(&self) -> impl Iterator<Item = Strand<'_>> {
        let added = (!self.added.walls.is_empty()).then_some(None);
        let sources = self.series.iter().map(Some).chain(added);
        sources.map(|series| Strand { set: self, series })
    }

    /// Where a search carries on, if `wall` is excluded.
    fn past_exclusion<D: Direction>(&self, wall: i64) -> Option<i64> {
        let day = wall.div_euclid(DAY);
        if self.excluded_days.contains(&day) {
            return Some(day * DAY + D::pick(DAY, -1));
        }
        let excluded = self.excluded.walls.contains(&wall);
        excluded.then_some(wall + D::STEP)
    }
}

/// One source of wall times: a series, or else the added times.
struct Strand<'a> {
    set: &'a Recurrence,
    series: Option<&'a Series>,
}

impl Strand<'_> {
    fn seek<D: Direction>(&self, zone: &Zone, from: i64) -> Option<i64> {
        let until = match self.series.map(|series| series.pattern.end) {
            Some(End::Instant(until)) => until,
            _ => Timestamp::MAX.as_second(),
        };
        let excluded = &self.set.excluded.instants;
        first_kept::<D>(
            D::pick(from, from.min(until)),
            |from| self.seek_instant::<D>(zone, from).filter(|at| *at <= until),
            |instant| excluded.contains(&instant).then_some(instant + D::STEP),
        )
    }
}

impl WallTimes for Strand<'_> {
    fn rules(&self) -> (DstGap, DstFold) {
        (self.set.gap, self.set.fold)
    }

    fn nearest_wall<D: Direction>(&self, from: i64) -> Option<i64> {
        first_kept::<D>(
            from,
            |from| match self.series {
                Some(series) => series.seek::<D>(from),
                None => nearest::<D>(&self.set.added.walls, from),
            },
            |wall| self.set.past_exclusion::<D>(wall),
        )
    }
}

/// The first result of `seek` for which `resume` names no place to search again from.
fn first_kept<D: Direction>(
    mut from: i64,
    seek: impl Fn(i64) -> Option<i64>,
    resume: impl Fn(i64) -> Option<i64>,
) -> Option<i64> {
    loop {
        let found = seek(from)?;
        match resume(found) {
            Some(next) => from = D::further(from, next),
            None => return Some(found),
        }
    }
}

fn nearest<D: Direction>(set: &BTreeSet<i64>, from: i64) -> Option<i64> {
    if D::IS_FORWARD {
        set.range(from..).next().copied()
    } else {
        set.range(..=from).next_back().copied()
    }
}
