//! Lists of runs.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use tocsin_engine::{InvalidId, JobName, Run, RunId, RunState};

use crate::driver::{Select, params};
use crate::runs::run;
use crate::{Reader, Result};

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

/// A place in a list of runs, which stays valid while runs are added and pruned.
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

impl Reader<'_> {
    /// Up to `limit` runs, by scheduled time, newest first.
    pub fn runs(&mut self, filter: &RunFilter, limit: usize) -> Result<Vec<Run>> {
        let mut select = Select::new("SELECT record, plan FROM runs WHERE TRUE");
        if let Some(job) = &filter.job {
            select.push("AND job = ?", params![job]);
        }
        match filter.state {
            None => {}
            Some(RunState::Succeeded) => select.push("AND state = 'succeeded'", params![]),
            // The second condition lets the planner use the index that leaves successes out.
            Some(state) => select.push(
                "AND state = ? AND state <> 'succeeded'",
                params![state.as_str()],
            ),
        }
        if let Some(tag) = &filter.tag {
            select.push(
                "AND job IN (SELECT job FROM job_tags WHERE tag = ?)",
                params![tag.as_str()],
            );
        }
        if let Some(from) = filter.from {
            select.push("AND scheduled_at >= ?", params![from]);
        }
        if let Some(to) = filter.to {
            select.push("AND scheduled_at <= ?", params![to]);
        }
        if let Some(RunCursor { millisecond, id }) = &filter.after {
            select.push(
                "AND scheduled_at <= ? AND (scheduled_at, job, number) < (?, ?, ?)",
                params![*millisecond, *millisecond, &id.job, id.number],
            );
        }
        select.push(
            "ORDER BY scheduled_at DESC, job DESC, number DESC LIMIT ?",
            params![limit],
        );
        let found = self.select(&select, run)?;
        self.whole(found)
    }
}
