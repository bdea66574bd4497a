//! What a clock change does to a wall time.

use serde::{Deserialize, Serialize};

/// What becomes of a wall time that a clock change skips, such as 02:30 when 02:00 becomes 03:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DstGap {
    /// It does not fire.
    Skip,
    /// It fires at the instant of the change: 03:00.
    Jump,
    /// It fires later by the length of the gap: 03:30.
    Shift,
}

/// What becomes of a wall time that a clock change repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DstFold {
    /// It fires the first time only.
    First,
    /// It fires the second time only.
    Last,
    /// It fires both times.
    Both,
}
