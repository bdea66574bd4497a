//! What only Linux can do, and what other systems do without it.
//!
//! All other code in the workspace keeps to calls that macOS has too. Tests compile both halves.

#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod resources;
#[cfg(target_os = "linux")]
mod spawn;

pub(crate) mod writers;

#[cfg(not(target_os = "linux"))]
pub use self::elsewhere::*;
#[cfg(target_os = "linux")]
pub use self::linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};

    pub(crate) use super::processes::{can_list, has_variable, living, sessions, sessions_marked};
    pub(crate) use super::resources::{
        cpu_time, held_memory, own_peak_memory, set_session_nice, share_of_memory,
    };
    pub(crate) use super::spawn::spawn_leader;

    /// The clock that is never set, and counts a suspend.
    pub(crate) const UPTIME_CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;

    /// Gives the system back the freed memory that the allocator would keep.
    pub fn release_memory() {
        #[cfg(target_env = "gnu")]
        {
            #[expect(unsafe_code, reason = "glibc's own declaration; it takes no pointer")]
            unsafe extern "C" {
                safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
            }
            malloc_trim(0);
        }
    }

    /// Names this boot of this machine.
    pub fn boot_id() -> Option<String> {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
    }

    /// Makes this process the parent of every orphan below it.
    pub(crate) fn become_subreaper() -> io::Result<()> {
        Ok(set_child_subreaper(Some(getpid()))?)
    }

    /// The program that is running, even after an upgrade has replaced its file.
    pub(crate) fn own_program() -> io::Result<PathBuf> {
        let running = Path::new("/proc/self/exe");
        if running.exists() {
            return Ok(running.into());
        }
        let name = std::env::args_os().next().unwrap_or_default();
        which::which(name).map_err(io::Error::other)
    }

    /// Keeps other processes of this user from reading this one's memory. It then leaves no core dump.
    pub fn hide_memory() -> io::Result<()> {
        Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
    }

    /// Sets the name that `top` shows.
    pub(crate) fn set_process_name(name: &str) {
        let _ = fs::write("/proc/self/comm", name);
    }
}

#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", allow(unreachable_pub))]
mod elsewhere {
    use std::collections::HashMap;
    use std::io;
    use std::path::PathBuf;
    use std::process::Command;

    use rustix::process::Pid;

    use crate::account::Account;
    use crate::launch::Launch;
    use crate::session::Member;
    use crate::spawn::Streams;

    /// On macOS, this one counts a suspend.
    pub(crate) const UPTIME_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

    /// Leaves it to the allocator to give freed memory back to the system.
    pub fn release_memory() {}

    /// Names no boot.
    pub fn boot_id() -> Option<String> {
        None
    }

    pub(crate) fn has_variable(_pid: Pid, _variable: &str) -> bool {
        false
    }

    pub(crate) fn become_subreaper() -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn own_program() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub(crate) fn set_process_name(_name: &str) {}

    /// Leaves it to the system who may read this process's memory.
    pub fn hide_memory() -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn sessions_marked(_variable: &str, _output: Option<u64>) -> Vec<Pid> {
        Vec::new()
    }

    pub(crate) fn sessions() -> Option<HashMap<Pid, Vec<Pid>>> {
        None
    }

    pub(crate) fn living(_pid: Pid) -> Option<Member> {
        None
    }

    pub(crate) fn can_list() -> bool {
        false
    }

    pub(crate) fn cpu_time(_pid: Pid) -> Option<std::time::Duration> {
        None
    }

    pub(crate) fn held_memory(_pid: Pid) -> Option<u64> {
        None
    }

    pub(crate) fn share_of_memory(_pid: Pid) -> Option<u64> {
        None
    }

    pub(crate) fn own_peak_memory() -> Option<u64> {
        None
    }

    pub(crate) fn set_session_nice(_level: &str) {}

    /// Leaves the start to the standard library.
    pub(crate) fn spawn_leader(
        _command: &Command,
        _streams: &Streams,
        _account: Option<&Account>,
        _launch: &Launch,
    ) -> Option<io::Result<Pid>> {
        None
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::process::getpid;

    use super::{elsewhere, linux};

    /// Both halves must have the same type for each item, or they would not fit in one array.
    #[test]
    fn either_half_can_stand_in_for_the_other() {
        for program in [linux::own_program, elsewhere::own_program] {
            let found = program().unwrap().canonicalize().unwrap();
            assert_eq!(found, std::env::current_exe().unwrap());
        }
        for living in [linux::living, elsewhere::living] {
            for sessions in [linux::sessions, elsewhere::sessions] {
                let known = living(getpid()).zip(sessions());
                assert!(known.is_none_or(|(own, all)| all[&own.session].contains(&own.pid)));
            }
        }
        for spawn in [linux::spawn_leader, elsewhere::spawn_leader] {
            let streams = crate::spawn::Streams::new(None, None).unwrap();
            let started = spawn(
                &std::process::Command::new("/no/such/program"),
                &streams,
                None,
                &Default::default(),
            );
            assert!(
                started.is_none_or(|it| it.unwrap_err().kind() == std::io::ErrorKind::NotFound)
            );
        }
        for marked in [linux::sessions_marked, elsewhere::sessions_marked] {
            assert_eq!(marked("NO_PROCESS=has this", None), []);
        }
        for has in [linux::has_variable, elsewhere::has_variable] {
            assert!(!has(getpid(), "NO_PROCESS=has this"));
        }
        for can_list in [linux::can_list, elsewhere::can_list] {
            for cpu_time in [linux::cpu_time, elsewhere::cpu_time] {
                assert!(cpu_time(getpid()).is_none_or(|it| it.as_secs() < 86_400));
            }
            assert!(!can_list() || linux::sessions().is_some());
        }
        let own = [linux::own_peak_memory, elsewhere::own_peak_memory].map(|peak| peak());
        let held = [linux::held_memory, elsewhere::held_memory].map(|it| it(getpid()));
        let share = [linux::share_of_memory, elsewhere::share_of_memory].map(|it| it(getpid()));
        for [known, unknown] in [own, held, share] {
            assert!(known > Some(0) && unknown.is_none());
        }
        let [_, set_nice] = [linux::set_session_nice, elsewhere::set_session_nice];
        set_nice("0");
        for boot in [linux::boot_id, elsewhere::boot_id] {
            assert!(boot().is_none_or(|id| !id.is_empty()));
        }
        for release in [linux::release_memory, elsewhere::release_memory] {
            release();
        }
        // Linux's would change the whole test process.
        let [_, become_subreaper] = [linux::become_subreaper, elsewhere::become_subreaper];
        become_subreaper().unwrap();
        let [_, hide_memory] = [linux::hide_memory, elsewhere::hide_memory];
        hide_memory().unwrap();
        let [_, set_name] = [linux::set_process_name, elsewhere::set_process_name];
        set_name("unchanged");
    }

    #[test]
    fn either_clock_goes_forward() {
        for clock in [linux::UPTIME_CLOCK, elsewhere::UPTIME_CLOCK] {
            let before = crate::permit::read_clock(clock);
            let pause = std::time::Duration::from_millis(2);
            std::thread::sleep(pause);
            assert!(crate::permit::read_clock(clock) >= before + pause);
        }
    }
}
