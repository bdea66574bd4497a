//! Wall time in a zone, written as milliseconds from 1970-01-01T00:00 on that zone's clock.

use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::model::{DAY, Day, Millis};
use super::window::{Window, millis, timestamp};
use crate::{DstFold, DstGap};

const EPOCH: Date = Date::constant(1970, 1, 1);

pub(crate) fn day_number(date: Date) -> Day {
    date.duration_since(EPOCH).as_hours() / 24
}

pub(super) fn date_of(day: Day) -> Date {
    Offset::UTC.to_datetime(timestamp(day * DAY)).date()
}

/// A zone, and what its clock changes do.
#[derive(Clone, Debug)]
pub(super) struct WallClock {
    pub(super) zone: TimeZone,
    pub(super) gap: DstGap,
    pub(super) fold: DstFold,
}

/// The instants at which a clock shows one time, or would have.
struct Reading {
    first: Millis,
    last: Millis,
    is_missing: bool,
}

impl WallClock {
    pub(super) fn wall(&self, at: Millis) -> Millis {
        at + offset_millis(self.zone.to_offset(timestamp(at)))
    }

    pub(super) fn day(&self, at: Millis) -> Day {
        self.wall(at).div_euclid(DAY)
    }

    /// The last day that `window` touches.
    pub(super) fn last_day(&self, window: Window) -> Day {
        self.day(window.to - 1)
    }

    /// The one instant that stands for a wall time, even a missing or a repeated one.
    pub(super) fn instant(&self, wall: Millis) -> Millis {
        let reading = self.read(wall);
        match self.fold {
            DstFold::Last => reading.last,
            DstFold::First | DstFold::Both => reading.first,
        }
    }

    /// The days from `from` up to, and without, `to`. A day whose midnight is missing still counts.
    pub(super) fn days(&self, from: Day, to: Day) -> Window {
        Window::new(self.instant(from * DAY), self.instant(to * DAY))
    }

    /// The windows between two times of day: none if the start is skipped, two if both repeat.
    pub(super) fn between(&self, from: Millis, to: Millis) -> [Option<Window>; 2] {
        let (from, to) = (self.read(from), self.read(to));
        let first = Window::new(from.first, to.first);
        let last = Window::new(from.last, to.last);
        match self.fold {
            _ if from.is_missing && self.gap == DstGap::Skip => [None, None],
            DstFold::First => [Some(first), None],
            DstFold::Last => [Some(last), None],
            DstFold::Both if first.to <= last.from => [Some(first), Some(last)],
            DstFold::Both => [Some(Window::new(from.first, to.last)), None],
        }
    }

    fn read(&self, wall: Millis) -> Reading {
        let shown = Offset::UTC.to_datetime(timestamp(wall));
        let under = |offset| wall - offset_millis(offset);
        let (first, last, is_missing) = match self.zone.to_ambiguous_timestamp(shown).offset() {
            AmbiguousOffset::Unambiguous { offset } => (under(offset), under(offset), false),
            AmbiguousOffset::Fold { before, after } => (under(before), under(after), false),
            AmbiguousOffset::Gap { before, after } => {
                let change = self.zone.following(timestamp(under(after))).next();
                let at = match change {
                    Some(change) if self.gap != DstGap::Shift => millis(change.timestamp()),
                    _ => under(before),
                };
                (at, at, true)
            }
        };
        Reading {
            first,
            last,
            is_missing,
        }
    }
}

fn offset_millis(offset: Offset) -> Millis {
    Millis::from(offset.seconds()) * 1000
}
