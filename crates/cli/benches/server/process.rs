//! Processes that cannot outlive the benchmark, and what they cost.

use std::fs;
use std::process::{Child, Command};
use std::time::Duration;

use crate::Result;

/// A command that the kernel kills when the thread that started it ends, by whatever means.
pub(crate) fn tethered(program: &str) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL", program]);
    command
}

/// A child that is killed with this value.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    /// Resident memory now, in MiB.
    pub(crate) fn resident(&self) -> Result<f64> {
        mebibytes(self.0.id(), "status", "VmRSS:")
    }

    /// The most resident memory so far, in MiB.
    pub(crate) fn peak(&self) -> Result<f64> {
        mebibytes(self.0.id(), "status", "VmHWM:")
    }

    /// The lines of its children's `smaps_rollup` that start with `prefix`, added up, in MiB.
    pub(crate) fn memory_of_children(&self, prefix: &str) -> Result<f64> {
        let of_child = |child| mebibytes(child, "smaps_rollup", prefix);
        self.children()?.into_iter().map(of_child).sum()
    }

    fn children(&self) -> Result<Vec<u32>> {
        let parent = format!("\nPPid:\t{}\n", self.0.id());
        let is_child = |id: &u32| {
            fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|it| it.contains(&parent))
        };
        let names = fs::read_dir("/proc")?.flatten().map(|it| it.file_name());
        let ids = names.filter_map(|name| name.to_str()?.parse().ok());
        Ok(ids.filter(is_child).collect())
    }

    /// What it and the children that have ended wrote to files and pipes, in MiB.
    pub(crate) fn written(&self) -> Result<f64> {
        // This file counts bytes, where the others count KiB.
        Ok(mebibytes(self.0.id(), "io", "wchar:")? / 1024.0)
    }

    /// What it and its living children have used.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let family = self.children()?.into_iter().chain([self.0.id()]);
        family.map(cpu_time).sum()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Watches all of `processes` at once, and gives each one's milliseconds of CPU a minute.
pub(crate) fn cpu_a_minute(processes: [&Process; 2], seconds: usize) -> Result<[f64; 2]> {
    let read = || -> Result<_> { Ok([processes[0].cpu_time()?, processes[1].cpu_time()?]) };
    // What follows a start is not idling, and Tokio's spare threads end after ten seconds.
    std::thread::sleep(Duration::from_secs(12));
    let before = read()?;
    std::thread::sleep(Duration::from_secs(seconds as u64));
    let after = read()?;
    Ok([0, 1].map(|n| (after[n] - before[n]).as_secs_f64() * 60_000.0 / seconds as f64))
}

fn mebibytes(id: u32, file: &str, prefix: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{id}/{file}"))?;
    let sizes = (text.lines().filter(|line| line.starts_with(prefix)))
        .filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok());
    let total = sizes.reduce(|total, size| total + size);
    Ok(total.ok_or("a process has ended")? / 1024.0)
}

#[expect(
    unsafe_code,
    reason = "/proc counts in 10 ms, or forgets threads that have ended"
)]
fn cpu_time(id: u32) -> Result<Duration> {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: each call writes only to the local that it is given.
    let failed = unsafe {
        libc::clock_getcpuclockid(id.try_into()?, &raw mut clock) != 0
            || libc::clock_gettime(clock, &raw mut time) != 0
    };
    if failed {
        return Err(format!("process {id} has no clock").into());
    }
    Ok(Duration::new(
        time.tv_sec.try_into()?,
        time.tv_nsec.try_into()?,
    ))
}
