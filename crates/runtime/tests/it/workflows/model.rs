//! Random conditions, against a plain reading of the manual that shares nothing with the engine.

use std::collections::BTreeSet;

use fastrand::Rng;
use tocsin_engine::RunState;

use super::{pooled, workflow};
use crate::world::World;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Succeeded,
    Failed,
    LeftOut,
    RuledOut,
}

struct Step {
    needs: Vec<usize>,
    list: Option<usize>,
    run_if: &'static str,
    is_allowed: bool,
    /// What its `when` comes to, if it has one.
    when: Option<bool>,
    /// Nothing, `fails` or `skips`.
    does: &'static str,
}

fn random_step(index: usize, rng: &mut Rng) -> Step {
    let list = (index > 0 && rng.u8(..4) == 0).then(|| rng.usize(..index));
    let needs = (0..index).filter(|&it| rng.u8(..3) == 0 || Some(it) == list);
    let needs = Vec::from_iter(needs);
    Step {
        run_if: ["", "", "", "+always", "+failed"][rng.usize(..5)],
        is_allowed: rng.u8(..4) == 0,
        when: [None, None, Some(true), Some(false)][rng.usize(..4)],
        does: ["", "", "", "", "fails", "skips"][rng.usize(..6)],
        needs,
        list,
    }
}

fn is_before(steps: &[Step], earlier: usize, step: usize) -> bool {
    (steps[step].needs.iter()).any(|&need| need == earlier || is_before(steps, earlier, need))
}

/// Each step's fate, and the steps whose actions run.
fn fates(steps: &[Step]) -> (Vec<Fate>, BTreeSet<usize>) {
    let (mut fates, mut ran) = (Vec::new(), BTreeSet::new());
    for (index, step) in steps.iter().enumerate() {
        let is_bad = |&need: &usize| {
            fates[need] == Fate::RuledOut
                || (fates[need] == Fate::Failed && !steps[need].is_allowed)
        };
        let is_left_out = match step.run_if {
            "+always" => false,
            "+failed" => {
                !(0..index).any(|it| is_before(steps, it, index) && fates[it] == Fate::Failed)
            }
            _ => !step.needs.is_empty() && step.needs.iter().all(|&it| fates[it] == Fate::LeftOut),
        };
        let lacks_list = step.list.is_some_and(|it| fates[it] != Fate::Succeeded);
        let fate = if step.run_if.is_empty() && step.needs.iter().any(is_bad) {
            Fate::RuledOut
        } else if is_left_out || lacks_list || step.when == Some(false) {
            Fate::LeftOut
        } else {
            ran.insert(index);
            match step.does {
                "fails" => Fate::Failed,
                "skips" => Fate::LeftOut,
                _ => Fate::Succeeded,
            }
        };
        fates.push(fate);
    }
    (fates, ran)
}

fn graph(steps: &[Step]) -> String {
    let written = steps.iter().enumerate().map(|(index, step)| {
        let mut words = vec![format!("s{index} +codes {}", step.run_if)];
        words.extend(step.needs.iter().map(|need| format!("s{need}")));
        words.extend(step.list.map(|list| format!("*s{list} +max=2")));
        words.extend(step.is_allowed.then(|| "+allowed".into()));
        words.extend(step.when.map(|_| "+when".into()));
        words.join(" ")
    });
    Vec::from_iter(written).join("; ")
}

fn script(world: &mut World, steps: &[Step], rng: &mut Rng) {
    for (index, step) in steps.iter().enumerate() {
        let verdict = if step.when == Some(false) {
            "false"
        } else {
            ""
        };
        let takes = ["0s", "1m", "3m"][rng.usize(..3)];
        world.task(
            &format!("s{index}"),
            &format!("{takes} items=3 {} {verdict}", step.does),
        );
    }
}

/// Compares the run with the model, and gives the steps whose actions have started since `attempts`.
fn compare(world: &World, steps: &[Step], attempts: usize) -> BTreeSet<usize> {
    let (run, (fates, _)) = (world.first_run(), fates(steps));
    let found = (run.steps.iter()).map(|it| (it.state.as_str(), it.skip_reason.is_some()));
    let expected = fates.iter().map(|fate| match fate {
        Fate::Succeeded => ("succeeded", false),
        Fate::Failed => ("failed", false),
        Fate::LeftOut => ("skipped", true),
        Fate::RuledOut => ("skipped", false),
    });
    assert_eq!(
        Vec::from_iter(found),
        Vec::from_iter(expected),
        "{}",
        graph(steps)
    );
    let has_failed =
        (fates.iter().zip(steps)).any(|(&it, step)| it == Fate::Failed && !step.is_allowed);
    let state = if has_failed {
        RunState::Failed
    } else {
        RunState::Succeeded
    };
    assert_eq!(run.state(), state, "{}", graph(steps));
    let work = run.attempts[attempts..]
        .iter()
        .filter(|it| !it.is_condition);
    work.filter_map(|it| it.step.as_ref()?.as_str()[1..].parse().ok())
        .collect()
}

#[test]
fn every_step_ends_as_the_rules_say_and_again_after_a_retry_from_any_step() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut steps = Vec::from_iter((0..rng.usize(2..10)).map(|it| random_step(it, rng)));
        let mut world = pooled(rng.u32(1..5), workflow(&graph(&steps), |_, _| {}));
        script(&mut world, &steps, rng);
        world.start_run().until("13:00");
        let (before, ran) = fates(&steps);
        assert_eq!(compare(&world, &steps, 0), ran, "seed {seed}");

        // What failed is mended, and one step comes out differently the second time.
        let from = rng.usize(..steps.len());
        let has_failed = |it: usize| before[it] == Fate::Failed && !steps[it].is_allowed;
        let roots = Vec::from_iter((0..steps.len()).filter(|&it| it == from || has_failed(it)));
        roots.iter().for_each(|&it| steps[it].does = "");
        steps[from].when = steps[from].when.map(|it| !it);
        script(&mut world, &steps, rng);
        let made = world.first_run().attempts.len();
        world.retry_run_from(&format!("s{from}")).until("16:00");
        let again = compare(&world, &steps, made);
        let follows = |root: usize, it: usize| it == root || is_before(&steps, root, it);
        for it in 0..steps.len() {
            let must = fates(&steps).1.contains(&it) && roots.iter().any(|&root| follows(root, it));
            let may = must || steps[it].run_if == "+always";
            assert!(
                must <= again.contains(&it) && again.contains(&it) <= may,
                "seed {seed}: s{it}"
            );
        }
    }
}
