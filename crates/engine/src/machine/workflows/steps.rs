//! Working out each step's state, and the run's, from the tasks.

use jiff::Timestamp;

use super::readiness::{Readiness, readiness};
use crate::machine::restore::MAY_BE_DONE;
use crate::workflow::flow::{Flow, Halt, Queue};
use crate::workflow::graph::Graph;
use crate::{
    Job, Notice, Progress, RunId, RunIf, StepName, StepRecord, StepSkip, StepState, Workflow,
    WorkflowStep, later,
};

/// Brings the unsettled steps up to date, and those that follow from them. Each stands after its needs, so one look is enough.
pub(super) fn settle(
    run: &RunId,
    steps: &mut [StepRecord],
    flow: &mut Flow,
    job: &Job,
    now: Timestamp,
) -> Vec<Notice> {
    let mut notices = Vec::new();
    let Some(graph) = job.workflow().map(Workflow::graph) else {
        return notices;
    };
    let expired = flow.summary().deadlines().take_while(|&(at, _)| at <= now);
    flow.unsettle(Vec::from_iter(expired.map(|(_, index)| index)));
    while let Some(index) = flow.next_unsettled()
        && let Some(definition) = graph.steps.get(index)
        && let Some((earlier, [step, ..])) = steps.split_at_mut_checked(index)
    {
        let (before, links) = (step.state, &graph.links[index]);
        let halt = flow.halt_of(step);
        let begins = match before {
            StepState::Pending => leave_pending(step, graph, earlier, flow),
            _ => take_verdict(step, index, flow, now),
        };
        if begins {
            begin(step, graph, earlier, flow, now);
        }
        if let Some(queue) = flow.open.get(&index) {
            follow_tasks(step, queue, now);
            let limit = match halt {
                Some(_) => Some(0),
                None if queue.is_for_condition => Some(1),
                None => definition.max_parallel.map(Into::into),
            };
            flow.limit(index, limit);
        } else if step.state == StepState::Waiting {
            expire(step, definition, now);
        }
        if step.state == StepState::Failed && before != StepState::Failed {
            step.failure_allowed = definition.allow_failure;
        }
        let waits = step.state == StepState::Pending && graph.handles_failures;
        if let Some(halt) = halt.filter(|_| !waits) {
            stop(step, halt, job, now);
        }
        if step.state != before {
            notices.extend(news(run, step));
        }
        if step.state.is_finished() && flow.summary().state_of(index) != Some(step.state) {
            flow.unsettle(links.needed_by.iter().copied());
        }
        flow.follow(index, step);
    }
    notices
}

/// Skips a pending step, or says that it begins, once its needs decide.
fn leave_pending(
    step: &mut StepRecord,
    graph: &Graph,
    earlier: &[StepRecord],
    flow: &Flow,
) -> bool {
    let is_stopped = graph.handles_failures
        && match flow.halt_of(step) {
            // It begins only to fail, so that the run says where its time ran out.
            Some(Halt::TimedOut) => step.run_if == RunIf::Failed,
            halt => halt.is_some(),
        };
    match readiness(graph, earlier, flow.summary()) {
        Readiness::Waits => {}
        Readiness::Begins if !is_stopped => return true,
        Readiness::Begins | Readiness::RuledOut => step.state = StepState::Skipped,
        Readiness::Skipped(reason) => step.skip(reason),
    }
    false
}

/// Ends a step's wait for its `when`, if that is over, and says whether there is a verdict to act on.
fn take_verdict(step: &mut StepRecord, index: usize, flow: &mut Flow, now: Timestamp) -> bool {
    let has_asked = flow.open.get(&index).is_some_and(|it| it.is_for_condition);
    if !has_asked || (step.verdict().is_none() && step.error.is_none()) {
        return false;
    }
    flow.open.remove(&index);
    if step.error.is_some() {
        step.end(StepState::Failed, now);
    }
    step.error.is_none()
}

/// Begins the step that follows `earlier`: with its `when`, unless that has a verdict.
fn begin(
    step: &mut StepRecord,
    graph: &Graph,
    earlier: &[StepRecord],
    flow: &mut Flow,
    now: Timestamp,
) {
    let index = earlier.len();
    let (definition, links) = (&graph.steps[index], &graph.links[index]);
    let when = (definition.when.as_ref()).filter(|_| step.verdict().is_none());
    let reads = |it: &&StepName| when.map_or_else(|| definition.reads(it), |when| when.reads(it));
    let not_kept = flow.summary().not_kept();
    let not_kept = not_kept.filter(|&it| links.has_upstream(it));
    let lacking = not_kept.map(|it| &graph.steps[it].name).filter(reads).min();
    if step.verdict() == Some(false) {
        step.skip(StepSkip::When);
    } else if let Some(source) = lacking {
        let error = format!("it reads the output of step `{source}`, which was not kept");
        step.fail(error, now);
    } else if when.is_some() {
        step.state = StepState::Queued;
    } else {
        let items = links.for_each.and_then(|list| earlier[list].output_items);
        open(step, definition, items, now);
    }
    if step.state == StepState::Queued {
        let queue = flow.open.entry(index).or_default();
        (queue.since, queue.is_for_condition) = (now, when.is_some());
    }
}

