//! The command action.

mod meter;
mod start;

use std::ffi::OsStr;
use std::future::pending;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use tocsin_engine::{Action, Background, Command, Ending, Outcome, Straggler};

pub(crate) use self::start::process_of;
use self::start::{Start, Started};
use crate::blocking::{self, Share};
use crate::inspection::inspect;
use crate::launch::Launch;
use crate::pipes::{Capture, Feed};
use crate::reaper::Exit;
use crate::secrets::NotifierVariables;
use crate::shebang::diagnose;
use crate::stop::during;
use crate::task::{self, Spares, TaskFiles};
use crate::{Context, Runner, Watchdog, open_files};

/// A process that has ended is collected well within this.
const COLLECTED_WITHIN: std::time::Duration = std::time::Duration::from_secs(1);

/// A task's files get this long on a thread to be read and removed, even if its attempt is to stop.
const FILES_WITHIN: std::time::Duration = std::time::Duration::from_secs(2);

/// Where `name` would be found if it were run now.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    which::which(name).ok()
}

/// Whether `name` could be started from `cwd`, with `path` in place of this process's `PATH`.
///
/// If the search hangs, it may be.
pub fn has_program(name: &str, path: Option<&str>, cwd: &Path) -> bool {
    let path = path.map(Into::into).or_else(|| std::env::var_os("PATH"));
    let (subject, name, cwd) = (cwd.join(name), name.to_owned(), cwd.to_owned());
    inspect(&subject, || which::which_in(name, path, cwd).is_ok()).unwrap_or(true)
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
pub struct Commands {
    watchdog: Option<Arc<Watchdog>>,
    spares: Spares,
}

impl Commands {
    /// With a watchdog, the commands do not outlive this process. This allows command notifiers too,
    /// and raises the process's soft limit on open files.
    pub fn new(watchdog: Option<Watchdog>) -> Self {
        IS_ALLOWED.store(true, Ordering::Relaxed);
        open_files::raise_limit();
        Self {
            watchdog: watchdog.map(Arc::new),
            spares: Spares::default(),
        }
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
        let mut ending = run(self, action, context).await;
        let is_own = matches!(ending.outcome, Outcome::Succeeded | Outcome::Failed);
        if is_own && permit.is_some_and(|permit| permit.is_overdue()) {
            // This process was frozen, and its watchdog may have killed part of the attempt.
            let kept = (ending.exit_code, ending.usage);
            ending = crate::stop::lapsed();
            (ending.exit_code, ending.usage) = kept;
        }
        // As with 0, any status of success means that the work may have been done.
        if let (Outcome::Lost, Some(code), Some(codes)) =
            (ending.outcome, ending.exit_code, &action.exit_codes)
        {
            ending.is_permanent = codes.success.iter().any(|&it| i32::from(it) == code);
        }
        ending
    }
}

async fn run(runner: &Commands, action: &Command, context: Context<'_>) -> Ending {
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
    let (share, job) = (Share::of_job(assignment), &assignment.id.run.job);
    let of_notifiers = tokio::select! {
        biased;
        read = NotifierVariables::read(&assignment.notifier_files) => read,
        ending = stop.interrupted(began, timeout) => {
            return during(ending, "reading a notifier's env_file");
        }
    };
    let start = Start {
        member: runner.spares.join(assignment, action.user.as_deref()),
        action: action.clone(),
        assignment: assignment.clone(),
        of_notifiers: of_notifiers.clone(),
        watchdog: runner.watchdog.as_ref().map(Arc::downgrade),
        permit: stop.permit.clone(),
        has_output: sink.is_some(),
    };
    let start = move |launch: &Launch| start.run(launch);
    let Started {
        process,
        files,
        loan,
        mask,
        path,
    } = match Launch::run(share, start, stop.interrupted(began, timeout)).await {
        Ok(Ok(started)) => started,
        Ok(Err(cause)) => return Ending::because(Outcome::Failed, cause),
        Err((ending, stage)) => return during(ending, &stage.describe(action)),
    };
    let (mut session, pipes, meter) = match process {
        Ok(process) => process,
        Err((number, cause)) => {
            let fault = match number {
                Some(Errno::NOENT | Errno::ACCESS | Errno::NOEXEC) => {
                    diagnose(job, action, path).await
                }
                _ => None,
            };
            return Ending::because(Outcome::Failed, mask.text(&fault.unwrap_or(cause)));
        }
    };
    // An end leads to a listing, a log and a pass, which would delay the starts that are due.
    // Its output can wait in the pipe. Its input cannot, as it may do nothing without.
    // Nor can its end, if the starts that are due could use its file of inputs.
    if pipes.input.is_none() && loan.is_none() {
        tokio::select! {
            biased;
            () = blocking::give_way() => {}
            _ = stop.interrupted(began, timeout) => {}
        }
    }
    let feed = (pipes.input.zip(action.stdin.as_deref())).map(|(pipe, text)| Feed::new(pipe, text));
    let capture =
        (pipes.output.zip(sink)).map(|(pipe, sink)| Capture::new(pipe, mask.clone(), sink));
    let (feed, mut capture) = match (feed.transpose(), capture.transpose()) {
        (Ok(feed), Ok(capture)) => (feed, capture),
        (Err(error), _) | (_, Err(error)) => {
            session.end(kill_after, stop.forced(), tell).await;
            return Ending::because(Outcome::Failed, format!("cannot use its pipes: {error}"));
        }
    };
    let mut stopped = None;
    let supervise = async {
        let (mut excess, mut grace) = (std::pin::pin!(meter.excess(job)), kill_after);
        let ending = tokio::select! {
            biased;
            exit = session.leader_exit() => Ok(ending_of(exit, action)),
            ending = stop.interrupted(began, timeout) => session.past_exit().map(|exit| ending_of(exit, action)).ok_or(ending),
            excess = &mut excess => {
                grace = excess.grace(kill_after);
                Err(excess.ending())
            }
        };
        let mut ending = match (ending, action.background) {
            (Err(interrupted), _) => interrupted,
            (Ok(own), Background::Wait) => tokio::select! {
                biased;
                () = session.emptied(tell) => own,
                ending = stop.interrupted(began, timeout) => {
                    cut_short(ending, &own, &session.stragglers())
                }
                excess = &mut excess => {
                    grace = excess.grace(kill_after);
                    cut_short(excess.ending(), &own, &session.stragglers())
                }
            },
            (Ok(own), Background::Stop) => {
                stopped = Straggler::list(&session.outlasting_grace().await);
                own
            }
            (Ok(own), Background::Keep) => {
                let is_left = !session.outlasting_grace().await.is_empty();
                session.release();
                return (own, is_left);
            }
        };
        let leader = session
            .take_leader()
            .filter(|_| ending.outcome == Outcome::Lost);
        let is_left = !session.end(grace, stop.forced(), tell).await;
        // Nothing was wrong with the command, and it may have finished its work all the same.
        if let Some(exit) = leader
            && let Ok(Ok(Exit::Code(code))) = tokio::time::timeout(COLLECTED_WITHIN, exit).await
        {
            ending.exit_code = Some(code);
        }
        (ending, is_left)
    };
    let write = async {
        if let Some(feed) = feed {
            feed.write().await;
        }
    };
    let read = async {
        if let Some(capture) = &mut capture {
            of_notifiers.first_read().await;
            capture.follow().await;
        }
    };
    // The processes decide when the attempt is over: anyone may be holding the pipes.
    let (mut ending, is_left) = tokio::select! {
        biased;
        ending = supervise => ending,
        never = async { tokio::join!(write, read); pending().await } => never,
    };
    meter.record(&mut ending);
    if let Some(loan) = loan {
        let _ = loan
            .consume(move |it| it.end(is_left), FILES_WITHIN, async {})
            .await;
    }
    if capture.as_ref().is_some_and(Capture::has_unread) {
        tokio::select! {
            biased;
            () = of_notifiers.first_read() => {}
            // It cannot be masked yet.
            () = stop.forced() => capture = None,
        }
    }
    let note = stopped.map(|list| format!("[stopped {list}, which the command left running]\n"));
    let note = note.unwrap_or_default();
    match capture {
        Some(capture) => capture.finish(&note).await,
        // A closed pipe is no reason to fail the attempt.
        None => drop(io::Write::write_all(&mut io::stderr(), note.as_bytes())),
    }
    if let (Outcome::Failed, Some(code), None) = (ending.outcome, ending.exit_code, &ending.error)
        && let Some(fault) = diagnose(job, action, path).await
    {
        ending.error = Some(mask.text(&format!("it exited with status {code}: {fault}")));
    }
    let Some(files) = files else { return ending };
    if ending.outcome != Outcome::Succeeded || ending.is_skip {
        let _ = files.consume(drop, FILES_WITHIN, async {}).await;
        return ending;
    }
    let interrupted = stop.interrupted(began, timeout);
    let usage = ending.usage;
    let mut ending = match files
        .consume(TaskFiles::output, FILES_WITHIN, interrupted)
        .await
    {
        Ok(read) => task::with_output(
            ending,
            read.unwrap_or_else(|cause| Err(cause.into())),
            &mask,
        ),
        Err(stopped) => during(stopped, "reading the file named by TOCSIN_OUTPUT"),
    };
    ending.usage = usage;
    ending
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

fn ending_of(exit: Exit, action: &Command) -> Ending {
    match exit {
        Exit::Code(code) => action.ending(code),
        Exit::Signal(signal) => by_signal(signal),
    }
}

fn by_signal(signal: i32) -> Ending {
    Ending::because(Outcome::Failed, format!("it was ended by signal {signal}"))
}
