//! `steps`: a job that is a workflow.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;

use serde_json::{Value, json};
use tocsin_engine::{
    Action, Background, Http, Inherit, InvalidWorkflow, RunIf, StepEntry, StepName, Work, Workflow,
    WorkflowProblem, WorkflowStep,
};

use super::action::{Setting, keys, table_with_actions};
use super::condition::{StepScope, WhenSpec};
use super::retry;
use super::spec::{JobSpec, RetrySpec, Text, refuse_without};
use super::template::{Reference, Template};
use super::variables::{self, Variable};
use crate::fault::Faults;
use crate::shape::{Field, Positive, Shape, did_you_mean, expected, words};
use crate::{Fault, MAX_DIAGNOSTICS, Segment};

table_with_actions! {
    StepSpec, "a step" {} {
        /// An action that does nothing, for joining steps.
        noop: bool,
        /// In place of an action: the step waits until someone approves it.
        approval: bool,
        /// The steps that must finish first.
        needs: Vec<Text>,
        /// A step whose output is a list: this one runs once for each item.
        for_each: Text,
        /// How many of those items run at once. By default only the pool limits them.
        max_parallel: NonZeroU32,
        /// An expression in CEL over `inputs`, `params` and `run`. If it is false, the step is skipped.
        when: WhenSpec,
        /// Whether it runs once its needs have `succeeded` (the default), once a step upstream has
        /// `failed`, or `always`.
        run_if: RunIf,
        /// Whether the run goes on after its failure as after a success. The default is false.
        allow_failure: bool,
        /// When a task's failed attempt is followed by another.
        retry: RetrySpec,
        /// How long one attempt, or the wait for approval, may take.
        timeout: Positive,
        /// The working folder of the command or script. The default is the job's.
        cwd: Text,
        /// Variables for the command or script, added to the job's.
        env: BTreeMap<String, Field<Template>>,
        /// Which of the server's variables the command or script gets. The default is the job's.
        inherit_env: Inherit,
        /// Variables whose values are secret, added to the job's.
        secrets: Vec<Variable>,
        /// Text for the command's standard input.
        stdin: String,
        /// The shell for a command that is a string. The default is the job's.
        shell: Text,
        /// The account that the command runs as. The default is the job's.
        user: Text,
        /// What becomes of processes that outlive the command. The default is the job's.
        background: Background,
        /// The most that an attempt of the command may use. The default is the job's.
        limits: super::limits::LimitsSpec,
        /// The command's nice value. A higher one gets less of a busy CPU. The default is the job's.
        nice: super::limits::Nice,
        /// The permissions that the command's new files do not get, in octal. The default is the job's.
        umask: super::limits::Umask,
    }
}

words!(RunIf { "succeeded" => Succeeded, "failed" => Failed, "always" => Always });

/// In the order in which they were written.
pub(crate) struct Steps(Vec<Written>);

struct Written {
    name: String,
    spec: Option<StepSpec>,
    references: Vec<Reference>,
}

impl Steps {
    /// The variables that any step declares to be secret.
    pub(super) fn secrets(&self) -> impl Iterator<Item = String> {
        let specs = self.0.iter().filter_map(|step| step.spec.as_ref());
        specs.flat_map(|spec| variables::names(&spec.secrets))
    }
}

impl Shape for Steps {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Some(table) = value.as_object() else {
            return expected("a table of steps by name", value, faults);
        };
        if table.len() > Workflow::MAX_STEPS {
            let problem = WorkflowProblem::TooManySteps(table.len());
            faults.error(problem.to_string()).blame_key();
            return None;
        }
        let read = |(name, step): (&String, &Value)| {
            let read = |faults: &mut Faults| faults.at(name, |at| StepSpec::read(step, at));
            let (spec, references) = Template::in_step(faults, read);
            let name = name.clone();
            Written {
                name,
                spec,
                references,
            }
        };
        let steps = table.iter().filter(|(_, step)| !step.is_null());
        Some(Self(steps.map(read).collect()))
    }

    fn schema() -> Value {
        json!({
            "type": "object",
            "minProperties": 1,
            "maxProperties": Workflow::MAX_STEPS,
            "additionalProperties": StepSpec::schema(),
        })
    }
}

