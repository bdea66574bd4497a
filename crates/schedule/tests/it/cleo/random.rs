//! Random Cleo schedules against a matcher that reads the clock minute by minute, and garbage.

use fastrand::Rng;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use tocsin_schedule::{Dialect, Parser, find_zone};

const WEEKDAYS: [&str; 7] = ["Su", "Mo", "Tu", "We", "Th", "Fr", "Sa"];
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];
const MINUTES_PER_DAY: i64 = 1440;

/// Two days before a clock change of an hour, half an hour, at midnight, or none.
const STARTS: [(&str, &str); 7] = [
    ("America/New_York", "2026-03-06T00:00Z"),
    ("America/New_York", "2026-10-30T00:00Z"),
    ("Australia/Lord_Howe", "2026-04-03T00:00Z"),
    ("Australia/Lord_Howe", "2026-10-02T00:00Z"),
    ("America/Santiago", "2026-04-03T00:00Z"),
    ("America/Santiago", "2026-09-04T00:00Z"),
    ("Asia/Kolkata", "2028-02-27T00:00Z"),
];

type DateTest = Box<dyn Fn(Date) -> bool>;

/// Start, interval and stop in minutes, and whether it fires once across a clock change.
struct Slot(i64, i64, i64, bool);

fn weekday(date: Date) -> usize {
    date.weekday().to_sunday_zero_offset().unsigned_abs().into()
}

/// Most of the numbers below `size`, and at least one.
fn subset(rng: &mut Rng, size: usize) -> Vec<usize> {
    let certain = rng.usize(..size);
    (0..size)
        .filter(|&each| each == certain || rng.u8(..4) > 0)
        .collect()
}

fn random_dates(rng: &mut Rng) -> (String, DateTest) {
    if rng.bool() {
        let days = subset(rng, 7);
        let names: String = days.iter().map(|&day| WEEKDAYS[day]).collect();
        return (
            format!("on {names}"),
            Box::new(move |date| days.contains(&weekday(date))),
        );
    }
    let (day, week) = (rng.usize(..7), rng.i8(0..4));
    let (name, ordinal) = (
        WEEKDAYS[day],
        ["first", "second", "third", "fourth"][week as usize],
    );
    let (from, to) = (rng.i8(1..=7), rng.i8(7..=31));
    let (days, test): (String, DateTest) = match rng.u8(..7) {
        0 => ("every day".into(), Box::new(|_| true)),
        1 => (
            format!("every {name}"),
            Box::new(move |date| weekday(date) == day),
        ),
        2 => (
            format!("on day {from}-{to}"),
            Box::new(move |date| (from..=to).contains(&date.day())),
        ),
        3 => (
            format!("on the {ordinal} day"),
            Box::new(move |date| date.day() == week + 1),
        ),
        4 => (
            "on the last day".into(),
            Box::new(|date| date == date.last_of_month()),
        ),
        5 => (
            format!("on the {ordinal} {name}"),
            Box::new(move |date| weekday(date) == day && (date.day() - 1) / 7 == week),
        ),
        _ => (
            format!("on the last {name}"),
            Box::new(move |date| weekday(date) == day && date.day() + 7 > date.days_in_month()),
        ),
    };
    let months = subset(rng, 12);
    let names: String = months.iter().map(|&month| MONTHS[month]).collect();
    let in_month = move |date: Date| months.contains(&(date.month() as usize - 1));
    (
        format!("in {names} {days}"),
        Box::new(move |date| in_month(date) && test(date)),
    )
}

fn random_times(rng: &mut Rng) -> (String, Vec<Slot>) {
    let clock = |minutes: i64| format!("{:02}:{:02}", minutes / 60, minutes % 60);
    let (mut texts, mut slots) = (Vec::new(), Vec::new());
    let mut start = rng.i64(0..180);
    while start < MINUTES_PER_DAY {
        let stop = (start + rng.i64(1..300)).min(MINUTES_PER_DAY);
        let interval = [7, 30, 60, 61, 90][rng.usize(..5)];
        let (text, slot) = match rng.u8(..3) {
            0 => (String::new(), Slot(start, 1, start, true)),
            1 => (format!("-{}", clock(stop)), Slot(start, 1, stop, false)),
            _ => (
                format!("/{}-{}", clock(interval), clock(stop)),
                Slot(start, interval, stop, interval > 60),
            ),
        };
        texts.push(clock(start) + &text);
        start = slot.2 + rng.i64(1..200);
        slots.push(slot);
    }
    rng.shuffle(&mut texts);
    (texts.join(","), slots)
}

