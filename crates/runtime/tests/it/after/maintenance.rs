//! Jobs that wait for a job which is under maintenance.

use tocsin_engine::MaintenanceRule::{self, Defer, Skip};
use tocsin_engine::{Beat, RunState};

use super::{on_both, world};
use crate::alerts::told;
use crate::maintenance::{named, terms};
use crate::world::{World, describe, name, short};

fn night(load: &str, wait: &str) -> String {
    format!(
        "jobs.load = {{ schedule = '0 * * * *', {load} }}
        jobs.report = {{ schedule = '0 5 * * *', after = [{{ job = 'load', wait = '{wait}' }}], noop = true }}"
    )
}

fn fates(world: &World, job: &str) -> Vec<String> {
    world.records(job).iter().map(describe).collect()
}

fn first_start(world: &World, job: &str) -> String {
    short(world.records(job)[0].attempts[0].started_at)
}

#[test]
fn every_occurrence_runs_in_turn_and_the_dependent_outwaits_them() {
    let policies = [
        "catch_up = 'none'",
        "overlap = 'replace'",
        "overlap = 'allow'",
        "jitter = '1ms'",
    ];
    for (policy, &rule) in policies.iter().zip(MaintenanceRule::ALL.iter().cycle()) {
        for mut world in on_both("01:30", &night(&format!("noop = true, {policy}"), "10m")) {
            world.maintain(terms(named("load"), rule), "");
            world.quick_jobs.borrow_mut().insert(name("report"));
            world
                .takes("20m")
                .until("06:50")
                .end_maintenance("1")
                .until("09:50");
            let loads = Vec::from_iter((2..=9).map(|hour| format!("0{hour}:00 succeeded")));
            assert_eq!(fates(&world, "load"), loads, "{policy}");
            assert_eq!(first_start(&world, "report"), "08:10");
            assert_eq!(told(&world), [""; 0]);
        }
    }
}

#[test]
fn only_what_the_window_held_is_owed_after_an_outage() {
    let mut world = world("00:30", &night("noop = true", "10m"));
    world.maintain(terms(named("load"), Skip), "02:30");
    world.down_until("04:30").until("04:31");
    let expected = [
        "01:00 succeeded",
        "02:00 succeeded",
        "03:00 missed x1",
        "04:00 succeeded",
    ];
    assert_eq!(fates(&world, "load"), expected);
}

#[test]
fn a_wait_outlasts_a_maintenance_further_up_and_costs_nothing_meanwhile() {
    let jobs = night("noop = true", "10m")
        + "\njobs.mail = { after = [{ job = 'report', wait = '1m' }], noop = true }";
    let mut world = world("03:30", &jobs);
    world.maintain(terms(named("load"), Skip), "");
    world.until("05:15");
    let (meanwhile, _) = world.work_of(|it| _ = it.until("20:00"));
    assert_eq!(meanwhile.statements, 0);
    world.end_maintenance("1").until("20:01");
    assert_eq!(fates(&world, "mail"), ["05:00 succeeded"]);
}

#[test]
fn a_wait_for_a_failure_still_runs_out() {
    let mut world = world("02:30", &night("noop = true", "10m"));
    world
        .failing_at("03:00", "04:30")
        .maintain(terms(named("load"), Skip), "");
    assert_eq!(fates(world.until("05:11"), "report"), ["05:00 upstream x1"]);
}

#[test]
fn an_awaited_report_gets_its_grace_after_the_maintenance() {
    let mut world = world("04:30", &night("heartbeat = { grace = '10m' }", "10m"));
    world.maintain(terms(named("load"), Skip), "05:40");
    assert_eq!(
        world.until("05:49").records("load")[0].state(),
        RunState::Waiting
    );
    world.tell("load", |job| job.beat(&Beat::default()));
    assert_eq!(first_start(&world, "report"), "05:49");
    assert_eq!(told(&world), [""; 0]);
}

