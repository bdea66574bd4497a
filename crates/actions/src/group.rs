//! A command and everything that it starts.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::reaper::{self, Exit};
use crate::watchdog::{Watch, Watchdog};

/// Lets a helper such as `tee` finish writing after the command itself has exited.
const STRAGGLER_GRACE: Duration = Duration::from_millis(250);

/// A process in uninterruptible sleep outlives KILL, and must not hold the job for ever.
pub(crate) const AFTER_KILL: Duration = Duration::from_secs(5);

/// A process group that is led by one command.
pub(crate) struct ProcessGroup {
    id: Pid,
    /// Unset once the leader has exited.
    leader: Option<oneshot::Receiver<Exit>>,
    ended: bool,
    _watch: Option<Watch>,
}

impl ProcessGroup {
    /// `output` is the inode of the command's output pipe, by which a watchdog can recognise it.
    pub(crate) fn spawn(
        command: &mut Command,
        watchdog: Option<&Watchdog>,
        output: Option<u64>,
    ) -> io::Result<Self> {
        let watch = watchdog.map(|watchdog| watchdog.watch(command, output));
        let in_time = || watch.as_ref().map_or(Ok(()), Watch::require_time_left);
        let (id, exit) = reaper::spawn_after(command.process_group(0), in_time)?;
        if let Some(watch) = &watch {
            watch.running(id);
        }
        Ok(Self {
            id,
            leader: Some(exit),
            ended: false,
            _watch: watch,
        })
    }

    pub(crate) async fn leader_exit(&mut self) -> Exit {
        if let Some(leader) = &mut self.leader
            && let Ok(exit) = leader.await
        {
            self.leader = None;
            return exit;
        }
        std::future::pending().await
    }

    /// Ends whatever is left: TERM, then KILL after `grace` or once `forced` is ready.
    pub(crate) async fn end(mut self, grace: Duration, forced: impl Future<Output = ()>) {
        self.empty(grace, forced).await;
        self.ended = true;
    }

    async fn empty(&self, grace: Duration, forced: impl Future<Output = ()>) {
        if self.leader.is_none() && timeout(STRAGGLER_GRACE, self.emptied()).await.is_ok() {
            return;
        }
        self.signal(Signal::TERM);
        // A stopped process sees TERM only once it runs again.
        self.signal(Signal::CONT);
        tokio::select! {
            biased;
            () = self.emptied() => return,
            () = sleep(grace) => {}
            () = forced => {}
        }
        self.signal(Signal::KILL);
        if timeout(AFTER_KILL, self.emptied()).await.is_err() {
            tracing::warn!(
                group = self.id.as_raw_pid(),
                "a process group has outlived KILL"
            );
        }
    }

    fn signal(&self, signal: Signal) {
        // The group may have emptied just now.
        let _ = kill_process_group(self.id, signal);
    }

    /// The kernel announces only our own children, so a group has to be polled.
    async fn emptied(&self) {
        let mut pause = Duration::from_millis(1);
        while test_kill_process_group(self.id).is_ok() {
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    }
}

impl Drop for ProcessGroup {
    /// An attempt whose task is dropped leaves nothing running.
    fn drop(&mut self) {
        if !self.ended {
            self.signal(Signal::KILL);
        }
    }
}
