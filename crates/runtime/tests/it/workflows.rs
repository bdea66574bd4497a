//! Workflows on the virtual clock, and short ways to write them.

mod approvals;
mod conditions;
mod fan_out;
mod graphs;
mod growth;
mod late;
mod many_runs;
mod model;
mod random;
mod stopping;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde_json::{Value, json};
use tocsin_engine::{
    Action, Code, Command, Condition, ExitCodes, JavaScript, Job, Program, Run, RunId, RunIf,
    StepName, Work, Workflow, WorkflowStep,
};
use tocsin_runtime::{Behaviour, Error};

use crate::world::{World, job, short, span, task_name};

fn step_name(text: &str) -> StepName {
    text.parse().expect("a step's name")
}

/// Reads `a; ok? a; b ok *a`: each name and its needs, with `?` for an approval and `*` for `for_each`.
///
/// The words `+always`, `+failed`, `+allowed`, `+when` and `+max=2` are conditions, and `+codes` makes it a command that can skip.
fn steps(text: &str) -> Vec<WorkflowStep> {
    let step = |text: &str| {
        let mut words = text.split_whitespace();
        let name = words.next().expect("a name");
        let mut step = match name.strip_suffix('?') {
            Some(name) => WorkflowStep::new(step_name(name), Work::Approval),
            None => {
                let action = Action::JavaScript(JavaScript::new(
                    Code::Source("step()".into()),
                    std::path::PathBuf::from("/"),
                ));
                WorkflowStep::new(step_name(name), Work::Action(action))
            }
        };
        for word in words {
            match word.strip_prefix('*') {
                None if word.starts_with('+') => add_condition(&mut step, &word[1..]),
                Some(list) => step.for_each = Some(step_name(list)),
                None => step.needs.push(step_name(word)),
            }
        }
        step
    };
    text.split(';').map(step).collect()
}

fn add_condition(step: &mut WorkflowStep, word: &str) {
    match word {
        "always" => step.run_if = RunIf::Always,
        "failed" => step.run_if = RunIf::Failed,
        "allowed" => step.allow_failure = true,
        "when" => step.when = when("true"),
        "codes" => step.work = Work::Action(command_that_can_skip()),
        _ => step.max_parallel = Some(word["max=".len()..].parse().expect("a limit")),
    }
}

fn when(expression: &str) -> Option<Box<Condition>> {
    Some(Condition::new(expression.into(), None).into())
}

fn command_that_can_skip() -> Action {
    let mut command = Command::new(Program::shell("sh", "work"));
    command.exit_codes = Some(Box::new(ExitCodes {
        skip: [3].into(),
        ..ExitCodes::default()
    }));
    Action::Command(command)
}

pub(crate) fn workflow(text: &str, adjust: impl FnOnce(&mut Job, &mut [WorkflowStep])) -> Job {
    job("", |job| {
        let mut steps = steps(text);
        adjust(job, &mut steps);
        job.action = Action::Workflow(Workflow::new(steps).expect("a workflow"));
    })
}

/// A server at 10:00 with this job, whose attempts take a minute. The pool `pool` has `slots`.
fn pooled(slots: u32, mut job: Job) -> World {
    let mut world = World::empty("10:00");
    let pools = BTreeMap::from([("pool".into(), NonZeroU32::new(slots).expect("a size"))]);
    let set = world
        .simulation
        .act(|pass| Ok(pass.db().set_pools(&pools)?));
    set.expect("the store works");
    job.pool = Some("pool".into());
    world.define("job", job).takes("1m");
    world
}

fn world(job: Job) -> World {
    pooled(100, job)
}

fn first() -> RunId {
    "job-1".parse().expect("an id")
}

impl World {
    /// Says what a task does: words such as `5m`, `fails`, `skips` and `items=3`, or `false` for its `when`.
    fn task(&mut self, task: &str, does: &str) -> &mut Self {
        let mut behaviour = Behaviour {
            takes: span("1m"),
            ..Behaviour::default()
        };
        for word in does.split_whitespace() {
            match word.strip_prefix("items=") {
                Some(count) => behaviour.items = count.parse().ok(),
                None if word == "fails" => behaviour.fails = true,
                None if word == "skips" => behaviour.skips = true,
                None if word == "false" => behaviour.verdict = Some(false),
                None => behaviour.takes = span(word),
            }
        }
        self.tasks.borrow_mut().insert(task.into(), behaviour);
        self
    }

    fn start_run(&mut self) -> &mut Self {
        self.ask(|job| job.trigger(None, None));
        self
    }

    fn retry_run(&mut self) -> &mut Self {
        self.simulation
            .act(|pass| pass.retry(&first()))
            .expect("it can be retried");
        self
    }

    fn retry_run_from(&mut self, step: &str) -> &mut Self {
        self.simulation
            .act(|pass| pass.retry_from(&first(), Some(&step_name(step))))
            .expect("it can be retried");
        self
    }

    fn cancel_run(&mut self) -> &mut Self {
        self.simulation
            .act(|pass| pass.cancel(&first()))
            .expect("it can be cancelled");
        self
    }

    fn approve(&mut self, step: Option<&str>, value: Option<Value>) -> Result<StepName, Error> {
        let step = step.map(step_name);
        self.simulation
            .act(|pass| pass.approve(&first(), step.as_ref(), "ops", value))
    }

    fn first_run(&self) -> Run {
        let run = self.simulation.store().read(|db| db.run(&first()));
        run.expect("the store works").expect("a run")
    }

    /// Asserts that what the scheduler goes by is what the store holds.
    fn check_copy(&mut self) {
        let held = self
            .simulation
            .act(|pass| Ok(pass.job(&first().job)?.run(1).cloned()));
        let held = held.expect("the store works");
        // A request comes first in its pass, and that pass changes nothing if nothing is due.
        assert!(held.is_none_or(|held| held == self.first_run()));
    }

    /// The first run's state, and its steps'.
    fn standing(&self) -> String {
        let run = self.first_run();
        let steps = run
            .steps
            .iter()
            .map(|it| format!("{} {}", it.name, it.state));
        format!("{}: {}", run.state(), steps.collect::<Vec<_>>().join(", "))
    }

    /// Each task that started, and when.
    fn started(&self) -> String {
        let assignments = self.assignments.borrow();
        let starts = assignments
            .iter()
            .map(|(at, it)| format!("{} {}", short(*at), task_name(it)));
        starts.collect::<Vec<_>>().join(", ")
    }

    /// What the latest attempt of a task was given.
    fn inputs_of(&self, task: &str) -> Value {
        let assignments = self.assignments.borrow();
        let (_, assignment) = assignments
            .iter()
            .rfind(|(_, it)| task_name(it) == task)
            .expect("it ran");
        json!(assignment.task.as_ref().expect("a task").inputs)
    }
}
