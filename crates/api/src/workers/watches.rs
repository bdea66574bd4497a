//! How a worker watches the folders of its jobs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tocsin_engine::{DateTime, JobName};

use super::Seconds;

/// A worker that has this in its `reads` watches folders.
pub const WATCH_FEATURE: &str = "watch";

/// The most files that one request or answer names.
pub const MOST_FILES: usize = 5000;

/// Renews a worker's watches, and takes those that nobody has.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct WatchRenewal {
    /// The `version` that it last had of each job.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, i64>")]
    pub known: BTreeMap<JobName, i64>,
}

/// What a worker watches.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Watches {
    /// All of them. Any other has ended.
    pub watches: Vec<HeldWatch>,
    /// When to ask again. If unset, not until `watches` changes in a poll's answer.
    pub again: Option<Seconds>,
}

/// A job whose files are one worker's to watch.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HeldWatch {
    /// The job.
    pub job: JobName,
    /// Tells this time that the worker has it from any other.
    pub term: i64,
    /// Changes with the job. While it is the one that is `known`, the rest is left out.
    pub version: i64,
    /// What to watch. Unset while the job is disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duty: Option<Value>,
    /// The poll for files that the job waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub polled_at: Option<Timestamp>,
}

/// The watch that a request is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WatchKey {
    /// Its job.
    pub job: JobName,
    /// Its `term`.
    pub term: i64,
    /// The glob of its `duty`.
    pub glob: String,
}

/// Asks what a job knows of its files.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FilesQuery {
    /// Whose.
    pub watch: WatchKey,
    /// Which of them.
    pub wanted: Value,
    /// The `next_cursor` of the answer before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// Some of what a job knows of its files.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct KnownFiles {
    /// The files. There may be more even if this is empty.
    pub files: Vec<Value>,
    /// Set if there may be more.
    pub next_cursor: Option<String>,
}

/// What a watcher has to tell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WatchFinding {
    /// Whose.
    pub watch: WatchKey,
    /// Higher than any before it in this term. A repeat of the last gets the same answer.
    pub number: u64,
    /// What it has found.
    pub finding: Value,
}

/// The answer to a finding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FindingTaken {
    /// How many of its arrivals were let in.
    pub taken: usize,
}
