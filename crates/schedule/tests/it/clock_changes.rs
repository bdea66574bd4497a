//! New York skips 02:00–03:00 on 8 March 2026, and repeats 01:00–02:00 on 1 November.

use tocsin_schedule::{ClockChange, DstFold, DstGap, Parser, Schedule};

use crate::support::{assert_next, at, parse_in, zone};

const NEW_YORK: &str = "America/New_York";
const SPRING: &str = "2026-03-08T00:00-05:00";
const AUTUMN: &str = "2026-11-01T00:45-04:00";

#[test]
fn each_dialect_keeps_its_home_rule() {
    for (text, after, expected) in [
        (
            "30 2 * * *",
            SPRING,
            ["2026-03-08T03:30-04:00", "2026-03-09T02:30-04:00"],
        ),
        (
            "30 2,3 * * *",
            SPRING,
            ["2026-03-08T03:30-04:00", "2026-03-09T02:30-04:00"],
        ),
        (
            "at 02:15,02:30",
            SPRING,
            ["2026-03-08T03:00-04:00", "2026-03-09T02:15-04:00"],
        ),
        (
            "30 1 * * *",
            AUTUMN,
            ["2026-11-01T01:30-04:00", "2026-11-02T01:30-05:00"],
        ),
        (
            "30 * * * *",
            AUTUMN,
            ["2026-11-01T01:30-04:00", "2026-11-01T01:30-05:00"],
        ),
        (
            "at 01:30",
            AUTUMN,
            ["2026-11-01T01:30-04:00", "2026-11-02T01:30-05:00"],
        ),
        (
            "every 24h",
            SPRING,
            ["2026-03-09T01:00-04:00", "2026-03-10T01:00-04:00"],
        ),
    ] {
        assert_next(&parse_in(NEW_YORK, text), after, &expected);
    }
}

#[test]
fn a_utc_schedule_ignores_the_hosts_clock_change() {
    let schedule = Parser::new()
        .host_zone(zone(NEW_YORK))
        .parse("0 30 6,7 * * * *")
        .unwrap();
    assert_next(
        &schedule,
        SPRING,
        &[
            "2026-03-08T06:30Z",
            "2026-03-08T07:30Z",
            "2026-03-09T06:30Z",
        ],
    );
}

#[test]
fn a_time_that_is_always_skipped_never_fires() {
    let schedule = Parser::new()
        .zone(zone(NEW_YORK))
        .dst_gap(DstGap::Skip)
        .parse("30 2 * MAR SUN#2")
        .unwrap();
    assert_eq!(schedule.next_after(at(SPRING)), None);
    let last = schedule.before(at(SPRING)).unwrap().next().unwrap();
    assert_eq!(last.start, at("2006-03-12T02:30-05:00"));
}

#[test]
fn occurrences_are_marked() {
    let marks = |schedule: Schedule, after| -> Vec<_> {
        schedule
            .after(at(after))
            .take(3)
            .map(|next| schedule.clock_change_at(next))
            .collect()
    };
    let both = Parser::new().zone(zone(NEW_YORK)).dst_fold(DstFold::Both);
    assert_eq!(
        marks(both.parse("30 1 * * *").unwrap(), AUTUMN),
        [Some(ClockChange::First), Some(ClockChange::Second), None]
    );
    assert_eq!(
        marks(parse_in(NEW_YORK, "30 2 * * *"), SPRING),
        [Some(ClockChange::Moved), None, None]
    );
    assert_eq!(marks(parse_in(NEW_YORK, "30 2,3 * * *"), SPRING), [None; 3]);
    assert_eq!(marks(parse_in(NEW_YORK, "every 30m"), AUTUMN), [None; 3]);
}
