//! Occurrences on days off. The weekend is Saturday and Sunday.

use std::sync::Arc;

use jiff::civil::Weekday::{Saturday, Sunday};
use jiff::tz::TimeZone;
use tocsin_engine::HolidayRule::{self, Next, Previous, Skip};
use tocsin_engine::{CatchUp, Job, JobHolidays, WorkingDays};

use crate::world::{World, at, job, short, span};

pub(crate) fn observing(schedule: &str, rule: HolidayRule, days_off: &[&str]) -> Job {
    let date = |day| {
        TimeZone::UTC
            .to_datetime(at(&format!("{day} 00:00")))
            .date()
    };
    let days = WorkingDays::new(days_off.iter().map(date), [Saturday, Sunday]);
    let mut holidays = JobHolidays::new("bank".into(), rule);
    holidays.days = Some(Arc::new(days));
    job(schedule, |job| job.holidays = Some(holidays))
}

fn sorted_history(world: &World) -> Vec<String> {
    let mut runs = world.runs();
    runs.sort_by_key(|run| run.scheduled_at);
    runs.iter().map(crate::world::describe).collect()
}

#[test]
fn skip_records_the_day_off_and_next_run_looks_past_it() {
    let daily = observing("0 9 * * *", Skip, &["Tue", "Wed"]);
    let mut world = World::with("00:00", daily.clone());
    assert_eq!(
        world.until("12:00").state().next_run(&daily),
        Some(at("Thu 09:00"))
    );
    assert_eq!(
        world.until("Thu 12:00").history(),
        [
            "09:00 succeeded",
            "Tue 09:00 holiday x2",
            "Thu 09:00 succeeded"
        ]
    );
}

#[test]
fn a_moved_run_keeps_its_nominal_time() {
    for (rule, due) in [(Next, "Thu 09:00"), (Previous, "09:00")] {
        let mut world = World::with("00:00", observing("0 9 * * WED", rule, &["Tue", "Wed"]));
        assert_eq!(world.until("Sun 00:00").starts(), [due]);
        assert_eq!(world.history(), ["Wed 09:00 succeeded"]);
        assert_eq!(world.runs()[0].due_at, Some(at(due)));
    }
}

#[test]
fn occurrences_on_one_instant_give_one_run() {
    for rule in [Next, Previous] {
        let mut world = World::with("00:00", observing("0 9 * * *", rule, &["Tue", "Wed"]));
        assert_eq!(world.until("Thu 12:00").starts(), ["09:00", "Thu 09:00"]);
        assert_eq!(
            sorted_history(&world),
            [
                "09:00 succeeded",
                "Tue 09:00 holiday x2",
                "Thu 09:00 succeeded"
            ]
        );
    }
}

#[test]
fn moved_times_fall_in_order_among_the_days_own() {
    for (rule, own) in [(Next, "Thu"), (Previous, "Tue")] {
        let mut both = observing("", rule, &["Wed"]);
        let members = ["0 8,16 * * WED".to_owned(), format!("0 12 * * {own}")];
        both.schedule = tocsin_schedule::Schedule::union(members.map(|it| it.parse().unwrap()));
        let mut world = World::with("00:00", both);
        assert_eq!(
            world.until("Sun 00:00").starts(),
            ["08:00", "12:00", "16:00"].map(|time| format!("{own} {time}"))
        );
    }
}

#[test]
fn what_ran_early_never_runs_again_whatever_is_edited() {
    let weekly = "0 9 * * WED";
    for (first, edited) in [
        (weekly, observing(weekly, Previous, &[])),
        (weekly, observing(weekly, Next, &["Wed"])),
        (weekly, job(weekly, |_| {})),
        (weekly, job("0 9 * * 3", |_| {})),
        (
            "on 2026/03/04 @09:00",
            observing("on 2026/03/04 @09:00", Previous, &[]),
        ),
    ] {
        let mut world = World::with("00:00", observing(first, Previous, &["Wed"]));
        world
            .until("Tue 12:00")
            .define("job", edited)
            .until("Sun 00:00");
        assert_eq!(world.starts(), ["Tue 09:00"]);
    }
}

#[test]
fn what_a_changed_calendar_moves_into_the_past_is_caught_up() {
    for (rule, before, after, now) in [
        (Previous, &[][..], &["Wed"][..], "Tue 12:00"),
        (Next, &["Wed"], &[], "Wed 12:00"),
    ] {
        let mut world = World::with("00:00", observing("0 9 * * WED", rule, before));
        world
            .until(now)
            .define("job", observing("0 9 * * WED", rule, after));
        assert_eq!(world.until("Sun 00:00").starts(), [now]);
        assert_eq!(world.history(), ["Wed 09:00 succeeded"]);
    }
}

#[test]
fn an_edited_schedule_keeps_what_waits_for_a_working_day() {
    let mut world = World::with("00:00", observing("0 9 * * WED", Next, &["Wed"]));
    world
        .until("Wed 12:00")
        .define("job", observing("0 9 * * WED,FRI", Next, &["Wed"]));
    assert_eq!(
        world.until("Sun 00:00").starts(),
        ["Thu 09:00", "Fri 09:00"]
    );
}

#[test]
fn a_new_job_does_not_catch_up_what_moved_before_it() {
    let mut world = World::with("Tue 12:00", observing("0 9,15 * * WED", Previous, &["Wed"]));
    assert_eq!(world.until("Sun 00:00").history(), ["Wed 15:00 succeeded"]);
}

#[test]
fn an_outage_tells_holidays_from_missed_days() {
    for (catch_up, fate) in [(CatchUp::Latest, "missed x1"), (CatchUp::ALL, "succeeded")] {
        let mut daily = observing("0 9 * * *", Skip, &["Tue", "Thu"]);
        daily.catch_up = catch_up;
        let mut world = World::with("00:00", daily);
        world.down_until("Thu 12:00").until("Thu 13:00");
        assert_eq!(
            sorted_history(&world),
            [
                &format!("09:00 {fate}"),
                "Tue 09:00 holiday x1",
                "Wed 09:00 succeeded",
                "Thu 09:00 holiday x1"
            ]
        );
    }
}

#[test]
fn jitter_counts_from_the_moved_time() {
    let mut weekly = observing("0 9 * * WED", Next, &["Wed"]);
    weekly.jitter = span("1h");
    let mut world = World::with("00:00", weekly.clone());
    let due = world.state().next_run(&weekly).unwrap();
    assert!(at("Thu 09:00") < due && due < at("Thu 10:00"), "{due}");
    assert_eq!(world.until("Sun 00:00").starts(), [short(due)]);
}

#[test]
fn a_job_that_only_falls_on_days_off_has_no_next_run() {
    let never = observing("0 9 * * SAT", Skip, &[]);
    let mut world = World::with("00:00", never.clone());
    assert_eq!(world.until("Sun 00:00").history(), ["Sat 09:00 holiday x1"]);
    assert_eq!(world.state().next_run(&never), None);
}
