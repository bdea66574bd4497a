//! The sentence for one record, which need not be the only one at its instant.

use jiff::tz::TimeZone;
use tocsin_engine::{Run, Trigger};

use super::Case;
use crate::Error;
use crate::service::{Result, ShownStep, View, jobs, shown};

/// What became of a run, and what a reader needs to know of its job.
pub struct Account {
    /// The account, in English.
    pub sentence: String,
    /// The zone in which to speak of the job.
    pub zone: TimeZone,
    /// The job is absent or removed.
    pub is_removed: bool,
    /// The run has failed, and that is neither mended nor acknowledged.
    pub is_open_failure: bool,
    /// The job's steps as they are defined now.
    pub workflow: Option<Vec<ShownStep>>,
}

impl View {
    /// Says what became of a run.
    pub async fn account(&self, run: Run) -> Result<Account> {
        let (store, host_zone) = (self.service.store.clone(), self.service.host_zone.clone());
        let (now, health) = (self.service.now(), self.service.handle.health());
        self.service
            .blocking(move || {
                let stored = store.read(|db| db.listed_job(&run.job))?;
                let stored = stored.ok_or_else(|| Error::UnknownJob(run.job.clone()))?;
                let zone = jobs::zone(&stored, &host_zone)?;
                let case = Case::new(&store, &stored, zone, now, &health)?;
                let subject = match run.trigger {
                    Trigger::Schedule => "The occurrence at",
                    Trigger::Backfill if run.has_custom_params => {
                        "The backfill, with other parameters, of"
                    }
                    Trigger::Backfill => "The backfill of",
                    Trigger::Manual => "The trigger for",
                    Trigger::Event => "The event at",
                };
                let at = run.scheduled_at;
                Ok(Account {
                    sentence: format!("{subject} {} {}.", case.time(at), case.fate(&run, at)?),
                    zone: case.zone,
                    workflow: shown::steps(&stored),
                    is_removed: !stored.state.is_defined(),
                    is_open_failure: run.state().is_finished()
                        && store.read(|db| db.is_open_failure(&run.id))?,
                })
            })
            .await
    }
}
