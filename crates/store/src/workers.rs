//! The processes that take attempts through the API. Their slots are in `places`, like a server's.

mod abilities;
mod adoption;
mod claims;
mod unheard;

use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::Grant;
use tocsin_api::workers::{Registration, WorkerId};
use tocsin_engine::{earlier, later};

pub use self::abilities::Abilities;
pub use self::claims::{ClaimState, Silence, WorkerClaim};
use crate::driver::{Row, Value, params};
use crate::{NodeId, Reader, Result, Writer};

/// A column that is null unless some worker is known.
pub(crate) const ANY_WORKER: &str = "(SELECT id FROM workers LIMIT 1)";

/// The name of a worker's token, or null once that is revoked.
const TOKEN: &str = "(SELECT name FROM tokens WHERE hash = workers.token)";

const COLUMNS: &str =
    "id, registration, takes, draining, started_at, contact_at, last_number, has_left";

/// A request that has been under way for longer than this is no longer delivered.
const LEFT_KEPT: Duration = Duration::from_hours(1);

/// One start of one worker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Worker {
    /// What its slots name. No server has the same.
    pub id: NodeId,
    /// The name that its attempts carry.
    pub name: String,
    /// Its release.
    pub version: String,
    /// What it is built with.
    pub client: String,
    /// The name of its token.
    pub token: String,
    /// How many attempts it runs at once.
    pub max_running: usize,
    /// Which jobs it takes.
    pub abilities: Abilities,
    /// Whether it takes nothing more.
    pub draining: bool,
    /// When it registered.
    pub started_at: Timestamp,
    /// When it last polled, or a moment later.
    pub contact_at: Timestamp,
    /// The number of the last attempt that it was given.
    pub last_number: u64,
    /// Since when a server has been there to hear it. Only [`Reader::workers`] sets it, unless the worker is known to be lost.
    awaited_since: Option<Timestamp>,
}

impl Worker {
    /// The longest that a server holds a poll.
    pub const LONGEST_POLL: Duration = Duration::from_secs(30);

    /// A silent one is forgotten after this long, and its late results are then refused.
    pub const KEPT: Duration = Duration::from_hours(7 * 24);

    /// Whether it has polled as lately as a live one would have. The servers' own outage does not count.
    pub fn is_present(&self, now: Timestamp) -> bool {
        let awaited = self.awaited_since.filter(|&since| since <= now);
        let silent_since = awaited.map_or(self.contact_at, |since| since.max(self.contact_at));
        now < later(silent_since, Self::LONGEST_POLL * 2)
    }
}

/// What is known of the worker that a request names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FoundWorker {
    /// It may be served.
    Known(Box<Worker>),
    /// It has never registered, or has been forgotten.
    Unknown,
    /// It has left.
    Left,
    /// Its token has been revoked.
    Revoked,
}

/// What may end a poll that waits.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WorkerNews {
    /// Whose it is.
    pub id: NodeId,
    /// See [`Worker::last_number`].
    pub last_number: u64,
    /// Whether some attempt of it has been asked to stop.
    pub has_stops: bool,
}

fn found(row: Row<'_>) -> Result<FoundWorker> {
    let Some(token) = row.optional(8, Row::parse)? else {
        return Ok(FoundWorker::Revoked);
    };
    if row.number::<i64>(7)? != 0 {
        return Ok(FoundWorker::Left);
    }
    let registration: Registration = row.json(1)?;
    Ok(FoundWorker::Known(Box::new(Worker {
        id: NodeId(row.number(0)?),
        abilities: Abilities::of(&registration, row.json(2)?),
        name: registration.name,
        version: registration.version,
        client: registration.client,
        token,
        max_running: registration.max_running as usize,
        draining: row.number::<i64>(3)? != 0,
        started_at: row.time(4)?,
        contact_at: row.time(5)?,
        last_number: row.number(6)?,
        awaited_since: None,
    })))
}

impl Reader<'_> {
    /// The workers that have neither left nor lost their token, oldest first. Some may be silent.
    pub fn workers(&mut self) -> Result<Vec<Worker>> {
        let sql = format!("SELECT {COLUMNS}, {TOKEN} FROM workers WHERE has_left = 0 ORDER BY id");
        // A damaged row must not hide the others.
        let all = self.all(&sql, params![], |row| Ok(found(row).ok()))?;
        let known = all.into_iter().filter_map(|it| match it {
            Some(FoundWorker::Known(worker)) => Some(*worker),
            _ => None,
        });
        let mut workers = Vec::from_iter(known);
        if !workers.is_empty() {
            let (since, lost) = (self.listening_since()?, self.lost_workers()?);
            for worker in workers.iter_mut().filter(|it| !lost.contains_key(&it.id)) {
                worker.awaited_since = since;
            }
        }
        Ok(workers)
    }

    /// The worker that has registered as `id` with the token of this hash.
    pub fn worker(&mut self, token: &str, id: &WorkerId) -> Result<FoundWorker> {
        Ok(self
            .find_worker(token, id, "")?
            .unwrap_or(FoundWorker::Unknown))
    }

    fn find_worker(
        &mut self,
        token: &str,
        id: &WorkerId,
        lock: &str,
    ) -> Result<Option<FoundWorker>> {
        let sql = format!(
            "SELECT {COLUMNS}, {TOKEN} FROM workers WHERE token = ?1 AND own_id = ?2 {lock}"
        );
        // One whose row is damaged registers afresh, and its attempts expire.
        self.first(&sql, params![token, id.as_str()], |row| {
            Ok(found(row).unwrap_or(FoundWorker::Left))
        })
    }

    /// A worker's id and its last contact, even if its token has been revoked.
    pub fn last_contact(
        &mut self,
        token: &str,
        id: &WorkerId,
    ) -> Result<Option<(NodeId, Timestamp)>> {
        let sql = "SELECT id, contact_at FROM workers WHERE token = ?1 AND own_id = ?2";
        self.first(sql, params![token, id.as_str()], |row| {
            Ok((NodeId(row.number(0)?), row.time(1)?))
        })
    }

    /// How many workers of a token have not left, and have been in contact `since` then.
    pub fn workers_of(&mut self, token: &str, since: Timestamp) -> Result<usize> {
        let sql =
            "SELECT count(*) FROM workers WHERE token = ?1 AND has_left = 0 AND contact_at >= ?2";
        let count = self.first(sql, params![token, since], |row| row.number(0))?;
        Ok(count.unwrap_or(0))
    }

    /// That of each worker which may still be served, and has been in contact `since` then.
    pub fn worker_news(&mut self, since: Timestamp) -> Result<Vec<WorkerNews>> {
        let sql = "SELECT DISTINCT node FROM places WHERE stop_asked = 1";
        let stopping = self.all(sql, params![], |row| row.number(0).map(NodeId))?;
        let sql = format!(
            "SELECT id, last_number FROM workers WHERE has_left = 0 AND contact_at >= ?1 AND {TOKEN} IS NOT NULL"
        );
        self.all(&sql, params![since], |row| {
            let id = NodeId(row.number(0)?);
            Ok(WorkerNews {
                id,
                last_number: row.number(1)?,
                has_stops: stopping.contains(&id),
            })
        })
    }
}

