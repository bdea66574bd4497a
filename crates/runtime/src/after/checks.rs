//! Reading upstreams for the dependents that a pass holds.

mod maintenance;

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;
use tocsin_engine::{Awaited, Fate, Job, JobName, Obstacle, Period, Window};
use tocsin_store::{Error, StoredJob};

use crate::Pass;

/// One pass checks about this many pairs of a run and an upstream. The rest ask for the next.
const CHECKS_A_PASS: usize = 512;

/// Each job gets this many runs checked, however many jobs there are.
const LEAST_SHARE: usize = 2;

/// How many of an upstream's unsatisfied runs are counted for one run's record.
const MOST_COUNTED: usize = 32;

/// An upstream, as far as this pass can tell.
#[derive(Clone)]
enum Upstream {
    Stored(Rc<StoredJob>),
    /// It is being defined, or its occurrences are not kept yet. The next pass will know.
    Changing,
    Unreadable,
}

/// What a pass has read, since dependents of one job mostly ask the same.
#[derive(Default)]
struct Read {
    upstreams: BTreeMap<JobName, Upstream>,
    unsatisfied: BTreeMap<(JobName, Window), Vec<Awaited>>,
}

impl Pass<'_, '_> {
    pub(super) fn check_dependents(&mut self) -> Result<(), Error> {
        let wanted = self
            .jobs
            .iter()
            .filter(|(_, it)| it.machine.needs_upstreams());
        let names = Vec::from_iter(wanted.map(|(name, _)| name.clone()));
        let mut read = Read::default();
        for name in &names {
            self.follow_leader(name, &mut read)?;
            self.check_runs(name, CHECKS_A_PASS / names.len(), &mut read)?;
        }
        Ok(())
    }

    fn follow_leader(&mut self, name: &JobName, read: &mut Read) -> Result<(), Error> {
        let machine = &self.jobs[name].machine;
        let Some(leader) = (machine.job().leader().cloned()).filter(|_| machine.must_follow())
        else {
            return Ok(());
        };
        let earlier = match machine.earlier_leader() {
            Some(earlier) => self.db.listed_job(earlier)?,
            None => None,
        };
        let was_renamed = earlier.is_some_and(|it| it.state.renamed_to() == Some(&leader));
        let leader = self.upstream(&leader, read)?;
        if let Some(claimed) = self.jobs.get_mut(name) {
            if was_renamed {
                claimed.machine.leader_was_renamed();
            }
            claimed.machine.follow(match &leader {
                Upstream::Stored(it) => Some((&it.definition.job, &it.state)),
                Upstream::Changing | Upstream::Unreadable => None,
            });
        }
        Ok(())
    }

    fn check_runs(&mut self, name: &JobName, share: usize, read: &mut Read) -> Result<(), Error> {
        let machine = &self.jobs[name].machine;
        let job = machine.job().clone();
        let limit = (share / job.after.len().max(1)).max(LEAST_SHARE);
        for (number, period) in machine.runs_to_check(limit) {
            let since = self.jobs[name].machine.overdue_wait(number);
            let obstacles = self.obstacles(&job, period, since, read)?;
            let is_shared = self.db.is_shared();
            // The later ones wait too, so that they keep their order.
            let (Some(obstacles), Some(claimed)) = (obstacles, self.jobs.get_mut(name)) else {
                break;
            };
            claimed
                .machine
                .checked(number, period, obstacles, is_shared);
        }
        Ok(())
    }

    /// `None` if only the next pass can tell.
    fn obstacles(
        &mut self,
        job: &Job,
        period: Period,
        since: Option<Timestamp>,
        read: &mut Read,
    ) -> Result<Option<Vec<Obstacle>>, Error> {
        let mut obstacles = Vec::new();
        for (index, after) in job.awaited_jobs() {
            let name = &after.job;
            let (window, awaited) = match self.upstream(name, read)? {
                Upstream::Changing => return Ok(None),
                Upstream::Unreadable => {
                    let unknown =
                        Awaited::new(name.clone(), Fate::Unknown, 1, Window::at(period.due));
                    (Window::ALL, vec![unknown])
                }
                Upstream::Stored(it) => {
                    let window = period.window(job, after.rule, (&it.definition.job, &it.state));
                    let Some(window) = window else { continue };
                    let key = (name.clone(), window);
                    if !read.unsatisfied.contains_key(&key) {
                        let found = self.db.unsatisfied(&it, window, MOST_COUNTED)?;
                        read.unsatisfied.insert(key.clone(), found);
                    }
                    (window, read.unsatisfied[&key].clone())
                }
            };
            let obstacle = Obstacle {
                index,
                window,
                excuse: self.excuse_of(name, &awaited, since, read)?,
                awaited,
            };
            // Reruns that are asked for together must raise no alert about each other.
            let is_being_mended = self
                .jobs
                .get(name)
                .is_some_and(|it| it.machine.is_being_mended());
            if is_being_mended && obstacle.needs_mending() {
                return Ok(None);
            }
            obstacles.extend(Some(obstacle).filter(|it| !it.awaited.is_empty()));
        }
        Ok(Some(obstacles))
    }

    /// What this pass does to an upstream is not stored yet, and wakes the dependents afterwards.
    fn upstream(&mut self, name: &JobName, read: &mut Read) -> Result<Upstream, Error> {
        if let Some(known) = read.upstreams.get(name) {
            return Ok(known.clone());
        }
        let is_staged = match &self.load {
            Some(load) => !self.db.edits_of(load, [name])?.is_empty(),
            None => false,
        };
        let is_edited = self.jobs.get(name).is_some_and(|it| it.machine.is_edited());
        let upstream = match self.db.listed_job(name)? {
            _ if is_staged || is_edited => Upstream::Changing,
            None => Upstream::Unreadable,
            Some(it) if it.damage.is_some() || it.state.renamed_to().is_some() => {
                Upstream::Unreadable
            }
            Some(it) if it.state.is_awaited() => Upstream::Stored(Rc::new(it)),
            Some(_) => {
                self.newly_awaited.insert(name.clone());
                Upstream::Changing
            }
        };
        read.upstreams.insert(name.clone(), upstream.clone());
        Ok(upstream)
    }
}
