//! Idempotency keys: what was answered to a request that may be sent again.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{JobName, earlier};

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Reader, Result, Writer};

/// How long a key is honoured, whatever becomes of the runs that it made.
const KEPT: Duration = Duration::from_hours(90 * 24);

/// What is kept under an idempotency key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// Tells a repeat from another request with the same key.
    pub fingerprint: String,
    /// The first answer.
    pub answer: String,
}

impl Receipt {
    /// The scope of the keys with which a job is triggered.
    pub fn scope_of(job: &JobName) -> String {
        format!("runs/{job}")
    }
}

impl Reader<'_> {
    /// What was kept under `key` in the 90 days before `now`. Keys of different scopes never meet.
    pub fn receipt(&mut self, scope: &str, key: &str, now: Timestamp) -> Result<Option<Receipt>> {
        self.first(
            "SELECT fingerprint, answer FROM receipts WHERE scope = ?1 AND name = ?2 AND created_at >= ?3",
            params![scope, key, earlier(now, KEPT)],
            |row| {
                Ok(Receipt {
                    fingerprint: row.text(0)?.to_owned(),
                    answer: row.text(1)?.to_owned(),
                })
            },
        )
    }
}

impl Writer<'_> {
    pub(crate) fn move_receipts(&mut self, renames: &[(&JobName, &JobName)]) -> Result<()> {
        static MOVE: Batch<2> =
            Batch::move_rows("receipts", "scope TEXT, target TEXT").only_if(|[_, target]| {
                format!(
                    "name NOT IN (SELECT name FROM receipts AS taken WHERE taken.scope = {target})"
                )
            });
        let scopes =
            (renames.iter()).map(|(old, new)| row![Receipt::scope_of(old), Receipt::scope_of(new)]);
        self.execute_batch(&MOVE, scopes).map(drop)
    }

    /// Keeps a receipt under a key that has none, or one that has expired. The caller must have `scope` to itself.
    pub fn keep_receipt(
        &mut self,
        scope: &str,
        key: &str,
        receipt: &Receipt,
        now: Timestamp,
    ) -> Result<()> {
        let expired = earlier(now, KEPT);
        self.execute(
            "DELETE FROM receipts WHERE scope = ?1 AND name = ?2 AND created_at < ?3",
            params![scope, key, expired],
        )?;
        self.execute(
            "INSERT INTO receipts (scope, name, fingerprint, answer, created_at) VALUES (?1, ?2, ?3, ?4, ?5)",
            params![scope, key, receipt.fingerprint.as_str(), receipt.answer.as_str(), now],
        )
        .map(drop)
    }

    /// Deletes up to `limit` expired receipts of any scope. It waits for no other server.
    pub fn prune_receipts(&mut self, now: Timestamp, limit: usize) -> Result<()> {
        let lock = self.on_postgres("FOR UPDATE SKIP LOCKED");
        let sql = format!(
            "DELETE FROM receipts WHERE (scope, name) IN ( \
             SELECT scope, name FROM receipts WHERE created_at < ?1 ORDER BY created_at LIMIT ?2 {lock})"
        );
        self.execute(&sql, params![earlier(now, KEPT), limit])
            .map(drop)
    }
}
