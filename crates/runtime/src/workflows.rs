//! What a pass does for workflows: taking approvals.

use serde_json::Value;
use tocsin_engine::{RunId, StepName};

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
}
