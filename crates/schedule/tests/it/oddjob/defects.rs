//! Where Oddjob itself goes wrong, and Tocsin must not.

use tocsin_schedule::{ErrorKind, Schedule};

use super::{assert_gives, assert_lists, broken, in_zone, instant, list, nest};

const NEW_YEAR: &str = "2026-01-01 00:00";

#[test]
fn sparse_schedules_do_not_end() {
    let friday_13th = nest(&[
        "monthly onDay='13'",
        "weekly on='Friday'",
        "time at='13:00'",
    ]);
    assert_gives(
        &friday_13th,
        NEW_YEAR,
        &[
            "2026-02-13 13:00",
            "2026-03-13 13:00",
            "2026-11-13 13:00",
            "2027-08-13 13:00",
        ],
    );
    // The year 2100 has no leap day, which makes the longest wait there is.
    let leap_monday = nest(&[
        "yearly inMonth='2'",
        "monthly onDay='29'",
        "weekly on='1'",
        "time at='9:00'",
    ]);
    assert_gives(
        &leap_monday,
        NEW_YEAR,
        &["2044-02-29 09:00", "2072-02-29 09:00", "2112-02-29 09:00"],
    );
}

#[test]
fn a_break_may_last_longer_than_any_search() {
    let text = broken(
        &nest(&["daily at='9:00'"]),
        &nest(&["date to='2500-12-31'"]),
        "",
    );
    assert_gives(&text, NEW_YEAR, &["2501-01-01 09:00"]);
}

#[test]
fn to_last_ends_on_the_parents_last_day() {
    let text = nest(&["weekly from='1' to='5'", "time from='09:00' toLast='17:00'"]);
    assert_gives(
        &text,
        "2026-01-07 00:00",
        &["2026-01-05 09:00..2026-01-09 17:00"],
    );
}

#[test]
fn daily_may_end_at_midnight() {
    assert_gives(
        &nest(&["daily to='00:00'"]),
        NEW_YEAR,
        &["2026-01-01 00:00..2026-01-02 00:00"],
    );
    assert_gives(
        &nest(&["daily from='22:00' to='00:00'"]),
        NEW_YEAR,
        &["2026-01-01 22:00..2026-01-02 00:00"],
    );
}

#[test]
fn a_range_may_wrap_all_the_way_round() {
    assert_gives(
        &nest(&["weekly from='Wednesday' to='Tuesday'"]),
        NEW_YEAR,
        &["2025-12-31 00:00..2026-01-07 00:00"],
    );
    assert_gives(
        &nest(&["monthly fromDay='16' toDay='15'"]),
        NEW_YEAR,
        &["2025-12-16 00:00..2026-01-16 00:00"],
    );
    assert_gives(
        &nest(&["yearly fromMonth='4' toMonth='3'"]),
        NEW_YEAR,
        &["2025-04-01 00:00..2026-04-01 00:00"],
    );
}

#[test]
fn a_week_alone_lasts_seven_days() {
    assert_gives(
        &nest(&["monthly inWeek='2'"]),
        NEW_YEAR,
        &["2026-01-12 00:00..2026-01-19 00:00"],
    );
}

#[test]
fn a_last_weekday_may_end_its_month() {
    let text = nest(&["monthly inWeek='LAST' onDayOfWeek='Saturday'"]);
    assert_gives(
        &text,
        NEW_YEAR,
        &[
            "2026-01-31 00:00..2026-02-01 00:00",
            "2026-02-28 00:00..2026-03-01 00:00",
        ],
    );
}

#[test]
fn months_without_a_fifth_weekday_are_skipped() {
    let text = nest(&[
        "monthly inWeek='FIFTH' onDayOfWeek='Monday'",
        "time at='9:00'",
    ]);
    assert_gives(
        &text,
        NEW_YEAR,
        &["2026-03-30 09:00", "2026-06-29 09:00", "2026-08-31 09:00"],
    );
}

#[test]
fn what_would_loop_for_ever_never_fires() {
    let daily = nest(&["daily at='9:00'"]);
    for text in [
        nest(&["last", &daily]),
        nest(&["last", "interval interval='00:00:01'"]),
        broken(&daily, &nest(&["daily"]), ""),
        broken(&daily, &nest(&["date"]), ""),
        broken(&daily, &nest(&["interval interval='00:00:01'"]), ""),
        nest(&["weekly on='1'", "weekly on='2'"]),
        nest(&["date to='9999-12-31'", "weekly on='1'", "weekly on='2'"]),
        list(&[]),
    ] {
        let error = text
            .parse::<Schedule>()
            .unwrap()
            .check(instant(NEW_YEAR))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Never, "{text}");
    }
}

#[test]
fn day_before_gives_no_window_that_has_ended() {
    let eve = nest(&["monthly onDay='1'", "day-before", "time at='18:00'"]);
    assert_gives(&eve, "2026-01-31 19:00", &["2026-02-28 18:00"]);
    let with_others = list(&[eve, nest(&["weekly on='sun'", "time at='9:00'"])]);
    assert_gives(&with_others, "2026-01-31 19:00", &["2026-02-01 09:00"]);
}

#[test]
fn day_before_steps_over_the_whole_break() {
    let days_off = list(&["sat", "sun", "fri"].map(|day| nest(&[&format!("weekly on='{day}'")])));
    let payday = nest(&["monthly onDay='25'", "time at='9:00'"]);
    let text = broken(&payday, &days_off, &nest(&["day-before", "time at='9:00'"]));
    assert_gives(&text, NEW_YEAR, &["2026-01-22 09:00", "2026-02-25 09:00"]);
}

#[test]
fn neighbouring_days_end_at_the_schedules_own_midnight() {
    for (day, expected) in [
        ("day-after", "2026-01-07 15:00..2026-01-08 15:00"),
        ("day-before", "2026-01-05 15:00..2026-01-06 15:00"),
    ] {
        let schedule = in_zone("Asia/Tokyo").parse(&nest(&["weekly on='wed'", day]));
        assert_lists(&schedule.unwrap(), "2026-01-05 00:00", &[expected]);
    }
}

#[test]
fn a_break_that_began_before_the_parent_counts() {
    let workdays = broken(
        &nest(&["daily at='9:00'"]),
        &nest(&["weekly from='sat'"]),
        "",
    );
    // 1 February is a Sunday.
    assert_gives(
        &nest(&["yearly inMonth='2'", &workdays]),
        NEW_YEAR,
        &["2026-02-02 09:00"],
    );
}

#[test]
fn an_overnight_time_outlives_midnight() {
    let text = nest(&["time from='23:00' to='01:00'", "interval interval='1:00'"]);
    assert_gives(
        &text,
        "2026-01-05 12:00",
        &[
            "2026-01-05 23:00..2026-01-06 00:00",
            "2026-01-06 00:00..01:00",
            "end",
        ],
    );
}
