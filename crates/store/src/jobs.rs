//! Jobs: their definitions and their states.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tocsin_engine::{Definition, Job, JobName, JobState, Origin, Window, WorkingDays};
use tocsin_schedule::Schedule;

use crate::batch::{Batch, row};
use crate::calendars::without_days;
use crate::clock::zones_of;
use crate::driver::{Row, Select, Value, params};
use crate::labels::runners_of;
use crate::prune::read_ahead;
use crate::{Error, Reader, Result, Writer};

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
    /// The newest nominal time whose record has been pruned, but for those beyond a jump of the clock.
    ///
    /// [`may_have_pruned`](Self::may_have_pruned) answers for both.
    pub pruned_until: Option<Timestamp>,
    pub(crate) pruned_ahead: Option<Window>,
    /// In a list: why it cannot be read. Its definition or its state is then an empty one.
    pub damage: Option<String>,
    /// Why its last step could not be taken, as when one of its runs cannot be read.
    pub unreadable: Option<String>,
}

/// Which jobs to list. Removed jobs are never listed.
#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    /// Only those with this tag.
    pub tag: Option<String>,
    /// Only those defined here.
    pub origin: Option<Origin>,
    /// Those that are absent, in place of those that are defined.
    pub absent: bool,
    /// Only those whose names sort after this one.
    pub after: Option<JobName>,
}

/// Different jobs, each with what it is being defined as.
pub(crate) type Jobs<'a> = [(&'a JobName, &'a Job)];

const STORED_JOB: &str = "SELECT jobs.name, revision, origin, spec, definition, state, pruned_until, inherited, unreadable, days, \
    pruned_ahead_from, pruned_ahead_to FROM jobs JOIN job_states ON job_states.name = jobs.name";

/// The column `jobs.at_start`.
pub(crate) fn runs_at_start(job: &Job) -> bool {
    job.schedule.as_ref().is_some_and(Schedule::at_start)
}

/// The column `jobs.calendar`.
pub(crate) fn calendar_of(job: &Job) -> Option<&str> {
    Some(&job.holidays.as_ref()?.calendar)
}

/// What the column `jobs.days` refers to.
pub(crate) fn days_of(job: &Job) -> Option<&Arc<WorkingDays>> {
    job.holidays.as_ref()?.days.as_ref()
}

fn origin(row: Row<'_>, column: usize) -> Result<Origin> {
    let is_file = row.text(column)? == Origin::File.as_str();
    Ok(if is_file { Origin::File } else { Origin::Api })
}

/// With the digest of its days. One damaged job must not hide the others.
fn listed_job(row: Row<'_>) -> Result<(StoredJob, Option<String>)> {
    let origin = origin(row, 2)?;
    let (job, state) = (
        tocsin_engine::read_json(row.text(4)?),
        tocsin_engine::read_json(row.text(5)?),
    );
    let damage = (job.as_ref().err().or(state.as_ref().err())).map(ToString::to_string);
    let definition = Definition {
        origin,
        spec: row.text(3)?.to_owned(),
        inherited: row.text(7)?.to_owned(),
        job: job.unwrap_or_default(),
    };
    let stored = StoredJob {
        name: row.parse(0)?,
        revision: row.number(1)?,
        definition,
        state: state.unwrap_or_default(),
        damage,
        unreadable: row
            .optional(8, |row, column| row.text(column))?
            .map(Into::into),
        pruned_until: row.optional(6, Row::time)?,
        pruned_ahead: read_ahead(row, 10)?,
    };
    Ok((stored, row.optional(9, Row::parse)?))
}

