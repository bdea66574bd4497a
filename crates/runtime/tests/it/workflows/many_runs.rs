//! More workflows under way than a pass loads.

use tocsin_engine::{Overlap, RunId, RunState};
use tocsin_runtime::Settings;

use super::{pooled, workflow};
use crate::world::{World, attempts, name, span};

#[test]
fn waiting_approvals_add_nothing_to_a_pass_and_each_runs_out_on_time() {
    for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
        let job = workflow("ok?; ship ok", |job, steps| {
            (job.overlap, steps[0].timeout) = (Overlap::Allow, Some(span("1h")));
        });
        world.define("job", job);
        world.assert_passes_stay_small(340, |world, count| {
            world.pass_time("1m").trigger_many("job", count);
        });
        let id = RunId {
            job: name("job"),
            number: 300,
        };
        let approved = (world.simulation).act(|pass| pass.approve(&id, None, "ops", None));
        approved.expect("it waits");
        for (time, failed) in [
            ("11:00", 0),
            ("11:01", 60),
            ("11:02", 61),
            ("11:03", 400),
            ("11:04", 401),
        ] {
            assert_eq!(world.until(time).count(RunState::Failed), failed, "{time}");
        }
        assert_eq!(world.count(RunState::Succeeded), 1);
    }
}

#[test]
fn a_run_times_out_on_time_wherever_it_stands_in_line() {
    let job = |timeout| {
        workflow("ok?; a; b a", |job, steps| {
            (job.overlap, job.timeout) = (Overlap::Allow, Some(span(timeout)));
            (job.pool, steps[1].timeout) = (Some("pool".into()), None);
        })
    };
    let mut world = pooled(1, job("5h"));
    world.takes("9h").trigger_in_turn(50).until("10:10");
    world.define("job", job("1h")).trigger_many("job", 50);
    assert_eq!(world.until("11:09").count(RunState::Failed), 0);
    assert_eq!(world.until("11:10").count(RunState::Failed), 50);
}

#[test]
fn each_task_is_retried_at_its_own_time() {
    let job = workflow("a; b a", |job, steps| {
        (job.overlap, steps[0].retry) = (Overlap::Allow, attempts(2, "1h"));
    });
    let mut world = pooled(100, job);
    world
        .task("a", "0s fails")
        .trigger_in_turn(60)
        .task("a", "0s");
    assert_eq!(world.until("11:01:29").count(RunState::Succeeded), 30);
    assert_eq!(world.until("11:01:59").count(RunState::Succeeded), 60);
}
