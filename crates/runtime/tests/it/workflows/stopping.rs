//! Cancelling, replacing, timeouts and removal.

use tocsin_engine::{Machine, Outcome, Overlap};

use super::{workflow, world};
use crate::world::{World, span};

const GRAPH: &str = "a; b; ok?; c a";

fn outcomes(world: &World) -> Vec<Outcome> {
    let attempts = world.first_run().attempts;
    attempts.iter().filter_map(|it| it.outcome).collect()
}

#[test]
fn cancelling_or_replacing_stops_every_task_and_refuses_the_approval() {
    for stop in [World::cancel_run, World::start_run] {
        let mut world = world(workflow(GRAPH, |job, _| job.overlap = Overlap::Replace));
        stop(world.start_run().until("10:00:30")).until("10:00:30");
        assert_eq!(
            world.standing(),
            "cancelled: a cancelled, b cancelled, ok cancelled, c skipped"
        );
        assert_eq!(outcomes(&world), [Outcome::Cancelled; 2]);
    }
}

#[test]
fn the_jobs_timeout_bounds_the_run_and_a_steps_bounds_its_attempt() {
    let mut world = world(workflow(GRAPH, |job, steps| {
        (job.timeout, steps[1].timeout) = (Some(span("10m")), Some(span("2m")));
    }));
    world.takes("1h").start_run().until("10:09");
    assert_eq!(
        world.standing(),
        "running: a running, b failed, ok waiting, c pending"
    );
    assert_eq!(
        world.until("10:10").standing(),
        "failed: a failed, b failed, ok failed, c skipped"
    );
    assert_eq!(outcomes(&world), [Outcome::TimedOut; 2]);
    assert_eq!(
        world.first_run().attempts[0].error.as_deref(),
        Some("the run took longer than the job's timeout of 10m")
    );
}

#[test]
fn removing_the_job_lets_running_tasks_finish_and_starts_no_more() {
    let mut world = world(workflow(GRAPH, |_, _| {}));
    world.start_run().ask(Machine::remove);
    assert_eq!(world.until("11:00").started(), "10:00 a, 10:00 b");
    assert_eq!(
        world.standing(),
        "cancelled: a succeeded, b succeeded, ok cancelled, c skipped"
    );
}
