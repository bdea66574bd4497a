//! Checking a workflow's graph, and putting its steps in order.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Work, Workflow, WorkflowStep};
use crate::{Action, StepName};

/// Why some steps make no workflow, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
#[non_exhaustive]
pub struct InvalidWorkflow {
    /// The step at fault, unless it is the list as a whole.
    pub step: Option<StepName>,
    /// The part of that step.
    pub entry: StepEntry,
    /// What is wrong.
    pub problem: WorkflowProblem,
}

/// A part of a step's definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepEntry {
    /// All of it.
    Whole,
    /// The entry of `needs` at this index.
    Need(usize),
    /// Its `for_each`.
    ForEach,
    /// Its `retry`.
    Retry,
}

/// What is wrong with a workflow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WorkflowProblem {
    /// It has no steps.
    #[error("expected at least one step")]
    Empty,
    /// It has this many, which is over the limit.
    #[error("expected at most {max} steps, found {0}", max = Workflow::MAX_STEPS)]
    TooManySteps(usize),
    /// Two steps have one name.
    #[error("another step has the same name")]
    Duplicate,
    /// A step names one that does not exist.
    #[error("there is no step `{0}`")]
    UnknownStep(StepName),
    /// Each of these steps needs the next, and the last is the first again.
    #[error("the steps form a loop, so none could start: {}", chain(.0))]
    Cycle(Vec<StepName>),
    /// An approval has `for_each`.
    #[error("an approval is given once, so it takes no `for_each`; use `needs`")]
    ApprovalForEach,
    /// An approval has `retry`.
    #[error("an approval makes no attempts, so it takes no `retry`; give it a longer `timeout`")]
    ApprovalRetry,
    /// `for_each` names a step that can give no list.
    #[error("step `{0}` does nothing, so it has no output; expected a step that gives a list")]
    ForEachNoop(StepName),
    /// A step is a heartbeat or a workflow.
    #[error("expected a command, a request, a script, `noop` or an approval")]
    NotAnAction,
}

fn chain(names: &[StepName]) -> String {
    let names: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
    names.join(" needs ")
}

/// The index of a step that is needed, and where that is said.
type Edge = (usize, StepEntry);

fn fault(step: &WorkflowStep, entry: StepEntry, problem: WorkflowProblem) -> InvalidWorkflow {
    InvalidWorkflow {
        step: Some(step.name.clone()),
        entry,
        problem,
    }
}

pub(super) fn sorted(steps: Vec<WorkflowStep>) -> Result<Vec<WorkflowStep>, InvalidWorkflow> {
    if !(1..=Workflow::MAX_STEPS).contains(&steps.len()) {
        return Err(InvalidWorkflow {
            step: None,
            entry: StepEntry::Whole,
            problem: match steps.len() {
                0 => WorkflowProblem::Empty,
                count => WorkflowProblem::TooManySteps(count),
            },
        });
    }
    let edges = edges(&steps)?;
    let mut unmet: Vec<usize> = edges.iter().map(Vec::len).collect();
    let mut dependents = vec![Vec::new(); steps.len()];
    for (index, needs) in edges.iter().enumerate() {
        for &(need, _) in needs {
            dependents[need].push(index);
        }
    }
    let mut free: BTreeSet<usize> = (0..steps.len()).filter(|&it| unmet[it] == 0).collect();
    let mut ordered = Vec::with_capacity(steps.len());
    while let Some(index) = free.pop_first() {
        let needs = edges[index].iter().map(|&(need, _)| &steps[need].name);
        ordered.push(WorkflowStep {
            needs: needs.cloned().collect(),
            ..steps[index].clone()
        });
        for &dependent in &dependents[index] {
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                free.insert(dependent);
            }
        }
    }
    cycle(&steps, &edges, &unmet).map_or(Ok(ordered), Err)
}

/// What each step needs, without repeats.
fn edges(steps: &[WorkflowStep]) -> Result<Vec<Vec<Edge>>, InvalidWorkflow> {
    let mut indices = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        check_work(step)?;
        if indices.insert(&step.name, index).is_some() {
            return Err(fault(step, StepEntry::Whole, WorkflowProblem::Duplicate));
        }
    }
    let edges_of = |step: &WorkflowStep| {
        let needs = step.needs.iter().zip((0..).map(StepEntry::Need));
        let (mut edges, mut seen) = (Vec::new(), HashSet::new());
        for (name, entry) in needs.chain(step.for_each.iter().zip([StepEntry::ForEach])) {
            let unknown = || fault(step, entry, WorkflowProblem::UnknownStep(name.clone()));
            let index = *indices.get(name).ok_or_else(unknown)?;
            let source = &steps[index];
            let is_mute = source.work == Work::Action(Action::Noop) && source.for_each.is_none();
            if entry == StepEntry::ForEach && is_mute {
                let problem = WorkflowProblem::ForEachNoop(name.clone());
                return Err(fault(step, entry, problem));
            }
            if seen.insert(index) {
                edges.push((index, entry));
            }
        }
        Ok(edges)
    };
    steps.iter().map(edges_of).collect()
}

fn check_work(step: &WorkflowStep) -> Result<(), InvalidWorkflow> {
    let (entry, problem) = match &step.work {
        Work::Action(action) if !action.fits_a_step() => {
            (StepEntry::Whole, WorkflowProblem::NotAnAction)
        }
        Work::Approval if step.for_each.is_some() => {
            (StepEntry::ForEach, WorkflowProblem::ApprovalForEach)
        }
        Work::Approval if step.retry.is_some() => {
            (StepEntry::Retry, WorkflowProblem::ApprovalRetry)
        }
        _ => return Ok(()),
    };
    Err(fault(step, entry, problem))
}

/// Every step that is left over needs another such, so following them must come round.
fn cycle(steps: &[WorkflowStep], edges: &[Vec<Edge>], unmet: &[usize]) -> Option<InvalidWorkflow> {
    let mut at = unmet.iter().position(|&count| count > 0)?;
    let mut path: Vec<Edge> = Vec::new();
    let mut places = HashMap::new();
    let start = loop {
        if let Some(start) = places.insert(at, path.len()) {
            break start;
        }
        let &(next, entry) = edges[at].iter().find(|&&(need, _)| unmet[need] > 0)?;
        path.push((at, entry));
        at = next;
    };
    let indices = path[start..].iter().map(|&(index, _)| index).chain([at]);
    let names = indices.map(|index| steps[index].name.clone()).collect();
    let problem = WorkflowProblem::Cycle(names);
    Some(fault(&steps[at], path[start].1, problem))
}
