//! Starting a workflow's tasks, and taking the reports of their ends.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::assignment::Excerpt;
use crate::machine::attempts::begin_attempt;

use crate::workflow::flow::{Halt, Tries};
use crate::{
    Assignment, Attempt, Ending, Input, Job, Machine, Outcome, Progress, Run, RunId, RunIf,
    StepRecord, Task, TaskOutput, Work, Workflow,
};

/// The step of the task that is first in line, and when that fell due.
pub(in crate::machine) fn next_task(run: &Run, now: Timestamp) -> Option<(usize, Timestamp)> {
    let flow = run.notes.flow.as_ref().filter(|flow| flow.goes_on())?;
    let candidates = flow.summary().candidates(now).into_iter();
    let ready = candidates.filter_map(|index| {
        let total = run.steps.get(index)?.tasks.total;
        Some((index, flow.open.get(&index)?.ready_since(total, now)?))
    });
    // The steps with the fewest tasks under way go first, so a long fan-out holds up no other branch.
    ready.min_by_key(|&(index, since)| (run.steps[index].tasks.running, since, index))
}

impl Machine {
    /// Starts the next task of a run that has begun.
    pub(in crate::machine) fn start_task(&mut self, number: i64, node: &str) -> Option<Assignment> {
        let now = self.moment.now;
        let job = self.definition_of(self.runs.get(number)?).clone();
        let retries_due_by = self.retries_due_by(self.runs.get(number)?);
        let run = self.runs.edit(number)?;
        let (index, due_at) = next_task(run, retries_due_by)?;
        let graph = job.workflow()?.graph();
        let step = graph.steps.get(index)?;
        let flow = run.notes.flow.as_mut()?;
        let is_for_condition = flow.open.get(&index)?.is_for_condition;
        let when = step.when.as_ref().filter(|_| is_for_condition);
        if when.is_none() && step.work == Work::Approval {
            return None;
        }
        let mut tries = flow.take(index, retries_due_by)?;
        tries.made += 1;
        tries.first_started_at.get_or_insert(now);
        run.steps[index].tasks.running += 1;
        match when {
            // This attempt is none of the step's tasks.
            Some(_) => run.steps[index].earlier_attempts = run.attempts.len() + 1,
            None => _ = run.steps[index].started_at.get_or_insert(now),
        }

        let not_kept = flow.summary().not_kept().rev();
        let not_kept = not_kept.filter(|&it| graph.links[index].has_upstream(it));
        let told = match when {
            Some(_) => Vec::from_iter(0..index),
            None => Vec::from_iter(flow.summary().unsuccessful()),
        };
        let told = (told.into_iter()).filter(|&it| graph.links[index].has_upstream(it));
        let states = told.map(|it| (run.steps[it].name.clone(), run.steps[it].state));
        let tasks = &run.steps[index].tasks;
        let task = Task {
            step: step.name.clone(),
            item: (step.for_each.clone().filter(|_| when.is_none()))
                .map(|source| (source, tries.item)),
            attempt: tries.made,
            is_last: tasks.running + tasks.succeeded + tasks.failed >= tasks.total,
            earlier_attempts: run.steps[index].earlier_attempts,
            reruns: run.steps[index].reruns,
            condition: when.map(|when| when.expression.clone()),
            states: states.collect(),
            wants: match when {
                Some(_) => Input::of_condition(graph, &run.steps, index),
                None => Input::upstream(graph, &run.steps, index, tries.item),
            },
            not_kept: not_kept.map(|it| graph.steps[it].name.clone()).collect(),
            inputs: BTreeMap::new(),
        };
        let mut assignment = Assignment {
            due_at,
            excerpt: Excerpt::Shared(job.clone(), Some(index)),
            timeout: step.timeout.filter(|_| when.is_none()),
            ..begin_attempt(run, job.clone(), Some(task), node, self.moment, &self.state)
        };
        // A task that failed may have moved the file, which must not prevent the clean-up.
        if step.run_if != RunIf::Succeeded {
            assignment.version = None;
        }
        let flow = run.notes.flow.as_mut()?;
        flow.running.insert(assignment.id.number, tries);
        self.settle(number);
        Some(assignment)
    }
}

