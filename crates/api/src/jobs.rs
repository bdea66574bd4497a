//! Jobs, and what became of their occurrences.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use tocsin_engine::Origin;
use tocsin_engine::{DateTime, JobName, Pause, Run};

use crate::{Failing, JobVerdict, Late, UnderMaintenance};

/// A job's table, as it was written.
pub type Spec = Map<String, Value>;

/// The keys that the API adds to a job's definition and its name.
pub const READ_ONLY: &[&str] = &[
    "next_run",
    "paused",
    "pause",
    "maintenance",
    "origin",
    "absent_since",
    "sentence",
    "zone",
    "last_run",
    "last_success",
    "catching_up",
    "stranded",
    "failing",
    "late",
    "warnings",
];

/// A job as it was written, and how it stands.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Job")]
pub struct JobView {
    /// The job's name. It is needed in `POST /jobs`.
    pub name: JobName,
    /// Grows with each change of definition.
    #[serde(skip)]
    pub revision: i64,
    /// Its definition.
    #[serde(flatten)]
    #[schemars(skip)]
    pub spec: Spec,
    /// When it is next due.
    #[schemars(with = "Option<DateTime>")]
    pub next_run: Option<Timestamp>,
    /// Whether it is paused.
    pub paused: bool,
    /// Since when it is paused, and why.
    pub pause: Option<Pause>,
    /// Set while a maintenance holds it.
    pub maintenance: Option<UnderMaintenance>,
    /// Where it was defined, which is the only place where it can be edited.
    pub origin: Origin,
    /// When it left the jobs file, if it has.
    #[schemars(with = "Option<DateTime>")]
    pub absent_since: Option<Timestamp>,
    /// When it runs, in English.
    pub sentence: String,
    /// The zone of its wall times.
    pub zone: String,
    /// Its latest run, or a skip if no run is recent.
    pub last_run: Option<Run>,
    /// When a run last succeeded.
    #[schemars(with = "Option<DateTime>")]
    pub last_success: Option<Timestamp>,
    /// Whether missed occurrences are still to run.
    pub catching_up: bool,
    /// Whether no active server or worker can take it.
    pub stranded: bool,
    /// Set while it has an open failure.
    pub failing: Option<Failing>,
    /// Set while its work is not being done.
    pub late: Option<Late>,
    /// What is doubtful in its schedule, or keeps it from running.
    pub warnings: Vec<String>,
}

/// An absent job that has been removed.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Forgotten {
    /// The job's name.
    pub name: JobName,
    /// How many of its runs had not finished. Those that waited are cancelled.
    pub unfinished_runs: usize,
    /// How many records of files are dropped.
    pub files: u64,
    /// How many of those files had failed.
    pub failed_files: u64,
}

/// What became of an occurrence.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Why {
    /// The job.
    pub job: JobName,
    /// The instant that the sentence is about.
    #[schemars(with = "Option<DateTime>")]
    pub at: Option<Timestamp>,
    /// The account, in English.
    pub sentence: String,
    /// The record that it rests on.
    pub run: Option<Run>,
    /// How the job stands now, whichever instant was asked about.
    #[serde(flatten)]
    pub verdict: JobVerdict,
    /// When the job is next due.
    #[schemars(with = "Option<DateTime>")]
    pub next_run: Option<Timestamp>,
    /// The zone of the sentence's times.
    pub zone: String,
}
