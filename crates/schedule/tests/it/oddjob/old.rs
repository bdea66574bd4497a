//! The old vocabulary, element by element.

use super::assert_gives;

const MONDAY: &str = "2026-01-05 00:00";

#[test]
fn time_recurs_every_day() {
    let expected = ["2026-01-05 10:00..17:00", "2026-01-06 10:00..17:00"];
    assert_gives("<time from='10:00' to='17:00'/>", MONDAY, &expected);
    for text in [
        "<time on='10:00'/>",
        "<time at='10:00'/>",
        "<schedules:time on='10:00'/>",
    ] {
        assert_gives(text, MONDAY, &["2026-01-05 10:00", "2026-01-06 10:00"]);
    }
}

#[test]
fn dayofweek_takes_names_or_numbers() {
    for text in [
        "<dayofweek from='fri' to='MON'/>",
        "<dayofweek from='5' to='1'/>",
    ] {
        assert_gives(
            text,
            "2026-01-07 00:00",
            &["2026-01-09 00:00..2026-01-13 00:00"],
        );
    }
}

#[test]
fn dayofmonth_counts_back_from_zero() {
    for (day, expected) in [
        ("15", "2026-01-15 08:00"),
        ("0", "2026-01-31 08:00"),
        ("-2", "2026-01-29 08:00"),
    ] {
        assert_gives(
            &format!("<dayofmonth on='{day}'><time on='8:00'/></dayofmonth>"),
            MONDAY,
            &[expected],
        );
    }
}

#[test]
fn month_takes_names_or_numbers() {
    for text in [
        "<month on='feb'/>",
        "<month in='2'/>",
        "<month from='feb' to='feb'/>",
    ] {
        assert_gives(text, MONDAY, &["2026-02-01 00:00..2026-03-01 00:00"]);
    }
}

#[test]
fn dayofyear_takes_a_month_by_number_or_name() {
    for day in ["12-25", "25-Dec", "dec-25", "25 December"] {
        assert_gives(
            &format!("<dayofyear on='{day}'/>"),
            MONDAY,
            &["2026-12-25 00:00..2026-12-26 00:00"],
        );
    }
}

#[test]
fn date_takes_either_spelling() {
    let expected = ["2026-03-16 00:00..2026-03-18 00:00", "end"];
    assert_gives(
        "<date from='16-Mar-2026' to='2026-03-17'/>",
        MONDAY,
        &expected,
    );
}

#[test]
fn interval_divides_its_parent() {
    let text = "<time from='10:00' to='10:30'><interval interval='00:15'/></time>";
    assert_gives(
        text,
        MONDAY,
        &[
            "2026-01-05 10:00..10:15",
            "2026-01-05 10:15..10:30",
            "2026-01-06 10:00..10:15",
        ],
    );
}

#[test]
fn list_needs_no_wrapper() {
    let members = "<time on='12:00'/><time on='09:00'/>";
    for text in [
        format!("<list>{members}</list>"),
        format!("<list><schedules>{members}</schedules></list>"),
    ] {
        assert_gives(
            &text,
            MONDAY,
            &["2026-01-05 09:00", "2026-01-05 12:00", "2026-01-06 09:00"],
        );
    }
}

#[test]
fn broken_takes_each_spelling_of_its_wrappers() {
    let (daily, days) = (
        "<time on='09:00'/>",
        "<dayofweek on='tue'/><dayofweek on='wed'/>",
    );
    for inside in [
        format!("<schedule>{daily}</schedule><breaks><list>{days}</list></breaks>"),
        format!("<schedule>{daily}</schedule><breaks>{days}</breaks>"),
        format!("{daily}<break>{days}</break>"),
    ] {
        assert_gives(
            &format!("<broken>{inside}</broken>"),
            MONDAY,
            &["2026-01-05 09:00", "2026-01-08 09:00"],
        );
    }
}

#[test]
fn last_picks_the_final_answer() {
    let text =
        "<month on='jan'><last><dayofweek on='wed'><time on='06:00'/></dayofweek></last></month>";
    assert_gives(text, MONDAY, &["2026-01-28 06:00", "2027-01-27 06:00"]);
}

#[test]
fn count_is_never_reset() {
    let text =
        "<dayofweek from='mon' to='tue'><count count='2'><time on='09:00'/></count></dayofweek>";
    assert_gives(
        text,
        MONDAY,
        &["2026-01-05 09:00", "2026-01-06 09:00", "end"],
    );
}

#[test]
fn after_is_the_point_at_which_its_child_ends() {
    assert_gives(
        "<after><interval interval='00:20'/></after>",
        MONDAY,
        &["2026-01-05 00:20", "2026-01-05 00:40"],
    );
    assert_gives(
        "<after><time from='9:00' to='17:00'/></after>",
        MONDAY,
        &["2026-01-05 17:00", "2026-01-06 17:00"],
    );
}

#[test]
fn dayafter_moves_its_child_on_by_a_day() {
    let text = "<dayafter><dayofweek on='fri'><time on='09:00'/></dayofweek></dayafter>";
    let expected = [
        "2026-01-10 09:00..2026-01-11 09:00",
        "2026-01-17 09:00..2026-01-18 09:00",
    ];
    for after in [MONDAY, "2026-01-09 12:00", "2026-01-11 08:00"] {
        assert_gives(text, after, &expected);
    }
}

#[test]
fn occurrence_counts_from_the_start_of_its_parent() {
    let text = "<dayofmonth><occurrence occurrence='2'><dayofweek on='tue'><time on='09:00'/>\
                </dayofweek></occurrence></dayofmonth>";
    assert_gives(
        text,
        "2026-01-10 00:00",
        &["2026-01-13 09:00", "2026-02-10 09:00"],
    );
}

#[test]
fn the_generation_between_has_old_names_in_todays_style() {
    let text = "<s:dayofweek xmlns:s='http://rgordon.co.uk/oddjob/schedules' from='1' to='2'>\
                <refinement><s:time at='09:00'/></refinement></s:dayofweek>";
    assert_gives(
        text,
        MONDAY,
        &["2026-01-05 09:00", "2026-01-06 09:00", "2026-01-12 09:00"],
    );
}
