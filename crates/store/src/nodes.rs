//! The servers that use a database.

use jiff::Timestamp;
use serde::Serialize;

use crate::driver::params;
use crate::{Error, Reader, Result, Writer};

/// One start of one server. A restart gets a new id, so it never takes an old attempt for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct NodeId(pub(crate) i64);

/// A server that holds a lease on the database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Node {
    /// This start of it.
    pub id: NodeId,
    /// The name that its attempts carry.
    pub name: String,
    /// When it started.
    pub started_at: Timestamp,
}

impl Reader<'_> {
    /// The servers that hold a lease, oldest first.
    pub fn nodes(&mut self) -> Result<Vec<Node>> {
        self.all(
            "SELECT id, name, started_at FROM nodes ORDER BY id",
            params![],
            |row| {
                Ok(Node {
                    id: NodeId(row.number(0)?),
                    name: row.text(1)?.to_owned(),
                    started_at: row.time(2)?,
                })
            },
        )
    }
}

impl Writer<'_> {
    /// Takes a lease for a server that is starting.
    ///
    /// On SQLite the lock on the file is the lease. Holding it proves that every earlier server is
    /// gone, so their leases end here and their attempts become [abandoned](Reader::abandoned).
    pub fn join(&mut self, name: &str, now: Timestamp) -> Result<Node> {
        let sql = "INSERT INTO nodes (id, name, started_at) \
            SELECT coalesce(max(id), 0) + 1, ?1, ?2 FROM nodes RETURNING id";
        let id = self.first(sql, params![name, now], |row| row.number(0))?;
        let id = id.ok_or_else(|| Error::Unreadable("a new node was given no id".into()))?;
        self.execute("DELETE FROM nodes WHERE id <> ?1", params![id])?;
        Ok(Node {
            id: NodeId(id),
            name: name.to_owned(),
            started_at: now,
        })
    }
}
