//! Times that a coming clock change skips or repeats.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::describe::{on_repeated_time, on_skipped_time, time_of_day};
use crate::{ClockChange, DstFold, DstGap, Parser, Schedule, Warning};

const HOUR: i64 = 3600;
const HORIZON: i64 = 5 * 366 * 24 * HOUR;

/// One change of a zone's offset, in seconds.
#[derive(Clone, Copy)]
struct Change {
    at: i64,
    before: i64,
    after: i64,
}

/// The first skipped time and the first repeated one, unless a rule for it was stated.
pub(super) fn find(schedule: &Schedule, now: Timestamp, span: &Range<usize>) -> Vec<Warning> {
    let (zone, stated) = (schedule.zone(), schedule.first().settings());
    let mut before = i64::from(zone.to_offset(now).seconds());
    let changes: Vec<_> = zone
        .following(now)
        .map(|transition| {
            let after = transition.offset().seconds().into();
            Change {
                at: transition.timestamp().as_second(),
                before: std::mem::replace(&mut before, after),
                after,
            }
        })
        .take_while(|change| change.at < now.as_second() + HORIZON)
        .collect();
    if changes.is_empty() {
        return Vec::new();
    }
    let probe = probe(schedule);
    let first = |is_wanted: fn(&&Change) -> bool| {
        changes
            .iter()
            .filter(is_wanted)
            .find_map(|change| change.warning(schedule, probe.as_ref(), span))
    };
    let skipped = stated
        .dst_gap
        .is_none()
        .then(|| first(|change| change.after > change.before));
    let repeated = stated
        .dst_fold
        .is_none()
        .then(|| first(|change| change.after < change.before));
    [skipped, repeated]
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}

/// A rule without calendars shows its wall times only by firing, so it is read again with rules
/// that drop none of them.
fn probe(schedule: &Schedule) -> Option<Schedule> {
    let single = schedule.first();
    if single.calendars().is_some() {
        return None;
    }
    let mut parser = Parser::new()
        .dialect(single.dialect)
        .zone(schedule.zone().clone());
    parser.settings = single.settings();
    parser
        .dst_gap(DstGap::Shift)
        .dst_fold(DstFold::First)
        .parse(&single.text)
        .ok()
}

fn first_start(schedule: &Schedule, within: Range<i64>) -> Option<crate::Occurrence> {
    let found = schedule.next_after(Timestamp::from_second(within.start - 1).ok()?)?;
    within.contains(&found.start.as_second()).then_some(found)
}

impl Change {
    fn is_gap(self) -> bool {
        self.after > self.before
    }

    /// The wall times that are skipped or repeated.
    fn walls(self) -> Range<i64> {
        self.at + self.before.min(self.after)..self.at + self.before.max(self.after)
    }

    fn warning(
        self,
        schedule: &Schedule,
        probe: Option<&Schedule>,
        span: &Range<usize>,
    ) -> Option<Warning> {
        let (wall, effect) = match probe {
            Some(probe) => (self.probed_time(probe)?, String::new()),
            None => self.calendar_time(schedule)?,
        };
        if self.is_amid_steady_runs(schedule) {
            return None;
        }
        let (verb, setting) = if self.is_gap() {
            ("skip", "`dst_gap` (--dst-gap) to skip, jump or shift")
        } else {
            ("repeat", "`dst_fold` (--dst-fold) to first, last or both")
        };
        let clock = |wall: i64| time_of_day(wall.rem_euclid(24 * HOUR) as u32);
        let message = format!(
            "the clocks in {} {verb} {} on {}{effect}",
            schedule.zone().iana_name().unwrap_or("its zone"),
            clock(wall),
            Offset::UTC
                .to_datetime(Timestamp::from_second(wall).ok()?)
                .date(),
        );
        let help = format!(
            "choose a time outside {} to {}, or set {setting}",
            clock(self.walls().start),
            clock(self.walls().end),
        );
        Some(Warning::new(span.clone(), message).with_help(help))
    }

    /// A wall time that the change touches, and what becomes of it.
    fn calendar_time(self, schedule: &Schedule) -> Option<(i64, String)> {
        let walls = self.walls();
        schedule.first().calendars()?.iter().find_map(|calendar| {
            let wall = calendar
                .next_wall(walls.start)
                .filter(|wall| walls.contains(wall))?;
            let effect = if self.is_gap() {
                format!(", so that run {}", on_skipped_time(calendar.gap))
            } else {
                format!(", and that run fires {}", on_repeated_time(calendar.fold))
            };
            Some((wall, effect))
        })
    }

    fn probed_time(self, probe: &Schedule) -> Option<i64> {
        let walls = self.walls();
        let found = first_start(probe, walls.start - self.before..walls.end - self.before)?;
        let touched = probe.clock_change_at(found)?;
        ((touched == ClockChange::Moved) == self.is_gap())
            .then(|| found.start.as_second() + self.before)
    }

    /// Whether it fires hour after hour around the change, so that no one time matters.
    fn is_amid_steady_runs(self, schedule: &Schedule) -> bool {
        let repeated = (self.before - self.after).max(0);
        let (start, end) = (self.at - repeated, self.at + repeated);
        [start - HOUR, end, end + HOUR, end + 2 * HOUR]
            .into_iter()
            .all(|from| first_start(schedule, from..from + HOUR).is_some())
    }
}
