//! The real scheduler on a virtual clock.

#[cfg(feature = "testing")]
mod testing;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tocsin_engine::{
    Action, Assignment, AttemptId, Beat, Definition, Ending, JobName, Notice, Outcome, RunId,
    StepName, earlier, later,
};
use tocsin_store::Store;

use crate::inputs::{Held, Outputs};
use crate::{Error, Pass, Report, Scheduler, Settings};

/// What a pretend attempt does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    /// How long it runs, unless it times out or is stopped.
    pub takes: Duration,
    /// Whether it then fails.
    pub fails: bool,
    /// In a workflow, it gives a list of this many numbers. Otherwise it gives its item, if it has one.
    pub items: Option<u32>,
    /// Whether a command then exits with one of its `skip` statuses, if it has any and does not fail.
    pub skips: bool,
    /// What its step's `when` comes to. If unset, that is evaluated with the pretend outputs.
    pub verdict: Option<bool>,
}

/// The real scheduler and store, on a clock that jumps from one deadline to the next. Nothing is executed.
pub struct Simulation<F> {
    store: Store,
    settings: Settings,
    now: Timestamp,
    /// Unset while the server is off.
    server: Option<Server>,
    behave: F,
    awaited: Vec<(RunId, StepName)>,
    is_in_outage: bool,
    /// Results that have yet to be stored. They outlive a crash, as in a real server's spool.
    results: Vec<(AttemptId, Ending)>,
}

struct Server {
    scheduler: Scheduler,
    wake_at: Option<Timestamp>,
    outputs: Outputs,
    /// The inputs of the latest task, which the next one mostly shares.
    held: Held,
    /// Each running attempt, by the instant at which it will end.
    running: BTreeMap<(Timestamp, AttemptId), Ending>,
}

impl<F: FnMut(&Assignment, Timestamp) -> Behaviour> Simulation<F> {
    /// An empty store, with its server off. `behave` is told of each start, and decides what the attempt does.
    pub fn new(now: Timestamp, settings: Settings, behave: F) -> Result<Self, Error> {
        Ok(Self::on(Store::in_memory()?, now, settings, behave))
    }

    /// Like [`new`](Self::new), on a store of the caller's.
    pub fn on(store: Store, now: Timestamp, settings: Settings, behave: F) -> Self {
        Self {
            store,
            settings,
            now,
            server: None,
            behave,
            awaited: Vec::new(),
            is_in_outage: false,
            results: Vec::new(),
        }
    }

    /// The virtual time.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The store, for reading what happened.
    pub fn store(&self) -> &Store {
        &self.store
    }

    public_for_tests! {
        /// Does `work` now, starting the server first if it is off.
        pub fn act<T>(
            &mut self,
            work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error>,
        ) -> Result<T, Error> {
            self.collect_results();
            if self.is_in_outage {
                return Err(Error::Unavailable("the database is away".into()));
            }
            let server = match &mut self.server {
                Some(server) => server,
                off => {
                    let scheduler = Scheduler::join(self.store.clone(), &self.settings, self.now)?;
                    off.insert(Server {
                        scheduler,
                        wake_at: None,
                        outputs: Outputs::default(),
                        held: None,
                        running: BTreeMap::new(),
                    })
                }
            };
            for (id, ending) in self.results.drain(..) {
                server.scheduler.attempt_ended(id, ending);
            }
            let (value, mut report) = server.scheduler.pass(self.now, work)?;
            for assignment in report.assignments.iter_mut().filter(|it| it.task.is_some()) {
                let inputs;
                (inputs, server.held) = server.outputs.read(&self.store, assignment)?;
                if let Some(task) = &mut assignment.task {
                    std::sync::Arc::make_mut(task).inputs = inputs;
                }
            }
            server.act_on(&report, &mut self.behave);
            for notice in &report.notices {
                if let Notice::AwaitingApproval { run, step } = notice {
                    self.awaited.push((run.clone(), step.clone()));
                }
            }
            self.find_files(&report)?;
            Ok(value)
        }
    }

    public_for_tests! {
        /// Goes on to `at`, and does `work` before whatever falls due then.
        pub fn act_at<T>(
            &mut self,
            at: Timestamp,
            work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error>,
        ) -> Result<T, Error> {
            self.run_until(earlier(at, Duration::from_nanos(1)))?;
            self.now = self.now.max(at);
            self.act(work)
        }
    }

    /// Sets the pools, and adds `jobs`.
    pub fn define(
        &mut self,
        pools: &BTreeMap<String, NonZeroU32>,
        jobs: Jobs,
    ) -> Result<(), Error> {
        self.act(|pass| {
            pass.db().set_pools(pools)?;
            define(pass, jobs)
        })
    }

    /// Sets the maintenances that recur.
    pub fn define_maintenances(
        &mut self,
        all: &BTreeMap<String, tocsin_engine::MaintenanceTerms>,
    ) -> Result<(), Error> {
        self.act(|pass| Ok(pass.define_maintenances(&Default::default(), all)?))
    }

    /// Adds `jobs`, and queues those that run when a server starts.
    pub fn start_with(&mut self, jobs: Jobs) -> Result<(), Error> {
        self.act(|pass| define(pass, jobs).and_then(|()| pass.server_started()))
    }

    /// Goes on to `at`, where `job` gets a heartbeat before whatever falls due then.
    pub fn beat(&mut self, at: Timestamp, job: &JobName) -> Result<(), Error> {
        self.act_at(at, |pass| Ok(pass.job(job)?.beat(&Beat::default())?))
            .map(drop)
    }

