//! Collecting one child, with what it has used.

#![expect(
    unsafe_code,
    reason = "rustix has no `wait4`, and its `waitid` does not name the child"
)]

use std::time::Duration;

use rustix::process::Pid;

use super::Exit;

/// The unit of `ru_maxrss`.
const PEAK_UNIT: u64 = if cfg!(target_vendor = "apple") {
    1
} else {
    1024
};

/// What processes that have ended, and the children that they collected, have used.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spent {
    pub(crate) cpu_time: Duration,
    /// Of the largest, in bytes. That of a child of ours starts at our own.
    pub(crate) peak_memory: u64,
}

impl Spent {
    pub(super) fn add(&mut self, other: Self) {
        self.cpu_time += other.cpu_time;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
    }
}

/// A child that has been collected.
#[derive(Clone, Copy)]
pub(super) struct Ended {
    pub(super) pid: Pid,
    /// Its own id, where the system does not tell.
    pub(super) session: Pid,
    pub(super) exit: Exit,
    pub(super) spent: Spent,
}

/// Collects a child that has ended, if there is one.
pub(super) fn next() -> Option<Ended> {
    // SAFETY: all zeros is a value of both structures, and each pointer is to a live value.
    let (pid, session, status, usage) = unsafe {
        let (mut found, mut usage): (libc::siginfo_t, libc::rusage) = std::mem::zeroed();
        // It stays for the moment, since its session goes with it.
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        libc::waitid(libc::P_ALL, 0, &raw mut found, options);
        let (pid, mut status) = (Pid::from_raw(found.si_pid())?, 0);
        let id = pid.as_raw_pid();
        let session = Pid::from_raw(libc::getsid(id).max(0));
        if libc::wait4(id, &raw mut status, libc::WNOHANG, &raw mut usage) != id {
            return None;
        }
        (pid, session, status, usage)
    };
    // A child that has asked to be traced also reports its stops.
    if libc::WIFSTOPPED(status) {
        return next();
    }
    let length = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec.try_into().unwrap_or(0))
            + Duration::from_micros(time.tv_usec.try_into().unwrap_or(0))
    };
    Some(Ended {
        pid,
        session: session.unwrap_or(pid),
        exit: match libc::WIFEXITED(status) {
            true => Exit::Code(libc::WEXITSTATUS(status)),
            false => Exit::Signal(libc::WTERMSIG(status)),
        },
        spent: Spent {
            cpu_time: length(usage.ru_utime) + length(usage.ru_stime),
            peak_memory: u64::try_from(usage.ru_maxrss).unwrap_or(0) * PEAK_UNIT,
        },
    })
}
