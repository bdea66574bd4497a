//! The files that jobs have taken.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tocsin_engine::{Acknowledgement, DateTime, FileState, JobName, OsText, RunId};

/// A file that a job has taken.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct File {
    /// The job that took it.
    pub job: JobName,
    /// Where it was found. For a relative `watch` that only workers see, it starts at their `--cwd`.
    pub path: OsText,
    /// The part of the path below the watched folder.
    pub name: OsText,
    /// In bytes, if it was looked at.
    pub size: Option<u64>,
    /// As it was when it was taken.
    #[schemars(with = "Option<DateTime>")]
    pub modified_at: Option<Timestamp>,
    /// When the job took it.
    #[schemars(with = "DateTime")]
    pub taken_at: Timestamp,
    /// What has become of it.
    pub state: FileState,
    /// The run that `state` follows.
    pub run: Option<RunId>,
    /// Every run that it has had.
    pub runs: Vec<RunId>,
    /// Why it failed.
    pub error: Option<String>,
    /// Who has closed its failure.
    pub acknowledged: Option<Acknowledgement>,
}

/// Which of a job's files to run again.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileRetry {
    /// Whether files that are done may run again.
    #[serde(default)]
    pub force: bool,
    /// Each file's `path` or `name`. If not given, all that have failed.
    pub paths: Option<Vec<Value>>,
}
