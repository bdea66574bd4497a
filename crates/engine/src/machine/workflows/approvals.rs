//! Steps that wait for a person.

use serde_json::Value;

use super::tasks::accept_output;
use crate::{Machine, Refusal, Run, RunId, StepName, StepState};

impl Machine {
    /// Approves `step`, or else the only step that waits, and returns its name. `value` becomes its output.
    pub fn approve(
        &mut self,
        id: &RunId,
        step: Option<&StepName>,
        by: &str,
        value: Option<Value>,
    ) -> Result<StepName, Refusal> {
        // What has run out of time cannot be approved, and what has just been triggered can.
        self.tick_runs();
        let state = self.state_of(id)?;
        let finished = || Refusal::AlreadyFinished(id.clone(), state);
        let run = self.runs.edit(id.number).ok_or_else(finished)?;
        let index = waiting_step(run, step)?;
        let step = &mut run.steps[index];
        let value = value.unwrap_or_default();
        let output = accept_output(id, step, 0, &value)
            .map_err(|_| Refusal::OutputTooLarge(value.to_string().len()))?;
        let approval = step.approval.get_or_insert_default();
        (approval.by, approval.at) = (Some(by.to_owned()), Some(self.moment.now));
        step.end(StepState::Succeeded, self.moment.now);
        let name = step.name.clone();
        (run.notes.flow.iter_mut()).for_each(|flow| flow.touch(index));
        self.outputs.push(output);
        self.settle(id.number);
        Ok(name)
    }
}

fn waiting_step(run: &Run, wanted: Option<&StepName>) -> Result<usize, Refusal> {
    let id = run.id.clone();
    if let Some(name) = wanted.filter(|_| !run.steps.is_empty()) {
        return match run.steps.iter().position(|step| step.name == *name) {
            Some(index) => match run.steps[index].state {
                StepState::Waiting => Ok(index),
                state => Err(Refusal::NotWaiting(id, name.clone(), state)),
            },
            None => Err(Refusal::UnknownStep(id, name.clone())),
        };
    }
    let waiting: Vec<usize> = (0..run.steps.len())
        .filter(|&index| run.steps[index].state == StepState::Waiting)
        .collect();
    match waiting[..] {
        [] => Err(Refusal::NothingToApprove(id)),
        [index] => Ok(index),
        _ => {
            let names = waiting.iter().map(|&index| run.steps[index].name.clone());
            Err(Refusal::SeveralWaiting(id, names.collect()))
        }
    }
}
