//! The attempts of workers that are silent or have lost their token, until they are marked lost.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::workers::Registration;
use tocsin_engine::{JobName, RunId, SilentWorker, earlier, later};

use super::{TOKEN, Worker, WorkerClaim};
use crate::driver::{Row, params};
use crate::{NodeId, Reader, Result};

impl Reader<'_> {
    /// The runs that have such an attempt, of one job or of all. Each has the worker whose attempt is lost first.
    pub fn unheard_runs(
        &mut self,
        job: Option<&JobName>,
        now: Timestamp,
    ) -> Result<BTreeMap<RunId, SilentWorker>> {
        let job = job.map_or("", JobName::as_str);
        let mut runs = BTreeMap::<RunId, SilentWorker>::new();
        for (id, worker) in self.unheard_workers(job, now)? {
            let sql = "SELECT job, run, min(allowance) FROM worker_claims \
                WHERE worker = ?1 AND lost_at IS NULL AND (job = ?2 OR ?2 = '') GROUP BY job, run";
            let claims = self.all(sql, params![id.0, job], |row| {
                let (job, number) = (row.parse(0)?, row.number(1)?);
                Ok((RunId { job, number }, Duration::from_millis(row.number(2)?)))
            })?;
            for (run, allowance) in claims {
                let lost_at = (allowance < WorkerClaim::FOREVER)
                    .then(|| later(worker.last_contact, allowance));
                let end = |at: Option<Timestamp>| at.unwrap_or(Timestamp::MAX);
                if (runs.get(&run)).is_none_or(|other| end(lost_at) < end(other.lost_at)) {
                    let mut worker = worker.clone();
                    worker.lost_at = lost_at;
                    runs.insert(run, worker);
                }
            }
        }
        Ok(runs)
    }

    /// Those that have an attempt of `job`, or of any if that is empty.
    fn unheard_workers(
        &mut self,
        job: &str,
        now: Timestamp,
    ) -> Result<Vec<(NodeId, SilentWorker)>> {
        let sql = format!(
            "SELECT id, registration, contact_at, {TOKEN} FROM workers \
             WHERE has_left = 0 AND (contact_at <= ?1 OR {TOKEN} IS NULL) AND EXISTS \
             (SELECT 1 FROM worker_claims WHERE worker = workers.id AND lost_at IS NULL AND (job = ?2 OR ?2 = ''))"
        );
        let since = earlier(now, Worker::LONGEST_POLL * 2);
        let mut found = self.all(&sql, params![since, job], |row| {
            let worker = SilentWorker {
                // A damaged row must not hide the others.
                name: (row.json(1).map(|it: Registration| it.name)).unwrap_or_default(),
                last_contact: row.time(2)?,
                revoked: row.optional(3, Row::parse::<String>)?.is_none(),
                lost_at: None,
            };
            Ok((NodeId(row.number(0)?), worker))
        })?;
        if !found.is_empty() {
            // The list of nodes has the last word on who is silent.
            let present = self.workers()?.into_iter().filter(|it| it.is_present(now));
            let present = BTreeSet::from_iter(present.map(|it| it.id));
            found.retain(|(id, _)| !present.contains(id));
        }
        Ok(found)
    }

    /// How many slots are taken, of each worker that has an attempt.
    pub fn slots_taken(&mut self) -> Result<BTreeMap<NodeId, usize>> {
        let sql =
            "SELECT worker, count(*) FROM worker_claims WHERE lost_at IS NULL GROUP BY worker";
        let counts = self.all(sql, params![], |row| {
            Ok((NodeId(row.number(0)?), row.number(1)?))
        })?;
        Ok(counts.into_iter().collect())
    }

    /// Whether a worker that is still known has registered with the token of this hash.
    pub fn has_workers_of(&mut self, token: &str) -> Result<bool> {
        let sql = "SELECT id FROM workers WHERE token = ?1 LIMIT 1";
        Ok(self.first(sql, params![token], |_| Ok(()))?.is_some())
    }
}
