//! Taking attempts, and renewing them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tocsin_engine::{
    DateTime, Dates, Event, InputValue, JobName, OsText, RunId, StepName, Trigger,
};

use super::Seconds;

/// A worker's request for attempts, which also renews those that it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerPoll")]
pub struct Poll {
    /// The highest attempt number that it has had.
    #[serde(default)]
    pub received: u64,
    /// Its unreported attempts whose stop it has been told, or has decided itself.
    #[serde(default)]
    pub stopping: Vec<u64>,
    /// How long the server may hold the request while it has nothing to say.
    #[serde(default)]
    pub wait: Seconds,
    /// From a worker that watches folders: the `watches` of the last answer, or 0. Another number ends the wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watches: Option<u64>,
}

/// What a worker is to start and to stop.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerOrders")]
pub struct Polled {
    /// The server's time.
    #[schemars(with = "DateTime")]
    pub now: Timestamp,
    /// How long after the request's arrival the contact was recorded, or less.
    pub held: Seconds,
    /// Its unreported attempts above `received`, in order. Numbers may be left out.
    #[serde(default)]
    pub start: Vec<Start>,
    /// Its attempts that must stop, but for those in `stopping`. They are still to be reported.
    #[serde(default)]
    pub stop: Vec<StopOrder>,
    /// Its attempts that may now go on for longer than their start said. A worker may ignore this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extend: Vec<Extension>,
    /// If the poll had `watches`: a number that changes when there may be other folders to watch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watches: Option<u64>,
}

/// Longer times for an attempt that has run for long. They count from this answer's contact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Extension {
    /// Which attempt.
    pub number: u64,
    /// Replaces that of its start.
    pub stop_after: Seconds,
    /// Likewise.
    pub kill_after: Seconds,
}

/// An attempt to carry out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerStart")]
pub struct Start {
    /// Names it in reports. A worker's attempts are numbered from 1.
    pub number: u64,
    /// It must be asked to stop this long after the last contact. Null if it never expires.
    pub stop_after: Option<Seconds>,
    /// It must be gone this long after the last contact.
    pub kill_after: Option<Seconds>,
    /// How long it may take. The worker enforces that.
    pub timeout: Option<Seconds>,
    /// What a handler is given, for a worker without `reads`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Box<HandlerRun>>,
    /// For a worker with `reads`: all about the attempt, in the form of `tocsin worker`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Value>,
    /// Beside `assignment`: its task's inputs, but for any that is damaged.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub inputs: BTreeMap<StepName, Arc<InputValue>>,
    /// Beside `assignment`: what earlier attempts have saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Value>,
    /// Beside `assignment`: why that cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint_error: Option<String>,
}

/// What a handler is given.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HandlerRun {
    /// The handler to call.
    pub handler: String,
    /// The run's id.
    pub id: RunId,
    /// Its job.
    pub job: JobName,
    /// In a workflow, the step.
    pub step: Option<StepName>,
    /// What brought the run about.
    pub trigger: Trigger,
    /// The time that the run is for.
    #[schemars(with = "DateTime")]
    pub scheduled_at: Timestamp,
    /// Its date, and the occurrence before it.
    #[serde(flatten)]
    pub dates: Dates,
    /// Which try this is, from 1. Each task of a workflow counts its own.
    pub attempt: u32,
    /// The value of each of the job's parameters.
    pub params: serde_json::Map<String, Value>,
    /// The data that came with the trigger.
    pub payload: Option<Arc<Value>>,
    /// The event that started the run.
    pub event: Option<Arc<Event>>,
    /// The file that arrived, or one that polling found.
    pub file: Option<OsText>,
    /// The outputs of the steps upstream, by step.
    #[schemars(with = "BTreeMap<String, Value>")]
    pub inputs: BTreeMap<StepName, Arc<InputValue>>,
    /// The `state` of each step upstream, by step.
    pub steps: Value,
    /// Under `for_each`, the task's item.
    pub item: Option<Value>,
    /// Its index, from 0.
    pub item_index: Option<u32>,
    /// What earlier attempts have saved.
    pub checkpoint: Option<Value>,
    /// A key that all attempts of this run or task share, and nothing else has.
    pub idempotency_key: String,
    /// How much of its log is kept: half from the start, and half from the end.
    pub log_bytes: u64,
}

/// An attempt to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct StopOrder {
    /// Which one.
    pub number: u64,
    /// Why.
    pub reason: StopReason,
}

/// Why an attempt must stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum StopReason {
    /// Someone, or a newer run, has cancelled it.
    Cancelled,
    /// It has been given up, so it must end at once. A worker takes any unknown reason for this one.
    #[serde(other)]
    Lost,
}
