//! Making one pass, and taking in what it has committed.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tocsin_engine::{AttemptId, JobName, Moment, RunId};
use tocsin_store::{Error, Renamed, Writer};

use super::{BATCH, Report, Scheduler};
use crate::Pass;
use crate::large_runs::LargeRuns;
use crate::lease::Permit;
use crate::placement::{FreeSlots, Local};
use crate::workers::WorkerPass;

/// Definitions past this many are read again when needed, so idle jobs cost no memory.
const CACHED_DEFINITIONS: usize = 2048;

/// Whether other servers' passes may run at the same time.
#[derive(Clone, Copy)]
pub(super) enum Access<'a> {
    Exclusive,
    /// With the jobs that its requests touch.
    Shared(&'a [JobName]),
}

/// What a pass has done, if it is committed.
#[derive(Default)]
struct PassResult {
    report: Report,
    /// Of each job in the report.
    revisions: Vec<i64>,
    /// Attempts here that earlier passes have cancelled.
    asked_stops: Vec<AttemptId>,
    /// For the attempts that it starts.
    permits: Vec<(AttemptId, Arc<Permit>)>,
    /// It did more than look at jobs that wait.
    has_news: bool,
    maintenance: crate::maintenance::Known,
}

impl Scheduler {
    pub(super) fn transact<T, E: From<Error>>(
        &mut self,
        now: Timestamp,
        access: Access<'_>,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, Report), E> {
        let lease = self.ensure_lease(now);
        let mut workers = WorkerPass::new(std::mem::take(&mut self.workers), now);
        let result = match lease {
            Ok(()) => self.commit(now, access, &mut workers, work),
            Err(error) => Err(error.into()),
        };
        self.doubts_store = result.is_err();
        // A clock that was set back must not leave it in the future, where it would excuse all silence.
        if result.is_err() || now < self.listening_since {
            self.listening_since = now;
        }
        if let (Err(_), Some(lease)) = (&result, self.lease()) {
            lease.miss();
        }
        let (value, mut passed) = result?;
        passed.report.wake_at = passed
            .report
            .wake_at
            .into_iter()
            .chain(workers.wake_at())
            .min();
        self.workers = workers.committed();
        self.endings.clear();
        self.forget_leftovers();
        self.is_restored = false;
        self.is_loading = passed.report.is_loading;
        self.doubts_clock = passed.report.doubts_clock;
        self.maintenance = passed.maintenance;
        self.permits.extend(passed.permits);
        self.unconfirmed.clear();
        self.node.draining = self.draining;
        let launched = passed.report.assignments.iter();
        launched.for_each(|it| self.running.insert(&it.id, it.due_at));
        self.frequent.note(&passed.report, &self.node);
        self.remember(&passed.report, passed.revisions);
        self.announce(&passed.report, passed.has_news);
        passed.report.stops.extend(passed.asked_stops);
        passed.report.wake_at = passed.report.wake_at.filter(|_| !self.draining);
        Ok((value, passed.report))
    }

