//! Every schedule in fib-flow's and Cassiopeia's documentation.

use tocsin_schedule::{Dialect, ErrorKind, Parser};

use crate::support::{assert_next, parse, zone};

/// A Friday.
const START: &str = "2026-01-02T16:20:10Z";

#[test]
fn fib_flow_expressions() {
    for (text, expected) in [
        (
            "30 * * * * *",
            ["2026-01-02T16:20:30Z", "2026-01-02T16:21:30Z"],
        ),
        ("0 15 * * * *", ["2026-01-02T17:15Z", "2026-01-02T18:15Z"]),
        ("0 0 8 * * *", ["2026-01-03T08:00Z", "2026-01-04T08:00Z"]),
        ("0 0 0 15 * *", ["2026-01-15T00:00Z", "2026-02-15T00:00Z"]),
        ("0 0 0 1 6 *", ["2026-06-01T00:00Z", "2027-06-01T00:00Z"]),
        ("0 0 0 1 JUN *", ["2026-06-01T00:00Z", "2027-06-01T00:00Z"]),
        ("0 0 0 * * 1", ["2026-01-05T00:00Z", "2026-01-12T00:00Z"]),
        ("0 0 0 * * MON", ["2026-01-05T00:00Z", "2026-01-12T00:00Z"]),
        ("0 0 0 * * 5L", ["2026-01-30T00:00Z", "2026-02-27T00:00Z"]),
        ("0 0 0 * * 7L", ["2026-01-25T00:00Z", "2026-02-22T00:00Z"]),
        (
            "0 0 0 * * MON,WED,FRI",
            ["2026-01-05T00:00Z", "2026-01-07T00:00Z"],
        ),
        ("*/15 * * * *", ["2026-01-02T16:30Z", "2026-01-02T16:45Z"]),
        (
            "* * * * * *",
            ["2026-01-02T16:20:11Z", "2026-01-02T16:20:12Z"],
        ),
        ("0 */5 * * * *", ["2026-01-02T16:25Z", "2026-01-02T16:30Z"]),
        ("0 0 0 * * *", ["2026-01-03T00:00Z", "2026-01-04T00:00Z"]),
        ("0 0 9 * * 1-5", ["2026-01-05T09:00Z", "2026-01-06T09:00Z"]),
        ("0 0 12 1 * *", ["2026-02-01T12:00Z", "2026-03-01T12:00Z"]),
        ("0 0 0 L * *", ["2026-01-31T00:00Z", "2026-02-28T00:00Z"]),
        (
            "0 0 9-17 * * 1-5",
            ["2026-01-02T17:00Z", "2026-01-05T09:00Z"],
        ),
        (
            "0 30 9 1,15 * *",
            ["2026-01-15T09:30Z", "2026-02-01T09:30Z"],
        ),
    ] {
        let schedule = parse(text);
        assert_eq!(schedule.dialect(), Dialect::Cron);
        assert_next(&schedule, START, &expected);
    }
}

#[test]
fn fib_flow_has_no_nearest_weekday() {
    let error = Parser::new()
        .dialect(Dialect::Cron)
        .parse("0 0 0 15W * *")
        .unwrap_err();
    assert_eq!((error.kind(), error.span()), (ErrorKind::Unsupported, 6..9));
}

#[test]
fn cassiopeia_cron_keeps_to_utc_and_at_to_the_host() {
    let host = Parser::new().host_zone(zone("Europe/Ljubljana"));
    for (dialect, text, expected) in [
        (
            Dialect::Every,
            "30s",
            ["2026-01-02T16:20:40Z", "2026-01-02T16:21:10Z"],
        ),
        (
            Dialect::Every,
            "5m",
            ["2026-01-02T16:25:10Z", "2026-01-02T16:30:10Z"],
        ),
        (
            Dialect::Every,
            "2h",
            ["2026-01-02T18:20:10Z", "2026-01-02T20:20:10Z"],
        ),
        (
            Dialect::Cassiopeia,
            "0 */5 * * * *",
            ["2026-01-02T16:25Z", "2026-01-02T16:30Z"],
        ),
        (
            Dialect::Cassiopeia,
            "0 0 9 * * *",
            ["2026-01-03T09:00Z", "2026-01-04T09:00Z"],
        ),
        (
            Dialect::Cassiopeia,
            "0 0 9 * * * 2027",
            ["2027-01-01T09:00Z", "2027-01-02T09:00Z"],
        ),
        (
            Dialect::Cassiopeia,
            "@hourly",
            ["2026-01-02T17:00Z", "2026-01-02T18:00Z"],
        ),
        (
            Dialect::Cassiopeia,
            "@daily",
            ["2026-01-03T00:00Z", "2026-01-04T00:00Z"],
        ),
        (
            Dialect::Cassiopeia,
            "@weekly",
            ["2026-01-04T00:00Z", "2026-01-11T00:00Z"],
        ),
        (
            Dialect::Cassiopeia,
            "@monthly",
            ["2026-02-01T00:00Z", "2026-03-01T00:00Z"],
        ),
        (
            Dialect::Cassiopeia,
            "@yearly",
            ["2027-01-01T00:00Z", "2028-01-01T00:00Z"],
        ),
        (
            Dialect::At,
            "06:00,18:00",
            ["2026-01-02T18:00+01:00", "2026-01-03T06:00+01:00"],
        ),
    ] {
        assert_next(
            &host.clone().dialect(dialect).parse(text).unwrap(),
            START,
            &expected,
        );
    }
}

#[test]
fn cassiopeia_refuses_five_fields() {
    let error = Parser::new()
        .dialect(Dialect::Cassiopeia)
        .parse("*/5 * * * *")
        .unwrap_err();
    assert_eq!(error.help(), Some("seconds come first: `0 */5 * * * *`"));
}
