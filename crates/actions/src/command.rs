//! The command action.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{self, Stdio};

use tocsin_engine::{Command, Ending, Launch, Outcome};

use crate::group::ProcessGroup;
use crate::reaper::Exit;
use crate::{Executor, StopSignal};

/// The server's own secrets, and the details of a run that started Tocsin itself.
const NOT_INHERITED: &[&str] = &[
    "TOCSIN_TOKEN",
    "TOCSIN_DB",
    "TOCSIN_EVENT",
    "TOCSIN_FILE",
    "TOCSIN_PAYLOAD",
];

/// Where `name` would be found if it were run now.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    which::which(name).ok()
}

pub(crate) async fn run(
    executor: &Executor,
    action: &Command,
    launch: &Launch,
    mut stop: StopSignal,
) -> Ending {
    let mut group = match ProcessGroup::spawn(&mut prepare(action, launch)) {
        Ok(group) => group,
        Err(error) => {
            return Ending::because(
                Outcome::Failed,
                format!("cannot start `{}`: {error}", action.program.name),
            );
        }
    };
    let ending = tokio::select! {
        biased;
        exit = group.leader_exit() => ending_of(exit),
        ending = stop.interrupted(launch.job.timeout) => ending,
    };
    group.end(executor.kill_after, stop.forced()).await;
    ending
}

fn prepare(action: &Command, launch: &Launch) -> process::Command {
    let mut command = process::Command::new(action.program.name.as_os_str());
    command.args(action.program.args.iter().map(|arg| arg.as_os_str()));
    if let Some(cwd) = &action.cwd {
        command.current_dir(cwd.as_path());
    }
    // A background process group that read the terminal would be stopped, and the run would hang.
    command.stdin(Stdio::null());
    for name in NOT_INHERITED {
        command.env_remove(name);
    }
    command
        .envs(&action.env)
        .env("TOCSIN_JOB", launch.id.run.job.as_str())
        .env("TOCSIN_RUN_ID", launch.id.run.to_string())
        .env("TOCSIN_SCHEDULED_AT", launch.scheduled_at.to_string())
        .env("TOCSIN_ATTEMPT", launch.id.number.to_string());
    if let Some(payload) = &launch.payload {
        command.env("TOCSIN_PAYLOAD", payload.to_string());
    }
    command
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
