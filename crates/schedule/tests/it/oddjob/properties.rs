//! What must hold of any tree, on seeded random ones.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tocsin_schedule::{Dialect, DstFold, DstGap, Occurrence, Parser, Schedule, oddjob};

use super::{broken, in_zone, instant, list, nest};

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn parser(rng: &mut Rng) -> Parser {
    let zones = [
        "UTC",
        "Europe/London",
        "America/Havana",
        "Australia/Lord_Howe",
        "Asia/Kathmandu",
    ];
    in_zone(pick(rng, &zones))
        .dst_gap(pick(rng, &[DstGap::Jump, DstGap::Skip, DstGap::Shift]))
        .dst_fold(pick(rng, &[DstFold::Last, DstFold::First, DstFold::Both]))
}

/// Shortly before one of those zones changes its clocks.
fn start(rng: &mut Rng) -> Timestamp {
    let days = ["03-08", "03-29", "04-05", "10-04", "10-25", "11-01"];
    instant(&format!("2026-{} 06:00", pick(rng, &days)))
        - SignedDuration::from_mins(rng.i64(0..3000))
}

fn time(rng: &mut Rng) -> String {
    format!(
        "{}:{}",
        pick(rng, &[0, 1, 2, 3, 9, 17, 23]),
        pick(rng, &["00", "15", "45"])
    )
}

fn daily(rng: &mut Rng) -> String {
    match rng.u8(..2) {
        0 => format!("daily at='{}'", time(rng)),
        _ => format!("daily from='{}' to='{}'", time(rng), time(rng)),
    }
}

fn days(rng: &mut Rng) -> String {
    match rng.u8(..5) {
        0 | 1 => format!("weekly from='{}' to='{}'", rng.u8(1..=7), rng.u8(1..=7)),
        2 => format!(
            "monthly fromDay='{}' toDay='{}'",
            rng.i8(-3..=31),
            rng.i8(-3..=31)
        ),
        3 => format!(
            "monthly inWeek='{}' onDayOfWeek='{}'",
            pick(rng, &[1, 3, 5, -1, -2]),
            rng.u8(1..=7)
        ),
        _ => format!(
            "yearly fromMonth='{}' toMonth='{}'",
            rng.u8(1..=12),
            rng.u8(1..=12)
        ),
    }
}

/// A calendar schedule whose windows do not overlap.
fn calendar(rng: &mut Rng) -> String {
    let (outer, times) = (days(rng), daily(rng));
    match rng.u8(..7) {
        0 => nest(&[&times]),
        1 => nest(&[&outer, &times]),
        2 => nest(&[&outer, &format!("time at='{}'", time(rng))]),
        3 => nest(&[&outer, &times, "interval interval='0:15'"]),
        4 => nest(&["monthly", "last", &times]),
        5 => broken(
            &nest(&[&times]),
            &nest(&[&format!("weekly on='{}'", rng.u8(1..=7))]),
            "",
        ),
        _ => list(&[(); 3].map(|()| nest(&[&days(rng), &format!("daily at='{}'", time(rng))]))),
    }
}

/// Any element in any other, whether or not that makes sense.
fn tree(rng: &mut Rng, depth: u8) -> String {
    let tag = match rng.u8(..if depth == 0 { 8 } else { 13 }) {
        0 => daily(rng),
        1 | 2 => days(rng),
        3 => format!(
            "time from='{}' {}='{}'",
            time(rng),
            pick(rng, &["to", "toLast"]),
            time(rng)
        ),
        4 => pick(
            rng,
            &[
                "date",
                "date from='2026-06-01'",
                "date to='9999-12-31'",
                "date on='0001-01-01'",
            ],
        )
        .into(),
        5 => pick(rng, &["day-after", "day-before"]).into(),
        6 => format!("count count='{}'", rng.u8(..5)),
        7 => {
            return nest(&[pick(
                rng,
                &[
                    "interval interval='5:00'",
                    "interval interval='99999999999999999999:00'",
                    "now",
                ],
            )]);
        }
        8 => "last".into(),
        9 => format!("occurrence occurrence='{}'", rng.u8(1..4)),
        10 => return list(&[tree(rng, depth - 1), tree(rng, depth - 1)]),
        11 => return broken(&tree(rng, depth - 1), &tree(rng, 0), &tree(rng, 0)),
        _ => {
            return format!(
                "<schedules:after><schedule>{}</schedule></schedules:after>",
                tree(rng, depth - 1)
            );
        }
    };
    match depth {
        0 => nest(&[&tag]),
        _ => nest(&[&tag, &tree(rng, depth - 1)]),
    }
}

fn calendars(seed: u64, mut check: impl FnMut(&mut Rng, &Schedule, &[Occurrence])) {
    let rng = &mut Rng::with_seed(seed);
    for _ in 0..400 {
        let schedule = parser(rng).parse(&calendar(rng)).unwrap();
        let sequence: Vec<_> = schedule.after(start(rng)).take(12).collect();
        assert_eq!(sequence.len(), 12, "{schedule:?}");
        check(rng, &schedule, &sequence);
    }
}

