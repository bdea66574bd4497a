//! What only Linux can do, and what other systems do without it.

#[cfg(not(target_os = "linux"))]
pub(crate) use self::elsewhere::*;
#[cfg(target_os = "linux")]
pub(crate) use self::linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashSet;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use rustix::process::{Pid, getpid, set_child_subreaper};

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

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::collections::HashSet;
    use std::io;
    use std::path::PathBuf;

    use rustix::process::Pid;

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
