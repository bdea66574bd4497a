//! Bringing jobs into a pass.

use std::collections::BTreeSet;
use std::time::Duration;

use tocsin_engine::{JobName, Machine, Run, RunId, later};
use tocsin_store::{ClaimVersion, Claims, Error, Writer};

use crate::Pass;
use crate::large_runs::LargeRuns;

const UNREADABLE_PAUSE: Duration = Duration::from_secs(60);

/// A job that a pass holds.
pub(crate) struct Claimed {
    pub(crate) machine: Machine,
    pub(crate) revision: i64,
    pub(crate) claim_version: ClaimVersion,
    /// Its pool is full, so no other server could start it either.
    pub(crate) waits_for_pool: bool,
}

impl Claimed {
    /// Boxed, because a machine is large and a pass moves it about.
    pub(crate) fn new(machine: Machine, revision: i64, claim_version: ClaimVersion) -> Box<Self> {
        Box::new(Self {
            machine,
            revision,
            claim_version,
            waits_for_pool: false,
        })
    }

    /// Gives the machine a run as a claim would have brought it, unless it has that or it cannot be read.
    pub(crate) fn include(
        &mut self,
        db: &mut Writer<'_>,
        large_runs: &mut LargeRuns,
        mut run: Run,
    ) -> Result<(), Error> {
        if self.machine.run(run.id.number).is_none() {
            match large_runs.complete(db, &mut run) {
                Ok(()) => self.machine.include(run),
                Err(Error::Unreadable(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Does what the machine needs for its grouped runs before it finishes.
    pub(crate) fn settle_groups(
        &mut self,
        db: &mut Writer<'_>,
        large_runs: &mut LargeRuns,
        name: &JobName,
    ) -> Result<(), Error> {
        for group in self.machine.wanted_groups() {
            for run in db.runs_of_group(name, group)? {
                self.include(db, large_runs, run)?;
            }
        }
        // A server of format 2 would not find its run in a group.
        if db.is_shared() && self.machine.begins_to_group() && db.runs_on_format_2(name)? {
            self.machine.put_off_grouping();
        }
        Ok(())
    }
}

impl Pass<'_, '_> {
    /// Claims a job for a request. A shared pass has [claimed](Self::claim_all) it already.
    pub(crate) fn claim(&mut self, name: &JobName) -> Result<Option<&mut Claimed>, Error> {
        if !self.jobs.contains_key(name) {
            self.edit_first([name])?;
        }
        if !self.jobs.contains_key(name) {
            let claims = self.db.claim(&[name].into())?;
            if let Some((_, error)) = self.admit(claims)?.pop() {
                return Err(error);
            }
        }
        Ok(self.jobs.get_mut(name).map(Box::as_mut))
    }

    /// Claims jobs for the scheduler's own work, waiting for any that another server holds.
    ///
    /// A shared pass may do this only once, before it holds any job.
    pub(crate) fn claim_all<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<(), Error> {
        let claims = self.claim_named(names)?;
        self.admit_or_postpone(claims)
    }

    /// Like [`claim_all`](Self::claim_all), but only names the jobs that cannot be read.
    pub(crate) fn claim_readable<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<BTreeSet<JobName>, Error> {
        let claims = self.claim_named(names)?;
        let failures = self.admit(claims)?.into_iter();
        let unreadable = failures.map(|(name, error)| match error {
            Error::Unreadable(_) => Ok(name),
            error => Err(error),
        });
        unreadable.collect()
    }

    fn claim_named<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<Claims, Error> {
        let names = names.into_iter();
        let mut wanted: BTreeSet<_> = names.filter(|&it| !self.jobs.contains_key(it)).collect();
        if self.load.is_some() {
            self.edit_first(wanted.iter().copied())?;
            wanted.retain(|&name| !self.jobs.contains_key(name));
        }
        self.db.claim(&wanted)
    }

    /// Admits the jobs that were found due or waiting, but for those that a load has yet to change.
    pub(crate) fn admit_readable(&mut self, mut claims: Claims) -> Result<(), Error> {
        self.edit_claims(&mut claims)?;
        self.admit_or_postpone(claims)
    }

    /// Gives claimed jobs those of these runs that their claims did not bring.
    pub(crate) fn claim_runs<'n>(
        &mut self,
        ids: impl Iterator<Item = &'n RunId>,
    ) -> Result<(), Error> {
        let is_lacking =
            |id: &&RunId| (self.jobs.get(&id.job)).is_some_and(|it| it.machine.may_lack(id.number));
        let ids: BTreeSet<_> = ids.filter(is_lacking).collect();
        if ids.is_empty() {
            return Ok(());
        }
        for run in self.db.named_runs(ids)? {
            if let Some(claimed) = self.jobs.get_mut(&run.job) {
                claimed.include(self.db, self.large_runs, run)?;
            }
        }
        Ok(())
    }

    /// Does [`admit`](Self::admit) for the scheduler's own work, which one damaged job must not stop.
    fn admit_or_postpone(&mut self, claims: Claims) -> Result<(), Error> {
        for (name, error) in self.admit(claims)? {
            let Error::Unreadable(cause) = error else {
                return Err(error);
            };
            self.db
                .postpone(&name, later(self.now(), UNREADABLE_PAUSE), &cause)?;
            self.report.unreadable.push((name, cause));
        }
        Ok(())
    }

    /// Gives each claim its definition and its machine. Returns the jobs that could not be read.
    fn admit(&mut self, claims: Claims) -> Result<Vec<(JobName, Error)>, Error> {
        let definitions = self.definitions;
        let cached = |name: &JobName, revision| {
            let (cached, job) = definitions.get(name)?;
            (*cached == revision).then(|| job.clone())
        };
        let uncached = claims.iter().filter(|(name, claim)| {
            (claim.as_ref()).is_ok_and(|claim| cached(name, claim.revision).is_none())
        });
        let mut read = self.db.definitions(uncached.map(|(name, _)| name))?;

        let mut unreadable = Vec::new();
        for (name, claim) in claims {
            let claimed = claim.and_then(|mut claim| {
                let job = (cached(&name, claim.revision).map(Ok))
                    .or_else(|| read.remove(&name))
                    .ok_or_else(|| Error::Unreadable("the job has no definition".into()))??;
                for run in &mut claim.runs {
                    self.large_runs.complete(self.db, run)?;
                }
                let mut machine =
                    Machine::load(name.clone(), job, claim.state, claim.runs, self.moment);
                machine.listening_since(self.listening_since);
                machine.trust_clock_until(self.trusted_now);
                self.maintenance.tell(&mut machine);
                self.tell_first_awaited(&name, &mut machine)?;
                let mut claimed = Claimed::new(machine, claim.revision, claim.claim_version);
                claimed.load_fallen_due(self.db, self.large_runs, &name)?;
                Ok(claimed)
            });
            match claimed {
                Ok(claimed) => drop(self.jobs.insert(name, claimed)),
                Err(error) => unreadable.push((name, error)),
            }
        }
        Ok(unreadable)
    }
}