#[test]
fn a_calendar_gives_the_same_sequence_from_any_start() {
    calendars(1, |rng, schedule, sequence| {
        for pair in sequence[..6].windows(2) {
            let from = pair[0].start
                + pair[1]
                    .start
                    .duration_since(pair[0].start)
                    .mul_f64(rng.f64());
            let expected = sequence
                .iter()
                .copied()
                .filter(|it| it.end > Some(from))
                .take(4);
            let found: Vec<_> = schedule.after(from).take(4).collect();
            assert_eq!(
                found,
                expected.collect::<Vec<_>>(),
                "from {from}: {schedule:?}"
            );
        }
    });
}

#[test]
fn going_backwards_undoes_going_forwards() {
    calendars(2, |_, schedule, sequence| {
        let mut earlier: Vec<_> = schedule
            .before(sequence[11].start)
            .unwrap()
            .take(11)
            .collect();
        earlier.reverse();
        assert_eq!(earlier, sequence[..11], "{schedule:?}");
    });
}

#[test]
fn days_and_times_agree_with_a_walk_through_every_quarter_hour() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..100 {
        let (first, last, at) = (rng.i8(1..=7), rng.i8(1..=7), time(rng));
        let text = nest(&[
            &format!("weekly from='{first}' to='{last}'"),
            &format!("daily at='{at}'"),
        ]);
        let rules = parser(rng).dst_gap(DstGap::Skip).dst_fold(DstFold::Both);
        let schedule = rules.parse(&text).unwrap();
        let from = Timestamp::from_second(start(rng).as_second() / 900 * 900).unwrap();
        let quarters = (1..2000).map(|quarter| from + SignedDuration::from_mins(15 * quarter));
        let expected: Vec<_> = quarters
            .filter(|&quarter| {
                let wall = schedule.zone().to_datetime(quarter);
                let in_days = (wall.weekday().to_monday_one_offset() - first).rem_euclid(7)
                    <= (last - first).rem_euclid(7);
                in_days && format!("{}:{:02}", wall.hour(), wall.minute()) == at
            })
            .collect();
        let found: Vec<_> = schedule
            .after(from)
            .map(|it| it.start)
            .take(expected.len())
            .collect();
        assert_eq!(found, expected, "{schedule:?}");
    }
}

#[test]
fn any_tree_ends_its_search_and_increases_strictly() {
    let rng = &mut Rng::with_seed(4);
    let mut fired = 0;
    for _ in 0..100 {
        let depth = rng.u8(..4);
        let text = tree(rng, depth);
        let schedule = match parser(rng).parse_retry(&text) {
            Ok(schedule) => schedule,
            Err(error) => {
                assert!(text.contains("occurrence"), "{error}: {text}");
                continue;
            }
        };
        assert!(
            schedule.describe().starts_with(char::is_uppercase),
            "{text}"
        );
        let usual = start(rng);
        let from = pick(rng, &[usual, usual, usual, Timestamp::MIN, Timestamp::MAX]);
        let sequence: Vec<_> = schedule.after(from).take(5).collect();
        assert!(sequence.is_sorted_by(|a, b| a.start < b.start), "{text}");
        assert!(
            sequence
                .iter()
                .all(|it| it.end.is_none_or(|end| end > from && end >= it.start)),
            "{text}"
        );
        if let Some(earlier) = schedule
            .before(from)
            .ok()
            .and_then(|mut earlier| earlier.next())
        {
            assert!(earlier.start < from, "{text}");
        }
        fired += usize::from(!sequence.is_empty());
    }
    assert!(fired > 26, "only {fired} trees fired");
}

#[test]
fn damaged_text_is_read_or_refused_in_place() {
    let rng = &mut Rng::with_seed(5);
    let splinters = [
        "<",
        ">",
        "/",
        "'",
        "&",
        "${",
        "}",
        "é",
        "\0",
        "-",
        ":",
        "9999999999",
        "<!--",
        "<![CDATA[",
        "<?",
        "</",
        "",
    ];
    for _ in 0..3000 {
        let mut text = format!(
            "<timer id='t'><schedule>{}</schedule><job><exec>a \"b\"</exec></job></timer>",
            tree(rng, 2)
        );
        for _ in 0..rng.u8(1..3) {
            let at = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.floor_char_boundary(at + rng.usize(..3));
            text.replace_range(at..end, pick(rng, &splinters));
        }
        let parser = Parser::new().dialect(Dialect::Oddjob);
        for error in [
            parser.parse(&text).err(),
            oddjob::timers(&parser, &text).err(),
        ]
        .into_iter()
        .flatten()
        {
            assert!(text.get(error.span()).is_some(), "{error}: {text}");
        }
    }
}
