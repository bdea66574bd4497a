//! One server's share of the scheduling, without a clock.

mod cluster;
mod frequent;
mod reconcile;
mod recovery;
mod restore;
mod running;
mod transaction;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{
    Assignment, AttemptId, ClockHistory, Ending, Job, JobName, JobState, Notice, Runners,
};
use tocsin_store::{Error, NewNode, Node, Outdated, Store, Writer};

pub(crate) use self::frequent::Frequent;
pub use self::recovery::Unstored;
pub(crate) use self::running::Running;
use self::transaction::Access;
use crate::Pass;
use crate::large_runs::LargeRuns;
use crate::lease::{Admission, Holder, Permit};
use crate::placement::FreeSlots;
use crate::spool::{Leftover, Spool};
use crate::workers::{Break, Workers};

/// Due jobs are taken in batches, so the first attempts start while the next are being stored.
const BATCH: usize = 128;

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
    /// When each attempt that was given to a worker fell due.
    pub(crate) given_to_workers: Vec<Timestamp>,
    /// The start and the end of each attempt whose result a worker has reported.
    pub(crate) ended_on_workers: Vec<(Timestamp, Timestamp)>,
    /// Whether it has freed a slot of a worker whose poll may wait at another server.
    pub(crate) has_freed_worker: bool,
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
    pub(crate) workers: Workers,
    /// When last seen, the store knew some worker.
    has_workers: bool,
    maintenance: crate::maintenance::Known,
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
        new_node.lacks = match settings.max_running {
            0 => settings.lacks | Runners::SLOTS,
            _ => settings.lacks,
        };
        new_node.lease = settings.lease;
        let (seed, admission) = store.write(|db| {
            Ok::<_, Error>((db.seed(settings.seed)?, Admission::ask(db, &new_node, now)?))
        })?;
        let now = admission.node.started_at;
        store.follow_zone_rules(now)?;
        let clock_history = store.write(|db| {
            db.set_maintenances_back(now)?;
            db.note_clock(now, |clock| clock.see(now))
        })?;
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
            workers: Workers::default(),
            has_workers: false,
            maintenance: Default::default(),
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
        let note = |db: &mut Writer<'_>| {
            db.set_maintenances_back(to)?;
            db.note_clock(to, |clock| clock.step(from, to))
        };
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

    pub(crate) fn running_of(&self, job: &JobName) -> usize {
        self.running.of(job)
    }

    /// Notes that nothing could be stored until `now`.
    pub(crate) fn missed(&mut self, now: Timestamp) {
        (self.listening_since, self.doubts_store) = (now, true);
        self.workers.unsettle(Break::Doubt);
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
}
