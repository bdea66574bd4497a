//! A simulated server, with short ways to write times and read what happened.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{
    Assignment, Backoff, Job, JobName, JobState, Machine, Progress, Retry, Run, RunState,
};
use tocsin_runtime::{Behaviour, Settings, Simulation};
use tocsin_store::{Definition, Origin, RunFilter, Store, Work};
use tocsin_testing::Database;

/// `10:00`, `Tue 10:00:30` or a whole timestamp. The week is that of Monday 2 March 2026, in UTC.
pub(crate) fn at(text: &str) -> Timestamp {
    let (day, time) = text.split_once(' ').unwrap_or(("Mon", text));
    let days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    let date = 2 + days
        .iter()
        .position(|&name| name == day)
        .expect("a weekday");
    let in_week = format!("2026-03-{date:02}T{time}Z");
    text.parse().or_else(|_| in_week.parse()).expect("a time")
}

/// The reverse of [`at`].
pub(crate) fn short(time: Timestamp) -> String {
    if !(at("00:00")..=at("Sun 23:59:59")).contains(&time) {
        return time.to_string();
    }
    let text = time.strftime("%a %H:%M:%S%.f").to_string();
    text.strip_suffix(":00")
        .unwrap_or(&text)
        .trim_start_matches("Mon ")
        .to_owned()
}

pub(crate) fn span(text: &str) -> Duration {
    humantime::parse_duration(text).expect("a duration")
}

pub(crate) fn name(text: &str) -> JobName {
    text.parse().expect("a job's name")
}

/// A job on `schedule`, changed by `adjust`.
pub(crate) fn job(schedule: &str, adjust: impl FnOnce(&mut Job)) -> Job {
    let mut job = Job::default();
    job.schedule = (!schedule.is_empty()).then(|| schedule.parse().expect("a schedule"));
    adjust(&mut job);
    job
}

pub(crate) fn attempts(count: u32, backoff: &str) -> Option<Retry> {
    NonZeroU32::new(count).map(|count| Retry::Backoff(Backoff::fixed(count, span(backoff))))
}

pub(crate) fn definition(job: Job) -> Definition {
    Definition {
        origin: Origin::Api,
        spec: "{}".into(),
        inherited: String::new(),
        job: Arc::new(job),
    }
}

/// A run in a few words.
pub(crate) fn describe(run: &Run) -> String {
    match run.progress {
        Progress::Skipped(skip) => format!(
            "{} {} x{}",
            short(run.scheduled_at),
            skip.reason,
            skip.count
        ),
        _ => format!("{} {}", short(run.scheduled_at), run.state()),
    }
}

/// `step`, `step[item]`, or `step?` for its `when`.
pub(crate) fn task_name(assignment: &Assignment) -> String {
    let task = assignment.task.as_ref().expect("a task");
    match task.item {
        Some((_, item)) => format!("{}[{item}]", task.step),
        None if task.condition.is_some() => format!("{}?", task.step),
        None => task.step.to_string(),
    }
}

type Behave = Box<dyn FnMut(&Assignment, Timestamp) -> Behaviour>;

pub(crate) struct World {
    pub(crate) simulation: Simulation<Behave>,
    behaviour: Rc<RefCell<Behaviour>>,
    /// What tasks do in its place, by `step` or `step[item]`.
    pub(crate) tasks: Rc<RefCell<BTreeMap<String, Behaviour>>>,
    /// Jobs whose attempts succeed at once, whatever the others do.
    pub(crate) quick_jobs: Rc<RefCell<BTreeSet<JobName>>>,
    pub(crate) assignments: Rc<RefCell<Vec<(Timestamp, Assignment)>>>,
    _database: Option<Database>,
}

impl World {
    pub(crate) fn empty(now: &str) -> Self {
        Self::with_settings(now, Settings::new("here", 7))
    }

    pub(crate) fn with_settings(now: &str, settings: Settings) -> Self {
        Self::on(Database::if_chosen(), now, settings)
    }

    /// One on SQLite, and one on PostgreSQL.
    pub(crate) fn on_both(now: &str, settings: &Settings) -> [Self; 2] {
        [None, Some(Database::fresh())].map(|database| Self::on(database, now, settings.clone()))
    }

    /// What the store does during `act`: in all, and at most in one pass.
    pub(crate) fn work_of(&mut self, act: impl FnOnce(&mut Self)) -> (Work, Work) {
        let store = self.simulation.store().clone();
        let before = store.work();
        store.take_largest_write();
        act(self);
        (store.work() - before, store.take_largest_write())
    }

