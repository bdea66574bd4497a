//! What the state `running` leaves unsaid.

use jiff::Timestamp;
use tocsin_engine::{Run, SilentWorker};

use super::between;

/// Since when an attempt's worker has been silent, and when the attempt counts as lost.
pub fn silence(worker: &SilentWorker, now: Timestamp) -> String {
    let length = between(worker.last_contact.min(now), now);
    let what = match worker.revoked {
        true => format!("has had its token revoked, and was last heard {length} ago"),
        false => format!("has been silent for {length}"),
    };
    let fate = match worker.lost_at {
        Some(at) if at > now => format!("counts as lost in {}", between(now, at)),
        Some(_) => "is about to count as lost".into(),
        None => "never counts as lost".into(),
    };
    let name = &worker.name;
    format!("its worker `{name}` {what}, so the attempt {fate}")
}

/// A clause for a stop that is pending, and one for a worker that is silent.
pub fn unfinished_remarks(run: &Run, now: Timestamp) -> impl Iterator<Item = String> {
    let stop = (run.stopping).then(|| "it has been told to stop, and has not ended yet".into());
    let silent = run.silent_worker.as_ref().map(|it| silence(it, now));
    stop.into_iter().chain(silent)
}
