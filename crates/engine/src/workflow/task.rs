//! What a task is given, and what it gives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::graph::Graph;
use crate::{RunId, StepName, StepRecord, StepState};

/// The part of a workflow that an [`Assignment`](crate::Assignment) carries out.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// Its step.
    pub step: StepName,
    /// Under `for_each`: the step that gave the list, and the index of its item.
    pub item: Option<(StepName, u32)>,
    /// Counts this task's attempts, from 1.
    pub attempt: u32,
    /// Whether it left no other task of its step waiting to start or to retry.
    pub is_last: bool,
    /// How many attempts the run had when the step last began afresh.
    pub earlier_attempts: usize,
    /// How often the step has begun afresh after a success.
    pub reruns: u32,
    /// Set if it evaluates this `when`, in place of the step's action.
    pub condition: Option<String>,
    /// How steps upstream have ended. Unless it evaluates a `when`, those that succeeded are left out.
    pub states: BTreeMap<StepName, StepState>,
    /// The outputs that it gets, in the order of their steps.
    pub wants: Arc<[Input]>,
    /// The steps upstream whose outputs it does not get, because they were not kept.
    pub not_kept: Vec<StepName>,
    /// Those outputs. The engine keeps none, so whoever stores them fills this in.
    pub inputs: BTreeMap<StepName, Arc<InputValue>>,
}

impl Task {
    /// What `run.steps` says of a step upstream.
    pub fn step_value(&self, step: &StepName) -> Value {
        json!({ "state": self.states.get(step).unwrap_or(&StepState::Succeeded) })
    }

    /// `run.steps`, for a `when` or for code. A request knows only the steps that it names.
    pub fn steps_value(&self) -> Value {
        let wanted = self.wants.iter().map(|input| &input.step);
        let names = wanted.chain(&self.not_kept).chain(self.states.keys());
        let steps = names.map(|name| (name.to_string(), self.step_value(name)));
        Map::from_iter(steps).into()
    }

    /// Its item, under `for_each`.
    pub fn item_value(&self) -> Option<&Value> {
        let (source, _) = self.item.as_ref()?;
        self.inputs.get(source).map(|input| input.value())
    }
}

/// A step's output in memory, which all the tasks that get it share.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct InputValue {
    value: Value,
    #[serde(skip)]
    json: OnceLock<String>,
}

impl InputValue {
    /// The output.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The output as JSON, which is written only once.
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| self.value.to_string())
    }
}

impl From<Value> for InputValue {
    fn from(value: Value) -> Self {
        let json = OnceLock::new();
        Self { value, json }
    }
}

/// An output that a task gets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// The step that gave it.
    pub step: StepName,
    /// That step's index in its run.
    pub index: usize,
    /// If that step has `for_each`, the number of its tasks.
    pub tasks: Option<u32>,
    /// Set if the task gets only this item of the list.
    pub item: Option<u32>,
    /// The size of that step's whole output, as JSON.
    pub bytes: u64,
    /// The step has not succeeded, so its output is `null` and is not stored.
    pub is_null: bool,
    /// Tells this output from one that the step gave before it ran afresh.
    edition: (usize, Option<Timestamp>),
}

impl Input {
    /// Whether both are of the same output, be it the whole or an item.
    pub fn is_same_output(&self, other: &Self) -> bool {
        (&self.step, self.tasks, self.edition) == (&other.step, other.tasks, other.edition)
            && self.is_null == other.is_null
    }

    /// Whether it is an item that is stored by itself, as those of a fan-out's output are.
    pub fn is_one_row(&self) -> bool {
        self.tasks.is_some() && self.item.is_some()
    }

    /// The whole output of the step at `index`.
    pub fn of(index: usize, step: &StepRecord) -> Self {
        let is_null = step.state != StepState::Succeeded;
        Self {
            step: step.name.clone(),
            index,
            tasks: step.for_each.as_ref().map(|_| step.tasks.total),
            item: None,
            is_null,
            bytes: match step.for_each {
                _ if is_null => "null".len() as u64,
                Some(_) => step.output_bytes + u64::from(step.tasks.total.max(1)) + 1,
                None => step.output_bytes,
            },
            edition: (step.earlier_attempts, step.ended_at),
        }
    }

    /// The outputs that the `when` of the step at `index` reads.
    pub(crate) fn of_condition(graph: &Graph, steps: &[StepRecord], index: usize) -> Arc<[Self]> {
        let when = graph.steps[index].when.as_deref();
        let is_read = |&(source, step): &(usize, &StepRecord)| {
            graph.links[index].has_upstream(source) && when.is_some_and(|it| it.reads(&step.name))
        };
        let sources = steps.iter().enumerate().filter(is_read);
        sources.map(|(at, step)| Self::of(at, step)).collect()
    }

    /// The outputs upstream that a task of the step at `index` can read, if they were kept.
    ///
    /// Of the lists that lead to its `item`, it gets that item alone.
    pub(crate) fn upstream(
        graph: &Graph,
        steps: &[StepRecord],
        index: usize,
        item: u32,
    ) -> Arc<[Self]> {
        let own = &graph.links[index];
        let lists = std::iter::successors(own.for_each, |&list| graph.links[list].for_each);
        let lists: BTreeSet<usize> = lists.collect();
        let input = |source: usize| {
            let step = steps.get(source).filter(|_| own.has_upstream(source))?;
            (!step.lacks_output()).then(|| Self {
                item: lists.contains(&source).then_some(item),
                ..Self::of(source, step)
            })
        };
        match graph.steps[index].only_inputs() {
            Some(names) => {
                let named = names.iter().filter_map(|name| graph.index_of(name));
                let sources: BTreeSet<usize> = named.chain(own.for_each).collect();
                sources.into_iter().filter_map(input).collect()
            }
            None => (0..index).filter_map(input).collect(),
        }
    }
}

/// What a task that succeeded, or an approval, gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskOutput {
    /// Its run.
    pub run: RunId,
    /// Its step.
    pub step: StepName,
    /// The index of its item, or 0 without `for_each`.
    pub item: u32,
    /// The output, as JSON text.
    pub json: String,
}
