//! The values of attributes: times, days, dates and numbers.

use std::ops::RangeInclusive;

use jiff::civil::Date;

use super::suggestion;
use super::xml::Attribute;
use crate::describe::{MONTHS, WEEKDAYS};
use crate::suggest::quoted;
use crate::windows::day_number;
use crate::windows::model::{DAY, Day, HOUR, Millis, YearDay};
use crate::{Error, ErrorKind};

/// Longer than the whole calendar, so that any longer interval means the same.
const LONGEST_INTERVAL_HOURS: i64 = 10_000 * 366 * 24;

pub(super) fn time(attribute: &Attribute<'_>) -> Result<Millis, Error> {
    const EXPECTED: &str = "a time from 00:00 to 24:00, such as `09:30` or `09:30:15.250`";
    match clock(attribute, EXPECTED)? {
        time @ ..=DAY => Ok(time),
        _ => Err(refuse(attribute, ErrorKind::OutOfRange, EXPECTED)),
    }
}

pub(super) fn interval(attribute: &Attribute<'_>) -> Result<Millis, Error> {
    const EXPECTED: &str = "hours and minutes above zero, such as `00:15`, `48:00` or `00:00:30`";
    match clock(attribute, EXPECTED)? {
        0 => Err(refuse(attribute, ErrorKind::OutOfRange, EXPECTED)),
        length => Ok(length),
    }
}

/// `H:mm[:ss[.fff]]`
fn clock(attribute: &Attribute<'_>, expected: &str) -> Result<Millis, Error> {
    let fields = || {
        let (hours, rest) = attribute.value.trim().split_once(':')?;
        let (minutes, rest) = rest.split_once(':').unwrap_or((rest, "00"));
        let (seconds, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
        let fraction = digits(fraction, 1..=3)? * [100, 10, 1][fraction.len() - 1];
        let hours = digits(hours, 1..=usize::MAX)?.min(LONGEST_INTERVAL_HOURS);
        Some((
            hours,
            digits(minutes, 2..=2)?,
            digits(seconds, 2..=2)?,
            fraction,
        ))
    };
    match fields() {
        Some((hours, minutes @ ..60, seconds @ ..60, fraction)) => {
            Ok(hours * HOUR + (minutes * 60 + seconds) * 1000 + fraction)
        }
        Some(_) => Err(refuse(attribute, ErrorKind::OutOfRange, expected)),
        None => Err(refuse(attribute, ErrorKind::Syntax, expected)),
    }
}

/// Monday is 0.
pub(super) fn weekday(attribute: &Attribute<'_>) -> Result<u8, Error> {
    let expected = "a weekday's name, or 1 (Monday) to 7";
    let mut names = WEEKDAYS;
    names.rotate_left(1);
    Ok(calendar_name(attribute, &names, expected)?.unsigned_abs() - 1)
}

pub(super) fn month(attribute: &Attribute<'_>) -> Result<i8, Error> {
    calendar_name(attribute, &MONTHS, "a month's name, or 1 to 12")
}

fn calendar_name(attribute: &Attribute<'_>, names: &[&str], expected: &str) -> Result<i8, Error> {
    if let Some(number) = position(attribute.value.trim(), names) {
        return Ok(number);
    }
    let numbered: Vec<_> = names.iter().copied().zip(1..).collect();
    let is_valid = |number: i8| numbered.iter().any(|named| named.1 == number);
    named_number(attribute, &numbered, is_valid, expected)
}

/// The place, from 1, of a name or of its first three letters.
fn position(text: &str, names: &[&str]) -> Option<i8> {
    let matches = |name: &str| {
        [name, &name[..3]]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(text))
    };
    names
        .iter()
        .zip(1..)
        .find_map(|(name, place)| matches(name).then_some(place))
}

pub(super) fn month_day(attribute: &Attribute<'_>) -> Result<i8, Error> {
    let names = [("LAST", 0), ("PENULTIMATE", -1)];
    let expected = "a day from 1 to 31, `LAST`, `PENULTIMATE`, or -1 to -30 days before the last";
    named_number(attribute, &names, |day| (-30..=31).contains(&day), expected)
}

