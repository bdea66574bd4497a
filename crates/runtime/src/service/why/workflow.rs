//! What became of a workflow, in words.

use tocsin_api::words;
use tocsin_engine::{Progress, Run, StepState, earlier};

use super::Case;

use crate::service::steps;

impl Case<'_> {
    /// The rest of a sentence about a workflow that has begun, and is not queued again.
    pub(super) fn workflow(&self, run: &Run) -> Option<String> {
        if run.steps.is_empty() {
            return None;
        }
        let (start, all) = (
            self.start(run),
            words::counted(run.steps.len() as u64, "step"),
        );
        let done = words::in_state(run, StepState::Succeeded).count();
        let standing = || format!("{start}, and has done {done} of {all}{}", self.clauses(run));
        let fate = match run.progress {
            Progress::Queued | Progress::Skipped(_) => return None,
            Progress::Succeeded => {
                let end = steps::ended(run)?;
                let took = words::between(earlier(end, run.took(end).unwrap_or_default()), end);
                let part = (done < run.steps.len()).then(|| format!("{done} of "));
                format!(
                    "{start}, and succeeded with {}{all} in {took}",
                    part.unwrap_or_default()
                )
            }
            Progress::Failed => {
                let how = failure(run).unwrap_or_else(|| "it ran out of time".into());
                format!("{start}, and failed: {how}")
            }
            Progress::Cancelled => format!("{start}, and was cancelled after {done} of {all}"),
            Progress::Running => standing(),
            Progress::Waiting { deadline } => {
                let until = deadline.map(|at| format!("; time runs out at {}", self.time(at)));
                standing() + &until.unwrap_or_default()
            }
            Progress::Retrying { retry_at } => {
                format!(
                    "{}; the next attempt {}",
                    standing(),
                    self.retry_due(retry_at)
                )
            }
        };
        Some(fate + &words::conditions(run))
    }

    /// What has failed, what goes on, and what is waited for.
    fn clauses(&self, run: &Run) -> String {
        let place = (self.standstill.as_ref())
            .map_or_else(|| self.slot.clone(), |reason| format!("because {reason}"));
        let clause = |(state, one, several, rest): (_, &str, &str, &str)| {
            let is_one = words::in_state(run, state).count() == 1;
            let verb = if is_one { one } else { several };
            Some(format!("{} {verb} {rest}", words::named(run, state, "`")?))
        };
        let states = [
            (StepState::Running, "is", "are", "running"),
            (StepState::Waiting, "waits", "wait", "for approval"),
            (StepState::Retrying, "waits", "wait", "to be retried"),
            (StepState::Queued, "waits", "wait", place.as_str()),
        ];
        let clauses = failure(run).into_iter();
        let clauses = clauses.chain(states.into_iter().filter_map(clause));
        clauses.map(|clause| format!("; {clause}")).collect()
    }
}

/// The step that failed first, and how.
fn failure(run: &Run) -> Option<String> {
    let step = run.failed_step()?;
    let (name, tasks) = (&step.name, step.tasks);
    let first = match (&step.error, run.telling_attempt()) {
        (Some(error), _) => format!("step `{name}` failed ({error})"),
        (None, Some((_, attempt))) => match attempt.item {
            Some(item) => format!(
                "step `{name}` failed for {} of {}, of which item {item} {}",
                tasks.failed,
                words::counted(tasks.total.into(), "item"),
                words::ending(attempt)
            ),
            None => format!("step `{name}` {}", words::ending(attempt)),
        },
        (None, None) => format!("step `{name}` failed"),
    };
    let failed = words::in_state(run, StepState::Failed).filter(|it| !it.failure_allowed);
    Some(match failed.count() as u64 - 1 {
        0 => first,
        more => format!(
            "{first}, and {} failed too",
            words::counted(more, "other step")
        ),
    })
}
