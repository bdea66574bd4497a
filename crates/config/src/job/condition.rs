//! A step's `when`, and whether all that it names will be there.

use std::collections::BTreeSet;

use serde_json::Value;
use tocsin_condition::{Reference, Sort, Word};
use tocsin_engine::{Condition, ParamType, Scope, StepName, Trigger, Workflow};

use super::params;
use super::spec::Text;
use crate::MAX_DIAGNOSTICS;
use crate::fault::Faults;
use crate::shape::{Shape, did_you_mean, listed};

const VARIABLES: [&str; 3] = ["inputs", "params", "run"];
/// Those that a step upstream can be in.
const STATES: [&str; 4] = ["succeeded", "failed", "skipped", "cancelled"];

/// An expression that parses.
pub(crate) struct WhenSpec {
    expression: String,
    references: Vec<Reference>,
}

impl Shape for WhenSpec {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Text(expression) = Text::read(value, faults)?;
        let references = tocsin_condition::references(&expression)
            .map_err(|it| faults.error(it.message).within(it.span).help = it.help)
            .ok()?;
        Some(Self {
            expression,
            references,
        })
    }

    fn schema() -> Value {
        Text::schema()
    }
}

/// A message about a word, and the likely fix.
type Objection<'a> = (&'a Word, String, Option<String>);

impl WhenSpec {
    pub(super) fn condition(&self) -> Condition {
        let paths = self.references.iter().map(|it| &it.path[..]);
        let inputs = paths.filter_map(|path| match path {
            [root, keys @ ..] if root.text == "inputs" => {
                Some(keys.first().and_then(|step| step.text.parse().ok()))
            }
            _ => None,
        });
        let inputs: Option<BTreeSet<StepName>> = inputs.collect();
        Condition::new(self.expression.clone(), inputs.map(Vec::from_iter))
    }

    /// Reports each name that will mean nothing when `scope`'s step is decided.
    pub(super) fn check(&self, scope: &StepScope<'_>, faults: &mut Faults) {
        let mut references = self.references.iter();
        // A name with `-` is read as two, so the first fault is the only one to trust.
        if faults.errors.len() <= MAX_DIAGNOSTICS
            && let Some((word, message, help)) = references
                .find_map(|it| scope.objection(it).or_else(|| scope.objection_to_sort(it)))
        {
            faults
                .error_at("when", message)
                .within(word.span.clone())
                .help = help;
        }
    }
}

/// What one step can see.
pub(super) struct StepScope<'a> {
    pub(super) workflow: &'a Workflow,
    pub(super) step: &'a StepName,
    /// The job's `params`, as written.
    pub(super) params: &'a Value,
}

fn unknown<'a>(word: &'a Word, message: String, known: &[&str]) -> Option<Objection<'a>> {
    let help = did_you_mean(&word.text, known.iter().copied())
        .or_else(|| (!known.is_empty()).then(|| format!("expected {}", listed(known, "or"))));
    (!known.contains(&word.text.as_str())).then_some((word, message, help))
}

