//! How long a workflow took: the time in which a task ran or an approval waited.
//!
//! So the wait for a retry does not count, just as it does not for a plain run.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Attempt, Outcome, Run, StepName, StepRecord, Workflow};

impl Workflow {
    /// The time that lies in at least one of `spans`, which may overlap.
    pub fn time_in(spans: impl IntoIterator<Item = Range<Timestamp>>) -> Duration {
        let mut spans = Vec::from_iter(spans);
        spans.sort_unstable_by_key(|span| span.start);
        let (mut total, mut reached) = (Duration::ZERO, Timestamp::MIN);
        for span in spans {
            let fresh = span.start.max(reached).duration_until(span.end);
            total += Duration::try_from(fresh).unwrap_or_default();
            reached = reached.max(span.end);
        }
        total
    }
}

fn span(attempt: &Attempt, now: Timestamp) -> Range<Timestamp> {
    attempt.started_at..attempt.ended_at.unwrap_or(now)
}

fn approval_span(step: &StepRecord, now: Timestamp) -> Option<Range<Timestamp>> {
    step.approval.as_ref()?;
    Some(step.started_at?..step.ended_at.unwrap_or(now))
}

impl Run {
    /// How long its last attempt took, or a workflow as a whole, by `now`. `None` until it has begun.
    pub fn took(&self, now: Timestamp) -> Option<Duration> {
        let first = match self.steps.len() {
            0 => self.attempts.len().saturating_sub(1),
            _ => 0,
        };
        let tasks = self.attempts[first..].iter().map(|it| span(it, now));
        let approvals = self.steps.iter().filter_map(|it| approval_span(it, now));
        let mut spans = tasks.chain(approvals).peekable();
        spans.peek()?;
        Some(Workflow::time_in(spans))
    }

    /// How much of that time went into work that need not be done again.
    pub fn worked(&self, now: Timestamp) -> Duration {
        let counts = |it: &&Attempt| it.outcome.is_none_or(|it| it == Outcome::Succeeded);
        let tasks = self.attempts.iter().filter(counts).map(|it| span(it, now));
        let approvals = self.steps.iter().filter_map(|it| approval_span(it, now));
        Workflow::time_in(tasks.chain(approvals))
    }

    /// How long each step that has begun took, by `now`.
    pub fn steps_took(&self, now: Timestamp) -> HashMap<&StepName, Duration> {
        let begun = self.steps.iter().filter(|step| step.started_at.is_some());
        let mut spans: HashMap<_, _> = begun
            .map(|step| (&step.name, (step, Vec::from_iter(approval_span(step, now)))))
            .collect();
        for (position, attempt) in self.attempts.iter().enumerate() {
            if let Some((step, spans)) = attempt.step.as_ref().and_then(|it| spans.get_mut(it))
                && position >= step.earlier_attempts
            {
                spans.push(span(attempt, now));
            }
        }
        let spans = spans.into_iter();
        spans
            .map(|(name, (_, spans))| (name, Workflow::time_in(spans)))
            .collect()
    }
}
