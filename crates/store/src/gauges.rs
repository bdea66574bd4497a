//! How things stand, read from columns alone so that it can be asked often.

use jiff::Timestamp;
use tocsin_engine::{JobName, RunState};

use crate::driver::{Row, params};
use crate::{Reader, Result};

/// How one job stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobGauge {
    /// Its name.
    pub name: JobName,
    /// When a run last succeeded.
    pub last_success: Option<Timestamp>,
    /// Runs that have failed since.
    pub failures: u64,
    /// Since when an attempt has waited for a slot.
    pub ready_since: Option<Timestamp>,
}

/// How full one pool is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoolGauge {
    /// Its name.
    pub name: String,
    /// Its limit.
    pub size: u32,
    /// The attempts that run in it.
    pub running: u32,
}

impl Reader<'_> {
    /// Every job that has not been removed.
    pub fn job_gauges(&mut self) -> Result<Vec<JobGauge>> {
        // Removed jobs keep their states for ever, and have no words. SQLite keeps this join's order.
        let sql = "SELECT name, last_success, failures, ready_since \
            FROM job_words CROSS JOIN job_states WHERE name = job";
        self.all(sql, params![], |row| {
            Ok(JobGauge {
                name: row.parse(0)?,
                last_success: row.optional(1, Row::time)?,
                failures: row.number(2)?,
                ready_since: row.optional(3, Row::time)?,
            })
        })
    }

    /// How many jobs have open failures, and up to `limit` of them with how many each has.
    pub fn failure_gauges(&mut self, limit: usize) -> Result<(usize, Vec<(JobName, u64)>)> {
        let (count, names) = self.failing_jobs(limit)?;
        let counted = names.into_iter().map(|name| {
            let open = self.count_open_failures(&name)?;
            Ok((name, open))
        });
        Ok((count, counted.collect::<Result<_>>()?))
    }

    /// Every pool.
    pub fn pool_gauges(&mut self) -> Result<Vec<PoolGauge>> {
        let sql = "SELECT name, size, (SELECT count(*) FROM places WHERE pool = pools.name AND pool <> '') FROM pools";
        self.all(sql, params![], |row| {
            Ok(PoolGauge {
                name: row.text(0)?.to_owned(),
                size: row.number(1)?,
                running: row.number(2)?,
            })
        })
    }

    /// How many runs are in each state that is not final.
    pub fn unfinished_by_state(&mut self) -> Result<Vec<(RunState, u64)>> {
        // The second condition names the partial index.
        let sql = "SELECT count(*) FROM runs WHERE state = ?1 AND state <> 'succeeded'";
        let mut counts = Vec::new();
        for &state in RunState::ALL.iter().filter(|state| !state.is_finished()) {
            let count = self.first(sql, params![state.as_str()], |row| row.number(0))?;
            counts.push((state, count.unwrap_or_default()));
        }
        Ok(counts)
    }

    /// How many attempts are running, on all servers.
    pub fn running_attempts(&mut self) -> Result<u64> {
        let count = self.first("SELECT count(*) FROM places", params![], |row| {
            row.number(0)
        })?;
        Ok(count.unwrap_or_default())
    }
}
