//! One server's share of the scheduling, without a clock.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use tocsin_engine::{AttemptId, Ending, Job, JobName, JobState, Launch, Moment, Notice, Outcome};
use tocsin_store::{Applicant, Error, Node, Store, Writer};

use crate::Pass;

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
    /// How many attempts it runs at once. Others wait, by priority.
    pub max_running: usize,
    /// It runs the jobs whose `nodes` are all among these.
    pub labels: BTreeSet<String>,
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
        }
    }
}

/// What a pass has committed, and what must now be done about it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The time of the pass.
    pub at: Timestamp,
    /// Attempts to carry out.
    pub launches: Vec<Launch>,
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
    /// The jobs that took a step.
    pub jobs: Vec<JobUpdate>,
    /// Jobs that were due but could not be read, and why.
    pub unreadable: Vec<(JobName, String)>,
    /// When the next pass is needed, if nothing happens first.
    pub wake_at: Option<Timestamp>,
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
enum Company {
    Alone,
    Beside,
}

/// One server's share of the scheduling. The store holds all that matters, so a crash loses nothing.
pub struct Scheduler {
    store: Store,
    node: Node,
    seed: u64,
    max_running: usize,
    labels: BTreeSet<String>,
    definitions: Definitions,
    /// Attempts that were handed out and have not been reported.
    running: HashSet<AttemptId>,
    /// Reports that have yet to be committed.
    endings: Vec<(AttemptId, Ending)>,
    /// The store may list attempts that nobody runs: after a start, or a commit whose fate is unknown.
    doubts_store: bool,
    draining: bool,
    /// Since when a heartbeat would have been stored: the start, or the last pass that failed.
    listening_since: Timestamp,
}

impl Scheduler {
    /// Joins a store. The first pass marks the attempts of dead servers as lost.
    pub fn join(store: Store, settings: &Settings, now: Timestamp) -> Result<Self, Error> {
        let mut applicant = Applicant::new(&settings.node);
        applicant.labels.clone_from(&settings.labels);
        let (seed, node) = store
            .write(|db| Ok::<_, Error>((db.seed(settings.seed)?, db.admit(&applicant, now)?)))?;
        Ok(Self {
            store,
            node,
            seed,
            max_running: settings.max_running,
            labels: settings.labels.clone(),
            definitions: HashMap::new(),
            running: HashSet::new(),
            endings: Vec::new(),
            doubts_store: true,
            draining: false,
            listening_since: now,
        })
    }

    /// The store that it works on.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Takes the report that an attempt is over. The next pass that succeeds stores it.
    pub fn attempt_ended(&mut self, id: AttemptId, ending: Ending) {
        self.running.remove(&id);
        self.endings.push((id, ending));
    }

    /// Starts nothing from now on. Occurrences stay in their cursors, for whoever schedules next.
    pub fn drain(&mut self) {
        self.draining = true;
    }

    /// Whether [`drain`](Self::drain) was called.
    pub fn is_draining(&self) -> bool {
        self.draining
    }

    /// How many attempts have been handed out and not reported.
    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// Does what is due at `now`, while other servers may do the same.
    pub fn tick(&mut self, now: Timestamp) -> Result<Report, Error> {
        self.transact(now, Company::Beside, |_| Ok(()))
            .map(|((), report)| report)
    }

    /// Does `work`, and what is due at `now`, in one transaction, while no other server changes anything.
    pub fn pass<T, E: From<Error>>(
        &mut self,
        now: Timestamp,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, Report), E> {
        self.transact(now, Company::Alone, work)
    }

    fn transact<T, E: From<Error>>(
        &mut self,
        now: Timestamp,
        company: Company,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, E>,
    ) -> Result<(T, Report), E> {
        let transaction = |db: &mut Writer<'_>| {
            let mut pass = Pass::new(
                db,
                Moment {
                    now,
                    seed: self.seed,
                },
                self.listening_since,
                &self.definitions,
            );
            let lost = self.lost_attempts(pass.db())?;
            let endings = || self.endings.iter().chain(&lost);
            pass.claim_all(endings().map(|(id, _)| &id.run.job))?;
            endings().for_each(|(id, ending)| pass.end_attempt(id, ending));
            let value = work(&mut pass)?;
            if !self.draining {
                pass.tick(BATCH)?;
                pass.place(
                    &self.node,
                    &self.labels,
                    self.max_running.saturating_sub(self.running.len()),
                )?;
            }
            Ok::<_, E>((value, pass.save()?))
        };
        let result = match company {
            Company::Alone => self.store.write(transaction),
            Company::Beside => self.store.write_beside(transaction),
        };
        self.doubts_store = result.is_err();
        // A clock that was set back must not leave it in the future, where it would excuse all silence.
        if result.is_err() || now < self.listening_since {
            self.listening_since = now;
        }
        let (value, (mut report, revisions)) = result?;
        self.endings.clear();
        self.running
            .extend(report.launches.iter().map(|launch| launch.id.clone()));
        self.remember(&report, revisions);
        report.wake_at = report.wake_at.filter(|_| !self.draining);
        Ok((value, report))
    }

    /// The attempts that the store lists and nobody runs.
    fn lost_attempts(&self, db: &mut Writer<'_>) -> Result<Vec<(AttemptId, Ending)>, Error> {
        if !self.doubts_store {
            return Ok(Vec::new());
        }
        let lost = |cause| move |id| (id, Ending::because(Outcome::Lost, cause));
        let abandoned = db.abandoned()?.into_iter();
        let mut unstarted = db.running_on(self.node.id)?;
        unstarted.retain(|id| !self.running.contains(id));
        Ok(abandoned
            .map(lost("its server stopped without reporting it"))
            .chain((unstarted.into_iter()).map(lost("the database failed as it was starting")))
            .collect())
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
