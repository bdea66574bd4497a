//! What follows from a task's result that arrives after its attempt was marked lost.

use std::collections::HashSet;

use super::tasks::keep_output;
use crate::workflow::flow::Queue;
use crate::{
    AttemptId, Ending, Lane, Machine, Outcome, Progress, Run, RunNotes, StepRecord, StepState,
};

const TOO_LATE: &str = "its success became known after later steps had acted on its failure";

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
        step.tasks.skipped += u32::from(ending.is_skip);
        let output = keep_output(&id.run, step, attempt, ending);
        if step.state == StepState::Failed && step.tasks.succeeded == step.tasks.total {
            // Once the run has failed, it begins again with all that must follow.
            let can_begin_again = !step.failure_allowed && run.notes.flow.is_none();
            match can_begin_again || !is_acted_on(&run.steps[index..]) {
                true => reopen(run, index, now),
                false => run.steps[index].error = Some(TOO_LATE.into()),
            }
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

/// Whether a step that follows from the first of `steps` has begun, or has been decided by a condition.
fn is_acted_on(steps: &[StepRecord]) -> bool {
    let mut reached: HashSet<_> = steps.iter().take(1).map(|step| &step.name).collect();
    steps.iter().skip(1).any(|step| {
        let follows = step.needs.iter().any(|need| reached.contains(need));
        reached.extend(follows.then_some(&step.name));
        follows
            && (step.is_done() || !matches!(step.state, StepState::Pending | StepState::Skipped))
    })
}

/// Takes back the failure of a step whose tasks have all succeeded after all.
fn reopen(run: &mut Run, index: usize, now: jiff::Timestamp) {
    let step = &mut run.steps[index];
    (step.error, step.failure_allowed) = (None, false);
    let Some(flow) = &mut run.notes.flow else {
        return step.complete(now);
    };
    step.state = StepState::Queued;
    let queue = Queue {
        next_item: step.tasks.total,
        ..Queue::default()
    };
    flow.open.insert(index, queue);
    // Those that another failure rules out are skipped again.
    for (index, step) in run.steps.iter_mut().enumerate() {
        if step.state == StepState::Skipped && !step.is_done() {
            step.state = StepState::Pending;
            flow.follow(index, step);
            flow.touch(index);
        }
    }
}
