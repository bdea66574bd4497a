//! Beginning a workflow, with whatever an earlier go at the run has finished.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;

use crate::workflow::flow::{Flow, Queue, Tries};
use crate::{
    Outcome, Run, RunIf, StepName, StepRecord, StepSkip, StepState, Workflow, WorkflowStep,
};

/// Rewrites the run's steps for `workflow`, and returns the tasks that are left of those that had begun.
///
/// A step keeps its work if it is of the same kind as before, and all that it needs is still done.
pub(super) fn lay_out(run: &mut Run, workflow: &Workflow, now: Timestamp) -> Flow {
    let wanted_again = outputs_wanted_again(run, workflow);
    let from = run.notes.again_from.take();
    let mut before: HashMap<StepName, StepRecord> = std::mem::take(&mut run.steps)
        .into_iter()
        .map(|step| (step.name.clone(), step))
        .collect();
    let clean_ups = clean_ups_to_repeat(&before, workflow);
    let mut done = HashSet::new();
    let mut resumed = HashMap::new();
    for (index, step) in workflow.steps().iter().enumerate() {
        let mut fresh = StepRecord::new(step, run.attempts.len());
        let old = before.remove(&step.name);
        if let Some(old) = &old {
            let is_redone = old.tasks.succeeded > 0 && !wanted_again.contains(&old.name);
            fresh.reruns = old.reruns + u32::from(is_redone);
        }
        let kept = old.filter(|old| {
            old.for_each == fresh.for_each
                && !wanted_again.contains(&old.name)
                && from.as_deref() != Some(&old.name)
                && old.approval.is_some() == fresh.approval.is_some()
                && step.needs.iter().all(|need| done.contains(need))
        });
        let (needs, run_if) = (fresh.needs.clone(), fresh.run_if);
        run.steps.push(match kept {
            Some(old) if old.is_done() && clean_ups.contains(&index) => with_verdict(fresh, old),
            Some(old) if stays_done(&old, step, &fresh) => {
                done.insert(&step.name);
                StepRecord {
                    needs,
                    run_if,
                    ..old
                }
            }
            Some(mut old) if resumes(&old, &fresh) => {
                resumed.insert(&step.name, index);
                old.tasks.failed = 0;
                StepRecord {
                    state: StepState::Queued,
                    needs,
                    run_if,
                    ended_at: None,
                    error: None,
                    failure_allowed: false,
                    ..old
                }
            }
            Some(old) => with_verdict(fresh, old),
            None => fresh,
        });
    }
    unfinished_tasks(run, &resumed, now)
}

fn has_same_when(old: &StepRecord, fresh: &StepRecord) -> bool {
    old.when.as_ref().map(|it| &it.expression) == fresh.when.as_ref().map(|it| &it.expression)
}

/// Whether a step goes on with its tasks. An edited condition decides anew, unless that would repeat an item.
fn resumes(old: &StepRecord, fresh: &StepRecord) -> bool {
    let has_same_conditions = has_same_when(old, fresh) && old.run_if == fresh.run_if;
    old.started_at.is_some()
        && old.tasks.total > 0
        && (has_same_conditions || old.tasks.succeeded > 0)
}

/// Whether a step was done, and no edit has taken away the reason.
fn stays_done(old: &StepRecord, step: &WorkflowStep, fresh: &StepRecord) -> bool {
    match old.skip_reason {
        Some(StepSkip::ExitCode) => true,
        Some(_) => {
            has_same_when(old, fresh) && (&old.needs, old.run_if) == (&step.needs, step.run_if)
        }
        None => old.state == StepState::Succeeded || (old.failure_allowed && step.allow_failure),
    }
}

/// A verdict holds for as long as its expression and the steps before it stay as they were.
fn with_verdict(mut fresh: StepRecord, old: StepRecord) -> StepRecord {
    if has_same_when(&old, &fresh) {
        fresh.when = old.when;
    }
    fresh
}

/// The `always` steps, but for those whose repeat would cost an ordinary step after them its work.
fn clean_ups_to_repeat(
    before: &HashMap<StepName, StepRecord>,
    workflow: &Workflow,
) -> HashSet<usize> {
    let graph = workflow.graph();
    let (mut free, mut clean_ups) = (HashSet::new(), HashSet::new());
    let steps = graph.steps.iter().enumerate().rev();
    for (index, step) in steps.filter(|_| graph.has_clean_up) {
        let is_clean_up = step.run_if == RunIf::Always;
        let has_begun = (before.get(&step.name)).is_some_and(|it| it.started_at.is_some());
        let mut later = graph.links[index].needed_by.iter();
        if (is_clean_up || !has_begun) && later.all(|it| free.contains(it)) {
            free.insert(index);
            clean_ups.extend(is_clean_up.then_some(index));
        }
    }
    clean_ups
}

/// The steps whose output was not kept, and is read by a step that has failed. Only a retry that
/// someone asked for runs them again.
fn outputs_wanted_again(run: &Run, workflow: &Workflow) -> HashSet<StepName> {
    let failed = run
        .steps
        .iter()
        .filter(|it| it.state == StepState::Failed && !it.failure_allowed);
    let readers = Vec::from_iter(failed.filter_map(|step| workflow.step(&step.name)));
    let reads = |step: &WorkflowStep, source: &StepName| {
        let when = step.when.as_ref();
        step.reads(source)
            || (workflow.is_upstream(source, &step.name) && when.is_some_and(|it| it.reads(source)))
    };
    let is_wanted = |source: &&StepRecord| readers.iter().any(|step| reads(step, &source.name));
    (run.steps.iter())
        .filter(|step| step.output_not_kept.is_some() && run.notes.failed_rounds.is_none())
        .filter(is_wanted)
        .map(|step| step.name.clone())
        .collect()
}

fn unfinished_tasks(run: &Run, resumed: &HashMap<&StepName, usize>, now: Timestamp) -> Flow {
    let queue = Queue {
        since: now,
        ..Queue::default()
    };
    let mut flow = Flow::default();
    flow.open = resumed.values().map(|&it| (it, queue.clone())).collect();
    let mut made: BTreeMap<(usize, u32), u32> = BTreeMap::new();
    for (position, attempt) in run.attempts.iter().enumerate() {
        if let Some(&step) = attempt.step.as_ref().and_then(|name| resumed.get(name))
            && position >= run.steps[step].earlier_attempts
            && let Some(queue) = flow.open.get_mut(&step)
        {
            let item = attempt.item.unwrap_or(0);
            queue.next_item = queue.next_item.max(item + 1);
            if attempt.outcome == Some(Outcome::Succeeded) {
                made.remove(&(step, item));
            } else {
                *made.entry((step, item)).or_default() += 1;
            }
        }
    }
    for ((step, item), made) in made {
        flow.put_back(Tries {
            step,
            item,
            made,
            ..Tries::default()
        });
    }
    flow
}
