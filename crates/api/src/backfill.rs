//! Running past occurrences.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{DateTime, Params, Run};

use crate::Page;

/// A range of up to 1,000 past occurrences to run.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backfill {
    /// The range's first instant. What lies before the job's `start` is not run.
    #[schemars(with = "DateTime")]
    pub from: Timestamp,
    /// Its last instant. What lies in the future, or after the job's `until`, is not run.
    #[schemars(with = "DateTime")]
    pub to: Timestamp,
    /// Also run those that succeeded, are unfinished, or whose records have been pruned.
    #[serde(default)]
    pub force: bool,
    /// Values for the job's parameters. With others than the defaults, only runs with the same ones count as done.
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// The `plan` of a preview. If the backfill would now do anything else, it is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

/// The runs that a backfill has made.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Backfilled")]
pub struct Backfilled<T = Run> {
    /// All of them.
    #[serde(flatten)]
    pub runs: Page<T>,
    /// How many occurrences it does not run.
    pub left_out: usize,
}

/// What a backfill does.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BackfillPlan")]
pub struct Plan<T = Planned> {
    /// The occurrences that it runs.
    #[serde(rename = "items")]
    pub runs: Vec<T>,
    /// How many it does not run.
    pub left_out: usize,
    /// The range, cut to the job's bounds and to the past.
    #[schemars(with = "DateTime")]
    pub from: Timestamp,
    /// The end of that range.
    #[schemars(with = "DateTime")]
    pub to: Timestamp,
    /// Tells this plan from any other, and from the same one once it has been carried out.
    #[serde(rename = "plan")]
    pub digest: String,
}

/// An occurrence that a backfill runs.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Planned {
    /// Its nominal time.
    #[schemars(with = "DateTime")]
    pub scheduled_at: Timestamp,
    /// It runs only because of `force`.
    pub forced: bool,
}
