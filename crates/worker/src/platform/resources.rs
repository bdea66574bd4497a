//! What `/proc` says of a process's memory and CPU time.

use std::fs;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;

/// `USER_HZ` is 100 on every architecture that Rust has.
const TICK: Duration = Duration::from_millis(10);

/// The CPU time of a process, and of the children that it has collected.
pub(crate) fn cpu_time(pid: Pid) -> Option<Duration> {
    let stat = read(pid, "stat")?;
    // The third field of proc_pid_stat(5) follows the name, and the times are the 14th to the 17th.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
    let ticks: Option<u64> = times.map(|it| it.parse::<u64>().ok()).sum();
    Some(TICK.saturating_mul(ticks?.try_into().unwrap_or(u32::MAX)))
}

/// The bytes that a process holds and no file backs, with all of those that it shares.
pub(crate) fn held_memory(pid: Pid) -> Option<u64> {
    let names = ["RssAnon:", "RssShmem:", "VmSwap:"];
    sum(&read(pid, "status")?, &names).or_else(|| {
        // Once its first thread has ended, only the others show it.
        let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid())).ok()?;
        let mut files = threads.flatten().map(|it| it.path().join("status"));
        files.find_map(|it| sum(&String::from_utf8_lossy(&fs::read(it).ok()?), &names))
    })
}

/// The same, with each shared page divided among its holders. It walks the pages, and may block.
pub(crate) fn share_of_memory(pid: Pid) -> Option<u64> {
    let names = ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"];
    sum(&read(pid, "smaps_rollup")?, &names)
}

/// This process's peak resident memory. Unlike `getrusage`, it leaves out that of whatever started it.
pub(crate) fn own_peak_memory() -> Option<u64> {
    let status = fs::read("/proc/self/status").ok()?;
    sum(&String::from_utf8_lossy(&status), &["VmHWM:"])
}

/// Where Linux shares the CPU among sessions first, a nice value counts only inside its own. This
/// gives it to the session too, if that is allowed. It neither allocates nor locks.
pub(crate) fn set_session_nice(level: &str) {
    let flags = OFlags::WRONLY | OFlags::CLOEXEC;
    if let Ok(file) = rustix::fs::open(c"/proc/self/autogroup", flags, Mode::empty()) {
        let _ = rustix::io::write(file, level.as_bytes());
    }
}

fn read(pid: Pid, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The sum, in bytes, of lines such as `VmHWM:  12 kB`. `None` if one is missing.
fn sum(text: &str, names: &[&str]) -> Option<u64> {
    let bytes = |name: &&str| {
        let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
        Some(rest.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    };
    names.iter().map(bytes).sum()
}
