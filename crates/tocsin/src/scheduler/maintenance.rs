//! Keeping jobs from starting for a time.

use std::time::Duration;

use tocsin_api::{NewMaintenance, NewPause, words};
use tocsin_engine::MaintenanceRule;
use tocsin_runtime::service::change::{EndMaintenance, Pause, StartMaintenance};

use super::Scheduler;
use crate::{Error, ErrorKind};

/// A period in which some jobs start nothing. Running attempts finish.
#[derive(Clone, Debug)]
#[must_use]
pub struct Maintenance {
    all: bool,
    tags: Vec<String>,
    jobs: Vec<String>,
    length: Option<Duration>,
    rule: MaintenanceRule,
    note: Option<String>,
}

impl Maintenance {
    /// One for every job. It lasts until it is ended, and occurrences in it are skipped.
    pub fn of_all() -> Self {
        Self {
            all: true,
            tags: Vec::new(),
            jobs: Vec::new(),
            length: None,
            rule: MaintenanceRule::Skip,
            note: None,
        }
    }

    /// One for the jobs that have any of these tags.
    pub fn of_tags(tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            all: false,
            tags: tags.into_iter().map(Into::into).collect(),
            ..Self::of_all()
        }
    }

    /// One for the jobs of these names.
    pub fn of_jobs(jobs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            all: false,
            jobs: jobs.into_iter().map(Into::into).collect(),
            ..Self::of_all()
        }
    }

    /// Ends by itself after `length`.
    pub fn lasting(mut self, length: Duration) -> Self {
        self.length = Some(length);
        self
    }

    /// Occurrences in it count as missed when it ends, so each job's catch-up decides.
    pub fn defer(mut self) -> Self {
        self.rule = MaintenanceRule::Defer;
        self
    }

    /// Says what it is for.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.note = Some(note.into());
        self
    }
}

impl Scheduler {
    /// Starts a maintenance, and gives its id. From then on no process starts anything that it covers.
    pub async fn start_maintenance(&self, maintenance: Maintenance) -> Result<String, Error> {
        let name = |job: &String| {
            let unknown = |_| Error::new(ErrorKind::NotFound, format!("there is no job {job}"));
            job.parse().map_err(unknown)
        };
        let request = NewMaintenance {
            all: maintenance.all,
            tags: maintenance.tags,
            jobs: maintenance
                .jobs
                .iter()
                .map(name)
                .collect::<Result<_, _>>()?,
            length: maintenance.length.map(words::span),
            until: None,
            rule: Some(maintenance.rule),
            note: maintenance.note,
        };
        Ok(self.apply(StartMaintenance(request)).await?.answer.id)
    }

    /// Ends a maintenance, or the open window of one that a jobs file defines.
    pub async fn end_maintenance(&self, id: &str) -> Result<(), Error> {
        self.apply(EndMaintenance(id.into())).await.map(drop)
    }

    /// Does [`pause`](Self::pause), and resumes `job` after `length`.
    pub async fn pause_for(&self, job: &str, length: Duration) -> Result<(), Error> {
        let request = || NewPause {
            length: Some(words::span(length)),
            ..NewPause::default()
        };
        self.apply_to(job, |job| Ok(Pause(job, request())))
            .await
            .map(drop)
    }
}
