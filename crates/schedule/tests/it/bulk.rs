//! Counting in bulk gives what single steps do, for a small part of their work.

use fastrand::Rng;
use jiff::civil::Weekday;
use jiff::{SignedDuration, Timestamp};
use tocsin_schedule::{
    Budget, DstFold, DstGap, HolidayCursor, HolidayRule, Holidays, Parser, Schedule, WorkingDays,
};

use crate::oddjob::{broken, list, nest};
use crate::support::{at, parse, zone};

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A zone with any rules for its clock changes, and the day before one of those.
fn setting(rng: &mut Rng) -> (Parser, &'static str, Timestamp) {
    let (name, day) = pick(
        rng,
        &[
            ("UTC", "20260307"),
            ("Europe/London", "20260328"),
            ("Europe/London", "20261024"),
            ("America/Havana", "20260307"),
            ("America/Havana", "20261031"),
            ("America/St_Johns", "20101106"),
            ("Australia/Lord_Howe", "20261003"),
        ],
    );
    let parser = (Parser::new().zone(zone(name)))
        .dst_gap(pick(rng, &[DstGap::Jump, DstGap::Skip, DstGap::Shift]))
        .dst_fold(pick(rng, &[DstFold::Last, DstFold::First, DstFold::Both]));
    let start = at(&format!("{day}T12:00Z")) + SignedDuration::from_secs(rng.i64(0..40_000));
    (parser, day, start)
}

fn recurrence(rng: &mut Rng, day: &str) -> String {
    let next = day
        .parse::<jiff::civil::Date>()
        .unwrap()
        .tomorrow()
        .unwrap();
    let next = next.strftime("%Y%m%d");
    let mut text = format!("DTSTART:{day}T1{}1500", rng.u8(..10));
    for _ in 0..rng.u8(1..3) {
        let rule = pick(
            rng,
            &[
                "SECONDLY;INTERVAL=37",
                "SECONDLY;INTERVAL=7;BYHOUR=0,1,2,23",
                "MINUTELY;BYSECOND=0,30",
                "MINUTELY;INTERVAL=11;BYDAY=SA,SU",
                "HOURLY;BYMINUTE=0,10,20,30;BYSETPOS=1,-1",
                "WEEKLY;BYDAY=SU,MO;BYHOUR=0,1,2,3;BYMINUTE=0,5,15,30,45",
            ],
        );
        let end = match rng.u8(..5) {
            0 => format!(";COUNT={}", rng.u32(1..3000)),
            1 => format!(";UNTIL={next}T150000Z"),
            _ => String::new(),
        };
        text += &format!("\nRRULE:FREQ={rule}{end}");
    }
    let extras = [
        format!("EXDATE:{next}T011500,{next}T021500,{next}T001500"),
        format!("EXDATE:{next}T013000Z,{next}T120000Z"),
        format!("RDATE:{next}T013001,{next}T001500"),
        format!("RDATE:{next}T120000Z,{next}T120001Z"),
    ];
    for extra in extras.iter().filter(|_| rng.bool()) {
        text += &format!("\n{extra}");
    }
    if rng.u8(..8) == 0 {
        text += &format!("\nEXDATE;VALUE=DATE:{next}");
    }
    text
}

fn slots(rng: &mut Rng, depth: u8) -> String {
    let window = |rng: &mut Rng| {
        let mut hour = || pick(rng, &[0, 1, 2, 9, 17, 23]);
        format!("daily from='{}:00' to='{}:30'", hour(), hour())
    };
    let interval = format!("interval interval='0:0{}'", rng.u8(1..8));
    let count = format!("count count='{}'", rng.u16(1..400));
    match rng.u8(..if depth == 0 { 5 } else { 9 }) {
        0 | 1 => nest(&[&window(rng), &interval]),
        2 => nest(&[&window(rng), &count, &interval]),
        3 => nest(&[&count, &interval]),
        4 => nest(&[&window(rng)]),
        5 => nest(&[&count, &slots(rng, depth - 1)]),
        6 => list(&[slots(rng, depth - 1), slots(rng, depth - 1)]),
        _ => {
            let instead = pick(rng, &["", "<schedules:day-after/>"]);
            broken(
                &slots(rng, depth - 1),
                &nest(&["weekly on='7'", &window(rng)]),
                instead,
            )
        }
    }
}

