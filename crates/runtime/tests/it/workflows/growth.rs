//! Ten times the steps or items cost the store about ten times as much.

use std::time::Duration;

use serde_json::json;
use tocsin_engine::{Action, Http, RunState, StepState, Work, later};

use super::{first, pooled, workflow};
use crate::world::{World, attempts, span};

/// Plays the world that `begin` makes for each size until its run is in `state`, and compares what the store did.
#[track_caller]
fn grows_with_its_size(few: usize, state: RunState, begin: impl Fn(usize) -> World) {
    let [small, large] = [few, 10 * few].map(|size| {
        let mut world = begin(size);
        let before = world.simulation.store().work();
        world.start_run().until("10:01:00.5");
        let running: u32 = (world.first_run().steps.iter())
            .map(|it| it.tasks.running)
            .sum();
        let mut work = world.until("Sun 10:00").simulation.store().work() - before;
        // Each renewal of a lease lists the server's slots, and renewals follow the real clock.
        if world.simulation.store().is_shared() && running > 2 {
            (work.bytes_read, work.rows_read) = (0, 0);
        }
        assert_eq!(world.first_run().state(), state);
        [
            work.bytes_read,
            work.bytes_written,
            work.rows_read,
            work.rows_written,
        ]
    });
    for (few, many) in small.into_iter().zip(large) {
        assert!(many <= 11 * few, "{small:?} and then {large:?}");
    }
}

fn chain(steps: usize) -> String {
    let rest = (1..steps).map(|n| format!("; s{n} s{}", n - 1));
    format!("s0{}", String::from_iter(rest))
}

#[test]
fn items_that_wait_to_retry() {
    grows_with_its_size(100, RunState::Failed, |items| {
        let job = workflow("list; each *list", |_, steps| {
            steps[1].retry = attempts(2, "1d");
        });
        let mut world = pooled(2, job);
        world.task("list", &format!("items={items}"));
        world.task("each", "fails");
        world
    });
}

#[test]
fn items_that_run_at_once_and_end_one_by_one() {
    grows_with_its_size(50, RunState::Succeeded, |items| {
        let mut world = pooled(1000, workflow("list; each *list", |_, _| {}));
        world.task("list", &format!("items={items}"));
        for item in 0..items {
            world.task(
                &format!("each[{item}]"),
                &format!("{}s", 1 + item * 7 % items),
            );
        }
        world
    });
}

#[test]
fn items_of_two_fan_outs_over_one_list() {
    grows_with_its_size(50, RunState::Succeeded, |items| {
        let mut world = pooled(2, workflow("list; a *list; b *list a", |_, _| {}));
        world.task("list", &format!("items={items}"));
        world.task("a", "items=20");
        world
    });
}

#[test]
fn steps_in_a_chain() {
    grows_with_its_size(100, RunState::Succeeded, |steps| {
        pooled(1, workflow(&chain(steps), |_, _| {}))
    });
}

#[test]
fn steps_side_by_side_that_one_step_joins() {
    grows_with_its_size(99, RunState::Succeeded, |steps| {
        let names = Vec::from_iter((0..steps).map(|n| format!("s{n}")));
        let graph = format!("{}; join {}", names.join(";"), names.join(" "));
        pooled(1, workflow(&graph, |_, _| {}))
    });
}

#[test]
fn a_request_is_given_only_the_outputs_that_it_names() {
    let job = workflow("a; b a; c b; some *c; every c; join c", |_, steps| {
        let request = |url: &str| Work::Action(Action::Http(Http::new(url)));
        steps[3].work = request("http://example.invalid/${inputs.a.0}");
        steps[4].work = request("http://example.invalid/${inputs}");
        steps[5].work = Work::Action(Action::Noop);
    });
    let mut world = pooled(1, job);
    world.task("a", "items=1").task("c", "items=2");
    world.start_run().until("11:00");
    assert_eq!(world.inputs_of("some[1]"), json!({ "a": [0], "c": 1 }));
    let all = json!({ "a": [0], "b": null, "c": [0, 1] });
    assert_eq!(world.inputs_of("every"), all);
    assert_eq!(world.inputs_of("join"), json!({}));
}

/// That is how a server catches up with what the others have done.
#[test]
fn an_earlier_copy_is_brought_up_to_date_by_the_parts_that_have_changed() {
    let job = workflow("list; each *list; ok? list; sum each ok", |_, steps| {
        steps[1].retry = attempts(3, "10m");
    });
    let mut world = pooled(3, job);
    world.task("list", "items=60");
    for item in (0..60).step_by(2) {
        world.task(&format!("each[{item}]"), "40s fails");
    }
    let mut copy = world.start_run().until("10:10").first_run();
    for _ in 0..40 {
        let end = later(world.simulation.now(), Duration::from_secs(70));
        world.simulation.run_until(end).unwrap();
        let (whole, store) = (world.first_run(), world.simulation.store());
        let (mut outline, before) = (whole.outline().unwrap(), store.work());
        store
            .read(|db| db.complete(&mut outline, Some(copy)))
            .unwrap();
        assert!((store.work() - before).rows_read <= 20);
        assert_eq!(outline, whole);
        copy = outline;
    }
    let waiting = world
        .simulation
        .store()
        .read(|db| db.runs_awaiting_approval(9));
    assert_eq!(waiting.unwrap(), [copy]);
}

#[test]
fn what_a_pass_did_to_a_large_run_is_forgotten_if_it_is_undone() {
    let mut world = pooled(1, workflow(&format!("ok?; {}", chain(20)), |_, _| {}));
    world.start_run().until("10:05:30");
    let undone = world.simulation.act(|pass| {
        pass.approve(&first(), None, "ops", None)?;
        pass.retry(&first())
    });
    assert!(undone.is_err());
    world.check_copy();
    let end = later(world.simulation.now(), span("1h"));
    world.simulation.run_until(end).unwrap();
    let run = world.first_run();
    assert_eq!(
        (run.steps[0].state, run.attempts.len()),
        (StepState::Waiting, 20)
    );
}

#[test]
fn a_renamed_run_takes_nothing_from_the_copy_of_one_that_had_its_id() {
    let [old, new] = [20, 30].map(|steps| {
        let mut world = pooled(1, workflow(&chain(steps), |_, _| {}));
        let run = world.start_run().ask(|job| job.run(1).cloned());
        run.expect("a run")
    });
    let mut outline = new.outline().expect("it is in parts");
    outline.first_id = "other-1".parse().ok();
    assert_eq!(outline.take_over(Some(old)), Some(0));
    assert!(outline.is_outline());
}