impl StepScope<'_> {
    fn objection<'r>(&self, reference: &'r Reference) -> Option<Objection<'r>> {
        let (root, keys) = reference.path.split_first()?;
        let compared = reference.compared_with.as_ref();
        match (root.text.as_str(), keys) {
            ("inputs", [step, ..]) => self.objection_to_step(step, "inputs"),
            ("params", [name, rest @ ..]) => self.objection_to_param(name, rest, compared),
            ("run", [key, rest @ ..]) if key.text == "steps" => {
                let (step, rest) = rest.split_first()?;
                let objection = self.objection_to_step(step, "run.steps");
                objection.or_else(|| objection_to_state(step, rest, compared))
            }
            ("run", [key, rest @ ..]) => {
                let known = [Scope::RUN_KEYS, &["steps"]].concat();
                unknown(key, format!("a run has no `{}`", key.text), &known)
                    .or_else(|| no_keys(key, rest).filter(|_| key.text != "payload"))
                    .or_else(|| objection_to_fact(key, compared?))
            }
            ("item", _) => {
                let help =
                    "it is evaluated once, before `for_each`; filter the list in an earlier step";
                Some((root, "a `when` has no `item`".into(), Some(help.into())))
            }
            (name, _) => unknown(root, format!("unknown variable `{name}`"), &VARIABLES),
        }
    }

    /// CEL would fail the step for such a use, or decide every run in the same way.
    fn objection_to_sort<'r>(&self, reference: &'r Reference) -> Option<Objection<'r>> {
        let (wanted, last) = (reference.taken_for?, reference.path.last()?);
        let path = Vec::from_iter(reference.path.iter().map(|it| it.text.as_str()));
        let sort = match path[..] {
            ["params", name] => match params::if_sound(name, &self.params[name])?.kind {
                ParamType::Boolean => Sort::Boolean,
                ParamType::Integer | ParamType::Number => Sort::Number,
                ParamType::String | ParamType::Date => Sort::String,
            },
            ["run", "payload" | "steps"] => return None,
            ["run", _] | ["run", "steps", _, "state"] => Sort::String,
            _ => return None,
        };
        let name = |sort| match sort {
            Sort::Boolean => "true or false",
            Sort::Number => "a number",
            Sort::String => "a string",
        };
        let message = format!(
            "expected {}, but `{}` is {}",
            name(wanted),
            last.text,
            name(sort)
        );
        let help = match sort {
            Sort::Boolean => "use it by itself, or after `!`",
            Sort::Number => "compare it with a number, without quotes",
            Sort::String => "compare it with a string in quotes",
        };
        (sort != wanted).then(|| (last, message, Some(help.into())))
    }

    fn objection_to_step<'r>(&self, word: &'r Word, owner: &str) -> Option<Objection<'r>> {
        let (message, mut help) = self.step_fault(&word.text)?;
        let mut names = self.workflow.steps().iter().map(|it| it.name.as_str());
        if let Some(name) = names.find(|it| it.split_once('-').is_some_and(|it| it.0 == word.text))
        {
            help = Some(format!("write `{owner}['{name}']`, since `-` subtracts"));
        }
        Some((word, message, help))
    }

    /// Why this step cannot see the one called `name`, and the likely fix.
    pub(super) fn step_fault(&self, name: &str) -> Option<(String, Option<String>)> {
        let source = name.parse().ok();
        match source.and_then(|name| self.workflow.step(&name)) {
            Some(source) if self.workflow.is_upstream(&source.name, self.step) => None,
            Some(_) => Some((
                format!("step `{name}` does not come before `{}`", self.step),
                Some("a step has the outputs of those that it `needs`, directly or not".into()),
            )),
            None => {
                let names = self.workflow.steps().iter().map(|it| it.name.as_str());
                Some((format!("unknown step `{name}`"), did_you_mean(name, names)))
            }
        }
    }

    fn objection_to_param<'r>(
        &self,
        name: &'r Word,
        keys: &'r [Word],
        compared: Option<&'r Word>,
    ) -> Option<Objection<'r>> {
        let names = self.params.as_object().into_iter().flat_map(|it| it.keys());
        let message = format!("the job has no parameter `{}`", name.text);
        unknown(name, message, &Vec::from_iter(names.map(String::as_str)))
            .or_else(|| no_keys(name, keys))
            .or_else(|| {
                let compared = compared?;
                let param = params::if_sound(&name.text, &self.params[&name.text])?;
                let choices = Vec::from_iter(param.choices.iter().filter_map(Value::as_str));
                match choices.is_empty() {
                    true => objection_to_type(name, param.kind, compared),
                    false => unknown(compared, never(name, compared), &choices),
                }
            })
    }
}

/// Such a comparison is no error to CEL, and would decide every run in the same way.
fn never(owner: &Word, compared: &Word) -> String {
    format!("`{}` is never the string `{}`", owner.text, compared.text)
}

fn objection_to_type<'r>(
    owner: &Word,
    kind: ParamType,
    compared: &'r Word,
) -> Option<Objection<'r>> {
    let help = match kind {
        _ if kind.typed(&compared.text.as_str().into()).is_some() => return None,
        ParamType::String | ParamType::Date => format!("expected {}", kind.expected()),
        _ => format!("its type is `{kind}`, so write the value without quotes"),
    };
    Some((compared, never(owner, compared), Some(help)))
}

/// `key` follows `run`.
fn objection_to_fact<'r>(key: &Word, compared: &'r Word) -> Option<Objection<'r>> {
    match key.text.as_str() {
        "date" | "previous_date" => objection_to_type(key, ParamType::Date, compared),
        "trigger" => {
            let triggers = Vec::from_iter(Trigger::ALL.iter().map(|it| it.as_str()));
            unknown(compared, never(key, compared), &triggers)
        }
        _ => None,
    }
}

fn no_keys<'r>(owner: &Word, keys: &'r [Word]) -> Option<Objection<'r>> {
    let message = format!("`{}` is one value, and has no keys", owner.text);
    Some((keys.first()?, message, None))
}

/// `keys` follow `run.steps.STEP`.
fn objection_to_state<'r>(
    step: &'r Word,
    keys: &'r [Word],
    compared: Option<&'r Word>,
) -> Option<Objection<'r>> {
    let Some((key, rest)) = keys.split_first() else {
        let help = Some("add `.state`".into());
        return compared.map(|_| (step, "a step is an object, and never a string".into(), help));
    };
    unknown(key, format!("a step has no `{}`", key.text), &["state"])
        .or_else(|| no_keys(key, rest))
        .or_else(|| {
            unknown(
                compared?,
                format!("no step before is ever `{}`", compared?.text),
                &STATES,
            )
        })
}
