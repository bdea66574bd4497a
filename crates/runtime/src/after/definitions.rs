//! What `after` asks of definitions. A file's jobs name only each other, and are checked as it is read.
//! A job from the API may name any, so it is checked here, and kept up to date with them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;
use tocsin_config::{loop_of_jobs, nearest, upstream_pointer};
use tocsin_engine::{Job, JobName};
use tocsin_store::{Definition, Error as StoreError, JobSearch, Reader, StoredJob};

use crate::{Error, Pass};

/// A suggestion is looked for among this many names.
const MOST_COMPARED: usize = 10_000;

/// An entry of `after` that cannot stand.
pub(crate) struct FaultyUpstream {
    pub(crate) index: usize,
    pub(crate) message: String,
    /// The name that was probably meant.
    pub(crate) near: Option<JobName>,
}

/// The entries of the `after` of a job called `name` that name no job, or close a loop.
pub(crate) fn faulty_upstreams(
    db: &mut Reader<'_>,
    name: &str,
    job: &Job,
) -> Result<Vec<FaultyUpstream>, StoreError> {
    let (mut faults, mut seen, mut names) = (Vec::new(), BTreeMap::new(), None);
    for (index, upstream) in job.after.iter().map(|it| &it.job).enumerate() {
        let (message, near) = match db.listed_job(upstream)? {
            Some(stored) if stored.state.is_defined() => {
                match way_back(db, upstream, name, &mut seen)? {
                    Some(way) => (loop_of_jobs(name, &way), None),
                    None => continue,
                }
            }
            // The validator has refused that.
            _ if upstream.as_str() == name => continue,
            stored => {
                let names = match &names {
                    Some(names) => names,
                    None => {
                        &*names.insert(db.search_jobs(&JobSearch::default(), 0, MOST_COMPARED)?)
                    }
                };
                let others = names.iter().map(JobName::as_str).filter(|&it| it != name);
                let near = || nearest(upstream.as_str(), others)?.parse().ok();
                let renamed = stored.and_then(|it| it.state.renamed_to().cloned());
                (format!("unknown job `{upstream}`"), renamed.or_else(near))
            }
        };
        faults.push(FaultyUpstream {
            index,
            message,
            near,
        });
    }
    Ok(faults)
}

/// The jobs through which `from` waits for `name`, if it does. `seen` has the job that led to each.
fn way_back(
    db: &mut Reader<'_>,
    from: &JobName,
    name: &str,
    seen: &mut BTreeMap<JobName, Option<JobName>>,
) -> Result<Option<Vec<JobName>>, StoreError> {
    seen.insert(from.clone(), None);
    let mut queue = VecDeque::from([from.clone()]);
    while let Some(job) = queue.pop_front() {
        for upstream in db.upstreams(&job)? {
            if upstream.as_str() == name {
                let way = std::iter::successors(Some(job), |it| seen[it].clone());
                return Ok(Some(Vec::from_iter(way).into_iter().rev().collect()));
            } else if !seen.contains_key(&upstream) {
                seen.insert(upstream.clone(), Some(job.clone()));
                queue.push_back(upstream);
            }
        }
    }
    Ok(None)
}

/// Gives a job without a schedule that of its leader, as it is stored.
pub(crate) fn give_leaders_times(db: &mut Reader<'_>, job: &mut Job) -> Result<(), StoreError> {
    if let Some(leader) = job.leader()
        && let Some(leader) = db.listed_job(leader)?.filter(|it| it.damage.is_none())
    {
        job.follow(&leader.definition.job);
    }
    Ok(())
}