    fn on(database: Option<Database>, now: &str, settings: Settings) -> Self {
        let (behaviour, assignments) = (
            Rc::<RefCell<Behaviour>>::default(),
            Rc::<RefCell<Vec<_>>>::default(),
        );
        let (told, log) = (behaviour.clone(), assignments.clone());
        let tasks = Rc::<RefCell<BTreeMap<String, Behaviour>>>::default();
        let told_tasks = tasks.clone();
        let quick_jobs = Rc::<RefCell<BTreeSet<JobName>>>::default();
        let quick = quick_jobs.clone();
        let behave: Behave = Box::new(move |assignment, now| {
            log.borrow_mut().push((now, assignment.clone()));
            if quick.borrow().contains(&assignment.id.run.job) {
                return Behaviour::default();
            }
            let tasks = told_tasks.borrow();
            let own = assignment.task.as_ref().and_then(|task| {
                (tasks.get(&task_name(assignment))).or_else(|| tasks.get(task.step.as_str()))
            });
            own.copied().unwrap_or(*told.borrow())
        });
        let store = match &database {
            Some(database) => database.url().parse().and_then(Store::postgres),
            None => Store::in_memory(),
        };
        let simulation = Simulation::on(store.expect("a store"), at(now), settings, behave);
        Self {
            simulation,
            behaviour,
            tasks,
            quick_jobs,
            assignments,
            _database: database,
        }
    }

    /// A server with one job, called `job`, whose attempts succeed at once.
    pub(crate) fn with(now: &str, job: Job) -> Self {
        let mut world = Self::empty(now);
        world.define("job", job);
        world
    }

    /// Attempts that start from now on take this long.
    pub(crate) fn takes(&mut self, length: &str) -> &mut Self {
        self.behaviour.borrow_mut().takes = span(length);
        self
    }

    /// Attempts that start from now on fail, or succeed.
    pub(crate) fn fails(&mut self, fails: bool) -> &mut Self {
        self.behaviour.borrow_mut().fails = fails;
        self
    }

    /// Commands that start from now on have nothing to do.
    pub(crate) fn skips(&mut self) -> &mut Self {
        self.behaviour.borrow_mut().skips = true;
        self
    }

    pub(crate) fn define(&mut self, called: &str, job: Job) -> &mut Self {
        self.simulation
            .act(|pass| pass.define(&name(called), &definition(job)))
            .expect("the job is defined");
        self
    }

    pub(crate) fn ask<T>(&mut self, request: impl FnOnce(&mut Machine) -> T) -> T {
        self.simulation
            .act(|pass| pass.job(&name("job")).map(request))
            .expect("the job exists")
    }

    pub(crate) fn until(&mut self, end: &str) -> &mut Self {
        self.simulation.run_until(at(end)).expect("the store works");
        self
    }

    /// Kills the server now, and starts it again at `end`.
    pub(crate) fn down_until(&mut self, end: &str) -> &mut Self {
        self.simulation.crash();
        self.until(end).wake()
    }

    pub(crate) fn wake(&mut self) -> &mut Self {
        self.simulation.wake().expect("the store works");
        self
    }

    /// Sets the clock under the running server, which then looks at it.
    pub(crate) fn set_clock(&mut self, to: &str) -> &mut Self {
        self.simulation.set_clock(at(to));
        self.wake()
    }

    /// When each attempt started.
    pub(crate) fn starts(&self) -> Vec<String> {
        self.assignments
            .borrow()
            .iter()
            .map(|(now, _)| short(*now))
            .collect()
    }

    /// Every stored run, oldest first.
    pub(crate) fn runs(&self) -> Vec<Run> {
        let runs = self
            .simulation
            .store()
            .read(|db| db.runs(&RunFilter::default(), usize::MAX));
        runs.expect("the store works").into_iter().rev().collect()
    }

    pub(crate) fn runs_in(&self, state: RunState) -> Vec<Run> {
        let filter = RunFilter {
            state: Some(state),
            ..RunFilter::default()
        };
        self.simulation
            .store()
            .read(|db| db.runs(&filter, usize::MAX))
            .expect("the store works")
    }

    /// Every stored run in a few words, oldest first.
    pub(crate) fn history(&self) -> Vec<String> {
        self.runs().iter().map(describe).collect()
    }

    pub(crate) fn state(&mut self) -> JobState {
        self.ask(|machine| machine.state().clone())
    }
}
