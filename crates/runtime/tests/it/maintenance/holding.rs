//! Runs, steps and reports under maintenance: none is lost, none is blamed, and none costs anything.

use std::num::NonZeroU32;

use tocsin_engine::MaintenanceRule::{Defer, Skip};
use tocsin_engine::{Action, Covered, Heartbeat, Overlap, Recurrence};
use tocsin_runtime::{Health, Settings, read_verdict};

use super::{HOURLY, tagged, terms};
use crate::alerts::{told, watched};
use crate::workflows::workflow;
use crate::world::{World, attempts, definition, job, name, span};

fn is_well(world: &World) -> bool {
    let now = world.simulation.now();
    let verdict = (world.simulation.store()).read(|db| read_verdict(db, &Health::Working, now, 9));
    verdict.expect("the store works").ok
}

#[test]
fn retries_and_triggers_wait_and_are_not_late_or_stuck() {
    let mut world = watched(job(HOURLY, |job| job.retry = attempts(2, "10m")));
    world.fails(true).until("11:05").fails(false).takes("30s");
    world
        .maintain_all(Skip, "")
        .ask(|job| job.trigger(None, None));
    assert!(is_well(world.until("15:30")));
    world.end_maintenance("1").until("15:30:20");
    assert!(is_well(&world));
    assert_eq!(
        world.until("15:40").starts(),
        ["11:00", "15:30", "15:30:30"]
    );
    assert_eq!(told(&world), [""; 0]);
}

#[test]
fn a_forced_run_starts_past_all_that_is_held() {
    let mut world = World::with("10:00", job("", |job| job.retry = attempts(2, "1m")));
    world
        .fails(true)
        .takes("5m")
        .ask(|job| job.trigger(None, None));
    world.fails(false).maintain_all(Skip, "");
    world.ask(|job| (0..40).for_each(|_| drop(job.trigger(None, None))));
    world.until("10:01").ask(|job| {
        let id = job.trigger(None, None);
        job.force(&id);
    });
    assert_eq!(world.until("11:00").starts(), ["10:00", "10:05"]);
    assert_eq!(world.history().last().expect("a run"), "10:01 succeeded");
}

#[test]
fn a_trigger_replaces_no_attempt() {
    let mut world = World::with("10:00", job("", |job| job.overlap = Overlap::Replace));
    world.takes("5m").ask(|job| job.trigger(None, None));
    world
        .until("10:01")
        .maintain_all(Skip, "")
        .ask(|job| job.trigger(None, None));
    assert_eq!(
        world.until("11:00").history(),
        ["10:00 succeeded", "10:01 queued"]
    );
}

#[test]
fn a_workflows_timeout_stands_still() {
    // Of its 25 minutes, 5 have passed when the maintenance starts.
    for (takes, outcome) in [("19m", "10:00 succeeded"), ("21m", "10:00 failed")] {
        for until in ["10:15", "13:00"] {
            let flow = workflow("a; b a", |job, _| job.timeout = Some(span("25m")));
            let mut world = World::with("10:00", flow);
            world.takes("10m").ask(|job| job.trigger(None, None));
            world
                .takes(takes)
                .until("10:05")
                .maintain_all(Skip, until)
                .until("14:00");
            assert_eq!(world.starts(), ["10:00", until]);
            assert_eq!(world.history(), [outcome], "{until}");
        }
    }
}

#[test]
fn silence_under_maintenance_raises_nothing() {
    let expecting =
        |job: &mut tocsin_engine::Job| job.action = Action::Heartbeat(Heartbeat::new(span("10m")));
    let mut world = watched(job(HOURLY, expecting));
    world
        .until("11:05")
        .maintain_all(Defer, "13:30")
        .until("14:09");
    let expected = [
        "11:00 maintenance x1",
        "12:00 maintenance x2",
        "14:00 waiting",
    ];
    assert_eq!(world.history(), expected);
    assert_eq!(told(&world), [""; 0]);
    assert_eq!(told(world.until("14:10")), ["14:10 failed x1"]);
}

