//! Reading and writing single run records.

use jiff::Timestamp;
use tocsin_engine::{JobName, Lane, Run, RunId};

use crate::driver::{Row, Value, params};
use crate::{Reader, Result, Writer};

/// How many runs are loaded from the front of each queue.
const QUEUE_HEAD: usize = 16;

/// Reads the columns `record, plan`.
pub(crate) fn run(row: Row<'_>) -> Result<Run> {
    let mut run: Run = row.json(0)?;
    run.plan = row.optional(1, Row::json)?.unwrap_or_default();
    Ok(run)
}

impl Reader<'_> {
    /// One run, unless it has been pruned.
    pub fn run(&mut self, id: &RunId) -> Result<Option<Run>> {
        let sql = "SELECT record, plan FROM runs WHERE job = ?1 AND number = ?2";
        self.first(sql, params![&id.job, id.number], run)
    }

    /// Every active run of a job that has `total` unfinished ones, and the head of each queue.
    pub(crate) fn unfinished_runs(&mut self, job: &JobName, total: usize) -> Result<Vec<Run>> {
        let sql = "SELECT record, plan FROM runs WHERE job = ?1 AND lane = ?2 ORDER BY scheduled_at, number LIMIT ?3";
        let queues = Lane::QUEUES.iter().map(|&lane| (lane, QUEUE_HEAD));
        let mut runs = Vec::new();
        for (lane, limit) in [(Lane::Active, total)].into_iter().chain(queues) {
            if runs.len() < total {
                runs.extend(self.all(sql, params![job, lane as i64, limit], run)?);
            }
        }
        Ok(runs)
    }
}

impl Writer<'_> {
    pub(crate) fn put_run(&mut self, run: &Run, now: Timestamp) -> Result<()> {
        let lane = run.lane();
        self.execute(
            "INSERT INTO runs (job, number, scheduled_at, state, lane, plan, record, changed_at, finish_order) \
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, CASE WHEN ?5 IS NULL THEN ( \
                 SELECT coalesce(max(finish_order), 0) + 1 FROM runs WHERE job = ?1 AND finish_order IS NOT NULL \
             ) END) ON CONFLICT (job, number) DO UPDATE SET \
             state = excluded.state, lane = excluded.lane, plan = excluded.plan, record = excluded.record, \
             changed_at = excluded.changed_at, \
             finish_order = CASE WHEN ?5 IS NULL THEN coalesce(runs.finish_order, excluded.finish_order) END",
            params![
                &run.job,
                run.id.number,
                run.scheduled_at,
                run.state().as_str(),
                lane.map(|lane| lane as i64),
                lane.map(|_| Value::json(&run.plan)).transpose()?,
                Value::json(run)?,
 now
            ],
        )
        .map(drop)
    }
}
