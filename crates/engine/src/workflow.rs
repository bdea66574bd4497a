//! A job that is a graph of steps.

mod chunks;
mod condition;
pub(crate) mod flow;
pub(crate) mod graph;
mod items;
mod order;
mod parts;
pub(crate) mod reads;
mod record;
pub(crate) mod summary;
mod task;
mod time;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::chunks::AttemptChunks;
pub use self::condition::{Condition, RunIf, StepSkip, When};
use self::graph::Graph;
pub use self::order::{InvalidWorkflow, StepEntry, WorkflowProblem};
pub use self::parts::{Part, PartChanges};
pub use self::record::{Approval, StepRecord, StepState, Tasks};
pub use self::task::{Input, InputValue, Task, TaskOutput};
use crate::{Action, Retry, StepName};

/// Steps that depend on each other, without a loop.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<WorkflowStep>")]
pub struct Workflow(Arc<Graph>);

/// One step of a [`Workflow`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkflowStep {
    /// Unique in its workflow.
    pub name: StepName,
    /// What it does.
    pub work: Work,
    /// The steps that must finish first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<StepName>,
    /// A step whose output is a list: this one has a task for each item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<StepName>,
    /// How many of those tasks may run at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<NonZeroU32>,
    /// What must have become of the steps before it.
    #[serde(default, skip_serializing_if = "RunIf::is_default")]
    pub run_if: RunIf,
    /// If this is false, it is skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Box<Condition>>,
    /// Whether the run goes on after its failure as after a success.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_failure: bool,
    /// When a task's failed attempt is followed by another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// How long one attempt, or the wait for approval, may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
}

/// What a step does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// A command, a request, a script or nothing.
    Action(Action),
    /// It waits until someone approves.
    Approval,
}

impl WorkflowStep {
    /// A step that needs no other, and has one attempt of any length.
    pub fn new(name: StepName, work: Work) -> Self {
        Self {
            name,
            work,
            needs: Vec::new(),
            for_each: None,
            max_parallel: None,
            run_if: RunIf::default(),
            when: None,
            allow_failure: false,
            retry: None,
            timeout: None,
        }
    }
}

impl Workflow {
    /// The most steps in a job.
    pub const MAX_STEPS: usize = 1000;
    /// The most items in a list that a step iterates over.
    pub const MAX_ITEMS: u32 = 10_000;
    /// The largest output of a task or an approval, as JSON.
    pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
    /// The most output of all the tasks of one step together.
    pub const MAX_FAN_OUT_BYTES: u64 = 16 << 20;

    /// Checks the graph. A step's `for_each` is added to its `needs`.
    pub fn new(steps: Vec<WorkflowStep>) -> Result<Self, InvalidWorkflow> {
        Ok(Self(Graph::new(order::sorted(steps)?).into()))
    }

    /// Each step after those that it needs, and otherwise in the order given.
    pub fn steps(&self) -> &[WorkflowStep] {
        &self.0.steps
    }

    /// The step of this name.
    pub fn step(&self, name: &StepName) -> Option<&WorkflowStep> {
        self.steps().get(self.0.index_of(name)?)
    }

    /// Whether `step` needs `source`, directly or not.
    pub fn is_upstream(&self, source: &StepName, step: &StepName) -> bool {
        let indices = self.0.index_of(source).zip(self.0.index_of(step));
        indices.is_some_and(|(source, step)| self.0.links[step].has_upstream(source))
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.0
    }
}

impl Serialize for Workflow {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.steps().serialize(serializer)
    }
}

impl TryFrom<Vec<WorkflowStep>> for Workflow {
    type Error = InvalidWorkflow;

    fn try_from(steps: Vec<WorkflowStep>) -> Result<Self, InvalidWorkflow> {
        Self::new(steps)
    }
}
