//! What a clock change does to a wall time.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::suggest::choose;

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

impl DstGap {
    fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Jump => "jump",
            Self::Shift => "shift",
        }
    }
}

impl fmt::Display for DstGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DstGap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        choose(
            text,
            "a rule for skipped times",
            &[Self::Skip, Self::Jump, Self::Shift],
            Self::name,
        )
    }
}

impl DstFold {
    fn name(self) -> &'static str {
        match self {
            Self::First => "first",
            Self::Last => "last",
            Self::Both => "both",
        }
    }
}

impl fmt::Display for DstFold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DstFold {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        choose(
            text,
            "a rule for repeated times",
            &[Self::First, Self::Last, Self::Both],
            Self::name,
        )
    }
}

/// How a clock change touched one occurrence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClockChange {
    /// Its wall time was skipped, and it moved out of the gap.
    Moved,
    /// Its wall time comes twice, and this is the first.
    First,
    /// Its wall time comes twice, and this is the second.
    Second,
}

impl fmt::Display for ClockChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Moved => "moved by a clock change",
            Self::First => "first of a repeated time",
            Self::Second => "second of a repeated time",
        })
    }
}
