//! Which jobs wait for which.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{JobName, words};

use crate::JobVerdict;

words! {
    /// How a job stands, in a word. Of several that are true, it is the first here.
    Standing {
        /// It has an open failure.
        Failing = "failing",
        /// Its work is not being done.
        Late = "late",
        /// It has left its file, or was removed.
        Absent = "absent",
        /// An attempt is under way.
        Running = "running",
        /// It is paused.
        Paused = "paused",
        /// Its definition disables it.
        Disabled = "disabled",
        /// A maintenance holds it.
        Maintenance = "maintenance",
        /// A run waits for other jobs, an approval or a report.
        Waiting = "waiting",
        /// All is well.
        Ok = "ok",
    }
}

/// Jobs that wait for jobs, and those that they wait for.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct JobGraph {
    /// By name.
    pub jobs: Vec<LinkedJob>,
    /// Whether some were left out, because there are more than 200.
    pub truncated: bool,
}

/// One job of a graph.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LinkedJob {
    /// Its name.
    pub name: JobName,
    /// The jobs that it waits for, whether or not they are in this graph.
    pub after: Vec<JobName>,
    /// How it stands.
    pub state: Standing,
    /// The same in full.
    #[serde(flatten)]
    pub verdict: JobVerdict,
}