/// Counts the ended attempt at `position` in its step, and gives its output if that is to be stored.
pub(in crate::machine) fn count_task(
    job: &Job,
    run: &mut Run,
    position: usize,
    mut tries: Tries,
    ending: &Ending,
    progress: Progress,
) -> Option<TaskOutput> {
    let flow = run.notes.flow.as_mut()?;
    let (step, attempt) = (run.steps.get_mut(tries.step)?, &mut run.attempts[position]);
    step.tasks.running -= 1;
    flow.touch(tries.step);
    match progress {
        Progress::Succeeded if attempt.is_condition => {
            step.when.as_mut()?.verdict = Some(!ending.is_skip);
        }
        Progress::Retrying { .. } if attempt.is_condition => {}
        Progress::Failed if attempt.is_condition => {
            let cause = ending.error.as_deref().unwrap_or("its server stopped");
            step.error = Some(format!("its `when` cannot be evaluated: {cause}"));
        }
        Progress::Succeeded => {
            step.tasks.succeeded += 1;
            step.tasks.skipped += u32::from(ending.is_skip);
            return keep_output(&run.id, step, attempt, ending);
        }
        Progress::Retrying { retry_at } => {
            tries.not_before = Some(retry_at);
            flow.put_back(tries)?;
        }
        Progress::Failed => {
            step.tasks.failed += 1;
            // No retry goes back to a step whose failure was allowed.
            let is_last_word =
                step.tasks.total == 1 && job.workflow()?.steps().get(tries.step)?.allow_failure;
            run.notes.forbids_retry |= ending.forbids_retry() && !is_last_word;
        }
        _ if ending.outcome == Outcome::Cancelled && flow.halt == Some(Halt::TimedOut) => {
            attempt.outcome = Some(Outcome::TimedOut);
            attempt.error = Some(super::out_of_time(job));
        }
        _ => {}
    }
    None
}

/// The output of a task that succeeded, if it is to be stored. Otherwise the records say why not.
pub(super) fn keep_output(
    run: &RunId,
    step: &mut StepRecord,
    attempt: &mut Attempt,
    ending: &Ending,
) -> Option<TaskOutput> {
    let value = ending.output.as_deref().unwrap_or(&Value::Null);
    let item = attempt.item.unwrap_or(0);
    let cause = match step
        .output_not_kept
        .as_ref()
        .or(ending.output_not_kept.as_ref())
    {
        Some(cause) => cause.clone(),
        None => match accept_output(run, step, item, value) {
            Ok(output) => return Some(output),
            Err(excess) => excess.to_string(),
        },
    };
    attempt.message = Some(format!("its step's output is not kept: {cause}"));
    step.output_not_kept = Some(cause);
    None
}

/// An output that is over a limit.
#[derive(Debug, thiserror::Error)]
pub(super) enum Excess {
    #[error("a task's output has {0} bytes; expected at most 1 MiB, so pass a file's name instead")]
    Task(usize),
    #[error("the outputs of the step's tasks pass their limit of 16 MiB together")]
    Step,
}

/// Counts an output in its step's record.
pub(super) fn accept_output(
    run: &RunId,
    step: &mut StepRecord,
    item: u32,
    value: &Value,
) -> Result<TaskOutput, Excess> {
    let json = value.to_string();
    let total = step.output_bytes + json.len() as u64;
    if json.len() > Workflow::MAX_OUTPUT_BYTES {
        return Err(Excess::Task(json.len()));
    } else if total > Workflow::MAX_FAN_OUT_BYTES {
        return Err(Excess::Step);
    }
    step.output_bytes = total;
    if step.for_each.is_none() {
        step.output_items = value.as_array().and_then(|it| it.len().try_into().ok());
    }
    Ok(TaskOutput {
        run: run.clone(),
        step: step.name.clone(),
        item,
        json,
    })
}
