//! Which attempt may start, and starting it.

use std::cell::LazyCell;
use std::sync::Arc;

use jiff::Timestamp;

use super::workflows::next_task;
use super::{Machine, Moment};
use crate::assignment::Excerpt;

use crate::{
    Assignment, Attempt, AttemptId, Job, Lane, Overlap, PauseCause, Progress, Run, RunGroup, Task,
    Trigger,
};

impl Machine {
    /// If an attempt could start now, when it fell due.
    pub fn ready_since(&self) -> Option<Timestamp> {
        self.next_ready().map(|run| due_at(run, self.moment.now))
    }

    /// The definition of the run whose attempt is first in line, which says what a server needs.
    pub fn next_job(&self) -> &Job {
        let next = self.next_ready();
        next.map_or(&self.job, |run| self.definition_of(run))
    }

    /// Starts the attempt that is first in line, on `node`.
    pub fn start_next(&mut self, node: &str) -> Option<Assignment> {
        let run = self.next_ready()?;
        let (number, job) = (run.id.number, self.definition_of(run).clone());
        if job.workflow().is_some() {
            self.begin_workflow(number);
            return self.start_task(number, node);
        }
        let run = self.runs.dequeue(number)?;
        // The run was retried, and its job is a workflow no longer.
        run.steps.clear();
        Some(begin_attempt(
            run,
            job,
            None,
            node,
            self.moment,
            &self.state,
        ))
    }

    /// Records that an attempt which has just been started runs on another `node`.
    pub fn move_attempt(&mut self, id: &AttemptId, node: &str) {
        if self.is_running(id)
            && let Some(run) = self.runs.edit(id.run.number)
            && let Some(attempt) = run.edit_attempt(id.number as usize - 1)
        {
            attempt.node = node.into();
        }
    }

    /// Whether a run that is waiting has reached its time.
    pub(super) fn is_due(&self, run: &Run) -> bool {
        if run.notes.flow.is_some() {
            return next_task(run, self.retries_due_by(run)).is_some();
        }
        if self.is_held_retry(run) || run.notes.block.is_some() {
            return false;
        }
        matches!(run.progress, Progress::Queued | Progress::Retrying { .. })
            && not_before(run).is_none_or(|at| at <= self.moment.now)
    }

    /// The retries of `run` that may start are those due by this instant: none, during a pause.
    pub(super) fn retries_due_by(&self, run: &Run) -> Timestamp {
        if (self.holds_retries() && !run.was_asked_for()) || self.waits_in_paused_queue(run) {
            Timestamp::MIN
        } else {
            self.moment.now
        }
    }

    fn waits_in_paused_queue(&self, run: &Run) -> bool {
        self.is_queue_paused() && !run.notes.is_forced
    }

    pub(super) fn holds_retries(&self) -> bool {
        let is_paused = (self.state.pause()).is_some_and(|pause| pause.cause != PauseCause::TimeUp);
        is_paused || !self.job.enabled
    }

    fn is_held_retry(&self, run: &Run) -> bool {
        matches!(run.progress, Progress::Retrying { .. })
            && self.retries_due_by(run) == Timestamp::MIN
    }

    /// Whether a pause keeps a run from starting.
    pub(super) fn is_held_back(&self, run: &Run) -> bool {
        let waits_for_resume = match run.lane() {
            Some(Lane::Event) => true,
            Some(Lane::Backfill) => run.trigger == Trigger::Schedule,
            Some(Lane::Active) => run.notes.was_blocked && run.progress == Progress::Queued,
            _ => false,
        };
        self.is_held_retry(run)
            || (waits_for_resume && self.state.is_held(&self.job))
            || (run.progress == Progress::Queued && self.waits_in_paused_queue(run))
    }

    pub(super) fn next_ready(&self) -> Option<&Run> {
        let first = self.ready_runs().min_by_key(|run| run.place());
        first.filter(|run| !self.may_be_preceded(run))
    }

