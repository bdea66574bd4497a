//! The named parts of a portable assignment.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::Job;

/// Each feature, and the JSON pointer of the value that needs it.
///
/// A released feature never changes. A new field or variant gets a new one, and is left out of the
/// JSON while it is unused, so that older workers still get the jobs that do not use it.
const FEATURES: &[(&str, &str)] = &[
    ("assignment", ""),
    ("command", "/action/command"),
    ("limits", "/action/command/limits"),
    ("nice", "/action/command/nice"),
    ("umask", "/action/command/umask"),
    ("http", "/action/http"),
    ("javascript", "/action/javascript"),
    ("handler", "/action/handler"),
    ("task", "/task"),
    ("when", "/task/condition"),
];

/// The features of assignments that this release writes and reads.
pub fn features() -> impl Iterator<Item = &'static str> {
    FEATURES.iter().map(|it| it.0)
}

pub(super) fn needed_by(json: &Value) -> impl Iterator<Item = &'static str> {
    let is_used = |pointer| json.pointer(pointer).is_some_and(|it| !it.is_null());
    FEATURES
        .iter()
        .filter(move |it| is_used(it.1))
        .map(|it| it.0)
}

/// The features that a workflow's tasks need, once a worker that lacks some has been tried.
#[derive(Debug, Default)]
pub(crate) struct WorkflowFeatures(OnceLock<BTreeSet<&'static str>>);

/// They follow from the steps, which are compared.
impl PartialEq for WorkflowFeatures {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Job {
    /// Whether a worker with the features `reads` can read each of its assignments whole.
    pub fn is_read_by(&self, reads: &BTreeSet<String>) -> bool {
        let has_all = |needed: &BTreeSet<&str>| needed.iter().all(|&it| reads.contains(it));
        match self.workflow() {
            _ if features().all(|it| reads.contains(it)) => true,
            // This is asked at the start of each task, and finding them takes every step.
            Some(it) => has_all(it.graph().features.0.get_or_init(|| self.features())),
            None => has_all(&self.features()),
        }
    }

    fn features(&self) -> BTreeSet<&'static str> {
        let task = self.workflow().map(|workflow| {
            let mut steps = workflow.steps().iter();
            json!({ "condition": steps.find_map(|step| Some(&step.when.as_ref()?.expression)) })
        });
        let of_actions = self.actions().map(|action| json!({ "action": action }));
        let mut all = BTreeSet::new();
        for part in of_actions.chain([json!({ "task": task })]) {
            all.extend(needed_by(&part));
        }
        all
    }
}
