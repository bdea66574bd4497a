//! From an assignment to a process: its account, its variables, its files and its pipes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{Arc, Weak};
use std::{io, process};

use rustix::io::Errno;
use tocsin_engine::{Assignment, Command, Event, Inherit};

use super::meter::{self, Meter};
use crate::account::Account;
use crate::blocking::{DroppedElsewhere, Share};
use crate::inheritance::inherited;
use crate::launch::{Launch, Stage};
use crate::pipes::Pipes;
use crate::restrictions::Restrictions;
use crate::secrets::{Mask, NotifierVariables, Secrets};
use crate::session::Session;
use crate::task::{Loan, Member, TaskFiles};
use crate::{RunPermit, Watchdog};

/// The program in its folder, with the variables that it inherits.
pub(crate) fn process_of(
    action: &Command,
    account: Option<&Account>,
    withheld: &BTreeSet<String>,
) -> process::Command {
    let mut command = process::Command::new(action.program.name.as_os_str());
    command.args(action.program.args.iter().map(|arg| arg.as_os_str()));
    if let Some(cwd) = &action.cwd {
        command.current_dir(cwd.as_path());
    }
    let usual = match account {
        Some(account) if account.is_another() => Inherit::Only(BTreeSet::new()),
        _ => Inherit::All,
    };
    let rule = action.inherit_env.as_ref().unwrap_or(&usual);
    command.env_clear().envs(inherited(rule, withheld));
    if let Some(account) = account {
        account.set_variables(&mut command);
    }
    command
}

/// All that a thread needs to start an attempt's command.
pub(super) struct Start {
    pub(super) action: Command,
    pub(super) assignment: Arc<Assignment>,
    pub(super) of_notifiers: NotifierVariables,
    /// A thread that hangs must not keep it alive.
    pub(super) watchdog: Option<Weak<Watchdog>>,
    pub(super) permit: Option<RunPermit>,
    pub(super) has_output: bool,
    pub(super) member: Option<Member>,
}

/// A command that has been given to the system.
pub(super) struct Started {
    /// Or else the number of the error, and its explanation.
    pub(super) process: Result<(Session, Pipes, Meter), (Option<Errno>, String)>,
    pub(super) files: Option<DroppedElsewhere<TaskFiles>>,
    pub(super) loan: Option<DroppedElsewhere<Loan>>,
    pub(super) mask: Mask,
    /// The `PATH` that the command gets.
    pub(super) path: OsString,
}

impl Start {
    /// This blocks, and may hang at each stage.
    pub(super) fn run(self, launch: &Launch) -> Result<Started, String> {
        let (action, assignment) = (&self.action, &*self.assignment);
        meter::check(action)?;
        if let Some(restrictions) = Restrictions::of(action) {
            launch.restrictions.get_or_init(|| restrictions);
        }
        launch.enter(Stage::User)?;
        let account = action.user.as_deref().map(Account::find).transpose()?;
        let account = account.as_ref();
        let mut command = process_of(action, account, &assignment.withheld);

        launch.enter(Stage::EnvFiles)?;
        let mut secrets = Secrets::read(&self.assignment, self.of_notifiers)?;
        command.envs(secrets.file_variables());
        for (name, written) in secrets.in_force(&action.env) {
            let value = secrets.expand(written);
            command.env(
                name,
                value.map_err(|error| format!("in `env.{name}`: {error}"))?,
            );
        }
        command
            .env("TOCSIN_JOB", assignment.id.run.job.as_str())
            .env("TOCSIN_RUN_ID", assignment.id.run.to_string())
            .env("TOCSIN_SCHEDULED_AT", assignment.scheduled_at.to_string())
            .env("TOCSIN_ATTEMPT", assignment.attempt().to_string())
            .envs(crate::run_data::variables(assignment));
        if let Some(payload) = &assignment.payload {
            command.env("TOCSIN_PAYLOAD", payload.to_string());
        }
        if let Some(file) = &assignment.file {
            command.env("TOCSIN_FILE", file.as_os_str());
        }
        if let Some(event) = &assignment.event {
            describe(event, &mut command).map_err(|error| error.to_string())?;
        }
        launch.enter(Stage::Inputs)?;
        let loan_share = self.member.as_ref().map(Member::share);
        let task = assignment.task.as_ref();
        let files = task.map(|task| TaskFiles::new(task, account, self.member, &mut command));
        let (files, loan) = files.transpose()?.unzip();

        let path = command.get_envs().find(|(name, _)| *name == "PATH");
        let path = path.and_then(|(_, path)| path).unwrap_or_default().into();
        let gone = || "the server is stopping";
        let watchdog = self
            .watchdog
            .map(|it| it.upgrade().ok_or_else(gone))
            .transpose()?;
        let (watchdog, permit) = (watchdog.as_deref(), self.permit.as_ref());
        let pipes = Pipes::new(action.stdin.is_some(), self.has_output, account);
        let process = pipes.and_then(|(pipes, streams)| {
            let session = Session::spawn(command, streams, account, watchdog, permit, launch)?;
            let meter = Meter::new(action, session.tally());
            Ok((session, pipes, meter))
        });
        if process.is_err() {
            // It has not failed if it was given up.
            launch.enter(Stage::Program)?;
        }
        // In the job's own share, a task's end would wait behind the starts of the others.
        let share = Share::of("endings", &assignment.id.run.job);
        Ok(Started {
            files: (files.filter(|_| process.is_ok())).map(|it| DroppedElsewhere::new(share, it)),
            loan: (loan_share.zip(loan.flatten()).filter(|_| process.is_ok()))
                .map(|(share, it)| DroppedElsewhere::new(share, it)),
            process: process.map_err(|error| match launch.progress().refused() {
                Some(setting) => (None, setting.refusal(&error)),
                None => (Errno::from_io_error(&error), explain(action, &error)),
            }),
            mask: secrets.mask(),
            path,
        })
    }
}

