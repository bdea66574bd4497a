//! Measuring an attempt's processes, and finding when they have passed a limit.
//!
//! No limit of the system fits. A cgroup needs privileges, and those of `setrlimit` are for each
//! process, count memory that is only reserved, and leave no sign that they were reached.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use tocsin_engine::{Command, Ending, JobName, Limits, Outcome, Usage, size_in_words};
use tokio::time::{sleep, timeout};

use crate::blocking::Share;
use crate::reaper::{self, Tally};
use crate::{platform, session};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The next look comes before a limit could be reached at these rates.
const BYTES_A_SECOND: f64 = (2_u64 << 30) as f64;
const BUSY_CORES: u32 = 16;

/// Walking the pages of a very large session takes seconds.
const SHARES_WITHIN: Duration = Duration::from_secs(10);

/// Each core keeps part of a count of pages to itself, so two readings of one peak may differ.
const COUNTING_ERROR: u64 = 2 << 20;

pub(super) struct Meter {
    tally: Arc<Tally>,
    limits: Limits,
    /// A child's peak starts at that of the memory which it leaves for its program, and that is ours.
    inherited_peak: Option<u64>,
}

/// A limit that an attempt has passed.
#[derive(Clone, Copy)]
pub(super) enum Excess {
    Memory(u64),
    CpuTime(Duration),
}

/// Fails if a limit cannot be kept here.
pub(super) fn check(action: &Command) -> Result<(), String> {
    let limits_memory = (action.limits.as_ref()).is_some_and(|it| it.memory.is_some());
    if limits_memory && !platform::can_list() {
        return Err("cannot set `limits.memory`: it takes Linux, with `/proc` mounted".into());
    }
    Ok(())
}

impl Meter {
    /// Call it once the command's program is loaded.
    pub(super) fn new(action: &Command, tally: Arc<Tally>) -> Self {
        Self {
            tally,
            limits: action.limits.as_deref().copied().unwrap_or_default(),
            inherited_peak: platform::own_peak_memory(),
        }
    }

    /// Waits until the attempt has passed a limit.
    pub(super) async fn excess(&self, job: &JobName) -> Excess {
        let Limits {
            memory, cpu_time, ..
        } = self.limits;
        if (memory.is_none() && cpu_time.is_none()) || !platform::can_list() {
            return pending().await;
        }
        let (began, mut pause, mut was_over) = (Instant::now(), SHORTEST_PAUSE, false);
        loop {
            sleep(std::mem::replace(&mut pause, LONGEST_PAUSE)).await;
            let recent = Instant::now().checked_sub(SHORTEST_PAUSE).unwrap_or(began);
            let members = session::members(self.tally.session(), recent.max(began));
            let members = Vec::from_iter(members.iter().map(|it| it.pid));
            let mut found = None;
            if let Some(limit) = cpu_time {
                let collected = self.tally.spent().cpu_time;
                let living = members.iter().filter_map(|&it| platform::cpu_time(it));
                let used = collected + living.sum::<Duration>();
                found = (used > limit).then_some(Excess::CpuTime(limit));
                pause = pause.min(limit.saturating_sub(used) / BUSY_CORES);
            }
            if let Some(limit) = memory {
                let each = |&pid: &Pid| Some((pid, platform::held_memory(pid)?));
                let each = Vec::from_iter(members.iter().filter_map(each));
                if each.iter().any(|it| it.1 > limit) {
                    return Excess::Memory(limit);
                }
                let mut held = each.iter().map(|it| it.1).sum();
                if held > limit {
                    held = shared_out(job, each).await.unwrap_or(held);
                }
                found = (held > limit).then_some(Excess::Memory(limit)).or(found);
                let left = limit.saturating_sub(held) as f64 / BYTES_A_SECOND;
                pause = pause.min(Duration::from_secs_f64(left));
            }
            // One look may count twice a child that is just being started, or collected.
            match found {
                Some(excess) if was_over => return excess,
                _ => was_over = found.is_some(),
            }
            pause = pause.max(SHORTEST_PAUSE);
        }
    }

    /// Adds what the attempt has used, now that its processes are gone.
    pub(super) fn record(&self, ending: &mut Ending) {
        reaper::collect();
        let spent = self.tally.spent();
        // No process has been collected if the command has outlived KILL.
        ending.usage = (spent.peak_memory > 0).then(|| Usage {
            cpu_ms: spent.cpu_time.as_millis().try_into().unwrap_or(u64::MAX),
            peak_memory: spent.peak_memory,
            is_upper_bound: (self.inherited_peak)
                .is_none_or(|own| spent.peak_memory <= own + own / 16 + COUNTING_ERROR),
        });
        // The system's own limit may have been the quicker.
        let by_system = 128 + libc::SIGXCPU;
        if let Some(limit) = self.limits.cpu_time.filter(|&it| spent.cpu_time > it)
            && ending.outcome == Outcome::Failed
            && (ending.exit_code == Some(by_system)
                || ending.error == super::by_signal(libc::SIGXCPU).error)
        {
            ending.error = Excess::CpuTime(limit).ending().error;
        }
    }
}

/// What the processes hold together, if each page that they share counts once.
async fn shared_out(job: &JobName, each: Vec<(Pid, u64)>) -> Option<u64> {
    let share = |(pid, held)| match platform::share_of_memory(pid) {
        Some(share) => share,
        None => platform::living(pid).map_or(0, |_| held),
    };
    let sum = Share::of("limits", job).run(move || each.into_iter().map(share).sum());
    timeout(SHARES_WITHIN, sum).await.ok()?.ok()
}

impl Excess {
    pub(super) fn ending(self) -> Ending {
        let (key, limit) = match self {
            Self::Memory(bytes) => ("memory", size_in_words(bytes)),
            Self::CpuTime(time) => ("cpu_time", humantime::format_duration(time).to_string()),
        };
        let cause = format!("it used more than its `limits.{key}` of {limit}");
        Ending::because(Outcome::Failed, cause)
    }

    /// The time between TERM and KILL. Memory would go on growing meanwhile.
    pub(super) fn grace(self, usual: Duration) -> Duration {
        match self {
            Self::Memory(_) => Duration::ZERO,
            Self::CpuTime(_) => usual,
        }
    }
}
