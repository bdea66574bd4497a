//! What a worker and a server say to each other.
//!
//! Both sides ignore the keys that they do not know, so the protocol can grow by addition.

mod poll;
mod report;
mod watches;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{DateTime, Workflow, inline_schema};

pub use self::poll::*;
pub use self::report::*;
pub use self::watches::*;

/// The `code` of the problem that answers a worker which has left, or has been forgotten.
pub const UNKNOWN_WORKER: &str = "unknown_worker";

/// The name that one start of a worker has made up for itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct WorkerId(String);

inline_schema!(WorkerId, {"type": "string", "pattern": "^[A-Za-z0-9_-]{16,64}$"});

impl WorkerId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for WorkerId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_allowed = |it: u8| it.is_ascii_alphanumeric() || matches!(it, b'_' | b'-');
        ((16..=64).contains(&text.len()) && text.bytes().all(is_allowed))
            .then_some(Self(text))
            .ok_or("a worker's id has 16 to 64 letters, digits, `_` or `-`")
    }
}

impl std::str::FromStr for WorkerId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A length of time, written as a number of seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Seconds(pub Duration);

inline_schema!(Seconds, {"type": "number", "minimum": 0});

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let length = Duration::try_from_secs_f64(seconds);
        length
            .map(Self)
            .map_err(|_| "expected a number of seconds, from 0")
    }
}

impl From<Seconds> for f64 {
    fn from(Seconds(length): Seconds) -> Self {
        length.as_secs_f64()
    }
}

/// What a worker is, and what it can carry out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerRegistration")]
pub struct Registration {
    /// The name that its attempts carry, such as its host's.
    pub name: String,
    /// Its release.
    #[serde(default)]
    pub version: String,
    /// What it is built with, such as `python`.
    #[serde(default)]
    pub client: String,
    /// How many attempts it runs at once, up to 10,000.
    pub max_running: u32,
    /// The handlers that it has. Its token must allow them all.
    #[serde(default)]
    pub handlers: BTreeSet<String>,
    /// The kinds of action that it carries out, such as `command`. All but `noop` need `reads`.
    #[serde(default)]
    pub runs: BTreeSet<String>,
    /// Globs of the only jobs that it takes. By default it takes any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<String>>,
    /// The features of an `assignment` that it can read. Without this, it is given `run` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<BTreeSet<String>>,
    /// A random secret of 32 to 255 bytes, by which another token can adopt it once it has died.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adoption_key: Option<String>,
    /// It takes nothing more. Once true, it stays so.
    #[serde(default)]
    pub draining: bool,
}

impl Registration {
    /// The highest `max_running`.
    pub const MAX_RUNNING: u32 = 10_000;
}

/// What a worker learns when it registers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerTerms")]
pub struct Registered {
    /// The server's time.
    #[schemars(with = "DateTime")]
    pub now: Timestamp,
    /// Its token's labels.
    pub labels: BTreeSet<String>,
    /// Whether it also takes the jobs that name no label.
    pub default: bool,
    /// How much it may send.
    pub limits: Sizes,
}

/// The most that a worker may send, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Sizes {
    /// An output, as JSON without spaces.
    pub output: usize,
    /// A checkpoint, likewise.
    pub checkpoint: usize,
    /// An error. Of a longer one, only the start is kept.
    pub error: usize,
    /// The body of a report.
    pub report: usize,
}

impl Sizes {
    /// Those of this release.
    pub const LIMITS: Self = Self {
        output: Workflow::MAX_OUTPUT_BYTES,
        checkpoint: 64 << 10,
        error: 1000,
        report: 8 << 20,
    };
}

/// What a worker says to take over the attempts of one that has died, whatever token that had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerAdoption")]
pub struct Adoption {
    /// The `adoption_key` with which that worker registered.
    pub key: String,
}

/// What a worker says as it leaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Leave {
    /// The highest attempt number that it has had. Later attempts go to other workers, and cost their runs no try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received: Option<u64>,
}
