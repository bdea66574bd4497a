//! What a job does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tocsin_engine::{Action, Command, OsText, Program};

use super::spec::{JobSpec, refuse_without};
use crate::fault::Faults;
use crate::shape::{Field, Strings};

const DEFAULT_SHELL: &str = "/bin/sh";

pub(super) fn resolve(spec: &JobSpec, base_dir: &Path, faults: &mut Faults) -> Option<Action> {
    let noop = !matches!(spec.noop, Field::Absent | Field::Given(false));
    match (spec.command.is_written(), noop) {
        (true, false) => command(spec, base_dir, faults).map(Action::Command),
        (false, true) => {
            let keys = [
                ("cwd", spec.cwd.is_written()),
                ("env", spec.env.is_written()),
                ("stdin", spec.stdin.is_written()),
                ("shell", spec.shell.is_written()),
                ("user", spec.user.is_written()),
            ];
            refuse_without("`command`", &keys, faults);
            Some(Action::Noop)
        }
        (true, true) => {
            faults
                .error_at("noop", "expected one action, found `command` and `noop`")
                .blame_key();
            None
        }
        (false, false) => {
            faults
                .error("the job has no action")
                .blame_key()
                .help("add a command, such as `command = \"./report.sh\"`");
            None
        }
    }
}

fn command(spec: &JobSpec, base_dir: &Path, faults: &mut Faults) -> Option<Command> {
    let cwd = absolute(base_dir, spec.cwd.get().map_or(".", |cwd| &cwd.0));
    let env = faults.at("env", |faults| env(spec, faults));
    let (first, program) = match spec.command.get()? {
        Strings::One(line) => {
            let shell = spec.shell.get().map_or(DEFAULT_SHELL, |shell| &shell.0);
            (line, Program::shell(program_path(base_dir, shell), line))
        }
        Strings::List(words) => {
            let keys = [("shell", spec.shell.is_written())];
            refuse_without("a `command` that is a string", &keys, faults);
            let (first, args) = words.split_first()?;
            let name = program_path(&cwd, first);
            let args = args.iter().map(OsText::from).collect();
            (first, Program { name, args })
        }
    };
    if first.trim().is_empty() {
        faults.error_at("command", "expected a command, found nothing");
    }
    let mut command = Command::new(program);
    command.cwd = Some(cwd.into());
    command.env = env;
    command.stdin = spec.stdin.value();
    command.user = spec.user.get().map(|user| user.0.clone());
    Some(command)
}

fn env(spec: &JobSpec, faults: &mut Faults) -> BTreeMap<String, String> {
    let mut env = BTreeMap::new();
    for (name, value) in spec.env.get().into_iter().flatten() {
        if name.is_empty() || name.contains(['=', '\0']) {
            let message = format!("expected a variable's name, without `=`, found {name:?}");
            faults.error_at(name, message).blame_key();
        } else if let Some(template) = value.get() {
            env.insert(name.clone(), template.0.clone());
        }
    }
    env
}

/// A name without a slash is left for `PATH`.
fn program_path(folder: &Path, name: &str) -> OsText {
    if name.contains('/') {
        absolute(folder, name).into()
    } else {
        name.into()
    }
}

/// Drops each `.`, and keeps each `..`, whose meaning depends on symbolic links.
pub(super) fn absolute(folder: &Path, path: &str) -> PathBuf {
    folder.join(path).components().collect()
}
