//! The state machine for one job.

mod absence;
mod after;
mod arrivals;
mod asked;
mod attempts;
mod background;

mod control;
mod cursor;
mod deadlines;
mod delays;
mod edits;
mod endings;

mod gate;
mod groups;
mod heartbeats;

mod late;
mod maintenance;
mod occurrences;
mod pauses;
mod queues;
mod restore;
mod runs;
mod stalls;
mod startup;
mod unloaded;
mod workflows;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_schedule::Kind;

use self::after::News;
use self::cursor::Jumping;
pub(crate) use self::cursor::{JobCursor, OpenSkip};
use self::gate::Gate;
use self::groups::{PendingChange, gathered};
pub(crate) use self::occurrences::Backlog;
use self::queues::Heads;
use self::runs::Runs;
use crate::state::Status;
use crate::{
    AttemptId, Changes, Job, JobName, JobState, Notice, Progress, Run, RunId, RunNotes, TaskOutput,
    Trigger,
};

pub use after::{Excuse, Obstacle};
pub use control::Refusal;

/// An occurrence that is found less late than this was not missed.
pub const ON_TIME: Duration = Duration::from_secs(60);

/// The least step of time.
const INSTANT: Duration = Duration::from_nanos(1);

/// With this many of a job's runs under way or waiting for a slot, even `overlap = "allow"` skips.
pub const MAX_UNFINISHED_SCHEDULED: usize = 1000;

/// What the engine is told about the world.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// The wall clock. It may have moved either way since the last pass.
    pub now: Timestamp,
    /// Sets this installation's jitter apart from others'.
    pub seed: u64,
}

/// One job at one instant.
///
/// Call, in this order:
///
/// 1. [`create`](Self::create) or [`load`](Self::load);
/// 2. a method for each thing that has happened, such as [`attempt_ended`](Self::attempt_ended);
/// 3. [`tick`](Self::tick), which handles the occurrences that are due;
/// 4. [`start_next`](Self::start_next), as often as there is a slot for an attempt;
/// 5. [`finish`](Self::finish), and store the [`Changes`] before carrying out any attempt.
#[derive(Debug)]
pub struct Machine {
    name: JobName,
    job: Arc<Job>,
    state: JobState,
    moment: Moment,
    runs: Runs,
    heads: Heads,
    may_group: bool,
    pending_changes: Vec<PendingChange>,
    /// What the unloaded runs were started with, if this pass has edited the job.
    earlier_definition: Option<Arc<Job>>,
    gate: Gate,
    maintenance: maintenance::Told,
    /// Set if other jobs wait for this one.
    news: Option<Box<News>>,
    /// This pass has given it a definition.
    is_edited: bool,
    waits: BTreeMap<i64, Vec<crate::Wait>>,
    /// When the first run will be expected to miss its deadline, if nothing happens before.
    risk_at: Option<Timestamp>,
    listening_since: Timestamp,
    /// Behind `moment.now` for a while after the clock has jumped ahead.
    trusted_now: Timestamp,
    jumping: Jumping,
    /// Occurrences that are due have been left for a later pass.
    is_behind: bool,
    /// Since when another job has waited for this one's pool, if the pass was told.
    pool_awaited_since: Option<Timestamp>,
    /// Set if the schedule began in this pass: how far the one before had been handled.
    handled_before: Option<Timestamp>,
    withdrawn: Vec<i64>,
    outputs: Vec<TaskOutput>,
    stops: Vec<AttemptId>,
    notices: Vec<Notice>,
}

impl Machine {
    /// A job that is new. It has nothing to catch up, but an open window runs at once.
    pub fn create(name: JobName, job: Arc<Job>, moment: Moment) -> Self {
        let state = JobState {
            status: Status::new(moment.now),
            ..JobState::default()
        };
        let mut machine = Self::load(name, job, state, Vec::new(), moment);
        machine.position_new();
        machine.is_edited = true;
        machine
    }

