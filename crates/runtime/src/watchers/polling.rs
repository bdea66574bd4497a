//! Answering `on file polling`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tocsin_engine::{Job, OsText, earlier, later};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, sleep_until};

use super::folder::Folder;
use crate::JobUpdate;

/// The look before an occurrence is this much more than `settle` ahead of it.
const LEAD: Duration = Duration::from_millis(100);

/// A file may have settled this recently, and still be left for the next occurrence.
const TOLERANCE: Duration = Duration::from_millis(500);

/// An occurrence always waits this long to learn whether a file has settled.
const SHORT_WAIT: Duration = Duration::from_secs(10);

/// Looks `settle` before each occurrence, and again when asked, so that the answer needs no wait.
pub(super) async fn answer(
    mut folder: Folder,
    mut updates: watch::Receiver<JobUpdate>,
    asked: Arc<Notify>,
) {
    let mut prepared_for = None;
    loop {
        let JobUpdate { job, state, .. } = updates.borrow_and_update().clone();
        let now = folder.handle.now();
        let next = state
            .next_run(&job)
            .filter(|&at| at > now && Some(at) != prepared_for);
        let ahead = folder.watch.settle.saturating_add(LEAD);
        let pause =
            next.and_then(|at| Duration::try_from(now.duration_until(earlier(at, ahead))).ok());
        tokio::select! {
            biased;
            () = asked.notified() => {
                let file = find(&mut folder, &job).await;
                folder.commit(|pass, name| pass.job(name).map(|job| job.polled(file))).await;
            }
            changed = updates.changed() => if changed.is_err() {
                return;
            },
            () = sleep(pause.unwrap_or_default()), if next.is_some() => {
                prepared_for = next;
                folder.look().await;
            }
        }
    }
}

/// The oldest settled file. One whose past is unknown, as after a restart, is watched until that is clear.
async fn find(folder: &mut Folder, job: &Job) -> Option<OsText> {
    let asked = Instant::now();
    loop {
        folder.look().await;
        let clear_at = {
            let files = folder.files.lock();
            if let Some(&(path, _)) = files.settled().first() {
                return Some(path.into());
            }
            files.doubt_about(asked.checked_sub(TOLERANCE).unwrap_or(asked))?
        };
        let wait = clear_at.saturating_duration_since(Instant::now());
        if wait > SHORT_WAIT && is_due_within(job, folder.handle.now(), wait) {
            return None;
        }
        sleep_until(clear_at.into()).await;
    }
}

fn is_due_within(job: &Job, now: Timestamp, wait: Duration) -> bool {
    let next = job
        .schedule
        .as_ref()
        .and_then(|schedule| schedule.next_after(now));
    next.is_some_and(|next| next.start < later(now, wait))
}
