//! A simulation's runs, for people.

use std::io::{self, Write};

use anstyle::Style;
use jiff::tz::TimeZone;
use tocsin_engine::{Heartbeat, Outcome, Progress, Run, RunState};

use crate::output::{BOLD, DIM, Table, human};

pub(super) fn write(out: &mut dyn Write, runs: &[Run], zone: &TimeZone) -> io::Result<()> {
    if runs.is_empty() {
        return writeln!(out, "Nothing runs in this period.");
    }
    let heading = ["SCHEDULED", "JOB", "STATE", "STARTED", "NOTES"].map(String::from);
    let rows = runs.iter().map(|run| {
        [
            human::instant(run.scheduled_at, zone),
            run.job.to_string(),
            run.state().to_string(),
            started(run, zone),
            notes(run, zone),
        ]
    });
    let plain = Style::new();
    Table::new([plain, BOLD, plain, plain, DIM]).write(out, [heading].into_iter().chain(rows))?;
    writeln!(out, "\n{}", totals(runs))
}

fn started(run: &Run, zone: &TimeZone) -> String {
    match run.attempts.first() {
        None => String::new(),
        Some(first) if first.started_at == run.scheduled_at => "on time".into(),
        Some(first) => human::instant(first.started_at, zone),
    }
}

fn notes(run: &Run, zone: &TimeZone) -> String {
    let mut notes = Vec::new();
    if let [_, .., last] = run.attempts.as_slice() {
        let last = human::instant(last.started_at, zone);
        notes.push(format!(
            "{} attempts, the last at {last}",
            run.attempts.len()
        ));
    }
    if let Some(last) = run.attempts.last() {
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
