//! Runs as an iCalendar file (RFC 5545): one event each, in UTC, so that no reader has to agree
//! with Tocsin about rules or zones.

use jiff::Timestamp;
use tocsin_config::Diagnostic;
use tocsin_schedule::{Occurrence, Schedule};

use crate::failure::Failure;

const MAX_EVENTS: usize = 10_000;
const MAX_LINE_BYTES: usize = 75;
/// Every event repeats the summary, and a schedule's sentence has no limit of its own.
const MAX_SUMMARY_CHARS: usize = 200;

pub(super) fn file(
    schedule: &Schedule,
    runs: impl Iterator<Item = Occurrence>,
    now: Timestamp,
) -> Result<String, Failure> {
    let runs: Vec<_> = runs.take(MAX_EVENTS + 1).collect();
    if runs.is_empty() {
        let error =
            Diagnostic::error("no run falls in these months, and a calendar file needs one");
        let help = "give another `--from`, or more `--months`";
        return Err(Failure::Failed(error.with_help(help)));
    }
    if runs.len() > MAX_EVENTS {
        let message = format!("expected at most {MAX_EVENTS} runs for a calendar file, found more");
        let help = "give fewer `--months`, or list the runs with `tocsin next --json`";
        return Err(Diagnostic::error(message).with_help(help).into());
    }

    let (summary, identity) = (summary(schedule), fingerprint(schedule.text()));
    let mut file = String::new();
    let mut line = |text: &str| push_folded(&mut file, text);
    line("BEGIN:VCALENDAR");
    line("VERSION:2.0");
    line("PRODID:-//Tocsin//Tocsin//EN");
    for run in runs {
        let start = utc(run.start);
        line("BEGIN:VEVENT");
        line(&format!(
            "UID:{}-{identity:016x}@tocsin",
            run.start.as_millisecond()
        ));
        line(&format!("DTSTAMP:{}", utc(now)));
        line(&format!("DTSTART:{start}"));
        if let Some(end) = run.end.map(utc).filter(|end| *end != start) {
            line(&format!("DTEND:{end}"));
        }
        line(&format!("SUMMARY:{summary}"));
        line("TRANSP:TRANSPARENT");
        line("END:VEVENT");
    }
    line("END:VCALENDAR");
    Ok(file)
}

fn utc(at: Timestamp) -> String {
    at.strftime("%Y%m%dT%H%M%SZ").to_string()
}

fn summary(schedule: &Schedule) -> String {
    let mut text = String::new();
    for (index, letter) in schedule.describe().chars().enumerate() {
        match letter {
            _ if index == MAX_SUMMARY_CHARS => return text + "…",
            '\\' | ';' | ',' => text.extend(['\\', letter]),
            _ => text.push(letter),
        }
    }
    text
}

/// FNV-1a, which is the same in every release, so that a second import updates the first's events.
fn fingerprint(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

fn push_folded(file: &mut String, mut line: &str) {
    let mut room = MAX_LINE_BYTES;
    while line.len() > room {
        let (head, rest) = line.split_at(line.floor_char_boundary(room));
        file.extend([head, "\r\n "]);
        (line, room) = (rest, MAX_LINE_BYTES - 1);
    }
    file.extend([line, "\r\n"]);
}
