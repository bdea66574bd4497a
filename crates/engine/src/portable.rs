//! An assignment as it goes to another machine: with its paths as they were written, and no secret.
//!
//! The form only grows. Each part of it belongs to a named feature, and a worker lists those that it reads.

mod features;
mod paths;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::features::WorkflowFeatures;
pub use self::features::features;
pub use self::paths::WrittenPaths;
use crate::assignment::{Copied, Excerpt};
use crate::secrecy::{Written, held_secret};
use crate::{
    Action, Assignment, AttemptId, Dates, EnvFiles, Event, FileVersion, Job, LostAfter, OsText,
    Params, RunId, Task, Trigger, Work,
};

/// Why an action that holds a secret is not given to a worker, and what to do.
pub const SECRET_STAYS: &str = "a secret is written in its action, and none is sent to a worker; \
    set it in the worker's environment or in an `env_file` there, and refer to it by name";

/// Why a worker does not carry out an assignment.
#[derive(Debug, thiserror::Error)]
#[error("this worker cannot read the whole assignment: {0}; upgrade it to its server's release")]
pub struct Unreadable(String);

#[derive(Serialize, Deserialize)]
struct Portable {
    /// Those that it needs.
    features: BTreeSet<String>,
    id: AttemptId,
    first_id: RunId,
    action: Action,
    env_file: EnvFiles,
    /// What is masked. Its literals and templates all stand in `action`.
    masked: Arc<Written>,
    referred: Arc<BTreeSet<String>>,
    timeout: Option<Duration>,
    expiry: LostAfter,
    log_bytes: u64,
    scheduled_at: Timestamp,
    dates: Dates,
    trigger: Trigger,
    params: Option<Arc<Params>>,
    /// Why it must fail without beginning.
    fault: Option<String>,
    due_at: Timestamp,
    is_in_crowd: bool,
    seed: u64,
    payload: Option<Arc<Value>>,
    event: Option<Arc<Event>>,
    file: Option<OsText>,
    /// Whether `file` starts at the worker's folder. One that was posted may be relative, and stay so.
    is_file_in_cwd: bool,
    version: Option<Box<FileVersion>>,
    task: Option<Arc<Task>>,
}

impl Assignment {
    /// What a worker on another machine is sent. An action that holds a secret is left out, and fails.
    pub fn to_portable(&self) -> Value {
        // No `..`: a new field either stays here, or gets a feature.
        let Self {
            id,
            first_id,
            excerpt: _,
            timeout,
            expiry,
            log_bytes,
            withheld: _,
            referred,
            notifier_files: _,
            scheduled_at,
            dates,
            trigger,
            params,
            param_fault,
            due_at,
            is_in_crowd,
            seed,
            payload,
            event,
            file,
            version,
            task,
        } = self.clone();
        let job = self.job().cloned().unwrap_or_default();
        let (mut action, mut fault) = (self.action().clone(), param_fault);
        if self.condition().is_some() {
            action = Action::Noop;
        } else if held_secret(&action, &job.secrets).is_some() {
            (action, fault) = (Action::Noop, Some(SECRET_STAYS.into()));
        }
        let mut env_file = self.env_file().clone();
        if let Some(paths) = &job.paths {
            paths.restore(task.as_ref().map(|it| &it.step), &mut action, &mut env_file);
        }
        let watch = job.watch.as_ref();
        let in_cwd = (watch.zip(file.as_ref())).and_then(|(watch, file)| watch.below_base(file));
        let mut portable = Portable {
            features: BTreeSet::new(),
            masked: Written::of_step(&job, &action).into(),
            id,
            first_id,
            action,
            env_file,
            referred,
            timeout,
            expiry,
            log_bytes,
            scheduled_at,
            dates,
            trigger,
            params,
            fault,
            due_at,
            is_in_crowd,
            seed,
            payload,
            event,
            file,
            is_file_in_cwd: in_cwd.is_some(),
            version,
            task,
        };
        if let Some(path) = in_cwd {
            portable.move_file(path);
        }
        let mut json = json!(portable);
        json["features"] = features::needed_by(&json).collect();
        json
    }

