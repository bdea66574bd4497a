//! Random graphs under random failures, crashes, cancels and retries.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use tocsin_engine::{
    Action, Job, OnLost, Outcome, Run, RunIf, RunState, StepName, StepState, Work, Workflow, later,
};

use super::{add_condition, pooled, workflow};
use crate::world::{World, attempts, span};

fn random_job(rng: &mut Rng) -> Job {
    let mut graph = Vec::new();
    for index in 0..rng.usize(1..9) {
        let is_approval = rng.u8(..6) == 0;
        let mut step = format!("s{index}{}", if is_approval { "?" } else { "" });
        for need in (0..index).filter(|_| rng.u8(..3) == 0) {
            step += &format!(" s{need}");
        }
        if index > 0 && !is_approval && rng.u8(..3) == 0 {
            step += &format!(" *s{}", rng.usize(..index));
        }
        graph.push(step);
    }
    rng.shuffle(&mut graph);
    workflow(&graph.join(";"), |job, steps| {
        job.on_lost = [OnLost::Fail, OnLost::Rerun][rng.usize(..2)];
        job.retry = attempts(rng.u32(..3), ["0s", "3m"][rng.usize(..2)]);
        job.timeout = (rng.u8(..4) == 0).then(|| span("20m"));
        for step in steps {
            step.timeout = rng.bool().then(|| span("4m"));
            step.retry = attempts(rng.u32(..3), "90s").filter(|_| step.work != Work::Approval);
        }
    })
}

/// The same kind of job, with conditions on its steps.
fn with_conditions(mut job: Job, rng: &mut Rng) -> Job {
    let mut steps = job.workflow().expect("a workflow").steps().to_vec();
    for step in &mut steps {
        let words = ["always", "failed", "allowed", "when", "max=2"];
        for word in words.into_iter().filter(|_| rng.u8(..4) == 0) {
            add_condition(step, word);
        }
    }
    job.action = Action::Workflow(Workflow::new(steps).expect("a workflow"));
    job
}

fn approve_all(world: &mut World) {
    for step in world.first_run().steps {
        if step.state == StepState::Waiting {
            let list = serde_json::json!([0, 1]);
            world
                .approve(Some(step.name.as_str()), Some(list))
                .expect("it waits");
        }
    }
}

fn pass_time(world: &mut World, seconds: u64) {
    let end = later(world.simulation.now(), Duration::from_secs(seconds));
    world.simulation.run_until(end).expect("the store works");
}

fn disturb(world: &mut World, rng: &mut Rng) {
    match (rng.u8(..10), world.first_run().state()) {
        (_, RunState::Succeeded) => _ = world.retry_run_from("s0"),
        (0..5, RunState::Failed | RunState::Cancelled) => _ = world.retry_run(),
        (0, _) => _ = world.cancel_run(),
        (1, _) => {
            world.simulation.crash();
            pass_time(world, rng.u64(..400));
            world.wake();
        }
        (2..6, _) => approve_all(world),
        _ => {}
    }
}

fn check(run: &Run, slots: u32, seed: u64) {
    let open = run
        .attempts
        .iter()
        .filter(|it| it.outcome.is_none())
        .count();
    let counted: u32 = run.steps.iter().map(|step| step.tasks.running).sum();
    assert!(
        counted as usize == open && counted <= slots,
        "seed {seed}: {run:#?}"
    );
    if run.state().is_finished() {
        assert!(
            run.steps.iter().all(|it| it.state.is_finished()),
            "seed {seed}: {run:#?}"
        );
    }
    let step = |name: &StepName| {
        run.steps
            .iter()
            .find(|it| it.name == *name)
            .expect("a step")
    };
    let mut done_or_running = BTreeSet::new();
    for attempt in &run.attempts {
        let own = step(attempt.step.as_ref().expect("a task"));
        for need in own.needs.iter().map(step) {
            let is_met =
                need.state == StepState::Succeeded && need.ended_at <= Some(attempt.started_at);
            assert!(is_met, "seed {seed}: {attempt:?} came before {need:?}");
        }
        assert!(
            !done_or_running.contains(&attempt.task()),
            "seed {seed}: {attempt:?} ran twice"
        );
        if matches!(attempt.outcome, None | Some(Outcome::Succeeded)) {
            done_or_running.insert(attempt.task());
        }
    }
}

