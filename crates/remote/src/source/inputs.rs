//! One copy of each input, though every task of a fan-out brings its own.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tocsin_engine::{InputValue, RunId, StepName};
use tocsin_worker::source::Inputs;

/// The inputs that running tasks have, by the step that gave each.
#[derive(Default)]
pub(super) struct SharedInputs(Mutex<HashMap<(RunId, StepName), Weak<InputValue>>>);

impl SharedInputs {
    /// `inputs`, with another task's copy in place of each that is the same.
    pub(super) fn share(&self, run: &RunId, mut inputs: Inputs) -> Inputs {
        if inputs.is_empty() {
            return inputs;
        }
        let mut known = self.0.lock();
        known.retain(|_, it| it.strong_count() > 0);
        for (step, input) in &mut inputs {
            let known = known.entry((run.clone(), step.clone())).or_default();
            // A step that is run again may give another output. As text, the order of keys counts too.
            match known.upgrade().filter(|it| it.json() == input.json()) {
                Some(same) => *input = same,
                None => *known = Arc::downgrade(input),
            }
        }
        inputs
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tasks_share_an_input_only_while_it_is_the_same() {
        let (shared, run) = (SharedInputs::default(), "flow-1".parse().unwrap());
        let [first, second, third] = [1, 1, 2].map(|output| {
            let inputs = serde_json::from_value(json!({ "list": output })).unwrap();
            shared.share(&run, inputs).pop_first().unwrap().1
        });
        assert!(Arc::ptr_eq(&first, &second));
        assert_eq!(third.value(), &json!(2));
    }
}
