//! Runs that are graphs of steps: beginning, stopping and ending them.
//!
//! A run has a [`Flow`](crate::workflow::flow::Flow) from its beginning until its steps have
//! finished. Before that, and while it waits for the job's own retry, it is like any other run.

mod approvals;
mod late;
mod readiness;
mod resume;
mod steps;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

pub(super) use self::tasks::{count_task, next_task};
use super::Machine;
use super::endings::{Failed, retry_time};
use super::groups::gathered;
use crate::workflow::flow::Halt;
use crate::{AttemptId, Ending, Job, Overlap, Progress, Run, later};

impl Machine {
    /// The definition that a run follows.
    pub(super) fn definition_of<'a>(&'a self, run: &'a Run) -> &'a Arc<Job> {
        run.notes.definition.as_ref().unwrap_or(&self.job)
    }

    /// Begins a run, if it is a workflow that has not begun.
    pub(super) fn begin_workflow(&mut self, number: i64) -> Option<()> {
        let now = self.moment.now;
        let run = self.runs.get(number).filter(|it| it.notes.flow.is_none())?;
        let job = self.definition_of(run).clone();
        let workflow = job.workflow()?;
        let run = self.runs.dequeue(number)?;
        let due_at = super::attempts::due_at(run, now);
        let mut flow = resume::lay_out(run, workflow, now);
        flow.deadline = job.timeout.map(|timeout| later(now, timeout));
        flow.summarise(&run.steps);
        flow.unsettle(0..run.steps.len());
        let notices = steps::settle(&run.id, &mut run.steps, &mut flow, &job, now);
        self.notices.extend(notices);
        for queue in flow.open.values_mut() {
            queue.since = due_at;
        }
        flow.summarise(&run.steps);
        run.notes.flow = Some(Box::new(flow));
        run.progress = Progress::Running;
        self.settle(number)
    }

    /// A run that may begin, and may have something to do that takes no slot.
    fn next_to_begin(&self) -> Option<i64> {
        let needs_no_slot = |run: &&Run| {
            let workflow = self.definition_of(run).workflow();
            run.notes.flow.is_none()
                && workflow
                    .is_some_and(|it| !run.steps.is_empty() || it.graph().begins_with_approval)
        };
        // Unless runs may overlap, none may pass another that waits for a slot.
        let allow = self.job.overlap == Overlap::Allow;
        let ready = self.ready_runs().filter(|run| match self.job.max_running {
            // Nor may it take the place of one.
            Some(_) => !run.holds_place(),
            None => !allow || needs_no_slot(run),
        });
        let first = ready.min_by_key(|run| run.place());
        let first = first.filter(|run| needs_no_slot(run) && !self.may_be_preceded(run));
        first.map(|run| run.id.number)
    }

    /// Begins the runs that need no slot to do so. Others begin with their first task.
    pub(super) fn begin_workflows(&mut self) {
        while let Some(number) = self.next_to_begin() {
            self.begin_workflow(number);
            // A run that failed at once, and is to be retried at once, must let the pass end.
            if (self.runs.get(number)).is_some_and(|run| run.notes.flow.is_none()) {
                break;
            }
        }
    }

    /// Handles the timeouts of runs and approvals.
    pub(super) fn expire_workflows(&mut self) {
        let now = self.moment.now;
        for number in self.numbers(|run| {
            deadline(run).is_some_and(|at| at <= now) || self.has_timeout_to_resume(run)
        }) {
            self.settle(number);
        }
    }

    /// When a workflow next needs a pass, if no task ends first.
    pub(super) fn workflow_deadline(&self) -> Option<Timestamp> {
        let now = self.moment.now;
        let retries = self.runs.unfinished().filter_map(|run| {
            let at = run.notes.flow.as_ref()?.summary().retry_after(now)?;
            Some(gathered(at, run.attempts.len()))
        });
        let timeouts = self.runs.unfinished().filter_map(deadline);
        let begins = self.next_to_begin().map(|_| now);
        retries.chain(timeouts).chain(begins).min()
    }

    /// Stops a run that has begun, but for its `always` steps, and ends it when no task is left.
    pub(super) fn stop_workflow(&mut self, number: i64, halt: Halt) {
        self.halt(number, halt, halt != Halt::Removed);
        self.settle(number);
    }

