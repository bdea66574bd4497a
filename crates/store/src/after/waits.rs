//! Whom to wake when there is news of an upstream.

use jiff::Timestamp;
use tocsin_engine::{JobName, Waiter, Window};

use crate::batch::{Batch, row};
use crate::driver::{Row, params};
use crate::{JobChanges, Reader, Result, Writer};

/// In place of a run's number, for a job that follows its leader.
pub(super) const FOLLOWER: i64 = 0;

pub(super) static ADD: Batch<5> = Batch::insert(
    "waits",
    "job TEXT, run BIGINT, upstream TEXT, first_at BIGINT, last_at BIGINT",
);

pub(super) static DELETE: Batch<2> = Batch::delete("waits", "job TEXT, run BIGINT");

impl Reader<'_> {
    /// The earliest start among the windows of `upstream` that a blocked run waits for, and that reach `from`.
    pub fn first_waited_for(
        &mut self,
        upstream: &JobName,
        from: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let sql =
            "SELECT min(first_at) FROM waits WHERE upstream = ?1 AND last_at >= ?2 AND run <> ?3";
        let first = self.first(sql, params![upstream, from, FOLLOWER], |row| {
            row.optional(0, Row::time)
        })?;
        Ok(first.flatten())
    }

    /// Up to `limit` of those whom `news` of `upstream` concerns, in order, from the one that follows `after`.
    pub fn waiters(
        &mut self,
        upstream: &JobName,
        news: Window,
        after: Option<&Waiter>,
        limit: usize,
    ) -> Result<Vec<Waiter>> {
        let sql = "SELECT last_at, job, run FROM waits WHERE upstream = ?1 AND (last_at, job, run) > (?2, ?3, ?4) \
            AND first_at <= ?5 ORDER BY last_at, job, run LIMIT ?6";
        let (last, job, run) = after.map_or((news.first, "", FOLLOWER), |it| {
            (it.last, it.job.as_str(), it.run.unwrap_or(FOLLOWER))
        });
        self.all(
            sql,
            params![upstream, last, job, run, news.last, limit],
            |row| {
                Ok(Waiter {
                    last: row.time(0)?,
                    job: row.parse(1)?,
                    run: Some(row.number(2)?).filter(|&run| run != FOLLOWER),
                })
            },
        )
    }
}

impl Writer<'_> {
    pub(crate) fn put_waits(&mut self, jobs: &[JobChanges]) -> Result<()> {
        let runs = || {
            (jobs.iter()).flat_map(|job| {
                job.changes
                    .waits
                    .iter()
                    .map(|(&run, it)| (&job.name, run, it))
            })
        };
        if runs().next().is_none() {
            return Ok(());
        }
        self.execute_batch(&DELETE, runs().map(|(job, run, _)| row![job, run]))?;
        let rows = runs().flat_map(|(job, run, waits)| {
            (waits.iter())
                .map(move |it| row![job, run, &it.upstream, it.window.first, it.window.last])
        });
        self.execute_batch(&ADD, rows).map(drop)
    }
}
