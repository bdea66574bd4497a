//! Acting on the answer to a poll: starts, renewals and stops.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tocsin_api::workers::{Extension, Start, StopOrder, StopReason};
use tocsin_engine::{Assignment, Ending, JobName, Outcome, matches_glob};
use tocsin_worker::source::{Allowance, Order};
use tocsin_worker::{Deadlines, RunPermit, Stop, Uptime};

use super::{HttpSource, Phase, Running};
use crate::outbox::Outbox;

/// An attempt's right to run, which each contact extends.
pub(super) struct Permit {
    pub(super) run: RunPermit,
    allowance: Allowance,
}

fn deadlines(allowance: Allowance, contact: Uptime) -> Deadlines {
    Deadlines {
        stop: contact + allowance.stop,
        kill: contact + allowance.kill,
    }
}

impl HttpSource {
    /// Begins the attempts above `received`, and moves that on. A worker that is stopping takes none.
    pub(crate) fn begin(
        &self,
        outbox: &Arc<Outbox>,
        mut starts: Vec<Start>,
        received: &mut u64,
        contact: Uptime,
    ) {
        // Held throughout, so that an order to stop them all comes after these.
        let phase = self.phase.borrow();
        starts.retain(|it| it.number > *received && *phase != Phase::Stopping);
        let Some(last) = starts.iter().map(|it| it.number).max() else {
            return;
        };
        *received = last;
        (self.spool.iter()).for_each(|it| it.note(&outbox.worker, last));
        for start in starts {
            let number = start.number;
            let place = (self.spool.as_ref()).map(|it| it.place(&outbox.worker, number));
            outbox.open(number, place);
            match self.read(&start) {
                Ok(assignment) => self.assign(outbox, assignment, start, contact),
                Err(cause) => {
                    tracing::error!(number, "an attempt is not started: {cause}");
                    outbox.end(number, Ending::because(Outcome::Failed, cause));
                }
            }
        }
    }

    /// Whatever a server says, the worker keeps to its `--allow`.
    pub(super) fn allows(&self, job: &JobName) -> bool {
        let matches = |glob: &String| matches_glob(glob, job.as_str());
        (self.allow.as_ref()).is_none_or(|globs| globs.iter().any(matches))
    }

    /// The attempt, if this worker can and may carry it out.
    fn read(&self, start: &Start) -> Result<Assignment, String> {
        let written = (start.assignment.as_ref()).ok_or("its worker was given no assignment")?;
        let assignment =
            Assignment::from_portable(written, &self.cwd).map_err(|it| it.to_string())?;
        let job = &assignment.id.run.job;
        if !self.allows(job) {
            return Err(format!("its worker's --allow does not match `{job}`"));
        }
        // A job may have been renamed, and its name given to another.
        if self.running.borrow().contains_key(&assignment.id) {
            return Err("its worker still runs another attempt of the same id".into());
        }
        Ok(assignment)
    }

    fn assign(&self, outbox: &Arc<Outbox>, assignment: Assignment, start: Start, contact: Uptime) {
        let (id, task) = (&assignment.id, assignment.task.as_deref());
        let step = task.map(|task| task.step.as_str());
        let item = task.and_then(|task| Some(task.item.as_ref()?.1));
        tracing::info!(job = %id.run.job, run = %id.run, attempt = id.number, step, item, scheduled_at = %assignment.scheduled_at, "attempt started");
        let permit = start.stop_after.zip(start.kill_after).map(|(stop, kill)| {
            let (stop, kill) = (stop.0, kill.0);
            let allowance = Allowance { stop, kill };
            let run = RunPermit::new(deadlines(allowance, contact));
            Permit { run, allowance }
        });
        let shared = permit.as_ref().map(|it| it.run.clone());
        let running = Running {
            number: start.number,
            outbox: outbox.clone(),
            permit,
            inputs: self.inputs.share(&id.run, start.inputs),
            checkpoint: start.checkpoint_error.map_or(Ok(start.checkpoint), Err),
        };
        (self.running).send_modify(|it| _ = it.insert(id.clone(), running));
        self.orders.give(Order::Start {
            assignment: Arc::new(assignment),
            expires: shared.is_some(),
            permit: shared,
        });
    }

    /// Gives attempts longer allowances, from their next renewal on.
    pub(crate) fn lengthen(&self, extensions: &[Extension]) {
        let longer: HashMap<_, _> = extensions.iter().map(|it| (it.number, it)).collect();
        self.running.send_if_modified(|running| {
            for it in running.values_mut() {
                if let (Some(permit), Some(new)) = (&mut it.permit, longer.get(&it.number)) {
                    let (stop, kill) = (new.stop_after.0, new.kill_after.0);
                    permit.allowance = Allowance { stop, kill };
                }
            }
            false
        });
    }

    /// Stops the attempts in `stops`, and renews the others.
    pub(crate) fn heed(&self, stops: &[StopOrder], contact: Uptime) {
        let stops: HashMap<_, _> = stops.iter().map(|it| (it.number, it)).collect();
        for (id, running) in self.running.borrow().iter() {
            let stop = match stops.get(&running.number) {
                Some(it) if it.reason == StopReason::Cancelled => Stop::Gently(Outcome::Cancelled),
                Some(_) => Stop::Now(Outcome::Lost),
                None => {
                    let permits = running.permit.iter();
                    permits.for_each(|it| _ = it.run.extend(deadlines(it.allowance, contact)));
                    continue;
                }
            };
            self.orders.give(Order::Stop(id.clone(), stop));
        }
    }

    /// Stops the attempts that run now.
    pub(crate) fn stop_running(&self, stop: Stop) {
        for id in self.running.borrow().keys() {
            self.orders.give(Order::Stop(id.clone(), stop));
        }
    }

    /// The time until the first permit lapses.
    pub(crate) fn time_left(&self) -> Duration {
        let running = self.running.borrow();
        let left = (running.values()).filter_map(|it| Some(it.permit.as_ref()?.run.left()));
        left.filter(|it| !it.is_zero())
            .min()
            .unwrap_or(Duration::MAX)
    }
}
