//! Why a step was skipped, and which failures were allowed.

use std::collections::HashSet;

use tocsin_engine::{Run, StepRecord, StepSkip, StepState};

use super::{counted, listed};

/// One sentence explains this many steps, and counts the rest.
const MOST_EXPLAINED: usize = 5;

/// Why a step was skipped, as a clause, if it was.
pub fn why_skipped(run: &Run, step: &StepRecord) -> Option<String> {
    if step.state != StepState::Skipped {
        return None;
    }
    Some(match step.skip_reason {
        Some(StepSkip::When) => {
            let expression = Vec::from_iter(step.when.as_ref()?.expression.split_whitespace());
            format!("`{}` was false", expression.join(" "))
        }
        Some(StepSkip::ExitCode) => "its exit status said that there was nothing to do".into(),
        Some(StepSkip::NeedsSkipped) => {
            let verb = if step.needs.len() == 1 { "was" } else { "were" };
            let needs = listed(step.needs.iter().map(|need| format!("`{need}`")))?;
            format!("{needs} {verb} skipped")
        }
        Some(StepSkip::NoList) => format!("`{}` gave no list", step.for_each.as_ref()?),
        Some(StepSkip::NoFailure) => "no step before it failed".into(),
        None => match failure_before(run, step) {
            Some(failed) => format!("`{}` failed", failed.name),
            None => "the run was stopped".into(),
        },
    })
}

/// The nearest step whose failure has ruled out `step`.
fn failure_before<'a>(run: &'a Run, step: &StepRecord) -> Option<&'a StepRecord> {
    let mut needed: HashSet<_> = step.needs.iter().collect();
    for earlier in run.steps.iter().rev().filter(|it| !it.is_done()) {
        match earlier.state {
            _ if !needed.contains(&earlier.name) => {}
            StepState::Failed => return Some(earlier),
            StepState::Skipped => needed.extend(&earlier.needs),
            _ => {}
        }
    }
    None
}

/// What conditions have decided in a run, as clauses that each start with a semicolon.
pub fn conditions(run: &Run) -> String {
    let is_decided = |step: &&StepRecord| step.is_done() && step.state != StepState::Succeeded;
    let mut decided = run.steps.iter().filter(is_decided);
    let clause = |step: &StepRecord| match why_skipped(run, step) {
        Some(reason) => format!("; step `{}` was skipped, because {reason}", step.name),
        None => format!("; step `{}` failed, which is allowed", step.name),
    };
    let mut text: String = decided.by_ref().take(MOST_EXPLAINED).map(clause).collect();
    if let more @ 1.. = decided.count() as u64 {
        text += &format!("; the run went on past {}", counted(more, "other step"));
    }
    if run.is_cleaning_up() {
        text += "; it has been stopped, and runs only its `always` steps";
    }
    text
}
