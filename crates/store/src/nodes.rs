//! The servers that use a database.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_engine::Runners;

use crate::driver::{Backend, Row, Value, params};
use crate::{Error, Reader, Result, Writer};

/// PostgreSQL's clock, in milliseconds. It goes on during a transaction.
pub(crate) const DATABASE_NOW: &str =
    "CAST(floor(extract(epoch FROM clock_timestamp()) * 1000) AS BIGINT)";

const COLUMNS: &str = "id, name, started_at, labels, version, draining, lease_until, lacks";

/// One start of one server. No id is given twice, so a server never takes an old attempt for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub i64);

/// A server that holds a lease on the database.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// This start of it.
    pub id: NodeId,
    /// The name that its attempts carry.
    pub name: String,
    /// When it started.
    pub started_at: Timestamp,
    /// It runs the jobs whose `nodes` are all among these.
    pub labels: BTreeSet<String>,
    /// The kinds of action that it leaves to others.
    pub lacks: Runners,
    /// Its release of Tocsin.
    pub version: String,
    /// Whether it starts nothing more.
    pub draining: bool,
    /// When its lease ends unless renewed, on the database's clock. Unset on SQLite.
    pub lease_until: Option<Timestamp>,
}

/// A server that asks for a lease.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewNode {
    /// The name that its attempts will carry.
    pub name: String,
    /// See [`Node::labels`].
    pub labels: BTreeSet<String>,
    /// See [`Node::lacks`].
    pub lacks: Runners,
    /// How long its lease lasts on PostgreSQL.
    pub lease: Duration,
}

impl NewNode {
    /// The default of `lease`.
    pub const LEASE: Duration = Duration::from_secs(15);

    /// One without labels.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            labels: BTreeSet::new(),
            lacks: Runners::NONE,
            lease: Self::LEASE,
        }
    }
}

fn node(row: Row<'_>) -> Result<Node> {
    Ok(Node {
        id: NodeId(row.number(0)?),
        name: row.text(1)?.to_owned(),
        started_at: row.time(2)?,
        labels: row.json(3)?,
        lacks: Runners::from_bits(row.number(7)?),
        version: row.text(4)?.to_owned(),
        draining: row.number::<i64>(5)? != 0,
        lease_until: row.optional(6, Row::time)?,
    })
}

impl Reader<'_> {
    /// The servers that hold a lease, oldest first.
    pub fn nodes(&mut self) -> Result<Vec<Node>> {
        let sql = format!("SELECT {COLUMNS} FROM {} ORDER BY id", self.live_nodes());
        self.all(&sql, params![], node)
    }

    /// Since when some server has been taking requests, without a break.
    pub(crate) fn listening_since(&mut self) -> Result<Option<Timestamp>> {
        let nodes = self.live_nodes();
        let sql = format!("SELECT min(coalesce(listening_since, started_at)) FROM {nodes}");
        let since = self.first(&sql, params![], |row| row.optional(0, Row::time))?;
        Ok(since.flatten())
    }

    fn live_nodes(&self) -> String {
        match self.driver.backend() {
            Backend::Postgres => format!("nodes WHERE lease_until > {DATABASE_NOW}"),
            Backend::Sqlite => "nodes".into(),
        }
    }

    /// The time on the database's own clock. SQLite has none.
    pub fn database_time(&mut self) -> Result<Option<Timestamp>> {
        if self.driver.backend() == Backend::Sqlite {
            return Ok(None);
        }
        let sql = format!("SELECT {DATABASE_NOW}");
        self.first(&sql, params![], |row| row.time(0))
    }
}

impl Writer<'_> {
    /// Gives a lease to a server that is starting. On PostgreSQL the database's clock replaces `now`.
    ///
    /// On SQLite the lock on the file is the lease. Holding it proves that every earlier server is
    /// gone, so their leases end here and their attempts become [abandoned](Reader::abandoned).
    pub fn admit(&mut self, new_node: &NewNode, now: Timestamp) -> Result<Node> {
        let id = self.next_node_id()?;
        let database_time = self.database_time()?;
        if database_time.is_none() {
            self.execute("DELETE FROM nodes", params![])?;
            self.execute("DELETE FROM silent_nodes", params![])?;
        }
        let lease_until = database_time.map(|now| tocsin_engine::later(now, new_node.lease));
        let mark = match self.driver.backend() {
            Backend::Postgres => "current_setting('tocsin.mark')::bigint",
            Backend::Sqlite => "NULL",
        };
        let sql = format!(
            "INSERT INTO nodes ({COLUMNS}, mark) VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6, ?7, {mark}) RETURNING {COLUMNS}"
        );
        let values = params![
            id,
            new_node.name.as_str(),
            database_time.unwrap_or(now),
            Value::json(&new_node.labels)?,
            env!("CARGO_PKG_VERSION"),
            lease_until,
            new_node.lacks.bits()
        ];
        self.first(&sql, values, node)?
            .ok_or_else(|| Error::Unreadable("a new node was not stored".into()))
    }

    /// Records that a server starts nothing more.
    pub fn mark_draining(&mut self, node: NodeId) -> Result<()> {
        let sql = "UPDATE nodes SET draining = 1 WHERE id = ?1";
        self.execute(sql, params![node.0]).map(drop)
    }

    /// The count is kept apart, since a node's row ends with its lease.
    pub(crate) fn next_node_id(&mut self) -> Result<i64> {
        let sql = "INSERT INTO settings (name, value) \
            VALUES ('last_node', '1') \
            ON CONFLICT (name) DO UPDATE SET value = CAST(CAST(settings.value AS BIGINT) + 1 AS TEXT) \
            RETURNING value";
        self.first(sql, params![], |row| row.parse(0))?
            .ok_or_else(|| Error::Unreadable("a new node was given no id".into()))
    }
}
