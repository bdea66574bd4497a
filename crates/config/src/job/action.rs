//! What a job does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tocsin_engine::{Action, Command, OsText, Program};

use super::spec::{JobSpec, refuse_without};
use super::template::Template;
use super::{heartbeat, http, script};
use crate::fault::Faults;
use crate::shape::{Field, Strings};

pub(super) const DEFAULT_SHELL: &str = "/bin/sh";

pub(super) fn resolve(spec: &JobSpec, base_dir: &Path, faults: &mut Faults) -> Option<Action> {
    let actions = [
        ("command", spec.command.is_written()),
        ("http", spec.http.is_written()),
        ("javascript", spec.javascript.is_written()),
        ("heartbeat", spec.heartbeat.is_written()),
        (
            "noop",
            !matches!(spec.noop, Field::Absent | Field::Given(false)),
        ),
    ];
    let mut written = actions
        .iter()
        .filter(|(_, is_written)| *is_written)
        .map(|(key, _)| *key);
    let Some(first) = written.next() else {
        faults
            .error("the job has no action")
            .blame_key()
            .help("add `command`, `http` or `javascript`, such as `command = \"./report.sh\"`");
        return None;
    };
    if let Some(second) = written.next() {
        let message = format!("expected one action, found `{first}` and `{second}`");
        faults.error_at(second, message).blame_key();
        return None;
    }
    if spec.command.is_written() {
        return command(spec, base_dir, faults).map(Action::Command);
    }
    let keys = [
        ("stdin", spec.stdin.is_written()),
        ("shell", spec.shell.is_written()),
        ("user", spec.user.is_written()),
    ];
    refuse_without("`command`", &keys, faults);
    if spec.javascript.is_written() {
        return script::resolve(spec, base_dir, faults).map(Action::JavaScript);
    }
    let keys = [
        ("cwd", spec.cwd.is_written()),
        ("env", spec.env.is_written()),
    ];
    refuse_without("`command` or `javascript`", &keys, faults);
    if spec.http.is_written() {
        let request = spec.http.get()?;
        return faults
            .at("http", |faults| http::resolve(request, faults))
            .map(Action::Http);
    }
    if spec.heartbeat.is_written() {
        return heartbeat::resolve(spec, faults).map(Action::Heartbeat);
    }
    Some(Action::Noop)
}

pub(super) fn cwd(spec: &JobSpec, base_dir: &Path) -> PathBuf {
    absolute(base_dir, spec.cwd.get().map_or(".", |cwd| &cwd.0))
}

fn command(spec: &JobSpec, base_dir: &Path, faults: &mut Faults) -> Option<Command> {
    let cwd = cwd(spec, base_dir);
    let env = faults.at("env", |faults| env(spec, faults));
    let written = spec.command.get()?;
    if let Strings::List(_) = written {
        let keys = [("shell", spec.shell.is_written())];
        refuse_without("a `command` that is a string", &keys, faults);
    }
    let shell = spec.shell.get().map_or(DEFAULT_SHELL, |shell| &shell.0);
    let program = program(written, shell, base_dir, &cwd, faults)?;
    let mut command = Command::new(program);
    command.cwd = Some(cwd.into());
    command.env = env;
    command.stdin = spec.stdin.value();
    command.user = spec.user.get().map(|user| user.0.clone());
    Some(command)
}

pub(super) fn program(
    written: &Strings,
    shell: &str,
    base_dir: &Path,
    cwd: &Path,
    faults: &mut Faults,
) -> Option<Program> {
    let (first, program) = match written {
        Strings::One(line) => (line, Program::shell(program_path(base_dir, shell), line)),
        Strings::List(words) => {
            let (first, args) = words.split_first()?;
            let name = program_path(cwd, first);
            let args = args.iter().map(OsText::from).collect();
            (first, Program { name, args })
        }
    };
    if first.trim().is_empty() {
        faults.error_at("command", "expected a command, found nothing");
    }
    Some(program)
}

pub(super) fn env(spec: &JobSpec, faults: &mut Faults) -> BTreeMap<String, String> {
    variables(&spec.env, faults)
}

pub(super) fn variables(
    written: &Field<BTreeMap<String, Field<Template>>>,
    faults: &mut Faults,
) -> BTreeMap<String, String> {
    let mut env = BTreeMap::new();
    for (name, value) in written.get().into_iter().flatten() {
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