    /// The runs that could start an attempt now.
    pub(super) fn ready_runs(&self) -> impl Iterator<Item = &Run> {
        let allow = self.job.overlap == Overlap::Allow;
        // A manual run ignores a pause, and so must not wait for the retries that it holds.
        let under_way = move || {
            (self.runs.unfinished()).filter(|run| {
                run.is_under_way() && !self.is_held_retry(run) && !self.is_held_idle(run)
            })
        };
        let unloaded = move || {
            let is_held = |group: &RunGroup| {
                (group.is_held_by_pause() && self.holds_retries())
                    || (self.is_under_maintenance() && !group.is_running())
            };
            (self.runs.unloaded().groups())
                .filter(move |group| group.is_under_way() && !is_held(group))
        };
        // This is asked several times for each start, so a queue is looked through only once.
        let backfilling = LazyCell::new(move || {
            under_way().any(Run::is_backfill) || unloaded().any(RunGroup::is_backfill)
        });
        let running = !allow
            && (under_way().any(|run| run.progress == Progress::Running)
                || unloaded().any(RunGroup::is_running));
        let under_way = !allow && (under_way().next().is_some() || unloaded().next().is_some());
        let is_full = self.is_full();
        let is_over_limit = is_full && self.is_over_limit();
        let may_start = move |run: &Run| match run.lane() {
            _ if self.state.absence().is_some() || self.maintenance_holds(run) => false,
            _ if is_full && !run.holds_place() => false,
            _ if is_over_limit && self.is_overtaken(run) => false,
            _ if matches!(run.progress, Progress::Retrying { .. }) => allow || !running,
            _ if run.is_under_way() => allow || !self.is_overtaken(run),
            _ if self.is_held_back(run) || self.job.heartbeat().is_some() => false,
            // A long backfill would otherwise start all at once.
            Some(Lane::Backfill) if allow => !*backfilling,
            _ => allow || !under_way,
        };
        let runs = self.runs.unfinished();
        runs.filter(move |run| self.is_due(run) && may_start(run))
    }
}

/// Adds an attempt to a run.
pub(super) fn begin_attempt(
    run: &mut Run,
    job: Arc<Job>,
    task: Option<Task>,
    node: &str,
    moment: Moment,
    state: &crate::JobState,
) -> Assignment {
    // An edit may have added parameters since the run was made.
    run.params = job.complete_params(run.params.as_ref());
    let param_fault = run.param_fault(&job);
    if task.is_some() {
        run.fix_dates(&job, state);
    }
    let due_at = due_at(run, moment.now);
    run.progress = Progress::Running;
    run.attempts.push(Attempt {
        step: task.as_ref().map(|task| task.step.clone()),
        item: task.as_ref().and_then(|task| Some(task.item.as_ref()?.1)),
        is_condition: task.as_ref().is_some_and(|task| task.condition.is_some()),
        ..Attempt::new(moment.now, node)
    });
    Assignment {
        timeout: job.timeout,
        expiry: job.expiry(),
        log_bytes: job.keep.log_bytes,
        withheld: Arc::default(),
        referred: Arc::default(),
        notifier_files: Arc::default(),
        id: last_attempt(run),
        first_id: run.first_id.clone().unwrap_or_else(|| run.id.clone()),
        dates: run.dates_under(&job, state),
        trigger: run.trigger,
        params: run.params.clone(),
        param_fault,
        excerpt: Excerpt::Shared(job, None),
        scheduled_at: run.scheduled_at,
        due_at,
        is_in_crowd: false,
        seed: moment.seed,
        payload: run.payload.clone(),
        event: run.event.clone(),
        file: run.file.clone(),
        // Once a workflow's task has succeeded, the file is the workflow's to change.
        version: (run.notes.version.clone()).filter(|_| {
            run.steps.iter().all(|step| {
                step.approval.is_some() || (step.tasks.succeeded == 0 && !step.failure_allowed)
            })
        }),
        task: task.map(Arc::new),
    }
}

/// The instant that a waiting run waits for.
pub(super) fn not_before(run: &Run) -> Option<Timestamp> {
    match run.progress {
        Progress::Queued => run.notes.not_before,
        Progress::Retrying { retry_at } => Some(retry_at),
        _ => None,
    }
}

pub(super) fn due_at(run: &Run, now: Timestamp) -> Timestamp {
    let task = next_task(run, now).map(|(_, since)| since);
    task.or_else(|| not_before(run))
        .unwrap_or_else(|| run.due())
}

pub(super) fn last_attempt(run: &Run) -> AttemptId {
    AttemptId {
        run: run.id.clone(),
        number: u32::try_from(run.attempts.len()).unwrap_or(u32::MAX),
    }
}