    fn commit<T, E: From<Error>>(
        &mut self,
        now: Timestamp,
        access: Access<'_>,
        workers: &mut WorkerPass,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, PassResult), E> {
        let store = self.store.clone();
        let mut done = None;
        // Running alone also waits for a commit of ours that is still under way.
        let mut is_alone = matches!(access, Access::Exclusive)
            || !self.unconfirmed.is_empty()
            || self.is_restored
            || self.is_loading;
        let mut work = Some(work);
        // They come back only if all that the pass does to them is committed.
        let mut large_runs = std::mem::take(&mut self.large_runs);
        let mut transaction = |db: &mut Writer<'_>, is_alone: bool| {
            self.fence(db)?;
            if let Some(outdated) = self.outdated
                && !matches!(access, Access::Shared([]))
            {
                return Err(Error::from(outdated).into());
            }
            // Another server has put a load in force, so this pass begins again.
            let Some(work) = work.take_if(|_| is_alone || !self.is_loading) else {
                return Ok(None);
            };
            let (value, passed) = self.run_pass(db, now, access, &mut large_runs, workers, work)?;
            done = Some(passed);
            Ok::<_, E>(Some(value))
        };
        let result = loop {
            let result = match is_alone {
                true => store.write(|db| transaction(db, true)),
                false => store.write_shared(|db| transaction(db, false)),
            };
            match result.transpose() {
                Some(result) => break result,
                None => is_alone = true,
            }
        };
        let passed = done.unwrap_or_default();
        if result.is_err() && self.lease.is_some() {
            let assignments = passed.report.assignments.iter();
            (self.unconfirmed).extend(assignments.map(|it| (it.id.clone(), it.clone())));
        }
        let value = result?;
        self.large_runs = large_runs;
        Ok((value, passed))
    }

    fn fence(&mut self, db: &mut Writer<'_>) -> Result<(), Error> {
        let fence = db.fence(self.node.id)?;
        self.outdated = fence.outdated;
        self.has_workers = fence.has_workers;
        self.is_loading = fence.is_loading && fence.outdated.is_none();
        self.draining |= self.outdated.is_some();
        match self.outdated {
            Some(_) => Ok(()),
            None => self.maintenance.follow(db, fence.maintenance_version),
        }
    }

    fn run_pass<T, E: From<Error>>(
        &self,
        db: &mut Writer<'_>,
        now: Timestamp,
        access: Access<'_>,
        large_runs: &mut LargeRuns,
        workers: &mut WorkerPass,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, PassResult), E> {
        let jobs = match access {
            Access::Shared(jobs) => jobs,
            Access::Exclusive => &[],
        };
        let on_workers = self.begin_for_workers(db, workers)?;
        let renamed = self.renamed(db)?;
        let recovered = self.recover(db)?;
        let differences = self.reconcile(db, &renamed, now)?;
        (differences
            .given_up
            .iter()
            .filter_map(|id| self.run_permit(id)))
        .for_each(|it| it.revoke());
        let seed = self.seed;
        let mut pass = Pass::new(
            db,
            Moment { now, seed },
            self.clock_history.trusted(now),
            self.heard_since(),
            &self.definitions,
            large_runs,
        );
        pass.doubts_clock = self.doubts_clock;
        pass.maintenance = self.maintenance.clone();
        let results = || {
            let own = (self.endings.iter()).map(|(id, ending)| (renamed.present(id), ending));
            own.chain(recovered.iter().map(|(id, ending)| (id, ending)))
        };
        let lost = || differences.lost.iter().map(|(id, ending)| (id, ending));
        // All at once and so in name order, or two shared passes could wait for each other.
        let ended = results().chain(lost()).map(|(id, _)| &id.run.job);
        pass.claim_all(
            ended
                .chain(on_workers.iter().map(|run| &run.job))
                .chain(jobs),
        )?;
        pass.claim_runs(results().map(|(id, _)| &id.run).chain(&on_workers))?;
        results().try_for_each(|(id, ending)| pass.end_attempt(id, ending))?;
        workers.apply(&mut pass)?;
        if self.is_restored {
            // Before any retry policy hears of the attempts that were running in the backup.
            pass.follow_restore(&self.node.name)?;
            pass.claim_all(lost().map(|(id, _)| &id.run.job))?;
        }
        pass.claim_runs(lost().map(|(id, _)| &id.run))?;
        lost().try_for_each(|(id, ending)| pass.end_attempt(id, ending))?;
        if self.is_loading {
            pass.follow_load()?;
        }
        let value = work(&mut pass)?;
        let schedules = !self.draining && !self.is_preparing;
        if schedules {
            pass.wake_held_jobs()?;
            pass.tick(BATCH, &self.frequent)?;
            pass.follow_upstreams()?;
        }
        let has_claimed = !pass.jobs.is_empty();
        // Workers' attempts outlive a server, so one that drains still gives them out.
        if schedules || (!self.is_preparing && workers.has_polls()) {
            let busy = self.running.len() + differences.confirmed.len();
            let free = FreeSlots::new(if schedules { self.max_running } else { 0 }, busy);
            let local = Local::new(&self.node, &self.running, &self.frequent, free);
            pass.start_attempts(local, workers)?;
        }
        let maintenance = pass.maintenance.clone();
        let (mut report, revisions) = pass.save()?;
        let stops: Vec<_> = report.stops.drain(..).collect();
        report.assignments.extend(differences.confirmed);
        if !report.assignments.is_empty() {
            let (withheld, notifier_files) = db.notifier_secrets()?;
            let (withheld, notifier_files) = (Arc::new(withheld), Arc::new(notifier_files));
            let referred = Arc::new(db.job_variables()?);
            for assignment in &mut report.assignments {
                assignment.withheld = withheld.clone();
                assignment.referred = referred.clone();
                assignment.notifier_files = notifier_files.clone();
            }
        }
        if self.lease.is_some() || self.has_workers {
            stops.iter().try_for_each(|id| db.ask_to_stop(id))?;
        }
        // Tokens change only in an exclusive pass.
        let is_exclusive = matches!(access, Access::Exclusive);
        workers.save(db, self.doubts_store || is_exclusive || !stops.is_empty())?;
        if is_exclusive && self.has_workers {
            workers.follow_revocations(db)?;
        }
        if !stops.is_empty() {
            // This very pass may have renamed their job.
            let renamed = db.renamed_attempts()?;
            report
                .stops
                .extend(stops.into_iter().map(|id| renamed.launched(id)));
        }
        // Last, because a renewal waits for this row.
        if self.draining && !self.node.draining {
            db.mark_draining(self.node.id)?;
        }
        let passed = PassResult {
            permits: self.permit(&report.assignments, now),
            has_news: has_claimed
                || !report.assignments.is_empty()
                || !report.given_to_workers.is_empty(),
            report,
            revisions,
            asked_stops: differences.stops,
            maintenance,
        };
        Ok((value, passed))
    }

    /// Locks the workers that this pass deals with, and returns the runs that it needs for them.
    fn begin_for_workers(
        &self,
        db: &mut Writer<'_>,
        workers: &mut WorkerPass,
    ) -> Result<BTreeSet<RunId>, Error> {
        if self.outdated.is_some() {
            workers.turn_away();
            return Ok(BTreeSet::new());
        }
        // They may have been given more since the backup, and no number may be used twice.
        if self.is_restored && db.backup_time()?.is_some() {
            db.forget_workers()?;
        }
        workers.begin(db, self.has_workers, self.doubts_store)
    }

    /// The new ids of the attempts that were started before their jobs were renamed, if this pass needs them.
    fn renamed(&self, db: &mut Writer<'_>) -> Result<Renamed, Error> {
        match self.doubts_store || !self.endings.is_empty() {
            true => db.renamed_attempts(),
            false => Ok(Renamed::default()),
        }
    }

    fn remember(&mut self, report: &Report, revisions: Vec<i64>) {
        if self.definitions.len() > CACHED_DEFINITIONS {
            self.definitions.clear();
        }
        for (update, revision) in report.jobs.iter().zip(revisions) {
            self.definitions
                .insert(update.name.clone(), (revision, update.job.clone()));
        }
    }
}