#[test]
fn no_task_runs_early_or_twice_or_beyond_its_pool_and_none_is_stuck() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let slots = rng.u32(1..5);
        let mut world = pooled(slots, random_job(rng));
        let lengths: Vec<_> = (0..9).map(|_| [0, 1, 3, 70][rng.usize(..4)]).collect();
        for turn in 0..25 {
            for (index, items) in lengths.iter().enumerate() {
                let fails = if rng.u8(..5) == 0 { "fails" } else { "" };
                let takes = ["0s", "0s", "1m", "5m"][rng.usize(..4)];
                world.task(
                    &format!("s{index}"),
                    &format!("{takes} items={items} {fails}"),
                );
            }
            if turn == 0 {
                world.start_run();
            }
            pass_time(&mut world, rng.u64(..200));
            if world.first_run().state() == RunState::Succeeded {
                break;
            }
            disturb(&mut world, rng);
            check(&world.first_run(), slots, seed);
            pass_time(&mut world, 0);
            world.check_copy();
        }

        for (index, items) in lengths.iter().enumerate() {
            world.task(&format!("s{index}"), &format!("0s items={items}"));
        }
        for _ in 0..30 {
            approve_all(&mut world);
            pass_time(&mut world, 60);
            if matches!(
                world.first_run().state(),
                RunState::Failed | RunState::Cancelled
            ) {
                world.retry_run();
            }
        }
        let run = world.first_run();
        check(&run, slots, seed);
        assert_eq!(run.state(), RunState::Succeeded, "seed {seed}: {run:#?}");
        let succeeded = run
            .attempts
            .iter()
            .filter(|it| it.outcome == Some(Outcome::Succeeded));
        let tasks: u32 = run.steps.iter().map(|step| step.tasks.total).sum();
        assert_eq!(succeeded.count(), tasks as usize, "seed {seed}");
    }
}

/// What must hold at any moment of a run with conditions. It has been cancelled twice if `may_be_aborted`.
fn check_conditions(run: &Run, job: &Job, may_be_aborted: bool, seed: u64) {
    let workflow = job.workflow().expect("a workflow");
    let open = run.attempts.iter().filter(|it| it.outcome.is_none());
    let counted: u32 = run.steps.iter().map(|step| step.tasks.running).sum();
    assert_eq!(counted as usize, open.count(), "seed {seed}: {run:#?}");
    for (step, defined) in run.steps.iter().zip(workflow.steps()) {
        let most = defined.max_parallel.map_or(u32::MAX, Into::into);
        assert!(step.tasks.running <= most, "seed {seed}: {step:?}");
        let mut before = (run.steps.iter()).filter(|it| workflow.is_upstream(&it.name, &step.name));
        if step.tasks.running > 0 || step.state == StepState::Waiting {
            assert!(
                before.all(|it| it.state.is_finished()),
                "seed {seed}: {run:#?}"
            );
        }
        let verdict = step.when.as_ref().map(|it| it.verdict);
        if step.started_at.is_some() {
            assert!(
                verdict.is_none_or(|it| it == Some(true)),
                "seed {seed}: {step:?}"
            );
        }
        let mut done = BTreeSet::new();
        for (_, attempt) in run.attempts_of(step) {
            assert!(
                !done.contains(&attempt.item),
                "seed {seed}: {attempt:?} ran twice"
            );
            done.extend((attempt.outcome == Some(Outcome::Succeeded)).then_some(attempt.item));
        }
        if run.state().is_finished() {
            let has_had_turn = step.is_done() || step.state == StepState::Failed;
            let is_owed = step.run_if == RunIf::Always && !may_be_aborted;
            assert!(
                step.state.is_finished() && has_had_turn >= is_owed,
                "seed {seed}: {run:#?}"
            );
        }
    }
}

#[test]
fn conditions_hold_under_failures_crashes_cancels_and_retries() {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let job = with_conditions(random_job(rng), rng);
        let mut world = pooled(rng.u32(1..5), job.clone());
        let mut may_be_aborted = false;
        for turn in 0..25 {
            for index in 0..9 {
                let does = ["fails", "false", "", "", ""][rng.usize(..5)];
                let takes = ["0s", "0s", "1m", "5m"][rng.usize(..4)];
                world.task(&format!("s{index}"), &format!("{takes} items=9 {does}"));
            }
            if turn == 0 {
                world.start_run();
            }
            pass_time(&mut world, rng.u64(..200));
            let was_cleaning_up = world.first_run().is_cleaning_up();
            disturb(&mut world, rng);
            may_be_aborted |= was_cleaning_up && !world.first_run().is_cleaning_up();
            check_conditions(&world.first_run(), &job, may_be_aborted, seed);
            pass_time(&mut world, 0);
            world.check_copy();
        }
        for index in 0..9 {
            world.task(&format!("s{index}"), "0s items=9");
        }
        for _ in 0..60 {
            approve_all(&mut world);
            pass_time(&mut world, 60);
            match world.first_run().state() {
                RunState::Succeeded => break,
                RunState::Failed | RunState::Cancelled => _ = world.retry_run(),
                _ => {}
            }
        }
        let run = world.first_run();
        check_conditions(&run, &job, may_be_aborted, seed);
        assert_eq!(run.state(), RunState::Succeeded, "seed {seed}: {run:#?}");
    }
}
