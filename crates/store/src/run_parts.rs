//! The steps and tasks of large workflows that are under way, a row for each.
//!
//! Readers get whole runs. A claim brings outlines, which its holder [completes](Reader::complete).
//! The table `shelves` has the chunks of attempts that format 2 stored apart, until their runs next change.

use tocsin_engine::{Changes, Run};

use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::{Error, Reader, Result, Writer};

static PUT: Batch<5> = Batch::insert(
    "run_parts",
    "job TEXT, run BIGINT, part BIGINT, edition BIGINT, value TEXT",
)
.with(
    "ON CONFLICT (job, run, part) DO UPDATE SET edition = excluded.edition, value = excluded.value",
);

impl Reader<'_> {
    /// Gives a run whatever is stored apart from it. With an `earlier` copy that was committed, it reads only what has changed since.
    pub fn complete(&mut self, run: &mut Run, earlier: Option<Run>) -> Result<()> {
        let is_whole = if run.lacks_chunks() {
            let chunks = self.all(
                "SELECT shelf, attempts FROM shelves WHERE job = ?1 AND run = ?2",
                params![&run.job, run.id.number],
                |row| Ok((row.number(0)?, row.json(1)?)),
            )?;
            run.restore_chunks(chunks.into_iter().collect())
        } else if run.is_outline()
            && let Some(edition) = run.take_over(earlier)
        {
            let parts = self.all(
                "SELECT value FROM run_parts WHERE job = ?1 AND run = ?2 AND edition > ?3",
                params![&run.job, run.id.number, edition],
                |row| row.json(0),
            )?;
            run.fill_in(parts).is_some()
        } else {
            true
        };
        if !is_whole {
            let cause = format!("some steps or attempts of {} are missing", run.id);
            return Err(Error::Unreadable(cause));
        }
        Ok(())
    }

    pub(crate) fn whole(&mut self, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        (runs.iter_mut()).try_for_each(|run| self.complete(run, None))?;
        Ok(runs)
    }
}

impl Writer<'_> {
    /// Stores what has changed of large workflows. It must come before their runs are [saved](Self::save).
    pub fn store_parts(&mut self, changes: &mut Changes) -> Result<()> {
        for run in &mut changes.runs {
            // A server of format 2 reads only the run's own row.
            if run.needs_splitting() && !self.runs_on_format_2(&run.job)? {
                run.split(changes.at);
            }
            let changed = run.take_part_changes();
            if changed.clears {
                for table in ["run_parts", "shelves"] {
                    let sql = format!("DELETE FROM {table} WHERE job = ?1 AND run = ?2");
                    self.execute(&sql, params![&run.job, run.id.number])?;
                }
            }
            if !changed.parts.is_empty() {
                let (number, edition) = (run.id.number, changed.edition);
                let rows = (changed.parts.iter())
                    .map(|it| Ok(row![&run.job, number, it.key(), edition, Value::json(it)?]));
                self.execute_batch(&PUT, rows.collect::<Result<Vec<_>>>()?)?;
            }
        }
        Ok(())
    }
}
