//! What a whole run has given.

use serde_json::Value;
use tocsin_engine::{RunId, RunState};

use crate::service::{ErrorKind, Result, View};

impl View {
    /// What the handler of a run that has succeeded returned. For a workflow, its steps' outputs by name.
    pub async fn output(&self, id: RunId) -> Result<Value> {
        let run = self.run(id.clone()).await?;
        let lacks =
            |cause: &str| ErrorKind::Conflict.because(format!("run {id} has no output: {cause}"));
        if run.state() != RunState::Succeeded {
            return Err(lacks(&format!("its state is {}", run.state())));
        }
        for step in &run.steps {
            if let Some(cause) = &step.output_not_kept {
                let name = &step.name;
                return Err(lacks(&format!(
                    "that of step `{name}` was not kept: {cause}"
                )));
            }
        }
        if !run.steps.is_empty() {
            let outputs = self.outputs(run.id, None).await?.into_iter();
            return Ok(outputs.map(|(step, it)| (step.to_string(), it)).collect());
        }
        let output = self.run_output(run.id).await?;
        let message = run.attempts.last().and_then(|it| it.message.as_ref());
        match (output, message) {
            (None, Some(cause)) => Err(lacks(cause)),
            (output, _) => Ok(output.unwrap_or_default()),
        }
    }
}
