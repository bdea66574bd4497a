//! Which attempts no server will report. A lease that runs out does not yet end its attempts.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{AttemptId, LostAfter, later};

use crate::driver::{Row, params};
use crate::slots::attempt;
use crate::{NodeId, Reader, Result, Writer};

/// The column `places.lost_after`.
pub(crate) fn to_column(rule: LostAfter) -> Option<i64> {
    match rule {
        LostAfter::AsLongAsItRan => None,
        LostAfter::Fixed(length) => Some(length.as_millis().try_into().unwrap_or(i64::MAX)),
    }
}

fn length(row: Row<'_>, column: usize) -> Result<Duration> {
    Ok(Duration::from_millis(row.number(column)?))
}

impl Reader<'_> {
    /// The attempts of servers that are known to run nothing any more.
    pub fn abandoned(&mut self) -> Result<Vec<AttemptId>> {
        let sql = "SELECT job, run, attempt FROM places \
             WHERE node NOT IN (SELECT id FROM nodes UNION ALL SELECT id FROM silent_nodes \
                 UNION ALL SELECT id FROM workers)";
        self.all(sql, params![], attempt)
    }

    /// The attempts of [reaped](crate::LeaseConnection::reap) servers whose `lost_after` has passed by `now`.
    pub fn expired(&mut self, now: Timestamp) -> Result<Vec<AttemptId>> {
        let sql = "SELECT job, run, attempt, places.started_at, lost_after, last_contact, lease \
             FROM silent_nodes JOIN places ON places.node = silent_nodes.id";
        let rows = self.all(sql, params![], |row| {
            let rule = row.optional(4, length)?;
            let rule = rule.map_or(LostAfter::AsLongAsItRan, LostAfter::Fixed);
            let last_contact = row.time(5)?;
            let had_run = last_contact.duration_since(row.time(3)?);
            let allowance = rule.allowance(had_run.try_into().unwrap_or_default(), length(row, 6)?);
            let has_expired = later(last_contact, allowance) <= now;
            has_expired.then(|| attempt(row)).transpose()
        })?;
        Ok(rows.into_iter().flatten().collect())
    }
}

impl Writer<'_> {
    /// Says that the server which joined as `node` at `started_at` runs nothing any more, so that its
    /// attempts are [abandoned](Reader::abandoned).
    pub fn give_up(&mut self, node: NodeId, started_at: Timestamp) -> Result<()> {
        for table in ["nodes", "silent_nodes"] {
            let sql = format!("DELETE FROM {table} WHERE id = ?1 AND started_at = ?2");
            self.execute(&sql, params![node.0, started_at])?;
        }
        Ok(())
    }
}
