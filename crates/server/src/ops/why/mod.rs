//! One sentence on what became of an occurrence, or on why there was none.

mod absence;
mod heartbeat;
mod holidays;
mod inquiry;
mod one_run;
mod outlook;
mod record;
mod workflow;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use tocsin_engine::{Job, JobName, Run};
use tocsin_runtime::{Error, Health};
use tocsin_store::{Reader, Store, StoredJob};

pub(crate) use self::one_run::of_run;
use super::timeline::Timeline;
use super::{jobs, nodes, words};
use crate::problem::Result;
use crate::service::{Service, blocking};

#[derive(Serialize)]
pub(crate) struct Why {
    job: JobName,
    /// The instant that the sentence is about.
    at: Option<Timestamp>,
    pub(crate) sentence: String,
    pub(crate) run: Option<Run>,
    next_run: Option<Timestamp>,
    zone: String,
}

/// Explains the instant `at`, or else the latest occurrence and what comes next.
pub(crate) async fn why(service: &Service, name: JobName, at: Option<Timestamp>) -> Result<Why> {
    let (store, host_zone) = (service.handle.store().clone(), service.host_zone.clone());
    let (now, health) = (service.now(), service.handle.health());
    blocking(move || {
        let stored = store
            .read(|db| db.job(&name))?
            .ok_or(Error::UnknownJob(name))?;
        let zone = jobs::zone(&stored, &host_zone)?;
        let case = Case::new(&store, &stored, zone, now, &health)?;
        let finding = match at {
            Some(at) => case.explain(at)?,
            None => case.explain_latest()?,
        };
        Ok(Why {
            job: stored.name.clone(),
            at: finding.at,
            sentence: format!("{}.", finding.clause),
            run: finding.run,
            next_run: stored.state.next_run(case.job),
            zone: words::zone_name(&case.zone),
        })
    })
    .await
}

/// A job, at the moment of asking.
struct Case<'a> {
    store: &'a Store,
    stored: &'a StoredJob,
    job: &'a Job,
    timeline: Option<Timeline<'a>>,
    zone: TimeZone,
    now: Timestamp,
    /// Why no server starts the job, if none does.
    standstill: Option<String>,
}

struct Finding {
    at: Option<Timestamp>,
    clause: String,
    run: Option<Run>,
}

impl<'a> Case<'a> {
    fn new(
        store: &'a Store,
        stored: &'a StoredJob,
        zone: TimeZone,
        now: Timestamp,
        health: &Health,
    ) -> Result<Self> {
        Ok(Self {
            store,
            stored,
            job: &stored.definition.job,
            timeline: Timeline::of(stored),
            zone,
            now,
            standstill: store.read(|db| nodes::standstill(db, stored, health))?,
        })
    }

    fn time(&self, at: Timestamp) -> String {
        words::instant(at, &self.zone)
    }

    fn read<T>(&self, work: impl FnOnce(&mut Reader<'_>) -> Result<T>) -> Result<T> {
        self.store.read(work)
    }
}
