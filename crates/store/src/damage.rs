//! Getting rid of what cannot be read.

use serde_json::json;
use tocsin_engine::JobName;

use crate::driver::{Row, params};
use crate::{Result, Writer};

impl Writer<'_> {
    /// Whether a job's state and its unfinished runs can be read, as a new definition needs.
    pub fn has_readable_state(&mut self, name: &JobName) -> Result<bool> {
        Ok(self.claim(&[name].into())?.values().all(Result::is_ok))
    }

    /// Drops the state and the unfinished runs of a job that is about to be removed. Its history stays.
    pub fn discard_state(&mut self, name: &JobName) -> Result<()> {
        let sql = "SELECT max(number) FROM runs WHERE job = ?1";
        let last = self.first(sql, params![name], |row| {
            row.optional(0, Row::number::<i64>)
        })?;
        for table in ["logs", "outputs", "checkpoints", "shelves"] {
            let sql = format!(
                "DELETE FROM {table} WHERE job = ?1 \
                 AND run IN (SELECT number FROM runs WHERE job = ?1 AND lane IS NOT NULL)"
            );
            self.execute(&sql, params![name])?;
        }
        self.execute(
            "DELETE FROM runs WHERE job = ?1 AND lane IS NOT NULL",
            params![name],
        )?;
        self.execute("DELETE FROM definitions WHERE job = ?1", params![name])?;
        // A later job of this name must not use these numbers again.
        let state = json!({ "last_number": last.flatten().unwrap_or(0) });
        let sql = "UPDATE job_states SET state = ?2 WHERE name = ?1";
        self.execute(sql, params![name, state.to_string()])
            .map(drop)
    }
}
