//! Stretches of a schedule that do not simply follow the clock.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::SkipReason;
use crate::machine::OpenSkip;
use crate::position::Position;

/// Occurrences ahead of the position that will not run: those in `(after, until]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub(crate) after: Timestamp,
    pub(crate) until: Timestamp,
    pub(crate) kind: GapKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GapKind {
    /// The job was absent. They are recorded once the backlog before them is done.
    Absent,
    /// The present schedule's occurrences have their records already, from while the clock was ahead.
    Ran,
    /// The same, under whatever schedule.
    Done,
}

/// A stretch that the position moved over at once, and in which nothing ran.
///
/// An outage and a clock that is wrongly ahead look the same, until the clock comes back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Jump {
    /// How far the schedule had been handled before.
    pub(crate) after: Timestamp,
    /// How far it had been afterwards.
    pub(crate) last: Timestamp,
    /// The instant before the next occurrence.
    pub(crate) until: Timestamp,
    /// Unset if the schedule began, or has changed, since.
    pub(crate) undo: Option<Box<Undo>>,
}

/// What it takes to go back to the start of a [`Jump`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Undo {
    pub(crate) position: Position,
    #[serde(rename = "dealt_days", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) handled_days: Vec<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) gaps: Vec<Gap>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) open_skip: Option<OpenSkip>,
    /// What that record said of deadlines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) skip_deadline: Option<crate::deadline::SkipDeadline>,
    /// The number that the next record was to have.
    pub(crate) first_record: i64,
    /// The last record that it made or added to.
    pub(crate) last_record: i64,
    pub(crate) reason: SkipReason,
}
