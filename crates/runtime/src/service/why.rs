//! One sentence on what became of an occurrence, or on why there was none.

mod absence;
mod after;
mod heartbeat;
mod holidays;
mod inquiry;
mod maintenance;
mod one_run;
mod outlook;
mod queue;
mod record;
mod workflow;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use tocsin_api::{JobVerdict, Why, words};
use tocsin_engine::{Job, JobName, Maintenances, Run};
use tocsin_store::{Reader, Store, StoredJob};

pub use self::one_run::Account;
use super::timeline::Timeline;
use super::{jobs, nodes};
use crate::service::{Result, View};
use crate::verdict::{job_verdict, slot_wait};
use crate::{Error, Health};

impl View {
    /// Explains the instant `at`, or else the latest occurrence and what comes next.
    pub async fn why(&self, name: JobName, at: Option<Timestamp>) -> Result<Why> {
        self.why_on(name, at, None).await
    }

    /// Does [`why`](Self::why), but turns to the first occurrence on `day` if nothing was due at `at`.
    pub async fn why_on(
        &self,
        name: JobName,
        at: Option<Timestamp>,
        day: Option<Date>,
    ) -> Result<Why> {
        let (store, host_zone) = (self.service.store.clone(), self.service.host_zone.clone());
        let (now, health) = (self.service.now(), self.service.handle.health());
        self.service.blocking(move || {
            let stored = store
                .read(|db| db.listed_job(&name))?
                .ok_or(Error::UnknownJob(name))?;
            let zone = jobs::zone(&stored, &host_zone)?;
            let case = Case::new(&store, &stored, zone, now, &health)?;
            let finding = match (&stored.damage, at) {
                (Some(cause), _) => Finding {
                    at,
                    clause: format!("Job {} does not run, because what is stored of it cannot be read: {cause}", stored.name),
                    run: None,
                },
                (None, Some(at)) => match day {
                    Some(day) => case.explain_day(at, day)?,
                    None => case.explain(at)?,
                },
                (None, None) => case.explain_latest()?,
            };
            let verdict = store.read(|db| job_verdict(db, &stored, now))?;
            let lead = match at {
                Some(_) => String::new(),
                None => {
                    let late = verdict.late.as_ref().and_then(|it| it.run.as_ref());
                    let queue = case.queue(&[late, finding.run.as_ref().map(|it| &it.id)])?;
                    let said = format!("{queue}{}", finding.clause);
                    lead(&verdict, finding.run.as_ref(), &said) + &queue
                }
            };
            Ok(Why {
                verdict,
                job: stored.name.clone(),
                at: finding.at,
                sentence: format!("{lead}{}.", finding.clause),
                run: finding.run,
                next_run: stored.state.expected_run(case.job),
                zone: words::zone_name(&case.zone),
            })
        })
        .await
    }
}

/// What is wrong with a job, where what is `said` of its queue and its `latest` occurrence would not show it.
fn lead(verdict: &JobVerdict, latest: Option<&Run>, said: &str) -> String {
    let latest = latest.map(|run| &run.id);
    let failing = (verdict.failing.iter())
        .filter(|it| it.open > 1 || it.run.is_none() || it.run.as_ref() != latest);
    let failing = failing.map(|it| {
        let subject = it
            .run
            .as_ref()
            .map_or_else(|| "it".into(), ToString::to_string);
        format!("The job is failing: {subject} {}. ", it.summary)
    });
    let late = (verdict.late.iter()).filter(|it| match it.cause.as_str() {
        "stranded" => !said.contains(&it.summary),
        _ => it.run.is_some() && it.run.as_ref() != latest,
    });
    failing
        .chain(late.map(|it| format!("The job is late: {}. ", it.summary)))
        .collect()
}

/// A job, at the moment of asking.
struct Case<'a> {
    store: &'a Store,
    stored: &'a StoredJob,
    job: &'a Job,
    timeline: Option<Timeline<'a>>,
    maintenances: Maintenances,
    zone: TimeZone,
    now: Timestamp,
    /// Why no server starts the job, if none does.
    standstill: Option<String>,
    /// Where its attempts find no room, if they wait for that.
    slot: String,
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
            maintenances: store.read(|db| db.maintenances())?,
            zone,
            now,
            standstill: store.read(|db| nodes::standstill(db, stored, health, now))?,
            slot: store.read(|db| slot_wait(db, stored, now))?,
        })
    }

    fn time(&self, at: Timestamp) -> String {
        words::instant(at, &self.zone)
    }

    fn read<T>(&self, work: impl FnOnce(&mut Reader<'_>) -> Result<T>) -> Result<T> {
        self.store.read(work)
    }
}
