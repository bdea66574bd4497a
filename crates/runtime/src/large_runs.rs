//! Copies of the large workflows that are under way, so that a pass reads only what has changed.
//!
//! The store alone says what is true: a copy is brought up to date at each claim, and may be dropped at any time.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use tocsin_engine::{Run, RunId};
use tocsin_store::{Error, Reader};

/// Past this many steps and attempts in all, a copy stays only while it is in use.
const ROOM: usize = 20_000;
const IN_USE: SignedDuration = SignedDuration::from_mins(1);
/// No copy stays longer without a use. Its run may have ended on another server.
const LONGEST: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default)]
pub(crate) struct LargeRuns {
    /// Each with the time of its last use.
    runs: HashMap<RunId, (Run, Timestamp)>,
    swept_at: Timestamp,
}

impl LargeRuns {
    /// Gives a run of a claimed job whatever is stored apart from it.
    pub(crate) fn complete(&mut self, db: &mut Reader<'_>, run: &mut Run) -> Result<(), Error> {
        let kept = run.is_outline().then(|| self.runs.remove(&run.id));
        db.complete(run, kept.flatten().map(|(earlier, _)| earlier))
    }

    /// Keeps those of `runs` that are stored in parts. If their pass is not committed, all must be dropped.
    pub(crate) fn keep(&mut self, runs: impl IntoIterator<Item = Run>, now: Timestamp) {
        for run in runs.into_iter().filter(Run::is_in_parts) {
            self.runs.insert(run.id.clone(), (run, now));
        }
        if !self.runs.is_empty() && now.duration_since(self.swept_at).abs() >= IN_USE {
            self.swept_at = now;
            let size: usize = self.runs.values().map(|(run, _)| run.size()).sum();
            let longest = if size > ROOM { IN_USE } else { LONGEST };
            (self.runs).retain(|_, (_, used_at)| now.duration_since(*used_at).abs() < longest);
        }
    }
}
