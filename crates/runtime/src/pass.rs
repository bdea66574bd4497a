//! One transaction over the jobs that need a step.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{AttemptId, Ending, JobName, Machine, Moment, Refusal, RunId, later};
use tocsin_store::{Definition, Error as StoreError, Writer};

use crate::scheduler::Definitions;
use crate::{Error, JobUpdate, Report};

const UNREADABLE_PAUSE: Duration = Duration::from_secs(60);

/// One transaction over the jobs that need a step.
///
/// Several requests share a pass, so one that is refused must be refused before it changes anything.
pub struct Pass<'a, 'db> {
    pub(crate) db: &'a mut Writer<'db>,
    moment: Moment,
    listening_since: Timestamp,
    definitions: &'a Definitions,
    pub(crate) jobs: BTreeMap<JobName, Claimed>,
    pub(crate) report: Report,
}

pub(crate) struct Claimed {
    pub(crate) machine: Machine,
    revision: i64,
    version: i64,
}

impl<'a, 'db> Pass<'a, 'db> {
    pub(crate) fn new(
        db: &'a mut Writer<'db>,
        moment: Moment,
        listening_since: Timestamp,
        definitions: &'a Definitions,
    ) -> Self {
        Self {
            db,
            moment,
            listening_since,
            definitions,
            jobs: BTreeMap::new(),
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

    /// The transaction. Definitions are in it at once; states and runs only when the pass ends.
    pub fn db(&mut self) -> &mut Writer<'db> {
        self.db
    }

    /// A job, to ask something of.
    pub fn job(&mut self, name: &JobName) -> Result<&mut Machine, Error> {
        let machine = self.claim(name)?.map(|claimed| &mut claimed.machine);
        machine
            .filter(|machine| !machine.state().is_removed())
            .ok_or_else(|| Error::UnknownJob(name.clone()))
    }

    /// A job's present revision; `None` if there is no such job, or it was removed.
    pub fn revision(&mut self, name: &JobName) -> Result<Option<i64>, Error> {
        let claimed = self
            .claim(name)?
            .filter(|claimed| !claimed.machine.state().is_removed());
        Ok(claimed.map(|claimed| claimed.revision))
    }

    /// Cancels a run, even one whose job has been removed.
    pub fn cancel(&mut self, id: &RunId) -> Result<(), Error> {
        Ok(self.job_of(id)?.cancel(id)?)
    }

    /// Queues a failed or cancelled run again.
    pub fn retry(&mut self, id: &RunId) -> Result<(), Error> {
        self.job_of(id)?;
        Ok(self.job(&id.job)?.retry(id)?)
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
        let definition = self.with_calendar(definition)?;
        self.store_definition(name, &definition)
    }

    /// Does [`define`](Self::define) without looking at what the definition names.
    pub(crate) fn store_definition(
        &mut self,
        name: &JobName,
        definition: &Definition,
    ) -> Result<i64, Error> {
        self.claim(name)?;
        let revision = self.db.define(name, definition)?;
        let job = definition.job.clone();
        if let Some(claimed) = self.jobs.get_mut(name) {
            claimed.machine.redefine(job);
            claimed.revision = revision;
        } else {
            let machine = Machine::create(name.clone(), job, self.moment);
            self.jobs.insert(
                name.clone(),
                Claimed {
                    machine,
                    revision,
                    version: 0,
                },
            );
        }
        Ok(revision)
    }

    /// The job that a run belongs to, knowing of that run.
    fn job_of(&mut self, id: &RunId) -> Result<&mut Machine, Error> {
        self.claim(&id.job)?;
        let claimed = self
            .jobs
            .get_mut(&id.job)
            .ok_or_else(|| Refusal::UnknownRun(id.clone()))?;
        if let Some(run) = self.db.run(id)? {
            claimed.machine.include(run);
        }
        Ok(&mut claimed.machine)
    }

    fn claim(&mut self, name: &JobName) -> Result<Option<&mut Claimed>, StoreError> {
        if !self.jobs.contains_key(name) {
            let Some(claim) = self.db.claim(name)? else {
                return Ok(None);
            };
            let job = match self.definitions.get(name) {
                Some((revision, job)) if *revision == claim.revision => job.clone(),
                _ => match self.db.job(name)? {
                    Some(stored) => stored.definition.job,
                    None => return Err(StoreError::Unreadable("the job has no definition".into())),
                },
            };
            let mut machine =
                Machine::load(name.clone(), job, claim.state, claim.runs, self.moment);
            machine.listening_since(self.listening_since);
            self.jobs.insert(
                name.clone(),
                Claimed {
                    machine,
                    revision: claim.revision,
                    version: claim.version,
                },
            );
        }
        Ok(self.jobs.get_mut(name))
    }

    /// Claims a job for the scheduler's own work, which one damaged job must not stop.
    pub(crate) fn claim_readable(
        &mut self,
        name: &JobName,
    ) -> Result<Option<&mut Machine>, StoreError> {
        match self.claim(name).map(drop) {
            Err(StoreError::Unreadable(cause)) => {
                self.db
                    .postpone(name, later(self.moment.now, UNREADABLE_PAUSE))?;
                self.report.unreadable.push((name.clone(), cause));
            }
            result => result?,
        }
        Ok(self.jobs.get_mut(name).map(|claimed| &mut claimed.machine))
    }

    pub(crate) fn end_attempt(
        &mut self,
        id: &AttemptId,
        ending: &Ending,
    ) -> Result<(), StoreError> {
        if let Some(machine) = self.claim_readable(&id.run.job)? {
            machine.attempt_ended(id, ending);
        }
        self.db.free_place(id)
    }

    /// Deals with the occurrences of up to `limit` due jobs, and of every job that is already claimed.
    pub(crate) fn tick(&mut self, limit: usize) -> Result<(), StoreError> {
        for name in self.db.due_jobs(self.moment.now, limit)? {
            self.claim_readable(&name)?;
        }
        self.jobs
            .values_mut()
            .for_each(|claimed| claimed.machine.tick());
        Ok(())
    }

    /// Stores a job's step now and lets go of it, so that changing many jobs does not hold them all in memory.
    ///
    /// It is left out of [`Report::jobs`]. Whatever it has due is found like any other job's.
    pub(crate) fn put_away(&mut self, name: &JobName) -> Result<(), StoreError> {
        match self.jobs.remove_entry(name) {
            Some((name, claimed)) => self.store_step(name, claimed).map(drop),
            None => Ok(()),
        }
    }

    /// Stores every step. Returns the report, and the revision of each job in it.
    pub(crate) fn save(mut self) -> Result<(Report, Vec<i64>), StoreError> {
        let mut revisions = Vec::with_capacity(self.jobs.len());
        for (name, claimed) in std::mem::take(&mut self.jobs) {
            revisions.push(claimed.revision);
            let update = self.store_step(name, claimed)?;
            self.report.jobs.push(update);
        }
        let release_at = self.release_alerts()?;
        self.report.wake_at = self.db.next_wake()?.into_iter().chain(release_at).min();
        Ok((self.report, revisions))
    }

    fn store_step(&mut self, name: JobName, claimed: Claimed) -> Result<JobUpdate, StoreError> {
        let job = claimed.machine.job().clone();
        let step = claimed.machine.finish();
        self.db.save(&name, claimed.version, &step)?;
        self.raise_alerts_of(&name, &job, &step)?;
        if step.runs.iter().any(|run| run.state().is_finished()) {
            self.db.prune(&name, job.keep, &step.state, step.at)?;
        }
        if step.polls {
            self.report.polls.push((name.clone(), job.clone()));
        }
        self.report.stops.extend(step.stops);
        self.report.notices.extend(step.notices);
        Ok(JobUpdate {
            name,
            job,
            state: step.state,
        })
    }
}
