//! Events that a schedule waits for in place of a time.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One event that starts a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EventFilter {
    /// What happened.
    pub kind: EventKind,
    /// How it must have ended; `None` accepts both outcomes.
    pub outcome: Option<EventOutcome>,
}

/// Something that can happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// A new file arrives.
    FileArrives,
    /// A user's session ends.
    SessionEnds,
}

/// How an event ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventOutcome {
    /// It went well.
    Success,
    /// It failed.
    Failure,
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::FileArrives => "a new file arrives",
            Self::SessionEnds => "a user session ends",
        })
    }
}

impl fmt::Display for EventOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Success => "success",
            Self::Failure => "failure",
        })
    }
}

impl fmt::Display for EventFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outcome {
            Some(outcome) => write!(f, "{} with {outcome}", self.kind),
            None => self.kind.fmt(f),
        }
    }
}
