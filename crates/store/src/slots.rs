//! Running attempts, and the pools that limit them. The table of slots is called `places`.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use jiff::Timestamp;
use tocsin_engine::{AttemptId, JobName, LostAfter, RunId};

use crate::batch::{Batch, row};
use crate::driver::{Row, params};
use crate::{NodeId, Reader, Result, Writer};

/// What a pool can still take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// This many attempts.
    For(usize),
    /// Another server is filling it at this moment.
    Reserved,
}

/// An attempt that is starting.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'a> {
    /// Which one.
    pub attempt: &'a AttemptId,
    /// The pool that it counts in.
    pub pool: Option<&'a str>,
    /// How long it may go on without contact.
    pub expiry: LostAfter,
}

pub(crate) fn attempt(row: Row<'_>) -> Result<AttemptId> {
    Ok(AttemptId {
        run: RunId {
            job: row.parse(0)?,
            number: row.number(1)?,
        },
        number: row.number(2)?,
    })
}

impl Reader<'_> {
    /// Each pool's limit on running attempts.
    pub fn pools(&mut self) -> Result<BTreeMap<String, u32>> {
        let rows = self.all("SELECT name, size FROM pools", params![], |row| {
            Ok((row.text(0)?.to_owned(), row.number(1)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Whether a job holds a slot on any server.
    pub fn holds_slot(&mut self, job: &JobName) -> Result<bool> {
        let sql = "SELECT attempt FROM places WHERE job = ?1 LIMIT 1";
        Ok(self.first(sql, params![job], |_| Ok(()))?.is_some())
    }

    /// The jobs that hold a slot of a pool, on any server.
    pub fn pool_holders(&mut self, pool: &str) -> Result<Vec<JobName>> {
        let sql = "SELECT DISTINCT job FROM places WHERE pool = ?1 AND pool <> ''";
        self.all(sql, params![pool], |row| row.parse(0))
    }

    /// Whether a server of format 2 has yet to report one of a job's attempts.
    pub fn runs_on_format_2(&mut self, job: &JobName) -> Result<bool> {
        let sql = "SELECT attempt FROM places WHERE job = ?1 AND started_at = 0 LIMIT 1";
        Ok(self.first(sql, params![job], |_| Ok(()))?.is_some())
    }

    /// The attempts that are recorded as running on `node`.
    pub fn running_on(&mut self, node: NodeId) -> Result<Vec<AttemptId>> {
        self.all(
            "SELECT job, run, attempt FROM places WHERE node = ?1",
            params![node.0],
            attempt,
        )
    }

    /// How many attempts each server and worker runs, for those that run any.
    pub fn running_by_node(&mut self) -> Result<BTreeMap<NodeId, usize>> {
        let sql = "SELECT node, count(*) FROM places GROUP BY node";
        let all = self.all(sql, params![], |row| {
            Ok((NodeId(row.number(0)?), row.number(1)?))
        })?;
        Ok(all.into_iter().collect())
    }
}

impl Writer<'_> {
    /// Replaces the pools. One that a job still names keeps its limit.
    pub fn set_pools(&mut self, pools: &BTreeMap<String, NonZeroU32>) -> Result<()> {
        let unused = "DELETE FROM pools WHERE name NOT IN (SELECT pool FROM job_states WHERE removed = 0) \
            AND name NOT IN (SELECT name FROM owners WHERE kind = 'pool')";
        self.execute(unused, params![])?;
        for (name, size) in pools {
            let sql = "INSERT INTO pools (name, size) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET size = ?2";
            self.execute(sql, params![name.as_str(), size.get()])?;
        }
        Ok(())
    }

    /// How many more attempts each of these pools has room for. No other server can take that room
    /// until the transaction ends.
    pub fn reserve_pools(&mut self, names: &BTreeSet<&str>) -> Result<BTreeMap<String, Room>> {
        static LOCK: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT name FROM pools WHERE name = {name}")
        })
        .with("FOR UPDATE SKIP LOCKED");
        static COUNT: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!(
                "SELECT name, size, (SELECT count(*) FROM places WHERE pool = pools.name AND pool <> '') \
                 FROM pools WHERE name = {name}"
            )
        });
        let asked = || names.iter().map(|&name| row![name]);
        let mut locked = BTreeSet::new();
        self.query_batch(&LOCK, asked(), |row| {
            locked.insert(row.text(0)?.to_owned());
            Ok(())
        })?;
        // A statement of its own, so that it sees what the last holder of the lock did.
        let mut pools = BTreeMap::new();
        self.query_batch(&COUNT, asked(), |row| {
            let name = row.text(0)?;
            let room = if locked.contains(name) {
                Room::For(row.number::<usize>(1)?.saturating_sub(row.number(2)?))
            } else {
                Room::Reserved
            };
            pools.insert(name.to_owned(), room);
            Ok(())
        })?;
        Ok(pools)
    }

    /// Records that attempts run on `node` from `now`. The key refuses a second start of one.
    pub fn take_slots<'a>(
        &mut self,
        node: NodeId,
        now: Timestamp,
        slots: impl IntoIterator<Item = Slot<'a>>,
    ) -> Result<()> {
        static TAKE: Batch<7> = Batch::insert(
            "places",
            "job TEXT, run BIGINT, attempt BIGINT, node BIGINT, pool TEXT, started_at BIGINT, lost_after BIGINT",
        );
        let rows = slots.into_iter().map(|slot| {
            let (id, pool) = (slot.attempt, slot.pool.unwrap_or_default());
            let lost_after = crate::expiry::to_column(slot.expiry);
            row![
                &id.run.job,
                id.run.number,
                id.number,
                node.0,
                pool,
                now,
                lost_after
            ]
        });
        self.execute_batch(&TAKE, rows).map(drop)
    }

    /// Records that attempts no longer run.
    pub fn free_slots(&mut self, attempts: &[AttemptId]) -> Result<()> {
        static FREE: Batch<3> = Batch::delete("places", "job TEXT, run BIGINT, attempt BIGINT");
        let rows = attempts
            .iter()
            .map(|id| row![&id.run.job, id.run.number, id.number]);
        self.execute_batch(&FREE, rows).map(drop)
    }
}
