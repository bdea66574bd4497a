//! What a worker is told of an attempt. It is stored, so that any server can tell it again.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tocsin_api::workers::{HandlerRun, Seconds, Start};
use tocsin_engine::{Action, Assignment, AttemptId, Ending, Outcome, Task};
use tocsin_worker::source::Inputs;

/// All but what is read from other tables, after the pass: the inputs and the checkpoint.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredStart {
    /// As it was started.
    pub(crate) id: AttemptId,
    pub(crate) task: Option<Arc<Task>>,
    /// Why a handler must not be called.
    fault: Option<String>,
    start: Start,
}

fn handler_run(assignment: &Assignment, handler: &str) -> HandlerRun {
    let task = assignment.task.as_deref();
    HandlerRun {
        handler: handler.into(),
        id: assignment.id.run.clone(),
        job: assignment.id.run.job.clone(),
        step: task.map(|task| task.step.clone()),
        trigger: assignment.trigger,
        scheduled_at: assignment.scheduled_at,
        dates: assignment.dates,
        attempt: assignment.attempt(),
        params: assignment.params.as_deref().cloned().unwrap_or_default(),
        payload: assignment.payload.clone(),
        event: assignment.event.clone(),
        file: assignment.file.clone(),
        inputs: Inputs::new(),
        steps: task.map_or_else(|| Map::new().into(), Task::steps_value),
        item: None,
        item_index: task.and_then(|task| Some(task.item.as_ref()?.1)),
        checkpoint: None,
        idempotency_key: tocsin_worker::idempotency_key(assignment),
        log_bytes: assignment.log_bytes,
    }
}

impl StoredStart {
    /// For a worker that `reads` assignments, or else for one that has only handlers.
    pub(super) fn of(assignment: &Assignment, reads: bool) -> Self {
        // One that is longer than any clock can count is none.
        let timeout = assignment
            .timeout
            .filter(|it| it.as_secs() < u32::MAX.into());
        let mut start = Start {
            timeout: timeout.map(Seconds),
            ..Start::default()
        };
        let mut fault = None;
        match assignment.action() {
            _ if reads => start.assignment = Some(assignment.to_portable()),
            Action::Handler(name) => {
                start.run = Some(Box::new(handler_run(assignment, name)));
                fault.clone_from(&assignment.param_fault);
            }
            _ => fault = Some("its worker has only handlers".into()),
        }
        Self {
            id: assignment.id.clone(),
            task: assignment.task.clone(),
            fault,
            start,
        }
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.start.timeout.map(|it| it.0)
    }

    /// Adds what has been read for it. `Err` is the end of an attempt whose handler cannot be called.
    pub(crate) fn complete(
        self,
        inputs: Inputs,
        checkpoint: Result<Option<Value>, String>,
    ) -> Result<Start, Box<Ending>> {
        let (mut start, task) = (self.start, self.task.as_deref());
        let failure = |cause| Box::new(Ending::because(Outcome::Failed, cause));
        if let Some(cause) = self.fault {
            let mut ending = failure(cause);
            ending.is_permanent = true;
            return Err(ending);
        }
        let Some(run) = &mut start.run else {
            start.inputs = inputs;
            match checkpoint {
                Ok(value) => start.checkpoint = value,
                Err(cause) => start.checkpoint_error = Some(cause),
            }
            return Ok(start);
        };
        let mut wanted = task
            .into_iter()
            .flat_map(|it| it.wants.iter().map(|it| &it.step));
        if let Some(step) = wanted.find(|step| !inputs.contains_key(*step)) {
            return Err(failure(format!(
                "the stored output of step `{step}` cannot be read"
            )));
        }
        let list = task.and_then(|it| inputs.get(&it.item.as_ref()?.0));
        run.item = list.map(|it| it.value().clone());
        run.inputs = inputs;
        run.checkpoint = checkpoint.map_err(failure)?;
        Ok(start)
    }
}
