//! `for_each`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tocsin_engine::{OnLost, Workflow};

use super::{pooled, workflow, world};
use crate::world::{attempts, name, task_name};

#[test]
fn tasks_share_the_pool_and_their_outputs_keep_the_lists_order() {
    let mut world = pooled(
        2,
        workflow("list; each *list; again *each; sum again", |_, _| {}),
    );
    world.task("list", "items=3").task("each[0]", "5m items=1");
    world.start_run().until("11:00");
    assert_eq!(
        world.started(),
        "10:00 list, 10:01 each[0], 10:01 each[1], 10:02 each[2], \
         10:06 again[0], 10:06 again[1], 10:07 again[2], 10:08 sum"
    );
    assert_eq!(
        world.inputs_of("again[0]"),
        json!({ "list": 0, "each": [0] })
    );
    assert_eq!(
        world.inputs_of("sum"),
        json!({ "list": [0, 1, 2], "each": [[0], 1, 2], "again": [[0], 1, 2] })
    );
}

#[test]
fn an_empty_list_succeeds_at_once_and_anything_unfit_fails_the_step() {
    let play = |gives| {
        let mut world = world(workflow("list; each *list; sum each", |_, _| {}));
        world.task("list", gives).start_run().until("11:00");
        world
    };
    assert_eq!(
        play("items=0").inputs_of("sum"),
        json!({ "list": [], "each": [] })
    );
    for (gives, error) in [
        ("", "a JSON list, and the output of step `list` is not one"),
        (
            "items=10001",
            "at most 10000 items, and step `list` gave 10001",
        ),
    ] {
        let world = play(gives);
        assert_eq!(
            world.standing(),
            "failed: list succeeded, each failed, sum skipped"
        );
        assert_eq!(
            world.first_run().steps[1].error,
            Some(format!("`for_each` expects {error}"))
        );
    }
}

#[test]
fn an_output_past_a_limit_fails_its_reader_and_only_a_manual_retry_runs_its_step_again() {
    for (gives, limit) in [("items=170000", "1 MiB"), ("items=160000", "16 MiB")] {
        let steps = "list; each *list; other each; reads *each";
        let mut world = world(workflow(steps, |job, _| job.retry = attempts(2, "0s")));
        world.task("list", "items=17").task("each", gives);
        let run = world.start_run().until("11:00").first_run();
        assert_eq!(
            world.standing(),
            "failed: list succeeded, each succeeded, other succeeded, reads failed"
        );
        assert!(
            run.steps[1]
                .output_not_kept
                .as_ref()
                .unwrap()
                .contains(limit)
        );
        assert_eq!(run.attempts.len(), 1 + 17 + 1);
        assert_eq!(world.inputs_of("other").get("each"), None);

        world.task("each", "").retry_run().until("12:00");
        assert_eq!(world.first_run().state().as_str(), "succeeded");
        assert_eq!(world.started().matches("list").count(), 1);
    }
}

#[test]
fn a_long_fan_out_is_resumed_at_its_failed_and_cancelled_items() {
    let mut world = pooled(
        8,
        workflow("list; each *list; sum each", |job, _| {
            job.retry = attempts(2, "0s");
        }),
    );
    world.task("list", "items=400").task("each[200]", "fails");
    world
        .start_run()
        .until("10:30:30")
        .cancel_run()
        .until("11:00");
    assert_eq!(world.first_run().steps[1].tasks.succeeded, 231);
    world.retry_run().until("12:00");
    assert_eq!(
        world.standing(),
        "failed: list succeeded, each failed, sum skipped"
    );
    world.task("each[200]", "").retry_run().until("13:00");
    assert_eq!(world.inputs_of("sum")["each"], Value::from_iter(0..400));
    // Eight were cancelled, and one failed three times.
    assert_eq!(world.first_run().attempts.len(), 402 + 8 + 3);
}

#[test]
fn a_fan_out_at_the_limit_keeps_its_passes_small_and_its_record_whole() {
    let mut world = pooled(
        8,
        workflow("list; slow; each *list; sum each", |job, _| {
            job.on_lost = OnLost::Rerun;
        }),
    );
    world
        .task("list", "items=10000")
        .task("each[100]", "10h")
        .task("slow", "10h");
    world.start_run().until("19:00:30");
    let claim = world
        .simulation
        .act(|pass| Ok(pass.db().claim(&BTreeSet::from([&name("job")]))?));
    let claimed = claim.unwrap().pop_first().unwrap().1.unwrap().runs;
    assert!(claimed[0].attempts.is_empty());
    assert_eq!(
        world.first_run().attempts.len(),
        world.assignments.borrow().len()
    );
    assert_eq!(world.runs(), [world.first_run()]);

    world.down_until("20:00").until("Thu 00:00");
    assert_eq!(
        world.inputs_of("sum")["each"],
        Value::from_iter(0..Workflow::MAX_ITEMS)
    );
    let recorded: Vec<_> = world
        .first_run()
        .attempts
        .iter()
        .map(|it| it.task().unwrap())
        .collect();
    let started: Vec<_> = world
        .assignments
        .borrow()
        .iter()
        .map(|it| task_name(&it.1))
        .collect();
    assert_eq!((recorded.len(), &recorded), (10_003 + 8, &started));
}

#[test]
fn the_tasks_of_different_passes_share_one_copy_of_an_output() {
    let mut world = pooled(1, workflow("list; other; each *list other", |_, _| {}));
    world.task("list", "items=3").task("other", "items=2");
    world.start_run().until("11:00");
    let assignments = world.assignments.borrow();
    let inputs = assignments
        .iter()
        .filter_map(|(_, it)| it.task.as_ref()?.inputs.get(&super::step_name("other")));
    let copies: Vec<_> = inputs.map(std::sync::Arc::as_ptr).collect();
    assert_eq!(copies, [copies[0]; 3]);
}

#[test]
fn a_step_that_runs_afresh_replaces_its_output_in_memory() {
    let mut world = world(workflow("a; b a", |_, _| {}));
    world.task("a", "items=1").task("b", "fails");
    world.start_run().until("11:00");
    world.define("job", workflow("new; a new; b a", |_, _| {}));
    world.task("a", "items=2").retry_run().until("12:00");
    assert_eq!(world.inputs_of("b")["a"], Value::from_iter(0..2));
}