fn assert_skips_like_steps(rng: &mut Rng, schedule: &Schedule, start: Timestamp) {
    let until = start + SignedDuration::from_secs(rng.i64(50_000..200_000));
    let limit = pick(rng, &[100, 1000, 5000]);
    let (mut stepped, mut all) = (schedule.cursor(start), Vec::new());
    while all.len() < limit
        && (schedule.advance(&mut stepped.clone())).is_some_and(|next| next.start <= until)
    {
        all.extend(schedule.advance(&mut stepped));
    }
    let (mut cursor, mut count, mut last) = (schedule.cursor(start), 0, None);
    let steps = pick(rng, &[300, u64::MAX]);
    while let Some(slice) =
        schedule.skip_within(&mut cursor, until, limit as u64 - count, Budget::of(steps))
    {
        (count, last) = (count + slice.count, Some(slice.last));
    }
    assert_eq!(
        (count, last, cursor),
        (all.len() as u64, all.last().copied(), stepped),
        "{schedule:?} from {start}"
    );
}

#[test]
fn recurrence_sets_are_skipped_as_they_are_stepped() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..150 {
        let (parser, day, start) = setting(rng);
        let mut members = vec![parser.parse(&recurrence(rng, day)).unwrap()];
        members.extend(rng.bool().then(|| parse("*/7 * * * *")));
        assert_skips_like_steps(rng, &Schedule::union(members).unwrap(), start);
    }
}

#[test]
fn lists_breaks_and_counts_are_skipped_as_they_are_stepped() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..150 {
        let (parser, _, start) = setting(rng);
        let schedule = parser.parse(&slots(rng, 2)).unwrap();
        assert_skips_like_steps(rng, &schedule, start);
    }
}

#[test]
fn days_under_holidays_are_passed_as_they_are_stepped() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..60 {
        let (parser, _, start) = setting(rng);
        let text = pick(rng, &["*/10 * * * *", "every 13m", "*/5 0-2,23 * * *"]);
        let schedule = parser.parse(text).unwrap();
        let off = pick(rng, &[Weekday::Saturday, Weekday::Sunday, Weekday::Monday]);
        let rules = [HolidayRule::Skip, HolidayRule::Next, HolidayRule::Previous];
        let holidays = Holidays::new(WorkingDays::new([], [off]), pick(rng, &rules));
        let mut stepped = HolidayCursor::new(&schedule, schedule.cursor(start));
        let (mut bulk, until) = (stepped.clone(), start + SignedDuration::from_hours(90));
        while let Some(alike) = bulk.advance_alike(&schedule, &holidays, until, rng.u64(1..200)) {
            let step = |_| stepped.advance(&schedule, &holidays).unwrap();
            let all: Vec<_> = (0..alike.count).map(step).collect();
            assert_eq!([all[0], all[all.len() - 1]], [alike.first, alike.last]);
            assert!(all.iter().all(|it| it.is_dropped == alike.first.is_dropped));
            assert_eq!(bulk, stepped, "{schedule:?} from {start}");
        }
    }
}

#[test]
fn a_year_of_seconds_costs_a_few_steps_a_day() {
    let seconds = |window: &str| nest(&[window, "interval interval='0:00:01'"]);
    let (morning, evening) = (
        "daily from='1:00' to='9:00'",
        "daily from='13:00' to='21:00'",
    );
    let lunch = nest(&["daily from='5:00' to='6:00'"]);
    let rule = |start, rule| format!("DTSTART:{start}T000000Z\nRRULE:FREQ={rule}");
    let never = "\nRRULE:FREQ=DAILY;INTERVAL=7;BYDAY=FR";
    for (text, a_day) in [
        (rule("20200101", "SECONDLY"), 86_400),
        (rule("20200101", "MINUTELY;BYSECOND=1,2,3"), 4320),
        (rule("00010101", "MINUTELY;COUNT=2000000000"), 1440),
        (list(&[seconds(morning), seconds(evening)]), 16 * 3600),
        (broken(&seconds(morning), &lunch, ""), 7 * 3600),
        (
            nest(&[morning, "count count='9000'", "interval interval='0:00:01'"]),
            9000,
        ),
        (rule("20200101", "SECONDLY") + never, 86_400),
    ] {
        let (schedule, meter) = (parse(&text), Budget::unlimited());
        let mut cursor = schedule.cursor(at("2026-01-01T00:00Z"));
        let skipped = schedule.skip(&mut cursor, at("2027-01-01T00:00Z"), u64::MAX);
        assert_eq!(skipped.unwrap().count, 365 * a_day, "{text}");
        assert!(meter.used() < 365 * 300, "{text}: {}", meter.used());
    }
}
