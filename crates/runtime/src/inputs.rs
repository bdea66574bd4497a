//! Reading tasks' inputs, after the pass that started them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tocsin_engine::{Assignment, AttemptId, Input, InputValue, RunId, Task};
use tocsin_store::{Error, Store};
use tocsin_worker::source::Inputs;

/// Outputs are kept this long after a task has had them, for the task that follows it.
pub(crate) const LINGER: Duration = Duration::from_secs(2);

/// Outputs that need not be read again for as long as this is kept.
pub(crate) type Held = Option<Arc<RunOutputs>>;

/// Those of one run's outputs that have been read, by the index of their step.
#[derive(Default)]
pub(crate) struct RunOutputs(parking_lot::Mutex<Vec<Option<ReadOutput>>>);

type ReadOutput = (Input, Arc<InputValue>);

/// The outputs that are in memory, so that each is read and parsed once however many tasks want it.
#[derive(Default)]
pub(crate) struct Outputs(HashMap<RunId, Weak<RunOutputs>>);

impl Outputs {
    /// The inputs of an assignment's task. One that is damaged is left out, which fails the task.
    pub(crate) fn read(
        &mut self,
        store: &Store,
        assignment: &Assignment,
    ) -> Result<(Inputs, Held), Error> {
        self.read_for(store, &assignment.id, assignment.task.as_deref())
    }

    /// Does [`read`](Self::read) for the attempt that was started as `id`.
    pub(crate) fn read_for(
        &mut self,
        store: &Store,
        id: &AttemptId,
        task: Option<&Task>,
    ) -> Result<(Inputs, Held), Error> {
        let Some(task) = task else {
            return Ok(Default::default());
        };
        let held = self.of_run(&id.run);
        let mut known = held.0.lock();
        let steps = task.wants.last().map_or(0, |input| input.index + 1);
        if known.len() < steps {
            known.resize(steps, None);
        }
        let (mut found, mut missing) = (Vec::with_capacity(task.wants.len()), Vec::new());
        for input in task.wants.iter() {
            match &known[input.index] {
                Some((read, value)) if read.is_same_output(input) && !input.is_one_row() => {
                    found.extend(part_for(input, value).map(|it| (input.step.clone(), it)));
                }
                _ => missing.push(input),
            }
        }
        if !missing.is_empty() {
            store.read(|db| {
                let renamed = db.renamed_attempts()?;
                for input in missing {
                    let value = match db.input(&renamed.present(id).run, input) {
                        Err(Error::Unreadable(_)) => continue,
                        value => Arc::new(InputValue::from(value?)),
                    };
                    if input.is_one_row() {
                        found.push((input.step.clone(), value));
                    } else {
                        found.extend(part_for(input, &value).map(|it| (input.step.clone(), it)));
                        known[input.index] = Some((input.clone(), value));
                    }
                }
                Ok::<_, Error>(())
            })?;
        }
        drop(known);
        Ok((found.into_iter().collect(), Some(held)))
    }

    fn of_run(&mut self, run: &RunId) -> Arc<RunOutputs> {
        if let Some(held) = self.0.get(run).and_then(Weak::upgrade) {
            return held;
        }
        // Only when the table would grow, so that the cost for each entry stays constant.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, held| held.strong_count() > 0);
            self.0.shrink_to(self.0.len() * 2);
            self.0.reserve(self.0.len());
        }
        let held = Arc::default();
        self.0.insert(run.clone(), Arc::downgrade(&held));
        held
    }
}

/// What a task gets of a step's whole output.
fn part_for(input: &Input, whole: &Arc<InputValue>) -> Option<Arc<InputValue>> {
    match input.item {
        Some(item) => Some(Arc::new(whole.value().get(item as usize)?.clone().into())),
        None => Some(whole.clone()),
    }
}
