//! Threads for work that may hang: starting a command, reading a file, looking up a name.
//!
//! They are not Tokio's, whose pool the store's reads need and whose shutdown would wait for them.
//! One for each core works at a time. A thread that is slow to come back no longer counts.

mod queue;

use std::hash::{BuildHasher, Hash, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot};

pub(crate) use self::queue::MOST_THREADS;
use self::queue::{Queue, SLOW_AFTER, Work};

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

/// Whose work it is. Shares take turns, and each has at most [`MOST_THREADS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Share(u64);

impl Share {
    pub(crate) fn of(kind: &str, name: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one((kind, name)))
    }

    pub(crate) fn of_job(assignment: &tocsin_engine::Assignment) -> Self {
        Self::of("job", &assignment.id.run.job)
    }

    /// Does `work` on a thread. If the future is dropped before the work begins, it never does.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, String> {
        let (reply, answer) = oneshot::channel();
        let _queued = Queued(self, self.submit(Box::new(|| drop(reply.send(work()))))?);
        answer.await.map_err(|_| "its thread ended abruptly".into())
    }

    /// Does `work` on a thread, with nobody waiting for it.
    pub(crate) fn detach(self, work: impl FnOnce() + Send + 'static) {
        // Without a thread now, it stays in the queue for the next one.
        let mut pool = POOL.lock();
        pool.queue.push(self, Box::new(work));
        let _ = pool.call_thread();
    }

    fn submit(self, work: Work) -> Result<u64, String> {
        let mut pool = POOL.lock();
        let number = pool.queue.push(self, work);
        match pool.call_thread() {
            Err(error) if pool.queue.working(Instant::now()).0 == 0 => {
                drop(pool);
                drop(Queued(self, number));
                Err(format!("cannot start a thread: {error}"))
            }
            _ => Ok(number),
        }
    }
}

/// Takes work out of the queue when it is dropped.
struct Queued(Share, u64);

impl Drop for Queued {
    fn drop(&mut self) {
        // What the work owns is dropped without the lock.
        let work = POOL.lock().queue.withdraw(self.0, self.1);
        drop(work);
    }
}

/// A value whose drop may hang, and is therefore left to a thread.
pub(crate) struct DroppedElsewhere<T: Send + 'static>(Share, Option<T>);

impl<T: Send + 'static> DroppedElsewhere<T> {
    pub(crate) fn new(share: Share, value: T) -> Self {
        Self(share, Some(value))
    }

    /// Gives the value to `work`, on a thread.
    pub(crate) async fn consume<R: Send + 'static>(
        mut self,
        work: impl FnOnce(T) -> R + Send + 'static,
    ) -> Result<R, String> {
        let share = self.0;
        // All of `self` moves, so work that is withdrawn still drops the value on a thread.
        let done = share.run(move || self.take().map(work)).await?;
        done.ok_or_else(|| "it has been used".into())
    }

    fn take(&mut self) -> Option<T> {
        self.1.take()
    }
}

impl<T: Send + 'static> Drop for DroppedElsewhere<T> {
    fn drop(&mut self) {
        if let Some(value) = self.take() {
            self.0.detach(|| drop(value));
        }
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
