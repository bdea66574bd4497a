//! Beginning a workflow, with whatever an earlier go at the run has finished.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;

use crate::workflow::flow::{Flow, Queue, Tries};
use crate::{Outcome, Run, StepName, StepRecord, StepState, Workflow};

/// Rewrites the run's steps for `workflow`, and returns the tasks that are left of those that had begun.
///
/// A step keeps its work if it is of the same kind as before, and all that it needs has kept its success.
pub(super) fn lay_out(run: &mut Run, workflow: &Workflow, now: Timestamp) -> Flow {
    let wanted_again = outputs_wanted_again(run, workflow);
    let mut before: HashMap<StepName, StepRecord> = std::mem::take(&mut run.steps)
        .into_iter()
        .map(|step| (step.name.clone(), step))
        .collect();
    let mut succeeded = HashSet::new();
    let mut resumed = HashMap::new();
    for (index, step) in workflow.steps().iter().enumerate() {
        let fresh = StepRecord::new(step, run.attempts.len());
        let kept = before.remove(&step.name).filter(|old| {
            old.for_each == fresh.for_each
                && !wanted_again.contains(&old.name)
                && old.approval.is_some() == fresh.approval.is_some()
                && step.needs.iter().all(|need| succeeded.contains(need))
        });
        run.steps.push(match kept {
            Some(old) if old.state == StepState::Succeeded => {
                succeeded.insert(&step.name);
                StepRecord {
                    needs: fresh.needs,
                    ..old
                }
            }
            Some(mut old) if old.started_at.is_some() && old.tasks.total > 0 => {
                resumed.insert(&step.name, index);
                old.tasks.failed = 0;
                StepRecord {
                    state: StepState::Queued,
                    needs: fresh.needs,
                    ended_at: None,
                    error: None,
                    ..old
                }
            }
            _ => fresh,
        });
    }
    unfinished_tasks(run, &resumed, now)
}

/// The steps whose output was not kept, and is read by a step that has failed. Only a retry that
/// someone asked for runs them again.
fn outputs_wanted_again(run: &Run, workflow: &Workflow) -> HashSet<StepName> {
    let failed = run.steps.iter().filter(|it| it.state == StepState::Failed);
    let readers = Vec::from_iter(failed.filter_map(|step| workflow.step(&step.name)));
    let is_wanted = |source: &&StepRecord| readers.iter().any(|step| step.reads(&source.name));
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