/// Whether a job's table has more steps than a job may. It is then refused, and no step is worth a look.
pub fn has_too_many_steps(table: &Value) -> bool {
    (table["steps"].as_object()).is_some_and(|steps| steps.len() > Workflow::MAX_STEPS)
}

pub(super) fn resolve<'a>(
    job: &'a JobSpec,
    params: &Value,
    setting: &Setting<'a>,
    retries: &retry::Reader<'_>,
    faults: &mut Faults,
) -> Option<Workflow> {
    let keys = [
        ("stdin", job.stdin.is_written()),
        ("exit_codes", job.exit_codes.is_written()),
    ];
    refuse_without("`command`; give it to a step", &keys, faults);
    let Steps(written) = job.steps.get()?;
    let names = written.iter().map(|step| step.name.as_str());
    let reader = Reader {
        names: names.map(|name| (name, name.parse().ok())).collect(),
        setting,
        retries,
    };
    faults.at("steps", |faults| {
        let read = |step: &'a Written| faults.at(&step.name, |faults| reader.step(step, faults));
        let (steps, wholes): (Vec<_>, Vec<_>) = written.iter().filter_map(read).unzip();
        let is_whole = steps.len() == written.len() && !wholes.contains(&false);
        if steps.is_empty() && !is_whole {
            return None;
        }
        let workflow = Workflow::new(steps)
            .map_err(|invalid| report(invalid, faults))
            .ok()?;
        is_whole.then(|| {
            check_references(written, &workflow, params, faults);
            workflow
        })
    })
}

struct Reader<'a, 'r> {
    /// Every name that is written, and what it is if it is valid.
    names: HashMap<&'a str, Option<StepName>>,
    setting: &'r Setting<'a>,
    retries: &'r retry::Reader<'r>,
}

impl<'a> Reader<'a, '_> {
    /// The step, and whether all that it needs is known. What is faulty is left out, so that the
    /// rest of the graph can still be checked.
    fn step(&self, written: &'a Written, faults: &mut Faults) -> Option<(WorkflowStep, bool)> {
        let name = written.name.parse::<StepName>();
        if let Err(rule) = &name {
            faults.error(rule.to_string()).blame_key();
        }
        // No rule of the graph concerns a request.
        let stand_in = || Work::Action(Action::Http(Http::new("")));
        let Some(spec) = &written.spec else {
            return Some((WorkflowStep::new(name.ok()?, stand_in()), false));
        };
        let work = self.work(spec, faults).unwrap_or_else(stand_in);
        let retry = self.retries.read(&spec.retry, faults);
        let needs: Vec<_> = faults.at("needs", |faults| {
            let need =
                |(index, name)| faults.inside(Segment::Index(index), |at| self.find(name, at));
            spec.needs
                .get()
                .into_iter()
                .flatten()
                .enumerate()
                .map(need)
                .collect()
        });
        let source = spec.for_each.get();
        let source = source.map(|name| faults.at("for_each", |at| self.find(name, at)));

        let mut step = WorkflowStep::new(name.ok()?, work);
        let needs: Option<Vec<_>> = needs.into_iter().collect();
        let has_needs = needs.is_some();
        step.needs = needs.unwrap_or_default();
        step.for_each = source.flatten();
        step.retry = retry;
        set_conditions(&mut step, spec, faults);
        step.timeout = spec.timeout.get().map(|timeout| timeout.0);
        let is_whole = has_needs
            && spec.needs.is_written() == spec.needs.get().is_some()
            && spec.for_each.is_written() == step.for_each.is_some();
        Some((step, is_whole))
    }

    fn work(&self, spec: &'a StepSpec, faults: &mut Faults) -> Option<Work> {
        let keys = keys!(spec);
        let others = [("approval", spec.approval.is_on())];
        let help = "add `command`, `http`, `javascript`, `approval = true` or `noop = true`";
        if keys.chosen(&others, "step", help, faults)? == "approval" {
            keys.refuse_unused(faults);
            return Some(Work::Approval);
        }
        keys.action(self.setting, faults).map(Work::Action)
    }

    fn find(&self, Text(name): &Text, faults: &mut Faults) -> Option<StepName> {
        if let Some(known) = self.names.get(name.as_str()) {
            return known.clone();
        }
        // Searching the steps for every faulty name would be quadratic.
        let is_shown = faults.errors.len() < MAX_DIAGNOSTICS;
        let fault = faults.error(format!("unknown step `{name}`"));
        if is_shown {
            let mut names: Vec<&str> = self.names.keys().copied().collect();
            names.sort_unstable();
            let near = did_you_mean(name, names.iter().copied());
            fault.help(near.unwrap_or_else(|| format!("the steps are `{}`", names.join("`, `"))));
        }
        None
    }
}

