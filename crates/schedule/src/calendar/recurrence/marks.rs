//! Marking a recurrence set's instants a day at a time, so that they can be counted.

use std::ops::Range;

use super::{DAY, End, Recurrence, Strand};
use crate::calendar::Zone;
use crate::calendar::tally::{Bitmap, readings};
use crate::calendar::zoned::Reading;

impl Recurrence {
    pub(in crate::calendar) fn mark(&self, zone: &Zone, bitmap: &mut Bitmap) {
        let instants = bitmap.instants();
        for strand in self.strands() {
            for reading in readings(&strand, zone, instants.clone()) {
                // An exclusion holds for this reading alone, so it must not clear another's marks.
                let mut own = Bitmap::new(instants.clone());
                strand.mark(&reading, &mut own);
                bitmap.add(&own);
            }
        }
        for &instant in self.added.instants.range(instants.clone()) {
            if !self.excludes_fixed(zone, instant) {
                bitmap.mark(instant, 1, &instants);
            }
        }
    }
}

impl Strand<'_> {
    fn mark(&self, Reading { instants, offset }: &Reading, bitmap: &mut Bitmap) {
        let end = match self.series.map(|series| series.pattern.end) {
            Some(End::Instant(until)) => instants.end.min(until + 1),
            _ => instants.end,
        };
        if end <= instants.start {
            return;
        }
        let walls = instants.start + offset..end + offset;
        for day in walls.start.div_euclid(DAY)..=(walls.end - 1).div_euclid(DAY) {
            if self.set.excluded_days.contains(&day) {
                continue;
            }
            let today = walls.start.max(day * DAY)..walls.end.min((day + 1) * DAY);
            let mut mark = |wall: i64, bits: u64, within: &Range<i64>| {
                bitmap.mark(
                    wall - offset,
                    bits,
                    &(within.start - offset..within.end - offset),
                );
            };
            match self.series {
                Some(series) => series.mark_day(today, mark),
                None => (self.set.added.walls.range(today.clone()))
                    .for_each(|&wall| mark(wall, 1, &today)),
            }
        }
        let excluded = &self.set.excluded;
        let by_wall = excluded.walls.range(walls).map(|wall| wall - offset);
        for instant in by_wall.chain(excluded.instants.range(instants.start..end).copied()) {
            bitmap.clear(instant);
        }
    }
}
