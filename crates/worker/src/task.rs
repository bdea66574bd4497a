//! A workflow's task: what it is given, and what it gives.

mod files;
mod folder;
mod inputs;
mod references;
mod spares;

use serde_json::Value;
use tocsin_engine::{Ending, InexactNumber, Outcome, Task, TooDeep, Workflow};

pub(crate) use self::files::{Loan, TaskFiles};
pub(crate) use self::folder::remove_abandoned;
pub(crate) use self::references::{look_up, member};
pub(crate) use self::spares::{Member, Spares};
use crate::secrets::Mask;

/// Says which input could not be read from the database, if any.
pub(crate) fn check_inputs(task: &Task) -> Result<(), String> {
    if task.inputs.len() == task.wants.len() {
        return Ok(());
    }
    let mut steps = task.wants.iter().map(|input| &input.step);
    steps
        .find(|step| !task.inputs.contains_key(*step))
        .map_or(Ok(()), |step| {
            Err(format!("the stored output of step `{step}` cannot be read"))
        })
}

/// Why a task whose action succeeded has no output.
pub(crate) enum NoOutput {
    /// It is too large, or no text. That limit is ours, so the task has succeeded.
    NotKept(String),
    /// It makes no sense, so the task fails.
    Refused(String),
}

impl From<String> for NoOutput {
    fn from(cause: String) -> Self {
        Self::Refused(cause)
    }
}

/// Turns `what` down if its `size` is past the limit of an output.
pub(crate) fn check_size(what: &str, size: usize) -> Result<(), NoOutput> {
    if size > Workflow::MAX_OUTPUT_BYTES {
        return Err(NoOutput::NotKept(format!(
            "{what} is larger than the limit of 1 MiB on an output; pass a file's name instead"
        )));
    }
    Ok(())
}

/// Refuses `what`, which is valid `json`, if reading it changes a number.
pub(crate) fn check_numbers(what: &str, json: &str) -> Result<(), NoOutput> {
    InexactNumber::find(json).map_or(Ok(()), |number| Err(format!("{what} has {number}").into()))
}

/// Reads JSON, of which nothing at all means null.
pub(crate) fn parse(text: &str) -> serde_json::Result<Value> {
    match text.trim() {
        "" => Ok(Value::Null),
        _ => serde_json::from_str(text),
    }
}

/// Adds its output, unaltered, to the ending of an attempt that succeeded; or fails it.
pub(crate) fn with_output(
    mut ending: Ending,
    output: Result<Value, NoOutput>,
    mask: &Mask,
) -> Ending {
    let output = match output {
        Ok(value) => (TooDeep::check(&value).map(|()| value))
            .map_err(|error| format!("its output cannot be stored: {error}")),
        Err(NoOutput::Refused(cause)) => Err(mask.text(&cause)),
        Err(NoOutput::NotKept(cause)) => {
            ending.output_not_kept = Some(cause);
            return ending;
        }
    };
    let checked = output.and_then(|value| match mask.leak_in(&value) {
        None => Ok(value),
        Some(name) => Err(format!(
            "its output holds the value of `${{{name}}}`, which may be a secret and is never stored; \
             leave it out, or if it is no secret, write the value in the job or let a command's shell read `${name}`"
        )),
    });
    match checked {
        Ok(value) => ending.output = Some(Box::new(value)),
        Err(cause) => {
            (ending.outcome, ending.error) = (Outcome::Failed, Some(cause));
            ending.is_permanent = true;
        }
    }
    ending
}