/// Gives a command the whole event, and its words one by one for scripts that read no JSON.
fn describe(event: &Event, command: &mut process::Command) -> serde_json::Result<()> {
    let json = serde_json::to_value(event)?;
    command.env("TOCSIN_EVENT", json.to_string());
    for key in ["type", "outcome", "source", "user"] {
        if let Some(text) = json[key].as_str() {
            command.env(format!("TOCSIN_EVENT_{}", key.to_uppercase()), text);
        }
    }
    Ok(())
}

/// The system gives one error number for the whole start, so the cause has to be worked out. This blocks.
fn explain(action: &Command, error: &io::Error) -> String {
    let program = &action.program.name;
    if let Some(cwd) = &action.cwd
        && let Err(cause) = cwd.as_path().join(".").metadata()
    {
        return format!("cannot use `{cwd}` as the working folder: {cause}");
    }
    match (Errno::from_io_error(error), &action.user) {
        (Some(Errno::PERM), Some(user)) => {
            format!(
                "cannot run as `{user}`: {error}; its server or worker must run as root to change user"
            )
        }
        (Some(Errno::MFILE), _) => format!(
            "cannot start `{program}`: {error}; raise the hard limit on open files of its server or worker, or lower --max-running"
        ),
        (Some(Errno::TOOBIG), _) => format!(
            "cannot start `{program}`: {error}; an argument, a variable, the item or the payload is larger than the system allows"
        ),
        (Some(Errno::NOENT), _) if program.to_string().contains(' ') => format!(
            "cannot start `{program}`: {error}; no shell splits it, so give each word as an argument of its own"
        ),
        _ => format!("cannot start `{program}`: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use tocsin_engine::Program;

    use super::*;

    /// Only root can start such a command, but anyone can prepare it.
    #[test]
    fn only_another_user_starts_from_a_clean_environment_unless_the_job_says_otherwise() {
        // Cargo sets it for every test.
        const OURS: &str = "CARGO_MANIFEST_DIR";
        let inherits = |account: Option<&Account>, rule: Option<Inherit>| {
            let mut action = Command::new(Program::shell("sh", "env"));
            action.inherit_env = rule;
            let process = process_of(&action, account, &BTreeSet::new());
            let has = |wanted: &str| process.get_envs().any(|(name, _)| name == wanted);
            assert!(has("PATH"));
            has(OURS)
        };
        let name = process::Command::new("id").arg("-un").output().unwrap();
        let name = String::from_utf8(name.stdout).unwrap();
        let own = Account::find(name.trim()).unwrap();
        let other = if name.trim() == "root" {
            "nobody"
        } else {
            "root"
        };
        let other = Account::find(other).unwrap();

        assert!(inherits(None, None) && inherits(Some(&own), None));
        assert!(!inherits(Some(&other), None));
        assert!(inherits(Some(&other), Some(Inherit::All)));
        assert!(inherits(
            Some(&other),
            Some(Inherit::Only([OURS.into()].into()))
        ));
        assert!(!inherits(Some(&own), Some(Inherit::Only([].into()))));
    }
}
