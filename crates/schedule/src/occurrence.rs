//! One time at which a schedule falls due.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One time at which a schedule falls due: a point, or a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Occurrence {
    /// When work falls due.
    pub start: Timestamp,
    /// Equal to `start` for a point, and `None` for a window that never closes.
    pub end: Option<Timestamp>,
}

impl Occurrence {
    /// An occurrence with no length.
    pub fn point(at: Timestamp) -> Self {
        Self {
            start: at,
            end: Some(at),
        }
    }

    /// Whether this has no length.
    pub fn is_point(&self) -> bool {
        self.end == Some(self.start)
    }

    /// Whether `at` lies inside the window. A point is never open.
    pub fn is_open_at(&self, at: Timestamp) -> bool {
        self.start <= at && self.end.is_none_or(|end| at < end)
    }
}
