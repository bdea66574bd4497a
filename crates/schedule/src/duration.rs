//! Lengths of time, in humantime's notation.

use std::time::Duration;

use humantime::DurationError;

use crate::{Error, ErrorKind};

/// Reads a length of time as `every` does.
///
/// ```
/// assert_eq!(tocsin_schedule::parse_duration("1h 30m")?.as_secs(), 5400);
/// # Ok::<(), tocsin_schedule::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::OutOfRange`] if it does not fit a [`Duration`], and otherwise [`ErrorKind::Syntax`].
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    sum_of_terms(text).map_err(|error| {
        let kind = match error {
            DurationError::NumberOverflow => ErrorKind::OutOfRange,
            _ => ErrorKind::Syntax,
        };
        Error::new(kind, 0..text.len(), error.to_string())
    })
}

/// humantime's own sum panics if it comes to exactly 2^64 seconds, so it gets one term at a time.
fn sum_of_terms(mut text: &str) -> Result<Duration, DurationError> {
    let mut sum = Duration::ZERO;
    loop {
        let unit = text.find(char::is_alphabetic).unwrap_or(text.len());
        let length = text[unit..].find(|c: char| c.is_ascii_digit());
        let (term, rest) = text.split_at(length.map_or(text.len(), |length| unit + length));
        sum = sum
            .checked_add(humantime::parse_duration(term)?)
            .ok_or(DurationError::NumberOverflow)?;
        if rest.is_empty() {
            return Ok(sum);
        }
        text = rest;
    }
}
