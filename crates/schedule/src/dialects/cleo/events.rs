//! Schedules that wait for something to happen: `on new file arrives`, `on user session ends`.

use super::scanner::Scanner;
use crate::{Error, ErrorKind, EventFilter, EventKind, EventOutcome};

const FORMS: &str = "the events are `on new file arrives` and `on user session ends`; either may end in `success` or `failure`";

pub(super) fn is_next(scanner: &Scanner<'_>) -> bool {
    let mut ahead = *scanner;
    ahead.phrase("on new") || ahead.phrase("on user")
}

/// Takes the rest of the text as a list of events.
pub(super) fn read(scanner: &mut Scanner<'_>) -> Result<Vec<EventFilter>, Error> {
    let mut filters: Vec<EventFilter> = Vec::new();
    loop {
        let start = scanner.position();
        let filter = filter(scanner)?;
        if filters.iter().any(|earlier| earlier.kind == filter.kind) {
            return Err(Error::new(
                ErrorKind::Conflict,
                scanner.since(start),
                "this event is named twice",
            )
            .with_help("name it once; without `success` or `failure` it matches both"));
        }
        filters.push(filter);
        if scanner.rest().is_empty() {
            return Ok(filters);
        }
        if !scanner.symbol(',') {
            let what = match filter.outcome {
                Some(_) => "`,` or the end of the schedule",
                None => "`success`, `failure`, `,` or the end of the schedule",
            };
            return Err(scanner.expected(what).with_help(FORMS));
        }
    }
}

fn filter(scanner: &mut Scanner<'_>) -> Result<EventFilter, Error> {
    scanner.require("on", FORMS)?;
    let kind = if scanner.phrase("new") {
        scanner.require("file arrives", FORMS)?;
        EventKind::FileArrives
    } else if scanner.phrase("user") {
        scanner.require("session ends", FORMS)?;
        EventKind::SessionEnds
    } else {
        return Err(scanner
            .expected("an event")
            .with_help(format!("events and times cannot be mixed; {FORMS}")));
    };
    let outcome = if scanner.phrase("success") {
        Some(EventOutcome::Success)
    } else {
        scanner.phrase("failure").then_some(EventOutcome::Failure)
    };
    Ok(EventFilter { kind, outcome })
}
