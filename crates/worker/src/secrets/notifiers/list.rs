//! One notifier's files, which one thread at a time reads for all attempts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tocsin_engine::EnvFiles;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::blocking::{MOST_THREADS, Share};
use crate::secrets::env_file::Variables;

/// Attempts start without a read that has taken this long.
const SLOW_READ: Duration = Duration::from_millis(500);

/// Output waits this long for the first read, before which there is nothing to mask it with.
const FIRST_READ_WITHIN: Duration = Duration::from_secs(10);

pub(super) struct List {
    files: EnvFiles,
    reads: Mutex<Reads>,
    came_back: Notify,
}

/// Reads are numbered from 1, as they begin.
#[derive(Default)]
struct Reads {
    begun: u64,
    first_began: Option<Instant>,
    latest: Latest,
    under_way: usize,
    /// An attempt has come since the latest began.
    is_wanted: bool,
    /// The read that gave `variables`.
    known: u64,
    variables: Arc<Variables>,
}

#[derive(Clone, Copy, Default)]
enum Latest {
    #[default]
    Over,
    Queued,
    Since(Instant),
}

impl List {
    pub(super) fn new(files: &EnvFiles) -> Arc<Self> {
        Arc::new(Self {
            files: files.clone(),
            reads: Mutex::default(),
            came_back: Notify::new(),
        })
    }

    pub(super) fn variables(&self) -> Arc<Variables> {
        self.reads.lock().variables.clone()
    }

    /// Asks for a read that begins after now, and gives its number.
    pub(super) fn ask(self: &Arc<Self>) -> u64 {
        let mut reads = self.reads.lock();
        reads.is_wanted = true;
        self.queue_if_due(&mut reads);
        reads.begun + 1
    }

    /// Waits for that read, unless the files are slow. The wait for a thread does not count.
    pub(super) async fn answered(&self, number: u64) {
        let is_slow = |latest| matches!(latest, Latest::Since(it) if it.elapsed() > SLOW_READ);
        self.until(|it| it.known >= number || is_slow(it.latest))
            .await;
    }

    pub(super) async fn first_read(&self) {
        let hangs = |began: Instant| began.elapsed() > FIRST_READ_WITHIN;
        self.until(|it| it.known > 0 || it.first_began.is_none_or(hangs))
            .await;
    }

    /// This blocks.
    pub(super) fn load(&self) -> Arc<Variables> {
        let mut variables = Variables::default();
        // A fault in a notifier's file is reported by its deliveries, and is no job's.
        self.files.iter().for_each(|file| _ = variables.add(file));
        variables.into()
    }

    async fn until(&self, is_met: impl Fn(&Reads) -> bool) {
        loop {
            let came_back = self.came_back.notified();
            if is_met(&self.reads.lock()) {
                return;
            }
            let _ = timeout(SLOW_READ / 10, came_back).await;
        }
    }

    fn queue_if_due(self: &Arc<Self>, reads: &mut Reads) {
        let is_due = match reads.latest {
            Latest::Over => true,
            Latest::Queued => false,
            // The file may have been replaced. The pause doubles, so that the threads last for hours.
            Latest::Since(began) => {
                reads.under_way < MOST_THREADS
                    && began.elapsed() > SLOW_READ * (1 << reads.under_way)
            }
        };
        if is_due && reads.is_wanted {
            reads.latest = Latest::Queued;
            let list = self.clone();
            Share::of("notifier's variables", Arc::as_ptr(self)).detach(move || list.refresh());
        }
    }

    fn refresh(self: &Arc<Self>) {
        let (mut reads, now) = (self.reads.lock(), Instant::now());
        reads.begun += 1;
        reads.under_way += 1;
        reads.first_began.get_or_insert(now);
        (reads.latest, reads.is_wanted) = (Latest::Since(now), false);
        let number = reads.begun;
        drop(reads);

        let variables = self.load();

        let mut reads = self.reads.lock();
        reads.under_way -= 1;
        if number > reads.known {
            (reads.known, reads.variables) = (number, variables);
        }
        if number == reads.begun && matches!(reads.latest, Latest::Since(_)) {
            reads.latest = Latest::Over;
        }
        self.queue_if_due(&mut reads);
        self.came_back.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_slow_first_read_holds_back_output_but_no_start() {
        let list = List::new(&EnvFiles::default());
        *list.reads.lock() = Reads {
            begun: 1,
            first_began: Some(Instant::now()),
            latest: Latest::Since(Instant::now() - SLOW_READ * 2),
            ..Reads::default()
        };
        assert!(list.answered(1).now_or_never().is_some());
        assert!(list.first_read().now_or_never().is_none());
        list.refresh();
        assert!(list.first_read().now_or_never().is_some());
    }
}
