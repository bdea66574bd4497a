//! Paths on another machine. A definition's are resolved for the server, so it notes how they were written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Action, Code, EnvFile, EnvFiles, Job, OsText, StepName, Watch};

/// The paths of a job or a step as they were written, where that may differ from what they resolved to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WrittenPaths {
    /// If unset, that of a step's job, or else the folder in which relative paths start.
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<PathBuf>,
    /// The program, the shell or the script's file, if its path is relative.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<PathBuf>,
    /// All the files, if any is relative.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    env_file: Vec<PathBuf>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    steps: BTreeMap<String, WrittenPaths>,
}

impl WrittenPaths {
    /// Those of `job`, which was read from `table`. `None` if it has no path.
    pub(super) fn of(job: &Job, table: &Value) -> Option<Box<Self>> {
        let has_cwd = |it: &Action| matches!(it, Action::Command(_) | Action::JavaScript(_));
        if job.env_file.is_empty() && !job.actions().any(has_cwd) {
            return None;
        }
        let mut paths = Self::of_action(table, table);
        let files = match &table["env_file"] {
            Value::Array(files) => files.as_slice(),
            one => std::slice::from_ref(one),
        };
        let files = (files.iter()).filter_map(|it| it.as_str().or(it["path"].as_str()));
        if files.clone().any(|it| Path::new(it).is_relative()) {
            paths.env_file = files.map(Into::into).collect();
        }
        let steps = table["steps"].as_object().into_iter().flatten();
        let steps = steps.map(|(name, step)| (name.clone(), Self::of_action(step, table)));
        paths.steps = steps.filter(|it| it.1 != Self::default()).collect();
        Some(paths.into())
    }

    fn of_action(own: &Value, job: &Value) -> Self {
        let setting = |key| own[key].as_str().or(job[key].as_str());
        // A name without a slash is left for `PATH`.
        let is_path = |name: &&str| name.contains('/');
        let code = match &own["command"] {
            Value::String(_) => setting("shell").filter(is_path).map(PathBuf::from),
            Value::Array(words) => (words.first().and_then(Value::as_str).filter(is_path))
                .map(|name| Path::new(setting("cwd").unwrap_or_default()).join(name)),
            _ => own["javascript"]["file"].as_str().map(PathBuf::from),
        };
        Self {
            cwd: own["cwd"].as_str().map(Into::into),
            code: code.filter(|path| path.is_relative()),
            ..Self::default()
        }
    }

    /// Puts them back into the action of the job or of its `step`.
    pub(super) fn restore(
        &self,
        step: Option<&StepName>,
        action: &mut Action,
        files: &mut EnvFiles,
    ) {
        let own = step.map_or(Some(self), |step| self.steps.get(step.as_str()));
        let written_cwd = own.and_then(|it| it.cwd.as_deref()).or(self.cwd.as_deref());
        let (cwd, code) = paths_of(action);
        if let Some(cwd) = cwd {
            *cwd = written_cwd.unwrap_or(".".as_ref()).into();
        }
        if let Some((code, written)) = code.zip(own.and_then(|it| it.code.as_ref())) {
            *code = written.into();
        }
        *files = with_paths(files, |n, path| {
            self.env_file.get(n).map_or(path.clone(), Into::into)
        });
    }
}

/// An action's working folder, and the path of its program or script.
fn paths_of(action: &mut Action) -> (Option<&mut OsText>, Option<&mut OsText>) {
    match action {
        Action::Command(command) => {
            let name = &mut command.program.name;
            let is_path = name.as_os_str().as_encoded_bytes().contains(&b'/');
            (command.cwd.as_mut(), is_path.then_some(name))
        }
        Action::JavaScript(script) => match &mut script.code {
            Code::File(file) => (Some(&mut script.cwd), Some(file)),
            Code::Source(_) => (Some(&mut script.cwd), None),
        },
        Action::Http(_)
        | Action::Heartbeat(_)
        | Action::Workflow(_)
        | Action::Handler(_)
        | Action::Noop => (None, None),
    }
}

fn with_paths(files: &EnvFiles, path: impl Fn(usize, &OsText) -> OsText) -> EnvFiles {
    let moved = |(n, file): (usize, &EnvFile)| EnvFile {
        path: path(n, &file.path),
        ..*file
    };
    files.iter().enumerate().map(moved).collect()
}

/// Makes every path absolute.
pub(super) fn resolve(folder: &Path, action: &mut Action, files: &mut EnvFiles) {
    let (cwd, code) = paths_of(action);
    for path in cwd.into_iter().chain(code) {
        *path = absolute(folder, path);
    }
    *files = with_paths(files, |_, path| absolute(folder, path));
}

/// Drops each `.`, and keeps each `..`, whose meaning depends on symbolic links.
pub(super) fn absolute(folder: &Path, path: &OsText) -> OsText {
    PathBuf::from_iter(folder.join(path.as_path()).components()).into()
}

impl Watch {
    /// The part of `path` below `base`, if the glob is relative. That part is the same on every machine.
    pub fn below_base(&self, path: &OsText) -> Option<OsText> {
        let below = path.as_path().strip_prefix(self.base.as_path()).ok();
        below
            .filter(|_| !self.glob.starts_with('/'))
            .map(Into::into)
    }

    /// The inverse of [`below_base`](Self::below_base). An absolute path stays as it is.
    pub fn at_base(&self, path: &OsText) -> OsText {
        absolute(self.base.as_path(), path)
    }
}
