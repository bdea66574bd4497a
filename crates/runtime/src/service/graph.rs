//! Which jobs wait for which. However many there are, one answer reads few.

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;
use tocsin_api::{JobGraph, LinkedJob, Standing};
use tocsin_engine::{JobName, RunState};
use tocsin_store::{Reader, RunFilter};

use super::{Result, View};
use crate::Error;
use crate::verdict::job_verdict;

/// The most jobs in one graph.
const MOST_JOBS: usize = 200;

/// The most dependencies that are read to find them.
const MOST_PAIRS: usize = 5000;

/// The jobs next to one job.
pub struct Neighbours {
    /// Those that it waits for.
    pub upstreams: Vec<LinkedJob>,
    /// The first of those that wait for it.
    pub dependents: Vec<LinkedJob>,
    /// Whether more do.
    pub has_more: bool,
}

impl View {
    /// All the jobs that wait or are waited for; or else all that lead to, or from, the job `around`.
    pub async fn graph(&self, around: Option<JobName>) -> Result<JobGraph> {
        let now = self.service.now();
        let graph = self.service.read(move |db| {
            let (names, truncated) = match around {
                Some(name) => line_of(db, name)?,
                None => first_linked(db)?,
            };
            let jobs = linked(db, names, now)?;
            Ok(JobGraph { jobs, truncated })
        });
        graph.await
    }

    /// The jobs that a job waits for, and up to `limit` of those that wait for it.
    pub async fn neighbours(&self, name: JobName, limit: usize) -> Result<Neighbours> {
        let now = self.service.now();
        let neighbours = self.service.read(move |db| {
            let (upstreams, dependents) =
                (db.upstreams(&name)?, db.dependents(&name, None, limit + 1)?);
            Ok(Neighbours {
                upstreams: linked(db, upstreams, now)?,
                has_more: dependents.len() > limit,
                dependents: linked(db, dependents.into_iter().take(limit), now)?,
            })
        });
        neighbours.await
    }
}

/// Also says whether any were left out.
fn first_linked(db: &mut Reader<'_>) -> Result<(BTreeSet<JobName>, bool)> {
    let (pairs, mut names) = (db.dependencies(MOST_PAIRS + 1)?, BTreeSet::new());
    let is_cut = pairs.len() > MOST_PAIRS;
    for pair in pairs.into_iter().map(<[JobName; 2]>::from) {
        if names.len() + pair.iter().filter(|it| !names.contains(*it)).count() > MOST_JOBS {
            return Ok((names, true));
        }
        names.extend(pair);
    }
    Ok((names, is_cut))
}

/// The job and its nearest relations, both ways. Also says whether any were left out.
fn line_of(db: &mut Reader<'_>, name: JobName) -> Result<(BTreeSet<JobName>, bool)> {
    if db.listed_job(&name)?.is_none() {
        return Err(Error::UnknownJob(name).into());
    }
    let mut names = BTreeSet::from([name.clone()]);
    let mut unvisited = VecDeque::from([(name.clone(), true), (name, false)]);
    while let Some((name, is_upward)) = unvisited.pop_front() {
        let next = match is_upward {
            true => db.upstreams(&name)?,
            false => db.dependents(&name, None, MOST_JOBS)?,
        };
        for other in next {
            if names.contains(&other) {
                continue;
            } else if names.len() == MOST_JOBS {
                return Ok((names, true));
            }
            names.insert(other.clone());
            unvisited.push_back((other, is_upward));
        }
    }
    Ok((names, false))
}

fn linked(
    db: &mut Reader<'_>,
    names: impl IntoIterator<Item = JobName>,
    now: Timestamp,
) -> Result<Vec<LinkedJob>> {
    let mut jobs = Vec::new();
    for name in names {
        let Some(stored) = db.listed_job(&name)? else {
            continue;
        };
        let (job, state) = (&stored.definition.job, &stored.state);
        let verdict = job_verdict(db, &stored, now)?;
        let waiting = RunFilter {
            job: Some(name.clone()),
            state: Some(RunState::Waiting),
            ..RunFilter::default()
        };
        let has_runs = state.unfinished() > 0;
        let standing = match () {
            () if verdict.failing.is_some() => Standing::Failing,
            () if verdict.late.is_some() => Standing::Late,
            () if !state.is_defined() => Standing::Absent,
            () if has_runs && db.holds_slot(&name)? => Standing::Running,
            () if state.pause().is_some() => Standing::Paused,
            () if !job.enabled => Standing::Disabled,
            () if verdict.maintenance.is_some() => Standing::Maintenance,
            () if has_runs && !db.runs(&waiting, 1)?.is_empty() => Standing::Waiting,
            () => Standing::Ok,
        };
        jobs.push(LinkedJob {
            after: job.after.iter().map(|it| it.job.clone()).collect(),
            name,
            state: standing,
            verdict,
        });
    }
    Ok(jobs)
}
