//! Storing the steps that a pass's jobs have taken.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{JobName, later};
use tocsin_store::{Error as StoreError, JobChanges};

use super::Pass;
use crate::claims::Claimed;
use crate::{JobUpdate, Report};

/// How soon to look again at a job or a pool that another server was holding.
const CONTENDED_PAUSE: Duration = Duration::from_millis(10);

/// More than a pass can add, so that expired idempotency keys dwindle.
const RECEIPTS_PRUNED: usize = 512;

impl Pass<'_, '_> {
    /// Stores jobs' steps now and lets go of them, so that changing many does not hold them all in memory.
    ///
    /// They are left out of [`Report::jobs`]. Whatever they have due is found like any other job's.
    pub(crate) fn save_unreported<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<(), StoreError> {
        let jobs = self.take_jobs(names);
        self.store_steps(jobs).map(drop)
    }

    /// Like [`save_unreported`](Self::save_unreported), but the jobs are in the report.
    pub(crate) fn save_and_report<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<(), StoreError> {
        let jobs = self.take_jobs(names);
        self.report_steps(jobs)
    }

    fn take_jobs<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> BTreeMap<JobName, Box<Claimed>> {
        let names = names.into_iter();
        names
            .filter_map(|name| self.jobs.remove_entry(name))
            .collect()
    }

    fn report_steps(&mut self, jobs: BTreeMap<JobName, Box<Claimed>>) -> Result<(), StoreError> {
        (self.revisions).extend(jobs.values().map(|claimed| claimed.revision));
        let mut updates = self.store_steps(jobs)?;
        self.report.jobs.append(&mut updates);
        Ok(())
    }

    /// Stores every step. Returns the report, and the revision of each job in it.
    pub(crate) fn save(mut self) -> Result<(Report, Vec<i64>), StoreError> {
        self.free_slots()?;
        let jobs = std::mem::take(&mut self.jobs);
        self.report_steps(jobs)?;
        self.begin_to_await()?;
        self.report.is_loading = self.load.is_some();
        // Whoever looks at all jobs after an edit does so once, at the end of a load.
        self.report.has_edits &= self.load.is_none();
        // A job that is due may yet come back with the clock.
        let is_settled = self.doubts_clock && self.has_all_due;
        let caught_up_at = if is_settled {
            self.review_clock()?
        } else {
            None
        };
        self.report.doubts_clock = self.doubts_clock && (!is_settled || caught_up_at.is_some());
        let deadlines = [self.release_alerts()?, self.wake_at()?, caught_up_at];
        self.report.wake_at = deadlines.into_iter().flatten().min();
        // Last, so that a pass which holds these rows waits for no other.
        if self.has_new_receipts {
            self.db.prune_receipts(self.trusted_now, RECEIPTS_PRUNED)?;
        }
        Ok((self.report, self.revisions))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, StoreError> {
        let (now, soon) = (self.now(), later(self.now(), CONTENDED_PAUSE));
        let next = match self.db.next_wake()? {
            // What is still due is in another server's hands.
            Some(at) if at <= now && self.has_all_due => Some(soon),
            next => next,
        };
        Ok(next
            .into_iter()
            .chain(self.is_contended.then_some(soon))
            .chain((self.has_more_to_start || self.goes_on).then_some(now))
            .chain(self.load.as_ref().map(|_| now))
            .min())
    }

    fn store_steps(
        &mut self,
        jobs: impl IntoIterator<Item = (JobName, Box<Claimed>)>,
    ) -> Result<Vec<JobUpdate>, StoreError> {
        let (mut definitions, mut changed) = (Vec::new(), Vec::new());
        let mut others = crate::deadlines::Snapshots::default();
        for (name, mut claimed) in jobs {
            claimed.settle_groups(self.db, self.large_runs, &name)?;
            self.settle_deadlines(&name, &mut claimed, &mut others)?;
            if let Some(pool) = claimed.machine.long_held_pool() {
                let since = self.db.pool_awaited_since(pool, &name)?;
                claimed.machine.pool_is_awaited(since);
            }
            let job = claimed.machine.job().clone();
            let mut changes = claimed.machine.finish();
            self.db.store_parts(&mut changes)?;
            self.db.note_occurrences(&name, &job, &changes)?;
            self.report.left_waiting |= changes.ready_since.is_some() && !claimed.waits_for_pool;
            self.has_all_due &= changes.wake_at.is_none_or(|at| at > changes.at);
            changed.push(JobChanges {
                name,
                claim_version: claimed.claim_version,
                keep: job.keep,
                changes,
            });
            definitions.push(job);
        }
        self.db.save(&changed)?;
        let held = (changed.iter()).filter(|it| it.changes.state.waits_for_maintenance());
        self.note_held(held.map(|it| &it.name))?;

        let mut audiences = crate::alerts::Audiences::default();
        let mut updates = Vec::with_capacity(changed.len());
        for (
            JobChanges {
                name,
                changes,
                claim_version,
                ..
            },
            job,
        ) in changed.into_iter().zip(definitions)
        {
            self.raise_alerts_of(
                &name,
                &job,
                &changes,
                claim_version.is_recovering(),
                &mut audiences,
            )?;
            if changes.polls {
                self.report.polls.push((name.clone(), job.clone()));
            }
            let runs = changes.runs.into_iter().chain(changes.unchanged);
            self.large_runs.keep(runs, changes.at);
            self.report.stops.extend(changes.stops);
            self.report.notices.extend(changes.notices);
            updates.push(JobUpdate {
                name,
                job,
                state: changes.state,
            });
        }
        Ok(updates)
    }
}
