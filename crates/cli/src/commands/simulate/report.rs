//! A simulation's runs, for people.

use std::io::{self, Write};

use anstyle::Style;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_engine::{Heartbeat, Outcome, Progress, Run, RunState, StepRecord};

use crate::output::{BOLD, DIM, Table, human};

pub(super) fn write(out: &mut dyn Write, runs: &[Run], zone: &TimeZone) -> io::Result<()> {
    if runs.is_empty() {
        return writeln!(out, "Nothing runs in this period.");
    }
    let heading = ["SCHEDULED", "JOB", "STATE", "STARTED", "NOTES"].map(String::from);
    let rows = runs.iter().flat_map(|run| {
        let own = [
            human::instant(run.scheduled_at, zone),
            run.job.to_string(),
            run.state().to_string(),
            started(run, zone),
            notes(run, zone),
        ];
        let steps = run.steps.iter().map(|step| step_row(run, step, zone));
        [own].into_iter().chain(steps)
    });
    let plain = Style::new();
    Table::new([plain, BOLD, plain, plain, DIM]).write(out, [heading].into_iter().chain(rows))?;
    writeln!(out, "\n{}", totals(runs))
}

fn started(run: &Run, zone: &TimeZone) -> String {
    match first_start(run) {
        None => String::new(),
        Some(first) if first == run.scheduled_at => "on time".into(),
        Some(first) => human::instant(first, zone),
    }
}

fn first_start(run: &Run) -> Option<Timestamp> {
    let steps = run.steps.iter().filter_map(|step| step.started_at);
    steps
        .chain(run.attempts.first().map(|it| it.started_at))
        .min()
}

fn took(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<String> {
    let took = end?.duration_since(start?).unsigned_abs();
    (!took.is_zero()).then(|| format!("took {}", human::length(took)))
}

fn step_row(run: &Run, step: &StepRecord, zone: &TimeZone) -> [String; 5] {
    let attempts = run.attempts.iter();
    let made = attempts.filter(|it| it.step.as_ref() == Some(&step.name) && !it.is_condition);
    let retried = made
        .clone()
        .any(|it| it.outcome.is_some_and(|it| it != Outcome::Succeeded));
    let (made, tasks) = (made.count(), step.tasks);
    let notes = [
        (step.for_each.as_ref().filter(|_| step.started_at.is_some()))
            .map(|_| format!("{} of {} items done", tasks.succeeded, tasks.total)),
        (retried && made > 1).then(|| format!("{made} attempts")),
        (step.skip_reason).and_then(|_| tocsin_api::words::why_skipped(run, step)),
        step.failure_allowed.then(|| "allowed".into()),
        step.error
            .clone()
            .or_else(|| took(step.started_at, step.ended_at)),
    ];
    [
        String::new(),
        format!("  {}", step.name),
        step.state.to_string(),
        step.started_at
            .map_or_else(String::new, |at| human::instant(at, zone)),
        notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ]
}

fn notes(run: &Run, zone: &TimeZone) -> String {
    let mut notes = Vec::new();
    // A workflow's attempts are told with their steps.
    let attempts = if run.steps.is_empty() {
        run.attempts.as_slice()
    } else {
        &[]
    };
    if run.state().is_finished() {
        let end = run.steps.iter().filter_map(|step| step.ended_at).max();
        notes.extend(took(first_start(run), end));
    }
    if let [_, .., last] = attempts {
        let last = human::instant(last.started_at, zone);
        notes.push(format!("{} attempts, the last at {last}", attempts.len()));
    }
    if let Some(last) = attempts.last() {
        let took = last.ended_at.map(|end| end.duration_since(last.started_at));
        let took = took.unwrap_or_default().unsigned_abs();
        match last.outcome {
            Some(Outcome::Lost) => notes.push("lost when the server died".into()),
            Some(Outcome::TimedOut) => {
                notes.push(format!("timed out after {}", human::length(took)))
            }
            Some(Outcome::Failed) if last.node == Heartbeat::NODE => {
                notes.extend(last.error.clone())
            }
            _ if took.is_zero() => {}
            _ => notes.push(format!("took {}", human::length(took))),
        }
    }
    if let Some(what) = tocsin_api::words::waits_for(run, zone) {
        let verb = if run.is_blocked() { "waits" } else { "waited" };
        notes.push(format!("{verb} for {what}"));
    }
    match run.progress {
        Progress::Retrying { retry_at } => {
            notes.push(format!(
                "next attempt at {}",
                human::instant(retry_at, zone)
            ));
        }
        Progress::Waiting {
            deadline: Some(deadline),
        } => {
            notes.push(format!("until {}", human::instant(deadline, zone)));
        }
        Progress::Skipped(skip) if skip.count > 1 => {
            let last = human::instant(skip.last_scheduled_at, zone);
            notes.push(format!(
                "{}: {} occurrences, up to {last}",
                skip.reason, skip.count
            ));
        }
        Progress::Skipped(skip) => notes.push(skip.reason.to_string()),
        _ => {}
    }
    if let Some(risk) = &run.at_risk {
        let since = human::instant(risk.since, zone);
        notes.push(format!(
            "deadline at risk from {since}, because of {}",
            risk.job
        ));
    }
    if let Some(at) = run.deadline_at.filter(|_| run.missed_deadline) {
        notes.push(format!(
            "missed the deadline of {}",
            human::instant(at, zone)
        ));
    }
    notes.extend(run.note.clone());
    notes.join("; ")
}

/// `3 succeeded, 12 skipped`, counting each skipped occurrence.
fn totals(runs: &[Run]) -> String {
    let weight = |run: &Run| match run.progress {
        Progress::Skipped(skip) => skip.count,
        _ => 1,
    };
    let totals = RunState::ALL.iter().filter_map(|&state| {
        let alike = runs.iter().filter(|run| run.state() == state);
        let count = alike.map(weight).reduce(u64::saturating_add)?;
        Some(format!("{count} {state}"))
    });
    totals.collect::<Vec<_>>().join(", ")
}
