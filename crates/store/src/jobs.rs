//! Jobs: their definitions, their states, and claiming those that need a step.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_engine::{Job, JobName, JobState, Run, Step};

use crate::driver::{Row, Select, Value, params};
use crate::overview::Standing;
use crate::{Error, Reader, Result, Writer};

/// Where a job was defined, which is the only place where it can be edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A jobs file.
    File,
    /// The REST API.
    Api,
}

impl Origin {
    fn read(row: Row<'_>, column: usize) -> Result<Self> {
        Ok(if row.text(column)? == Self::File.as_str() {
            Self::File
        } else {
            Self::Api
        })
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Api => "api",
        }
    }
}

/// A job's definition in both its forms.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Where it was made.
    pub origin: Origin,
    /// The job's table as its author wrote it, as JSON text.
    pub spec: String,
    /// What the table takes from its file. While both stay the same, the job is not read afresh.
    pub inherited: String,
    /// What that meant when it was saved.
    pub job: Arc<Job>,
}

/// All that is stored about a job, but for its runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredJob {
    /// Its name.
    pub name: JobName,
    /// Grows with each change of definition.
    pub revision: i64,
    /// Its definition.
    pub definition: Definition,
    /// Its state.
    pub state: JobState,
    /// The newest nominal time whose record has been pruned.
    pub pruned_until: Option<Timestamp>,
}

/// A job that is held for one step, until the transaction ends.
#[derive(Debug)]
#[non_exhaustive]
pub struct Claim {
    /// Grows with each change of definition.
    pub revision: i64,
    /// To be handed back with the step.
    pub version: i64,
    /// Its state.
    pub state: JobState,
    /// The unfinished runs that the engine needs.
    pub runs: Vec<Run>,
}

/// Which jobs to list. Removed jobs are never listed.
#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    /// Only those with this tag.
    pub tag: Option<String>,
    /// Only those defined here.
    pub origin: Option<Origin>,
    /// Only those whose names sort after this one.
    pub after: Option<JobName>,
}

const STORED_JOB: &str = "SELECT jobs.name, revision, origin, spec, definition, state, pruned_until, inherited \
    FROM jobs JOIN job_states ON job_states.name = jobs.name";

fn stored_job(row: Row<'_>) -> Result<StoredJob> {
    let origin = Origin::read(row, 2)?;
    let definition = Definition {
        origin,
        spec: row.text(3)?.to_owned(),
        inherited: row.text(7)?.to_owned(),
        job: row.json(4)?,
    };
    Ok(StoredJob {
        name: row.parse(0)?,
        revision: row.number(1)?,
        definition,
        state: row.json(5)?,
        pruned_until: row.optional(6, Row::time)?,
    })
}

impl Reader<'_> {
    /// One job, even if it has been removed.
    pub fn job(&mut self, name: &JobName) -> Result<Option<StoredJob>> {
        self.first(
            &format!("{STORED_JOB} WHERE jobs.name = ?1"),
            params![name],
            stored_job,
        )
    }

    /// Up to `limit` jobs, by name.
    pub fn jobs(&mut self, filter: &JobFilter, limit: usize) -> Result<Vec<StoredJob>> {
        let mut select = Select::new(STORED_JOB);
        select.push("WHERE removed = 0", params![]);
        if let Some(tag) = &filter.tag {
            select.push(
                "AND jobs.name IN (SELECT job FROM job_tags WHERE tag = ?)",
                params![tag.as_str()],
            );
        }
        if let Some(origin) = filter.origin {
            select.push("AND origin = ?", params![origin.as_str()]);
        }
        if let Some(after) = &filter.after {
            select.push("AND jobs.name > ?", params![after]);
        }
        select.push("ORDER BY jobs.name LIMIT ?", params![limit]);
        self.select(&select, stored_job)
    }

    /// The names of the jobs that are defined in `origin`.
    pub fn job_names(&mut self, origin: Origin) -> Result<Vec<JobName>> {
        let sql =
            "SELECT name FROM jobs JOIN job_states USING (name) WHERE origin = ?1 AND removed = 0";
        self.all(sql, params![origin.as_str()], |row| row.parse(0))
    }

    /// The jobs whose tables hold the text `@reboot`, found without parsing every definition.
    pub fn jobs_mentioning_reboot(&mut self) -> Result<Vec<JobName>> {
        let sql = "SELECT name FROM jobs JOIN job_states USING (name) \
            WHERE removed = 0 AND lower(spec) LIKE '%@reboot%' ORDER BY name";
        self.all(sql, params![], |row| row.parse(0))
    }

    /// Where the job of this name is defined, if there is one, and whether `definition` was written the same.
    pub fn compare(
        &mut self,
        name: &JobName,
        definition: &Definition,
    ) -> Result<Option<(Origin, bool)>> {
        let sql = "SELECT origin, spec, inherited FROM jobs JOIN job_states USING (name) \
            WHERE name = ?1 AND removed = 0";
        self.first(sql, params![name], |row| {
            let same = row.text(1)? == definition.spec && row.text(2)? == definition.inherited;
            Ok((Origin::read(row, 0)?, same))
        })
    }

    /// Up to `limit` jobs whose schedules have been dealt with past `instant`.
    pub fn jobs_ahead_of(
        &mut self,
        instant: Timestamp,
        limit: usize,
    ) -> Result<Vec<(JobName, Timestamp)>> {
        let sql = "SELECT name, dealt_until FROM job_states WHERE dealt_until > ?1 LIMIT ?2";
        self.all(sql, params![instant, limit], |row| {
            Ok((row.parse(0)?, row.time(1)?))
        })
    }

    /// The earliest instant at which some job needs a step.
    pub fn next_wake(&mut self) -> Result<Option<Timestamp>> {
        let sql =
            "SELECT wake_at FROM job_states WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1";
        self.first(sql, params![], |row| row.time(0))
    }
}

