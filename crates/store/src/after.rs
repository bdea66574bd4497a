//! Which jobs wait for which.

mod unsatisfied;
mod waits;

use std::collections::BTreeSet;

use jiff::Timestamp;
use tocsin_engine::{JobName, Origin};

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::jobs::Jobs;
use crate::{Reader, Result, Writer};

/// The rows of `job_after` whose dependents are neither absent nor removed.
const DEFINED: &str =
    "EXISTS (SELECT 1 FROM job_states WHERE job_states.name = job_after.job AND removed = 0)";

impl Reader<'_> {
    /// The jobs that `job` waits for, in the order of its `after`.
    pub fn upstreams(&mut self, job: &JobName) -> Result<Vec<JobName>> {
        let sql = "SELECT upstream FROM job_after WHERE job = ?1 ORDER BY place";
        self.all(sql, params![job], |row| row.parse(0))
    }

    /// Up to `limit` of the defined jobs that wait for `upstream`, by name, after the name `after`.
    pub fn dependents(
        &mut self,
        upstream: &JobName,
        after: Option<&JobName>,
        limit: usize,
    ) -> Result<Vec<JobName>> {
        let sql = format!(
            "SELECT job FROM job_after WHERE upstream = ?1 AND job > ?2 AND {DEFINED} ORDER BY job LIMIT ?3"
        );
        let after = after.map_or("", JobName::as_str);
        self.all(&sql, params![upstream, after, limit], |row| row.parse(0))
    }

    /// Up to `limit` of the jobs that wait for `upstream`, absent ones included.
    pub fn any_dependents(&mut self, upstream: &JobName, limit: usize) -> Result<Vec<JobName>> {
        let sql = "SELECT job FROM job_after WHERE upstream = ?1 ORDER BY job LIMIT ?2";
        self.all(sql, params![upstream, limit], |row| row.parse(0))
    }

    /// Up to `limit` pairs of a defined job and one that it waits for, in the order of [`upstreams`](Self::upstreams).
    pub fn dependencies(&mut self, limit: usize) -> Result<Vec<(JobName, JobName)>> {
        let sql = format!(
            "SELECT job, upstream FROM job_after WHERE {DEFINED} ORDER BY job, place LIMIT ?1"
        );
        self.all(&sql, params![limit], |row| {
            Ok((row.parse(0)?, row.parse(1)?))
        })
    }

    /// The jobs that wait for `upstream` and were made through the API, so that no load brings them up to date.
    pub fn dependents_from_api(&mut self, upstream: &JobName) -> Result<Vec<JobName>> {
        let sql = format!(
            "SELECT job FROM job_after WHERE upstream = ?1 AND EXISTS ( \
             SELECT 1 FROM jobs WHERE jobs.name = job_after.job AND origin = ?2) AND {DEFINED} ORDER BY job"
        );
        self.all(&sql, params![upstream, Origin::Api.as_str()], |row| {
            row.parse(0)
        })
    }

    /// Those of these jobs that any other waits for, even one that is absent.
    pub fn awaited_among<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<BTreeSet<JobName>> {
        static ANY: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT upstream FROM job_after WHERE upstream = {name} ORDER BY job LIMIT 1")
        });
        let mut awaited = BTreeSet::new();
        self.query_batch(&ANY, names.into_iter().map(|it| row![it]), |row| {
            row.parse(0).map(|name| _ = awaited.insert(name))
        })?;
        Ok(awaited)
    }
}

impl Writer<'_> {
    /// Replaces what these jobs wait for.
    pub(crate) fn define_upstreams(&mut self, jobs: &Jobs<'_>, edited: &Jobs<'_>) -> Result<()> {
        static ADD: Batch<3> = Batch::insert("job_after", "job TEXT, place BIGINT, upstream TEXT");
        let had_any = self.execute_batch(&FORGET, edited.iter().map(|it| row![it.0]))? > 0;
        // A rename has taken the rows of `job_after`, and moved the others.
        let followed = (edited.iter()).filter(|it| had_any || !it.1.after.is_empty());
        self.execute_batch(
            &waits::DELETE,
            followed.map(|it| row![it.0, waits::FOLLOWER]),
        )?;
        let rows = jobs.iter().flat_map(|&(name, job)| {
            let after = job.after.iter().enumerate();
            after.map(move |(place, it)| row![name, place, &it.job])
        });
        self.execute_batch(&ADD, rows)?;
        let end = Timestamp::MAX;
        let followers = jobs
            .iter()
            .filter_map(|&(name, job)| Some(row![name, waits::FOLLOWER, job.leader()?, end, end]));
        self.execute_batch(&waits::ADD, followers).map(drop)
    }

    /// Forgets what these jobs wait for, since they have been given up.
    pub(crate) fn forget_upstreams<'n>(
        &mut self,
        names: impl Iterator<Item = &'n JobName> + Clone,
    ) -> Result<()> {
        if self.execute_batch(&FORGET, names.clone().map(|it| row![it]))? > 0 {
            self.execute_batch(&waits::DELETE, names.map(|it| row![it, waits::FOLLOWER]))?;
        }
        Ok(())
    }
}

static FORGET: Batch<1> = Batch::delete("job_after", "job TEXT");