    /// Reads what [`to_portable`](Self::to_portable) made. Relative paths start at `cwd`, which is absolute.
    pub fn from_portable(json: &Value, cwd: &Path) -> Result<Self, Unreadable> {
        let needed = json["features"].as_array().into_iter().flatten();
        let is_known = |name: &&str| features().any(|it| it == *name);
        if let Some(name) = needed.filter_map(Value::as_str).find(|it| !is_known(it)) {
            return Err(Unreadable(format!("it needs the feature `{name}`")));
        }
        let mut portable =
            Portable::deserialize(json).map_err(|error| Unreadable(error.to_string()))?;
        if let Some(pointer) = first_lost(json, &json!(portable)) {
            return Err(Unreadable(format!("it has the unknown field `{pointer}`")));
        }
        paths::resolve(cwd, &mut portable.action, &mut portable.env_file);
        if let Some(file) = portable.file.as_ref().filter(|_| portable.is_file_in_cwd) {
            portable.move_file(paths::absolute(cwd, file));
        }
        Ok(portable.into())
    }
}

impl Portable {
    fn move_file(&mut self, to: OsText) {
        if let Some(event) = self.event.as_mut().filter(|it| it.file == self.file) {
            Arc::make_mut(event).file = Some(to.clone());
        }
        self.file = Some(to);
    }
}

impl From<Portable> for Assignment {
    fn from(it: Portable) -> Self {
        Self {
            id: it.id,
            first_id: it.first_id,
            excerpt: Excerpt::Copied(Arc::new(Copied {
                action: it.action,
                env_file: it.env_file,
                secrets: it.masked,
            })),
            timeout: it.timeout,
            expiry: it.expiry,
            log_bytes: it.log_bytes,
            withheld: Arc::default(),
            referred: it.referred,
            notifier_files: Arc::default(),
            scheduled_at: it.scheduled_at,
            dates: it.dates,
            trigger: it.trigger,
            params: it.params,
            param_fault: it.fault,
            due_at: it.due_at,
            is_in_crowd: it.is_in_crowd,
            seed: it.seed,
            payload: it.payload,
            event: it.event,
            file: it.file,
            version: it.version,
            task: it.task,
        }
    }
}

/// The JSON pointer of a value in `given` that `kept` lacks. A `null` says nothing, and may go.
fn first_lost(given: &Value, kept: &Value) -> Option<String> {
    let inside = |key: &dyn std::fmt::Display, given, kept| {
        Some(format!("/{key}{}", first_lost(given, kept)?))
    };
    match given {
        Value::Null => None,
        _ if kept.is_null() => Some(String::new()),
        Value::Object(table) => (table.iter()).find_map(|(key, it)| inside(key, it, &kept[key])),
        Value::Array(items) => (items.iter().zip(0..)).find_map(|(it, n)| inside(&n, it, &kept[n])),
        _ => None,
    }
}

impl Job {
    /// Its own action, or those of its steps.
    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action> {
        let steps = self.workflow().into_iter().flat_map(|it| it.steps());
        let of_steps = steps.filter_map(|step| match &step.work {
            Work::Action(action) => Some(action),
            Work::Approval => None,
        });
        of_steps.chain(self.workflow().is_none().then_some(&self.action))
    }

    /// Whether a secret is written in one of its actions, so that no worker may be given it.
    pub fn holds_secret(&self) -> bool {
        self.holds_secret
    }

    /// Where the first such secret stands, in words that give nothing of it away.
    pub fn place_of_secret(&self) -> Option<String> {
        let Some(workflow) = self.workflow() else {
            return held_secret(&self.action, &self.secrets);
        };
        workflow.steps().iter().find_map(|step| match &step.work {
            Work::Action(action) => held_secret(action, &self.secrets)
                .map(|place| format!("{place} of the step `{}`", step.name)),
            Work::Approval => None,
        })
    }

    /// Sets `paths` and `holds_secret`, once all else has been read from `table`.
    pub fn prepare_for_workers(&mut self, table: &Value) {
        self.paths = WrittenPaths::of(self, table);
        self.holds_secret = self.place_of_secret().is_some();
    }
}
