//! What must hold for every schedule. All randomness is seeded.

use fastrand::Rng;
use tocsin_schedule::jiff::{SignedDuration, Timestamp};
use tocsin_schedule::{Dialect, Parser, Schedule, Skipped};

use crate::generate::{Case, cases};
use crate::support::{parse, parse_in, zone};

const INSTANT: SignedDuration = SignedDuration::from_nanos(1);

#[test]
fn starts_increase_and_agree_with_brute_force() {
    let mut compared = 0;
    for Case {
        schedule,
        span,
        expected,
    } in cases()
    {
        let found = schedule
            .after(*span.start() - INSTANT)
            .map(|next| next.start);
        let found: Vec<_> = found
            .take_while(|start| span.contains(start))
            .take(expected.len() + 1)
            .collect();
        assert!(found.is_sorted_by(|a, b| a < b), "{schedule:?}");
        assert_eq!(found, expected, "{schedule:?}");
        compared += found.len();
    }
    assert!(
        compared > 50_000,
        "only {compared} occurrences were compared"
    );
}

#[test]
fn the_sequence_is_the_same_from_any_instant_in_either_direction() {
    let mut rng = Rng::with_seed(1);
    for Case {
        schedule, expected, ..
    } in cases()
    {
        let next = |t| schedule.next_after(t).unwrap().start;
        let previous = |t| schedule.before(t).unwrap().next().unwrap().start;
        // The middle of each list holds the clock change, and so the repeated hour.
        for pair in expected
            .windows(2)
            .skip((expected.len() / 2).saturating_sub(20))
            .take(40)
        {
            let (a, b) = (pair[0], pair[1]);
            let between =
                Timestamp::from_nanosecond(rng.i128(a.as_nanosecond() + 1..b.as_nanosecond()))
                    .unwrap();
            assert_eq!([a, between, b - INSTANT].map(next), [b; 3], "{schedule:?}");
            assert_eq!(
                [b, between, a + INSTANT].map(previous),
                [a; 3],
                "{schedule:?}"
            );
        }
    }
}

#[test]
fn skip_equals_repeated_advance() {
    let mut rng = Rng::with_seed(2);
    let others = [
        "every 47m",
        "every 1h",
        "*/7 1-3 * * *",
        "at 00:00,01:30,02:30,23:59",
    ]
    .map(|text| parse_in("America/Havana", text));
    for Case { schedule, span, .. } in cases() {
        let other = others[rng.usize(..others.len())].clone();
        let schedule = match rng.u8(..8) {
            0 => other,
            1..4 => Schedule::union([schedule, other]).unwrap(),
            _ => schedule,
        };
        let until = *span.end() - SignedDuration::from_secs(rng.i64(0..86_400));
        let limit = rng.u64(..600);
        let all = schedule
            .after(*span.start())
            .take_while(|next| next.start <= until);
        let all: Vec<_> = all.take(limit as usize).collect();
        let expected = all.first().map(|first| Skipped {
            count: all.len() as u64,
            first: *first,
            last: all[all.len() - 1],
        });
        let mut cursor = schedule.cursor(*span.start());
        assert_eq!(
            schedule.skip(&mut cursor, until, limit),
            expected,
            "{schedule:?}"
        );
        assert_eq!(
            schedule.advance(&mut cursor),
            schedule.after(*span.start()).nth(all.len())
        );
    }
}

/// Asks everything that can be asked, and checks that the answers lie on the right side of `t`.
fn exercise(schedule: &Schedule, t: Timestamp) {
    assert!(!schedule.describe().is_empty() && schedule.clock_changes().ends_with('.'));
    for next in schedule.after(t).take(3) {
        assert!(next.end.is_none_or(|end| end > t), "{schedule:?} at {t}");
        schedule.clock_change_at(next);
    }
    for earlier in schedule.before(t).into_iter().flatten().take(3) {
        assert!(earlier.start < t, "{schedule:?} at {t}");
    }
    schedule.skip(&mut schedule.retry_cursor(t), Timestamp::MAX, 70);
    if let Err(error) = schedule.check(t) {
        assert!(schedule.text().get(error.span()).is_some());
    }
}

#[test]
fn the_ends_of_time_are_ordinary() {
    let day = SignedDuration::from_hours(24);
    for name in [
        "UTC",
        "America/New_York",
        "Pacific/Kiritimati",
        "Australia/Lord_Howe",
        "Etc/GMT+12",
    ] {
        for text in [
            "* * * * * *",
            "0 0 1 1 *",
            "59 23 L * 5L",
            "0 0 0 * * * *",
            "at 12:00",
            "every 1ms",
            "every 500000000000y",
        ] {
            for t in [
                Timestamp::MIN,
                Timestamp::MIN + day,
                Timestamp::MAX - day,
                Timestamp::MAX - INSTANT,
                Timestamp::MAX,
            ] {
                exercise(&parse_in(name, text), t);
            }
        }
    }
    assert_eq!(parse("* * * * * *").next_after(Timestamp::MAX), None);
}

#[test]
fn garbage_is_refused_with_a_span_inside_the_text() {
    let seeds = [
        "0 */5 9-17 1,L JAN-JUN 5L",
        "0 0 9 ? * 2#1",
        "0 0 9 * * 1-5 2030/2",
        "/5 50-10/7 9 L-3W NOV-FEB ? 2030/2",
        "@reboot",
        "@daily",
        "every 1h 30m",
        "at 06:00,18:00",
    ];
    let pieces = [
        " ",
        ",",
        "-",
        "/",
        "*",
        "?",
        "#",
        "L",
        "W",
        "@",
        ":",
        ".",
        "0",
        "7",
        "31",
        "é",
        "\u{a0}",
        "\u{feff}",
        "\0",
        "SUN",
        "y",
        "ns",
        "4294967296",
        "18446744073709551615",
        "18446744073709551615s 1000ms",
    ];
    let parser = Parser::new().zone(zone("America/Santiago"));
    let (mut rng, mut accepted) = (Rng::with_seed(3), 0);
    for _ in 0..20_000 {
        let mut text = seeds[rng.usize(..seeds.len())].to_owned();
        for _ in 0..rng.u8(1..4) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..4));
            text.replace_range(start..end, pieces[rng.usize(..pieces.len())]);
        }
        let dialect = Dialect::ALL
            .get(rng.usize(..3 * Dialect::ALL.len()))
            .copied();
        match parser.clone().dialect(dialect).parse(&text) {
            Ok(schedule) => {
                accepted += 1;
                exercise(&schedule, Timestamp::UNIX_EPOCH);
            }
            Err(error) => assert!(text.get(error.span()).is_some(), "{text:?}: {error:?}"),
        }
    }
    assert!(accepted > 100, "only {accepted} texts were accepted");
}