/// An hourly load, and a report that waits for the latest.
fn sampled(load: &str, report_at: &str) -> String {
    format!(
        "jobs.load = {{ schedule = '0 * * * *', noop = true, {load} }}
        jobs.report = {{ schedule = '{report_at}', after = [{{ job = 'load', match = 'latest' }}], noop = true }}"
    )
}

#[test]
fn an_occurrence_that_no_job_waits_for_follows_the_rule() {
    let cases: [(_, _, &[&str]); 4] = [
        (
            Skip,
            "latest",
            &[
                "02:00 maintenance x3",
                "05:00 succeeded",
                "06:00 maintenance x2",
            ],
        ),
        (
            Skip,
            "all",
            &[
                "02:00 maintenance x3",
                "05:00 succeeded",
                "06:00 maintenance x2",
            ],
        ),
        (
            Defer,
            "none",
            &["02:00 missed x3", "05:00 succeeded", "06:00 missed x2"],
        ),
        (
            Defer,
            "latest",
            &[
                "02:00 missed x3",
                "05:00 succeeded",
                "06:00 missed x1",
                "07:00 succeeded",
            ],
        ),
    ];
    for (rule, catch_up, expected) in cases {
        let jobs = sampled(&format!("catch_up = '{catch_up}'"), "30 5 * * *");
        for (mut world, is_down) in on_both("01:30", &jobs).into_iter().zip([true, false]) {
            world.maintain(terms(named("load"), rule), "07:30");
            if is_down {
                world.down_until("07:40");
            }
            world.until("07:50");
            assert_eq!(fates(&world, "load"), expected, "{rule} {catch_up}");
            assert_eq!(fates(&world, "report"), ["05:30 succeeded"]);
        }
    }
}

#[test]
fn a_date_on_which_the_dependent_does_not_run_is_not_waited_for() {
    let jobs =
        sampled("catch_up = 'latest'", "0 0 * * TUE").replace("'latest' }]", "'same_date' }]");
    let mut world = world("21:30", &jobs);
    world.maintain(terms(named("load"), Skip), "Tue 01:30");
    let expected = [
        "22:00 maintenance x2",
        "Tue 00:00 succeeded",
        "Tue 01:00 succeeded",
    ];
    assert_eq!(fates(world.until("Tue 01:40"), "load"), expected);
}

#[test]
fn a_blocked_run_gets_its_occurrence_though_its_schedule_has_changed() {
    let mut world = world("03:30", &sampled("jitter = '0s'", "30 5 * * *"));
    world.maintain(terms(named("load"), Skip), "06:30");
    world
        .until("05:40")
        .load(&sampled("jitter = '0s'", "30 9 * * *"));
    assert_eq!(fates(world.until("06:40"), "report"), ["05:30 succeeded"]);
}

#[test]
fn catching_up_displaces_no_occurrence_that_is_waited_for() {
    let mut world = world("02:30", &sampled("catch_up = 'latest'", "0 5 * * *"));
    world.maintain(terms(named("load"), Defer), "04:50");
    let expected = ["03:00 missed x1", "04:00 succeeded", "05:00 succeeded"];
    assert_eq!(fates(world.takes("20m").until("05:55"), "load"), expected);
    assert_eq!(first_start(&world, "report"), "05:30");
}

#[test]
fn a_run_that_is_released_under_maintenance_replaces_no_attempt() {
    let jobs = "jobs.load = { schedule = '0 * * * *', noop = true }
        jobs.report = { schedule = '0 * * * *', after = ['load'], overlap = 'replace', noop = true }";
    let mut world = world("00:30", jobs);
    world.takes("10m").until("01:05").takes("2h").until("01:30");
    world.takes("10m").until("02:05");
    world.maintain(terms(named("report"), Skip), "");
    assert_eq!(
        fates(world.until("04:00"), "report")[..2],
        ["01:00 succeeded", "02:00 queued"]
    );
}
