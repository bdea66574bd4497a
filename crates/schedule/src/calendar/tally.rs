//! Counts occurrences a day at a time.
//!
//! Each calendar marks its instants in a bitmap of one day's seconds. Instants that several
//! calendars share, in whatever zones, are then counted once at no extra cost.

use std::ops::Range;

use jiff::Timestamp;

use super::direction::{Backward, Direction, Forward, members};
use super::zoned::Reading;
use super::zoned::WallTimes;
use super::{Calendar, DAY, Zone, floor};

const WORDS: usize = DAY as usize / 64;

/// One bit for each of `instants`, which span at most a day.
struct Bitmap {
    instants: Range<i64>,
    /// The spare word takes the empty upper half of a mark in the last real one.
    words: [u64; WORDS + 1],
}

/// Counts the first `limit` instants in `(after, until]` at which any calendar fires, and gives
/// the last of them.
pub(crate) fn tally<'a>(
    calendars: impl Iterator<Item = (&'a Calendar, &'a Zone)> + Clone,
    after: Timestamp,
    until: Timestamp,
    limit: u64,
) -> Option<(u64, Timestamp)> {
    let (mut from, end) = (floor(after) + 1, floor(until) + 1);
    let (mut count, mut last) = (0, None);
    while count < limit {
        let nexts = calendars
            .clone()
            .filter_map(|(calendar, zone)| calendar.seek_instant::<Forward>(zone, from));
        let Some(start) = nexts.min().filter(|start| *start < end) else {
            break;
        };
        from = end.min(start + i64::from(DAY));
        let mut bitmap = Bitmap {
            instants: start..from,
            words: [0; WORDS + 1],
        };
        for (calendar, zone) in calendars.clone() {
            bitmap.mark_calendar(calendar, zone);
        }
        for (base, word) in (start..).step_by(64).zip(bitmap.words) {
            let taken = u64::from(word.count_ones()).min(limit - count);
            let bit = match taken {
                0 => continue,
                _ if count + taken < limit => Backward::first(word),
                _ => members(word).nth(taken as usize - 1),
            };
            count += taken;
            last = bit.map(|bit| base + i64::from(bit));
        }
    }
    Some((count, Timestamp::from_second(last?).ok()?))
}

impl Bitmap {
    fn mark_calendar(&mut self, calendar: &Calendar, zone: &Zone) {
        let mut from = self.instants.start;
        while from < self.instants.end
            && let Some(stretch) = zone.stretch(from)
        {
            self.mark_reading(calendar, &calendar.plain(&stretch));
            if let Some(moved) = calendar.moved::<Forward>(&stretch, from) {
                self.mark_reading(calendar, &moved);
            }
            from = stretch.instants.end;
        }
    }

    fn mark_reading(&mut self, calendar: &Calendar, Reading { instants, offset }: &Reading) {
        let day = i64::from(DAY);
        let within = instants.start.max(self.instants.start)..instants.end.min(self.instants.end);
        for date in
            (within.start + offset).div_euclid(day)..=(within.end - 1 + offset).div_euclid(day)
        {
            if calendar.dates.seek::<Forward>(date) == Some(date) {
                let midnight = date * day - offset;
                calendar.times.for_each_word(|time, bits| {
                    self.mark(midnight + i64::from(time), bits, &within)
                });
            }
        }
    }

    /// Marks `base + n` for each bit `n`, where that lies `within`.
    fn mark(&mut self, base: i64, bits: u64, within: &Range<i64>) {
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