fn brute_force(
    zone: &TimeZone,
    minutes: std::ops::Range<i64>,
    on: &DateTest,
    slots: &[Slot],
) -> Vec<Timestamp> {
    let instant = |minute| Timestamp::from_second(minute * 60).expect("a recent instant");
    let wall = |minute| minute + i64::from(zone.to_offset(instant(minute)).seconds()) / 60;
    // If the wall time is chosen: whether it fires only once across a clock change.
    let chosen = |wall: i64| {
        let civil: DateTime = TimeZone::UTC.to_datetime(instant(wall));
        let time = wall % MINUTES_PER_DAY;
        let holds = |Slot(start, step, stop, _): &&Slot| {
            (start..=stop).contains(&&time) && (time - start) % step == 0
        };
        slots
            .iter()
            .find(holds)
            .filter(|_| on(civil.date()))
            .map(|slot| slot.3)
    };
    let mut latest = wall(minutes.start - 1);
    let fires = |&minute: &i64| {
        let now = wall(minute);
        let jumped = (latest + 1..now).any(|skipped| chosen(skipped) == Some(true));
        let due = chosen(now).is_some_and(|once| !once || now > latest);
        latest = latest.max(now);
        jumped || due
    };
    minutes.filter(fires).map(instant).collect()
}

#[test]
fn random_schedules_agree_with_a_brute_force_matcher() {
    let mut rng = Rng::with_seed(0xC1E0);
    let parser = Parser::new().poll_interval(std::time::Duration::from_secs(60));
    let mut compared = 0;
    for (name, start) in STARTS.into_iter().cycle().take(280) {
        let ((dates, on), (times, slots)) = (random_dates(&mut rng), random_times(&mut rng));
        let text = format!("for {name} {dates} @{times}");
        let schedule = parser
            .parse(&text)
            .unwrap_or_else(|error| panic!("{text}: {error}"));

        let from = start.parse::<Timestamp>().unwrap().as_second() / 60;
        let to = from + 4 * MINUTES_PER_DAY;
        let expected = brute_force(&find_zone(name).unwrap(), from..to, &on, &slots);
        let found = schedule.after(Timestamp::from_second(from * 60 - 1).unwrap());
        let found = found
            .map(|each| each.start)
            .take_while(|at| at.as_second() < to * 60);
        assert_eq!(found.collect::<Vec<_>>(), expected, "{text} from {start}");
        compared += expected.len();
    }
    assert!(
        compared > 100_000,
        "only {compared} occurrences were compared"
    );
}

#[test]
fn garbage_is_refused_with_a_valid_span_or_is_usable() {
    let seeds = [
        "on file polling for Asia/Tokyo Mo-We @09:00/01:00-12:00,13:00+on Fr-Su @23:00-24:00",
        "in JanJul-Sep on day 1,8-15 @08:00+in Oct on the last friday @1:00:30",
        "on 2030/02/28 @08:00+on 9999/12/31 @23:59:59",
        "on user session ends failure,on new file arrives",
    ];
    let pieces: Vec<_> = "|| |@|+|,|-|/|:|0|24|99999999999999999999|é|日|\u{a0}|\0|on |Sa|every "
        .split('|')
        .collect();
    let parser = Parser::new().dialect(Dialect::Cleo);
    let mut rng = Rng::with_seed(0x6A2B);
    for seed in seeds.into_iter().cycle().take(3000) {
        let mut text = seed.to_owned();
        for _ in 0..rng.u8(1..4) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..4));
            text.replace_range(start..end, pieces[rng.usize(..pieces.len())]);
        }
        match parser.parse(&text) {
            Ok(schedule) => {
                assert!(!schedule.describe().is_empty(), "{text}");
                let starts: Vec<_> = schedule.after(Timestamp::UNIX_EPOCH).take(3).collect();
                assert!(starts.is_sorted_by(|a, b| a.start < b.start), "{text}");
            }
            Err(error) => assert!(text.get(error.span()).is_some(), "{text}: {error:?}"),
        }
    }
}
