//! `tocsin approve` and `outputs`, and how a workflow's steps are shown.

use std::collections::HashSet;
use std::io::{self, Write};

use clap::Args;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;
use tocsin_api::words::{cause, in_state, listed, why_skipped};
use tocsin_api::{NewApproval, Run, StepRecord};
use tocsin_engine::{Outcome, RunId, RunIf, StepName, StepState};

use super::lookup::suggest_run;

use super::session::{Session, from_now, table};
use crate::client::Answer;
use crate::failure::Failure;
use crate::output::{self, human};

#[derive(Args)]
pub(crate) struct Approve {
    /// The run's id, such as deploy-12
    run: RunId,

    /// The step, if several are waiting
    #[arg(long)]
    step: Option<StepName>,

    /// The step's output, for the steps after it
    #[arg(long, value_name = "JSON", value_parser = super::trigger::payload)]
    value: Option<Value>,
}

impl Approve {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let body = NewApproval {
            step: self.step.clone(),
            value: self.value,
        };
        let run = session
            .client
            .post(&["runs", &self.run.to_string(), "approve"], &body);
        let run: Answer<Run> = run.map_err(suggest_run)?;
        let newest = (run.steps.iter()).max_by_key(|step| step.approval.as_ref()?.at);
        let name = self.step.as_ref().map(StepName::as_str);
        let name = name
            .or(newest.map(|step| step.name.as_str()))
            .unwrap_or_default();
        session.say(&run, &format!("approved {name} of {}", run.id))
    }
}

#[derive(Args)]
pub(crate) struct Outputs {
    /// The run's id, such as deploy-12
    run: RunId,

    /// Print this step's output alone [default: an object, by step]
    #[arg(long)]
    step: Option<StepName>,
}

impl Outputs {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let id = self.run.to_string();
        let request = session
            .client
            .request(Method::GET, &["runs", &id, "outputs"])
            .query(&[("step", &self.step)]);
        let mut outputs: Value = session.client.fetch(request)?;
        if outputs.as_object().is_some_and(|it| it.is_empty()) {
            let run: Run = session.client.get(&["runs", &id])?;
            // Until a run has begun, it may yet be a workflow's.
            if run.steps.is_empty() && !run.attempts.is_empty() {
                outputs = session.client.get(&["runs", &id, "output"])?;
            }
        }
        output::json(self.step.map_or(&outputs, |step| &outputs[step.as_str()]))
    }
}

fn named<'a>(steps: impl Iterator<Item = &'a StepRecord>) -> Option<String> {
    listed(steps.map(|step| &step.name))
}

/// How far a workflow has come, what it is busy with, and where it has failed.
pub(super) fn summary(run: &Run) -> String {
    let done = in_state(run, StepState::Succeeded).count();
    let mut parts = vec![format!("{done} of {} steps done", run.steps.len())];
    let skipped = run.steps.iter().filter(|step| step.skip_reason.is_some());
    parts.extend(named(skipped).map(|names| format!("skipped {names}")));
    let allowed = run.steps.iter().filter(|step| step.failure_allowed);
    parts.extend(named(allowed).map(|names| format!("allowed to fail: {names}")));
    for (state, label) in [
        (StepState::Failed, "failed at"),
        (StepState::Running, "running"),
        (StepState::Waiting, "to be approved:"),
    ] {
        let steps = || in_state(run, state).filter(|step| !step.failure_allowed);
        parts.extend(named(steps()).map(|names| format!("{label} {names}")));
        if state == StepState::Failed {
            parts.extend(steps().find_map(|step| fault(run, step)));
        }
    }
    parts.join("; ")
}

/// Where a run that has just been retried goes on, and how much it keeps.
pub(super) fn resumption(run: &Run, from: Option<&StepName>) -> Option<String> {
    let mut kept = HashSet::new();
    for step in run
        .steps
        .iter()
        .filter(|it| it.is_done() && it.run_if != RunIf::Always)
    {
        if Some(&step.name) != from && step.needs.iter().all(|need| kept.contains(need)) {
            kept.insert(&step.name);
        }
    }
    let is_next = |step: &&StepRecord| {
        !kept.contains(&step.name) && step.needs.iter().all(|need| kept.contains(need))
    };
    let next = named(run.steps.iter().filter(is_next))?;
    let (kept, all) = (kept.len(), run.steps.len());
    Some(format!(
        "resumes at {next}, with {kept} of {all} steps done"
    ))
}

/// What to tell someone who waits for a run that waits for them.
pub(super) fn reminder(run: &Run) -> Option<String> {
    let (id, names) = (&run.id, named(in_state(run, StepState::Waiting))?);
    let first = &in_state(run, StepState::Waiting).next()?.name;
    Some(format!(
        "{id} waits for approval of {names}: `tocsin approve {id} --step {first}`"
    ))
}

/// Why the latest of a step's tasks that stands as failed did so.
fn fault(run: &Run, step: &StepRecord) -> Option<String> {
    let not_kept = step
        .output_not_kept
        .as_ref()
        .filter(|_| step.tasks.failed == 0);
    let not_kept = not_kept.map(|cause| format!("its output was not kept: {cause}"));
    step.error.clone().or(not_kept).or_else(|| {
        let mut seen = HashSet::new();
        let attempts: Vec<_> = run.attempts_of(step).map(|(_, it)| it).collect();
        let mut latest = attempts.iter().rev().filter(|it| seen.insert(it.item));
        let failed = latest.find(|it| it.outcome.is_some_and(|it| it != Outcome::Succeeded))?;
        let cause = cause(failed).or_else(|| failed.outcome.map(|it| it.to_string()))?;
        let item = failed.item.map(|item| format!("item {item}: "));
        Some(item.unwrap_or_default() + &cause)
    })
}

pub(super) fn write_table(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let took = run.steps_took(Timestamp::now());
    let rows = run.steps.iter().map(|step| {
        [
            step.name.to_string(),
            step.state.to_string(),
            Vec::from_iter(step.needs.iter().map(StepName::as_str)).join(", "),
            took.get(&step.name)
                .copied()
                .map_or("-".into(), human::length),
            detail(run, step),
        ]
    });
    table(out, ["STEP", "STATE", "NEEDS", "TOOK", "DETAIL"], rows)
}

fn detail(run: &Run, step: &StepRecord) -> String {
    let (tasks, approval) = (&step.tasks, step.approval.as_ref());
    let tries = run.attempts_of(step).count();
    let deadline = approval.and_then(|it| it.deadline.filter(|_| step.state == StepState::Waiting));
    let parts = [
        (step.for_each.is_some() && step.started_at.is_some())
            .then(|| format!("{} of {} items done", tasks.succeeded, tasks.total)),
        (step.for_each.is_some() && tasks.failed > 0).then(|| format!("{} failed", tasks.failed)),
        (step.for_each.is_none() && tries > 1).then(|| format!("{tries} attempts")),
        (step.for_each.is_some() && tasks.skipped > 0)
            .then(|| format!("{} with nothing to do", tasks.skipped)),
        why_skipped(run, step),
        fault(run, step),
        step.failure_allowed
            .then(|| "its failure is allowed".into()),
        approval.and_then(|it| Some(format!("approved by {}", it.by.as_ref()?))),
        deadline.map(|at| format!("expires {}", from_now(at))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
