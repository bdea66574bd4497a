//! What a command may use, and what it has used.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most that one attempt of a command may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The bytes that all its processes hold, without what they only reserve or map from files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// The CPU time of all its processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_time: Option<Duration>,
    /// The open files of each process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_files: Option<u32>,
}

/// What one attempt of a command has used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// The user and system time of all its processes, in milliseconds.
    pub cpu_ms: u64,
    /// The peak resident memory of its largest process, in bytes.
    pub peak_memory: u64,
    /// The peak was `peak_memory` or less. The system cannot tell one that is below its server's.
    #[serde(
        rename = "peak_is_upper_bound",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_upper_bound: bool,
}

impl Usage {
    /// The user and system time of all its processes.
    pub fn cpu_time(self) -> Duration {
        Duration::from_millis(self.cpu_ms)
    }

    /// The sum of the times, and the higher peak.
    pub fn and(self, other: Self) -> Self {
        let rank = |it: &Self| (it.peak_memory, !it.is_upper_bound);
        Self {
            cpu_ms: self.cpu_ms.saturating_add(other.cpu_ms),
            ..std::cmp::max_by_key(self, other, rank)
        }
    }
}

impl crate::Run {
    /// What its measured attempts have used together, if it has any.
    pub fn usage(&self) -> Option<Usage> {
        (self.attempts.iter().filter_map(|it| it.usage)).reduce(Usage::and)
    }
}

/// A number of bytes, rounded up so that a bound stays one: `512 KiB`, `23.4 MiB`, `2 GiB`.
pub fn size_in_words(bytes: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20)];
    let fits = units.into_iter().find(|(_, bits)| bytes >> bits > 0);
    let (unit, bits) = fits.unwrap_or(("KiB", 10));
    let tenths = (u128::from(bytes) * 10).div_ceil(1 << bits);
    format!("{} {unit}", tenths as f64 / 10.0)
}
