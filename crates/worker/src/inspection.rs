//! Looking at a job's files while it is loaded. One that hangs must not keep the others from loading.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use crate::blocking::{BEGINS_WITHIN, Share};

/// What a look gets while none hangs. Each that does halves it, since many jobs may use one mount.
const LONGEST_LOOK: Duration = Duration::from_secs(2);

/// What a look gets however many hang.
const SHORTEST_LOOK: Duration = Duration::from_millis(200);

/// Each holds a thread, so no look begins while there are this many.
const MOST_OVERDUE: usize = 32;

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
    let allowed = time_allowed(others)?;
    let ((begin, begun), (reply, answer)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
    share.detach(move || {
        let _ = begin.send(());
        let found = look();
        let mut overdue = OVERDUE.lock();
        overdue.remove(&share);
        let _ = reply.send(found);
    });
    let _ = begun.recv_timeout(BEGINS_WITHIN);
    answer.recv_timeout(allowed).ok().or_else(|| {
        let mut overdue = OVERDUE.lock();
        let found = answer.try_recv().ok();
        if found.is_none() {
            let is_last = overdue.insert(share) && overdue.len() == MOST_OVERDUE;
            drop(overdue);
            tracing::warn!("the look for {subject:?} has not come back, so it is not checked");
            if is_last {
                tracing::warn!("no file is checked until one of {MOST_OVERDUE} looks comes back");
            }
        }
        found
    })
}

/// How long a look may take from when it begins, if it may begin.
fn time_allowed(overdue: usize) -> Option<Duration> {
    (overdue < MOST_OVERDUE).then(|| SHORTEST_LOOK.max(LONGEST_LOOK / (1 << overdue)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_looks_are_lost_and_each_has_time_for_a_healthy_file() {
        let allowed: Vec<_> = (0..10_000).filter_map(time_allowed).collect();
        assert_eq!((allowed.len(), allowed[0]), (MOST_OVERDUE, LONGEST_LOOK));
        assert_eq!(allowed.iter().min(), Some(&SHORTEST_LOOK));
    }
}
