//! Pruning what has aged while its job took no step.
//!
//! The table `prunings` says from when that is worth a look. A step prunes its own job, so it can
//! only make that time too early, and ordinary runs need not write there.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{JobName, Keep, later};

use super::{History, Records};
use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Result, Store, Writer};

/// Jobs in one transaction, so that scheduling is not held up.
const JOBS_AT_ONCE: usize = 20;

static SET_DUE: Batch<2> = Batch::insert("prunings", "job TEXT, due_at BIGINT")
    .with("ON CONFLICT (job) DO UPDATE SET due_at = excluded.due_at");

static MARK: Batch<2> = Batch::update("job_states", 1, "name TEXT, pruned_until BIGINT");

impl Store {
    /// Prunes the jobs that may have something to prune, removed ones too.
    pub fn prune_all(&self, now: Timestamp) -> Result<()> {
        let sql = "SELECT due_at, job FROM prunings WHERE due_at <= ?1 AND (due_at, job) > (?2, ?3) \
            ORDER BY due_at, job LIMIT ?4";
        let mut after = (i64::MIN, String::new());
        loop {
            let due: Vec<(i64, JobName)> = self.read(|db| {
                let params = params![now, after.0, after.1.as_str(), JOBS_AT_ONCE];
                db.all(sql, params, |row| Ok((row.number(0)?, row.parse(1)?)))
            })?;
            let Some((due_at, last)) = due.last() else {
                return Ok(());
            };
            let names: Vec<_> = due.iter().map(|(_, name)| name).collect();
            while self.write_shared(|db| db.prune_idle(&names, now))? {}
            after = (*due_at, last.to_string());
        }
    }
}

impl Writer<'_> {
    /// Has the next [`Store::prune_all`] look at these jobs, which the transaction holds.
    pub(crate) fn prune_soon<'a>(
        &mut self,
        jobs: impl IntoIterator<Item = &'a JobName>,
    ) -> Result<()> {
        self.execute_batch(&SET_DUE, jobs.into_iter().map(|job| row![job, 0]))
            .map(drop)
    }

    /// Returns whether more is left to delete.
    fn prune_idle(&mut self, names: &[&JobName], now: Timestamp) -> Result<bool> {
        let claims = self.claim(&names.iter().copied().collect())?;
        let jobs = self.definitions(names.iter().copied())?;
        let readable = claims.iter().filter_map(|(name, claim)| {
            let (claim, job) = (claim.as_ref().ok()?, jobs.get(name)?.as_ref().ok()?);
            let finished = claim.claim_version.finished;
            let failures = Records::Failures(claim.claim_version.opened_failures);
            let history = |kind| History::new(name, job.keep, &claim.state, finished, now, kind);
            Some((job.keep, [Records::Ordinary, failures].map(history)))
        });
        let histories = readable.clone().flat_map(|(_, histories)| histories);
        let pruned = self.prune(histories.collect())?;
        let times = claims.iter().filter_map(|(name, claim)| {
            let claim = &claim.as_ref().ok()?.claim_version;
            Some((name, claim.pruned, pruned.times(name, claim)))
        });
        let marks = (times.clone()).filter(|(_, before, after)| before.until != after.until);
        self.execute_batch(&MARK, marks.map(|(name, _, it)| row![name, it.until]))?;
        self.put_pruned_ahead(times)?;
        if !pruned.unfinished.is_empty() {
            return Ok(true);
        }
        let mut due = Vec::new();
        for (keep, [_, failures]) in readable {
            // The caller has passed `now`, and must not meet the job again.
            let soonest = later(now, Duration::from_millis(1));
            due.push(row![
                failures.job,
                self.next_expiry(&failures, keep)?.max(soonest)
            ]);
        }
        self.execute_batch(&SET_DUE, due).map(|_| false)
    }

    /// No record of a job that has just been pruned can be left for idle pruning before this.
    fn next_expiry(&mut self, failures: &History<'_>, keep: Keep) -> Result<Timestamp> {
        let History { job, now, .. } = *failures;
        // Those that have expired are among the few that always stay, until a step prunes them.
        let sql = "SELECT changed_at FROM runs WHERE job = ?1 AND finish_order IS NOT NULL \
            AND failure_order IS NULL AND changed_at >= ?2 ORDER BY finish_order LIMIT 1";
        let ordinary = self.first(sql, params![job, failures.kept_since], |row| row.time(0))?;
        // A step that succeeds leaves failures alone, so here one that has expired counts too.
        let sql = "SELECT failure_order, changed_at FROM runs WHERE job = ?1 AND failure_order > 0 \
            ORDER BY failure_order LIMIT 1";
        let failure = self.first(sql, params![job], |row| {
            Ok((row.number::<i64>(0)?, row.time(1)?))
        })?;
        if let (Some((order, _)), Records::Failures(count)) = (failure, failures.records)
            && order <= count - failures.kept_runs
        {
            return Ok(now);
        }
        let times = ordinary.into_iter().chain(failure.map(|(_, at)| at));
        Ok(later(times.fold(now, Timestamp::min), keep.age))
    }
}
