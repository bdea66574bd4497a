//! Moving a worker that has died to the token of the one that has its spool.

use tocsin_api::Grant;
use tocsin_api::workers::{Registration, WorkerId};

use super::FoundWorker;
use crate::driver::{Row, params};
use crate::{Result, Writer};

impl Writer<'_> {
    /// Makes the worker `id` that of `token`, and says whether it is so now.
    ///
    /// It must have registered with `key`, and `grant` must include that of its own token, which may be revoked.
    pub fn adopt_worker(
        &mut self,
        token: &str,
        grant: &Grant,
        id: &WorkerId,
        key: &str,
    ) -> Result<bool> {
        match self.worker(token, id)? {
            FoundWorker::Known(_) => return Ok(true),
            FoundWorker::Left | FoundWorker::Revoked => return Ok(false),
            FoundWorker::Unknown => {}
        }
        let if_adoptable = |row: Row<'_>| -> Result<Option<i64>> {
            let (registration, own): (Registration, Grant) = (row.json(1)?, row.json(2)?);
            let may = registration.adoption_key.as_deref() == Some(key) && grant.includes(&own);
            may.then(|| row.number(0)).transpose()
        };
        let sql = "SELECT id, registration, takes FROM workers WHERE own_id = ?1 AND has_left = 0";
        let found = self.all(sql, params![id.as_str()], if_adoptable)?;
        let Some(row) = found.into_iter().flatten().next() else {
            return Ok(false);
        };
        let sql = "UPDATE workers SET token = ?2, draining = 1 WHERE id = ?1";
        Ok(self.execute(sql, params![row, token])? > 0)
    }
}
