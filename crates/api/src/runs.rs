//! Starting, retrying, cancelling and approving runs, and the items of a fan-out.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tocsin_engine::{Attempt, DateTime, JobName, Params, RunId, StepName, StepState};

use crate::Page;

/// A run to make. With neither `at` nor `delay` it is due at once.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// Any JSON of up to 64 KiB, which a command finds in `TOCSIN_PAYLOAD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Value>,
    /// When to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub at: Option<Timestamp>,
    /// How long to wait, such as `90s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<String>,
    /// Among the job's queued runs, the highest starts first. The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Values for the job's parameters. A number or a boolean may be given as text.
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// The past occurrence to run: an instant, or in the job's zone a wall time or a date that has only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurrence: Option<String>,
    /// Run it even during maintenance, and without waiting for other jobs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
}

/// Runs of one job, of which all are made or none.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRuns {
    /// From 1 to 1,000. None may have `occurrence` or `force`.
    #[schemars(length(min = 1, max = 1000))]
    pub runs: Vec<NewRun>,
}

impl NewRuns {
    /// The most runs in one request, which is one transaction.
    pub const MAX_RUNS: usize = 1000;
    /// The most bytes of its JSON.
    pub const MAX_BYTES: usize = 1 << 20;
}

/// The runs that one request has made.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Triggered {
    /// In the order of the request.
    pub ids: Vec<RunId>,
}

/// How to retry a run.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRetry {
    /// Even if its failure was acknowledged, or another run has dealt with its file or its occurrence.
    #[serde(default)]
    pub force: bool,
    /// A step that runs again with all after it, even in a run that succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<StepName>,
}

/// Which of a job's queued runs to cancel.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelQueued {
    /// Spare the runs with a higher number, which were made after the caller looked.
    pub up_to: Option<i64>,
    /// Spare all but the runs of backfills.
    #[serde(default)]
    pub only_backfill: bool,
}

/// How many of a job's queued runs were cancelled.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Cancelled {
    /// The job.
    pub job: JobName,
    /// How many.
    pub cancelled: usize,
}

/// Someone's word that a workflow may go on.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApproval {
    /// The step. It may be left out if only one waits.
    pub step: Option<StepName>,
    /// Any JSON, which becomes the step's output.
    pub value: Option<Value>,
}

/// One item of a fan-out.
#[derive(Serialize, JsonSchema)]
pub struct Item {
    /// Its index, from 0.
    pub item: u32,
    /// What it was given.
    pub value: Value,
    /// How it stands.
    pub state: StepState,
    /// How many it has had.
    pub attempts: u32,
    /// The latest of them.
    pub last_attempt: Option<Attempt>,
    /// Set if it has succeeded, and its output was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

/// One page of a fan-out's items.
#[derive(Serialize, JsonSchema)]
pub struct ItemPage {
    /// The items.
    #[serde(flatten)]
    pub page: Page<Item>,
    /// How many of all the step's items are in each state.
    #[schemars(with = "BTreeMap<String, usize>")]
    pub counts: BTreeMap<StepState, usize>,
}