impl Writer<'_> {
    /// Up to `limit` jobs that need a step by `now`, the most urgent first.
    pub fn due_jobs(&mut self, now: Timestamp, limit: usize) -> Result<Vec<JobName>> {
        let sql = "SELECT name FROM job_states WHERE wake_at <= ?1 ORDER BY wake_at, priority DESC LIMIT ?2";
        self.all(sql, params![now, limit], |row| row.parse(0))
    }

    /// Up to `limit` jobs with an attempt that waits for a place in `pool`, the first in line first.
    pub fn ready_jobs(&mut self, pool: Option<&str>, limit: usize) -> Result<Vec<JobName>> {
        let sql = "SELECT name FROM job_states WHERE pool = ?1 AND ready_since IS NOT NULL \
            ORDER BY priority DESC, ready_since LIMIT ?2";
        self.all(sql, params![pool.unwrap_or_default(), limit], |row| {
            row.parse(0)
        })
    }

    /// Takes a job for one step.
    pub fn claim(&mut self, name: &JobName) -> Result<Option<Claim>> {
        let sql = "SELECT revision, version, state FROM job_states WHERE name = ?1";
        let mut claim = self.first(sql, params![name], |row| {
            Ok(Claim {
                revision: row.number(0)?,
                version: row.number(1)?,
                state: row.json(2)?,
                runs: Vec::new(),
            })
        })?;
        if let Some(claim) = &mut claim {
            claim.runs = self.unfinished_runs(name, claim.state.unfinished())?;
        }
        Ok(claim)
    }

    /// Stores a job's definition, and returns its revision. A new job then has version 0, and needs a step.
    pub fn define(&mut self, name: &JobName, definition: &Definition) -> Result<i64> {
        let Definition {
            origin,
            spec,
            inherited,
            job,
        } = definition;
        self.execute(
            "INSERT INTO jobs (name, origin, spec, definition, inherited) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name) \
             DO UPDATE SET origin = excluded.origin, spec = excluded.spec, definition = excluded.definition, \
             inherited = excluded.inherited",
            params![name, origin.as_str(), spec.as_str(), Value::json(job)?, inherited.as_str()],
        )?;
        self.execute("DELETE FROM job_tags WHERE job = ?1", params![name])?;
        for tag in &job.tags {
            let sql = "INSERT INTO job_tags (job, tag) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            self.execute(sql, params![name, tag.as_str()])?;
        }
        self.list_job(name, spec, &job.tags)?;
        self.define_watch(name, job)?;
        self.subscribe(name, job)?;
        let revision = self.first(
            "INSERT INTO job_states (name, revision, version, removed, pool, priority, labels, state) \
             VALUES (?1, 1, 0, 0, ?2, ?3, ?4, '{}') ON CONFLICT (name) DO UPDATE SET \
             revision = job_states.revision + 1, pool = excluded.pool, priority = excluded.priority, \
             labels = excluded.labels \
             RETURNING revision",
            params![name, job.pool.as_deref().unwrap_or_default(), job.priority, Value::json(&job.nodes)?],
            |row| row.number(0),
        )?;
        revision.ok_or_else(|| Error::Conflict(name.clone()))
    }

    /// Stores a step of the job that was claimed at `version`.
    pub fn save(&mut self, name: &JobName, version: i64, step: &Step) -> Result<()> {
        let standing = Standing::after(step);
        let changed = self.execute(
            "UPDATE job_states SET version = version + 1, removed = ?3, wake_at = ?4, ready_since = ?5, state = ?6, \
             dealt_until = ?7, next_run = ?8, paused_by = ?9, failed_run = coalesce(?10, failed_run), \
             failed_at = CASE WHEN ?11 = 1 THEN coalesce(?12, failed_at) END, \
             last_success = ?13, failures = ?14 WHERE name = ?1 AND version = ?2",
            params![
                name,
                version,
                step.state.is_removed(),
                Value::deadline(step.wake_at),
                step.ready_since,
                Value::json(&step.state)?,
                step.state.dealt_until(),
                standing.next_run,
                standing.paused_by,
                standing.failed_run,
                standing.is_failing,
                standing.failed_run.map(|_| step.at),
                step.state.last_success().map(|success| success.at),
                step.state.failures().cast_signed()
            ],
        )?;
        if changed != 1 {
            return Err(Error::Conflict(name.clone()));
        }
        if step.state.is_removed() {
            self.unlist_job(name)?;
            self.end_watch(name)?;
            self.unsubscribe(name)?;
        }
        step.runs
            .iter()
            .try_for_each(|run| self.put_run(run, step.at))
    }

    /// Leaves a job alone `until` later, so that one that cannot be read does not hold up the rest.
    pub fn postpone(&mut self, name: &JobName, until: Timestamp) -> Result<()> {
        let sql = "UPDATE job_states SET wake_at = ?2, ready_since = NULL WHERE name = ?1";
        self.execute(sql, params![name, until]).map(drop)
    }
}
