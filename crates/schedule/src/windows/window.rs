//! Spans of time, as the evaluator passes them around.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::model::Millis;
use crate::Occurrence;

/// The start of a window that has none: 0001-01-01T00:00:00Z.
pub(super) const BEGINNING: Millis = -62_135_596_800_000;
/// The end of a window that has none: 9999-12-30T00:00:00Z, which every zone can still write.
pub(super) const END: Millis = 253_402_128_000_000;

/// `from` up to, and without, `to`. A point lasts one millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Window {
    pub(super) from: Millis,
    pub(super) to: Millis,
}

impl Window {
    /// Ends that meet or cross give a point.
    pub(super) fn new(from: Millis, to: Millis) -> Self {
        let to = to.min(END).max(from + 1);
        Self { from, to }
    }

    pub(super) fn point(at: Millis) -> Self {
        Self::new(at, at)
    }

    pub(super) fn is_point(self) -> bool {
        self.to == self.from + 1
    }

    /// The end as a person would give it: a point ends where it starts.
    pub(super) fn end(self) -> Millis {
        if self.is_point() { self.from } else { self.to }
    }

    /// Whether this starts inside `parent`. It may end anywhere.
    pub(super) fn is_admitted(self, parent: Option<Self>) -> bool {
        parent.is_none_or(|parent| (parent.from..parent.to).contains(&self.from))
    }

    pub(super) fn from_occurrence(occurrence: Occurrence) -> Self {
        Self::new(millis(occurrence.start), occurrence.end.map_or(END, millis))
    }

    pub(super) fn to_occurrence(self) -> Occurrence {
        Occurrence {
            start: timestamp(self.from),
            end: (self.to < END).then(|| timestamp(self.end())),
        }
    }
}

/// A window, and the instant at which to ask for the one after it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Answer {
    pub(super) window: Window,
    /// `None` once the schedule is finished.
    pub(super) next: Option<Millis>,
    /// Up to this instant, the answers that follow are known to be back-to-back slots like this one.
    pub(super) slots_until: Option<Millis>,
    /// Whether it stands in for a run that fell in a break.
    pub(super) is_substitute: bool,
}

impl Answer {
    pub(super) fn then_at(self, next: Option<Millis>) -> Self {
        Self { next, ..self }
    }

    /// Its slots are known only up to `end`.
    pub(super) fn slots_before(self, end: Millis) -> Self {
        let slots_until = self.slots_until.map(|until| until.min(end));
        Self {
            slots_until,
            ..self
        }
    }

    /// No more than `count` of its slots are known, with this one.
    pub(super) fn slots_at_most(self, count: u32) -> Self {
        let Window { from, to } = self.window;
        self.slots_before(from.saturating_add((to - from).saturating_mul(count.into())))
    }

    /// A refinement that is finished does not finish its parent.
    pub(super) fn continued(self) -> Self {
        self.then_at(self.next.or(Some(self.window.to)))
    }
}

impl From<Window> for Answer {
    fn from(window: Window) -> Self {
        Self {
            window,
            next: Some(window.to),
            slots_until: None,
            is_substitute: false,
        }
    }
}

/// The millisecond in which `at` falls.
pub(super) fn millis(at: Timestamp) -> Millis {
    let rounded_up = at.subsec_nanosecond() % 1_000_000 < 0;
    (at.as_millisecond() - Millis::from(rounded_up)).clamp(BEGINNING, END)
}

pub(super) fn timestamp(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(at).unwrap_or(if at < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}
