//! `${item.id}` and `${inputs.build.version}`: a task's data in its definition.

use serde_json::Value;
use tocsin_engine::{StepName, Task};

/// The value that `reference` names, or why there is none. `None` if it is not about the task's data.
pub(crate) fn look_up(task: &Task, reference: &str) -> Option<Result<Value, String>> {
    let mut keys = reference.split('.');
    let root = match keys.next()? {
        "item" => (task.item_value()).ok_or_else(|| "the step has no `for_each`".to_owned()),
        "inputs" => match keys.next() {
            Some(step) => (step.parse().ok())
                .and_then(|step: StepName| task.inputs.get(&step))
                .map(|input| input.value())
                .ok_or_else(|| format!("there is no step `{step}` among those that it needs")),
            None => {
                let all = serde_json::to_value(&task.inputs);
                return Some(all.map_err(|error| error.to_string()));
            }
        },
        "run" if keys.next() == Some("steps") => {
            let step = task.step_value(&keys.next()?.parse().ok()?);
            return Some(keys.try_fold(&step, member).cloned());
        }
        _ => return None,
    };
    let found = root.and_then(|root| keys.try_fold(root, member));
    Some(found.cloned())
}

pub(crate) fn member<'a>(value: &'a Value, key: &str) -> Result<&'a Value, String> {
    match value {
        Value::Object(table) => (table.get(key)).ok_or_else(|| format!("there is no key `{key}`")),
        Value::Array(items) => (key.parse().ok())
            .and_then(|index: usize| items.get(index))
            .ok_or_else(|| format!("a list of {} has no item `{key}`", items.len())),
        _ => Err(format!("expected an object or a list before `.{key}`")),
    }
}
