//! How the jobs stand as a whole. Each answer comes from an index, however long the history is.

use std::collections::BTreeMap;

use jiff::Timestamp;

use tocsin_engine::{Job, JobName, JobState, ON_TIME, Run, RunState, earlier, later};

use crate::driver::{Row, Select, Value, params};
use crate::labels::jobs_with_needs;
use crate::runs::{LISTED, RUN, listed_run};
use crate::{Lack, Reader, Result};

/// The condition of the index `runs_awaiting_approval`.
pub(crate) const AWAITING_APPROVAL: &str = "awaits_approval = 1 AND lane IS NOT NULL";

/// Adds a query for the names of the jobs that are late.
///
/// It follows [`JobState::delay`](tocsin_engine::JobState::delay), through the columns that repeat what that reads.
pub(crate) fn push_late(select: &mut Select<'_>, now: Timestamp, stranded: Stranded) {
    // For a plain UNION, SQLite would read every job in the order of names.
    select.push(
        "SELECT name FROM (SELECT name FROM job_states WHERE late_at <= ? \
         UNION ALL SELECT name FROM job_states WHERE next_run <= ? \
         UNION ALL SELECT name FROM job_states WHERE dealt_until > ? AND removed = 0",
        params![now, earlier(now, ON_TIME), later(now, ON_TIME)],
    );
    for (sql, rest, list) in stranded {
        select.sql += &sql;
        select.push(rest, &[list]);
    }
    select.push(") AS late GROUP BY name", params![]);
}

/// Clauses that add the jobs that are stranded or wait on a silent worker: the start of each, its rest, and a list for that.
type Stranded = Vec<(String, &'static str, Value<'static>)>;

fn name_and_time(row: Row<'_>) -> Result<(JobName, Timestamp)> {
    Ok((row.parse(0)?, row.time(1)?))
}

