//! The command action.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::future::pending;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use tocsin_engine::{
    Action, Assignment, Background, Command, Ending, Event, Inherit, Outcome, Straggler,
};

use crate::account::Account;
use crate::inheritance::inherited;
use crate::pipes::{Capture, Feed};
use crate::reaper::Exit;
use crate::secrets::{Mask, Secrets};
use crate::session::Session;
use crate::shebang::diagnose;
use crate::spawn::Streams;
use crate::task::{self, TaskFiles};
use crate::{Context, RunPermit, Runner, Sink, Watchdog};

/// A process that has ended is collected well within this.
const COLLECTED_WITHIN: std::time::Duration = std::time::Duration::from_secs(1);

/// Where `name` would be found if it were run now.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    which::which(name).ok()
}

/// Whether `name` could be started from `cwd`, with `path` in place of this process's `PATH`.
pub fn has_program(name: &str, path: Option<&str>, cwd: &Path) -> bool {
    let path = path.map(Into::into).or_else(|| std::env::var_os("PATH"));
    which::which_in(name, path, cwd).is_ok()
}

/// Set once this process has agreed to have its children collected.
static IS_ALLOWED: AtomicBool = AtomicBool::new(false);

/// Whether the process has made a runner for commands.
pub(crate) fn is_allowed() -> bool {
    IS_ALLOWED.load(Ordering::Relaxed)
}

/// The runner for commands. From the first one on, it collects every child of the process.
///
/// When an attempt ends, none of its processes is left, unless its `background` keeps them.
#[derive(Debug)]
pub struct Commands(Option<Watchdog>);

impl Commands {
    /// With a watchdog, the commands do not outlive this process. This allows command notifiers too.
    pub fn new(watchdog: Option<Watchdog>) -> Self {
        IS_ALLOWED.store(true, Ordering::Relaxed);
        Self(watchdog)
    }
}

impl Runner for Commands {
    type Action = Command;

    fn select<'a>(&self, action: &'a Action) -> Option<&'a Command> {
        match action {
            Action::Command(command) => Some(command),
            _ => None,
        }
    }

    async fn run(&self, action: &Command, context: Context<'_>) -> Ending {
        let permit = context.stop.permit.clone();
        let ending = run(self.0.as_ref(), action, context).await;
        let is_own = matches!(ending.outcome, Outcome::Succeeded | Outcome::Failed);
        if !is_own || permit.is_none_or(|permit| !permit.is_overdue()) {
            return ending;
        }
        // This process was frozen, and its watchdog may have killed part of the attempt.
        let mut lost = crate::stop::lapsed();
        lost.exit_code = ending.exit_code;
        lost
    }
}

async fn run(watchdog: Option<&Watchdog>, action: &Command, context: Context<'_>) -> Ending {
    let Context {
        assignment,
        sink,
        mut stop,
        tell,
        kill_after,
        ..
    } = context;
    let timeout = assignment.timeout;
    let began = tokio::time::Instant::now();
    let prepared = tokio::select! {
        biased;
        prepared = Prepared::without_blocking(action, assignment) => prepared,
        ending = stop.interrupted(began, timeout) => return ending,
    };
    let mut prepared = match prepared {
        Ok(prepared) => prepared,
        Err(cause) => return Ending::because(Outcome::Failed, cause),
    };
    let (files, mask, path) = (
        prepared.files.take(),
        prepared.mask.clone(),
        prepared.path(),
    );
    let started = prepared.spawn(watchdog, action, sink, stop.permit.as_ref());
    let (mut session, feed, mut capture) = match started {
        Ok(started) => started,
        Err(error) => {
            let fault = match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::ACCESS | Errno::NOEXEC) => diagnose(action, path).await,
                _ => None,
            };
            let cause = fault.unwrap_or_else(|| explain(action, &error));
            return Ending::because(Outcome::Failed, mask.text(&cause));
        }
    };
    let mut stopped = None;
    let supervise = async {
        let ending = tokio::select! {
            biased;
            exit = session.leader_exit() => Ok(ending_of(exit)),
            ending = stop.interrupted(began, timeout) => Err(ending),
        };
        let mut ending = match (ending, action.background) {
            (Err(interrupted), _) => interrupted,
            (Ok(own), Background::Wait) => tokio::select! {
                biased;
                () = session.emptied(tell) => own,
                ending = stop.interrupted(began, timeout) => {
                    cut_short(ending, &own, &session.stragglers())
                }
            },
            (Ok(own), Background::Stop) => {
                stopped = Straggler::list(&session.outlasting_grace().await);
                own
            }
            (Ok(own), Background::Keep) => {
                session.outlasting_grace().await;
                session.release();
                return own;
            }
        };
        let leader = session
            .take_leader()
            .filter(|_| ending.outcome == Outcome::Lost);
        session.end(kill_after, stop.forced(), tell).await;
        // Nothing was wrong with the command, and it may have finished its work all the same.
        if let Some(exit) = leader
            && let Ok(Ok(Exit::Code(code))) = tokio::time::timeout(COLLECTED_WITHIN, exit).await
        {
            ending.exit_code = Some(code);
        }
        ending
    };
    let write = async {
        if let Some(feed) = feed {
            feed.write().await;
        }
    };
    let read = async {
        if let Some(capture) = &mut capture {
            capture.follow().await;
        }
    };
    // The processes decide when the attempt is over: anyone may be holding the pipes.
    let mut ending = tokio::select! {
        biased;
        ending = supervise => ending,
        never = async { tokio::join!(write, read); pending().await } => never,
    };
    let note = stopped.map(|list| format!("[stopped {list}, which the command left running]\n"));
    let note = note.unwrap_or_default();
    match capture {
        Some(capture) => capture.finish(&note).await,
        // A closed pipe is no reason to fail the attempt.
        None => drop(io::Write::write_all(&mut io::stderr(), note.as_bytes())),
    }
    if let (Outcome::Failed, Some(code), None) = (ending.outcome, ending.exit_code, &ending.error)
        && let Some(fault) = diagnose(action, path).await
    {
        ending.error = Some(mask.text(&format!("it exited with status {code}: {fault}")));
    }
    match files {
        Some(files) if ending.outcome == Outcome::Succeeded => {
            let read = tokio::task::spawn_blocking(move || files.output()).await;
            let output = read.unwrap_or_else(|error| Err(error.to_string().into()));
            task::with_output(ending, output, &mask)
        }
        _ => ending,
    }
}

