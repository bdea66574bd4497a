//! One transaction over the jobs that need a step.

mod save;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use tocsin_engine::{
    AttemptId, Ending, JobName, Machine, Moment, Refusal, Run, RunId, RunState, StepName,
};
use tocsin_store::{ClaimVersion, Definition, Error as StoreError, Load, Writer};

use crate::claims::Claimed;
use crate::effort::Effort;
use crate::large_runs::LargeRuns;
use crate::scheduler::{Definitions, Frequent};
use crate::{Error, Report};

/// One transaction over the jobs that need a step.
///
/// Several requests share a pass, so one that is refused must be refused before it changes anything.
pub struct Pass<'a, 'db> {
    pub(crate) db: &'a mut Writer<'db>,
    pub(crate) moment: Moment,
    pub(crate) trusted_now: Timestamp,
    pub(crate) listening_since: Timestamp,
    pub(crate) definitions: &'a Definitions,
    pub(crate) large_runs: &'a mut LargeRuns,
    pub(crate) jobs: BTreeMap<JobName, Box<Claimed>>,
    /// Attempts whose slots have yet to be given back.
    ended: Vec<AttemptId>,
    /// It has left no job due that it could have taken.
    pub(crate) has_all_due: bool,
    /// Another server was holding a pool that it wanted.
    pub(crate) is_contended: bool,
    /// It has started attempts, and left slots that another pass could fill.
    pub(crate) has_more_to_start: bool,
    /// It has dealt with a slice of the jobs that a maintenance concerns, and more may be left.
    pub(crate) goes_on: bool,
    pub(crate) maintenance: crate::maintenance::Known,
    /// Jobs may be waiting for a clock that was set back.
    pub(crate) doubts_clock: bool,
    /// The load that is in force, while some jobs have yet to follow it.
    pub(crate) load: Option<Load>,
    /// It has stored an idempotency key, and so deletes some that have expired.
    pub(crate) has_new_receipts: bool,
    /// Jobs that may have gained their first dependent.
    pub(crate) newly_awaited: BTreeSet<JobName>,
    pub(crate) effort: Effort,
    /// How many runs and files its requests have looked up.
    pub(crate) lookups: usize,
    pub(crate) report: Report,
    /// Of each job in the report.
    revisions: Vec<i64>,
}

impl<'a, 'db> Pass<'a, 'db> {
    pub(crate) fn new(
        db: &'a mut Writer<'db>,
        moment: Moment,
        trusted_now: Timestamp,
        listening_since: Timestamp,
        definitions: &'a Definitions,
        large_runs: &'a mut LargeRuns,
    ) -> Self {
        Self {
            db,
            moment,
            trusted_now,
            listening_since,
            definitions,
            large_runs,
            jobs: BTreeMap::new(),
            ended: Vec::new(),
            has_all_due: false,
            is_contended: false,
            has_more_to_start: false,
            goes_on: false,
            maintenance: Default::default(),
            doubts_clock: false,
            load: None,
            revisions: Vec::new(),
            has_new_receipts: false,
            newly_awaited: BTreeSet::new(),
            effort: Effort::default(),
            lookups: 0,
            report: Report {
                at: moment.now,
                ..Report::default()
            },
        }
    }

    /// The time of this pass.
    pub fn now(&self) -> Timestamp {
        self.moment.now
    }

    /// The time by which things expire. It stays behind while a jump of the clock is fresh.
    pub fn trusted_now(&self) -> Timestamp {
        self.trusted_now
    }

