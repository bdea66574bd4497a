//! Resumable iteration, unions and retries.

use std::time::Duration;

use tocsin_schedule::{ErrorKind, Occurrence, Schedule};

use crate::support::{assert_next, at, parse, parse_in};

#[test]
fn an_interval_keeps_its_grid_when_the_cursor_moves() {
    let schedule = Schedule::every(Duration::from_secs(600)).unwrap();
    let mut cursor = schedule.cursor(at("2026-01-01T00:03Z"));
    cursor.move_to(at("2026-01-01T05:00Z"));
    cursor.move_up_to(at("2026-01-01T01:00Z"));
    assert_eq!(
        schedule.advance(&mut cursor).unwrap().start,
        at("2026-01-01T05:03Z")
    );
    assert_eq!(
        schedule.before(at("2026-01-01T00:00Z")).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn a_cursor_from_another_schedule_carries_on_from_its_instant() {
    let mut cursor = parse("@daily").cursor(at("2026-01-01T00:03Z"));
    assert_eq!(
        parse("every 1h").advance(&mut cursor).unwrap().start,
        at("2026-01-01T01:03Z")
    );
    assert_eq!(
        parse("@hourly").advance(&mut cursor).unwrap().start,
        at("2026-01-01T02:00Z")
    );
}

#[test]
fn a_union_lists_a_shared_start_once() {
    let union = Schedule::union([
        parse("0 0,12 * * *"),
        parse_in("Asia/Tokyo", "at 09:00,10:00"),
    ])
    .unwrap();
    assert_next(
        &union,
        "2025-12-31T23:00Z",
        &[
            "2026-01-01T00:00Z",
            "2026-01-01T01:00Z",
            "2026-01-01T12:00Z",
        ],
    );
    assert_eq!(
        Schedule::union([union, parse("@daily")])
            .unwrap()
            .members()
            .len(),
        3
    );
    assert_eq!(Schedule::union([]), None);
}

#[test]
fn retries_start_at_once_and_stay_inside_the_window() {
    let window = Occurrence {
        start: at("2026-01-01T10:00Z"),
        end: Some(at("2026-01-01T10:30Z")),
    };
    let schedule = parse("*/15 * * * *");
    let mut cursor = schedule.retry_cursor(window.start);
    let retries = std::iter::from_fn(|| schedule.advance_within(&mut cursor, Some(window)));
    let expected = [
        "2026-01-01T10:00Z",
        "2026-01-01T10:15Z",
        "2026-01-01T10:30Z",
    ];
    assert_eq!(
        retries.map(|retry| retry.start).collect::<Vec<_>>(),
        expected.map(at)
    );
}

#[test]
fn a_year_of_seconds_is_skipped_in_bulk() {
    let seconds = || parse_in("America/New_York", "* * * * * *");
    let union = |other| Schedule::union([seconds(), parse(other)]).unwrap();
    let (start, until) = (at("2026-01-01T00:00Z"), at("2027-01-01T00:00Z"));
    for schedule in [
        seconds(),
        parse("every 1s"),
        union("*/2 * * * * *"),
        union("every 30d"),
    ] {
        let mut cursor = schedule.cursor(start);
        let skipped = schedule.skip(&mut cursor, until, u64::MAX).unwrap();
        assert_eq!(
            (skipped.count, skipped.last.start),
            (365 * 86_400, until),
            "{schedule}"
        );
    }
}
