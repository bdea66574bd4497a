//! Metrics for Prometheus. Gauges are read when they are asked for, so an idle server does nothing.

use crate::verdict::{Figures, read_figures};
use jiff::Timestamp;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tocsin_api::NodeView;
use tocsin_store::{Error, Reader};

use super::nodes;
use super::status::MAX_LISTED;
use crate::Health;
use crate::service::{ErrorKind, Result, View, in_turn};

/// That of the exposition.
pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Prometheus keeps `job` for the name of the scrape.
const JOB: &str = "job_name";

impl View {
    /// The exposition. It is given even while the database fails, which is when it matters most.
    pub async fn metrics(&self) -> Result<String> {
        let (handle, store) = (self.service.handle.clone(), self.service.store.clone());
        in_turn(&self.service.readers, move || {
            let mut registry = Registry::with_prefix("tocsin");
            let (now, health) = (handle.now(), handle.health());
            let verdict = store.read(|db| {
                stored(db, now, &mut registry)?;
                read_figures(db, &health, now, MAX_LISTED)
            });
            let is_readable = verdict.is_ok();
            handle.metrics().register(&mut registry);
            let mut gauges = Gauges(&mut registry);
            let help = "Whether the database could be read for this scrape";
            gauges.one("database_up", help, u8::from(is_readable).into());
            let is_well = verdict.as_ref().is_ok_and(|it| it.verdict.ok);
            gauges.one("ok", "Whether all is well", u8::from(is_well).into());
            verdict
                .iter()
                .for_each(|verdict| gauges.of_verdict(verdict));
            let states = [
                ("working", health == Health::Working),
                ("failing", matches!(health, Health::Failing(_))),
                ("draining", health == Health::Draining),
                ("stopped", health == Health::Stopped),
            ];
            let states = states.map(|(state, holds)| (state, i64::from(holds)));
            let help = "1 for the state that this server's scheduler is in";
            gauges.by("state", "scheduler_state", help, states);
            let version = [(env!("CARGO_PKG_VERSION"), 1)];
            gauges.by("version", "build_info", "Always 1", version);

            let mut text = String::new();
            encode(&mut text, &registry)
                .map_err(|error| ErrorKind::Internal.because(error.to_string()))?;
            Ok(text)
        })
        .await
    }
}

/// What is true of the whole installation.
fn stored(db: &mut Reader<'_>, now: Timestamp, registry: &mut Registry) -> Result<(), Error> {
    let (jobs, pools, runs) = (
        db.job_gauges()?,
        db.pool_gauges()?,
        db.unfinished_by_state()?,
    );
    let (running, next_wake) = (db.running_attempts()?, db.next_wake()?);
    let nodes = db.nodes()?;
    let (takers, workers) = (db.takers(now)?, nodes::workers(db, now)?);
    let groups = db.label_groups(&takers)?;
    let age = |since: Option<Timestamp>| {
        since.map_or(0.0, |since| {
            since.duration_until(now).as_secs_f64().max(0.0)
        })
    };
    let mut gauges = Gauges(registry);

    let help = "How long the most overdue job has waited for the scheduler";
    gauges.one("scheduler_lag_seconds", help, age(next_wake));
    let runs = runs
        .iter()
        .map(|(state, count)| (state, count.cast_signed()));
    gauges.by("state", "unfinished_runs", "Runs that have not ended", runs);
    let help = "How long the first in line has waited for a place";
    let longest = jobs.iter().filter_map(|job| job.ready_since).min();
    gauges.one("queue_wait_seconds", help, age(longest));
    gauges.one("running_attempts", "Attempts under way", running as f64);

    let sizes = pools.iter().map(|pool| (&pool.name, pool.size.into()));
    gauges.by("pool", "pool_size", "A pool's limit", sizes);
    let used = pools.iter().map(|pool| (&pool.name, pool.running.into()));
    gauges.by("pool", "pool_running", "Attempts under way in a pool", used);

    let help = "Servers that hold a lease, and are not draining";
    let active = nodes.iter().filter(|node| !node.draining);
    gauges.one("servers", help, active.count() as f64);
    gauges.of_workers(&workers);
    let stranded = groups.iter().filter(|group| group.lack.is_some());
    let stranded: usize = stranded.map(|group| group.jobs).sum();
    let help = "Enabled jobs that no server or worker can take";
    gauges.one("stranded_jobs", help, stranded as f64);

    gauges.one("jobs", "Jobs that are defined", jobs.len() as f64);
    let successes = jobs.iter().map(|job| {
        let at = job.last_success.unwrap_or(Timestamp::UNIX_EPOCH);
        (&job.name, at.as_second())
    });
    let help = "When a run last succeeded; 0 if none has";
    gauges.by(JOB, "job_last_success_timestamp_seconds", help, successes);
    let failing = jobs.iter().filter(|job| job.failures > 0);
    let failures = failing.map(|job| (&job.name, job.failures.cast_signed()));
    let help = "Runs that have failed since the last success, for jobs that have any";
    gauges.by(JOB, "job_consecutive_failures", help, failures);
    Ok(())
}

struct Gauges<'a>(&'a mut Registry);

impl Gauges<'_> {
    fn of_verdict(
        &mut self,
        Figures {
            verdict,
            failing,
            late,
        }: &Figures,
    ) {
        self.one(
            "failing_jobs",
            "Jobs with an open failure",
            verdict.failing_jobs as f64,
        );
        self.one(
            "late_jobs",
            "Jobs whose work is not being done",
            verdict.late_jobs as f64,
        );
        let active = verdict.maintenance.len() as f64;
        self.one(
            "active_maintenances",
            "Maintenances that have a window open",
            active,
        );
        let open = failing.iter().map(|(job, open)| (job, open.cast_signed()));
        self.by(
            JOB,
            "job_open_failures",
            "Failures that are neither mended nor acknowledged",
            open,
        );
        let late = late.iter().map(|job| (job, 1));
        self.by(JOB, "job_late", "1 for each job that is late", late);
    }

    fn of_workers(&mut self, workers: &[NodeView]) {
        let in_state = |state| workers.iter().filter(move |it| it.state() == state);
        let states = ["active", "draining", "silent"];
        let counts = states.map(|state| (state, in_state(state).count() as i64));
        self.by("state", "workers", "Workers that have not left", counts);
        let slots = in_state("active").filter_map(|it| Some(it.worker.as_ref()?.max_running));
        let help = "How many attempts the active workers can run at once";
        self.one("worker_slots", help, slots.sum::<usize>() as f64);
        let running: usize = workers.iter().map(|it| it.running).sum();
        let help = "Attempts under way on workers";
        self.one("worker_running_attempts", help, running as f64);
    }

    fn one(&mut self, name: &str, help: &str, value: f64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    fn by(
        &mut self,
        label: &'static str,
        name: &str,
        help: &str,
        values: impl IntoIterator<Item = (impl ToString, i64)>,
    ) {
        let family = Family::<[(&'static str, String); 1], Gauge>::default();
        for (word, value) in values {
            let labels = [(label, word.to_string())];
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }
}
