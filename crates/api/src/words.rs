//! Counts, instants, lengths of time, zones and failures inside a sentence.

mod after;
mod conditions;
mod deadlines;
mod runs;
mod unfinished;
mod usage;

use std::time::Duration;

use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// How a stranded job's warning begins.
pub const NO_TAKER: &str = "no active server or worker";

pub use self::after::*;
pub use self::conditions::*;
pub use self::deadlines::*;
pub use self::runs::*;
pub use self::unfinished::*;
pub use self::usage::*;

/// `Tue 2026-03-03 10:00:00 CET`.
pub fn instant(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned_datetime(zone.clone())
        .strftime("%a %Y-%m-%d %H:%M:%S %Z")
        .to_string()
}

/// `2m 5s`, or `250ms` below a second.
pub fn between(from: Timestamp, to: Timestamp) -> String {
    let length = from.duration_until(to).abs();
    match length.as_secs() {
        0 => format!("{}ms", length.as_millis()),
        seconds => span(Duration::from_secs(seconds.unsigned_abs())),
    }
}

/// `1h 2m 5s`.
pub fn span(length: Duration) -> String {
    format!(
        "{:#}",
        SignedDuration::try_from(length).unwrap_or(SignedDuration::MAX)
    )
}

/// `1 attempt`, `3 attempts`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A zone's IANA name, or its offset.
pub fn zone_name(zone: &TimeZone) -> String {
    DateTimePrinter::new()
        .time_zone_to_string(zone)
        .unwrap_or_else(|_| "local".into())
}

/// Why a job starts nothing before `until`.
pub fn clock_set_back(until: Timestamp, zone: &TimeZone) -> String {
    format!(
        "the clock was set back, so nothing is scheduled until after {} unless the job is reset",
        instant(until, zone)
    )
}

/// The first few names, and a count of the rest: `a, b, c and 2 more`. `None` if there are none.
pub fn listed(mut names: impl Iterator<Item = impl ToString>) -> Option<String> {
    const MOST: usize = 3;
    let first = names.by_ref().take(MOST).map(|name| name.to_string());
    let first = first.reduce(|all, name| format!("{all}, {name}"))?;
    Some(match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    })
}