    /// Approves a step that waits.
    pub fn approve(&mut self, run: &RunId, step: &StepName) -> Result<(), Error> {
        self.act(|pass| pass.approve(run, Some(step), "simulation", None))
            .map(drop)
    }

    /// The steps that have begun to wait for approval since this was last asked.
    pub fn take_awaited(&mut self) -> Vec<(RunId, StepName)> {
        std::mem::take(&mut self.awaited)
    }

    /// Pretends that every job that polls finds a file.
    fn find_files(&mut self, report: &Report) -> Result<(), Error> {
        if report.polls.is_empty() {
            return Ok(());
        }
        self.act(|pass| {
            report.polls.iter().try_for_each(|(name, job)| {
                let file = job.gate().map(|watch| watch.glob.as_str().into());
                pass.job(name).map(|machine| machine.polled(file))
            })
        })
    }

    /// Starts the server if it is off, and gives it one pass.
    pub fn wake(&mut self) -> Result<(), Error> {
        self.act(|_| Ok(()))
    }

    /// Moves the attempts that have ended by now to the results that wait.
    fn collect_results(&mut self) {
        while let Some(server) = &mut self.server
            && let Some(first) = server.running.first_entry()
            && first.key().0 <= self.now
        {
            let ((ended_at, id), mut ending) = first.remove_entry();
            ending.ended_at = Some(ended_at);
            self.results.push((id, ending));
        }
    }

    /// Turns the server off without warning. Its running attempts are lost.
    pub fn crash(&mut self) {
        if self.is_in_outage {
            self.collect_results();
        }
        self.server = None;
    }

    /// Lets time pass up to and including `end`.
    pub fn run_until(&mut self, end: Timestamp) -> Result<(), Error> {
        while self.step_until(end)? {}
        Ok(())
    }

    /// Goes to the next deadline and makes a pass. If there is none by `end`, goes there and returns `false`.
    pub fn step_until(&mut self, end: Timestamp) -> Result<bool, Error> {
        let deadline = self
            .server
            .as_ref()
            .and_then(Server::deadline)
            .filter(|&at| at <= end && !self.is_in_outage);
        self.now = self.now.max(deadline.unwrap_or(end));
        deadline.map_or(Ok(false), |_| self.wake().map(|()| true))
    }

    /// Sets the wall clock, either way, with no time passing for the running attempts.
    pub fn set_clock(&mut self, to: Timestamp) {
        let (from, step) = (self.now, self.now.duration_until(to));
        self.now = to;
        if let Some(server) = &mut self.server {
            // A store that fails is reported by the next pass.
            let _ = server.scheduler.clock_stepped(from, to);
            let running = std::mem::take(&mut server.running).into_iter();
            server.running = running
                .map(|((end, id), ending)| ((end.checked_add(step).unwrap_or(end), id), ending))
                .collect();
        }
    }
}

impl Server {
    fn deadline(&self) -> Option<Timestamp> {
        self.running
            .keys()
            .next()
            .map(|(end, _)| *end)
            .into_iter()
            .chain(self.wake_at)
            .min()
    }

    fn act_on(
        &mut self,
        report: &Report,
        behave: &mut impl FnMut(&Assignment, Timestamp) -> Behaviour,
    ) {
        self.wake_at = report.wake_at;
        for assignment in &report.assignments {
            let behaviour = behave(assignment, report.at);
            if assignment.condition().is_some() {
                let evaluate = || tocsin_worker::verdict(assignment, Default::default());
                let ending = Ending::of_verdict(behaviour.verdict.map_or_else(evaluate, Ok));
                self.running
                    .insert((report.at, assignment.id.clone()), ending);
                continue;
            }
            let (takes, outcome) = match assignment.timeout {
                Some(timeout) if behaviour.takes > timeout => (timeout, Outcome::TimedOut),
                _ if behaviour.fails => (behaviour.takes, Outcome::Failed),
                _ => (behaviour.takes, Outcome::Succeeded),
            };
            let mut ending = pretend_ending(outcome, assignment.action(), behaviour.skips);
            ending.output = assignment
                .task
                .as_ref()
                .filter(|_| !ending.is_skip)
                .and_then(|task| {
                    let list = behaviour.items.map(|count| Value::from_iter(0..count));
                    list.or_else(|| task.item_value().cloned()).map(Box::new)
                });
            self.running
                .insert((later(report.at, takes), assignment.id.clone()), ending);
        }
        for id in &report.stops {
            self.running.retain(|(_, running), _| running != id);
            self.running
                .insert((report.at, id.clone()), Ending::new(Outcome::Cancelled));
        }
    }
}

type Jobs = Vec<(JobName, Definition)>;

fn define(pass: &mut Pass<'_, '_>, jobs: Jobs) -> Result<(), Error> {
    (jobs.iter()).try_for_each(|(name, definition)| pass.define(name, definition).map(drop))
}

fn pretend_ending(outcome: Outcome, action: &Action, skips: bool) -> Ending {
    if let Action::Command(command) = action
        && let Some(codes) = &command.exit_codes
    {
        let mut others = (1..=u8::MAX).chain([0]);
        let code = match outcome {
            Outcome::Succeeded => (codes.skip.first().filter(|_| skips))
                .or(codes.success.first())
                .copied(),
            Outcome::Failed => others.find(|it| {
                [&codes.success, &codes.skip, &codes.fatal]
                    .iter()
                    .all(|set| !set.contains(it))
            }),
            _ => None,
        };
        if let Some(code) = code {
            return command.ending(code.into());
        }
    }
    let mut ending = Ending::new(outcome);
    ending.exit_code = match outcome {
        Outcome::Succeeded => Some(0),
        Outcome::Failed => Some(1),
        _ => None,
    };
    ending
}
