//! Durations, as files and flags write them.

use std::time::Duration;

use tocsin_schedule::ErrorKind;

use crate::Diagnostic;

/// Longer than any schedule lives, and short enough to add to any present-day instant.
const MAX_YEARS: u64 = 1000;
const SECONDS_PER_YEAR: u64 = 31_557_600;

/// Reads a duration such as `500ms`, `90s` or `1h 30m`, of at most 1000 years.
///
/// # Errors
/// The diagnostic has no location: the caller knows where `text` stands.
pub fn parse_duration(text: &str) -> Result<Duration, Diagnostic> {
    match tocsin_schedule::parse_duration(text).map_err(|error| error.kind()) {
        Ok(duration) if duration.as_secs() <= MAX_YEARS * SECONDS_PER_YEAR => Ok(duration),
        Ok(_) | Err(ErrorKind::OutOfRange) => Err(Diagnostic::error(format!(
            "expected a duration of whole nanoseconds, up to {MAX_YEARS} years, found `{text}`"
        ))),
        Err(_) => Err(
            Diagnostic::error(format!("expected a duration, found `{text}`")).with_help(
                "give each number a unit (ms, s, m, h, d or w), as in `500ms`, `90s` or `1h 30m`",
            ),
        ),
    }
}
