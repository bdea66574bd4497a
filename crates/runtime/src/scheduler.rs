//! One server's share of the scheduling, without a clock.

mod cluster;
mod frequent;
mod reconcile;
mod recovery;
mod restore;
mod running;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{
    Assignment, AttemptId, ClockHistory, Ending, Job, JobName, JobState, Moment, Notice, Runners,
};
use tocsin_store::{Error, NewNode, Node, Outdated, Renamed, Store, Writer};

pub(crate) use self::frequent::Frequent;
pub use self::recovery::Unstored;
pub(crate) use self::running::Running;
use crate::Pass;
use crate::large_runs::LargeRuns;
use crate::lease::{Admission, Holder, Permit};
use crate::placement::FreeSlots;
use crate::spool::{Leftover, Spool};

/// Due jobs are taken in batches, so the first attempts start while the next are being stored.
const BATCH: usize = 128;

/// Definitions past this many are read again when needed, so idle jobs cost no memory.
const CACHED_DEFINITIONS: usize = 2048;

/// How one server schedules.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The name that its attempts carry.
    pub node: String,
    /// A random number for jitter, used if the database has none yet.
    pub seed: u64,
    /// How many attempts it runs at once. Others wait, by priority. The last tenth is for jobs that have few running.
    pub max_running: usize,
    /// It runs the jobs whose `nodes` are all among these.
    pub labels: BTreeSet<String>,
    /// The kinds of action that it leaves to other servers.
    pub lacks: Runners,
    /// On PostgreSQL, how long after its last sign of life it counts as lost.
    pub lease: Duration,
}

impl Settings {
    /// The default of `max_running`.
    pub const MAX_RUNNING: usize = 1000;

    /// The defaults.
    pub fn new(node: impl Into<String>, seed: u64) -> Self {
        Self {
            node: node.into(),
            seed,
            max_running: Self::MAX_RUNNING,
            labels: BTreeSet::new(),
            lacks: Runners::NONE,
            lease: NewNode::LEASE,
        }
    }
}

/// What a pass has committed, and what must now be done about it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The time of the pass.
    pub at: Timestamp,
    /// Attempts to carry out. A task's inputs have yet to be [read](tocsin_store::Reader::input).
    pub assignments: Vec<Assignment>,
    /// Attempts to cancel.
    pub stops: Vec<AttemptId>,
    /// Jobs whose files must be looked for. Each answer goes to [`Machine::polled`](tocsin_engine::Machine::polled).
    pub polls: Vec<(JobName, Arc<Job>)>,
    /// What happened.
    pub notices: Vec<Notice>,
    /// Whether there may be alerts to deliver.
    pub has_alerts: bool,
    /// Whether an attempt is left waiting that another server might be able to start.
    pub left_waiting: bool,
    /// Whether a job was added or changed.
    pub(crate) has_edits: bool,
    /// Whether a load is in force that some jobs have yet to follow.
    pub(crate) is_loading: bool,
    /// Whether the next pass must look again for jobs that wait for the clock.
    pub(crate) doubts_clock: bool,
    /// The jobs that took a step.
    pub jobs: Vec<JobUpdate>,
    /// Jobs that were due but could not be read, and why.
    pub unreadable: Vec<(JobName, String)>,
    /// When the next pass is needed, if nothing happens first.
    pub wake_at: Option<Timestamp>,
}

impl Report {
    /// Adds what a later pass has reported.
    pub(crate) fn append(&mut self, later: Self) {
        let earlier = std::mem::replace(self, later);
        self.assignments.splice(..0, earlier.assignments);
        self.stops.splice(..0, earlier.stops);
        self.polls.splice(..0, earlier.polls);
        self.notices.splice(..0, earlier.notices);
        self.jobs.splice(..0, earlier.jobs);
        self.unreadable.splice(..0, earlier.unreadable);
        self.has_alerts |= earlier.has_alerts;
        self.has_edits |= earlier.has_edits;
    }
}

/// A job after a step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobUpdate {
    /// Its name.
    pub name: JobName,
    /// Its definition.
    pub job: Arc<Job>,
    /// Its state.
    pub state: JobState,
}

/// Parsed definitions by revision. Only committed ones get in, since a revision that is rolled back is used again.
pub(crate) type Definitions = HashMap<JobName, (i64, Arc<Job>)>;

/// Whether other servers' passes may run at the same time.
#[derive(Clone, Copy)]
enum Access<'a> {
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
}

