//! What follows from a task's result that arrives after its attempt was marked lost.

use super::tasks::keep_output;
use crate::workflow::flow::Queue;
use crate::{AttemptId, Ending, Lane, Machine, Outcome, Progress, Run, RunNotes, StepState};

impl Machine {
    /// The attempt's record has been amended, and its run is whole.
    pub(in crate::machine) fn amend_task(
        &mut self,
        id: &AttemptId,
        ending: &Ending,
        forbids_retry: bool,
    ) -> Option<()> {
        let (number, position) = (id.run.number, id.number as usize - 1);
        let now = self.moment.now;
        let run = self.runs.edit_any(number)?;
        let (attempt, later) = run.attempts[position..].split_first_mut()?;
        let index = (run.steps.iter()).position(|it| Some(&it.name) == attempt.step.as_ref())?;
        let step = &mut run.steps[index];
        let is_superseded = position < step.earlier_attempts
            || (later.iter()).any(|it| it.step == attempt.step && it.item == attempt.item);
        let succeeded = ending.outcome == Outcome::Succeeded;
        if is_superseded || !(succeeded || forbids_retry) {
            return None;
        }

        let item = attempt.item.unwrap_or(0);
        let was_waiting = run.notes.flow.as_mut().is_some_and(|flow| {
            flow.touch(index);
            flow.withdraw(index, item).is_some()
        });
        if !succeeded {
            step.tasks.failed += u32::from(was_waiting);
            run.notes.forbids_retry = true;
            if run.notes.flow.is_none() && matches!(run.progress, Progress::Retrying { .. }) {
                self.conclude(&id.run, Progress::Failed, now);
            }
            return self.settle(number);
        }

        step.tasks.failed = step.tasks.failed.saturating_sub(u32::from(!was_waiting));
        step.tasks.succeeded += 1;
        let output = keep_output(&id.run, step, attempt, ending);
        if step.state == StepState::Failed && step.tasks.succeeded == step.tasks.total {
            reopen(run, index, now);
        }
        let goes_on = run.progress == Progress::Failed && run.failed_step().is_none();
        self.outputs.extend(output);
        if goes_on {
            self.queue_again(number);
        }
        self.settle(number)
    }

    /// Queues a run that has failed, for the steps that its failure had ruled out.
    fn queue_again(&mut self, number: i64) -> Option<()> {
        let run = self.runs.take_finished(number)?;
        let notes = RunNotes {
            lane: Lane::Manual,
            earlier_attempts: run.attempts.len(),
            failed_rounds: Some(0),
            ..RunNotes::default()
        };
        self.admit(Run {
            progress: Progress::Queued,
            notes,
            ..run
        });
        Some(())
    }
}

/// Takes back the failure of a step whose tasks have all succeeded after all.
fn reopen(run: &mut Run, index: usize, now: jiff::Timestamp) {
    let step = &mut run.steps[index];
    step.error = None;
    let Some(flow) = &mut run.notes.flow else {
        step.output_items = (step.for_each.as_ref())
            .map(|_| step.tasks.total)
            .or(step.output_items);
        return step.end(StepState::Succeeded, now);
    };
    step.state = StepState::Queued;
    let queue = Queue {
        next_item: step.tasks.total,
        ..Queue::default()
    };
    flow.open.insert(index, queue);
    // Those that another failure rules out are skipped again.
    for (index, step) in run.steps.iter_mut().enumerate() {
        if step.state == StepState::Skipped {
            step.state = StepState::Pending;
            flow.follow(index, step);
            flow.touch(index);
        }
    }
}
