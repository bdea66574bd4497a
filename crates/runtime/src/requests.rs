//! The requests that wait for a pass. One pass takes only as many as it has room for.

use std::collections::VecDeque;

use jiff::Timestamp;
use tocsin_schedule::Budget;
use tocsin_store::Error;

use crate::effort::STEPS;
use crate::handle::{Locks, Request};
use crate::{Pass, Report, Scheduler};

/// Their jobs are locked before it is known how many of them fit.
const REQUESTS_A_PASS: usize = 256;

/// A pass takes no further request once it has dealt with this many jobs, runs and files.
const RECORDS_A_PASS: usize = 1000;

#[derive(Default)]
pub(crate) struct Requests {
    waiting: VecDeque<Box<dyn Request>>,
    /// Those of the pass that is under way.
    applied: Vec<Box<dyn Request>>,
}

impl Requests {
    pub(crate) fn push(&mut self, request: Box<dyn Request>) {
        self.waiting.push_back(request);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Makes a pass with the first requests, which must then be [answered](Self::answer).
    pub(crate) fn pass(
        &mut self,
        scheduler: &mut Scheduler,
        now: Timestamp,
    ) -> Result<Report, Error> {
        let count = self.waiting.len().min(REQUESTS_A_PASS);
        let (mut jobs, mut is_shared) = (Vec::new(), true);
        for request in self.waiting.range(..count) {
            match request.locks() {
                Locks::Nothing => {}
                Locks::Job(name) => jobs.push(name.clone()),
                Locks::Everything => is_shared = false,
            }
        }
        let apply = |pass: &mut Pass<'_, '_>| self.apply(pass, count);
        if is_shared {
            scheduler.pass_on(now, &jobs, apply)
        } else {
            scheduler.pass(now, apply).map(|((), report)| report)
        }
    }

    fn apply(&mut self, pass: &mut Pass<'_, '_>, count: usize) -> Result<(), Error> {
        let meter = Budget::unlimited();
        for _ in 0..count {
            if (self.waiting.front()).map_or(Ok(false), |it| it.must_wait(pass))? {
                self.waiting.rotate_left(1);
            } else if let Some(mut request) = self.waiting.pop_front() {
                let done = request.apply(pass);
                self.applied.push(request);
                done?;
            }
            if is_full(pass, meter) {
                break;
            }
        }
        Ok(())
    }

    /// Answers the requests of the last pass. If that failed, none is left to wait for the database.
    pub(crate) fn answer(&mut self, commit: Result<(), &Error>) {
        if commit.is_err() {
            self.applied.extend(self.waiting.drain(..));
        }
        self.applied.drain(..).for_each(|it| it.answer(commit));
    }
}

/// Whether the requests so far, which began with `meter`, are enough for one pass.
fn is_full(pass: &Pass<'_, '_>, meter: Budget) -> bool {
    let jobs = pass.jobs.values();
    let changed: usize = jobs.map(|it| 1 + it.machine.changed_runs()).sum();
    changed + pass.lookups >= RECORDS_A_PASS || meter.used() >= STEPS
}
