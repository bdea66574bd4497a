//! The watches that workers hold. Each lasts until a time that its worker keeps putting off.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::workers::WATCH_FEATURE;
use tocsin_engine::{Job, JobName, later};

use super::WatchClaim;
use crate::driver::{Row, Value, params};
use crate::{Abilities, Node, NodeId, Reader, Result, Worker, Writer};

/// A worker's hold on a job's files.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hold {
    pub(super) term: i64,
    pub(super) until: Timestamp,
    /// Whether the worker has its token still, and has neither left nor begun to drain.
    pub(super) is_active: bool,
}

/// The last finding that was taken from a watch.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastFinding {
    /// Its number, or 0 before the first.
    pub number: u64,
    /// Its answer.
    pub taken: usize,
}

/// The server or worker that last claimed a job's files, if any has.
#[derive(Clone, Copy, Debug)]
pub struct Watcher(Option<NodeId>);

impl Abilities {
    /// Whether it watches folders.
    pub fn watches(&self) -> bool {
        (self.reads.as_ref()).is_some_and(|it| it.contains(WATCH_FEATURE))
    }

    /// A worker that watches folders runs a job that has a `watcher` only if it is that, and so has the files.
    pub fn may_run(&self, worker: NodeId, watcher: Option<Watcher>) -> bool {
        watcher.is_none_or(|it| it.0 == Some(worker) || !self.watches())
    }
}

impl WatchClaim {
    /// Whether `worker` may watch. A server that can run the job comes first.
    pub fn suits(&self, worker: &Worker, nodes: &[Node]) -> bool {
        let able = &worker.abilities;
        (able.watches() && !worker.draining)
            && (able.takes(&self.labels) && able.allows(&self.job))
            && !able.lacks.meet(self.runners)
            && !nodes.iter().any(|node| self.fits(node))
    }

    /// The term under which `worker` was the last to hold it, and when that ends unless renewed.
    pub fn hold_of(&self, worker: NodeId) -> Option<(i64, Timestamp)> {
        let hold = self.hold.filter(|_| self.node == Some(worker))?;
        Some((hold.term, hold.until))
    }

    /// The worker that watches. A hold that ends too far ahead was made before the clock was set back.
    pub fn worker(&self, now: Timestamp) -> Option<NodeId> {
        let hold = self.hold.filter(|it| it.is_active)?;
        let is_held = now < hold.until && hold.until <= later(now, Self::LONGEST_HOLD * 2);
        self.node.filter(|_| is_held)
    }

    /// How long a silent worker keeps its watches, at most.
    pub const LONGEST_HOLD: Duration = Duration::from_secs(15);
}

impl Reader<'_> {
    /// Whether a job has `watch`, and neither a server nor a worker watches for it.
    pub fn is_unwatched(&mut self, name: &JobName, now: Timestamp) -> Result<bool> {
        let (claims, nodes) = (self.watch_claims()?, self.nodes()?);
        let mut own = claims.iter().filter(|it| it.job == *name);
        Ok(own.any(|it| it.worker(now).is_none() && !nodes.iter().any(|node| it.fits(node))))
    }

    /// Who last claimed a job's files, if its next attempt is under a definition that has `watch`.
    ///
    /// `None` for any other job, and where that attempt needs other labels than a watcher does.
    pub fn watcher_of(&mut self, name: &JobName, next: &Job) -> Result<Option<Watcher>> {
        if next.watch.is_none() {
            return Ok(None);
        }
        let sql = "SELECT node FROM watchers JOIN job_states ON name = job WHERE job = ?1 AND defined_labels = ?2";
        self.first(sql, params![name, Value::json(&next.labels())?], |row| {
            Ok(Watcher(row.optional(0, Row::number)?.map(NodeId)))
        })
    }

    /// `None` unless `worker` was the last to claim a job's files, and did so under `term`.
    pub fn last_finding(
        &mut self,
        job: &JobName,
        worker: NodeId,
        term: i64,
    ) -> Result<Option<LastFinding>> {
        let sql = "SELECT finding, taken FROM watchers WHERE job = ?1 AND node = ?2 AND term = ?3";
        self.first(sql, params![job, worker.0, term], |row| {
            Ok(LastFinding {
                number: row.number(0)?,
                taken: row.number(1)?,
            })
        })
    }
}

impl Writer<'_> {
    /// Gives a job's files to `worker`, under a new term.
    pub fn give_watch(&mut self, job: &JobName, worker: NodeId, until: Timestamp) -> Result<()> {
        // The count outlives the row, which goes when its job leaves or is renamed.
        let term = self.next_node_id()?;
        let sql = "UPDATE watchers SET node = ?2, term = ?3, held_until = ?4, finding = 0, taken = 0 WHERE job = ?1";
        self.execute(sql, params![job, worker.0, term, until])
            .map(drop)
    }

    /// Takes a job's files from `worker`.
    pub fn release_watch(&mut self, job: &JobName, worker: NodeId) -> Result<()> {
        let sql = "UPDATE watchers SET node = NULL WHERE job = ?1 AND node = ?2";
        self.execute(sql, params![job, worker.0]).map(drop)
    }

    /// Lets `worker` keep what nobody has taken from it.
    pub fn renew_watches(&mut self, worker: NodeId, until: Timestamp) -> Result<()> {
        let sql = "UPDATE watchers SET held_until = ?2 WHERE node = ?1";
        self.execute(sql, params![worker.0, until]).map(drop)
    }

    /// Notes a finding in the transaction that acts on it.
    pub fn set_last_finding(&mut self, job: &JobName, last: LastFinding) -> Result<()> {
        let sql = "UPDATE watchers SET finding = ?2, taken = ?3 WHERE job = ?1";
        self.execute(sql, params![job, last.number, last.taken])
            .map(drop)
    }
}
