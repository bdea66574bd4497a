//! How each item of a fan-out stands.

use crate::{Attempt, Outcome, Run, StepRecord, StepState};

impl Run {
    /// The attempts that count for a step, oldest first, each with its number in the run.
    pub fn attempts_of<'a>(
        &'a self,
        step: &'a StepRecord,
    ) -> impl Iterator<Item = (u32, &'a Attempt)> {
        let counted = (1..).zip(&self.attempts).skip(step.earlier_attempts);
        counted.filter(|(_, attempt)| attempt.step.as_ref() == Some(&step.name))
    }

    /// The state of each of a step's tasks, by item. One that will never start, or had nothing to do, is skipped.
    pub fn item_states(&self, step: &StepRecord) -> Vec<StepState> {
        let flow = self
            .notes
            .flow
            .as_ref()
            .filter(|flow| flow.halt_of(step).is_none());
        let index = self.steps.iter().position(|it| it.name == step.name);
        let queue = flow.and_then(|flow| flow.open.get(&index?));
        let untried = queue.map_or(StepState::Skipped, |_| StepState::Queued);
        let mut states = vec![untried; step.tasks.total as usize];
        let tried = self.attempts_of(step).map(|(_, attempt)| {
            let state = match attempt.outcome {
                None => StepState::Running,
                Some(Outcome::Succeeded) if attempt.is_skip => StepState::Skipped,
                Some(Outcome::Succeeded) => StepState::Succeeded,
                Some(Outcome::Cancelled) => StepState::Cancelled,
                Some(Outcome::Failed | Outcome::TimedOut | Outcome::Lost) => StepState::Failed,
            };
            (attempt.item.unwrap_or(0), state)
        });
        let again = queue.iter().flat_map(|queue| &queue.again).map(|tries| {
            let state = (tries.not_before).map_or(StepState::Queued, |_| StepState::Retrying);
            (tries.item, state)
        });
        for (item, state) in tried.chain(again) {
            if let Some(place) = states.get_mut(item as usize) {
                *place = state;
            }
        }
        states
    }
}