impl Pass<'_, '_> {
    /// Checks the `after` of a definition from the API, and gives it its leader's times.
    pub(crate) fn link_upstreams(
        &mut self,
        name: &JobName,
        definition: &mut Definition,
    ) -> Result<(), Error> {
        if definition.job.after.is_empty() {
            return Ok(());
        }
        // A load or a request in this pass may be taking them away.
        for (index, upstream) in definition.job.after.iter().map(|it| &it.job).enumerate() {
            self.edit_first([upstream])?;
            if (self.jobs.get(upstream)).is_some_and(|it| !it.machine.state().is_defined()) {
                return Err(Error::FaultyUpstream(
                    index,
                    format!("unknown job `{upstream}`"),
                ));
            }
        }
        if let Some(fault) = faulty_upstreams(self.db, name.as_str(), &definition.job)?.pop() {
            return Err(Error::FaultyUpstream(fault.index, fault.message));
        }
        Ok(give_leaders_times(
            self.db,
            Arc::make_mut(&mut definition.job),
        )?)
    }

    /// Refuses if other jobs wait for one that is about to be removed.
    pub(crate) fn refuse_if_awaited(&mut self, name: &JobName) -> Result<(), Error> {
        const NAMED: usize = 4;
        let mut dependents = self.db.dependents(name, None, NAMED)?;
        dependents
            .retain(|it| (self.jobs.get(it)).is_none_or(|it| it.machine.state().is_defined()));
        match dependents.into_iter().next() {
            Some(dependent) => Err(Error::Awaited(name.clone(), dependent)),
            None => Ok(()),
        }
    }

    /// Notes the upstreams among and of jobs that have just been defined, and passes their times on.
    pub(crate) fn follow_definitions(
        &mut self,
        jobs: &[(&JobName, &Definition)],
    ) -> Result<(), StoreError> {
        let named = jobs.iter().flat_map(|it| &it.1.job.after);
        self.newly_awaited.extend(named.map(|it| it.job.clone()));
        let mut leaders = self.db.awaited_among(jobs.iter().map(|it| it.0))?;
        self.newly_awaited.extend(leaders.iter().cloned());
        while let Some(leader) = leaders.pop_first() {
            let mut followers = Vec::new();
            for mut stored in self.dependents_from_api(&leader)? {
                let mut job = Job::clone(&stored.definition.job);
                if job.leader() == Some(&leader) {
                    give_leaders_times(self.db, &mut job)?;
                }
                if job != *stored.definition.job {
                    stored.definition.job = job.into();
                    followers.push(stored);
                }
            }
            self.define_again(&followers)?;
            leaders.extend(followers.into_iter().map(|it| it.name));
        }
        Ok(())
    }

    /// Makes the jobs from the API that waited for each old name wait for the new one.
    pub(crate) fn rename_upstreams(
        &mut self,
        renames: &[(&JobName, &JobName)],
    ) -> Result<(), StoreError> {
        let awaited: BTreeSet<_> = self.db.awaited_among(renames.iter().map(|it| it.0))?;
        for &(old, new) in renames.iter().filter(|it| awaited.contains(it.0)) {
            let mut dependents = self.dependents_from_api(old)?;
            for Definition { job, spec, .. } in dependents.iter_mut().map(|it| &mut it.definition) {
                let after = &mut Arc::make_mut(job).after;
                let mut table: Value = tocsin_engine::read_json(spec).unwrap_or_default();
                for (index, entry) in after.iter_mut().enumerate().filter(|it| it.1.job == *old) {
                    entry.job = new.clone();
                    let pointer = upstream_pointer(&table, index);
                    if let Some(written) = table.pointer_mut(&pointer) {
                        *written = new.as_str().into();
                        *spec = table.to_string();
                    }
                }
            }
            self.define_again(&dependents)?;
        }
        Ok(())
    }

    fn dependents_from_api(&mut self, upstream: &JobName) -> Result<Vec<StoredJob>, StoreError> {
        let mut names = self.db.dependents_from_api(upstream)?;
        names.retain(|it| (self.jobs.get(it)).is_none_or(|it| it.machine.state().is_defined()));
        self.db.readable_jobs(&names)
    }

    fn define_again(&mut self, jobs: &[StoredJob]) -> Result<(), StoreError> {
        let jobs = Vec::from_iter(jobs.iter().map(|it| (&it.name, &it.definition)));
        self.put_definitions(&jobs).map(drop)
    }
}
