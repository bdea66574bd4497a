//! `[Service]`: what the job runs, and how.

use std::iter::repeat_n;
use std::path::Path;
use std::time::Duration;

use super::environment::Environment;
use super::exec::{self, Context};
use super::shell::{Script, quote};
use super::streams::Streams;
use super::unit::{Setting, Unit};
use super::values::{duration, written};
use super::{account, conditions, directories, limits, outcome};
use crate::import::{Draft, ImportOptions};

const SECTION: &str = "Service";

/// What systemd allows a command that starts or stops a service, unless it is told otherwise.
const USUAL_TIMEOUT: Duration = Duration::from_secs(90);

/// When the service counts as started.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Once its commands have ended.
    Oneshot,
    /// Once its first process has ended, and left the main one.
    Forking,
    /// At once.
    Simple,
}

/// The conditions of the `timer` guard the command too.
pub(super) fn read(unit: &mut Unit, timer: &mut Unit, draft: &mut Draft, options: &ImportOptions) {
    let changes_user = account::read(unit, draft, options.host);
    let guards = [timer, &mut *unit].map(|it| conditions::guards(it, changes_user));
    let mut script = Script {
        guards: guards.concat(),
        successes: outcome::successes(unit),
        ..Script::default()
    };
    let folders = directories::make(unit, changes_user, &mut script);
    draft.set("cwd", directories::enter(unit, &mut script));
    limits::read(unit, draft);
    let mut env = Environment::read(unit, folders, &mut script);
    script.search_path.clone_from(&env.search_path);

    let streams = Streams::read(unit, changes_user);
    let context = Context {
        env: &env,
        streams: &streams,
        changes_user,
    };
    script.conditions = exec::steps(unit, "ExecCondition", &context);
    script.before = exec::steps(unit, "ExecStartPre", &context);
    script.main = exec::steps(unit, "ExecStart", &context);
    script.after = exec::steps(unit, "ExecStartPost", &context);
    script.stop = exec::steps(unit, "ExecStop", &context);
    script.cleanup = exec::steps(unit, "ExecStopPost", &context);

    let kind = kind(unit);
    lifetime(unit, draft, kind, &mut script);
    check_files(unit, &mut env, &script);
    env.write(&unit.name.manager, draft);
    let limit = timeout(unit, kind, &script);
    draft.set("timeout", limit.map(written));
    outcome::retry(unit, draft);
    if script.main.is_empty() {
        let reason = format!("`{}` has no valid `ExecStart=`", unit.name);
        draft.substitute(options.command.as_deref(), draft.span.clone(), &reason);
    } else if let Some(words) = script.as_list() {
        draft.set("command", words);
    } else {
        draft.set("command", script.text());
    }
}

fn kind(unit: &mut Unit) -> Kind {
    let Some(setting) = unit.last(SECTION, "Type") else {
        return Kind::Simple;
    };
    match setting.value.as_str() {
        "oneshot" => return Kind::Oneshot,
        "forking" => return Kind::Forking,
        "simple" | "exec" | "idle" => {}
        "notify" | "notify-reload" | "dbus" => {
            let help = "enable the job if the program runs without that";
            unit.disable(&setting, "has the program report to systemd", help);
        }
        other => {
            let reason = format!("expected a type such as `oneshot`, found `{other}`");
            unit.refuse(&setting, &reason, None);
        }
    }
    Kind::Simple
}