impl Reader<'_> {
    /// One job, even if it has been removed.
    pub fn job(&mut self, name: &JobName) -> Result<Option<StoredJob>> {
        match self.listed_job(name)? {
            Some(StoredJob {
                damage: Some(cause),
                ..
            }) => Err(Error::Unreadable(cause)),
            stored => Ok(stored),
        }
    }

    /// Those of these jobs that exist and can be read, even if they have been removed.
    pub fn readable_jobs<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<Vec<StoredJob>> {
        static NAMED: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("{STORED_JOB} WHERE jobs.name = {name}")
        });
        let mut found = Vec::new();
        self.query_batch(&NAMED, names.into_iter().map(|it| row![it]), |row| {
            listed_job(row).map(|job| found.push(job))
        })?;
        let mut jobs = self.with_days(found)?;
        jobs.retain(|job| job.damage.is_none());
        Ok(jobs)
    }

    fn with_days(&mut self, jobs: Vec<(StoredJob, Option<String>)>) -> Result<Vec<StoredJob>> {
        let whole = jobs.into_iter().map(|(mut stored, days)| {
            match self.attach_days(&mut stored.definition.job, days.as_deref()) {
                Err(Error::Unreadable(cause)) => stored.damage = Some(cause),
                attached => attached?,
            }
            Ok(stored)
        });
        whole.collect()
    }

    /// Like [`job`](Self::job), but one that cannot be read is given with its [damage](StoredJob::damage).
    pub fn listed_job(&mut self, name: &JobName) -> Result<Option<StoredJob>> {
        let sql = format!("{STORED_JOB} WHERE jobs.name = ?1");
        let found = self.all(&sql, params![name], listed_job)?;
        Ok(self.with_days(found)?.pop())
    }

    /// Up to `limit` jobs, by name.
    pub fn jobs(&mut self, filter: &JobFilter, limit: usize) -> Result<Vec<StoredJob>> {
        let mut select = Select::new(STORED_JOB);
        match filter.absent {
            true => select.push("WHERE absent_since IS NOT NULL", params![]),
            false => select.push("WHERE removed = 0", params![]),
        }
        if let Some(tag) = &filter.tag {
            select.push(
                "AND jobs.name IN (SELECT job FROM job_tags WHERE tag = ?)",
                params![crate::fold_tag(tag)],
            );
        }
        if let Some(origin) = filter.origin {
            select.push("AND origin = ?", params![origin.as_str()]);
        }
        if let Some(after) = &filter.after {
            select.push("AND jobs.name > ?", params![after]);
        }
        select.push("ORDER BY jobs.name LIMIT ?", params![limit]);
        let found = self.select(&select, listed_job)?;
        self.with_days(found)
    }

    /// The names of the jobs that left their files at or after `since`, and are still absent.
    pub fn absent_since(&mut self, since: Timestamp) -> Result<Vec<JobName>> {
        let sql = "SELECT name FROM job_states WHERE absent_since >= ?1 ORDER BY name";
        self.all(sql, params![since], |row| row.parse(0))
    }

    /// The names of the jobs that are defined in `origin`.
    pub fn job_names(&mut self, origin: Origin) -> Result<Vec<JobName>> {
        // Written out, so that the planner knows when the index of the files' jobs will do.
        let sql = format!(
            "SELECT name FROM jobs WHERE origin = '{}' AND EXISTS ( \
             SELECT 1 FROM job_states WHERE job_states.name = jobs.name AND removed = 0)",
            origin.as_str()
        );
        self.all(&sql, params![], |row| row.parse(0))
    }

    /// The jobs that run when a server starts.
    pub fn jobs_at_start(&mut self) -> Result<Vec<JobName>> {
        let sql = "SELECT name FROM jobs WHERE at_start = 1 AND EXISTS ( \
            SELECT 1 FROM job_states WHERE job_states.name = jobs.name AND removed = 0) ORDER BY name";
        self.all(sql, params![], |row| row.parse(0))
    }

    /// For each of these jobs that is defined: where, and whether it was written the same.
    pub fn compare(
        &mut self,
        jobs: &BTreeMap<&JobName, &Definition>,
    ) -> Result<BTreeMap<JobName, (Origin, bool)>> {
        static WRITTEN: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!(
                "SELECT jobs.name, origin, spec, inherited FROM jobs \
                 JOIN job_states ON job_states.name = jobs.name WHERE jobs.name = {name} AND removed = 0"
            )
        });
        let mut found = BTreeMap::new();
        self.query_batch(&WRITTEN, jobs.keys().map(|&name| row![name]), |row| {
            let (name, written) = (row.parse(0)?, (row.text(2)?, row.text(3)?));
            let same = (jobs.get(&name)).is_some_and(|it| written == (&*it.spec, &*it.inherited));
            found.insert(name, (origin(row, 1)?, same));
            Ok(())
        })?;
        Ok(found)
    }

    /// Up to `limit` jobs whose schedules have been dealt with past `instant`, the furthest first.
    pub fn jobs_ahead_of(
        &mut self,
        instant: Timestamp,
        limit: usize,
    ) -> Result<Vec<(JobName, Timestamp)>> {
        let sql = "SELECT name, dealt_until FROM job_states WHERE dealt_until > ?1 AND removed = 0 \
            ORDER BY dealt_until DESC LIMIT ?2";
        self.all(sql, params![instant, limit], |row| {
            Ok((row.parse(0)?, row.time(1)?))
        })
    }
}