impl Writer<'_> {
    /// Does [`worker`](Reader::worker), and locks the worker and its claims.
    ///
    /// It waits for the lock, so a transaction takes its workers in order, and before any job.
    pub fn lock_worker(&mut self, token: &str, id: &WorkerId) -> Result<FoundWorker> {
        let lock = self.on_postgres("FOR UPDATE");
        Ok(self
            .find_worker(token, id, lock)?
            .unwrap_or(FoundWorker::Unknown))
    }

    /// Like [`lock_worker`](Self::lock_worker), but `None` if it is unknown or another server holds it.
    pub fn lock_worker_if_free(
        &mut self,
        token: &str,
        id: &WorkerId,
    ) -> Result<Option<FoundWorker>> {
        let lock = self.on_postgres("FOR UPDATE SKIP LOCKED");
        self.find_worker(token, id, lock)
    }

    /// Adds a worker, unless it is known. Only `draining` is taken from a later registration.
    pub fn register_worker(
        &mut self,
        token: &str,
        id: &WorkerId,
        registration: &Registration,
        grant: &Grant,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "UPDATE workers SET draining = draining | ?3 WHERE token = ?1 AND own_id = ?2";
        if self.execute(sql, params![token, id.as_str(), registration.draining])? > 0 {
            return Ok(());
        }
        let sql = "INSERT INTO workers (id, token, own_id, registration, takes, draining, started_at, contact_at) \
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7) \
            ON CONFLICT (token, own_id) DO UPDATE SET draining = workers.draining | excluded.draining";
        let values = params![
            self.next_node_id()?,
            token,
            id.as_str(),
            Value::json(registration)?,
            Value::json(grant)?,
            registration.draining,
            now
        ];
        self.execute(sql, values).map(drop)
    }

    /// Stores a worker's last contact and its last number.
    pub fn save_worker(&mut self, worker: &Worker) -> Result<()> {
        let sql = "UPDATE workers SET contact_at = ?2, last_number = ?3 WHERE id = ?1";
        let values = params![worker.id.0, worker.contact_at, worker.last_number];
        self.execute(sql, values).map(drop)
    }

    /// Drops a worker's claims, and keeps its id from being used again. Its attempts must be ended too.
    pub fn retire_worker(&mut self, id: NodeId) -> Result<()> {
        self.execute("DELETE FROM worker_claims WHERE worker = ?1", params![id.0])?;
        let sql = "UPDATE workers SET has_left = 1 WHERE id = ?1";
        self.execute(sql, params![id.0]).map(drop)
    }

    /// Moves back to `to` each contact that lies after it, as when the clock has been set back.
    pub fn set_contacts_back(&mut self, to: Timestamp) -> Result<()> {
        let lock = self.on_postgres("FOR UPDATE SKIP LOCKED");
        let sql = format!(
            "UPDATE workers SET contact_at = ?1 WHERE id IN (SELECT id FROM workers WHERE contact_at > ?1 {lock})"
        );
        self.execute(&sql, params![to]).map(drop)
    }

    /// Forgets every worker. Their attempts are then [abandoned](Reader::abandoned).
    pub fn forget_workers(&mut self) -> Result<()> {
        self.execute("DELETE FROM worker_claims", params![])?;
        self.execute("DELETE FROM workers", params![]).map(drop)
    }

    /// Forgets the workers that have left or have long been silent, unless they hold a slot.
    pub fn prune_workers(&mut self, now: Timestamp) -> Result<()> {
        let sql = "DELETE FROM workers WHERE contact_at < CASE has_left WHEN 1 THEN CAST(?1 AS BIGINT) ELSE CAST(?2 AS BIGINT) END \
            AND id NOT IN (SELECT node FROM places)";
        let cutoffs = [LEFT_KEPT, Worker::KEPT].map(|kept| earlier(now, kept));
        self.execute(sql, params![cutoffs[0], cutoffs[1]])?;
        // A live worker never reports a lost attempt that it did not receive.
        let sql = "DELETE FROM worker_claims WHERE worker NOT IN (SELECT id FROM workers) OR lost_at < ?1";
        self.execute(sql, params![cutoffs[1]]).map(drop)
    }
}
