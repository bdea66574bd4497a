//! `every 5m`: a fixed interval, in humantime's notation.

use super::token::Token;
use crate::interval::Interval;
use crate::model::{Parsed, Rule};
use crate::{Error, ErrorKind, parse_duration};

pub(super) fn parse(whole: Token<'_>) -> Result<Parsed, Error> {
    let value = whole.without_keyword("every");
    let length = parse_duration(value.text).map_err(|error| match error.kind() {
        ErrorKind::OutOfRange => {
            value.out_of_range("an interval that fits in 64-bit seconds and whole nanoseconds")
        }
        _ => value
            .expected("an interval such as `30s`, `5m` or `1h 30m`")
            .with_help("give each number a unit: ms, s, m, h, d or w"),
    })?;
    Ok(Rule::Interval(Interval::new(length, value.span())?).into())
}
