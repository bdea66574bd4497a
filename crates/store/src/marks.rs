//! The outline of a job's history, for drawing it without reading every record.

use jiff::Timestamp;
use tocsin_engine::{JobName, RunState, Skip};

use crate::driver::{Row, params};
use crate::{Reader, Result};

/// When a record was scheduled, and how it stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunMark {
    /// The run's number.
    pub number: i64,
    /// Its nominal time, to the millisecond.
    pub scheduled_at: Timestamp,
    /// How far it has come.
    pub state: RunState,
    /// The occurrences that it stands for, if it is a skip.
    pub skip: Option<Skip>,
}

fn run_mark(row: Row<'_>) -> Result<RunMark> {
    Ok(RunMark {
        number: row.number(0)?,
        scheduled_at: row.time(1)?,
        state: row.word(2)?,
        // A damaged record is drawn as one occurrence.
        skip: row.optional(3, Row::json).unwrap_or_default(),
    })
}

impl Reader<'_> {
    /// Up to `limit` of a job's records that are scheduled from `from` until before `to`, newest first.
    pub fn run_marks(
        &mut self,
        job: &JobName,
        from: Timestamp,
        to: Timestamp,
        limit: usize,
    ) -> Result<Vec<RunMark>> {
        let sql = "SELECT number, scheduled_at, state, CASE WHEN state = 'skipped' THEN record END FROM runs \
            WHERE job = ?1 AND scheduled_at >= ?2 AND scheduled_at < ?3 ORDER BY scheduled_at DESC, number DESC LIMIT ?4";
        self.all(sql, params![job, from, to, limit], run_mark)
    }

    /// Like [`run_marks`](Self::run_marks), for the runs that have failed.
    pub fn failure_marks(
        &mut self,
        job: &JobName,
        from: Timestamp,
        to: Timestamp,
        limit: usize,
    ) -> Result<Vec<RunMark>> {
        let sql = "SELECT number, scheduled_at, state, NULL FROM runs \
            WHERE job = ?1 AND state = 'failed' AND state <> 'succeeded' AND scheduled_at >= ?2 AND scheduled_at < ?3 \
            ORDER BY scheduled_at DESC, number DESC LIMIT ?4";
        self.all(sql, params![job, from, to, limit], run_mark)
    }
}
