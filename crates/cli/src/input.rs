//! Arguments that several commands share.

mod instant;
mod schedule;
mod zone;

use std::time::Duration;

use tocsin_config::Diagnostic;

pub(crate) use self::instant::{instant, now};
pub(crate) use self::schedule::{GivenSchedule, ScheduleArgs};

/// A `value_parser` for a duration.
#[allow(dead_code)]
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    tocsin_config::parse_duration(text).map_err(|error| for_clap(&error))
}

/// The wording of an error in a flag's value, where clap itself names the flag.
#[allow(dead_code)]
pub(crate) fn for_clap(error: &Diagnostic) -> String {
    match error.help() {
        Some(help) => format!("{error}\n\n  tip: {help}"),
        None => error.to_string(),
    }
}
