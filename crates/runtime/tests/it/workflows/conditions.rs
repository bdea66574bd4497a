//! `when`, `run_if`, `allow_failure`, `max_parallel`, `exit_codes`, and retries from a step.

use serde_json::json;
use tocsin_engine::{AttemptId, Ending, Machine, Outcome, Overlap, RunState, StepSkip};

use super::{command_that_can_skip, first, pooled, when, workflow, world};
use crate::world::{World, attempts, job, name, span};

fn plain(graph: &str) -> World {
    world(workflow(graph, |_, _| {}))
}

#[test]
fn a_when_reads_real_outputs_and_a_skipped_step_gives_null() {
    let mut world = world(workflow(
        "a; big a; small a; each *big; end big small",
        |_, steps| {
            steps[1].when = when("size(inputs.a) > 5");
            steps[2].when = when("size(inputs.a) == 2.0 && run.steps.a.state == 'succeeded'");
        },
    ));
    world.task("a", "items=2").task("small", "items=1");
    assert_eq!(
        world.start_run().until("11:00").standing(),
        "succeeded: a succeeded, big skipped, small succeeded, each skipped, end succeeded"
    );
    assert_eq!(
        world.inputs_of("end"),
        json!({ "a": [0, 1], "big": null, "small": [0] })
    );
    let reasons = Vec::from_iter(
        world
            .first_run()
            .steps
            .iter()
            .filter_map(|it| it.skip_reason),
    );
    assert_eq!(reasons, [StepSkip::When, StepSkip::NeedsSkipped]);
}

#[test]
fn a_when_that_cannot_be_evaluated_fails_its_step_without_a_retry() {
    let mut world = world(workflow("a; b a; c b", |_, steps| {
        (steps[1].when, steps[1].retry) = (when("inputs.a.rows > 0"), attempts(3, "0s"));
    }));
    world.start_run().until("11:00");
    assert_eq!(world.standing(), "failed: a succeeded, b failed, c skipped");
    assert_eq!(world.started(), "10:00 a, 10:01 b?");
    let error = world.first_run().steps[1].error.clone().expect("an error");
    assert!(error.starts_with("its `when` cannot be evaluated: it looks for a key in `null`"));
}

#[test]
fn a_verdict_outlives_crashes_and_retries_and_a_lost_evaluation_is_repeated() {
    let mut world = plain("yes +when; no +when; ok? +when");
    world.task("yes", "fails").task("no", "false").start_run();
    world.down_until("10:01").until("10:05");
    assert_eq!(
        world.standing(),
        "waiting: yes failed, no skipped, ok waiting"
    );
    let asked = "10:00 yes?, 10:00 no?, 10:00 ok?, 10:01 yes?, 10:01 no?, 10:01 ok?, 10:01 yes";
    assert_eq!(world.started(), asked);
    world
        .task("yes", "false")
        .task("no", "")
        .task("ok", "false");
    world
        .cancel_run()
        .down_until("10:10")
        .retry_run()
        .until("10:20");
    assert_eq!(
        world.standing(),
        "waiting: yes succeeded, no skipped, ok waiting"
    );
    assert_eq!(world.started(), format!("{asked}, 10:10 yes"));
}

#[test]
fn a_retry_asks_the_edited_condition_of_a_failed_step_and_repeats_no_item() {
    let mut world = world(workflow(
        "a; new a; edited a +when; other a; each *a",
        |_, _| {},
    ));
    world.task("a", "items=2");
    for task in ["new", "edited", "other", "each[1]"] {
        world.task(task, "fails");
    }
    let before = world.start_run().until("11:00").started();
    let edited = workflow(
        "a; new a; edited a; other a +failed; each *a",
        |_, steps| {
            for index in [1, 2, 4] {
                steps[index].when = when("size(inputs.a) > 2");
            }
        },
    );
    world.define("job", edited).task("each[1]", "");
    assert_eq!(
        world.retry_run().until("12:00").standing(),
        "succeeded: a succeeded, new skipped, edited skipped, other skipped, each succeeded"
    );
    assert_eq!(
        world.started(),
        format!("{before}, 11:00 new?, 11:00 edited?, 11:00 each[1]")
    );
}

#[test]
fn a_clean_up_waits_for_all_before_it_and_rescues_nothing() {
    let mut world = plain("a; slow; b a slow; tidy b +always; tell b +failed; calm slow +failed");
    world
        .task("a", "fails")
        .task("slow", "10m")
        .start_run()
        .until("11:00");
    assert_eq!(
        world.standing(),
        "failed: a failed, slow succeeded, b skipped, tidy succeeded, tell succeeded, calm skipped"
    );
    let before = "10:00 a, 10:00 slow, 10:10 tidy, 10:10 tell";
    assert_eq!(world.started(), before);
    world.task("a", "").retry_run().until("12:00");
    assert_eq!(
        world.started(),
        format!("{before}, 11:00 a, 11:01 b, 11:02 tidy")
    );
    assert_eq!(world.first_run().state(), RunState::Succeeded);
}

