//! What an operator may ask of a job and its runs.

use std::sync::Arc;

use jiff::Timestamp;
use tocsin_schedule::Occurrence;

use super::Machine;
use super::attempts::last_attempt;
use crate::workflow::flow::Halt;
use crate::{
    Acknowledgement, Event, JobName, Lane, Overlap, PauseCause, Progress, Run, RunId, RunNotes,
    RunState, StepName, StepState, Trigger,
};

/// Why a request about a run was turned down. It has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The machine has no such run.
    #[error("there is no run {0}")]
    UnknownRun(RunId),
    /// Only an unfinished run can be cancelled.
    #[error("run {0} has already finished: its state is {1}")]
    AlreadyFinished(RunId, RunState),
    /// Only a failed or cancelled run can be retried.
    #[error(
        "only a failed or cancelled run can be retried, and the state of {0} is {1}; trigger or backfill the job instead"
    )]
    NotRetryable(RunId, RunState),
    /// A workflow that has succeeded runs again only from a step that is named.
    #[error(
        "run {0} has succeeded; to run a step and all after it again, name it: `tocsin retry {0} --from STEP`"
    )]
    NoStepNamed(RunId),
    /// A run that has not finished needs no retry.
    #[error("run {0} has not finished: it is {1}. Let it end, or cancel it first")]
    Unfinished(RunId, RunState),
    /// Only a job that runs elsewhere takes reports.
    #[error(
        "job {0} takes no heartbeats, because it has an action; expected a job with `heartbeat`"
    )]
    NoHeartbeat(JobName),
    /// No step of the run waits for approval.
    #[error("no step of run {0} is waiting for approval")]
    NothingToApprove(RunId),
    /// The run has no step of this name.
    #[error("run {0} has no step `{1}`")]
    UnknownStep(RunId, StepName),
    /// The step is no approval, or not one that waits.
    #[error("step `{1}` of run {0} is not waiting for approval: its state is {2}")]
    NotWaiting(RunId, StepName, StepState),
    /// These steps all wait, and none was named.
    #[error("several steps of run {} are waiting for approval; name one of {}", .0, listed(.1))]
    SeveralWaiting(RunId, Vec<StepName>),
    /// An approval's value has this many bytes.
    #[error("the value has {0} bytes; expected at most 1 MiB")]
    OutputTooLarge(usize),
}

fn listed(names: &[StepName]) -> String {
    let names: Vec<&str> = names.iter().map(StepName::as_str).collect();
    names.join(", ")
}

impl Machine {
    /// Adds a run, now or `at` a later time. It ignores a pause, and queues where an occurrence would be skipped.
    pub fn trigger(&mut self, at: Option<Timestamp>, payload: Option<serde_json::Value>) -> RunId {
        let now = self.moment.now;
        let not_before = at.filter(|&at| at > now);
        if not_before.is_none() && self.job.overlap == Overlap::Replace {
            self.make_way();
        }
        let notes = RunNotes {
            lane: Lane::Manual,
            not_before,
            occurrence: self.window_at(not_before.unwrap_or(now)),
            ..RunNotes::default()
        };
        let run = self.enqueue(Trigger::Manual, not_before.unwrap_or(now), notes);
        run.payload = payload.map(Arc::new);
        run.id.clone()
    }

    /// Adds a run for an event. It waits through a pause and behind a busy job, and no overlap policy drops it.
    pub fn event(&mut self, event: Event) -> RunId {
        let notes = RunNotes {
            lane: Lane::Event,
            ..RunNotes::default()
        };
        let run = self.enqueue(Trigger::Event, self.moment.now, notes);
        run.file.clone_from(&event.file);
        run.event = Some(Arc::new(event));
        run.id.clone()
    }

    /// Adds a run for a past occurrence, without moving the cursor. Such runs go one at a time, oldest first.
    pub fn backfill(&mut self, occurrence: Occurrence) -> RunId {
        let now = self.moment.now;
        let notes = RunNotes {
            lane: Lane::Backfill,
            occurrence: Some(occurrence),
            ..RunNotes::default()
        };
        let run = self.enqueue(Trigger::Backfill, occurrence.start, notes);
        run.due_at = Some(now);
        run.id.clone()
    }

