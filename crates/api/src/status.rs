//! How a job, and the whole installation, stands.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tocsin_engine::{DateTime, JobName, OsText, RunId};

use crate::{MaintenanceView, UnderMaintenance};

/// A job's open failures.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failing {
    /// The job.
    pub job: JobName,
    /// How many are open.
    pub open: u64,
    /// The run of the latest, if it has one.
    pub run: Option<RunId>,
    /// The file of the latest, if it has one.
    pub file: Option<OsText>,
    /// When that failed.
    #[schemars(with = "DateTime")]
    pub at: Timestamp,
    /// The same in words.
    pub summary: String,
}

/// A job whose work is not being done.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Late {
    /// The job.
    pub job: JobName,
    /// What holds it up.
    #[schemars(extend("enum" = CAUSES))]
    pub cause: String,
    /// The run that it concerns, if any does.
    pub run: Option<RunId>,
    /// Since when, if that is known.
    #[schemars(with = "Option<DateTime>")]
    pub since: Option<Timestamp>,
    /// The same in words.
    pub summary: String,
}

#[rustfmt::skip]
const CAUSES: &[&str] = &[
    "absent", "paused", "paused_by_failure", "watch_fault", "overlap", "stuck", "deadline", "retry",
    "behind", "slot", "backlog", "clock", "overdue", "stranded", "silent_worker", "unreadable",
];

/// How one job stands. All is well with it unless it is failing or late.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobVerdict {
    /// Set while it has an open failure.
    pub failing: Option<Failing>,
    /// Set while its work is not being done.
    pub late: Option<Late>,
    /// Set while a maintenance holds it.
    pub maintenance: Option<UnderMaintenance>,
}

/// How bad the worst trouble is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Severity {
    /// There is none.
    #[default]
    None,
    /// The server is stopping, as it was asked to.
    Stopping,
    /// Something is late, or needs a look.
    Warning,
    /// Something has failed.
    Failure,
}

/// How the installation stands, as one server sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Status")]
pub struct Verdict {
    /// Whether all is well.
    pub ok: bool,
    /// The worst trouble in a line, or that there is none.
    pub summary: String,
    /// What follows from it, where the lists do not say.
    pub detail: Option<String>,
    /// How bad it is.
    #[serde(skip)]
    pub severity: Severity,
    /// How many jobs are failing.
    pub failing_jobs: usize,
    /// How many are late.
    pub late_jobs: usize,
    /// Those that are failing, up to a limit, the latest failure first.
    pub failing: Vec<Failing>,
    /// Those that are late, up to a limit, the longest wait first.
    pub late: Vec<Late>,
    /// The maintenances that are active. They are no trouble.
    #[serde(default)]
    pub maintenance: Vec<MaintenanceView>,
    /// The servers whose jobs file has an error.
    pub refused_files: Vec<String>,
    /// Those whose jobs file is not in force.
    pub superseded_files: Vec<String>,
}

/// Word that a failure needs no more attention.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunAck {
    /// Why, in up to 1,000 bytes.
    pub note: Option<String>,
}

/// Word that a job's failures need no more attention.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobAck {
    /// Only the failures of these files, each by its `path` or `name`.
    pub paths: Option<Vec<Value>>,
    /// The `at` of the latest failure that the caller has seen. If there is a later one, nothing is closed.
    #[schemars(with = "Option<DateTime>")]
    pub seen_until: Option<Timestamp>,
    /// Why, in up to 1,000 bytes.
    pub note: Option<String>,
}

/// What became of a job's failures.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Acknowledged {
    /// The job.
    pub job: JobName,
    /// How many were closed.
    pub closed: u64,
    /// How many are still open.
    pub open: u64,
}