impl Writer<'_> {
    /// Stores a job's definition, and returns its revision. A new job then needs a step, under the default [`ClaimVersion`](crate::ClaimVersion).
    pub fn define(&mut self, name: &JobName, definition: &Definition) -> Result<i64> {
        (self.define_all(&[(name, definition)])?.pop()).ok_or(Error::Conflict)
    }

    /// Does [`define`](Self::define) for different jobs, in as many statements as for one.
    pub fn define_all(&mut self, definitions: &[(&JobName, &Definition)]) -> Result<Vec<i64>> {
        static REVISIONS: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT name, revision FROM job_states WHERE name = {name}")
        });
        let jobs = Vec::from_iter(definitions.iter().map(|&(name, it)| (name, &*it.job)));
        let mut earlier = BTreeMap::<JobName, i64>::new();
        self.query_batch(&REVISIONS, jobs.iter().map(|it| row![it.0]), |row| {
            earlier.insert(row.parse(0)?, row.number(1)?);
            Ok(())
        })?;
        let revision = |name| earlier.get(name).map_or(1, |revision| revision + 1);
        let revisions = Vec::from_iter(jobs.iter().map(|it| revision(it.0)));
        self.put_definitions(definitions)?;
        self.put_states(&jobs, &revisions)?;

        // A new job has no rows to replace.
        let edited = Vec::from_iter(jobs.iter().copied().filter(|it| earlier.contains_key(it.0)));
        self.define_tags(&jobs, &edited)?;
        self.list_jobs(definitions)?;
        self.define_watches(&jobs, &edited)?;
        self.define_labels(&jobs, &edited)?;
        self.define_variables(&jobs, &edited)?;
        self.subscribe(&jobs, &edited)?;
        self.define_upstreams(&jobs, &edited)?;
        // Their bounds may have been lowered.
        static PRUNE_SOON: Batch<2> = Batch::update("prunings", 1, "job TEXT, due_at BIGINT");
        self.execute_batch(&PRUNE_SOON, edited.iter().map(|it| row![it.0, 0]))?;
        Ok(revisions)
    }

    fn put_definitions(&mut self, definitions: &[(&JobName, &Definition)]) -> Result<()> {
        static PUT: Batch<9> = Batch::insert(
            "jobs",
            "name TEXT, origin TEXT, spec TEXT, definition TEXT, inherited TEXT, at_start BIGINT, \
             runners BIGINT, calendar TEXT, days TEXT",
        )
        .with(
            "ON CONFLICT (name) DO UPDATE SET origin = excluded.origin, spec = excluded.spec, \
             definition = excluded.definition, inherited = excluded.inherited, at_start = excluded.at_start, \
             runners = excluded.runners, calendar = excluded.calendar, days = excluded.days",
        );
        let digests = self.keep_days(definitions.iter().map(|it| days_of(&it.1.job)))?;
        let rows = definitions.iter().zip(digests).map(|(&(name, it), days)| {
            Ok(row![
                name,
                it.origin.as_str(),
                it.spec.as_str(),
                Value::json(&without_days(&it.job))?,
                it.inherited.as_str(),
                runs_at_start(&it.job),
                runners_of(&it.job),
                calendar_of(&it.job),
                days,
            ])
        });
        self.execute_batch(&PUT, rows.collect::<Result<Vec<_>>>()?)
            .map(drop)
    }

    fn put_states(&mut self, jobs: &Jobs<'_>, revisions: &[i64]) -> Result<()> {
        static PUT: Batch<11> = Batch::insert(
            "job_states",
            "name TEXT, revision BIGINT, version BIGINT, removed BIGINT, pool TEXT, priority BIGINT, \
             labels TEXT, defined_labels TEXT, zones TEXT, disabled BIGINT, state TEXT",
        )
        .with(
            "ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, pool = excluded.pool, \
             priority = excluded.priority, labels = excluded.labels, defined_labels = excluded.labels, \
             zones = excluded.zones, absent_since = NULL, disabled = excluded.disabled",
        );
        let zones = Vec::from_iter(jobs.iter().map(|it| zones_of(it.1)));
        let mut rows = Vec::with_capacity(jobs.len());
        for ((&(name, job), &revision), zones) in jobs.iter().zip(revisions).zip(&zones) {
            let (pool, labels) = (job.pool.as_deref(), Value::json(&job.labels())?);
            rows.push(row![
                name,
                revision,
                0,
                false,
                pool.unwrap_or_default(),
                job.priority,
                labels.clone(),
                labels,
                zones.as_str(),
                !job.enabled,
                "{}",
            ]);
        }
        self.execute_batch(&PUT, rows)?;
        (BTreeSet::from_iter(&zones).into_iter()).try_for_each(|zones| self.note_zones(zones))
    }

    /// Takes jobs that are absent or removed out of the lists that they no longer belong in.
    pub(crate) fn withdraw(&mut self, jobs: &[(&JobName, &JobState)]) -> Result<()> {
        static ABSENCES: Batch<2> =
            Batch::update("job_states", 1, "name TEXT, absent_since BIGINT");
        if jobs.is_empty() {
            return Ok(());
        }
        let since = |state: &JobState| state.absence().map(|it| it.since);
        self.execute_batch(&ABSENCES, jobs.iter().map(|it| row![it.0, since(it.1)]))?;
        let names = || jobs.iter().map(|it| it.0);
        self.unlist_jobs(names())?;
        self.forget_labels(names())?;
        self.end_watches(names())?;
        self.detach_calendars(names())?;
        // An event that comes while its job is absent waits for it.
        self.unsubscribe(jobs.iter().filter(|it| it.1.is_given_up()).map(|it| it.0))?;
        self.forget_upstreams(jobs.iter().filter(|it| it.1.is_given_up()).map(|it| it.0))?;
        for (name, _) in jobs.iter().filter(|it| it.1.is_removed()) {
            self.forget_files(name)?;
            self.close_all_failures(name)?;
        }
        Ok(())
    }

    /// Applies a statement whose only column is a job's name.
    pub(crate) fn for_jobs<'n>(
        &mut self,
        statement: &Batch<1>,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<()> {
        self.execute_batch(statement, names.into_iter().map(|name| row![name]))
            .map(drop)
    }
}
