//! Why an attempt or a run failed, and how a workflow stands.

use tocsin_engine::{Attempt, Outcome, Run, StepRecord, StepState};

use super::{between, counted, listed};

/// What went wrong in an attempt, as a clause. `None` if its outcome is all that is known.
pub fn cause(attempt: &Attempt) -> Option<String> {
    match (&attempt.error, attempt.exit_code, attempt.outcome) {
        (Some(error), ..) => Some(error.clone()),
        (.., Some(Outcome::Succeeded)) if attempt.is_condition => {
            Some(format!("its `when` is {}", !attempt.is_skip))
        }
        (_, Some(code), _) if code != 0 => Some(format!("it exited with status {code}")),
        (.., Some(Outcome::Lost)) => Some("its server stopped under it".into()),
        _ => None,
    }
}

/// How an attempt ended, as a predicate: `failed (it exited with status 3)`.
pub fn ending(attempt: &Attempt) -> String {
    let start = attempt.started_at;
    let took = between(start, attempt.ended_at.unwrap_or(start));
    let cause = cause(attempt).map_or_else(String::new, |cause| format!(" ({cause})"));
    match attempt.outcome {
        None => "has not ended".into(),
        Some(Outcome::Succeeded) if attempt.is_skip => "had nothing to do".into(),
        Some(Outcome::Succeeded) => format!("succeeded in {took}"),
        Some(Outcome::Failed) => format!("failed{cause}"),
        Some(Outcome::TimedOut) => format!("timed out after {took}"),
        Some(Outcome::Lost) => format!("was lost{cause}"),
        Some(Outcome::Cancelled) => "was cancelled".into(),
    }
}

/// What follows the word "failed": the step, and the cause.
pub fn how_it_failed(run: &Run) -> String {
    let step = run.failed_step();
    let place = step.map(|step| match (&step.name, step.tasks) {
        (name, tasks) if step.for_each.is_some() && tasks.failed > 0 => {
            let all = counted(tasks.total.into(), "item");
            format!(" at step {name}, in {} of {all}", tasks.failed)
        }
        (name, _) => format!(" at step {name}"),
    });
    let cause = step.and_then(|step| step.error.clone()).or_else(|| match run.telling_attempt()? {
        (_, attempt) if attempt.needs_a_look() => Some(format!(
            "its server stopped it, and its command exited with status 0; check whether its work was done, and if not run `tocsin retry {}`",
            run.id
        )),
        (_, attempt) => cause(attempt),
    });
    let cause = cause.map(|cause| format!(": {cause}"));
    place.into_iter().chain(cause).collect()
}

/// A run's steps that are in one state.
pub fn in_state(run: &Run, state: StepState) -> impl Iterator<Item = &StepRecord> {
    run.steps.iter().filter(move |step| step.state == state)
}

/// The steps in one state, with how far each fan-out has come: `load (3 of 40), check`.
pub fn named(run: &Run, state: StepState, quote: &str) -> Option<String> {
    let name = |step: &StepRecord| {
        let name = format!("{quote}{}{quote}", step.name);
        let (tasks, is_failed) = (step.tasks, state == StepState::Failed);
        let counted = if is_failed {
            tasks.failed
        } else {
            tasks.succeeded
        };
        match (&step.for_each, tasks.total) {
            (None, _) | (_, 0) => name,
            (_, total) => format!(
                "{name} ({counted} of {total} items{})",
                if is_failed { "" } else { " done" }
            ),
        }
    };
    listed(in_state(run, state).map(name))
}

/// What a workflow is busy with and where it has failed, as a note for a list.
pub fn note(run: &Run) -> Option<String> {
    if run.unreadable {
        return Some("its record cannot be read".into());
    }
    if let Some(note) = super::after::awaited_note(run) {
        return Some(note);
    }
    let parts = [
        (StepState::Failed, "failed at"),
        (StepState::Running, "running"),
        (StepState::Waiting, "to be approved:"),
        (StepState::Retrying, "to be retried:"),
        (StepState::Queued, "queued:"),
        (StepState::Cancelled, "cancelled at"),
    ];
    let part = |(state, label): (StepState, &str)| {
        let is_allowed = state == StepState::Failed && run.failed_step().is_none();
        let label = if is_allowed {
            "allowed to fail:"
        } else {
            label
        };
        Some(format!("{label} {}", named(run, state, "")?))
    };
    let parts = parts.into_iter().filter_map(part);
    let error = run.failed_step().and_then(|step| step.error.clone());
    parts
        .chain(error)
        .reduce(|all, part| format!("{all} · {part}"))
}
