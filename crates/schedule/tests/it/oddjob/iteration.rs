//! Windows under cursors, unions and skipping.

use std::iter::from_fn;

use tocsin_schedule::{Cursor, Schedule};

use super::{assert_lists, in_zone, instant, nest, show};

fn parse(tags: &[&str]) -> Schedule {
    in_zone("Europe/London").parse(&nest(tags)).unwrap()
}

#[test]
fn a_stored_cursor_keeps_its_counts_and_stays_small() {
    let schedule = parse(&[
        "daily from='9:00'",
        "count count='2'",
        "interval interval='0:30'",
    ]);
    let start = instant("2026-01-05 00:00");
    let mut stored = serde_json::to_string(&schedule.cursor(start)).unwrap();
    for expected in schedule.after(start).take(500) {
        let mut cursor: Cursor = serde_json::from_str(&stored).unwrap();
        assert_eq!(schedule.advance(&mut cursor), Some(expected));
        stored = serde_json::to_string(&cursor).unwrap();
    }
    assert!(stored.len() < 500, "{stored}");
}

#[test]
fn moving_a_cursor_up_does_not_reopen_a_window() {
    let schedule = parse(&["daily from='9:00' to='17:00'"]);
    let mut cursor = schedule.cursor_past_open(instant("2026-01-05 10:00"));
    cursor.move_up_to(instant("2026-01-05 11:00"));
    assert_eq!(
        schedule.advance(&mut cursor).map(show).unwrap(),
        "2026-01-06 09:00..17:00"
    );
    cursor.move_up_to(instant("2026-01-09 11:00"));
    assert_eq!(
        schedule.advance(&mut cursor).map(show).unwrap(),
        "2026-01-09 09:00..17:00"
    );
}

#[test]
fn a_cursor_from_a_schedule_of_points_carries_on_where_it_was() {
    let mut cursor = "every 1h"
        .parse::<Schedule>()
        .unwrap()
        .cursor(instant("2026-01-05 10:00"));
    let next = parse(&["daily at='9:00'"]).advance(&mut cursor);
    assert_eq!(next.map(show).unwrap(), "2026-01-06 09:00");
}

#[test]
fn a_union_lists_one_start_once_and_keeps_each_members_count() {
    let office = parse(&["daily from='9:00' to='17:00'"]);
    let twice = parse(&["count count='2'", "daily at='20:00'"]);
    let union = Schedule::union([office, "0 9,12 5 * *".parse().unwrap(), twice]).unwrap();
    let expected = [
        "2026-01-05 09:00..17:00",
        "2026-01-05 12:00",
        "2026-01-05 20:00",
        "2026-01-06 09:00..17:00",
        "2026-01-06 20:00",
        "2026-01-07 09:00..17:00",
        "2026-01-08 09:00..17:00",
    ];
    assert_lists(&union, "2026-01-05 00:00", &expected);
}

#[test]
fn what_counts_or_anchors_has_no_past() {
    for tags in [
        &["interval interval='1:00'"][..],
        &["time at='9:00'"],
        &["day-after"],
        &["weekly", "count count='1'", "daily"],
    ] {
        assert!(
            parse(tags).before(instant("2026-01-05 00:00")).is_err(),
            "{tags:?}"
        );
    }
}

#[test]
fn the_past_is_found_beyond_a_long_wait_and_a_dense_day() {
    let schedule = parse(&["date on='1999-12-31'", "interval interval='0:00:00.002'"]);
    let last = schedule
        .before(instant("2026-01-05 00:00"))
        .unwrap()
        .next()
        .unwrap();
    assert_eq!(last.start, instant("1999-12-31 23:59:59.998"));
}

#[test]
fn skipping_agrees_with_stepping() {
    let slots = parse(&[
        "weekly to='fri'",
        "daily from='22:00' to='3:00'",
        "interval interval='0:07'",
    ]);
    let mixed = Schedule::union([
        slots.clone(),
        parse(&["interval interval='0:50'"]),
        "0 * * * *".parse().unwrap(),
    ]);
    let once = parse(&["time from='1:00' to='9:00'", "interval interval='0:01'"]);
    let (start, until) = (instant("2026-03-25 00:00"), instant("2026-04-03 23:30"));
    for schedule in [slots, mixed.unwrap(), once] {
        for limit in [1, 40, 100, usize::MAX] {
            let due = schedule.after(start).take_while(|next| next.start <= until);
            let due: Vec<_> = due.take(limit).collect();
            let mut cursor = schedule.cursor(start);
            let skipped = schedule.skip(&mut cursor, until, limit as u64).unwrap();
            assert_eq!(
                (skipped.count, skipped.first, skipped.last),
                (due.len() as u64, due[0], due[due.len() - 1])
            );
            let rest = from_fn(|| schedule.advance(&mut cursor)).take(3);
            assert!(
                rest.eq(schedule.after(start).skip(due.len()).take(3)),
                "{schedule}"
            );
        }
    }
}

#[test]
fn a_year_of_seconds_is_skipped_in_bulk() {
    let second = "interval interval='0:00:01'";
    for schedule in [parse(&[second]), parse(&["daily", second])] {
        let mut cursor = schedule.cursor(instant("2026-01-01 00:00"));
        let skipped = schedule.skip(&mut cursor, instant("2026-12-31 23:59:59"), u64::MAX);
        assert_eq!(skipped.unwrap().count, 365 * 86_400);
    }
}
