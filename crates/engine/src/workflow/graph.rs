//! What follows from a workflow's steps, worked out once so that no pass looks through them all.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::{RunIf, Work, WorkflowStep};
use crate::portable::WorkflowFeatures;
use crate::{Runners, StepName};

/// Steps in order, each known by its index.
#[derive(Debug, PartialEq)]
pub(crate) struct Graph {
    pub(crate) steps: Vec<WorkflowStep>,
    pub(crate) links: Vec<Links>,
    indices: HashMap<StepName, usize>,
    pub(crate) runners: Runners,
    pub(crate) features: WorkflowFeatures,
    pub(crate) labels: BTreeSet<String>,
    /// Whether some approval needs no other step.
    pub(crate) begins_with_approval: bool,
    /// Whether some step can run after a failure. Then no step ends before all that it needs has.
    pub(crate) handles_failures: bool,
    /// Whether some step runs even after a cancel.
    pub(crate) has_clean_up: bool,
}

/// A step's neighbours.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Links {
    pub(crate) needs: Vec<usize>,
    pub(crate) needed_by: Vec<usize>,
    pub(crate) for_each: Option<usize>,
    /// A bit for each earlier step, set if that is needed, directly or not.
    upstream: Vec<u64>,
}

impl Links {
    pub(crate) fn has_upstream(&self, index: usize) -> bool {
        (self.upstream.get(index / 64)).is_some_and(|bits| (bits >> (index % 64)) & 1 == 1)
    }
}

impl Graph {
    /// Each of `steps` must stand after those that it needs.
    pub(super) fn new(steps: Vec<WorkflowStep>) -> Self {
        let names = steps.iter().map(|step| step.name.clone());
        let indices: HashMap<_, _> = names.zip(0..).collect();
        let mut links: Vec<Links> = Vec::with_capacity(steps.len());
        let (mut runners, mut labels) = (Runners::NONE, Cow::default());
        for (index, step) in steps.iter().enumerate() {
            let mut own = Links {
                needs: step.needs.iter().map(|name| indices[name]).collect(),
                needed_by: Vec::new(),
                for_each: step.for_each.as_ref().map(|name| indices[name]),
                upstream: vec![0; index.div_ceil(64)],
            };
            for &need in &own.needs {
                links[need].needed_by.push(index);
                own.upstream[need / 64] |= 1 << (need % 64);
                for (bits, above) in own.upstream.iter_mut().zip(&links[need].upstream) {
                    *bits |= above;
                }
            }
            links.push(own);
            if step.when.is_some() {
                runners = runners | Runners::CONDITIONS;
            }
            if let Work::Action(action) = &step.work {
                runners = runners | Runners::of(action);
                action.add_labels(&mut labels);
            }
        }
        let is_gate =
            |step: &WorkflowStep| matches!(step.work, Work::Approval) && step.needs.is_empty();
        Self {
            begins_with_approval: steps.iter().any(is_gate),
            handles_failures: steps.iter().any(|step| step.run_if != RunIf::Succeeded),
            has_clean_up: steps.iter().any(|step| step.run_if == RunIf::Always),
            labels: labels.into_owned(),
            steps,
            links,
            indices,
            runners,
            features: WorkflowFeatures::default(),
        }
    }

    pub(crate) fn index_of(&self, name: &StepName) -> Option<usize> {
        self.indices.get(name).copied()
    }
}
