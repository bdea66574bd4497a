//! Jobs that wait for a job which is under maintenance.

use tocsin_engine::MaintenanceRule::{self, Skip};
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