/// One server's share of the scheduling. The store holds all that matters, so a crash loses nothing.
pub struct Scheduler {
    store: Store,
    node: Node,
    seed: u64,
    max_running: usize,
    spool: Option<Spool>,
    /// Spools of earlier servers, until a pass has stored their results.
    leftovers: Vec<Leftover>,
    /// The database is a backup, and no pass of this server has dealt with that yet.
    is_restored: bool,
    /// Unset on SQLite, where the lock on the file is the lease.
    lease: Option<Holder>,
    definitions: Definitions,
    large_runs: LargeRuns,
    /// Attempts that were handed out and have not been reported.
    running: Running,
    /// Theirs, on PostgreSQL.
    permits: HashMap<AttemptId, Arc<Permit>>,
    frequent: Frequent,
    /// Reports that have yet to be committed.
    endings: Vec<(AttemptId, Ending)>,
    /// Attempts from commits whose fate is unknown. Those that the store turns out to list are started.
    unconfirmed: HashMap<AttemptId, Assignment>,
    /// The store's slots must be reconciled: after a start or a failure, and whenever the lease says so.
    doubts_store: bool,
    /// Jobs may be waiting for the clock: after a start or a step, and for as long as some do.
    doubts_clock: bool,
    /// When last seen, a load was being applied. That takes exclusive passes.
    is_loading: bool,
    /// This pass comes before the first that schedules.
    is_preparing: bool,
    draining: bool,
    outdated: Option<Outdated>,
    /// The earliest deadline that the last pass saw.
    wake_at: Option<Timestamp>,
    clock_history: ClockHistory,
    /// Since when a heartbeat would have been stored: the start, or the last pass that failed.
    listening_since: Timestamp,
}

impl Scheduler {
    /// Joins a store. The first pass marks the attempts of dead servers as lost.
    ///
    /// On PostgreSQL it renews a lease in the background, and gives that up when dropped. Its
    /// attempts must have ended by then.
    pub fn join(store: Store, settings: &Settings, now: Timestamp) -> Result<Self, Error> {
        let mut new_node = NewNode::new(&settings.node);
        new_node.labels.clone_from(&settings.labels);
        new_node.lacks = settings.lacks;
        new_node.lease = settings.lease;
        let (seed, admission) = store.write(|db| {
            Ok::<_, Error>((db.seed(settings.seed)?, Admission::ask(db, &new_node, now)?))
        })?;
        let now = admission.node.started_at;
        store.follow_zone_rules(now)?;
        let clock_history = store.write(|db| db.note_clock(now, |clock| clock.see(now)))?;
        let backup_time = store.read(|db| db.backup_time())?;
        if let Some(at) = backup_time {
            tracing::warn!(
                "starting on a backup from {at:.0}; nothing that may have run since is started again"
            );
        }
        let lease = (store.is_shared())
            .then(|| Holder::start(store.clone(), &admission, settings.lease))
            .transpose()?;
        Ok(Self {
            store,
            listening_since: admission.node.started_at,
            node: admission.node,
            seed,
            max_running: settings.max_running,
            lease,
            definitions: HashMap::new(),
            large_runs: LargeRuns::default(),
            running: Running::default(),
            frequent: Frequent::new(FreeSlots::reserve_of(settings.max_running)),
            permits: HashMap::new(),
            spool: None,
            leftovers: Vec::new(),
            is_restored: backup_time.is_some(),
            endings: Vec::new(),
            unconfirmed: HashMap::new(),
            doubts_store: true,
            doubts_clock: true,
            clock_history,
            is_loading: false,
            is_preparing: false,
            draining: false,
            outdated: None,
            wake_at: None,
        })
    }

    /// The store that it works on.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    /// Takes the report that an attempt is over. The next pass that succeeds stores it.
    pub fn attempt_ended(&mut self, id: AttemptId, ending: Ending) {
        self.running.remove(&id);
        self.permits.remove(&id);
        self.endings.push((id, ending));
    }

    /// Takes word that the clock has jumped, either way. A pass must follow.
    pub fn clock_stepped(&mut self, from: Timestamp, to: Timestamp) -> Result<(), Error> {
        let note = |db: &mut Writer<'_>| db.note_clock(to, |clock| clock.step(from, to));
        let stored = self.store.write(note);
        // Until it is stored, this server at least must doubt the clock.
        self.clock_history.step(from, to);
        self.doubts_clock = true;
        stored.map(drop)
    }

    /// Starts nothing from now on. Occurrences stay in their cursors, for whoever schedules next.
    pub fn drain(&mut self) {
        self.draining = true;
    }

