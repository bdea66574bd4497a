//! A time zone as a row of stretches, each with one offset from UTC.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::floor;
use crate::ClockChange;

/// The instants between two clock changes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stretch {
    pub(super) instants: Range<i64>,
    pub(super) offset: i64,
    /// How far the clocks moved at the start: forwards over a gap, or back (negative) into a fold.
    pub(super) opening_change: i64,
    /// The same at the end.
    pub(super) closing_change: i64,
}

impl Stretch {
    /// `None` outside the range of a timestamp.
    pub(super) fn containing(zone: &TimeZone, instant: i64) -> Option<Self> {
        let at = Timestamp::from_second(instant).ok()?;
        let offset_at = |at| i64::from(zone.to_offset(at).seconds());
        let just_after = Timestamp::from_second(instant + 1).unwrap_or(at);
        let (start, offset, opening_change) = match zone.preceding(just_after).next() {
            Some(change) => {
                let (start, offset) = (
                    change.timestamp().as_second(),
                    change.offset().seconds().into(),
                );
                let before = Timestamp::from_second(start - 1).map_or(offset, offset_at);
                (start, offset, offset - before)
            }
            None => (Timestamp::MIN.as_second(), offset_at(at), 0),
        };
        let (end, closing_change) = match zone.following(at).next() {
            Some(change) => (
                change.timestamp().as_second(),
                i64::from(change.offset().seconds()) - offset,
            ),
            None => (Timestamp::MAX.as_second() + 1, 0),
        };
        Some(Self {
            instants: start..end,
            offset,
            opening_change,
            closing_change,
        })
    }

    /// The first instant whose wall time the stretch before did not show.
    pub(super) fn unrepeated_start(&self) -> i64 {
        self.instants.start - self.opening_change.min(0)
    }

    /// The first instant whose wall time the next stretch will show again.
    pub(super) fn unrepeated_end(&self) -> i64 {
        self.instants.end + self.closing_change.min(0)
    }
}

/// Which showing of its wall time `at` is, if the zone shows that twice.
pub(crate) fn repeated_time(zone: &TimeZone, at: Timestamp) -> Option<ClockChange> {
    let instant = floor(at);
    let stretch = Stretch::containing(zone, instant)?;
    if instant < stretch.unrepeated_start() {
        Some(ClockChange::Second)
    } else {
        (instant >= stretch.unrepeated_end()).then_some(ClockChange::First)
    }
}

/// Whether the zone's offset ever changes after `at`.
pub(crate) fn changes_after(zone: &TimeZone, at: Timestamp) -> bool {
    let offset = zone.to_offset(at);
    zone.following(at).any(|change| change.offset() != offset)
}
