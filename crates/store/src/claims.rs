//! Taking jobs for a step. A claim is a lock on the job's row, which lasts until the transaction ends.

mod runs;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tocsin_engine::{Job, JobName, JobState, Queue, Run};

pub use self::waiting::{Holders, Seeker, WaitingJob};
use crate::batch::{Batch, row};
use crate::driver::{Row, Value, params};
use crate::prune::{PrunedTimes, read_ahead};
use crate::{Reader, Result, Writer};

/// A job that is held for one step.
#[derive(Debug)]
#[non_exhaustive]
pub struct Claim {
    /// Grows with each change of definition.
    pub revision: i64,
    /// To be handed back with the step.
    pub claim_version: ClaimVersion,
    /// Its state.
    pub state: JobState,
    /// The unfinished runs that the engine needs, once each has been [completed](Reader::complete).
    pub runs: Vec<Run>,
}

/// What the store held of a job when it was claimed. The default is that of a job just added.
#[derive(Clone, Debug, Default)]
pub struct ClaimVersion {
    pub(crate) version: i64,
    pub(crate) revision: i64,
    /// Counts the job's finished records.
    pub(crate) finished: i64,
    /// Counts its failures, and those of them whose end has been told.
    pub(crate) opened_failures: i64,
    recovered_failures: i64,
    pub(crate) pruned: PrunedTimes,
    pub(crate) last_number: i64,
    /// The runs that were handed out.
    pub(crate) unfinished: BTreeMap<i64, StoredRun>,
}

/// What was stored beside an unfinished run's record.
#[derive(Clone, Debug)]
pub(crate) struct StoredRun {
    /// The earlier definition that it follows.
    pub(crate) definition: Option<Arc<Job>>,
    /// That definition's key, unless the run holds a copy as in format 2.
    pub(crate) revision: Option<i64>,
    pub(crate) has_checkpoints: bool,
}

impl ClaimVersion {
    /// Whether the job has a failure that is open, or whose end has yet to be told.
    pub fn is_recovering(&self) -> bool {
        self.opened_failures > self.recovered_failures
    }
}

/// The jobs that were taken. One that cannot be read has its error, and does not hold up the rest.
pub type Claims = BTreeMap<JobName, Result<Claim>>;

/// The jobs that wait for a slot in one pool, on servers with the same labels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadyQueue {
    /// Their pool, if they have one.
    pub pool: Option<String>,
    /// The labels that a server needs.
    pub labels: BTreeSet<String>,
}

const CLAIMS: &str = "SELECT name, revision, version, finished, state, opened_failures, recovered_failures, pruned_until, \
    pruned_ahead_from, pruned_ahead_to FROM job_states";

fn claim(row: Row<'_>) -> Result<Claim> {
    let state: JobState = row.json(4)?;
    Ok(Claim {
        revision: row.number(1)?,
        claim_version: ClaimVersion {
            version: row.number(2)?,
            revision: row.number(1)?,
            finished: row.number(3)?,
            opened_failures: row.number(5)?,
            recovered_failures: row.number(6)?,
            pruned: PrunedTimes {
                until: row.optional(7, Row::time)?,
                ahead: read_ahead(row, 8)?,
            },
            last_number: state.last_number(),
            unfinished: BTreeMap::new(),
        },
        runs: Vec::with_capacity(state.unfinished().min(Queue::HEAD)),
        state,
    })
}

impl Reader<'_> {
    /// The earliest instant at which some job needs a step.
    pub fn next_wake(&mut self) -> Result<Option<Timestamp>> {
        let sql =
            "SELECT wake_at FROM job_states WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1";
        self.first(sql, params![], |row| row.time(0))
    }

    /// Whether none of the `limit` most urgent jobs that need a step by `at` has an unfinished run.
    pub fn due_jobs_are_idle(&mut self, at: Timestamp, limit: usize) -> Result<bool> {
        let sql = "SELECT name FROM ( \
            SELECT name FROM job_states WHERE wake_at <= ?1 ORDER BY wake_at, priority DESC LIMIT ?2) AS due \
            WHERE EXISTS (SELECT 1 FROM runs WHERE job = due.name AND lane IS NOT NULL) LIMIT 1";
        Ok(self.first(sql, params![at, limit], |_| Ok(()))?.is_none())
    }

    /// Every queue in which some job waits. It costs one look for each, however long they are.
    pub fn ready_queues(&mut self) -> Result<Vec<ReadyQueue>> {
        let sql = "SELECT pool, labels FROM job_states WHERE ready_since IS NOT NULL \
            AND (pool, labels) > (?1, ?2) ORDER BY pool, labels LIMIT 1";
        let (mut queues, mut after) = (Vec::new(), [String::new(), String::new()]);
        let read = |row: Row<'_>| Ok([row.text(0)?.to_owned(), row.text(1)?.to_owned()]);
        while let Some(found) = self.first(sql, params![&*after[0], &*after[1]], read)? {
            queues.push(ReadyQueue {
                pool: Some(found[0].clone()).filter(|pool| !pool.is_empty()),
                labels: serde_json::from_str(&found[1])?,
            });
            after = found;
        }
        Ok(queues)
    }

    /// The definitions of these jobs, as the engine reads them.
    pub fn definitions<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a JobName>,
    ) -> Result<BTreeMap<JobName, Result<Arc<Job>>>> {
        static DEFINITIONS: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT name, definition, days FROM jobs WHERE name = {name}")
        });
        let mut rows = Vec::new();
        self.query_batch(
            &DEFINITIONS,
            names.into_iter().map(|name| row![name]),
            |row| {
                rows.push((
                    row.parse(0)?,
                    row.json(1),
                    row.optional(2, Row::parse::<String>)?,
                ));
                Ok(())
            },
        )?;
        let whole = rows.into_iter().map(|(name, job, days)| {
            let attach = |mut job| self.attach_days(&mut job, days.as_deref()).map(|()| job);
            (name, job.and_then(attach))
        });
        Ok(whole.collect())
    }
}

