//! Keeping a lease on PostgreSQL, and refusing the writes of a server that has none.

use std::time::Duration;

use jiff::Timestamp;

use crate::driver::{Backend, Driver, Row, Value, params};
use crate::loads::IS_LOADING;
use crate::maintenance::{self, MAINTENANCE_VERSION};
use crate::nodes::DATABASE_NOW;
use crate::postgres::Postgres;
use crate::workers::ANY_WORKER;
use crate::{Error, Node, NodeId, Reader, Result, Store, Writer, schema};

/// A connection that nothing else can hold up, for leases and [signals](crate::Signal).
///
/// Each call is one statement, so a server that freezes cannot be left holding a lock.
pub struct LeaseConnection {
    pub(crate) driver: Postgres,
}

/// What a renewal found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Renewal {
    /// The time on the database's clock.
    pub at: Timestamp,
    /// Since when some server is known to have been listening, without a break.
    pub listening_since: Timestamp,
    /// Whether any other server holds a lease.
    pub has_peers: bool,
    /// Whether some lease has run out, and waits to be [reaped](LeaseConnection::reap).
    pub has_expired: bool,
}

/// A later release has migrated the database since this one opened it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outdated {
    found: i64,
}

impl From<Outdated> for Error {
    fn from(Outdated { found }: Outdated) -> Self {
        let known = schema::FORMAT;
        Self::Newer { found, known }
    }
}

impl Store {
    /// A new connection to PostgreSQL, on which a call fails if it takes longer than `patience`.
    pub fn lease_connection(&self, patience: Duration) -> Result<LeaseConnection> {
        let unshared = || Error::Database("SQLite has no leases to renew".into());
        let mut driver = self.dedicated()?.ok_or_else(unshared)?;
        driver.answer_within(patience);
        Ok(LeaseConnection { driver })
    }
}

impl LeaseConnection {
    /// Makes a lease last for `lease` from now. `None` if it has been reaped, and must be [restored](Self::restore).
    ///
    /// `listening_since` is unset after a break. An earlier time is taken over from a server that has
    /// renewed since then, which proves that the two stretches meet.
    pub fn renew(
        &mut self,
        node: NodeId,
        lease: Duration,
        listening_since: Option<Timestamp>,
    ) -> Result<Option<Renewal>> {
        let sql = format!(
            "WITH clock AS (SELECT {DATABASE_NOW} AS ms), \
                  own AS (SELECT ms, coalesce(CAST(?3 AS BIGINT), ms) AS since FROM clock) \
             UPDATE nodes SET renewed_at = ms, lease_until = ms + ?2, listening_since = least(since, \
                 (SELECT min(listening_since) FROM nodes WHERE id <> ?1 AND renewed_at >= since)) \
             FROM own WHERE id = ?1 \
             RETURNING ms, listening_since, \
                 (SELECT count(*) FROM nodes WHERE id <> ?1 AND lease_until > ms), \
                 (SELECT count(*) FROM nodes WHERE id <> ?1 AND coalesce(lease_until, 0) <= ms)"
        );
        let lease = i64::try_from(lease.as_millis()).unwrap_or(i64::MAX);
        let driver = &mut self.driver;
        Reader { driver }.first(&sql, params![node.0, lease, listening_since], |row| {
            Ok(Renewal {
                at: row.time(0)?,
                listening_since: row.time(1)?,
                has_peers: row.number::<i64>(2)? > 0,
                has_expired: row.number::<i64>(3)? > 0,
            })
        })
    }

    /// Gives a server that was reaped its lease back, with the attempts that have not been given up.
    pub fn restore(&mut self, node: &Node, lease: Duration) -> Result<()> {
        let sql = format!(
            "WITH clock AS (SELECT {DATABASE_NOW} AS ms), heard AS (DELETE FROM silent_nodes WHERE id = ?1) \
             INSERT INTO nodes (id, name, started_at, labels, version, draining, renewed_at, lease_until, mark, lacks) \
             SELECT ?1, ?2, ?3, ?4, ?5, ?6, ms, ms + ?7, current_setting('tocsin.mark')::bigint, ?8 FROM clock \
             ON CONFLICT (id) DO NOTHING"
        );
        let values = params![
            node.id.0,
            node.name.as_str(),
            node.started_at,
            Value::json(&node.labels)?,
            node.version.as_str(),
            node.draining,
            i64::try_from(lease.as_millis()).unwrap_or(i64::MAX),
            node.lacks.bits()
        ];
        self.driver.execute(&sql, values).map(drop)
    }