    /// A job as it was stored, with its unfinished runs: see [`Lane`](crate::Lane) for which are needed.
    pub fn load(
        name: JobName,
        job: Arc<Job>,
        state: JobState,
        runs: Vec<Run>,
        moment: Moment,
    ) -> Self {
        Self {
            news: News::at_claim(&job, &state, &runs),
            is_edited: false,
            waits: BTreeMap::new(),
            name,
            job,
            heads: Heads::new(&runs),
            runs: Runs::load(runs, state.groups()),
            state,
            moment,
            may_group: true,
            pending_changes: Vec::new(),
            earlier_definition: None,
            gate: Gate::Unknown,
            maintenance: maintenance::Told::default(),
            risk_at: None,
            listening_since: Timestamp::MIN,
            trusted_now: moment.now,
            jumping: Jumping::No,
            is_behind: false,
            pool_awaited_since: None,
            handled_before: None,
            withdrawn: Vec::new(),
            outputs: Vec::new(),
            stops: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// The job's definition.
    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    /// The job's state so far.
    pub fn state(&self) -> &JobState {
        &self.state
    }

    /// A run that the machine was given or has made.
    pub fn run(&self, number: i64) -> Option<&Run> {
        self.runs.any(number)
    }

    /// How many runs it has to store so far.
    pub fn changed_runs(&self) -> usize {
        self.runs.count_changed()
    }

    /// Ends the pass.
    pub fn finish(mut self) -> Changes {
        self.note_clock();
        self.sort_priorities();
        let (deadline, deadlines) = self.follow_deadlines();
        let released_at = self.note_hold();
        let occurrences = self.tell_dependents();
        let assess_at = self.assess();
        let wake_at = self.wake_at().into_iter().chain(assess_at).min();
        let wake_at = wake_at.into_iter().chain(deadline).chain(released_at).min();
        let ready_since = self.ready_since();
        let earlier = self
            .next_ready()
            .and_then(|run| run.notes.definition.clone());
        let is_relabelled = self.state.labels.follow(earlier.as_deref(), &self.job);
        let busy_with = self.busy_with().map(|run| (run.id.clone(), run.state()));
        self.rank_runs();
        let (runs, unchanged) = self.runs.into_changed();
        Changes {
            next_run: self.state.expected_run(&self.job),
            at: self.moment.now,
            trusted_at: self.trusted_now,
            state: self.state,
            runs,
            unchanged,
            polls: matches!(self.gate, Gate::Asking),
            outputs: self.outputs,
            deadlines,
            withdrawn: self.withdrawn,
            occurrences,
            waits: self.waits,
            stops: self.stops,
            notices: self.notices,
            busy_with,
            wake_at,
            ready_since,
            relabelled: is_relabelled.then_some(self.job),
            earlier_definition: self.earlier_definition,
        }
    }

    fn wake_at(&self) -> Option<Timestamp> {
        let now = self.moment.now;
        if self.needs_another_look() {
            return Some(now);
        }
        let waits = self
            .runs
            .unfinished()
            .filter_map(attempts::not_before)
            .filter(|&at| at > now)
            .map(|at| gathered(at, self.state.unfinished()));
        waits
            .chain(self.schedule_deadline())
            .chain(self.pause_deadline())
            .chain(self.wait_deadline())
            .chain(self.check_deadline())
            .chain(self.wakeup_deadline())
            .chain(self.workflow_deadline())
            .min()
    }

    fn run_id(&self, number: i64) -> RunId {
        let job = self.name.clone();
        RunId { job, number }
    }

    /// Adds a run to the end of a lane.
    fn enqueue(&mut self, trigger: Trigger, scheduled_at: Timestamp, notes: RunNotes) -> &mut Run {
        let number = self.state.counters.next_number();
        let mut run = Run {
            notes,
            params: self.job.complete_params(None),
            ..Run::new(self.run_id(number), trigger, scheduled_at, Progress::Queued)
        };
        // An edit would reach only the head of a backfill's queue. Counting from the start
        // for each of its runs would hold up the pass.
        if trigger == Trigger::Backfill
            && (self.job.schedule.as_ref()).is_some_and(|it| it.kind() != Kind::Counting)
        {
            run.fix_dates(&self.job, &self.state);
        }
        self.open_deadline(&mut run);
        self.admit(run)
    }

    fn admit(&mut self, mut run: Run) -> &mut Run {
        self.hold_for_upstreams(&mut run);
        self.news.iter_mut().for_each(|it| it.note_queued(&run));
        self.state.counters.add_unfinished(1);
        self.runs.insert(run)
    }

    /// Gives an unfinished run its last state.
    fn close(&mut self, number: i64, progress: Progress) {
        let Some(mut run) = self.runs.take_unfinished(number) else {
            return;
        };
        self.state.counters.add_unfinished(-1);
        self.end_block(&run);
        self.news.iter_mut().for_each(|it| it.note_closed(number));
        run.progress = progress;
        run.notes = RunNotes::default();
        self.notices.push(match progress {
            Progress::Skipped(skip) => Notice::Skipped {
                id: run.id.clone(),
                first: run.scheduled_at,
                skip,
                continued: false,
            },
            _ => Notice::RunEnded {
                id: run.id.clone(),
                state: run.state(),
            },
        });
        self.runs.insert(run);
    }

    fn numbers(&self, wanted: impl Fn(&Run) -> bool) -> Vec<i64> {
        self.runs
            .unfinished()
            .filter(|run| wanted(run))
            .map(|run| run.id.number)
            .collect()
    }
}
