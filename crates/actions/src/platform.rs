//! What only Linux can do, and what other systems do without it.
//!
//! All other code in the workspace keeps to calls that macOS has too. Tests compile both halves.

#[cfg(not(target_os = "linux"))]
pub use self::elsewhere::*;
#[cfg(target_os = "linux")]
pub use self::linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashSet;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use rustix::process::{Pid, getpid, set_child_subreaper};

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

    /// Sets the name that `top` shows.
    pub(crate) fn set_process_name(name: &str) {
        let _ = fs::write("/proc/self/comm", name);
    }

    /// The groups of the processes that have `variable` (`NAME=value`), or write to the pipe `output`.
    pub(crate) fn groups_marked(variable: &str, output: Option<u64>) -> Vec<Pid> {
        let pipe = output.map(|inode| PathBuf::from(format!("pipe:[{inode}]")));
        let marked = |folder: &Path| {
            let environment = fs::read(folder.join("environ")).unwrap_or_default();
            environment
                .split(|&byte| byte == 0)
                .any(|entry| entry == variable.as_bytes())
                || fs::read_link(folder.join("fd/1"))
                    .is_ok_and(|target| Some(&target) == pipe.as_ref())
        };
        let processes = processes().into_iter().flatten();
        processes
            .filter(|folder| marked(folder))
            .filter_map(|folder| living_group(&folder))
            .collect()
    }

    /// The groups that have a member other than a zombie; `None` if that cannot be known.
    pub(crate) fn living_groups() -> Option<HashSet<Pid>> {
        Some(
            processes()?
                .filter_map(|folder| living_group(&folder))
                .collect(),
        )
    }

    /// Each process's folder; `None` if `/proc` is missing, or has another namespace's numbers.
    fn processes() -> Option<impl Iterator<Item = PathBuf>> {
        let own: i32 = fs::read_link("/proc/self").ok()?.to_str()?.parse().ok()?;
        let entries = fs::read_dir("/proc")
            .ok()
            .filter(|_| own == getpid().as_raw_pid())?;
        let numbered = |entry: &fs::DirEntry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .iter()
                .all(u8::is_ascii_digit)
        };
        Some(entries.flatten().filter(numbered).map(|entry| entry.path()))
    }

    fn living_group(folder: &Path) -> Option<Pid> {
        let stat = fs::read(folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // After the name, which may hold anything, come the state, the parent and the group.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        fields.next().filter(|&state| state != "Z")?;
        Pid::from_raw(fields.nth(1)?.parse().ok().filter(|&group| group > 1)?)
    }
}

#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", allow(unreachable_pub))]
mod elsewhere {
    use std::collections::HashSet;
    use std::io;
    use std::path::PathBuf;

    use rustix::process::Pid;

    /// On macOS, this one counts a suspend.
    pub(crate) const UPTIME_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

    /// Leaves it to the allocator to give freed memory back to the system.
    pub fn release_memory() {}

    pub(crate) fn become_subreaper() -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn own_program() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub(crate) fn set_process_name(_name: &str) {}

    pub(crate) fn groups_marked(_variable: &str, _output: Option<u64>) -> Vec<Pid> {
        Vec::new()
    }

    pub(crate) fn living_groups() -> Option<HashSet<Pid>> {
        None
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::process::getpgrp;

    use super::{elsewhere, linux};

    /// Both halves must have the same type for each item, or they would not fit in one array.
    #[test]
    fn either_half_can_stand_in_for_the_other() {
        for program in [linux::own_program, elsewhere::own_program] {
            let found = program().unwrap().canonicalize().unwrap();
            assert_eq!(found, std::env::current_exe().unwrap());
        }
        for living in [linux::living_groups, elsewhere::living_groups] {
            let own = getpgrp();
            assert!(living().is_none_or(|groups| own.is_init() || groups.contains(&own)));
        }
        for marked in [linux::groups_marked, elsewhere::groups_marked] {
            assert_eq!(marked("NO_PROCESS=has this", None), []);
        }
        for release in [linux::release_memory, elsewhere::release_memory] {
            release();
        }
        // Linux's would change the whole test process.
        let [_, become_subreaper] = [linux::become_subreaper, elsewhere::become_subreaper];
        become_subreaper().unwrap();
        let [_, set_name] = [linux::set_process_name, elsewhere::set_process_name];
        set_name("unchanged");
    }

    #[test]
    fn either_clock_goes_forward() {
        for clock in [linux::UPTIME_CLOCK, elsewhere::UPTIME_CLOCK] {
            let before = crate::tenure::read_clock(clock);
            let pause = std::time::Duration::from_millis(2);
            std::thread::sleep(pause);
            assert!(crate::tenure::read_clock(clock) >= before + pause);
        }
    }
}