#[test]
fn a_retry_repeats_a_clean_up_unless_that_would_repeat_work_after_it() {
    let mut world = plain("a; mid a +always; b mid; c b; end a +always");
    world.task("c", "fails").start_run().until("11:00");
    let before = world.started();
    world.task("c", "").retry_run().until("12:00");
    assert_eq!(world.started(), format!("{before}, 11:00 c, 11:00 end"));
}

#[test]
fn a_clean_up_follows_a_cancel_and_only_a_second_cancel_stops_it() {
    let graph = "list; each *list +max=1; b each; tidy b +always; tell b +failed; last tidy";
    let mut world = world(workflow(graph, |job, _| job.overlap = Overlap::Replace));
    world.task("list", "items=5").task("tidy", "1h");
    world
        .start_run()
        .until("10:01:30")
        .cancel_run()
        .until("10:05");
    // Neither does a run that replaces it count as a cancel.
    world.start_run().until("10:10");
    assert_eq!(world.started(), "10:00 list, 10:01 each[0], 10:01:30 tidy");
    assert!(world.first_run().is_cleaning_up());
    assert_eq!(
        world.cancel_run().until("10:10").standing(),
        "cancelled: list succeeded, each cancelled, b skipped, tidy cancelled, tell skipped, last skipped"
    );
}

#[test]
fn a_clean_up_follows_a_timeout_across_a_restart_but_not_a_removal() {
    let timed = || {
        let mut world = world(workflow("a +allowed; tidy a +always", |job, steps| {
            (job.timeout, steps[1].retry) = (Some(span("5m")), attempts(2, "1m"));
        }));
        world.takes("10m").start_run();
        world
    };
    let mut world = timed();
    world.until("10:06").down_until("10:07").until("11:00");
    assert_eq!(world.started(), "10:00 a, 10:05 tidy, 10:08 tidy");
    assert_eq!(world.standing(), "failed: a failed, tidy succeeded");
    let mut world = timed();
    world.ask(Machine::remove);
    assert_eq!(world.until("11:00").started(), "10:00 a");
    assert!(world.first_run().state().is_finished());
}

#[test]
fn an_allowed_failure_is_seen_by_later_steps_and_is_not_retried() {
    let mut world = world(workflow("a +allowed; b a; c a +failed; d b", |_, steps| {
        steps[1].when = when("run.steps.a.state == 'failed' && inputs.a == null");
    }));
    world
        .task("a", "fails")
        .task("d", "fails")
        .start_run()
        .until("11:00");
    assert_eq!(
        world.first_run().failed_step().map(|it| it.name.as_str()),
        Some("d")
    );
    let before = world.started();
    assert_eq!(
        world.task("d", "").retry_run().until("12:00").standing(),
        "succeeded: a failed, b succeeded, c succeeded, d succeeded"
    );
    assert_eq!(world.started(), format!("{before}, 11:00 d"));
}

#[test]
fn a_late_success_changes_nothing_that_has_acted_on_the_failure() {
    let mut world = plain("a +allowed; b a");
    world
        .takes("10m")
        .start_run()
        .down_until("10:01")
        .until("10:02");
    let lost = AttemptId {
        run: first(),
        number: 1,
    };
    world.ask(|job| job.amend(&lost, &Ending::new(Outcome::Succeeded)));
    assert_eq!(
        world.until("11:00").standing(),
        "succeeded: a failed, b succeeded"
    );
    assert_eq!(world.started(), "10:00 a, 10:01 b");
}

#[test]
fn max_parallel_leaves_the_rest_of_the_pool_to_other_steps() {
    let mut world = pooled(4, workflow("a; each *a +max=2; b a", |_, _| {}));
    world.task("a", "items=5").start_run().until("11:00");
    assert_eq!(
        world.started(),
        "10:00 a, 10:01 each[0], 10:01 b, 10:01 each[1], 10:02 each[2], 10:02 each[3], 10:03 each[4]"
    );
}

#[test]
fn a_retry_from_a_step_runs_it_and_all_after_it_again() {
    let mut world = plain("a; b a +when; c b; aside a");
    let before = world.start_run().until("11:00").started();
    world.retry_run_from("b").down_until("11:00").until("12:00");
    assert_eq!(
        world.started(),
        format!("{before}, 11:00 b?, 11:00 b?, 11:00 b, 11:01 c")
    );
    let run = world.first_run();
    assert_eq!(run.state(), RunState::Succeeded);
    assert_eq!(
        Vec::from_iter(run.steps.iter().map(|it| it.reruns)),
        [0, 1, 1, 0]
    );
}

#[test]
fn having_nothing_to_do_closes_its_own_failure_and_no_other() {
    let mut world = World::with(
        "09:30",
        job("0 * * * *", |job| job.action = command_that_can_skip()),
    );
    world
        .fails(true)
        .until("11:30")
        .fails(false)
        .skips()
        .until("12:30");
    let open = |world: &World| {
        let open = (world.simulation.store()).read(|db| db.count_open_failures(&name("job")));
        open.expect("the store works")
    };
    assert_eq!(open(&world), 2);
    world.retry_run().until("12:40");
    assert_eq!(
        world.history(),
        ["10:00 condition x1", "11:00 failed", "12:00 condition x1"]
    );
    assert_eq!(open(&world), 1);
}
