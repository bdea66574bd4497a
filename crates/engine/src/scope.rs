//! The objects `run` and `params`, which references and conditions read.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Assignment, Dates, Job, JobName, JobState, OsText, Params, Run, RunId, Trigger};

/// What a definition can know of its run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// An object of [`Scope::RUN_KEYS`]. What the run does not have is `null`.
    pub run: Value,
    /// An object with a value for each parameter.
    pub params: Value,
}

#[derive(Serialize)]
struct Facts<'a> {
    id: &'a RunId,
    job: &'a JobName,
    trigger: Trigger,
    scheduled_at: Timestamp,
    #[serde(flatten)]
    dates: Dates,
    file: &'a Option<OsText>,
    payload: &'a Option<Arc<Value>>,
}

impl Scope {
    /// The keys of `run`.
    pub const RUN_KEYS: &[&str] = &[
        "id",
        "job",
        "trigger",
        "scheduled_at",
        "date",
        "previous_at",
        "previous_date",
        "file",
        "payload",
    ];

    fn new(facts: &Facts<'_>, params: Option<&Params>) -> Self {
        Self {
            run: json!(facts),
            params: params.cloned().unwrap_or_default().into(),
        }
    }
}

impl Run {
    /// What its attempts would know of it, under the definition `job`.
    pub fn scope(&self, job: &Job, state: &JobState) -> Scope {
        let facts = Facts {
            id: &self.id,
            job: &self.job,
            trigger: self.trigger,
            scheduled_at: self.scheduled_at,
            dates: self.dates_under(job, state),
            file: &self.file,
            payload: &self.payload,
        };
        Scope::new(&facts, job.complete_params(self.params.as_ref()).as_deref())
    }
}

impl Assignment {
    /// What it knows of its run.
    pub fn scope(&self) -> Scope {
        let facts = Facts {
            id: &self.id.run,
            job: &self.id.run.job,
            trigger: self.trigger,
            scheduled_at: self.scheduled_at,
            dates: self.dates,
            file: &self.file,
            payload: &self.payload,
        };
        Scope::new(&facts, self.params.as_deref())
    }
}
