//! Shorthands for the tests.

use tocsin_schedule::jiff::Timestamp;
use tocsin_schedule::jiff::tz::{TimeZone, TimeZoneDatabase};
use tocsin_schedule::{Parser, Schedule};

/// From the bundled database, so that the host's copy cannot change an answer.
pub(crate) fn zone(name: &str) -> TimeZone {
    TimeZoneDatabase::bundled().get(name).unwrap()
}

pub(crate) fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

pub(crate) fn parse(text: &str) -> Schedule {
    text.parse()
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub(crate) fn parse_in(zone_name: &str, text: &str) -> Schedule {
    Parser::new().zone(zone(zone_name)).parse(text).unwrap()
}

pub(crate) fn starts(schedule: &Schedule, after: Timestamp, count: usize) -> Vec<Timestamp> {
    schedule
        .after(after)
        .take(count)
        .map(|next| next.start)
        .collect()
}

#[track_caller]
pub(crate) fn assert_next(schedule: &Schedule, after: &str, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().map(|text| at(text)).collect();
    assert_eq!(
        starts(schedule, at(after), expected.len()),
        expected,
        "{schedule}"
    );
}
