//! What maintenance has done to a job.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobState, part};
use crate::Job;

part! {
    /// It is empty unless maintenance has kept some work waiting.
    Holds {
        /// Set while it does.
        pub(crate) hold: Option<Hold> = "hold",
        /// When it last let go. No wait counts from before then.
        pub(crate) released_at: Option<Timestamp> = "released_at",
        /// While deferred occurrences are worked off for other jobs: from when every occurrence joins them.
        pub(crate) owed_since: Option<Timestamp> = "owed_since",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// When the maintenance will end, if that is known.
    pub(crate) until: Option<Timestamp>,
    /// Occurrences wait in the cursor.
    pub(crate) defers: bool,
}

impl JobState {
    /// Whether work of the job waited for the end of a maintenance at its last pass.
    pub fn waits_for_maintenance(&self) -> bool {
        self.holds.hold.is_some()
    }

    /// When the maintenance that its work waits for will end, if that is known.
    pub(crate) fn held_until(&self) -> Option<Timestamp> {
        self.holds.hold?.until
    }

    /// Whether it is working off occurrences that a maintenance has deferred, and other jobs wait for.
    pub fn owes_occurrences(&self) -> bool {
        self.holds.owed_since.is_some()
    }

    /// Like [`next_run`](Self::next_run), but an occurrence that is deferred is due when its maintenance ends.
    pub fn expected_run(&self, job: &Job) -> Option<Timestamp> {
        let due = self.next_run(job)?;
        match self.holds.hold {
            Some(hold) if hold.defers => hold.until,
            _ => Some(due),
        }
    }
}