    /// Cancels a run that has begun, with its `always` steps.
    pub(super) fn abort_workflow(&mut self, number: i64) {
        self.halt(number, Halt::Cancelled, false);
        self.settle(number);
    }

    /// Fails a run that has begun, unless it only waits: for approval, or for a time still to come.
    pub(super) fn give_up_workflow(&mut self, number: i64, ending: &Ending) -> Option<()> {
        let run = self.runs.edit(number)?;
        let has_task_due = next_task(run, self.moment.now).is_some();
        let flow = run.notes.flow.as_mut()?;
        // Its timeout would let the job's retry policy resume it.
        let is_overdue = (flow.first_deadline()).is_some_and(|at| at <= self.moment.now);
        if flow.running.is_empty() && !has_task_due && !is_overdue {
            return None;
        }
        flow.halt.get_or_insert(Halt::Restored);
        flow.cleans_up = false;
        flow.unsettle(0..run.steps.len());
        (flow.deadline, run.notes.forbids_retry) = (None, true);
        let (run, running) = (run.id.clone(), Vec::from_iter(flow.running.keys().copied()));
        for number in running {
            let run = run.clone();
            self.end_attempt(&AttemptId { run, number }, ending, !self.state.is_removed());
        }
        self.settle(number)
    }

    fn halt(&mut self, number: i64, halt: Halt, cleans_up: bool) -> Option<()> {
        let run = self.runs.get(number)?;
        // A run whose file was replaced before it began has left nothing behind.
        let cleans_up = cleans_up
            && self.definition_of(run).workflow()?.graph().has_clean_up
            && (!run.notes.superseded || run.has_begun_work());
        let run = self.runs.edit(number)?;
        let flow = run.notes.flow.as_mut()?;
        if halt == Halt::Removed && !flow.goes_on() {
            return None;
        }
        flow.cleans_up = cleans_up && flow.goes_on();
        flow.halt = flow.halt.filter(|_| halt == Halt::Removed).or(Some(halt));
        flow.unsettle(0..run.steps.len());
        if halt != Halt::Removed {
            flow.deadline = None;
            run.notes.cancelling = true;
            let running = flow.running.iter();
            let running = running.filter(|(_, it)| flow.halt_of(&run.steps[it.step]).is_some());
            let running = running.map(|(&number, _)| AttemptId {
                run: run.id.clone(),
                number,
            });
            self.stops.extend(running);
        }
        Some(())
    }

    /// Draws the consequences of whatever has happened to a run's tasks, and of the time.
    pub(super) fn settle(&mut self, number: i64) -> Option<()> {
        self.excuse_timeout(number);
        let now = self.moment.now;
        let run = self.runs.get(number)?;
        let job = self.definition_of(run).clone();
        if run
            .notes
            .flow
            .as_ref()?
            .deadline
            .is_some_and(|at| at <= now)
        {
            self.halt(number, Halt::TimedOut, true);
        }
        let run = self.runs.edit(number)?;
        let flow = run.notes.flow.as_mut()?;
        let notices = steps::settle(&run.id, &mut run.steps, flow, &job, now);
        self.notices.extend(notices);
        let progress = steps::progress(&run.steps, flow);
        if !matches!(
            progress,
            Progress::Succeeded | Progress::Failed | Progress::Cancelled
        ) {
            run.progress = progress;
        } else if progress == Progress::Failed
            && !run.notes.forbids_retry
            && !self.state.is_removed()
            && let Some(retry_at) = retry_time(&job, run, Failed::Workflow, now)
        {
            run.progress = Progress::Retrying { retry_at };
            (run.notes.flow, run.notes.cancelling) = (None, false);
        } else {
            let id = run.id.clone();
            self.conclude(&id, progress, now);
        }
        Some(())
    }
}

/// When the run, or one of its approvals, first runs out of time.
pub(super) fn deadline(run: &Run) -> Option<Timestamp> {
    run.notes.flow.as_ref()?.first_deadline()
}

fn length(duration: Duration) -> String {
    let duration = SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX);
    format!("{duration:#}")
}

fn out_of_time(job: &Job) -> String {
    let timeout = length(job.timeout.unwrap_or_default());
    format!("the run took longer than the job's timeout of {timeout}")
}