    /// Removes the servers whose leases have run out. Their attempts then [expire](Reader::expired), each in its time.
    ///
    /// One that is behind a [fence](Writer::fence) is left until its transaction has ended, which
    /// the database is told to bring about.
    pub fn reap(&mut self) -> Result<u64> {
        self.driver.end_stalled()?;
        let sql = format!(
            "WITH gone AS (DELETE FROM nodes WHERE id IN (SELECT id FROM nodes \
                 WHERE coalesce(lease_until, 0) <= {DATABASE_NOW} FOR UPDATE SKIP LOCKED) \
                 RETURNING id, name, started_at, coalesce(renewed_at, started_at) AS contact, lease_until), \
             leased AS (SELECT * FROM gone WHERE lease_until IS NOT NULL), \
             spent AS (DELETE FROM silent_nodes WHERE id NOT IN (SELECT node FROM places)), \
             silent AS (INSERT INTO silent_nodes (id, started_at, last_contact, lease) \
                SELECT id, started_at, contact, greatest(lease_until - contact, 0) FROM leased), \
             noted AS (INSERT INTO lost_nodes (id, name) SELECT id, name FROM leased ON CONFLICT DO NOTHING) \
             SELECT id FROM gone"
        );
        self.driver.execute(&sql, params![])
    }

    /// Gives up a lease. None of the server's attempts may still be running.
    pub fn leave(&mut self, node: NodeId) -> Result<()> {
        let sql = "DELETE FROM nodes WHERE id = ?1";
        self.driver.execute(sql, params![node.0]).map(drop)
    }
}

impl Writer<'_> {
    /// Fails with [`Error::LeaseEnded`] unless `node` holds a lease. Nobody can take over its attempts
    /// until this transaction has ended. On SQLite there is no lease to lose.
    pub fn fence(&mut self, node: NodeId) -> Result<Fence> {
        let read = |row: Row<'_>| {
            Ok((
                row.number(0)?,
                row.number::<i64>(1)?,
                maintenance::version(row, 2)?,
                row.optional(3, Row::number::<i64>)?.is_some(),
            ))
        };
        let found = match self.driver.backend() {
            Backend::Sqlite => {
                let sql = format!("SELECT 0, {IS_LOADING}, {MAINTENANCE_VERSION}, {ANY_WORKER}");
                self.first(&sql, params![], read)?
            }
            Backend::Postgres => {
                let sql = format!(
                    "SELECT (SELECT max(version) FROM tocsin_format), {IS_LOADING}, {MAINTENANCE_VERSION}, {ANY_WORKER} \
                     FROM nodes WHERE id = ?1 AND lease_until > {DATABASE_NOW} FOR KEY SHARE"
                );
                self.first(&sql, params![node.0], read)?
            }
        };
        let (found, loads, maintenance_version, has_workers) = found.ok_or(Error::LeaseEnded)?;
        Ok(Fence {
            outdated: (found > schema::FORMAT).then_some(Outdated { found }),
            is_loading: loads > 0,
            maintenance_version,
            has_workers,
        })
    }
}

/// What a pass learns as it begins.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Fence {
    /// Set if a later release has migrated the database.
    pub outdated: Option<Outdated>,
    /// Whether a load is in force that some jobs have yet to follow.
    pub is_loading: bool,
    /// The [version](tocsin_engine::Maintenances::version) of the maintenances.
    pub maintenance_version: i64,
    /// Whether any worker is known.
    pub has_workers: bool,
}

impl Reader<'_> {
    /// Whether a later release has migrated the database since it was opened.
    pub fn outdated(&mut self) -> Result<Option<Outdated>> {
        match schema::format(self) {
            Err(Error::Newer { found, .. }) => Ok(Some(Outdated { found })),
            result => result.map(|_| None),
        }
    }
}
