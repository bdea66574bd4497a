//! What a job does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tocsin_engine::{Action, Background, Command, Inherit, Limits, OsText, Program};

use super::exit_codes::{self, ExitCodesSpec};
use super::http::HttpSpec;
use super::label::HandlerName;
use super::limits::{LimitsSpec, Nice, Umask};
use super::script::ScriptSpec;
use super::spec::{JobSpec, Text, refuse_without};
use super::template::Template;
use super::{heartbeat, http, retry, script, steps};
use crate::fault::Faults;
use crate::shape::{Field, Strings};

pub(super) const DEFAULT_SHELL: &str = "/bin/sh";

/// A `table!` that also has a key for each kind of action, between its two lists of keys.
macro_rules! table_with_actions {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($before:tt)* } { $($after:tt)* }) => {
        $crate::shape::table! {
            $(#[$meta])*
            $name, $what {
                $($before)*
                /// What to run. A list runs directly, and a string through the shell.
                command: $crate::shape::Strings,
                /// What the command's exit status means. By default 0 is a success, and any other a failure.
                exit_codes: $crate::job::exit_codes::ExitCodesSpec,
                /// A request to send, in place of a command. A step's output is the answer's body.
                http: $crate::job::http::HttpSpec,
                /// A script to run, in place of a command. A step's output is its result.
                javascript: $crate::job::script::ScriptSpec,
                /// A function to call, in place of a command. The job runs only in a program that has it.
                handler: $crate::job::label::HandlerName,
                $($after)*
            }
        }
    };
}
pub(super) use table_with_actions;

/// The keys of an action, which a job and a step have alike.
pub(super) struct Keys<'a> {
    pub(super) command: &'a Field<Strings>,
    pub(super) exit_codes: &'a Field<ExitCodesSpec>,
    pub(super) http: &'a Field<HttpSpec>,
    pub(super) javascript: &'a Field<ScriptSpec>,
    pub(super) handler: &'a Field<HandlerName>,
    pub(super) noop: &'a Field<bool>,
    pub(super) cwd: &'a Field<Text>,
    pub(super) env: &'a Field<BTreeMap<String, Field<Template>>>,
    pub(super) stdin: &'a Field<String>,
    pub(super) shell: &'a Field<Text>,
    pub(super) user: &'a Field<Text>,
    pub(super) inherit_env: &'a Field<Inherit>,
    pub(super) background: &'a Field<Background>,
    pub(super) limits: &'a Field<LimitsSpec>,
    pub(super) nice: &'a Field<Nice>,
    pub(super) umask: &'a Field<Umask>,
}

/// The [`Keys`] of a table.
macro_rules! keys {
    ($spec:expr) => {
        $crate::job::action::Keys {
            command: &$spec.command,
            exit_codes: &$spec.exit_codes,
            http: &$spec.http,
            javascript: &$spec.javascript,
            handler: &$spec.handler,
            noop: &$spec.noop,
            cwd: &$spec.cwd,
            env: &$spec.env,
            stdin: &$spec.stdin,
            shell: &$spec.shell,
            user: &$spec.user,
            inherit_env: &$spec.inherit_env,
            background: &$spec.background,
            limits: &$spec.limits,
            nice: &$spec.nice,
            umask: &$spec.umask,
        }
    };
}
pub(super) use keys;

/// Where and as whom an action runs. A job hands its own down to its steps.
#[derive(Clone)]
pub(super) struct Setting<'a> {
    pub(super) base_dir: &'a Path,
    pub(super) cwd: PathBuf,
    pub(super) env: BTreeMap<String, String>,
    shell: &'a str,
    user: Option<&'a str>,
    pub(super) inherit_env: Option<Inherit>,
    background: Background,
    limits: Limits,
    nice: Option<i8>,
    umask: Option<u16>,
}

impl<'a> Setting<'a> {
    fn new(base_dir: &'a Path) -> Self {
        Self {
            base_dir,
            cwd: absolute(base_dir, "."),
            env: BTreeMap::new(),
            shell: DEFAULT_SHELL,
            user: None,
            inherit_env: None,
            background: Background::default(),
            limits: Limits::default(),
            nice: None,
            umask: None,
        }
    }

    /// This setting, but for what `keys` say.
    fn with(&self, keys: &Keys<'a>, faults: &mut Faults) -> Self {
        let text = |field: &'a Field<Text>| field.get().map(|text| text.0.as_str());
        let mut setting = self.clone();
        if let Some(cwd) = text(keys.cwd) {
            setting.cwd = absolute(self.base_dir, cwd);
        }
        let env = faults.at("env", |faults| variables(keys.env, faults));
        setting.env.extend(env);
        setting.shell = text(keys.shell).unwrap_or(self.shell);
        setting.user = text(keys.user).or(self.user);
        setting.inherit_env = keys.inherit_env.value().or(setting.inherit_env);
        setting.background = keys.background.value().unwrap_or(self.background);
        setting.limits = keys.limits.get().map_or(self.limits, LimitsSpec::resolve);
        setting.nice = keys.nice.get().map(|it| it.0).or(self.nice);
        setting.umask = keys.umask.get().map(|it| it.0).or(self.umask);
        setting
    }
}