fn set_conditions(step: &mut WorkflowStep, spec: &StepSpec, faults: &mut Faults) {
    step.when = spec.when.get().map(|when| when.condition().into());
    step.run_if = spec.run_if.value().unwrap_or_default();
    step.allow_failure = spec.allow_failure.value().unwrap_or_default();
    step.max_parallel = spec.max_parallel.value();
    if spec.for_each.is_written() {
        return;
    }
    let keys = [("max_parallel", spec.max_parallel.is_written())];
    refuse_without("`for_each`", &keys, faults);
    let is_first = spec
        .needs
        .get()
        .map_or(!spec.needs.is_written(), Vec::is_empty);
    if is_first && step.run_if == RunIf::Failed {
        (faults.error_at(
            "run_if",
            "the step needs no other, so none before it can fail",
        ))
        .help("list the steps whose failure it follows in `needs`");
    } else if is_first && step.run_if == RunIf::Always {
        (faults.warning_at("run_if", "the step needs no other, so it runs at the start"))
            .help("list the steps that it follows in `needs`");
    }
}

fn report(invalid: InvalidWorkflow, faults: &mut Faults) {
    let key = |key: &str| Segment::Key(key.into());
    let fault = faults.error(invalid.problem.to_string());
    fault
        .path
        .extend(invalid.step.map(|step| key(step.as_str())));
    match invalid.entry {
        StepEntry::Need(index) => fault.path.extend([key("needs"), Segment::Index(index)]),
        StepEntry::ForEach => fault.path.push(key("for_each")),
        StepEntry::Retry => fault.blame_key().path.push(key("retry")),
        StepEntry::Whole => fault.on_key = true,
    }
}

/// Reports each reference to something that its step will never have.
fn check_references(written: &[Written], workflow: &Workflow, params: &Value, faults: &mut Faults) {
    for step in written {
        let Some(own) = step.name.parse().ok().and_then(|name| workflow.step(&name)) else {
            continue;
        };
        let scope = StepScope {
            workflow,
            step: &own.name,
            params,
        };
        if let Some(when) = step.spec.as_ref().and_then(|spec| spec.when.get()) {
            faults.at(&step.name, |faults| when.check(&scope, faults));
        }
        for Reference { path, place } in &step.references {
            let objection = match *Vec::from_iter(path.split('.')) {
                // Searching the steps for every faulty name would be quadratic.
                _ if faults.errors.len() > MAX_DIAGNOSTICS => return,
                ["item", ..] if own.for_each.is_none() => Some((
                    "only a step with `for_each` has an `item`".to_owned(),
                    Some("`${inputs.STEP}` is the output of an earlier step".to_owned()),
                )),
                ["inputs", source, ..] | ["run", "steps", source, "state"] => {
                    scope.step_fault(source)
                }
                ["run", ..] => Some(("expected `${run.steps.STEP.state}`".to_owned(), None)),
                _ => None,
            };
            if let Some((message, help)) = objection {
                let fault = faults.error(message);
                *fault = Fault {
                    message: std::mem::take(&mut fault.message),
                    help,
                    ..place.clone()
                };
            }
        }
    }
}
