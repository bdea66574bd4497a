//! Starting a command as the leader of a new session.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Resource, setrlimit, setsid};

use crate::account::Account;
use crate::launch::{Launch, Stage};
use crate::{open_files, platform};

/// What a command reads and writes.
pub(crate) struct Streams {
    pub(crate) input: OwnedFd,
    /// Its standard output and error, which are otherwise ours.
    pub(crate) output: Option<OwnedFd>,
}

impl Streams {
    /// Without `input` it reads nothing: what is typed at our terminal is not meant for it.
    pub(crate) fn new(input: Option<OwnedFd>, output: Option<OwnedFd>) -> io::Result<Self> {
        let input = input.map_or_else(|| File::open("/dev/null").map(Into::into), Ok)?;
        Ok(Self { input, output })
    }
}

/// Starts `command`, whose environment must have been cleared before its variables were set.
///
/// This blocks, for ever if its folder or its program is on a mount that hangs.
pub(crate) fn leader(
    mut command: Command,
    streams: Streams,
    account: Option<&Account>,
    launch: &Launch,
) -> io::Result<Pid> {
    let account = account.filter(|account| account.is_another());
    launch.enter(Stage::Program).map_err(io::Error::other)?;
    if let Some(started) = platform::spawn_leader(&command, &streams, account, launch) {
        return started;
    }
    // A forked child cannot be given up, so this thread meets a folder that hangs first.
    if let Some(folder) = command.get_current_dir() {
        launch.enter(Stage::Folder).map_err(io::Error::other)?;
        folder.join(".").metadata()?;
        launch.enter(Stage::Program).map_err(io::Error::other)?;
    }
    command.stdin(streams.input);
    if let Some(output) = streams.output {
        command.stderr(output.try_clone()?).stdout(output);
    }
    take_session(&mut command);
    if let Some(account) = account {
        account.assume(&mut command);
    }
    Ok(Pid::from_child(&command.spawn()?))
}

/// Makes `command` take a session of its own and the original limit on open files, at the price of a fork.
#[expect(unsafe_code, reason = "the standard library cannot start a session")]
pub(crate) fn take_session(command: &mut Command) -> &mut Command {
    let limit = open_files::original_limit();
    let prepare = move || {
        setsid()?;
        Ok(limit.map_or(Ok(()), |limit| setrlimit(Resource::Nofile, limit))?)
    };
    // SAFETY: the closure only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(prepare) }
}
