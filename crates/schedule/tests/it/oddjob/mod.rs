//! Oddjob's XML. Instants are written in UTC, to the minute; 5 January 2026 is a Monday.

mod conformance;
mod defects;
mod elements;
mod errors;
mod iteration;
mod old;
mod properties;
mod timers;

use jiff::Timestamp;
use tocsin_schedule::{Occurrence, Parser, Schedule};

fn instant(minute: &str) -> Timestamp {
    format!("{minute}Z").parse().unwrap()
}

fn in_zone(zone: &str) -> Parser {
    Parser::new().zone(crate::support::zone(zone))
}

/// A point, `start..end` with the end's date only where it differs, or `start..` for no end.
fn show(occurrence: Occurrence) -> String {
    let minute = |at: Timestamp| at.strftime("%Y-%m-%d %H:%M").to_string();
    let start = minute(occurrence.start);
    match occurrence.end.map(minute) {
        _ if occurrence.is_point() => start,
        Some(end) => format!("{start}..{}", end.trim_start_matches(&start[..11])),
        None => format!("{start}.."),
    }
}

/// Checks the first occurrences after an instant. A final `"end"` says that there are no more.
#[track_caller]
fn assert_lists(schedule: &Schedule, after: &str, expected: &[&str]) {
    let found = schedule
        .after(instant(after))
        .map(show)
        .chain(["end".into()]);
    assert_eq!(
        found.take(expected.len()).collect::<Vec<_>>(),
        expected,
        "{schedule}"
    );
}

#[track_caller]
fn assert_gives(text: &str, after: &str, expected: &[&str]) {
    assert_lists(&text.parse().unwrap(), after, expected);
}

/// Today's elements, each the refinement of the one before: `nest(&["weekly on='1'", "daily"])`.
pub(crate) fn nest(tags: &[&str]) -> String {
    let (tag, inner) = tags.split_first().unwrap();
    let name = tag.split(' ').next().unwrap();
    match inner {
        [] if tag.starts_with('<') => (*tag).into(),
        [] => format!("<schedules:{tag}/>"),
        _ => format!(
            "<schedules:{tag}><refinement>{}</refinement></schedules:{name}>",
            nest(inner)
        ),
    }
}

pub(crate) fn list(members: &[String]) -> String {
    format!(
        "<schedules:list><schedules>{}</schedules></schedules:list>",
        members.concat()
    )
}

/// An empty `alternative` is none.
pub(crate) fn broken(schedule: &str, breaks: &str, alternative: &str) -> String {
    format!(
        "<schedules:broken><schedule>{schedule}</schedule><breaks>{breaks}</breaks>\
         <alternative>{alternative}</alternative></schedules:broken>"
    )
}
