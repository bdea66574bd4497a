//! Keeping history within its bounds.

use jiff::Timestamp;
use tocsin_engine::{JobName, JobState, Keep, Run, earlier};

use crate::driver::params;
use crate::{Error, Result, Store, Writer};

/// However rarely a job runs, this much of its history stays.
const ALWAYS_KEPT: i64 = 20;

/// Lowering a bound must not hold up a pass; the rest goes with the following ones.
const MOST_AT_ONCE: usize = 500;

impl Store {
    /// Prunes every job, removed ones too, a few at a time so that scheduling is not held up.
    pub fn prune_all(&self, now: Timestamp) -> Result<()> {
        let sql = "SELECT name FROM job_states WHERE name > ?1 \
            AND EXISTS (SELECT 1 FROM runs WHERE job = name AND finish_order > ?2) ORDER BY name LIMIT 20";
        let mut after = String::new();
        loop {
            let names: Vec<JobName> = self.read(|db| {
                db.all(sql, params![after.as_str(), ALWAYS_KEPT], |row| {
                    row.parse(0)
                })
            })?;
            let Some(last) = names.last() else {
                return Ok(());
            };
            let unfinished = self.write(|db| {
                for name in &names {
                    if let Some(stored) = db.job(name)?
                        && db.prune(name, stored.definition.job.keep, &stored.state, now)?
                            == MOST_AT_ONCE
                    {
                        return Ok(true);
                    }
                }
                Ok::<_, Error>(false)
            })?;
            if !unfinished {
                after = last.to_string();
            }
        }
    }
}

impl Writer<'_> {
    /// Deletes a job's oldest finished runs that `keep` leaves out, and returns how many.
    ///
    /// The newest 20, the last success and every unfinished run stay.
    pub fn prune(
        &mut self,
        job: &JobName,
        keep: Keep,
        state: &JobState,
        now: Timestamp,
    ) -> Result<usize> {
        if state.last_number() <= ALWAYS_KEPT {
            return Ok(0);
        }
        let sql = "SELECT coalesce(max(finish_order), 0) FROM runs WHERE job = ?1 AND finish_order IS NOT NULL";
        let newest: i64 = self
            .first(sql, params![job], |row| row.number(0))?
            .unwrap_or(0);
        let last_success = state.last_success().map_or(0, |success| success.number);
        for pruned in 0..MOST_AT_ONCE {
            let oldest = self.first(
                "SELECT number, finish_order, changed_at FROM runs \
                 WHERE job = ?1 AND finish_order <= ?2 AND number <> ?3 ORDER BY finish_order LIMIT 1",
                params![job, newest - ALWAYS_KEPT, last_success],
                |row| Ok((row.number(0)?, row.number::<i64>(1)?, row.time(2)?)),
            )?;
            match oldest {
                Some((number, order, changed_at))
                    if order <= newest - i64::from(keep.runs)
                        || changed_at < earlier(now, keep.age) =>
                {
                    self.delete_run(job, number)?;
                }
                _ => return Ok(pruned),
            }
        }
        Ok(MOST_AT_ONCE)
    }

    fn delete_run(&mut self, job: &JobName, number: i64) -> Result<()> {
        self.delete_logs(job, number)?;
        let sql = "DELETE FROM runs WHERE job = ?1 AND number = ?2 RETURNING record";
        if let Some(run) = self.first(sql, params![job, number], |row| row.json::<Run>(0))? {
            self.execute(
                "UPDATE job_states SET pruned_until = ?2 WHERE name = ?1 AND (pruned_until IS NULL OR pruned_until < ?2)",
                params![job, run.last_scheduled_at()],
            )?;
        }
        Ok(())
    }
}