fn crowd(world: &mut World, count: usize, schedule: &str) {
    let held = definition(job(schedule, |job| job.tags = vec!["db".into()]));
    let names = Vec::from_iter((0..count).map(|index| name(&format!("held{index}"))));
    let defined = (world.simulation).act(|pass| {
        names
            .iter()
            .try_for_each(|it| pass.define(it, &held).map(drop))
    });
    defined.expect("the jobs are defined");
}

#[test]
fn held_jobs_cost_nothing_meanwhile_and_are_woken_in_slices() {
    let largest_pass = |count| {
        let mut world = World::empty("10:00");
        crowd(&mut world, count, "* * * * *");
        let (start, _) = world.work_of(|it| drop(it.maintain(terms(tagged("db"), Defer), "")));
        world.until("10:02");
        let (meanwhile, _) = world.work_of(|it| _ = it.until("18:00:30"));
        assert_eq!(meanwhile.statements, 0);
        let (_, largest) = world.work_of(|it| _ = it.end_maintenance("1").until("18:00:31"));
        assert_eq!(world.starts().len(), count);
        (start.statements, largest.statements)
    };
    let (few, many) = (largest_pass(600), largest_pass(1800));
    assert_eq!(few.0, many.0);
    assert!(many.1 <= few.1 * 5 / 4, "{few:?} {many:?}");
}

#[test]
fn held_jobs_in_a_queue_keep_no_other_waiting() {
    for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
        let pools = [("pool".into(), NonZeroU32::MIN)].into();
        (world
            .simulation
            .act(|pass| Ok(pass.db().set_pools(&pools)?)))
        .expect("the store works");
        let pooled = |schedule, tag: &str| {
            job(schedule, |job| {
                (job.pool, job.tags) = (Some("pool".into()), vec![tag.into()])
            })
        };
        for index in 0..6 {
            world.define(&format!("held{index}"), pooled("1 10 * * *", "db"));
        }
        world
            .define("other", pooled("2 10 * * *", "web"))
            .takes("5m")
            .until("10:03");
        world.maintain(terms(tagged("db"), Skip), "");
        assert_eq!(world.until("11:00").starts(), ["10:01", "10:06"]);
        assert_eq!(world.end_maintenance("1").until("12:00").starts().len(), 7);
    }
}

#[test]
fn a_held_workflow_waits_for_the_forced_run_that_passed_it() {
    let mut world = World::with("10:00", workflow("a; b a", |_, _| {}));
    world.takes("10m").ask(|job| job.trigger(None, None));
    world.until("10:05").maintain_all(Skip, "10:25");
    world.until("10:20").ask(|job| {
        let id = job.trigger(None, None);
        job.force(&id);
    });
    world.until("11:00");
    assert_eq!(world.starts(), ["10:00", "10:20", "10:30", "10:40"]);
    let assignments = world.assignments.borrow();
    let runs = assignments.iter().map(|it| it.1.id.run.number);
    assert_eq!(Vec::from_iter(runs), [1, 2, 2, 1]);
}

fn waiting_for_its_retry(world: &mut World) {
    world.define("job", job("", |job| job.retry = attempts(2, "1d")));
    world.fails(true).ask(|job| job.trigger(None, None));
    assert!(!is_well(world.until("10:10")));
}

#[test]
fn a_job_that_is_late_is_excused_from_the_start_of_a_maintenance_to_its_end() {
    for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
        waiting_for_its_retry(&mut world);
        assert!(is_well(world.maintain_all(Skip, "").until("10:10")));
        assert!(!is_well(world.end_maintenance("1").until("10:11")));
    }
}

#[test]
fn so_it_is_in_each_window_that_recurs() {
    let mut world = World::empty("10:00");
    waiting_for_its_retry(&mut world);
    let mut hourly = terms(Covered::All, Skip);
    hourly.recurrence = Some(Recurrence {
        name: "hourly".into(),
        schedule: HOURLY.parse().expect("a schedule"),
        duration: span("5m"),
    });
    let all = [("hourly".into(), hourly)].into();
    (world.simulation.define_maintenances(&all)).expect("it is defined");
    for (time, expected) in [
        ("10:59", false),
        ("11:00", true),
        ("11:05", false),
        ("12:01", true),
    ] {
        assert_eq!(is_well(world.until(time)), expected, "{time}");
    }
}
