//! The open deadlines that a job's state has no room for.

use jiff::Timestamp;
use tocsin_engine::{Done, JobName, OpenDeadline};

use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::{JobChanges, Result, Writer};

impl Writer<'_> {
    pub(crate) fn put_deadlines(&mut self, jobs: &[JobChanges]) -> Result<()> {
        static INSERT: Batch<6> = Batch::insert(
            "deadlines",
            "job TEXT, scheduled_at BIGINT, run BIGINT, is_occurrence BIGINT, due_at BIGINT, deadline TEXT",
        )
        .with("ON CONFLICT DO NOTHING");
        let mut rows = Vec::new();
        for job in jobs {
            for it in &job.changes.deadlines {
                let (at, whole) = (Value::deadline(Some(it.at)), Value::json(it)?);
                rows.push(row![
                    &job.name,
                    it.scheduled_at,
                    it.run,
                    it.is_occurrence,
                    at,
                    whole
                ]);
            }
        }
        self.execute_batch(&INSERT, rows).map(drop)
    }

    /// Deletes those that `done` has met.
    pub fn meet_deadlines(&mut self, job: &JobName, done: &Done) -> Result<()> {
        // Many files may arrive in one instant, so a run's own row is found by its whole key.
        let sql = "DELETE FROM deadlines WHERE job = ?1 AND scheduled_at = ?2 AND is_occurrence = ?3 \
            AND run BETWEEN ?4 AND ?5 AND due_at >= ?6";
        let (first, last) = match done.is_occurrence {
            true => (0, i64::MAX),
            false => (done.run, done.run),
        };
        let (at, is_occurrence) = (done.scheduled_at, done.is_occurrence);
        self.execute(
            sql,
            params![job, at, is_occurrence, first, last, done.before],
        )
        .map(drop)
    }

    /// Takes out a job's first `limit`, and gives the time of the next.
    pub fn take_deadlines(
        &mut self,
        job: &JobName,
        limit: usize,
    ) -> Result<(Vec<OpenDeadline>, Option<Timestamp>)> {
        static DELETE: Batch<4> = Batch::delete(
            "deadlines",
            "job TEXT, scheduled_at BIGINT, is_occurrence BIGINT, run BIGINT",
        );
        let sql = "SELECT scheduled_at, is_occurrence, run, due_at, deadline FROM deadlines \
            WHERE job = ?1 ORDER BY due_at, run LIMIT ?2";
        let mut rows = self.all(sql, params![job, limit + 1], |row| {
            let key: [i64; 3] = [row.number(0)?, row.number(1)?, row.number(2)?];
            // A damaged one must not stop the scheduler.
            Ok((key, row.time(3)?, row.json::<OpenDeadline>(4).ok()))
        })?;
        let next = rows
            .get(limit)
            .map(|(_, at, it)| it.map_or(*at, |it| it.at));
        rows.truncate(limit);
        let keys = rows
            .iter()
            .map(|&([at, kind, run], ..)| row![job, at, kind, run]);
        self.execute_batch(&DELETE, keys)?;
        Ok((rows.into_iter().filter_map(|it| it.2).collect(), next))
    }

    /// Deletes all a job's.
    pub fn forget_deadlines(&mut self, job: &JobName) -> Result<()> {
        self.execute("DELETE FROM deadlines WHERE job = ?1", params![job])
            .map(drop)
    }
}
