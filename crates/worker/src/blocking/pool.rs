//! The threads themselves: when one is started, woken and ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

use super::Share;
use super::queue::{Queue, SLOW_AFTER, Work};

/// A spare thread ends after this long without work.
const IDLE_FOR: Duration = Duration::from_secs(30);

/// What follows a start waits at most this long for the starts that are still due.
const STARTS_GO_FIRST: Duration = Duration::from_millis(200);

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Mutex::new(Pool {
        queue: Queue::new(cores),
        idle: 0,
        watching: 0,
        is_called: false,
    })
});
static CALL: Condvar = Condvar::new();
static EMPTIED: Notify = Notify::const_new();

thread_local! {
    static THREAD: Arc<()> = Arc::default();
}

/// Without a thread now, the work stays in the queue for the next one.
pub(super) fn detach(share: Share, work: Work) {
    let mut pool = POOL.lock();
    pool.queue.push(share, work);
    let _ = pool.call_thread();
}

pub(super) fn submit(share: Share, work: Work) -> Result<Queued, String> {
    let mut pool = POOL.lock();
    let queued = Queued(share, pool.queue.push(share, work));
    let failure = pool.call_thread().err();
    let failure = failure.filter(|_| pool.queue.working(Instant::now()).0 == 0);
    drop(pool);
    match failure {
        Some(error) => Err(format!("cannot start a thread: {error}")),
        None => Ok(queued),
    }
}

/// Takes work out of the queue when it is dropped.
pub(super) struct Queued(Share, u64);

impl Drop for Queued {
    fn drop(&mut self) {
        // What the work owns is dropped without the lock.
        let work = POOL.lock().queue.withdraw(self.0, self.1);
        drop(work);
    }
}

/// Keeps the calling thread from ending as a spare, for as long as the result is kept.
pub(crate) fn keep_thread() -> Arc<()> {
    THREAD.with(Arc::clone)
}

/// Waits a moment while other work waits for a core.
pub(crate) async fn give_way() {
    let emptied = pin!(EMPTIED.notified());
    if POOL.lock().queue.has_ready() {
        let _ = tokio::time::timeout(STARTS_GO_FIRST, emptied).await;
    }
}

struct Pool {
    queue: Queue,
    idle: usize,
    /// The idle threads that will soon look whether the working ones have become slow.
    watching: usize,
    /// A thread is on its way to the queue.
    is_called: bool,
}

impl Pool {
    /// Sees to it that a thread takes the next work, or watches for the moment when it may.
    fn call_thread(&mut self) -> std::io::Result<()> {
        if self.is_called
            || !self.queue.has_ready()
            || (self.watching > 0 && !self.queue.has_room(Instant::now()))
        {
            return Ok(());
        }
        if !CALL.notify_one() {
            let thread = std::thread::Builder::new().name("blocking".into());
            thread.spawn(serve)?;
        }
        self.is_called = true;
        Ok(())
    }
}

fn serve() {
    let mut pool = POOL.lock();
    pool.is_called = false;
    loop {
        if let Some((share, number, work)) = pool.queue.take(Instant::now()) {
            // If no thread can be had, this one comes back for the rest.
            let _ = pool.call_thread();
            let is_last = !pool.queue.has_ready();
            MutexGuard::unlocked(&mut pool, || {
                if is_last {
                    EMPTIED.notify_waiters();
                }
                drop(catch_unwind(AssertUnwindSafe(work)));
            });
            pool.queue.done(share, number);
            continue;
        }
        let watches = pool.queue.has_ready() && pool.watching == 0;
        let patience = if watches { SLOW_AFTER / 2 } else { IDLE_FOR };
        pool.idle += 1;
        pool.watching += usize::from(watches);
        let was_called = !CALL.wait_for(&mut pool, patience).timed_out();
        pool.idle -= 1;
        pool.watching -= usize::from(watches);
        pool.is_called &= !was_called;
        let is_spare = !was_called && !pool.queue.has_ready() && pool.idle > pool.queue.cores;
        if is_spare && THREAD.with(Arc::strong_count) == 1 {
            return;
        }
    }
}
