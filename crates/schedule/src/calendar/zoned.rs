//! From wall times to instants, under the clock-change rules.
//!
//! Within a stretch of one offset, wall time and instants differ by a constant. A fold trims the
//! stretch before it or the one after it; a gap hands its missing times to the stretch that follows.
//! What a stretch holds never depends on where a search began, so neither does the sequence.

use std::ops::Range;

use jiff::Timestamp;

use super::direction::{Direction, Forward};
use super::stretch::Stretch;
use super::{Calendar, Zone, floor};
use crate::{DstFold, DstGap};

/// No wall clock is further than this from UTC.
pub(super) const LARGEST_OFFSET: i64 = 26 * 3600;
/// No clock change skips, repeats or moves a time further from itself than this.
const LARGEST_CHANGE: i64 = 2 * LARGEST_OFFSET;
/// By 2100 every zone follows one yearly rule, and so repeats with the 400-year calendar.
const ZONES_SETTLE: i64 = 4_102_444_800;
/// More stretches than any zone has in those 400 years.
const STRETCHES_IN_CYCLE: u32 = 2 * 400 + 2;

/// Instants that fire if the calendar matches them at `offset`.
pub(super) struct Reading {
    pub(super) instants: Range<i64>,
    pub(super) offset: i64,
}

impl Calendar {
    /// Whether the calendar fires at `at` only because a gap moved a time there.
    pub(crate) fn is_moved(&self, zone: &Zone, at: Timestamp) -> bool {
        self.moves_to(zone, at)
    }
}

impl WallTimes for Calendar {
    fn rules(&self) -> (DstGap, DstFold) {
        (self.gap, self.fold)
    }

    fn nearest_wall<D: Direction>(&self, from: i64) -> Option<i64> {
        self.seek_wall::<D>(from)
    }
}

/// A set of wall times, which a zone turns into instants.
pub(super) trait WallTimes {
    /// What becomes of the times that the clocks skip, and of those that they repeat.
    fn rules(&self) -> (DstGap, DstFold);

    /// The nearest wall time at or beyond `from`.
    fn nearest_wall<D: Direction>(&self, from: i64) -> Option<i64>;

    /// The nearest firing instant at or beyond `from`.
    fn seek_instant<D: Direction>(&self, zone: &Zone, from: i64) -> Option<i64> {
        if zone.is_utc() {
            return self.nearest_wall::<D>(from);
        }
        self.seek_in_calm::<D>(zone, from)
            .unwrap_or_else(|| self.seek_by_stretches::<D>(zone, from))
    }

    /// The search's answer, if it begins and ends far from any clock change.
    ///
    /// The changes in between then do not matter, since no wall time near them matches.
    fn seek_in_calm<D: Direction>(&self, zone: &Zone, from: i64) -> Option<Option<i64>> {
        let is_calm = |stretch: &Stretch, at| {
            let Range { start, end } = stretch.instants;
            (start + LARGEST_CHANGE..end - LARGEST_CHANGE).contains(&at)
        };
        let here = zone.stretch(from).filter(|here| is_calm(here, from))?;
        let Some(wall) = self.nearest_wall::<D>(from + here.offset) else {
            return Some(None);
        };
        let guess = wall - here.offset;
        if is_calm(&here, guess) {
            return Some(Some(guess));
        }
        let there = zone.stretch(guess)?;
        let found = wall - there.offset;
        is_calm(&there, found).then_some(Some(found))
    }

    /// The search that works anywhere.
    #[inline(never)]
    fn seek_by_stretches<D: Direction>(&self, zone: &Zone, mut from: i64) -> Option<i64> {
        let mut fruitless = 0;
        while fruitless < STRETCHES_IN_CYCLE {
            let stretch = zone.stretch(from)?;
            let plain = self.seek_reading::<D>(&self.plain(&stretch), from);
            let moved = self
                .moved::<D>(&stretch, from)
                .and_then(|moved| self.seek_reading::<D>(&moved, from));
            if let Some(found) = plain.into_iter().chain(moved).reduce(D::nearer) {
                return Some(found);
            }
            // Leap over the stretches that lie wholly short of the next matching wall time.
            let edge = D::pick(stretch.instants.end, stretch.instants.start - 1);
            let margin = D::STEP * LARGEST_OFFSET;
            from = D::further(edge, self.nearest_wall::<D>(edge - margin)? - margin);
            fruitless += u32::from(D::IS_FORWARD && from > ZONES_SETTLE);
        }
        None
    }

    /// Whether it fires at `at` only because a gap moved a time there.
    fn moves_to(&self, zone: &Zone, at: Timestamp) -> bool {
        let at = floor(at);
        let fires = |reading| self.seek_reading::<Forward>(&reading, at) == Some(at);
        zone.stretch(at).is_some_and(|stretch| {
            self.moved::<Forward>(&stretch, at).is_some_and(fires) && !fires(self.plain(&stretch))
        })
    }

    /// The stretch as its own clock shows it, less the repeated times that the fold rule drops.
    fn plain(&self, stretch: &Stretch) -> Reading {
        let Range { start, end } = stretch.instants;
        let instants = match self.rules().1 {
            DstFold::First => stretch.unrepeated_start()..end,
            DstFold::Last => start..stretch.unrepeated_end(),
            DstFold::Both => start..end,
        };
        Reading {
            instants,
            offset: stretch.offset,
        }
    }

    /// Where the gap rule puts the times that were skipped as the stretch began, unless a search
    /// at `from` has left them behind.
    fn moved<D: Direction>(&self, stretch: &Stretch, from: i64) -> Option<Reading> {
        let (start, gap) = (stretch.instants.start, stretch.opening_change);
        if gap <= 0 || (D::IS_FORWARD && from >= start + gap) {
            return None;
        }
        let old_offset = stretch.offset - gap;
        match self.rules().0 {
            DstGap::Skip => None,
            DstGap::Shift => Some(Reading {
                instants: start..stretch.instants.end.min(start + gap),
                offset: old_offset,
            }),
            DstGap::Jump => {
                // One instant stands for them all, read at the offset that shows the first.
                let offset = self.nearest_wall::<Forward>(start + old_offset)? - start;
                (offset < stretch.offset).then_some(Reading {
                    instants: start..start + 1,
                    offset,
                })
            }
        }
    }

    fn seek_reading<D: Direction>(&self, reading: &Reading, from: i64) -> Option<i64> {
        let Reading { instants, offset } = reading;
        let from = D::further(from, D::pick(instants.start, instants.end - 1));
        let found = self.nearest_wall::<D>(from + offset)? - offset;
        instants.contains(&found).then_some(found)
    }
}
