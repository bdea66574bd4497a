//! Starting a program in a session of its own, without copying this process first.
//!
//! As under `posix_spawn`, the child borrows our memory while the calling thread waits. Unlike
//! there, it can be killed while it hangs, and holds none of our files meanwhile. Only one that
//! changes user gets a copy of the memory.

#![expect(
    unsafe_code,
    reason = "neither the standard library nor `posix_spawn` names a child before it has started"
)]

mod child;

use std::ffi::{CString, OsStr};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use libc::c_char;
use rustix::process::{Pid, getpid};

use self::child::Plan;
use crate::account::Account;
use crate::launch::Launch;
use crate::open_files;
use crate::spawn::Streams;

/// Far more than the child's few calls need.
const STACK_BYTES: usize = 64 * 1024;

/// Where `execvp` looks without a `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// The files that this process was given besides its streams, in order. Commands get them too.
static INHERITED: LazyLock<Vec<RawFd>> = LazyLock::new(|| {
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
    let open = open.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    // SAFETY: it takes no pointer.
    let is_passed_on = |&file: &RawFd| file > 2 && unsafe { libc::fcntl(file, libc::F_GETFD) } == 0;
    let mut files: Vec<_> = open.filter(is_passed_on).collect();
    files.sort_unstable();
    files
});

/// Starts `command` with no variables but those that it sets. This blocks until it is loaded.
pub(crate) fn spawn_leader(
    command: &Command,
    streams: &Streams,
    account: Option<&Account>,
    launch: &Launch,
) -> Option<io::Result<Pid>> {
    Some(spawn(command, streams, account, launch))
}

fn spawn(
    command: &Command,
    streams: &Streams,
    account: Option<&Account>,
    launch: &Launch,
) -> io::Result<Pid> {
    let (mut words, mut variables, mut files) = <(Texts, Texts, Texts)>::default();
    let (program, mut path) = (command.get_program().as_bytes(), None);
    words.push(&[program])?;
    for word in command.get_args() {
        words.push(&[word.as_bytes()])?;
    }
    for (name, value) in command.get_envs() {
        if let Some(value) = value {
            variables.push(&[name.as_bytes(), b"=", value.as_bytes()])?;
            path = path.or((name == "PATH").then_some(value));
        }
    }
    let is_sought = !program.is_empty() && !program.contains(&b'/');
    let folders = match is_sought {
        true => path.map_or(DEFAULT_PATH.as_bytes(), OsStr::as_bytes),
        false => b"",
    };
    for folder in folders.split(|&byte| byte == b':') {
        let slash: &[u8] = if folder.is_empty() { b"" } else { b"/" };
        files.push(&[folder, slash, program])?;
    }
    let folder = command.get_current_dir();
    let folder = folder.map(|it| CString::new(it.as_os_str().as_bytes()));
    let folder = folder.transpose()?;
    // Crontabs, whose jobs have a user or a `PATH`, count on a shell for a script without `#!`.
    let has_shell = account.is_some() || (is_sought && path != std::env::var_os("PATH").as_deref());
    let words = words.pointers();
    let mut shell_words = has_shell.then(|| [&[c"/bin/sh".as_ptr()], &words[..]].concat());

    // A change of user makes the memory that it happens in undumpable, and the child that user's.
    let (progress, memory) = match account {
        Some(_) => (launch.map_progress()?, 0),
        None => (launch.progress(), libc::CLONE_VM),
    };
    let mut stack = [MaybeUninit::<u128>::uninit(); STACK_BYTES / size_of::<u128>()];
    // SAFETY: an empty set of signals is all zeros.
    let (mut all, mut signals) = unsafe { std::mem::zeroed() };
    // SAFETY: both sets are live. No handler of ours may run in the child, on our memory.
    unsafe {
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut signals);
    }
    let mut plan = Plan {
        progress,
        parent: getpid(),
        input: streams.input.as_raw_fd(),
        output: streams.output.as_ref().map(AsRawFd::as_raw_fd),
        inherited: &INHERITED,
        open_files: open_files::original_limit(),
        restrictions: launch.restrictions.get(),
        folder: folder.as_deref(),
        ids: account.map(Account::ids),
        signals,
        files: &files.pointers(),
        words: &words,
        shell_words: shell_words.as_deref_mut(),
        variables: &variables.pointers(),
    };
    // SAFETY: this thread is suspended until the child has left our memory, so the stack and all
    // that the plan points to outlive its use of them. The stack's top is aligned for any call.
    let started = unsafe {
        let pid = libc::clone(
            child::main,
            stack.as_mut_ptr_range().end.cast(),
            memory | libc::CLONE_VFORK | libc::SIGCHLD,
            (&raw mut plan).cast(),
        );
        let started = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const signals, std::ptr::null_mut());
        started
    };
    progress.set_child(None);
    match progress.error.load(Ordering::SeqCst) {
        0 => started,
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Texts for the system, one after the other, each ended by a NUL.
#[derive(Default)]
struct Texts {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Texts {
    fn push(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let start = self.bytes.len();
        for part in parts {
            self.bytes.extend_from_slice(part);
        }
        if self.bytes[start..].contains(&0) {
            let cause = "an argument or a variable holds a NUL character";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        self.bytes.push(0);
        self.starts.push(start);
        Ok(())
    }

    /// A list that is ended by a null.
    fn pointers(&self) -> Vec<*const c_char> {
        let each = (self.starts.iter()).map(|&start| self.bytes[start..].as_ptr().cast());
        each.chain([std::ptr::null()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;
    use rustix::process::{DumpableBehavior, dumpable_behavior, geteuid};

    use super::*;

    #[test]
    fn a_change_of_user_leaves_our_memory_alone_and_still_reports_its_error() {
        let (user, expected) = match geteuid().is_root() {
            true => ("nobody", Errno::NOENT),
            false => ("root", Errno::PERM),
        };
        let (account, streams) = (
            Account::find(user).unwrap(),
            Streams::new(None, None).unwrap(),
        );
        let command = Command::new("/no/such/program");
        let error = spawn(&command, &streams, Some(&account), &Launch::default()).unwrap_err();
        assert_eq!(Errno::from_io_error(&error), Some(expected));
        assert_eq!(dumpable_behavior(), Ok(DumpableBehavior::Dumpable));
    }
}
