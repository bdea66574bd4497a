//! Starting a command as the leader of a new session.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit, setsid};

use crate::account::Account;
use crate::launch::{Launch, Stage};
use crate::restrictions::Restrictions;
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
    // A forked child holds our files while it hangs, so this thread meets a folder that hangs first.
    if let Some(folder) = command.get_current_dir() {
        launch.enter(Stage::Folder).map_err(io::Error::other)?;
        folder.join(".").metadata()?;
        launch.enter(Stage::Program).map_err(io::Error::other)?;
    }
    command.stdin(streams.input);
    if let Some(output) = streams.output {
        command.stderr(output.try_clone()?).stdout(output);
    }
    let has_own_limit = (launch.restrictions.get()).is_some_and(Restrictions::limits_open_files);
    let limit = open_files::original_limit().filter(|_| !has_own_limit);
    take_session_with(&mut command, limit);
    if let Some(account) = account {
        account.assume(&mut command);
    }
    fork(command, launch)
}

/// Starts `command`, and blocks until it is loaded.
///
/// `Command::spawn` names the child only then. It also waits for one that fails, and panics if the
/// reaper has been quicker.
#[expect(unsafe_code, reason = "the standard library cannot fork")]
pub(crate) fn fork(mut command: Command, launch: &Launch) -> io::Result<Pid> {
    let (mut reader, mut writer) = io::pipe()?;
    let restrictions = launch.restrictions.get();
    if restrictions.is_some() {
        launch.map_progress()?;
    }
    // SAFETY: the child never returns. Besides system calls, `exec` needs only the allocator, which
    // `fork` leaves usable, and to read the environment, which nobody may write beside other threads.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let error = match restrictions.map(Restrictions::apply) {
            Some(Err((setting, error))) => {
                launch.progress().set_refused(setting);
                error.raw_os_error()
            }
            _ => command.exec().raw_os_error().unwrap_or(libc::EINVAL),
        };
        let _ = writer.write_all(&error.to_ne_bytes());
        // SAFETY: it takes no pointer, and runs none of our handlers.
        unsafe { libc::_exit(127) };
    }
    let child = Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?;
    drop(writer);
    launch.progress().set_child(Some(child));
    let goes_on = launch.enter(Stage::Program);
    if goes_on.is_err() {
        let _ = kill_process(child, Signal::KILL);
    }
    // The pipe closes when the program is loaded.
    let mut error = [0; size_of::<i32>()];
    let has_failed = reader.read_exact(&mut error).is_ok();
    launch.progress().set_child(None);
    goes_on.map_err(io::Error::other)?;
    match has_failed {
        true => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(error))),
        false => Ok(child),
    }
}

/// Makes `command` take a session of its own and the original limit on open files, at the price of a fork.
pub(crate) fn take_session(command: &mut Command) -> &mut Command {
    take_session_with(command, open_files::original_limit())
}

#[expect(unsafe_code, reason = "the standard library cannot start a session")]
fn take_session_with(command: &mut Command, limit: Option<Rlimit>) -> &mut Command {
    let prepare = move || {
        setsid()?;
        Ok(limit.map_or(Ok(()), |limit| setrlimit(Resource::Nofile, limit))?)
    };
    // SAFETY: the closure only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(prepare) }
}

#[cfg(test)]
mod tests {
    use rustix::process::{WaitOptions, waitpid};

    use super::*;

    #[test]
    fn a_forked_child_that_fails_says_why_and_is_left_to_the_reaper() {
        let (mut reader, writer) = io::pipe().unwrap();
        let mut command = Command::new("/no/such/program");
        let tell = move || (&writer).write_all(&std::process::id().to_ne_bytes());
        #[expect(unsafe_code, reason = "nothing else names a child that fails")]
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(tell)
        };
        let error = fork(command, &Launch::default()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
        let mut child = [0; 4];
        reader.read_exact(&mut child).unwrap();
        let ended = waitpid(
            Pid::from_raw(i32::from_ne_bytes(child)),
            WaitOptions::empty(),
        );
        assert_eq!(ended.unwrap().unwrap().1.exit_status(), Some(127));
    }
}
