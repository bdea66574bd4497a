//! Many of a series' times at once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{DAY, Frequency, Series};
use crate::Budget;
use crate::calendar::direction::Forward;

/// A day with more times than this is marked 64 seconds at a time.
const DENSE: usize = DAY as usize / 64;

/// The seconds of a dense day as bits, by the first of them, which decides the others.
pub(super) type DenseDays = Mutex<BTreeMap<i64, Vec<u64>>>;

impl Series {
    /// Calls `mark` with bits that stand for the seconds from a wall time on, and the range in
    /// which they count. `walls` lie within one day.
    pub(in crate::calendar) fn mark_day(
        &self,
        walls: Range<i64>,
        mut mark: impl FnMut(i64, u64, &Range<i64>),
    ) {
        let from = walls.start.max(self.pattern.start);
        let last = self.within_count(self.last_wall().min(walls.end - 1));
        let Some((batch, position)) = self.locate::<Forward>(from, last) else {
            return;
        };
        let (within, midnight) = (from..last + 1, from.div_euclid(DAY) * DAY);
        let wanted = position..batch.count_before(last + 1);
        if wanted.len() <= DENSE {
            Budget::charge(wanted.len() as u64 / 64);
            return wanted.for_each(|position| mark(batch.get(position), 1, &within));
        }
        let day = batch.count_before(midnight)..batch.count_before(midnight + DAY);
        let mut known = (self.learnt.dense.lock()).unwrap_or_else(PoisonError::into_inner);
        let first = batch.get(day.start) - midnight;
        let words = known.entry(first).or_insert_with(|| {
            Budget::charge(day.len() as u64 / 64);
            let mut words = vec![0; DENSE];
            for second in day.map(|position| (batch.get(position) - midnight) as usize) {
                words[second / 64] |= 1 << (second % 64);
            }
            words
        });
        for (wall, &bits) in (midnight..).step_by(64).zip(words.iter()) {
            mark(wall, bits, &within);
        }
    }

    /// The `count`th wall time, if every period that the interval meets has the same times.
    pub(super) fn nth_by_arithmetic(&self, count: u32) -> Option<i64> {
        let pattern = &self.pattern;
        let is_regular = pattern.frequency <= Frequency::Daily
            && self.starts.is_none()
            && !self.offsets.is_empty()
            && pattern.days.admits_all();
        if !is_regular {
            return None;
        }
        let unit = pattern.frequency.unit();
        let origin = pattern.start.div_euclid(unit) * unit;
        let early = (self.offsets).partition_point(|&it| origin + i64::from(it) < pattern.start);
        let index = (early + count as usize).checked_sub(1)?;
        let periods = (index / self.offsets.len()) as i64;
        let offset = i64::from(self.offsets[index % self.offsets.len()]);
        Some((periods.saturating_mul(pattern.interval * unit)).saturating_add(origin + offset))
    }
}