pub(super) fn resolve(
    spec: &JobSpec,
    params: &serde_json::Value,
    base_dir: &Path,
    retries: &retry::Reader<'_>,
    faults: &mut Faults,
) -> Option<Action> {
    let (keys, setting) = (keys!(spec), Setting::new(base_dir));
    let others = [
        ("heartbeat", spec.heartbeat.is_written()),
        ("steps", spec.steps.is_written()),
    ];
    let help = "add `command`, `http` or `javascript`, such as `command = \"./report.sh\"`";
    match keys.chosen(&others, "job", help, faults)? {
        "steps" => {
            let setting = setting.with(&keys, faults);
            steps::resolve(spec, params, &setting, retries, faults).map(Action::Workflow)
        }
        "heartbeat" => {
            keys.refuse_unused(faults);
            heartbeat::resolve(spec, faults).map(Action::Heartbeat)
        }
        _ => keys.action(&setting, faults),
    }
}

impl<'a> Keys<'a> {
    /// The key of the one action that is written: one of these, or of `others`.
    pub(super) fn chosen(
        &self,
        others: &[(&'static str, bool)],
        owner: &str,
        help: &str,
        faults: &mut Faults,
    ) -> Option<&'static str> {
        let usual = [
            ("command", self.command.is_written()),
            ("http", self.http.is_written()),
            ("javascript", self.javascript.is_written()),
            ("handler", self.handler.is_written()),
        ];
        let noop = [("noop", self.noop.is_on())];
        let actions = usual.iter().chain(others).chain(&noop);
        let mut written = actions.filter_map(|&(key, is_written)| is_written.then_some(key));
        let Some(first) = written.next() else {
            let message = format!("the {owner} has no action");
            faults.error(message).blame_key().help(help);
            return None;
        };
        if let Some(second) = written.next() {
            let message = format!("expected one action, found `{first}` and `{second}`");
            faults.error_at(second, message).blame_key();
            return None;
        }
        Some(first)
    }

    /// The action that is written, or else `noop`.
    pub(super) fn action(&self, outer: &Setting<'a>, faults: &mut Faults) -> Option<Action> {
        self.refuse_unused(faults);
        if self.command.is_written() {
            let setting = outer.with(self, faults);
            self.command(setting, faults).map(Action::Command)
        } else if self.javascript.is_written() {
            let setting = outer.with(self, faults);
            script::resolve(self.javascript.get()?, setting, faults).map(Action::JavaScript)
        } else if self.http.is_written() {
            let request = self.http.get()?;
            faults
                .at("http", |faults| http::resolve(request, faults))
                .map(Action::Http)
        } else if self.handler.is_written() {
            Some(Action::Handler(self.handler.get()?.0.clone()))
        } else {
            Some(Action::Noop)
        }
    }

    /// Refuses the keys for which the action has no use.
    pub(super) fn refuse_unused(&self, faults: &mut Faults) {
        if self.command.is_written() {
            return;
        }
        let keys = [
            ("stdin", self.stdin.is_written()),
            ("exit_codes", self.exit_codes.is_written()),
            ("shell", self.shell.is_written()),
            ("user", self.user.is_written()),
            ("background", self.background.is_written()),
            ("limits", self.limits.is_written()),
            ("nice", self.nice.is_written()),
            ("umask", self.umask.is_written()),
        ];
        refuse_without("`command`", &keys, faults);
        if !self.javascript.is_written() {
            let keys = [
                ("cwd", self.cwd.is_written()),
                ("env", self.env.is_written()),
                ("inherit_env", self.inherit_env.is_written()),
            ];
            refuse_without("`command` or `javascript`", &keys, faults);
        }
    }

    fn command(&self, setting: Setting<'_>, faults: &mut Faults) -> Option<Command> {
        let written = self.command.get()?;
        if let Strings::List(_) = written {
            let keys = [("shell", self.shell.is_written())];
            refuse_without("a `command` that is a string", &keys, faults);
        }
        let program = program(
            written,
            setting.shell,
            setting.base_dir,
            &setting.cwd,
            faults,
        )?;
        let mut command = Command::new(program);
        command.cwd = Some(setting.cwd.into());
        command.env = setting.env;
        command.inherit_env = setting.inherit_env;
        command.background = setting.background;
        command.limits = (setting.limits != Limits::default()).then(|| setting.limits.into());
        (command.nice, command.umask) = (setting.nice, setting.umask);
        command.stdin = self.stdin.value();
        let read = |spec| faults.at("exit_codes", |faults| exit_codes::resolve(spec, faults));
        command.exit_codes = self.exit_codes.get().and_then(read);
        command.user = setting.user.map(Into::into);
        Some(command)
    }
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
