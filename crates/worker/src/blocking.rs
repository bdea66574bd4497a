//! Threads for work that may hang: starting a command, reading a file, looking up a name.
//!
//! They are not Tokio's, whose pool the store's reads need and whose shutdown would wait for them.
//! One for each core works at a time. A thread that is slow to come back no longer counts.

mod dropped;
mod pool;
mod queue;

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::oneshot;

pub(crate) use self::dropped::DroppedElsewhere;
pub(crate) use self::pool::{give_way, keep_thread};
pub(crate) use self::queue::MOST_THREADS;

/// Work that has not begun after this long is behind work of its own share that hangs.
pub(crate) const BEGINS_WITHIN: Duration = Duration::from_secs(10);

/// Whose work it is. Shares take turns, and each has at most [`MOST_THREADS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Share {
    owner: u64,
    /// Its job fell due with many others, which together get only every other turn.
    is_in_crowd: bool,
}

impl Share {
    pub(crate) fn of(kind: &str, name: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self {
            owner: HASHER.hash_one((kind, name)),
            is_in_crowd: false,
        }
    }

    pub(crate) fn of_job(assignment: &tocsin_engine::Assignment) -> Self {
        Self {
            is_in_crowd: assignment.is_in_crowd,
            ..Self::of("job", &assignment.id.run.job)
        }
    }

    /// Does `work` on a thread. If the future is dropped before the work begins, it never does.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, String> {
        let (reply, answer) = oneshot::channel();
        let _queued = pool::submit(self, Box::new(|| drop(reply.send(work()))))?;
        answer.await.map_err(|_| "its thread ended abruptly".into())
    }

    /// Does `work` on a thread, with nobody waiting for it.
    pub(crate) fn detach(self, work: impl FnOnce() + Send + 'static) {
        pool::detach(self, Box::new(work));
    }
}