    /// Whether [`drain`](Self::drain) was called, or a later release has migrated the database.
    pub fn is_draining(&self) -> bool {
        self.draining
    }

    /// Set once a later release has migrated the database. Only its attempts' ends are stored from then on.
    pub(crate) fn outdated(&self) -> Option<Outdated> {
        self.outdated
    }

    /// How many attempts have been handed out and not reported.
    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// Notes that nothing could be stored until `now`.
    pub(crate) fn missed(&mut self, now: Timestamp) {
        (self.listening_since, self.doubts_store) = (now, true);
    }

    /// Does what is due at `now`, while other servers may do the same.
    pub fn tick(&mut self, now: Timestamp) -> Result<Report, Error> {
        self.pass_on(now, &[], |_| Ok(()))
    }

    /// Like [`tick`](Self::tick), with `work` that touches no job but `jobs`.
    pub(crate) fn pass_on(
        &mut self,
        now: Timestamp,
        jobs: &[JobName],
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<(), Error>,
    ) -> Result<Report, Error> {
        self.transact(now, Access::Shared(jobs), work)
            .map(|((), report)| report)
    }

    /// Whether the pass for `at` may be made a moment early: no run is left that could end in that
    /// moment, and so change what it decides.
    pub fn can_tick_ahead(&self, at: Timestamp) -> bool {
        // Asked as a writer, so that it never queues behind the pages' reads.
        (self
            .store
            .write_shared(|db| db.due_jobs_are_idle(at, BATCH)))
        .unwrap_or(false)
    }

    public_for_tests! {
        /// Does `work`, and what is due at `now`, in one transaction, while no other server changes anything.
        pub fn pass<T, E: From<Error>>(
            &mut self,
            now: Timestamp,
            work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
        ) -> Result<(T, Report), E> {
            self.transact(now, Access::Exclusive, work)
        }
    }

    /// Like [`pass`](Self::pass), but nothing falls due and nothing starts.
    pub(crate) fn prepare<T, E: From<Error>>(
        &mut self,
        now: Timestamp,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, Report), E> {
        self.is_preparing = true;
        let result = self.pass(now, work);
        self.is_preparing = false;
        result
    }

    fn transact<T, E: From<Error>>(
        &mut self,
        now: Timestamp,
        access: Access<'_>,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, Report), E> {
        let result = match self.ensure_lease(now) {
            Ok(()) => self.commit(now, access, work),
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
        self.endings.clear();
        self.forget_leftovers();
        self.is_restored = false;
        self.is_loading = passed.report.is_loading;
        self.doubts_clock = passed.report.doubts_clock;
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
        let jobs = match access {
            Access::Shared(jobs) => jobs,
            Access::Exclusive => &[],
        };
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
            let (value, passed) = self.run_pass(db, now, jobs, &mut large_runs, work)?;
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
        self.is_loading = fence.is_loading && fence.outdated.is_none();
        self.draining |= self.outdated.is_some();
        Ok(())
    }

    fn run_pass<T, E: From<Error>>(
        &self,
        db: &mut Writer<'_>,
        now: Timestamp,
        jobs: &[JobName],
        large_runs: &mut LargeRuns,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, PassResult), E> {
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
        let results = || {
            let own = (self.endings.iter()).map(|(id, ending)| (renamed.present(id), ending));
            own.chain(recovered.iter().map(|(id, ending)| (id, ending)))
        };
        let lost = || differences.lost.iter().map(|(id, ending)| (id, ending));
        // All at once and so in name order, or two shared passes could wait for each other.
        let ended = results().chain(lost()).map(|(id, _)| &id.run.job);
        pass.claim_all(ended.chain(jobs))?;
        pass.claim_runs(results().map(|(id, _)| &id.run))?;
        results().try_for_each(|(id, ending)| pass.end_attempt(id, ending))?;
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
            pass.tick(BATCH, &self.frequent)?;
        }
        let has_claimed = !pass.jobs.is_empty();
        if schedules {
            let busy = self.running.len() + differences.confirmed.len();
            let free = FreeSlots::new(self.max_running, busy);
            pass.start_attempts(&self.node, &self.running, &self.frequent, free)?;
        }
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
        if self.lease.is_some() {
            stops.iter().try_for_each(|id| db.ask_to_stop(id))?;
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
            has_news: has_claimed || !report.assignments.is_empty(),
            report,
            revisions,
            asked_stops: differences.stops,
        };
        Ok((value, passed))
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