/// systemd reads the files anew for each command, and only once the conditions hold.
fn check_files(unit: &mut Unit, env: &mut Environment, script: &Script) {
    let mut earlier: Vec<_> = script.steps().collect();
    earlier.pop();
    for file in &mut env.files {
        let test = format!("test -e {} || case", quote(&file.path));
        let is_guarded = script.guards.iter().any(|guard| guard.starts_with(&test));
        let may_appear = !file.is_required && !is_guarded && !Path::new(&file.path).exists();
        file.is_required &= !is_guarded;
        let is_runtime = ["/run/", "/var/run/"]
            .iter()
            .any(|it| file.path.starts_with(it));
        if (earlier.iter()).any(|step| may_appear || is_runtime || step.line.contains(&file.path)) {
            let predicate =
                "may be written by one command for the next, and a job reads it before the first";
            let help =
                "enable the job if no command writes it, or have the later ones read it themselves";
            unit.disable(&file.setting, predicate, help);
        }
    }
}

/// When the service ends, and what becomes of its processes.
fn lifetime(unit: &mut Unit, draft: &mut Draft, kind: Kind, script: &mut Script) {
    if let Some(setting) = unit.switch(SECTION, "RemainAfterExit") {
        script.remains = true;
        script.stop.clear();
        let predicate =
            "keeps the service from being stopped, so no stop command follows a success";
        let help = "systemd would not start it again until it is stopped; the job runs each time";
        unit.warn(&setting, predicate, help);
    }
    let exit_type = unit.last(SECTION, "ExitType");
    let waits = kind == Kind::Forking || exit_type.is_some_and(|it| it.value == "cgroup");
    let mode = unit.last(SECTION, "KillMode");
    let keeps = script.remains || mode.is_some_and(|it| ["process", "none"].contains(&&*it.value));
    let rule = match (waits, keeps) {
        (true, _) => "wait",
        (_, true) => "keep",
        _ => "stop",
    };
    draft.set("background", rule);

    let help = "write `Type=oneshot` if the commands are meant to follow each other";
    if let Some(second) = script.main.get(1).filter(|_| kind != Kind::Oneshot) {
        let predicate = "is a second command, for which systemd refuses the service";
        unit.disable(&second.setting, predicate, help);
    }
    if let Some(step) = script.after.first().filter(|_| kind == Kind::Simple) {
        unit.disable(
            &step.setting,
            "runs beside the main command, not after it",
            help,
        );
    }
    if waits {
        let help = "make the program stay in the foreground";
        if let Some(step) = script.stop.iter().chain(&script.cleanup).next() {
            unit.disable(
                &step.setting,
                "must wait for processes in the background",
                help,
            );
        }
        // The folder would vanish under them.
        script.teardown.clear();
    }
}

/// Each command has its own time in systemd, and a job has one, so it gets their sum.
fn timeout(unit: &mut Unit, kind: Kind, script: &Script) -> Option<Duration> {
    let finite = |unit: &mut Unit, setting: &Setting| {
        (unit.parse(setting, duration)).filter(|it| !it.is_zero() && *it < Duration::MAX)
    };
    let keys: &[&str] = match kind {
        Kind::Oneshot => &["TimeoutStartSec", "TimeoutSec"],
        _ => &["RuntimeMaxSec"],
    };
    let setting = unit.list(SECTION, keys).pop()?;
    let main = finite(unit, &setting)?;
    if script.steps().count() <= 1 {
        return Some(main);
    }
    let stated = |unit: &mut Unit, keys, default| match unit.list(SECTION, keys).pop() {
        Some(setting) => finite(unit, &setting),
        None => Some(default),
    };
    let start = match kind {
        Kind::Oneshot => Some(main),
        _ => stated(unit, &["TimeoutStartSec"], USUAL_TIMEOUT),
    };
    let stop = stated(unit, &["TimeoutStopSec"], USUAL_TIMEOUT.max(main));
    let starts = script.conditions.len() + script.before.len() + script.after.len();
    let stops = script.stop.len() + script.cleanup.len();
    let limits = (repeat_n(Some(main), script.main.len()))
        .chain(repeat_n(start, starts))
        .chain(repeat_n(stop, stops));
    let predicate = "limits one command, and the job's `timeout` is the sum for all of them";
    unit.warn(&setting, predicate, "lower it if it is more than they need");
    limits.sum()
}