/// The ending of an attempt that was stopped after its command had ended as `own`.
fn cut_short(mut ending: Ending, own: &Ending, left: &[Straggler]) -> Ending {
    let list = Straggler::list(left).unwrap_or_else(|| "other processes".into());
    let exited = match own.exit_code {
        Some(code) => format!("exited with status {code}"),
        None => "been ended by a signal".into(),
    };
    let cause = ending.error.map(|cause| cause + "; ").unwrap_or_default();
    ending.error = Some(format!(
        "{cause}its command had {exited}, and left {list} running"
    ));
    ending.exit_code = own.exit_code;
    ending
}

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

/// A command with its environment and account, ready to be given its pipes.
struct Prepared {
    command: process::Command,
    account: Option<Account>,
    mask: Mask,
    files: Option<TaskFiles>,
}

type Started<'a, 's> = (Session, Option<Feed<'a>>, Option<Capture<'s>>);

impl Prepared {
    /// Files and user directories can be slow, so a command that needs them gets another thread.
    async fn without_blocking(action: &Command, assignment: &Assignment) -> Result<Self, String> {
        if action.user.is_none() && !Secrets::has_files(assignment) && assignment.task.is_none() {
            return Self::new(action, assignment);
        }
        let (action, assignment) = (action.clone(), assignment.clone());
        tokio::task::spawn_blocking(move || Self::new(&action, &assignment))
            .await
            .map_err(|error| error.to_string())?
    }

    fn new(action: &Command, assignment: &Assignment) -> Result<Self, String> {
        let account = action.user.as_deref().map(Account::find).transpose()?;
        let mut command = process_of(action, account.as_ref(), &assignment.withheld);

        let mut secrets = Secrets::read(assignment)?;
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
            .env("TOCSIN_ATTEMPT", assignment.attempt().to_string());
        if let Some(payload) = &assignment.payload {
            command.env("TOCSIN_PAYLOAD", payload.to_string());
        }
        if let Some(file) = &assignment.file {
            command.env("TOCSIN_FILE", file.as_os_str());
        }
        if let Some(event) = &assignment.event {
            describe(event, &mut command).map_err(|error| error.to_string())?;
        }
        let task = assignment.task.as_ref();
        let files = task.map(|task| TaskFiles::new(task, account.as_ref(), &mut command));
        Ok(Self {
            files: files.transpose()?,
            command,
            account,
            mask: secrets.mask(),
        })
    }

    /// The `PATH` that the command gets.
    fn path(&self) -> OsString {
        let variable = self.command.get_envs().find(|(name, _)| *name == "PATH");
        variable
            .and_then(|(_, path)| path)
            .unwrap_or_default()
            .into()
    }

    fn spawn<'a, 's>(
        self,
        watchdog: Option<&Watchdog>,
        action: &'a Command,
        sink: Option<Sink<'s>>,
        permit: Option<&RunPermit>,
    ) -> io::Result<Started<'a, 's>> {
        let (mut input, mut output) = (None, None);
        let (mut feed, mut capture) = (None, None);
        if let Some(text) = &action.stdin {
            let (ours, theirs) = Feed::new(text)?;
            self.hand_over(&theirs);
            input = Some(theirs.into());
            feed = Some(ours);
        }
        if let Some(sink) = sink {
            let (ours, theirs) = Capture::new(self.mask.clone(), sink)?;
            self.hand_over(&theirs);
            output = Some(theirs.into());
            capture = Some(ours);
        }
        let (streams, account) = (Streams::new(input, output)?, self.account.as_ref());
        let session = Session::spawn(self.command, streams, account, watchdog, permit)?;
        Ok((session, feed, capture))
    }

    fn hand_over(&self, pipe: impl AsFd) {
        if let Some(account) = &self.account {
            account.own(pipe);
        }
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

/// The system gives one error number for the whole start, so the cause has to be worked out.
fn explain(action: &Command, error: &io::Error) -> String {
    let program = &action.program.name;
    if let Some(cwd) = &action.cwd
        && let Err(cause) = cwd.as_path().join(".").metadata()
    {
        return format!("cannot use `{cwd}` as the working folder: {cause}");
    }
    match (Errno::from_io_error(error), &action.user) {
        (Some(Errno::PERM), Some(user)) => {
            format!("cannot run as `{user}`: {error}; the server must run as root to change user")
        }
        (Some(Errno::MFILE), _) => format!(
            "cannot start `{program}`: {error}; raise the server's hard limit on open files, or lower --max-running"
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

fn ending_of(exit: Exit) -> Ending {
    match exit {
        Exit::Code(code) => {
            let mut ending = Ending::new(if code == 0 {
                Outcome::Succeeded
            } else {
                Outcome::Failed
            });
            ending.exit_code = Some(code);
            ending
        }
        Exit::Signal(signal) => {
            Ending::because(Outcome::Failed, format!("it was ended by signal {signal}"))
        }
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
