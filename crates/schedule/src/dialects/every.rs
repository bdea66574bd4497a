//! `every 5m`: a fixed interval, in humantime's notation.

use std::time::Duration;

use humantime::DurationError;

use super::token::Token;
use crate::Error;
use crate::interval::Interval;
use crate::model::{Parsed, Rule};

pub(super) fn parse(whole: Token<'_>) -> Result<Parsed, Error> {
    let value = whole.without_keyword("every");
    let length = sum_of_terms(value.text).map_err(|error| match error {
        DurationError::NumberOverflow => {
            value.out_of_range("an interval that fits in 64-bit seconds and whole nanoseconds")
        }
        _ => value
            .expected("an interval such as `30s`, `5m` or `1h 30m`")
            .with_help("give each number a unit: ms, s, m, h, d or w"),
    })?;
    Ok(Rule::Interval(Interval::new(length, value.span())?).into())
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
