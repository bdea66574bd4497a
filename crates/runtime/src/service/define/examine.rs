//! Everything that can be wrong with a definition, found at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use tocsin_config::{
    DraftJob, Fault, JobContext, draft_job, has_too_many_steps, nearest, script_errors,
    upstream_pointer,
};
use tocsin_engine::WorkingDays;
use tocsin_engine::secrecy::hidden_at;
use tocsin_store::{Store, StoredJob};

use crate::Error;
use crate::after::{faulty_upstreams, give_leaders_times};
use crate::service::jobs::{self, Secrets};
use crate::service::{Result, Service};

const HIDDEN: &str = "expected a secret, found the `***` that hides one; read the job as an administrator, or write the secret again";

/// What a definition is judged against.
pub(super) struct Examiner {
    context: JobContext,
    store: Store,
    /// The table that it replaces, or an empty one.
    pub(super) old: Value,
    pools: BTreeSet<String>,
    notifiers: BTreeSet<String>,
    calendars: BTreeMap<String, Arc<WorkingDays>>,
    /// Whether there are servers, and all leave their jobs to workers.
    is_for_workers: bool,
    /// The zone of the schedule that it replaces.
    old_zone: Option<jiff::tz::TimeZone>,
}

impl Examiner {
    pub(super) async fn new(
        service: &Service,
        name: &str,
        old: Option<&StoredJob>,
    ) -> Result<Self> {
        let (pools, notifiers, calendars, nodes) = service
            .read(|db| Ok((db.pools()?, db.notifiers()?, db.calendars()?, db.nodes()?)))
            .await?;
        let table = old.map(|old| jobs::spec(old, Secrets::Shown)).transpose()?;
        let schedule = old.and_then(|old| old.definition.job.schedule.as_ref());
        Ok(Self {
            context: JobContext {
                name: name.into(),
                base_dir: service.base_dir.clone(),
                host_zone: service.host_zone.clone(),
                zone: None,
                now: service.now(),
                refuse_past: true,
            },
            store: service.store.clone(),
            old: table.unwrap_or_default().into(),
            pools: pools.into_keys().collect(),
            notifiers: notifiers.into_keys().collect(),
            calendars,
            is_for_workers: !nodes.is_empty() && nodes.iter().all(|it| it.runs_nothing()),
            old_zone: schedule.map(|schedule| schedule.zone().clone()),
        })
    }

    /// Whether `table` has these keys as the old one has them.
    pub(super) fn leaves_alone(&self, table: &Value, keys: &[&str]) -> bool {
        keys.iter().all(|key| table.get(key) == self.old.get(key))
    }

    /// Reads `table`, and compiles its scripts. It blocks.
    pub(super) fn examine(&self, table: &Value) -> DraftJob {
        let mut draft = self.examine_keys(table);
        let (folder, compile) = (&self.context.base_dir, &tocsin_worker::syntax_error);
        draft
            .errors
            .extend(script_errors(table, folder, self.is_for_workers, compile));
        draft
    }

    pub(super) fn examine_keys(&self, table: &Value) -> DraftJob {
        let mut context = self.context.clone();
        // A schedule that is left alone keeps the zone that it was saved in, and may have ended since.
        if let Some(zone) = &self.old_zone
            && self.leaves_alone(table, &["schedule", "timezone", "dialect"])
        {
            (context.host_zone, context.refuse_past) = (zone.clone(), false);
        }
        let mut draft = draft_job(table, &context);
        let DraftJob { job, errors, .. } = &mut draft;
        let mut refuse = |pointer: &str, message: &str, near: Option<&str>| {
            let mut fault = Fault::at_pointer(pointer, table, message.into());
            fault.help = near.map(|near| format!("did you mean `{near}`?"));
            errors.push(fault);
        };
        if let Some(pool) = job.pool.as_ref().filter(|it| !self.pools.contains(*it)) {
            let near = nearest(pool, self.pools.iter().map(String::as_str));
            refuse("/pool", &Error::UnknownPool(pool.clone()).to_string(), near);
        }
        if let Some(name) = job
            .notify
            .iter()
            .flatten()
            .find(|it| !self.notifiers.contains(*it))
        {
            let near = nearest(name, self.notifiers.iter().map(String::as_str));
            refuse(
                "/notify",
                &Error::UnknownNotifier(name.clone()).to_string(),
                near,
            );
        }
        if let Some(holidays) = &mut job.holidays {
            let name = &holidays.calendar;
            holidays.days = self.calendars.get(name).cloned();
            if holidays.days.is_none() {
                let near = nearest(name, self.calendars.keys().map(String::as_str));
                let error = Error::UnknownCalendar(name.clone());
                refuse("/holidays/calendar", &error.to_string(), near);
            }
        }
        if !job.after.is_empty() {
            let faults = self.store.read(|db| {
                give_leaders_times(db, job)?;
                faulty_upstreams(db, &context.name, job)
            });
            // The pass looks again, and reports a database that fails.
            for fault in faults.unwrap_or_default() {
                let near = fault.near.as_ref().map(|it| it.as_str());
                refuse(&upstream_pointer(table, fault.index), &fault.message, near);
            }
        }
        if table.get("renamed_from").is_some() {
            refuse(
                "/renamed_from",
                "`renamed_from` applies only in a jobs file",
                None,
            );
        }
        if !has_too_many_steps(table)
            && let Some(pointer) = hidden_at(table, &self.old, &job.secrets)
        {
            refuse(&pointer, HIDDEN, None);
        }
        draft
    }
}
