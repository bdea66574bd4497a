//! The named parts of a portable assignment.

use std::collections::BTreeSet;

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

impl Job {
    /// Whether a worker with the features `reads` can read each of its assignments whole.
    pub fn is_read_by(&self, reads: &BTreeSet<String>) -> bool {
        if features().all(|it| reads.contains(it)) {
            return true;
        }
        let task = self.workflow().map(|workflow| {
            let mut steps = workflow.steps().iter();
            json!({ "condition": steps.find_map(|step| Some(&step.when.as_ref()?.expression)) })
        });
        let of_actions = self.actions().map(|action| json!({ "action": action }));
        let mut parts = of_actions.chain([json!({ "task": task })]);
        parts.all(|part| needed_by(&part).all(|it| reads.contains(it)))
    }
}
