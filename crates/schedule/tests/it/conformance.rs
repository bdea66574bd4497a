//! The recorded answers of each language's home implementation.

use serde::Deserialize;
use tocsin_schedule::jiff::Timestamp;
use tocsin_schedule::{Dialect, Parser};

use crate::support::{starts, zone};

#[derive(Deserialize)]
struct Record {
    dialect: Dialect,
    schedule: String,
    source: String,
    #[serde(default)]
    invalid: bool,
    tz: Option<String>,
    after: Option<Timestamp>,
    next: Option<Vec<Timestamp>>,
    windows: Option<Vec<(Timestamp, Option<Timestamp>)>>,
}

/// Checks every line of a file in `tests/conformance/`, and reports all that fail.
pub(crate) fn run(records: &str) {
    assert_ne!(records.lines().count(), 0);
    let failures: Vec<_> = records
        .lines()
        .filter_map(|line| {
            Some(format!(
                "{line}\n  {}",
                check(serde_json::from_str(line).unwrap()).err()?
            ))
        })
        .collect();
    assert!(
        failures.is_empty(),
        "{} records failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

fn check(record: Record) -> Result<(), String> {
    let parser = Parser::new()
        .dialect(record.dialect)
        .zone(record.tz.as_deref().map(zone));
    let schedule = match (parser.parse(&record.schedule), record.invalid) {
        (Ok(schedule), false) => schedule,
        (Err(_), true) => return Ok(()),
        (Ok(_), true) => return Err("accepted".into()),
        (Err(error), false) => return Err(format!("refused: {error}")),
    };
    let after = record.after.unwrap();
    // A bug report lists only the first few; anywhere else, a short list means that it ends.
    let wanted = |listed, full| {
        if record.source.starts_with("http") {
            listed
        } else {
            full
        }
    };
    if let Some(expected) = record.windows {
        let found = schedule.after(after).take(wanted(expected.len(), 6));
        let found: Vec<_> = found.map(|window| (window.start, window.end)).collect();
        return (found == expected)
            .then_some(())
            .ok_or(format!("found {found:?}"));
    }
    let expected = record.next.unwrap();
    let found = starts(&schedule, after, wanted(expected.len(), 8));
    (found == expected)
        .then_some(())
        .ok_or(format!("found {found:?}"))
}

#[test]
fn cron() {
    run(include_str!("../conformance/cron.jsonl"));
}

#[test]
fn crontab() {
    run(include_str!("../conformance/crontab.jsonl"));
}

#[test]
fn quartz() {
    run(include_str!("../conformance/quartz.jsonl"));
}

#[test]
fn cassiopeia() {
    run(include_str!("../conformance/cassiopeia.jsonl"));
}
