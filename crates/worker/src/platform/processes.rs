//! What `/proc` says of the machine's processes.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, getpid};

use crate::session::Member;

/// Bounds the work on a machine where processes come and go without pause.
const MOST_LISTINGS: usize = 8;

/// The processes of each session, zombies included; `None` if that cannot be known.
pub(crate) fn sessions() -> Option<HashMap<Pid, Vec<Pid>>> {
    let (mut sessions, mut seen) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    for _ in 0..MOST_LISTINGS {
        let mut is_whole = true;
        for pid in all()?.filter(|&pid| seen.insert(pid)) {
            #[expect(
                unsafe_code,
                reason = "rustix cannot express session 0, which is the kernel's"
            )]
            // SAFETY: it takes no pointer.
            match unsafe { libc::getsid(pid.as_raw_pid()) } {
                // It has just ended, and may have left a child that the listing lacks.
                ..0 => is_whole = false,
                session => {
                    if let Some(session) = Pid::from_raw(session) {
                        sessions.entry(session).or_default().push(pid);
                    }
                }
            }
        }
        if is_whole {
            break;
        }
    }
    Some(sessions)
}

/// The process `pid`, unless it has ended.
pub(crate) fn living(pid: Pid) -> Option<Member> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name may hold anything. The third field of proc_pid_stat(5) follows it.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied();
    // To the system, group 1 means every process.
    let id = |number| Pid::from_raw(field(number)?.parse().ok().filter(|&id| id > 1)?);
    // A process whose first thread has ended looks like a zombie, while its others work on.
    let has_ended = matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1");
    (!has_ended).then_some(Member {
        pid,
        group: id(5)?,
        session: id(6)?,
        name: name.replace(char::is_control, "?"),
    })
}

/// The sessions, other than ours, of the processes that have `variable` (`NAME=value`) or write to
/// the pipe `output`.
pub(crate) fn sessions_marked(variable: &str, output: Option<u64>) -> Vec<Pid> {
    let pipe = output.map(|inode| PathBuf::from(format!("pipe:[{inode}]")));
    let is_marked = |pid: &Pid| {
        let folder = PathBuf::from(format!("/proc/{}", pid.as_raw_pid()));
        has_variable(*pid, variable)
            || fs::read_link(folder.join("fd/1")).is_ok_and(|target| Some(&target) == pipe.as_ref())
    };
    let own = living(getpid()).map(|own| own.session);
    let marked = all().into_iter().flatten().filter(is_marked);
    marked
        .filter_map(|pid| Some(living(pid)?.session))
        .filter(|&session| Some(session) != own)
        .collect()
}

/// Whether the process was started with `variable` (`NAME=value`).
pub(crate) fn has_variable(pid: Pid, variable: &str) -> bool {
    let environment = fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).unwrap_or_default();
    (environment.split(|&byte| byte == 0)).any(|entry| entry == variable.as_bytes())
}

/// Whether `/proc` describes the processes that we start.
pub(crate) fn can_list() -> bool {
    all().is_some()
}

/// Every process; `None` if `/proc` is missing, or has another namespace's numbers.
fn all() -> Option<impl Iterator<Item = Pid>> {
    let own: i32 = fs::read_link("/proc/self").ok()?.to_str()?.parse().ok()?;
    let entries = fs::read_dir("/proc")
        .ok()
        .filter(|_| own == getpid().as_raw_pid())?;
    let id = |entry: fs::DirEntry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
    Some(entries.flatten().filter_map(id))
}
