//! Today's elements, where the conformance records do not reach, and their sentences.

use tocsin_schedule::{ClockChange, DstFold, DstGap, Schedule};

use super::{assert_gives, assert_lists, broken, in_zone, instant, list, nest};

#[test]
fn missing_days_spill_forward() {
    assert_gives(
        &nest(&["monthly onDay='31'"]),
        "2026-04-02 00:00",
        &["2026-05-01 00:00..2026-05-02 00:00"],
    );
    assert_gives(
        &nest(&["yearly onDate='02-29'", "time at='9:00'"]),
        "2027-01-01 00:00",
        &["2027-03-01 09:00", "2028-02-29 09:00"],
    );
}

#[test]
fn a_day_overrides_a_week_and_a_date_a_month() {
    assert_gives(
        &nest(&["monthly onDay='9' inWeek='3'", "time at='9:00'"]),
        "2026-01-01 00:00",
        &["2026-01-09 09:00"],
    );
    assert_gives(
        &nest(&["yearly onDate='05-09' inMonth='3'", "time at='9:00'"]),
        "2026-01-01 00:00",
        &["2026-05-09 09:00"],
    );
}

#[test]
fn a_night_shift_is_still_open_the_morning_after_its_parent_ends() {
    let night = nest(&["weekly from='1' to='5'", "daily from='22:00' to='02:00'"]);
    assert_gives(
        &night,
        "2026-01-10 01:00",
        &[
            "2026-01-09 22:00..2026-01-10 02:00",
            "2026-01-12 22:00..2026-01-13 02:00",
        ],
    );
    assert_gives(
        &nest(&["yearly inMonth='1'", &night]),
        "2026-01-31 01:00",
        &["2026-01-30 22:00..2026-01-31 02:00"],
    );
}

#[test]
fn open_ends_stay_open() {
    assert_gives(
        &nest(&["date from='2026-02-01'"]),
        "2026-01-01 00:00",
        &["2026-02-01 00:00..", "end"],
    );
    assert_gives(
        &nest(&["time from='09:00'"]),
        "2026-01-01 12:00",
        &["2026-01-01 09:00..", "end"],
    );
    assert_gives(
        &nest(&["date to='2026-02-01'"]),
        "2026-01-01 00:00",
        &["0001-01-01 00:00..2026-02-02 00:00", "end"],
    );
}

#[test]
fn a_point_at_the_first_instant_is_left_out_but_one_at_a_windows_end_is_not() {
    let text = list(&[
        nest(&["daily from='9:00' to='12:00'"]),
        nest(&["daily at='12:00'"]),
    ]);
    assert_gives(
        &text,
        "2026-01-05 08:00",
        &["2026-01-05 09:00..12:00", "2026-01-05 12:00"],
    );
    assert_gives(&text, "2026-01-05 12:00", &["2026-01-06 09:00..12:00"]);
}

#[test]
fn times_have_milliseconds() {
    let schedule: Schedule = nest(&["daily at='9:00:01.25'"]).parse().unwrap();
    let next = schedule.next_after(instant("2026-01-05 00:00")).unwrap();
    assert_eq!(next.start, instant("2026-01-05 09:00:01.250"));
}

#[test]
fn a_skipped_time_follows_the_gap_rule() {
    let text = nest(&["daily at='01:30'"]);
    for (rule, expected, change) in [
        (None, "2026-03-29 01:00", Some(ClockChange::Moved)),
        (
            Some(DstGap::Shift),
            "2026-03-29 01:30",
            Some(ClockChange::Moved),
        ),
        (Some(DstGap::Skip), "2026-03-30 00:30", None),
    ] {
        let schedule = in_zone("Europe/London").dst_gap(rule).parse(&text).unwrap();
        assert_lists(&schedule, "2026-03-28 12:00", &[expected]);
        let next = schedule.next_after(instant("2026-03-28 12:00")).unwrap();
        assert_eq!(schedule.clock_change_at(next), change);
    }
}

#[test]
fn a_repeated_time_follows_the_fold_rule() {
    for (rule, expected) in [
        (None, ["2026-10-25 01:30", "2026-10-26 01:30"]),
        (
            Some(DstFold::First),
            ["2026-10-25 00:30", "2026-10-26 01:30"],
        ),
        (
            Some(DstFold::Both),
            ["2026-10-25 00:30", "2026-10-25 01:30"],
        ),
    ] {
        for text in [
            nest(&["daily at='01:30'"]),
            nest(&["daily", "time at='01:30'"]),
        ] {
            let schedule = in_zone("Europe/London")
                .dst_fold(rule)
                .parse(&text)
                .unwrap();
            assert_lists(&schedule, "2026-10-24 12:00", &expected);
        }
    }
}

#[test]
fn a_missing_midnight_does_not_skip_its_day() {
    let parser = in_zone("America/Havana").dst_gap(DstGap::Skip);
    let schedule = parser.parse(&nest(&["weekly on='sun'"])).unwrap();
    assert_lists(
        &schedule,
        "2026-03-07 00:00",
        &["2026-03-08 05:00..2026-03-09 04:00"],
    );
}

#[test]
fn ends_that_meet_in_a_gap_give_a_point() {
    let schedule = in_zone("Europe/London").parse(&nest(&["daily from='01:10' to='01:50'"]));
    assert_lists(
        &schedule.unwrap(),
        "2026-03-28 12:00",
        &["2026-03-29 01:00"],
    );
}

#[test]
fn sentences() {
    let weekend = nest(&["weekly from='sat'"]);
    let payday = nest(&["monthly onDay='25'", "time at='9:00'"]);
    let cases = [
        (nest(&["daily at='9:00'"]), "At 09:00 every day"),
        (nest(&["time at='9:00'"]), "At 09:00 on the first day only"),
        (
            nest(&[
                "weekly from='1' to='5'",
                "daily from='10:00' to='17:00'",
                "interval interval='0:15'",
            ]),
            "Every 15 minutes, from 10:00 to 17:00 every day, from Monday to Friday",
        ),
        (
            nest(&["monthly onDay='-1'"]),
            "On the 2nd to last day of the month",
        ),
        (
            nest(&[
                "yearly inMonth='3'",
                "monthly inWeek='LAST' onDayOfWeek='7'",
            ]),
            "On the last Sunday of the month, in March",
        ),
        (
            nest(&["yearly fromDate='12-24' toMonth='1'"]),
            "From 24 December to the end of January",
        ),
        (
            nest(&["count count='3'", "interval interval='1:30'"]),
            "Every 1 hour and 30 minutes, at most 3 times",
        ),
        (
            nest(&["monthly", "last", "weekly on='5'"]),
            "The last of (on Fridays), every month",
        ),
        (
            list(&[nest(&["date on='2026-05-01'"]), weekend.clone()]),
            "On 2026-05-01 and from Saturday to Sunday",
        ),
        (
            broken(&payday, &weekend, &nest(&["day-before", "time at='9:00'"])),
            "At 09:00, on the 25th of the month, except from Saturday to Sunday (instead: at 09:00, on the day before)",
        ),
    ];
    for (text, sentence) in cases {
        assert_eq!(text.parse::<Schedule>().unwrap().describe(), sentence);
    }
}