/// What there is to tell of a step's new state, which no attempt shows.
fn news(run: &RunId, record: &StepRecord) -> Option<Notice> {
    let (run, step) = (run.clone(), record.name.clone());
    match record.error.clone() {
        Some(error) => Some(Notice::StepFailed { run, step, error }),
        None => {
            (record.state == StepState::Waiting).then_some(Notice::AwaitingApproval { run, step })
        }
    }
}

/// Begins a step whose needs are met. `items` is the length of the list that it iterates over.
fn open(step: &mut StepRecord, definition: &WorkflowStep, items: Option<u32>, now: Timestamp) {
    if let Some(approval) = &mut step.approval {
        approval.deadline = definition.timeout.map(|timeout| later(now, timeout));
        (step.state, step.started_at) = (StepState::Waiting, Some(now));
        return;
    }
    step.state = StepState::Queued;
    let Some(source) = &definition.for_each else {
        return;
    };
    let most = Workflow::MAX_ITEMS;
    let problem = match items {
        Some(count) if count <= most => {
            step.tasks.total = count;
            return;
        }
        Some(count) => format!("at most {most} items, and step `{source}` gave {count}"),
        None => format!("a JSON list, and the output of step `{source}` is not one"),
    };
    step.fail(format!("`for_each` expects {problem}"), now);
}

fn follow_tasks(step: &mut StepRecord, queue: &Queue, now: Timestamp) {
    let tasks = step.tasks;
    if queue.is_for_condition {
        step.state = match tasks.running {
            0 => StepState::Queued,
            _ => StepState::Running,
        };
    } else if tasks.succeeded == tasks.total {
        step.complete(now);
    } else if tasks.succeeded + tasks.failed == tasks.total {
        step.end(StepState::Failed, now);
    } else if tasks.running > 0 {
        step.state = StepState::Running;
    } else if queue.next_item < tasks.total
        || (queue.again.front()).is_none_or(|tries| tries.not_before.is_none())
    {
        step.state = StepState::Queued;
    } else {
        step.state = StepState::Retrying;
    }
}

fn expire(step: &mut StepRecord, definition: &WorkflowStep, now: Timestamp) {
    if let Some(timeout) = definition.timeout
        && step
            .approval_deadline()
            .is_some_and(|deadline| deadline <= now)
    {
        let error = format!("nobody approved it within {}", super::length(timeout));
        step.fail(error, now);
    }
}

/// Ends a step of a run that is stopping, once none of its tasks runs.
fn stop(step: &mut StepRecord, halt: Halt, job: &Job, now: Timestamp) {
    match (step.state, halt) {
        (state, _) if state.is_finished() || step.tasks.running > 0 => {}
        (StepState::Pending, _) => step.state = StepState::Skipped,
        (_, Halt::TimedOut) => step.fail(super::out_of_time(job), now),
        (_, Halt::Restored) => step.fail(MAY_BE_DONE.into(), now),
        (_, Halt::Cancelled | Halt::Removed) => step.end(StepState::Cancelled, now),
    }
}

/// How far a run with these steps has come.
pub(super) fn progress(steps: &[StepRecord], flow: &Flow) -> Progress {
    let summary = flow.summary();
    let any = |state| summary.any(state);
    let has_failed = || {
        flow.halt == Some(Halt::TimedOut)
            || (summary.faulty()).any(|index| steps[index].state == StepState::Failed)
    };
    if any(StepState::Running) || any(StepState::Queued) {
        Progress::Running
    } else if any(StepState::Waiting) {
        Progress::Waiting {
            deadline: flow.first_deadline(),
        }
    } else if let Some(retry_at) = summary.first_retry() {
        Progress::Retrying { retry_at }
    } else if summary.faulty().next().is_none() && !any(StepState::Pending) {
        Progress::Succeeded
    } else if flow.halt == Some(Halt::Cancelled) || !has_failed() {
        Progress::Cancelled
    } else {
        Progress::Failed
    }
}