pub(super) fn week(attribute: &Attribute<'_>) -> Result<i8, Error> {
    let names = [
        ("FIRST", 1),
        ("SECOND", 2),
        ("THIRD", 3),
        ("FOURTH", 4),
        ("FIFTH", 5),
        ("LAST", -1),
        ("PENULTIMATE", -2),
    ];
    let expected = "a week from 1 to 5 or -1 to -5, `FIRST` to `FIFTH`, `LAST` or `PENULTIMATE`";
    named_number(
        attribute,
        &names,
        |week| (1..=5).contains(&week.unsigned_abs()),
        expected,
    )
}

fn named_number(
    attribute: &Attribute<'_>,
    names: &[(&str, i8)],
    is_valid: impl Fn(i8) -> bool,
    expected: &str,
) -> Result<i8, Error> {
    let text = attribute.value.trim();
    if let Some((_, number)) = names
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text))
    {
        return Ok(*number);
    }
    if digits(text.strip_prefix('-').unwrap_or(text), 1..=usize::MAX).is_some() {
        let number = text.parse().ok().filter(|&number| is_valid(number));
        return number.ok_or_else(|| refuse(attribute, ErrorKind::OutOfRange, expected));
    }
    let error = refuse(attribute, ErrorKind::Syntax, expected);
    Err(
        match suggestion(text, names.iter().map(|(name, _)| *name)) {
            Some(help) => error.with_help(help),
            None => error,
        },
    )
}

/// `MM-dd`, or a day and a month's name in either order.
pub(super) fn year_day(attribute: &Attribute<'_>) -> Result<YearDay, Error> {
    const EXPECTED: &str = "a month and a day, such as `12-25`";
    let fields = || {
        let (left, right) = attribute.value.trim().split_once(['-', ' '])?;
        match (position(left, &MONTHS), position(right, &MONTHS)) {
            (Some(month), _) => Some((month, small(right)?)),
            (_, Some(month)) => Some((month, small(left)?)),
            _ => Some((small(left)?, small(right)?)),
        }
    };
    match fields() {
        Some((month @ 1..=12, day @ 1..=31)) => Ok(YearDay { month, day }),
        Some(_) => Err(refuse(attribute, ErrorKind::OutOfRange, EXPECTED)),
        None => Err(refuse(attribute, ErrorKind::Syntax, EXPECTED)),
    }
}

/// `yyyy-MM-dd` or `dd-MMM-yyyy`.
pub(super) fn date(attribute: &Attribute<'_>) -> Result<Day, Error> {
    let fields = || {
        let (left, rest) = attribute.value.trim().split_once('-')?;
        let (middle, right) = rest.split_once('-')?;
        let (year, month, day) = match position(middle, &MONTHS) {
            Some(month) => (right, month, left),
            None => (left, small(middle)?, right),
        };
        Some((digits(year, 4..=4)?.try_into().ok()?, month, small(day)?))
    };
    let malformed = || refuse(attribute, ErrorKind::Syntax, "a date, such as `2030-12-25`");
    let (year, month, day) = fields().ok_or_else(malformed)?;
    let date = Date::new(year, month, day).ok().filter(|_| year > 0);
    date.map(day_number)
        .ok_or_else(|| refuse(attribute, ErrorKind::OutOfRange, "a date that exists"))
}

pub(super) fn number(attribute: &Attribute<'_>, least: u32) -> Result<u32, Error> {
    let expected = format!("a whole number from {least} to {}", u32::MAX);
    let number = digits(attribute.value.trim(), 1..=usize::MAX)
        .ok_or_else(|| refuse(attribute, ErrorKind::Syntax, &expected))?;
    let number = u32::try_from(number).ok().filter(|&number| number >= least);
    number.ok_or_else(|| refuse(attribute, ErrorKind::OutOfRange, &expected))
}

pub(super) fn boolean(attribute: &Attribute<'_>) -> Result<bool, Error> {
    match attribute.value.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(refuse(attribute, ErrorKind::Syntax, "`true` or `false`")),
    }
}

/// A number too large to hold is the largest that can be.
fn digits(text: &str, length: RangeInclusive<usize>) -> Option<i64> {
    let is_number = length.contains(&text.len()) && text.bytes().all(|it| it.is_ascii_digit());
    is_number.then(|| text.parse().unwrap_or(i64::MAX))
}

fn small(text: &str) -> Option<i8> {
    digits(text, 1..=2)?.try_into().ok()
}

fn refuse(attribute: &Attribute<'_>, kind: ErrorKind, expected: &str) -> Error {
    attribute.error(
        kind,
        format!("expected {expected}, found {}", quoted(&attribute.value)),
    )
}
