//! The servers and workers, and the alerts that servers send.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{Alert, DateTime, JobName, words};

/// A server or a worker, and what it is doing.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Node")]
pub struct NodeView {
    /// This start of it. No id is given twice.
    pub id: i64,
    /// The name that its attempts carry.
    pub name: String,
    /// When it started.
    #[schemars(with = "DateTime")]
    pub started_at: Timestamp,
    /// It runs the jobs whose `nodes` are all among these.
    pub labels: BTreeSet<String>,
    /// Its release.
    pub version: String,
    /// Whether it starts nothing more.
    pub draining: bool,
    /// When its lease ends unless renewed, on the database's clock. Unset on SQLite, and for a worker.
    #[schemars(with = "Option<DateTime>")]
    pub lease_until: Option<Timestamp>,
    /// How many attempts it runs.
    pub running: usize,
    /// The jobs whose files it watches.
    pub watching: Vec<JobName>,
    /// When it last refused its jobs file, if it still does.
    #[schemars(with = "Option<DateTime>")]
    pub jobs_file_refused_at: Option<Timestamp>,
    /// One of its files that another server's has replaced, so that none of them is in force.
    pub superseded_file: Option<String>,
    /// Whether it is a server that leaves every attempt to others.
    #[serde(default)]
    pub runs_nothing: bool,
    /// Set if it is a worker.
    #[serde(default)]
    pub worker: Option<WorkerView>,
    /// It is the server that answers, and starts nothing.
    #[serde(skip)]
    pub is_failing: bool,
}

/// What only a worker has.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "NodeWorker")]
pub struct WorkerView {
    /// The name of its token.
    pub token: String,
    /// What it is built with, such as `python`.
    pub client: String,
    /// The handlers that it has registered.
    pub handlers: Vec<String>,
    /// Whether it takes the jobs that name no label.
    pub default: bool,
    /// Globs of the only jobs that it takes, if it has any.
    pub allow: Option<Vec<String>>,
    /// How many attempts it runs at once.
    pub max_running: usize,
    /// When it last asked for work.
    #[schemars(with = "DateTime")]
    pub last_contact: Timestamp,
    /// Whether that is too long ago for one that is alive and can reach a server.
    pub silent: bool,
}

impl NodeView {
    /// `active`, `draining` or `silent`.
    pub fn state(&self) -> &'static str {
        match &self.worker {
            Some(worker) if worker.silent => "silent",
            _ if self.draining => "draining",
            _ => "active",
        }
    }
}

/// The answer of a server that is scheduling.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Health")]
pub struct Healthy {
    /// Always `ok`.
    #[schemars(extend("const" = "ok"))]
    pub status: &'static str,
}

words! {
    /// How far an alert has come with one notifier.
    DeliveryState {
        /// It waits for its turn, or for another try.
        Pending = "pending",
        /// The notifier took it.
        Delivered = "delivered",
        /// It was given up.
        Failed = "failed",
    }
}

/// An alert on its way to one notifier.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Alert")]
pub struct Delivery {
    /// Its position among all deliveries.
    #[serde(skip)]
    pub number: i64,
    /// What is delivered.
    #[serde(flatten)]
    pub alert: Alert,
    /// To whom.
    pub notifier: String,
    /// How far it has come.
    pub state: DeliveryState,
    /// How many tries have begun.
    pub tries: u32,
    /// When the last try ended.
    #[schemars(with = "Option<DateTime>")]
    pub tried_at: Option<Timestamp>,
    /// Why that failed, or left out some of a mail's recipients.
    pub error: Option<String>,
}
