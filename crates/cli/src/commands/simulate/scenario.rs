//! Plays a jobs file through a stretch of time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_config::{Diagnostic, JobsFile};
use tocsin_engine::{Assignment, FirstRun, Job, Run, RunId, StepName, StepState, earlier, later};
use tocsin_runtime::{Behaviour, Error, Settings, Simulation};
use tocsin_store::RunFilter;

use super::limits::{self, Meter};
use super::script::Script;
use super::senders::Senders;
use crate::failure::Failure;

/// Fixed, so that jitter is the same in every simulation.
const SEED: u64 = 1;

/// The approvals that are on their way, by when they come.
type Approvals = BTreeSet<(Timestamp, RunId, StepName)>;

/// When the server is on, and what its attempts do.
pub(super) struct Scenario {
    /// In order. The server dies at the end of each but the last.
    uptimes: Vec<RangeInclusive<Timestamp>>,
    script: Script,
}

impl Scenario {
    /// The server is on at the start of `period`, even if an outage covers it.
    pub(super) fn new(
        period: RangeInclusive<Timestamp>,
        mut outages: Vec<Range<Timestamp>>,
        script: Script,
    ) -> Self {
        let (from, to) = period.into_inner();
        outages.retain(|outage| outage.end > from && outage.start <= to);
        outages.sort_by_key(|outage| outage.start);
        let mut uptimes = Vec::new();
        let mut start = from;
        for outage in outages {
            if start < outage.start || uptimes.is_empty() {
                uptimes.push(start..=just_before(outage.start).max(start));
            }
            start = start.max(outage.end);
        }
        if start <= to {
            uptimes.push(start..=to);
        }
        Self { uptimes, script }
    }

    /// Every run record, in the order of the scheduled times.
    pub(super) fn play(&self, file: JobsFile) -> Result<Vec<Run>, Failure> {
        limits::check_occurrences(&file, &self.uptimes)?;
        let Some(first) = self.uptimes.first() else {
            return Ok(Vec::new());
        };
        let from = *first.start();
        let mut senders = Senders::new(&file, &self.script, from);
        let meter = RefCell::new(Meter::default());
        let mut settings = Settings::new("simulation", SEED);
        // One server with every label stands for them all.
        settings.labels = (file
            .jobs
            .values()
            .flat_map(|it| it.job.labels().into_owned()))
        .collect();
        let mut simulation = Simulation::new(just_before(from), settings, |assignment, now| {
            meter.borrow_mut().count_attempt(assignment, now);
            self.script.of_assignment(assignment)
        })
        .map_err(broken)?;
        // A new job waits for what comes after its creation, and `from` itself must count.
        let jobs = file.jobs.into_iter().map(|(name, mut definition)| {
            // The whole history is the result.
            let keep = &mut Arc::make_mut(&mut definition.job).keep;
            (keep.runs, keep.age) = (u32::MAX, Duration::MAX);
            (name, definition)
        });
        let (early, rest) = jobs.partition(|(_, defined)| waits_for(&defined.job, from));
        (simulation.define_maintenances(&file.maintenance)).map_err(broken)?;
        simulation.define(&file.pools, early).map_err(broken)?;
        simulation.set_clock(from);
        simulation.start_with(rest).map_err(broken)?;
        let mut approvals = Approvals::new();
        for (index, uptime) in self.uptimes.iter().enumerate() {
            if index > 0 {
                simulation.crash();
                simulation.set_clock(*uptime.start());
                simulation.start_with(Vec::new()).map_err(broken)?;
            }
            loop {
                let report = senders.next_in(uptime);
                // A report at the very deadline is in time.
                let pause = report
                    .as_ref()
                    .map_or(*uptime.end(), |(at, _)| just_before(*at));
                while self
                    .step_until(pause, &mut simulation, &mut approvals)
                    .map_err(broken)?
                {
                    meter.borrow_mut().count_step(simulation.now())?;
                }
                let Some((at, name)) = report else { break };
                meter.borrow_mut().count_step(at)?;
                simulation.beat(at, &name).map_err(broken)?;
            }
        }
        let all =
            |db: &mut tocsin_store::Reader<'_>| db.runs(&RunFilter::default(), u32::MAX as usize);
        let mut runs = simulation
            .store()
            .read(all)
            .map_err(Error::from)
            .map_err(broken)?;
        runs.sort_by(|a, b| (a.scheduled_at, &a.id).cmp(&(b.scheduled_at, &b.id)));
        Ok(runs)
    }

    /// Does [`Simulation::step_until`], or gives an approval that comes first.
    ///
    /// An approver who finds the server down comes back when it starts.
    fn step_until(
        &self,
        end: Timestamp,
        simulation: &mut Simulation<impl FnMut(&Assignment, Timestamp) -> Behaviour>,
        approvals: &mut Approvals,
    ) -> Result<bool, Error> {
        for (run, step) in simulation.take_awaited() {
            let approver = self.script.of_step(&run.job, &step);
            if !approver.fails {
                approvals.insert((later(simulation.now(), approver.takes), run, step));
            }
        }
        let next = approvals
            .first()
            .map(|(at, ..)| *at)
            .filter(|&at| at <= end);
        if simulation.step_until(next.unwrap_or(end))? {
            return Ok(true);
        }
        let Some((at, run, step)) = next.and_then(|_| approvals.pop_first()) else {
            return Ok(false);
        };
        let takes = self.script.of_step(&run.job, &step).takes;
        let record = simulation.store().read(|db| db.run(&run))?;
        // The wait may have run out, and a retry of the run may have begun another.
        let is_awaited = record.iter().flat_map(|it| &it.steps).any(|it| {
            it.name == step
                && it.state == StepState::Waiting
                && it.started_at.is_some_and(|since| later(since, takes) <= at)
        });
        if is_awaited {
            simulation.approve(&run, &step)?;
        }
        Ok(true)
    }
}

fn just_before(at: Timestamp) -> Timestamp {
    earlier(at, Duration::from_nanos(1))
}

/// Whether the job, if it were created just before `at`, would first run at `at`.
fn waits_for(job: &Job, at: Timestamp) -> bool {
    let next = job
        .schedule
        .as_ref()
        .and_then(|schedule| schedule.next_after(just_before(at)));
    job.first_run == FirstRun::Wait && next.is_some_and(|next| next.is_point() && next.start == at)
}

fn broken(error: Error) -> Failure {
    Failure::Failed(Diagnostic::error(format!("the simulation failed: {error}")))
}
