//! Working out each step's state, and the run's, from the tasks.

use jiff::Timestamp;

use crate::machine::restore::MAY_BE_DONE;
use crate::workflow::flow::{Flow, Halt, Queue};
use crate::workflow::graph::{Graph, Links};
use crate::workflow::summary::Summary;
use crate::{
    Job, Notice, Progress, RunId, StepName, StepRecord, StepState, Workflow, WorkflowStep, later,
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
        if before == StepState::Pending {
            match readiness(links, earlier, flow.summary()) {
                Readiness::Waits => {}
                Readiness::RuledOut => step.state = StepState::Skipped,
                Readiness::Begins => match lacking_input(graph, index, flow.summary()) {
                    Some(source) => step.fail(
                        format!("it reads the output of step `{source}`, which was not kept"),
                        now,
                    ),
                    None => {
                        let items = links.for_each.and_then(|list| earlier[list].output_items);
                        open(step, definition, items, now);
                    }
                },
            }
            if step.state == StepState::Queued {
                flow.open.entry(index).or_default().since = now;
            }
        }
        if let Some(queue) = flow.open.get(&index) {
            follow_tasks(step, queue, now);
        } else if step.state == StepState::Waiting {
            expire(step, definition, now);
        }
        if let Some(halt) = flow.halt {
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

/// What a pending step's needs mean for it.
enum Readiness {
    Waits,
    Begins,
    RuledOut,
}

fn readiness(links: &Links, earlier: &[StepRecord], summary: &Summary) -> Readiness {
    const RULING_OUT: [StepState; 3] =
        [StepState::Failed, StepState::Cancelled, StepState::Skipped];
    // The last of many needs is the likeliest not to have ended.
    let mut needs = links.needs.iter().rev().map(|&need| earlier[need].state);
    if RULING_OUT.iter().any(|&state| summary.any(state))
        && needs.clone().any(|state| RULING_OUT.contains(&state))
    {
        Readiness::RuledOut
    } else if needs.all(|state| state == StepState::Succeeded) {
        Readiness::Begins
    } else {
        Readiness::Waits
    }
}

/// A step whose output the one at `index` reads, though it was not kept.
fn lacking_input<'a>(graph: &'a Graph, index: usize, summary: &Summary) -> Option<&'a StepName> {
    let upstream = (summary.not_kept()).filter(|&it| graph.links[index].has_upstream(it));
    let sources = upstream.map(|source| &graph.steps[source].name);
    sources.filter(|it| graph.steps[index].reads(it)).min()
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
    if tasks.succeeded == tasks.total {
        if step.for_each.is_some() {
            step.output_items = Some(tasks.total);
        }
        step.started_at.get_or_insert(now);
        step.end(StepState::Succeeded, now);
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
    if any(StepState::Running) || any(StepState::Queued) {
        Progress::Running
    } else if any(StepState::Waiting) {
        Progress::Waiting {
            deadline: flow.first_deadline(),
        }
    } else if let Some(retry_at) = summary.first_retry() {
        Progress::Retrying { retry_at }
    } else if summary.count(StepState::Succeeded) == steps.len() {
        Progress::Succeeded
    } else if flow.halt == Some(Halt::Cancelled) || !any(StepState::Failed) {
        Progress::Cancelled
    } else {
        Progress::Failed
    }
}
