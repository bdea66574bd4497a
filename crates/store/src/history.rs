//! Lists of runs.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use tocsin_engine::{InvalidId, JobName, Lane, Run, RunId, RunState, Trigger};

use crate::driver::{Select, params};
use crate::runs::{LISTED, RUN};
use crate::{Reader, Result};

const NEWEST_FIRST: &str = "ORDER BY scheduled_at DESC, job DESC, number DESC";

/// Which runs to list.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    /// Only this job's.
    pub job: Option<JobName>,
    /// Only those in this state.
    pub state: Option<RunState>,
    /// Only those whose job has this tag.
    pub tag: Option<String>,
    /// Only those scheduled at or after this.
    pub from: Option<Timestamp>,
    /// Only those scheduled at or before this.
    pub to: Option<Timestamp>,
    /// Only those that the list holds after this one.
    pub after: Option<RunCursor>,
}

/// A position in a list of runs, which stays valid while runs are added and pruned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunCursor {
    millisecond: i64,
    id: RunId,
}

impl From<&Run> for RunCursor {
    fn from(run: &Run) -> Self {
        Self {
            millisecond: run.scheduled_at.as_millisecond(),
            id: run.id.clone(),
        }
    }
}

impl fmt::Display for RunCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.millisecond, self.id)
    }
}

impl FromStr for RunCursor {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let (millisecond, id) = text.split_once('.').ok_or(InvalidId::Run)?;
        Ok(Self {
            millisecond: millisecond.parse().map_err(|_| InvalidId::Run)?,
            id: id.parse()?,
        })
    }
}

impl RunFilter {
    fn select(&self) -> Select<'_> {
        let mut select = Select::new(&format!("SELECT {LISTED}, {RUN} FROM runs WHERE TRUE"));
        if let Some(job) = &self.job {
            select.push("AND job = ?", params![job]);
        }
        match self.state {
            None => {}
            Some(RunState::Succeeded) => select.push("AND state = 'succeeded'", params![]),
            // The second condition lets the planner use the index that leaves successes out.
            Some(state) => select.push(
                "AND state = ? AND state <> 'succeeded'",
                params![state.as_str()],
            ),
        }
        if let Some(tag) = &self.tag {
            select.push(
                "AND job IN (SELECT job FROM job_tags WHERE tag = ?)",
                params![crate::fold_tag(tag)],
            );
        }
        if let Some(from) = self.from {
            select.push("AND scheduled_at >= ?", params![from]);
        }
        if let Some(to) = self.to {
            select.push("AND scheduled_at <= ?", params![to]);
        }
        if let Some(RunCursor { millisecond, id }) = &self.after {
            select.push(
                "AND scheduled_at <= ? AND (scheduled_at, job, number) < (?, ?, ?)",
                params![*millisecond, *millisecond, &id.job, id.number],
            );
        }
        select
    }
}

impl Reader<'_> {
    /// Up to `limit` runs, by scheduled time, newest first.
    pub fn runs(&mut self, filter: &RunFilter, limit: usize) -> Result<Vec<Run>> {
        let mut select = filter.select();
        select.push(NEWEST_FIRST, params![]);
        select.push("LIMIT ?", params![limit]);
        self.list_runs(&select.sql, &select.params)
    }

    /// How many of a job's runs are queued in `from_lane` or behind it, counting no further than `limit`.
    pub fn count_queued(&mut self, job: &JobName, from_lane: Lane, limit: usize) -> Result<usize> {
        let sql = "SELECT count(*) FROM ( \
            SELECT 1 FROM runs WHERE job = ?1 AND lane >= ?3 AND state = 'queued' LIMIT ?2) AS queued";
        let count = self.first(
            sql,
            params![job, limit, crate::runs::start_of_lane(from_lane)],
            |row| row.number(0),
        )?;
        Ok(count.unwrap_or(0))
    }

    /// The newest of the runs that pass `filter` and that `trigger` brought about.
    pub fn newest_run(&mut self, filter: &RunFilter, trigger: Trigger) -> Result<Option<Run>> {
        self.first_run(filter, trigger, NEWEST_FIRST)
    }

    /// The newest record that a job's schedule began by `to`, if it is among the `among` newest of any kind.
    pub fn recent_scheduled_run(
        &mut self,
        job: &JobName,
        to: Timestamp,
        among: usize,
    ) -> Result<Option<Run>> {
        let sql = format!(
            "SELECT {LISTED}, {RUN} FROM runs WHERE job = ?1 AND number = (SELECT number FROM ( \
             SELECT number, scheduled_at, triggered_by FROM runs WHERE job = ?1 AND scheduled_at <= ?2 \
             ORDER BY scheduled_at DESC, number DESC LIMIT ?3) AS recent \
             WHERE triggered_by = 'schedule' ORDER BY scheduled_at DESC, number DESC LIMIT 1)"
        );
        Ok(self.list_runs(&sql, params![job, to, among])?.pop())
    }

    /// The newest record of skipped occurrences that a job's schedule began by `to`.
    pub fn newest_skip(&mut self, job: &JobName, to: Timestamp) -> Result<Option<Run>> {
        // The condition is that of the index `runs_skipped`.
        let sql = format!(
            "SELECT {LISTED}, {RUN} FROM runs WHERE job = ?1 AND scheduled_at <= ?2 \
             AND state = 'skipped' AND triggered_by = 'schedule' ORDER BY scheduled_at DESC, number DESC LIMIT 1"
        );
        Ok(self.list_runs(&sql, params![job, to])?.pop())
    }

    /// The oldest of the runs that pass `filter` and that `trigger` brought about.
    pub fn oldest_run(&mut self, filter: &RunFilter, trigger: Trigger) -> Result<Option<Run>> {
        self.first_run(filter, trigger, "ORDER BY scheduled_at, job, number")
    }

    fn first_run(
        &mut self,
        filter: &RunFilter,
        trigger: Trigger,
        order: &'static str,
    ) -> Result<Option<Run>> {
        let mut select = filter.select();
        select.push("AND triggered_by = ?", params![trigger.as_str()]);
        select.push(order, params![]);
        select.push("LIMIT 1", params![]);
        Ok(self.list_runs(&select.sql, &select.params)?.pop())
    }
}