    /// Cancels a run. One that is running is cancelled once its attempt has stopped.
    ///
    /// A workflow still runs its `always` steps, unless it has been cancelled before.
    pub fn cancel(&mut self, id: &RunId) -> Result<(), Refusal> {
        let state = self.state_of(id)?;
        if state.is_finished() {
            return Err(Refusal::AlreadyFinished(id.clone(), state));
        }
        let flow = self.run(id.number).and_then(|run| run.notes.flow.as_ref());
        match flow.and_then(|flow| flow.halt) {
            Some(Halt::Cancelled) => {
                if let Some(run) = self.runs.edit(id.number) {
                    run.cancelled_twice = true;
                }
                self.abort_workflow(id.number);
            }
            _ => self.cancel_live(id.number),
        }
        Ok(())
    }

    pub(super) fn cancel_live(&mut self, number: i64) {
        match self.runs.edit(number) {
            Some(run) if run.notes.flow.is_some() => self.stop_workflow(number, Halt::Cancelled),
            Some(run) if run.progress == Progress::Running => {
                run.notes.cancelling = true;
                self.stops.push(last_attempt(run));
            }
            _ => self.close(number, Progress::Cancelled),
        }
    }

    /// Queues a failed or cancelled run again, with the job's present definition and a fresh retry policy.
    ///
    /// A workflow keeps the steps and items that succeeded.
    pub fn retry(&mut self, id: &RunId) -> Result<(), Refusal> {
        self.retry_from(id, None)
    }

    /// Does [`retry`](Self::retry), and runs `from` and all after it again, even in a run that succeeded.
    pub fn retry_from(&mut self, id: &RunId, from: Option<&StepName>) -> Result<(), Refusal> {
        let state = self.state_of(id)?;
        if !state.is_finished() {
            return Err(Refusal::Unfinished(id.clone(), state));
        }
        if let Some(name) = from
            && self.job.workflow().and_then(|it| it.step(name)).is_none()
        {
            return Err(Refusal::UnknownStep(id.clone(), name.clone()));
        }
        let is_rerun = state == RunState::Succeeded && self.job.workflow().is_some();
        if is_rerun && from.is_none() {
            return Err(Refusal::NoStepNamed(id.clone()));
        }
        if !is_rerun && !self.run(id.number).is_some_and(Run::can_be_retried) {
            return Err(Refusal::NotRetryable(id.clone(), state));
        }
        if let Some(run) = self.runs.take_finished(id.number) {
            let notes = RunNotes {
                lane: Lane::Manual,
                not_before: Some(self.moment.now),
                occurrence: self.window_at(self.moment.now),
                earlier_attempts: run.attempts.len(),
                again_from: from.cloned().map(Box::new),
                ..RunNotes::default()
            };
            self.admit(Run {
                progress: Progress::Queued,
                notes,
                acknowledged: None,
                cancelled_twice: false,
                ..run
            });
        }
        Ok(())
    }

    /// Notes on a run that has failed or was cancelled that it needs no more attention.
    pub fn acknowledge(&mut self, number: i64, word: &Acknowledgement) {
        if self.run(number).is_some_and(Run::can_be_retried)
            && let Some(run) = self.runs.edit_any(number)
        {
            run.acknowledged = Some(Box::new(word.clone()));
        }
    }

    /// Skips every occurrence from now on, and holds the retries of all but manual runs.
    pub fn pause(&mut self) {
        self.pause_for(PauseCause::Operator);
    }

    /// Does [`pause`](Self::pause) for some other cause than that someone asked.
    pub fn pause_for(&mut self, cause: PauseCause) {
        self.tick();
        self.state.status.pause(self.moment.now, cause);
    }

    /// Ends a pause. The time spent paused is not caught up.
    pub fn resume(&mut self) {
        self.tick();
        self.state.status.resume();
    }

    /// What bounds the retry schedule of a run that someone asks for at `at`, if the schedule has windows:
    /// the one that is open, or else one that has closed.
    fn window_at(&self, at: Timestamp) -> Option<Occurrence> {
        let next = self
            .job
            .schedule
            .as_ref()?
            .next_after(at)
            .filter(|next| !next.is_point())?;
        Some(if next.is_open_at(at) {
            next
        } else {
            Occurrence {
                start: Timestamp::MIN,
                end: Some(at),
            }
        })
    }

    pub(super) fn state_of(&self, id: &RunId) -> Result<RunState, Refusal> {
        self.run(id.number)
            .map(Run::state)
            .ok_or_else(|| Refusal::UnknownRun(id.clone()))
    }
}
