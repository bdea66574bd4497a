//! What a child does before it becomes its program.
//!
//! It may run in the server's memory, beside the server's threads. So nothing here may allocate, lock
//! or panic, or call a function of the C library that acts on all threads, such as `setuid`.

use std::convert::Infallible;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering;

#[cfg(not(any(target_arch = "arm", target_arch = "x86")))]
use libc::{SYS_setgid, SYS_setgroups, SYS_setuid};
#[cfg(any(target_arch = "arm", target_arch = "x86"))]
use libc::{
    SYS_setgid32 as SYS_setgid, SYS_setgroups32 as SYS_setgroups, SYS_setuid32 as SYS_setuid,
};
use libc::{c_char, c_int, c_long, gid_t, uid_t};
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, Resource, Rlimit, chdir, getppid, setrlimit, setsid};

use crate::launch::{Progress, Stage};
use crate::restrictions::Restrictions;

/// All that the child needs, made ready by its parent. Each list of texts is ended by a null.
pub(super) struct Plan<'a> {
    pub(super) progress: &'a Progress,
    pub(super) parent: Pid,
    pub(super) input: RawFd,
    pub(super) output: Option<RawFd>,
    pub(super) inherited: &'a [RawFd],
    pub(super) open_files: Option<Rlimit>,
    pub(super) restrictions: Option<&'a Restrictions>,
    pub(super) folder: Option<&'a CStr>,
    pub(super) ids: Option<(uid_t, gid_t, &'a [gid_t])>,
    /// The signals that its program starts with blocked. Until then, all are.
    pub(super) signals: libc::sigset_t,
    /// Where the program may be.
    pub(super) files: &'a [*const c_char],
    pub(super) words: &'a [*const c_char],
    /// A shell and then `words`, if a file of no known format is given to one.
    pub(super) shell_words: Option<&'a mut [*const c_char]>,
    pub(super) variables: &'a [*const c_char],
}

pub(super) extern "C" fn main(plan: *mut c_void) -> c_int {
    // SAFETY: the parent passes a plan, and is suspended for as long as we use it.
    let plan = unsafe { &mut *plan.cast::<Plan<'_>>() };
    let Err(error) = plan.follow();
    plan.progress
        .error
        .store(error.raw_os_error(), Ordering::SeqCst);
    127
}

impl Plan<'_> {
    fn follow(&mut self) -> Result<Infallible> {
        self.progress.set_child(Some(setsid()?));
        // Rust keeps 0, 1 and 2 open, so no source is also a target.
        for (source, target) in [(Some(self.input), 0), (self.output, 1), (self.output, 2)] {
            if let Some(source) = source {
                // SAFETY: it takes no pointer, and the table of files is the child's own.
                check(unsafe { libc::dup2(source, target) }.into())?;
            }
        }
        // A child that hangs must not keep our locks, our sockets or other commands' pipes open.
        if close_ranges(self.inherited).is_err() {
            close_listed(self.inherited);
        }
        if let Some(limit) = self.open_files {
            setrlimit(Resource::Nofile, limit)?;
        }
        if let Some(folder) = self.folder {
            self.reach(Stage::Folder)?;
            chdir(folder)?;
        }
        if let Some(Err((setting, error))) = self.restrictions.map(Restrictions::apply) {
            self.progress.set_refused(setting);
            return Err(error);
        }
        if let Some((user, group, groups)) = self.ids {
            // SAFETY: the pointer and the length describe `groups`.
            unsafe {
                check(libc::syscall(SYS_setgroups, groups.len(), groups.as_ptr()))?;
                check(libc::syscall(SYS_setgid, group))?;
                check(libc::syscall(SYS_setuid, user))?;
            }
        }
        self.restore_signals();
        self.reach(Stage::Program)?;
        Err(self.become_program())
    }

    /// Nobody would watch a command whose start was given up, or whose server has died meanwhile.
    fn reach(&self, stage: Stage) -> Result<()> {
        let goes_on = self.progress.reach(stage) && getppid() == Some(self.parent);
        goes_on.then_some(()).ok_or(Errno::CANCELED)
    }

    fn restore_signals(&self) {
        // SAFETY: all zeros is the default action, and each pointer is to a live value or null.
        unsafe {
            let (default, mut found): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            for signal in 1..=libc::SIGRTMAX() {
                let is_known = libc::sigaction(signal, null(), &raw mut found) == 0;
                let is_handled = !matches!(found.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN);
                // Rust ignores SIGPIPE, and other programs count on dying of it.
                if (is_known && is_handled) || signal == libc::SIGPIPE {
                    libc::sigaction(signal, &raw const default, null_mut());
                }
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.signals, null_mut());
        }
    }

    /// Tries each file, and comes back only if none can be started.
    fn become_program(&mut self) -> Errno {
        let (mut last, mut was_refused) = (Errno::NOENT, false);
        for &file in self.files.iter().take_while(|file| !file.is_null()) {
            // SAFETY: the texts are ended by a NUL, and the lists by a null.
            unsafe { libc::execve(file, self.words.as_ptr(), self.variables.as_ptr()) };
            last = last_error();
            match (last, &mut self.shell_words) {
                (Errno::ACCESS, _) => was_refused = true,
                (
                    Errno::NOENT | Errno::NOTDIR | Errno::STALE | Errno::NODEV | Errno::TIMEDOUT,
                    _,
                ) => {}
                (Errno::NOEXEC, Some(words @ [_, _, ..])) => {
                    words[1] = file;
                    // SAFETY: as above.
                    unsafe { libc::execve(words[0], words.as_ptr(), self.variables.as_ptr()) };
                    return last;
                }
                _ => return last,
            }
        }
        if was_refused { Errno::ACCESS } else { last }
    }
}

/// Closes every file but the streams and `kept`. This takes Linux 5.9.
fn close_ranges(kept: &[RawFd]) -> Result<()> {
    let mut first = 3;
    for &next in kept.iter().chain(&[RawFd::MAX]) {
        if first < next {
            // SAFETY: it takes no pointer, and the table of files is the child's own.
            check(unsafe { libc::syscall(libc::SYS_close_range, first, next - 1, 0) })?;
        }
        first = next.saturating_add(1);
    }
    Ok(())
}

/// The same, one by one. Without `/proc` they stay open until the program is loaded.
fn close_listed(kept: &[RawFd]) {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let Ok(folder) = rustix::fs::open(c"/proc/self/fd", flags, Mode::empty()) else {
        return;
    };
    let mut buffer = [MaybeUninit::uninit(); 2048];
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        if let Ok(Ok(file @ 3..)) = entry.file_name().to_str().map(str::parse::<RawFd>)
            && file != folder.as_raw_fd()
            && !kept.contains(&file)
        {
            // SAFETY: it takes no pointer, and the table of files is the child's own.
            unsafe { libc::close(file) };
        }
    }
}

fn check(status: c_long) -> Result<()> {
    if status < 0 {
        Err(last_error())
    } else {
        Ok(())
    }
}

fn last_error() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)
}