impl Writer<'_> {
    /// Takes those of these jobs that exist, waiting for any that another server holds.
    ///
    /// They are taken in order, so this cannot deadlock as long as the transaction holds no job yet.
    pub fn claim(&mut self, names: &BTreeSet<&JobName>) -> Result<Claims> {
        static NAMED: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("{CLAIMS} WHERE name = {name}")
        })
        .with("FOR UPDATE");
        let mut claims = Claims::new();
        self.query_batch(&NAMED, names.iter().map(|&name| row![name]), |row| {
            claims.insert(row.parse(0)?, claim(row));
            Ok(())
        })?;
        self.with_runs(claims)
    }

    /// Takes the `limit` most urgent jobs that need a step by `now`, and says whether that was all of them.
    ///
    /// It passes over those that other servers hold. Those that the transaction `has` count, but are left out.
    pub fn claim_due(
        &mut self,
        now: Timestamp,
        limit: usize,
        has: &BTreeSet<&JobName>,
    ) -> Result<(Claims, bool)> {
        let which = "WHERE wake_at <= ?1 ORDER BY wake_at, priority DESC LIMIT ?2";
        let (claims, found) =
            self.claim_free(which, params![now, limit], limit, |it| has.contains(it))?;
        Ok((self.with_runs(claims)?, found < limit))
    }

    /// Takes the `limit` jobs that have most lately fallen due, where [`claim_due`](Self::claim_due) has left some.
    ///
    /// So no amount of old work stands before a job that is on time.
    pub fn claim_newly_due(
        &mut self,
        now: Timestamp,
        limit: usize,
        has: &BTreeSet<&JobName>,
    ) -> Result<Claims> {
        let mut edge = |order| {
            let sql = format!(
                "SELECT wake_at FROM job_states WHERE wake_at <= ?1 ORDER BY wake_at {order} LIMIT 1 OFFSET ?2"
            );
            self.first(&sql, params![now, limit.saturating_sub(1)], |row| {
                row.time(0)
            })
        };
        let (Some(old), Some(new)) = (edge("ASC")?, edge("DESC")?) else {
            return Ok(Claims::new());
        };
        // Read backwards, the index would put the lowest priority first among jobs of one instant.
        let which = "WHERE wake_at > ?1 AND wake_at <= ?2 ORDER BY wake_at, priority DESC LIMIT ?3";
        let (mut claims, found) =
            self.claim_free(which, params![old.max(new), now, limit], limit, |it| {
                has.contains(it)
            })?;
        if new > old {
            let (which, rest) = (
                "WHERE wake_at = ?1 ORDER BY priority DESC LIMIT ?2",
                limit - found,
            );
            claims.extend(
                self.claim_free(which, params![new, rest], rest, |it| has.contains(it))?
                    .0,
            );
        }
        self.with_runs(claims)
    }

    /// Locks the free rows that `which` selects. Returns the first `limit` new jobs, and the number of rows.
    fn claim_free(
        &mut self,
        which: &str,
        params: &[Value<'_>],
        limit: usize,
        has: impl Fn(&JobName) -> bool,
    ) -> Result<(Claims, usize)> {
        let lock = self.on_postgres("FOR UPDATE SKIP LOCKED");
        let sql = format!("{CLAIMS} {which} {lock}");
        let (mut claims, mut found) = (Claims::new(), 0);
        self.driver.query(&sql, params, &mut |row| {
            let name = row.parse(0)?;
            if claims.len() < limit && !has(&name) {
                claims.insert(name, claim(row));
            }
            found += 1;
            Ok(())
        })?;
        Ok((claims, found))
    }

    /// Leaves a job alone `until` later, so that one that cannot be read does not hold up the rest.
    pub fn postpone(&mut self, name: &JobName, until: Timestamp, cause: &str) -> Result<()> {
        let sql = "UPDATE job_states SET wake_at = ?2, ready_since = NULL, late_at = 0, unreadable = ?3 WHERE name = ?1";
        self.execute(sql, params![name, until, cause]).map(drop)
    }
}
