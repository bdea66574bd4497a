//! A run's date, and the occurrence before it.

use std::sync::Arc;

use jiff::civil::Weekday::{Saturday, Sunday};
use tocsin_engine::{
    Action, HolidayRule, Http, Job, JobHolidays, Overlap, Param, ParamType, Params, RunState,
    Timetable, WorkingDays,
};
use tocsin_schedule::Occurrence;

use crate::world::{World, at, attempts, job, short};

fn requesting(schedule: &str) -> Job {
    job(schedule, |job| job.action = Action::Http(Http::new("")))
}

/// The previous occurrence that each attempt was given.
fn previous(world: &World) -> Vec<String> {
    let assignments = world.assignments.borrow();
    let given = assignments.iter().map(|(_, it)| it.dates.previous_at);
    given.map(|at| at.map(short).unwrap_or_default()).collect()
}

#[test]
fn the_previous_occurrence_is_that_of_the_run_before_and_a_backfill_gets_the_same() {
    let days_off = ["2026-03-04", "2026-03-13", "2026-03-16"].map(|it| it.parse().unwrap());
    let days = Arc::new(WorkingDays::new(days_off, [Saturday, Sunday]));
    let rules = [HolidayRule::Skip, HolidayRule::Next, HolidayRule::Previous];
    for schedule in [
        "0 5 * * *",
        "0 5 * * WED,SAT,SUN",
        "CRON_TZ=America/New_York 30 2,22 * * *",
        "every 17h",
    ] {
        for rule in rules.map(Some).into_iter().chain([None]) {
            let mut job = requesting(schedule);
            job.holidays = rule.map(|rule| JobHolidays::new("work".into(), rule));
            (job.holidays.iter_mut()).for_each(|it| it.days = Some(days.clone()));
            let mut machine = tocsin_engine::Machine::create(
                crate::world::name("job"),
                Arc::new(job.clone()),
                tocsin_engine::Moment {
                    now: at("00:00"),
                    seed: 1,
                },
            );
            let kept = job.holiday_rules().unwrap_or_default();
            let kept = kept.after(job.schedule.as_ref().unwrap(), at("00:00"));
            let mut kept = Vec::from_iter(kept.take(30).map(|it| it.nominal.start));
            kept.sort();
            for pair in kept[..20].windows(2) {
                let found = Timetable::of(&job, machine.state())
                    .unwrap()
                    .previous(pair[1]);
                assert_eq!(found, Some(pair[0]), "{schedule} {rule:?} {}", pair[1]);
            }
            machine.backfill(Occurrence::point(kept[5]));
            let given = machine.start_next("here").unwrap().dates;
            assert_eq!(given.previous_at, Some(kept[4]));
            assert_eq!(given.date, job.zone().to_datetime(kept[5]).date());
        }
    }
}

#[test]
fn the_previous_occurrence_is_found_behind_a_weekend_of_displaced_ones() {
    let days = Arc::new(WorkingDays::new([], [Saturday, Sunday]));
    for rule in [HolidayRule::Skip, HolidayRule::Next, HolidayRule::Previous] {
        let mut job = requesting("*/3 * * * * *");
        job.holidays = Some(JobHolidays::new("work".into(), rule));
        (job.holidays.iter_mut()).for_each(|it| it.days = Some(days.clone()));
        let (name, now) = (crate::world::name("job"), at("Tue 00:00"));
        let moment = tocsin_engine::Moment { now, seed: 1 };
        let mut machine = tocsin_engine::Machine::create(name, Arc::new(job), moment);
        machine.backfill(Occurrence::point(at("00:00")));
        let given = machine.start_next("here").unwrap().dates;
        assert_eq!(
            given.previous_at,
            Some(at("2026-02-27T23:59:57Z")),
            "{rule:?}"
        );
    }
}

#[test]
fn an_interval_first_looks_back_to_its_anchor_and_a_success_stores_no_dates() {
    let mut world = World::with("09:00", requesting("every 1h"));
    world.until("11:30");
    assert_eq!(previous(&world), ["09:00", "10:00"]);
    assert!(world.runs().iter().all(|run| run.dates.is_none()));
}

#[test]
fn a_retry_keeps_its_dates_and_values_through_an_edit() {
    let with = |schedule, defaults: &[(&str, i64)]| {
        let mut job = requesting(schedule);
        job.retry = attempts(2, "30m");
        job.params = Vec::from_iter(defaults.iter().map(|&(name, default)| Param {
            name: name.into(),
            kind: ParamType::Integer,
            default: Some(default.into()),
            choices: Vec::new(),
            description: None,
        }));
        job
    };
    let mut world = World::with("09:30", with("0 * * * *", &[("rows", 1)]));
    world.fails(true).until("10:10");
    world.define("job", with("0 4 * * *", &[("rows", 2), ("added", 3)]));
    world.until("11:00").fails(false);
    let failed = world.runs_in(RunState::Failed).remove(0).id;
    world.simulation.act(|pass| pass.retry(&failed)).unwrap();
    world.until("11:10");
    assert_eq!(previous(&world), ["09:00"; 3]);
    let scope = world.assignments.borrow()[2].1.scope();
    assert_eq!(scope.params, serde_json::json!({ "rows": 1, "added": 3 }));
    assert!((scope.run.as_object().unwrap().keys()).eq(tocsin_engine::Scope::RUN_KEYS));
}

#[test]
fn a_run_that_waits_through_an_edit_keeps_the_period_of_its_own_schedule() {
    let with = |schedule| {
        let mut job = requesting(schedule);
        job.overlap = Overlap::Queue;
        job
    };
    let mut world = World::with("09:30", with("0 */2 * * *"));
    world.takes("3h").until("12:30");
    world.define("job", with("0 * * * *")).takes("0s");
    world.until("13:10");
    assert_eq!(previous(&world)[..2], ["08:00", "10:00"]);
}

#[test]
fn a_long_backfill_leaves_no_gap_when_the_schedule_is_edited() {
    let mut world = World::with("Sun 12:00", requesting("0 * * * MON-SAT"));
    let hour = |count: i64| at("00:00") + jiff::SignedDuration::from_hours(count);
    world.takes("1m").ask(|job| {
        for count in 1..=100 {
            job.backfill(Occurrence::point(hour(count)));
        }
    });
    world.until("Sun 12:05");
    world.define("job", requesting("* * * * MON-SAT"));
    world.until("Sun 15:00");
    let expected = Vec::from_iter((0..100).map(|count| short(hour(count))));
    assert_eq!(previous(&world), expected);
}

#[test]
fn a_chosen_value_that_an_edit_has_ruled_out_is_not_used() {
    let with = |choices: &[&str]| {
        let mut job = requesting("");
        job.params = vec![Param {
            name: "host".into(),
            kind: ParamType::String,
            default: Some("a".into()),
            choices: choices.iter().map(|&it| it.into()).collect(),
            description: None,
        }];
        job
    };
    let mut world = World::with("09:00", with(&[]));
    for host in ["b", "c"] {
        let given = Params::from_iter([("host".into(), host.into())]);
        let params = with(&[]).resolve_params(&given).expect("a good value");
        world.ask(|job| {
            let id = job.trigger(Some(at("10:00")), None);
            job.give_params(&id, &params);
        });
    }
    world.define("job", with(&["a", "b"])).until("11:00");
    let assignments = world.assignments.borrow();
    let faults = Vec::from_iter(assignments.iter().map(|it| it.1.param_fault.as_deref()));
    let refusal = "the job no longer takes the run's value for the parameter `host`; trigger it with `a` or `b`";
    assert_eq!(faults, [None, Some(refusal)]);
}
