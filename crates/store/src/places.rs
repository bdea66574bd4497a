//! Running attempts, and the pools that limit them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use tocsin_engine::{AttemptId, RunId};

use crate::driver::{Row, params};
use crate::{NodeId, Reader, Result, Writer};

fn attempt(row: Row<'_>) -> Result<AttemptId> {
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

    /// The attempts that are recorded as running on `node`.
    pub fn running_on(&mut self, node: NodeId) -> Result<Vec<AttemptId>> {
        self.all(
            "SELECT job, run, attempt FROM places WHERE node = ?1",
            params![node.0],
            attempt,
        )
    }

    /// The attempts that are recorded as running on a node whose lease has ended.
    pub fn abandoned(&mut self) -> Result<Vec<AttemptId>> {
        let sql = "SELECT job, run, attempt FROM places WHERE node NOT IN (SELECT id FROM nodes)";
        self.all(sql, params![], attempt)
    }
}

impl Writer<'_> {
    /// Replaces the pools. One that a job still names keeps its limit.
    pub fn set_pools(&mut self, pools: &BTreeMap<String, NonZeroU32>) -> Result<()> {
        let unused =
            "DELETE FROM pools WHERE name NOT IN (SELECT pool FROM job_states WHERE removed = 0)";
        self.execute(unused, params![])?;
        for (name, size) in pools {
            let sql = "INSERT INTO pools (name, size) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET size = ?2";
            self.execute(sql, params![name.as_str(), size.get()])?;
        }
        Ok(())
    }

    /// How many more attempts each pool has room for.
    pub fn free_places(&mut self) -> Result<BTreeMap<String, usize>> {
        let sql = "SELECT name, size, (SELECT count(*) FROM places WHERE pool = pools.name AND pool <> '') FROM pools";
        let rows = self.all(sql, params![], |row| {
            Ok((
                row.text(0)?.to_owned(),
                row.number::<usize>(1)?.saturating_sub(row.number(2)?),
            ))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Records that an attempt runs on `node`. The key refuses a second start of it.
    pub fn take_place(&mut self, id: &AttemptId, node: NodeId, pool: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO places (job, run, attempt, node, pool) VALUES (?1, ?2, ?3, ?4, ?5)";
        self.execute(
            sql,
            params![
                &id.run.job,
                id.run.number,
                id.number,
                node.0,
                pool.unwrap_or_default()
            ],
        )
        .map(drop)
    }

    /// Records that an attempt no longer runs.
    pub fn free_place(&mut self, id: &AttemptId) -> Result<()> {
        let sql = "DELETE FROM places WHERE job = ?1 AND run = ?2 AND attempt = ?3";
        self.execute(sql, params![&id.run.job, id.run.number, id.number])
            .map(drop)
    }
}
