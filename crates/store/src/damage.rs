//! Getting rid of what cannot be read.

use tocsin_engine::{JobName, JobState, Run, RunState};

use crate::driver::{Row, params};
use crate::runs::{LISTED, RUN};
use crate::{Result, Writer};

impl Writer<'_> {
    /// Whether a job's state and its unfinished runs can be read, as a new definition needs.
    pub fn has_readable_state(&mut self, name: &JobName) -> Result<bool> {
        Ok(self.claim(&[name].into())?.values().all(Result::is_ok))
    }

    /// Whether an attempt of a job is running, whatever its records say.
    pub fn holds_slot(&mut self, name: &JobName) -> Result<bool> {
        let sql = "SELECT run FROM places WHERE job = ?1 LIMIT 1";
        Ok(self.first(sql, params![name], |_| Ok(()))?.is_some())
    }

    /// Drops those of a job's unfinished runs that cannot be read or never end, and its state if damaged.
    pub fn discard_unreadable(&mut self, name: &JobName) -> Result<()> {
        let sql = "SELECT max(number) FROM runs WHERE job = ?1";
        let last = self.first(sql, params![name], |row| {
            row.optional(0, Row::number::<i64>)
        })?;
        let sql = format!("SELECT {LISTED}, {RUN} FROM runs WHERE job = ?1 AND lane IS NOT NULL");
        let runs = self.list_runs(&sql, params![name])?;
        // It holds no slot, so the end of a run that is stored as running could not be recorded.
        let is_lost = |run: &&Run| run.unreadable || run.state() == RunState::Running;
        let (lost, kept): (Vec<_>, Vec<_>) = runs.iter().partition(is_lost);
        for run in lost {
            for table in ["logs", "outputs", "checkpoints", "shelves", "run_parts"] {
                let sql = format!("DELETE FROM {table} WHERE job = ?1 AND run = ?2");
                self.execute(&sql, params![name, run.id.number])?;
            }
            let sql = "DELETE FROM runs WHERE job = ?1 AND number = ?2";
            self.execute(sql, params![name, run.id.number])?;
        }
        let sql = "DELETE FROM definitions WHERE job = ?1 AND NOT EXISTS ( \
            SELECT 1 FROM runs WHERE runs.job = ?1 AND runs.revision = definitions.revision)";
        self.execute(sql, params![name])?;

        let sql = "SELECT state FROM job_states WHERE name = ?1";
        let state = self.first(sql, params![name], |row| Ok(row.json::<JobState>(0).ok()))?;
        let mut state = state.flatten().unwrap_or_default();
        state.recount(last.flatten().unwrap_or(0), kept.len());
        let sql = "UPDATE job_states SET state = ?2 WHERE name = ?1";
        self.execute(sql, params![name, serde_json::to_string(&state)?])
            .map(drop)
    }
}
