//! What follows when an attempt ends, whether it is a job's or a task's.

use jiff::Timestamp;
use tocsin_schedule::Cursor;

use super::Machine;
use super::attempts::last_attempt;
use crate::retry::Failure;
use crate::workflow::flow::{Halt, Tries};
use crate::{
    Attempt, AttemptId, Ending, Job, Notice, OnFailure, OnLost, Outcome, PauseCause, Progress,
    Retry, Run, RunId, RunIf, Success, later,
};

/// What has failed, which decides the retry policy and what that counts.
pub(super) enum Failed<'a> {
    /// An attempt of a job without steps.
    Attempt(&'a Ending),
    /// An attempt of a task, under its step's policy.
    Task(&'a Ending, &'a mut Tries),
    /// A workflow as a whole, which the job's policy resumes.
    Workflow,
}

impl Machine {
    /// Takes the report that an attempt is over. A second report of the same attempt changes nothing.
    pub fn attempt_ended(&mut self, id: &AttemptId, ending: &Ending) {
        self.end_attempt(id, ending, !self.state.is_removed());
    }

    /// Ends a run with an attempt that no process here made.
    pub(super) fn end_with(
        &mut self,
        number: i64,
        attempt: Attempt,
        ending: &Ending,
    ) -> Option<()> {
        let run = self.runs.edit(number)?;
        run.progress = Progress::Running;
        run.attempts.push(attempt);
        let id = last_attempt(run);
        self.end_attempt(&id, ending, false)
    }

    /// Records the end of a running attempt, and then retries it, or lets its run go on or end.
    pub(super) fn end_attempt(
        &mut self,
        id: &AttemptId,
        ending: &Ending,
        may_retry: bool,
    ) -> Option<()> {
        let (number, now) = (id.run.number, self.moment.now);
        let run = self.runs.get(number).filter(|_| self.is_running(id))?;
        let job = self.definition_of(run).clone();
        let run = self.runs.edit(number)?;
        run.notes.superseded |= ending.is_superseded;
        if ending.outcome != Outcome::Succeeded {
            run.fix_dates(&job, &self.state);
        }
        let position = id.number as usize - 1;
        let (mut tries, halt) = match &mut run.notes.flow {
            Some(flow) => {
                let tries = flow.running.remove(&id.number)?;
                let halt = flow.halt_of(run.steps.get(tries.step)?);
                (Some(tries), halt)
            }
            None => (None, run.notes.cancelling.then_some(Halt::Cancelled)),
        };
        let attempt = run.edit_attempt(position)?;
        attempt.end(ending, now);
        let ended_at = attempt.ended_at.unwrap_or(now);
        let is_condition = attempt.is_condition;

        let progress = match (ending.outcome, halt) {
            (Outcome::Succeeded, _) if tries.is_none() => run.progress_after(ending),
            (Outcome::Succeeded, _) => Progress::Succeeded,
            (Outcome::Cancelled, _)
            | (_, Some(Halt::Cancelled | Halt::TimedOut | Halt::Restored)) => Progress::Cancelled,
            _ if !may_retry => Progress::Failed,
            // An expression has no effects, and gives the same result each time.
            (Outcome::Lost, _) if is_condition => Progress::Retrying { retry_at: now },
            _ if is_condition => Progress::Failed,
            _ => {
                let failed = tries
                    .as_mut()
                    .map_or(Failed::Attempt(ending), |it| Failed::Task(ending, it));
                retry_time(&job, run, failed, now).map_or(Progress::Failed, |at| {
                    Progress::Retrying {
                        retry_at: at.max(later(now, ending.retry_after.unwrap_or_default())),
                    }
                })
            }
        };
        let retry_at = match progress {
            Progress::Retrying { retry_at } => Some(retry_at),
            _ => None,
        };
        let is_task = tries.is_some();
        let is_clean_up =
            (tries.as_ref()).is_some_and(|it| run.steps[it.step].run_if == RunIf::Always);
        if let Some(tries) = tries {
            self.outputs.extend(super::workflows::count_task(
                &job, run, position, tries, ending, progress,
            ));
        }
        self.notices.push(Notice::AttemptEnded {
            id: id.clone(),
            attempt: run.attempts[position].clone(),
            retry_at,
        });
        match (is_task, ending.outcome, halt) {
            (true, Outcome::Cancelled, None) if is_clean_up => self.abort_workflow(number),
            (true, Outcome::Cancelled, None) => self.stop_workflow(number, Halt::Cancelled),
            (true, ..) => self.settle(number)?,
            _ if retry_at.is_some() => run.progress = progress,
            _ => self.conclude(&id.run, progress, ended_at),
        }
        Some(())
    }

    /// Ends a run whose last attempt ended `at`.
    pub(super) fn conclude(&mut self, id: &RunId, progress: Progress, at: Timestamp) {
        if self.conclude_superseded(id, progress) {
            return;
        }
        let number = id.number;
        self.close(number, progress);
        match progress {
            Progress::Succeeded => self.state.counters.succeed(Success { number, at }),
            Progress::Failed => self.count_failure(id),
            _ => {}
        }
    }

    fn count_failure(&mut self, id: &RunId) {
        self.state.counters.fail();
        if self.job.on_failure == OnFailure::Pause
            && self
                .state
                .status
                .pause(self.moment.now, PauseCause::Failure)
        {
            self.notices.push(Notice::Paused { by: id.clone() });
        }
    }
}

/// Counts a failure, and says when to try again, if ever.
pub(super) fn retry_time(
    job: &Job,
    run: &mut Run,
    failed: Failed<'_>,
    now: Timestamp,
) -> Option<Timestamp> {
    let is_forgiven = |outcome| job.on_lost == OnLost::Rerun && outcome == Some(Outcome::Lost);
    if let Failed::Attempt(ending) | Failed::Task(ending, _) = &failed {
        if ending.is_undelivered || is_forgiven(Some(ending.outcome)) {
            return Some(now);
        } else if ending.forbids_retry() {
            return None;
        }
    }
    let mut first = run.first_counted_attempt().map(|it| it.started_at);
    let notes = &mut run.notes;
    let (policy, count, cursor): (&Option<Retry>, u32, &mut Option<Cursor>) = match failed {
        Failed::Attempt(_) => {
            let attempts = run.attempts.get(notes.earlier_attempts..)?.iter();
            let count = attempts
                .filter(|it| !it.is_undelivered && !is_forgiven(it.outcome))
                .count();
            (
                &job.retry,
                count.try_into().unwrap_or(u32::MAX),
                &mut notes.retry_cursor,
            )
        }
        Failed::Task(_, tries) => {
            (tries.failures, first) = (tries.failures + 1, tries.first_started_at);
            let step = job.workflow()?.steps().get(tries.step)?;
            (&step.retry, tries.failures, &mut tries.retry_cursor)
        }
        Failed::Workflow => {
            let count = notes.failed_rounds.unwrap_or(0).saturating_add(1);
            notes.failed_rounds = Some(count);
            (&job.retry, count, &mut notes.retry_cursor)
        }
    };
    let failure = Failure {
        now,
        count,
        first_started_at: first.unwrap_or(now),
        occurrence: notes.occurrence,
    };
    policy.as_ref()?.next(&failure, cursor)
}
