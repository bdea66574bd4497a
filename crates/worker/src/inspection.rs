//! Looking at a job's files while it is loaded. One that hangs must not keep the others from loading.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use crate::blocking::Share;

/// It is divided among the looks that hang, since many jobs may use one mount.
const PATIENCE: Duration = Duration::from_secs(2);

/// The looks that were given up, and have not come back.
static OVERDUE: LazyLock<Mutex<HashSet<Share>>> = LazyLock::new(Mutex::default);

/// What `look` finds out about `subject`, unless that hangs. This blocks.
pub(crate) fn inspect<T: Send + 'static>(
    subject: &Path,
    look: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let share = Share::of("inspection", subject);
    let others = Some(OVERDUE.lock())
        .filter(|it| !it.contains(&share))?
        .len();
    let (reply, answer) = mpsc::sync_channel(1);
    share.detach(move || {
        let found = look();
        let mut overdue = OVERDUE.lock();
        overdue.remove(&share);
        let _ = reply.send(found);
    });
    let patience = PATIENCE / u32::try_from(others + 1).unwrap_or(u32::MAX);
    answer.recv_timeout(patience).ok().or_else(|| {
        let mut overdue = OVERDUE.lock();
        let found = answer.try_recv().ok();
        if found.is_none() {
            overdue.insert(share);
            drop(overdue);
            tracing::warn!("the look for {subject:?} has not come back, so it is not checked");
        }
        found
    })
}
