//! A workflow's steps: approving them, and their outputs.

pub mod chosen;
pub mod items;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use tocsin_api::NewApproval;
use tocsin_engine::{Run, RunId, StepName, StepRecord};

use super::{runs, trigger};
use crate::service::{Caller, ErrorKind, Result, Service, View};

/// One answer holds the outputs of all steps only up to this size.
const MAX_OUTPUTS_BYTES: u64 = 32 << 20;

pub(crate) async fn approve(
    service: &Service,
    id: RunId,
    caller: &Caller,
    NewApproval { step, value }: NewApproval,
) -> Result<Run> {
    (value.iter()).try_for_each(|value| trigger::check_depth("/value", value))?;
    let by = caller.name().to_owned();
    let approved = runs::change(service, id, move |pass, id| {
        pass.approve(id, step.as_ref(), &by, value)?;
        Ok(())
    });
    approved.await
}

impl View {
    /// The outputs of the steps that have succeeded, or of `only` that one.
    pub async fn outputs(
        &self,
        id: RunId,
        only: Option<StepName>,
    ) -> Result<BTreeMap<StepName, Value>> {
        let outputs = self.service.read(move |db| {
            let run = runs::require(db, &id)?;
            let Some(name) = only else {
                let bytes: u64 = run.steps.iter().map(|step| step.output_bytes).sum();
                if bytes > MAX_OUTPUTS_BYTES {
                    let most = MAX_OUTPUTS_BYTES >> 20;
                    let detail =
                        format!("the outputs of run {id} pass {most} MiB together; name a step");
                    return Err(ErrorKind::BadRequest.because(detail));
                }
                return Ok(db.outputs(&run)?);
            };
            let step = require(&run, name.as_str())?;
            let cause = (step.output_not_kept.clone())
                .unwrap_or_else(|| format!("its state is {}", step.state));
            let output = db.output(&run, &name)?.ok_or_else(|| {
                ErrorKind::Conflict
                    .because(format!("step `{name}` of run {id} has no output: {cause}"))
            })?;
            Ok(BTreeMap::from([(name, output)]))
        });
        outputs.await
    }
}

/// A run's step, or a refusal that suggests a name.
pub fn require<'a>(run: &'a Run, name: &str) -> Result<&'a StepRecord> {
    let found = run.steps.iter().find(|step| step.name.as_str() == name);
    found.ok_or_else(|| {
        let names = run.steps.iter().map(|step| step.name.as_str());
        let help = match tocsin_config::nearest(name, names) {
            Some(near) => format!("; did you mean `{near}`?"),
            None if run.steps.is_empty() => ": it has begun no workflow".into(),
            None => String::new(),
        };
        let name = name.escape_debug();
        ErrorKind::NotFound.because(format!("run {} has no step `{name}`{help}", run.id))
    })
}

/// When a run's first attempt, or its first wait for approval, began.
pub(crate) fn began(run: &Run) -> Option<Timestamp> {
    let steps = run.steps.iter().filter_map(|step| step.started_at);
    let first = run.attempts.first().map(|attempt| attempt.started_at);
    steps.chain(first).min()
}

/// When the last of a finished run's attempts and steps ended.
pub(crate) fn ended(run: &Run) -> Option<Timestamp> {
    let steps = run.steps.iter().map(|step| step.ended_at);
    let last = run.attempts.last().map(|attempt| attempt.ended_at);
    let latest = steps.chain(last).flatten().max();
    latest.filter(|_| run.state().is_finished())
}