    /// The transaction. Definitions are in it at once; states and runs only when the pass ends.
    pub fn db(&mut self) -> &mut Writer<'db> {
        self.db
    }

    /// A job, to tell something to. It may be absent, as long as its runs wait for it.
    pub fn job(&mut self, name: &JobName) -> Result<&mut Machine, Error> {
        let machine = self.claim(name)?.map(|claimed| &mut claimed.machine);
        machine
            .filter(|machine| !machine.state().is_given_up())
            .ok_or_else(|| Error::UnknownJob(name.clone()))
    }

    /// A job that is not absent, to ask something of.
    pub fn defined_job(&mut self, name: &JobName) -> Result<&mut Machine, Error> {
        match self.claim(name)?.map(|claimed| &mut claimed.machine) {
            Some(machine) if machine.state().is_defined() => Ok(machine),
            Some(machine) if machine.state().absence().is_some() => {
                Err(Error::AbsentJob(name.clone()))
            }
            _ => Err(Error::UnknownJob(name.clone())),
        }
    }

    /// Removes an absent job, and cancels its runs. Returns how many were unfinished.
    pub fn forget(&mut self, name: &JobName) -> Result<usize, Error> {
        match self.claim(name)?.map(|claimed| &mut claimed.machine) {
            Some(machine) if machine.state().absence().is_some() => {
                machine.remove();
                Ok(machine.state().unfinished())
            }
            Some(machine) if machine.state().is_defined() => Err(Error::NotAbsent(name.clone())),
            _ => Err(Error::UnknownJob(name.clone())),
        }
    }

    /// A job's present revision; `None` if there is no such job, or it is absent or removed.
    pub fn revision(&mut self, name: &JobName) -> Result<Option<i64>, Error> {
        let claimed = self
            .claim(name)?
            .filter(|claimed| claimed.machine.state().is_defined());
        Ok(claimed.map(|claimed| claimed.revision))
    }

    /// Cancels a run, even one whose job has been removed.
    pub fn cancel(&mut self, id: &RunId) -> Result<(), Error> {
        Ok(self.job_of(id)?.cancel(id)?)
    }

    /// Approves `step`, or else the only step that waits, and returns its name. `value` becomes its output.
    pub fn approve(
        &mut self,
        id: &RunId,
        step: Option<&StepName>,
        by: &str,
        value: Option<serde_json::Value>,
    ) -> Result<StepName, Error> {
        Ok(self.job_of(id)?.approve(id, step, by, value)?)
    }

    /// Queues a failed or cancelled run again.
    pub fn retry(&mut self, id: &RunId) -> Result<(), Error> {
        self.retry_from(id, None)
    }

    /// Does [`retry`](Self::retry), and runs `from` and all after it again, even in a run that succeeded.
    pub fn retry_from(&mut self, id: &RunId, from: Option<&StepName>) -> Result<(), Error> {
        self.job_of(id)?;
        self.defined_job(&id.job)?.retry_from(id, from)?;
        self.follow_retry(id)
    }

    /// Adds a job, or changes its definition. Returns its new revision.
    pub fn define(&mut self, name: &JobName, definition: &Definition) -> Result<i64, Error> {
        if let Some(pool) = &definition.job.pool
            && !self.db.pools()?.contains_key(pool)
        {
            return Err(Error::UnknownPool(pool.clone()));
        }
        if let Some(names) = &definition.job.notify {
            self.require_notifiers(names.iter().map(String::as_str))?;
        }
        let mut definition = self.with_calendar(definition)?;
        if definition.origin == tocsin_engine::Origin::Api {
            self.link_upstreams(name, &mut definition)?;
            // A program may once have had a job of this name.
            self.db
                .set_owner(tocsin_store::Named::Job, name.as_str(), None)?;
            self.db.take_name_from_load(name)?;
        }
        Ok(self.store_definitions(&[(name, &definition)])?[0])
    }

    /// Does [`define`](Self::define) for different jobs, without looking at what their definitions name.
    pub(crate) fn store_definitions(
        &mut self,
        jobs: &[(&JobName, &Definition)],
    ) -> Result<Vec<i64>, StoreError> {
        let revisions = self.put_definitions(jobs)?;
        self.follow_definitions(jobs)?;
        Ok(revisions)
    }

    /// Does [`store_definitions`](Self::store_definitions), and changes no other job.
    pub(crate) fn put_definitions(
        &mut self,
        jobs: &[(&JobName, &Definition)],
    ) -> Result<Vec<i64>, StoreError> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let unreadable = self.claim_readable(jobs.iter().map(|it| it.0))?;
        let revisions = self.db.define_all(jobs)?;
        self.report.has_edits = true;
        // That mends them, unless their states are what is damaged.
        self.claim_all(&unreadable)?;
        for (&(name, definition), &revision) in jobs.iter().zip(&revisions) {
            let job = definition.job.clone();
            if let Some(claimed) = self.jobs.get_mut(name) {
                if unreadable.contains(name) {
                    claimed.machine.adopt_definition();
                }
                claimed.machine.redefine(job);
                claimed.revision = revision;
            } else if !unreadable.contains(name) {
                let mut machine = Machine::create(name.clone(), job, self.moment);
                machine.trust_clock_until(self.trusted_now);
                self.maintenance.tell(&mut machine);
                let claimed = Claimed::new(machine, revision, ClaimVersion::default());
                self.jobs.insert(name.clone(), claimed);
            }
        }
        Ok(revisions)
    }

    /// The job that a run belongs to, knowing of that run.
    pub(crate) fn job_of(&mut self, id: &RunId) -> Result<&mut Machine, Error> {
        self.lookups += 1;
        self.claim(&id.job)?;
        let claimed = self
            .jobs
            .get_mut(&id.job)
            .ok_or_else(|| Refusal::UnknownRun(id.clone()))?;
        if claimed.machine.run(id.number).is_some() {
            return Ok(&mut claimed.machine);
        }
        match self.db.run(id) {
            Ok(run) => run.into_iter().for_each(|run| claimed.machine.include(run)),
            Err(StoreError::Unreadable(_)) => {
                return Err(Error::Damaged(format!("run {id}"), "it cannot be changed"));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(&mut claimed.machine)
    }

    /// Takes the report that an attempt is over. Its [job](Self::claim_all) and [run](Self::claim_runs) must have been claimed.
    pub(crate) fn end_attempt(
        &mut self,
        id: &AttemptId,
        ending: &Ending,
    ) -> Result<(), StoreError> {
        self.ended.push(id.clone());
        let Some(Claimed { machine, .. }) = self.jobs.get_mut(&id.run.job).map(Box::as_mut) else {
            return Ok(());
        };
        if machine.is_running(id) {
            machine.attempt_ended(id, ending);
        } else if ending.has_result() {
            if machine.run(id.run.number).is_none() {
                match self.db.run(&id.run) {
                    Ok(Some(run)) => machine.include(run),
                    Ok(None) | Err(StoreError::Unreadable(_)) => return Ok(()),
                    Err(error) => return Err(error),
                }
            }
            let run = machine.run(id.run.number);
            let had_succeeded = run.is_some_and(|it| it.state() == RunState::Succeeded);
            machine.amend(id, ending);
            // The output of the attempt that ended the run may have been read already.
            if had_succeeded {
                return Ok(());
            }
        }
        // The engine stores the outputs of a workflow's tasks.
        let keeps_output = |run: &Run| run.steps.is_empty() && run.state() == RunState::Succeeded;
        match &ending.output {
            Some(output) if machine.run(id.run.number).is_some_and(keeps_output) => {
                self.db.put_run_output(&id.run, output)
            }
            _ => Ok(()),
        }
    }

    /// How many jobs have slots that are yet to be [given back](Self::free_slots).
    pub(crate) fn jobs_with_endings(&self) -> usize {
        HashSet::<_>::from_iter(self.ended.iter().map(|id| &id.run.job)).len()
    }

    /// Gives back the slots of the attempts that have ended, and says whether there were any.
    pub(crate) fn free_slots(&mut self) -> Result<bool, StoreError> {
        let ended = std::mem::take(&mut self.ended);
        self.db.free_slots(&ended)?;
        Ok(!ended.is_empty())
    }

    /// Deals with the occurrences of the `limit` jobs that have been due longest, of as many that have
    /// only just fallen due, of the `frequent` ones, and of every job that is already claimed.
    pub(crate) fn tick(&mut self, limit: usize, frequent: &Frequent) -> Result<(), StoreError> {
        let has = self.jobs.keys().collect();
        let (due, is_all) = self.db.claim_due(self.moment.now, limit, &has)?;
        self.has_all_due = is_all;
        self.admit_readable(due)?;
        if !is_all {
            let has = self.jobs.keys().collect();
            let newest = self.db.claim_newly_due(self.moment.now, limit, &has)?;
            self.admit_readable(newest)?;
            // Neither look finds a job that ties with a crowd.
            let tied = (frequent.due(self.moment.now)).filter(|&it| !self.jobs.contains_key(it));
            let tied = self.db.claim_if_free(tied)?;
            self.admit_readable(tied)?;
        }
        let mut machines: Vec<_> = self.jobs.values_mut().map(|it| &mut it.machine).collect();
        machines.sort_by_key(|it| (it.slices_taken(), Reverse(it.due_since())));
        machines.into_iter().for_each(|it| self.effort.tick(it));
        Ok(())
    }
}
