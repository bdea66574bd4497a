//! The one place that waits for children.
//!
//! Orphans must be collected too, or they stay as zombies for as long as this process lives. A
//! second waiter would then steal exit codes, so every child is started and collected here.

mod wait;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustix::process::Pid;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use self::wait::Ended;
pub(crate) use self::wait::Spent;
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
    unclaimed: VecDeque<(u64, Ended)>,
    /// By session.
    tallies: HashMap<Pid, Arc<Mutex<Spent>>>,
    count: u64,
}

/// Adds up what the collected processes of a session have used, orphans included.
pub(crate) struct Tally {
    session: Pid,
    spent: Arc<Mutex<Spent>>,
}

impl Tally {
    pub(crate) fn session(&self) -> Pid {
        self.session
    }

    pub(crate) fn spent(&self) -> Spent {
        *self.spent.lock()
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        let tallies = &mut CHILDREN.lock().tallies;
        // A later session may have the same id.
        if (tallies.get(&self.session)).is_some_and(|it| Arc::ptr_eq(it, &self.spent)) {
            tallies.remove(&self.session);
        }
    }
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
    start_session(spawn).map(|(tally, exit)| (tally.session, exit))
}

/// The same for the leader of a session, with a tally of what that uses.
pub(crate) fn start_session(
    spawn: impl FnOnce() -> io::Result<Pid>,
) -> io::Result<(Tally, oneshot::Receiver<Exit>)> {
    adopt_orphans()?;
    let before = CHILDREN.lock().count;
    let pid = spawn()?;
    let (sender, exit) = oneshot::channel();
    let mut children = CHILDREN.lock();
    // An earlier process may have had the same id.
    let since = (children.unclaimed.iter().rev()).take_while(|it| it.0 > before);
    let (mut spent, mut past_exit) = (Spent::default(), None);
    for (_, ended) in since.filter(|it| it.1.session == pid || it.1.pid == pid) {
        spent.add(ended.spent);
        past_exit = past_exit.or((ended.pid == pid).then_some(ended.exit));
    }
    match past_exit {
        Some(exit) => _ = sender.send(exit),
        None => _ = (children.waiters).insert(pid, (sender, blocking::keep_thread())),
    }
    let (session, spent) = (pid, Arc::new(Mutex::new(spent)));
    children.tallies.insert(session, spent.clone());
    Ok((Tally { session, spent }, exit))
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
        let Some(ended) = wait::next() else { return };
        children.ended(ended);
    }
}

impl Children {
    fn ended(&mut self, ended: Ended) {
        if let Some(spent) = self.tallies.get(&ended.session) {
            spent.lock().add(ended.spent);
        }
        if let Some((waiter, _)) = self.waiters.remove(&ended.pid) {
            // The attempt may already have been ended for another reason.
            let _ = waiter.send(ended.exit);
            return;
        }
        if self.unclaimed.len() == MOST_UNCLAIMED {
            self.unclaimed.pop_front();
        }
        self.count += 1;
        self.unclaimed.push_back((self.count, ended));
    }
}
