//! Iteration that can be stored and resumed.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::Rule;
use crate::schedule::Single;
use crate::windows::{Windows, WindowsCursor};
use crate::{Budget, Handover, Occurrence, Schedule};

/// A place in a schedule's sequence, small enough to store after every run.
///
/// Given to a schedule other than its own, a cursor carries on from the instant it had reached.
///
/// ```
/// use tocsin_schedule::{Cursor, Schedule};
///
/// let schedule: Schedule = "every 90m".parse()?;
/// let mut cursor = schedule.cursor("2026-01-01T00:00Z".parse()?);
/// schedule.advance(&mut cursor);
///
/// let mut restored: Cursor = serde_json::from_str(&serde_json::to_string(&cursor)?)?;
/// let next = schedule.advance(&mut restored).unwrap();
/// assert_eq!(next.start, "2026-01-01T03:00Z".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Points at or before this instant have been passed.
    pub(crate) after: Timestamp,
    /// Where the grid of a fixed interval starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    anchor: Option<Timestamp>,
    /// The place of each member that is made of windows, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) windows: Vec<WindowsCursor>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) handovers: Vec<Handover>,
}

impl Cursor {
    /// Asks from `t` next, whether that is earlier or later. Counters and the anchor stay.
    pub fn move_to(&mut self, t: Timestamp) {
        self.after = t;
        self.windows.iter_mut().for_each(|place| place.move_to(t));
    }

    /// Like [`move_to`](Self::move_to), but never moves back.
    pub fn move_up_to(&mut self, t: Timestamp) {
        self.after = self.after.max(t);
        self.windows
            .iter_mut()
            .for_each(|place| place.move_up_to(t));
    }

    pub(crate) fn anchor(&mut self) -> Timestamp {
        *self.anchor.get_or_insert(self.after)
    }
}

impl Schedule {
    /// A cursor that gives what [`after(t)`](Self::after) does. A fixed interval anchors at `t`.
    pub fn cursor(&self, t: Timestamp) -> Cursor {
        let anchors = self
            .singles()
            .any(|single| matches!(single.rule, Rule::Interval(_)));
        Cursor {
            after: t,
            anchor: anchors.then_some(t),
            windows: self.windows().map(|_| WindowsCursor::listing(t)).collect(),
            handovers: Vec::new(),
        }
    }

    /// Like [`cursor`](Self::cursor), but leaves out a window that is already open at `t`.
    pub fn cursor_past_open(&self, t: Timestamp) -> Cursor {
        let mut cursor = self.cursor(t);
        self.skip(&mut cursor, t, u64::MAX);
        cursor
    }

    /// Like [`cursor`](Self::cursor), but gives a point exactly at `t` too. A fixed interval still
    /// first fires one interval on.
    pub fn cursor_from(&self, t: Timestamp) -> Cursor {
        Cursor {
            after: just_before(t),
            windows: self
                .windows()
                .map(|_| WindowsCursor::listing_from(t))
                .collect(),
            ..self.cursor(t)
        }
    }

    /// A cursor for retries after a failure at `t`: its counters are fresh, a point exactly at `t`
    /// is current, and its starts need not increase. A fixed interval first fires one interval on.
    pub fn retry_cursor(&self, t: Timestamp) -> Cursor {
        Cursor {
            after: just_before(t),
            windows: self.windows().map(|_| WindowsCursor::retrying(t)).collect(),
            ..self.cursor(t)
        }
    }

    /// The next occurrence, which the cursor then moves past.
    pub fn advance(&self, cursor: &mut Cursor) -> Option<Occurrence> {
        self.advance_within(cursor, None)
    }

    /// Like [`advance`](Self::advance), for a retry schedule inside the `window` that failed.
    ///
    /// The window is the parent of an Oddjob schedule. Any other gives only the occurrences that
    /// start inside the window or at its end.
    pub fn advance_within(
        &self,
        cursor: &mut Cursor,
        window: Option<Occurrence>,
    ) -> Option<Occurrence> {
        let points = self
            .singles()
            .filter_map(|single| single.next_point(cursor, window));
        let point = points.min().map(Occurrence::point);
        let ahead = self.windows_ahead(cursor, window);
        // Of those that start together, the longest stands for all.
        let earliest = ahead
            .iter()
            .filter_map(|(found, _)| *found)
            .chain(point)
            .min_by_key(|found| (found.start, found.end.is_some(), Reverse(found.end)))?;
        for (place, (found, moved)) in cursor.windows.iter_mut().zip(ahead) {
            if found.is_none_or(|found| found.start == earliest.start) {
                *place = moved;
            }
        }
        cursor.after = cursor.after.max(earliest.start);
        cursor.drop_past_handovers();
        Some(earliest)
    }

    /// What each member made of windows gives next, and where that would leave it.
    pub(crate) fn windows_ahead(
        &self,
        cursor: &mut Cursor,
        parent: Option<Occurrence>,
    ) -> Vec<(Option<Occurrence>, WindowsCursor)> {
        let after = cursor.after;
        cursor
            .windows
            .resize_with(self.windows().count(), || WindowsCursor::listing(after));
        let places = self.windows().zip(cursor.windows.iter().cloned());
        places
            .map(|(windows, mut place)| (windows.advance(&mut place, parent), place))
            .collect()
    }

    pub(crate) fn windows(&self) -> impl Iterator<Item = &Windows> {
        self.singles().filter_map(|single| match &single.rule {
            Rule::Windows(windows) => Some(&**windows),
            _ => None,
        })
    }
}

impl Single {
    /// The first point beyond the cursor, which stays where it is.
    pub(crate) fn next_point(
        &self,
        cursor: &mut Cursor,
        window: Option<Occurrence>,
    ) -> Option<Timestamp> {
        let after = window.map_or(cursor.after, |window| {
            cursor.after.max(just_before(window.start))
        });
        Budget::charge(1);
        let point = match &self.rule {
            Rule::Calendars(_) => self.next_on_calendars(after, &cursor.handovers),
            Rule::Interval(interval) => interval.next_after(cursor.anchor(), after),
            Rule::Recurrence(set) => set.next_after(&self.zone, after),
            Rule::Windows(_) => None,
        };
        point.filter(|point| {
            window
                .and_then(|window| window.end)
                .is_none_or(|end| *point <= end)
        })
    }
}

/// The last instant before `t`, or `t` at the very start of time.
pub(crate) fn just_before(t: Timestamp) -> Timestamp {
    t.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(t)
}
