//! What a pass does for workflows: taking approvals, and handing tasks their inputs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use serde_json::Value;
use tocsin_engine::{RunId, StepName};
use tocsin_store::Error as StoreError;

use crate::{Error, Pass};

impl Pass<'_, '_> {
    /// Approves `step`, or else the only step that waits, and returns its name. `value` becomes its output.
    pub fn approve(
        &mut self,
        id: &RunId,
        step: Option<&StepName>,
        by: &str,
        value: Option<Value>,
    ) -> Result<StepName, Error> {
        Ok(self.job_of(id)?.approve(id, step, by, value)?)
    }

    /// Gives the tasks that this pass starts their inputs. Each output is read once, however many want it.
    ///
    /// One that cannot be read is left out, which fails its task and not the pass.
    pub(crate) fn load_inputs(&mut self) -> Result<(), StoreError> {
        let mut read = HashMap::new();
        for launch in &mut self.report.launches {
            let (run, Some(task)) = (&launch.id.run, &mut launch.task) else {
                continue;
            };
            for input in &task.wants {
                // A fan-out's items are stored one by one, and a list that one task gave is stored whole.
                let (stored_item, index) = match input.tasks {
                    Some(_) => (input.item, None),
                    None => (None, input.item),
                };
                let stored = match read.entry((run, input.step.clone(), stored_item)) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => match self.db.input(run, input) {
                        Err(StoreError::Unreadable(_)) => continue,
                        value => entry.insert(Arc::new(value?)),
                    },
                };
                let value = match index {
                    Some(index) => stored.get(index as usize).cloned().map(Arc::new),
                    None => Some(stored.clone()),
                };
                task.inputs.extend(value.map(|it| (input.step.clone(), it)));
            }
        }
        Ok(())
    }
}