impl Reader<'_> {
    /// How many jobs have open failures, and the names of up to `limit`.
    pub fn failing_jobs(&mut self, limit: usize) -> Result<(usize, Vec<JobName>)> {
        self.counted_names(limit, |select| {
            select.push(
                "SELECT name FROM job_states WHERE open_failures > 0",
                params![],
            );
        })
    }

    /// How many jobs are late at `now`, and the names of up to `limit`.
    pub fn late_jobs(&mut self, now: Timestamp, limit: usize) -> Result<(usize, Vec<JobName>)> {
        let stranded = self.stranded(now)?;
        self.counted_names(limit, |select| push_late(select, now, stranded.clone()))
    }

    /// Whether one job is late at `now`.
    pub fn is_late(
        &mut self,
        name: &JobName,
        job: &Job,
        state: &JobState,
        now: Timestamp,
    ) -> Result<bool> {
        Ok(state.delay(job, now).is_some()
            || self.stranded_by(name, job, state, now)?.is_some()
            || !self.unheard_runs(Some(name), now)?.is_empty())
    }

    /// What a job lacks, if it has work to come that nobody can take.
    pub fn stranded_by(
        &mut self,
        name: &JobName,
        job: &Job,
        state: &JobState,
        now: Timestamp,
    ) -> Result<Option<Lack>> {
        match job.enabled || state.has_kept_labels() {
            true => self.lack_of(name, job, state, now),
            false => Ok(None),
        }
    }

    /// Since when the first in its queue has waited for a pool that is full, not counting the job `except`.
    pub fn pool_awaited_since(
        &mut self,
        pool: &str,
        except: &JobName,
    ) -> Result<Option<Timestamp>> {
        if !(self.pool_gauges()?.iter()).any(|it| it.name == pool && it.running >= it.size) {
            return Ok(None);
        }
        let sql = "SELECT min(ready_since) FROM job_states WHERE pool = ?1 AND ready_since IS NOT NULL AND name <> ?2";
        Ok(self
            .first(sql, params![pool, except], |row| row.optional(0, Row::time))?
            .flatten())
    }

    /// Groups share clauses, since each handler makes a group and SQLite takes only 500.
    pub(crate) fn stranded(&mut self, now: Timestamp) -> Result<Stranded> {
        let takers = self.takers(now)?;
        let (mut labels, mut names) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for group in self.label_groups(&takers)? {
            match (group.lack, group.names) {
                (None, _) => {}
                (Some(_), Some(listed)) => names.extend(listed),
                (Some(_), None) => (labels.entry(group.needs.runners.bits()).or_default())
                    .push(serde_json::to_string(&group.needs.labels)?),
            }
        }
        let items = match self.is_shared() {
            true => "SELECT json_array_elements_text(CAST(CAST(? AS TEXT) AS json)))",
            false => "SELECT value FROM json_each(?))",
        };
        let (table, mut clauses) = (jobs_with_needs(&takers), Vec::new());
        for (runners, labels) in labels {
            let sql = format!(
                " UNION ALL SELECT job FROM {table} WHERE runners = {runners} AND labels IN ("
            );
            clauses.push((sql, items, Value::json(&labels)?));
        }
        names.extend(self.unheard_runs(None, now)?.into_keys().map(|run| run.job));
        if !names.is_empty() {
            let sql = " UNION ALL SELECT name FROM job_states WHERE name IN (";
            clauses.push((sql.into(), items, Value::json(&names)?));
        }
        Ok(clauses)
    }

    fn counted_names(
        &mut self,
        limit: usize,
        push_names: impl Fn(&mut Select<'_>),
    ) -> Result<(usize, Vec<JobName>)> {
        let around = |columns: &str| {
            let mut select = Select::new(&format!("SELECT {columns} FROM ("));
            push_names(&mut select);
            select.push(") AS found", params![]);
            select
        };
        let mut select = around("name");
        select.push("LIMIT ?", params![limit]);
        let names = self.select(&select, |row| row.parse(0))?;
        if names.len() < limit {
            return Ok((names.len(), names));
        }
        let counts = self.select(&around("count(*)"), |row| row.number::<usize>(0))?;
        Ok((counts.into_iter().sum(), names))
    }

    /// Up to `limit` jobs whose next run is due from `from` until before `to`, the soonest first.
    pub fn next_runs(
        &mut self,
        from: Timestamp,
        to: Timestamp,
        limit: usize,
    ) -> Result<Vec<(JobName, Timestamp)>> {
        let sql = "SELECT name, next_run FROM job_states WHERE next_run >= ?1 AND next_run < ?2 ORDER BY next_run LIMIT ?3";
        self.all(sql, params![from, to, limit], name_and_time)
    }

    /// Up to `limit` runs that are in an unfinished `state`, the oldest first.
    pub fn oldest_runs(&mut self, state: RunState, limit: usize) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {LISTED}, {RUN} FROM runs WHERE state = ?1 AND state <> 'succeeded' \
            ORDER BY scheduled_at, job, number LIMIT ?2"
        );
        self.list_runs(&sql, params![state.as_str(), limit])
    }

    /// Up to `limit` runs with a step that waits for approval, the oldest first.
    pub fn runs_awaiting_approval(&mut self, limit: usize) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {LISTED}, {RUN} FROM runs WHERE {AWAITING_APPROVAL} ORDER BY scheduled_at, job, number LIMIT ?1"
        );
        let mut found = self.list_runs(&sql, params![limit])?;
        // The migration marks some runs in advance.
        found.retain(Run::awaits_approval);
        Ok(found)
    }

    /// Up to `limit` queued runs scheduled from `from` until before `to`. Backfills are never on time, and are left out.
    pub fn queued_runs(
        &mut self,
        from: Timestamp,
        to: Timestamp,
        limit: usize,
    ) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {LISTED}, {RUN} FROM runs WHERE state = 'queued' AND lane < 3 \
            AND scheduled_at >= ?1 AND scheduled_at < ?2 ORDER BY scheduled_at LIMIT ?3"
        );
        self.all(&sql, params![from, to, limit], listed_run)
    }
}
