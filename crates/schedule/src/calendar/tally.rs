//! Counts occurrences a day at a time.
//!
//! Each calendar or recurrence set marks its instants in a bitmap of one day's seconds. Instants that several
//! share, in whatever zones, are then counted once at no extra cost.

use std::ops::Range;

use jiff::Timestamp;

use super::direction::{self, Backward, Direction, Forward};
use super::zoned::Reading;
use super::zoned::WallTimes;
use super::{Calendar, DAY, Recurrence, Zone, floor};
use crate::Budget;

const WORDS: usize = DAY as usize / 64;

/// What marking one day of one member costs.
const STEPS_A_DAY: u64 = 8;

/// Instants on whole seconds, which can be counted together.
#[derive(Clone, Copy)]
pub(crate) enum Points<'a> {
    Calendar(&'a Calendar, &'a Zone),
    Recurrence(&'a Recurrence, &'a Zone),
}

impl Points<'_> {
    fn first_from(self, from: i64) -> Option<i64> {
        match self {
            Self::Calendar(calendar, zone) => calendar.seek_instant::<Forward>(zone, from),
            Self::Recurrence(set, zone) => set.seek::<Forward>(zone, from),
        }
    }

    fn mark(self, bitmap: &mut Bitmap) {
        Budget::charge(STEPS_A_DAY);
        match self {
            Self::Calendar(calendar, zone) => {
                for reading in readings(calendar, zone, bitmap.instants()) {
                    bitmap.mark_reading(calendar, &reading);
                }
            }
            Self::Recurrence(set, zone) => set.mark(zone, bitmap),
        }
    }
}

/// One bit for each of `instants`, which span at most a day.
pub(super) struct Bitmap {
    instants: Range<i64>,
    /// The spare word takes the empty upper half of a mark in the last real one.
    words: [u64; WORDS + 1],
}

/// Counts the first `limit` instants in `(after, until]` at which any member fires, and gives
/// the last of them. It stops after the day on which `budget` is spent.
pub(crate) fn tally<'a>(
    members: impl Iterator<Item = Points<'a>> + Clone,
    after: Timestamp,
    until: Timestamp,
    limit: u64,
    budget: Budget,
) -> Option<(u64, Timestamp)> {
    let (mut from, end) = (floor(after) + 1, floor(until) + 1);
    let (mut count, mut last) = (0, None);
    while count < limit && !budget.is_spent() {
        let nexts = members.clone().filter_map(|it| it.first_from(from));
        let Some(start) = nexts.min().filter(|start| *start < end) else {
            break;
        };
        from = end.min(start + i64::from(DAY));
        let mut bitmap = Bitmap::new(start..from);
        members.clone().for_each(|it| it.mark(&mut bitmap));
        for (base, word) in (start..).step_by(64).zip(bitmap.words) {
            let taken = u64::from(word.count_ones()).min(limit - count);
            let bit = match taken {
                0 => continue,
                _ if count + taken < limit => Backward::first(word),
                _ => direction::members(word).nth(taken as usize - 1),
            };
            count += taken;
            last = bit.map(|bit| base + i64::from(bit));
        }
    }
    Some((count, Timestamp::from_second(last?).ok()?))
}

/// Every way in which some of `within` are read as wall times.
pub(super) fn readings(times: &impl WallTimes, zone: &Zone, within: Range<i64>) -> Vec<Reading> {
    let (mut readings, mut from) = (Vec::new(), within.start);
    while from < within.end
        && let Some(stretch) = zone.stretch(from)
    {
        readings.push(times.plain(&stretch));
        readings.extend(times.moved::<Forward>(&stretch, from));
        from = stretch.instants.end;
    }
    readings.retain_mut(|Reading { instants, .. }| {
        *instants = instants.start.max(within.start)..instants.end.min(within.end);
        instants.start < instants.end
    });
    readings
}

impl Bitmap {
    pub(super) fn new(instants: Range<i64>) -> Self {
        let words = [0; WORDS + 1];
        Self { instants, words }
    }

    pub(super) fn instants(&self) -> Range<i64> {
        self.instants.clone()
    }

    /// Marks all that `other`, which has the same instants, does.
    pub(super) fn add(&mut self, other: &Self) {
        for (word, more) in self.words.iter_mut().zip(&other.words) {
            *word |= more;
        }
    }

    pub(super) fn clear(&mut self, instant: i64) {
        let place = (instant - self.instants.start) as usize;
        self.words[place / 64] &= !(1 << (place % 64));
    }

    fn mark_reading(
        &mut self,
        calendar: &Calendar,
        Reading {
            instants: within,
            offset,
        }: &Reading,
    ) {
        let day = i64::from(DAY);
        for date in
            (within.start + offset).div_euclid(day)..=(within.end - 1 + offset).div_euclid(day)
        {
            if calendar.dates.seek::<Forward>(date) == Some(date) {
                let midnight = date * day - offset;
                calendar.times.for_each_word(|time, bits| {
                    self.mark(midnight + i64::from(time), bits, within)
                });
            }
        }
    }

    /// Marks `base + n` for each bit `n`, where that lies `within`.
    pub(super) fn mark(&mut self, base: i64, bits: u64, within: &Range<i64>) {
        let (start, end) = (base.max(within.start), (base + 64).min(within.end));
        if start < end {
            let bits = bits >> (start - base) & u64::MAX >> (64 - (end - start));
            let place = (start - self.instants.start) as usize;
            let spread = u128::from(bits) << (place % 64);
            self.words[place / 64] |= spread as u64;
            self.words[place / 64 + 1] |= (spread >> 64) as u64;
        }
    }
}
