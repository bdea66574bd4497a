//! Iteration that can be stored and resumed.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::Rule;
use crate::schedule::Single;
use crate::{Occurrence, Schedule};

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
}

impl Cursor {
    /// Asks from `t` next, whether that is earlier or later. Counters and the anchor stay.
    pub fn move_to(&mut self, t: Timestamp) {
        self.after = t;
    }

    /// Like [`move_to`](Self::move_to), but never moves back.
    pub fn move_up_to(&mut self, t: Timestamp) {
        self.after = self.after.max(t);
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
        }
    }

    /// Like [`cursor`](Self::cursor), but leaves out a window that is already open at `t`.
    pub fn cursor_past_open(&self, t: Timestamp) -> Cursor {
        let mut cursor = self.cursor(t);
        self.skip(&mut cursor, t, u64::MAX);
        cursor
    }

    /// A cursor for retries after a failure at `t`: its counters are fresh, a point exactly at `t`
    /// is current, and its starts need not increase. A fixed interval first fires one interval on.
    pub fn retry_cursor(&self, t: Timestamp) -> Cursor {
        Cursor {
            after: just_before(t),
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
        let start = self
            .singles()
            .filter_map(|single| single.next_point(cursor, window))
            .min()?;
        cursor.after = start;
        Some(Occurrence::point(start))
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
        let point = match &self.rule {
            Rule::Calendars(calendars) => calendars
                .iter()
                .filter_map(|calendar| calendar.next_after(&self.zone, after))
                .min(),
            Rule::Interval(interval) => interval.next_after(cursor.anchor(), after),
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
