//! Jobs that wait for jobs.

mod costs;
mod following;
mod maintenance;
mod mending;
mod sets;
mod waiting;

use jiff::tz::TimeZone;
use tocsin_config::{JobsFile, Source};
use tocsin_engine::{AlertKind, Machine, Run, RunId};
use tocsin_runtime::{Health, Settings, read_verdict};
use tocsin_schedule::Occurrence;
use tocsin_store::RunFilter;

use crate::alerts::alerts;
use crate::world::{World, at, describe, name, short};

const ALERTS: &str = "notify = ['ops']\nnotifiers.ops.command = 'true'\n";

/// An hourly load, and a report at 05:00 that waits for it.
const NIGHT: &str = "
    jobs.load = { schedule = '0 * * * *', noop = true }
    jobs.report = { schedule = '0 5 * * *', after = ['load'], noop = true }";

fn world(now: &str, jobs: &str) -> World {
    let mut world = World::empty(now);
    world.load(jobs);
    world
}

fn on_both(now: &str, jobs: &str) -> [World; 2] {
    World::on_both(now, &Settings::new("here", 7)).map(|mut world| {
        world.load(jobs);
        world
    })
}

impl World {
    /// Makes `jobs` the jobs file, and lets it take effect.
    fn load(&mut self, jobs: &str) -> &mut Self {
        let (text, now) = (format!("{ALERTS}{jobs}"), self.simulation.now());
        let texts = vec![Source::inline("jobs", text)];
        let file = JobsFile::from_texts(texts, "/".as_ref(), &TimeZone::UTC, now, false);
        let file = file.expect("valid jobs");
        let loaded = (self.simulation).act(|pass| pass.load_file(&Default::default(), file));
        loaded.expect("they are loaded");
        self.settle()
    }

    /// Makes the passes that are due at once.
    fn settle(&mut self) -> &mut Self {
        (self.simulation.run_until(self.simulation.now())).expect("the store works");
        self
    }

    fn tell<T>(&mut self, job: &str, request: impl FnOnce(&mut Machine) -> T) -> &mut Self {
        let told = (self.simulation).act(|pass| pass.job(&name(job)).map(request));
        told.expect("the job exists");
        self.settle()
    }

    fn rerun(&mut self, job: &str, times: &[&str]) -> &mut Self {
        self.tell(job, |job| {
            (times.iter()).for_each(|time| _ = job.backfill(Occurrence::point(at(time))));
        })
    }

    fn try_again(&mut self, run: &str) -> &mut Self {
        let id: RunId = run.parse().expect("an id");
        (self.simulation.act(|pass| pass.retry(&id))).expect("it can be retried");
        self.settle()
    }

    /// Goes on to `end`, and the attempts that start at `time` fail.
    fn failing_at(&mut self, time: &str, end: &str) -> &mut Self {
        let before = at(time) - jiff::SignedDuration::from_secs(1);
        self.simulation.run_until(before).expect("the store works");
        self.fails(true).until(time).fails(false).until(end)
    }

    /// Oldest first.
    fn records(&self, job: &str) -> Vec<Run> {
        let filter = RunFilter {
            job: Some(name(job)),
            ..RunFilter::default()
        };
        let runs = (self.simulation.store()).read(|db| db.runs(&filter, usize::MAX));
        runs.expect("the store works").into_iter().rev().collect()
    }

    fn history_of(&self, job: &str) -> Vec<String> {
        self.records(job).iter().map(describe).collect()
    }

    fn began(&self, job: &str) -> Vec<String> {
        let starts = self.assignments.borrow();
        let own = starts.iter().filter(|it| it.1.id.run.job.as_str() == job);
        own.map(|it| short(it.0)).collect()
    }

    /// What the job's newest run waits for, as in `load 03:00 failed x1`.
    fn awaited(&self, job: &str) -> Vec<String> {
        let run = self.records(job).pop().expect("a run");
        let each = run.waiting_for.iter();
        each.map(|it| {
            format!(
                "{} {} {} x{}",
                it.job,
                short(it.scheduled_at),
                it.state,
                it.count
            )
        })
        .collect()
    }

    fn told(&self, kind: AlertKind) -> Vec<String> {
        let all = alerts(self).into_iter();
        all.filter(|it| it.kind == kind)
            .map(|it| it.summary)
            .collect()
    }

    /// The jobs that are failing, and those that are late with their causes.
    fn troubles(&self) -> Vec<String> {
        let now = self.simulation.now();
        let verdict =
            (self.simulation.store()).read(|db| read_verdict(db, &Health::Working, now, 100));
        let verdict = verdict.expect("the store works");
        let failing = verdict
            .failing
            .iter()
            .map(|it| format!("{} failing", it.job));
        let late = verdict
            .late
            .iter()
            .map(|it| format!("{} {}", it.job, it.cause));
        failing.chain(late).collect()
    }
}
