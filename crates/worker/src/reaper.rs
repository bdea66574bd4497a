//! The one place that waits for children.
//!
//! Orphans must be collected too, or they stay as zombies for as long as this process lives. A
//! second waiter would then steal exit codes, so every child is started and collected here.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustix::process::{Pid, WaitOptions, wait};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::blocking;

/// How a process ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
}

/// Far more than can end between a child's end and the return of the call that started it.
const MOST_UNCLAIMED: usize = 16_384;

/// No start holds the lock, since one may hang. So a child may be collected before it is known.
#[derive(Default)]
struct Children {
    /// Each keeps the thread that started it, whose end a child can ask to be killed at.
    waiters: HashMap<Pid, (oneshot::Sender<Exit>, Arc<()>)>,
    /// The latest that nobody waited for, each with its number.
    unclaimed: VecDeque<(u64, Pid, Exit)>,
    count: u64,
}

static CHILDREN: LazyLock<Mutex<Children>> = LazyLock::new(Mutex::default);

static COLLECTOR: LazyLock<io::Result<()>> = LazyLock::new(start_collector);

/// Starts collecting every child of this process, and on Linux every orphan below it.
///
/// The first command does this by itself. Process 1 calls it at once, since it is handed orphans
/// that it never started. Nothing else in the process may wait for a child afterwards.
pub fn adopt_orphans() -> io::Result<()> {
    COLLECTOR
        .as_ref()
        .copied()
        .map_err(|error| io::Error::new(error.kind(), error.to_string()))
}

/// Starts a child through `spawn`, which must not wait for it, and gives the means to do so.
pub(crate) fn start(
    spawn: impl FnOnce() -> io::Result<Pid>,
) -> io::Result<(Pid, oneshot::Receiver<Exit>)> {
    adopt_orphans()?;
    let before = CHILDREN.lock().count;
    let pid = spawn()?;
    let (sender, exit) = oneshot::channel();
    let mut children = CHILDREN.lock();
    // An earlier process may have had the same id.
    let mut since = (children.unclaimed.iter().rev()).take_while(|it| it.0 > before);
    match since.find(|it| it.1 == pid) {
        Some(&(.., exit)) => _ = sender.send(exit),
        None => _ = (children.waiters).insert(pid, (sender, blocking::keep_thread())),
    }
    Ok((pid, exit))
}

fn start_collector() -> io::Result<()> {
    crate::platform::become_subreaper()?;
    // A runtime of its own, because it must outlive whichever one first starts a command.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let mut child_changed = {
        let _context = runtime.enter();
        signal(SignalKind::child())?
    };
    std::thread::Builder::new()
        .name("reaper".into())
        .spawn(move || {
            runtime.block_on(async {
                collect();
                while child_changed.recv().await.is_some() {
                    collect();
                }
            });
        })?;
    Ok(())
}

/// Collects the children that have ended, and tells whoever waits for them.
pub(crate) fn collect() {
    loop {
        // Held from the wait to the telling, so that a second caller misses no end.
        let mut children = CHILDREN.lock();
        let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) else {
            return;
        };
        let signal = status.terminating_signal().map(Exit::Signal);
        if let Some(exit) = status.exit_status().map(Exit::Code).or(signal) {
            children.ended(pid, exit);
        }
    }
}

impl Children {
    fn ended(&mut self, pid: Pid, exit: Exit) {
        if let Some((waiter, _)) = self.waiters.remove(&pid) {
            // The attempt may already have been ended for another reason.
            let _ = waiter.send(exit);
            return;
        }
        if self.unclaimed.len() == MOST_UNCLAIMED {
            self.unclaimed.pop_front();
        }
        self.count += 1;
        self.unclaimed.push_back((self.count, pid, exit));
    }
}
