//! Starting on a backup, which knows nothing of what has run since it was taken.

use std::time::Duration;

use jiff::Timestamp;

use super::attempts::{last_attempt, not_before};
use super::{Backlog, Machine};
use crate::gap::GapKind;
use crate::{Arrival, Attempt, Ending, Outcome, Progress, SkipReason, later};

pub(super) const MAY_BE_DONE: &str = "the database was restored from a backup, and this may have been done since; if not, `tocsin retry` runs it";

pub(super) const FILE_MAY_BE_DONE: &str = "the database was restored from a backup, and this may have been done since; if not, `tocsin files retry` runs it";

/// A job that appears this soon after the start was in the jobs file, though the backup lacks it.
const FIRST_LOAD: Duration = Duration::from_mins(10);
/// A file whose times say nothing counts as older than the start if it is seen this soon after it.
const FIRST_SCAN: Duration = Duration::from_hours(1);

impl Machine {
    /// Whether the server that a backup came from may have taken a file, before the start at `restored_at`.
    pub(super) fn may_have_taken(&self, arrival: &Arrival, restored_at: Timestamp) -> bool {
        self.state.created_at() <= later(restored_at, FIRST_LOAD)
            && *arrival.changed.start() < restored_at
            && *arrival.changed.end() <= later(restored_at, FIRST_SCAN)
    }

    /// Skips every occurrence that is due, whatever catch-up says, since it may have run.
    pub fn skip_since_backup(&mut self) {
        // A report that is awaited repeats nothing.
        if self.job.heartbeat().is_some() {
            return;
        }
        let now = self.moment.now;
        self.follow_time();
        if let Some(absence) = self.state.absence() {
            self.add_gap(absence.since, now, GapKind::Absent);
        }
        let reason = match self.state.is_held(&self.job) {
            true => SkipReason::Paused,
            false => SkipReason::Restored,
        };
        self.skip_holidays();
        self.pass_gaps();
        while let due @ 1.. = self.count_due(now) {
            self.skip(due, reason);
            self.pass_gaps();
        }
        self.state.backlog = Backlog::default();
    }

    /// Fails a run that was running, or could have started by now. No policy tries it again.
    pub fn give_up_since_backup(&mut self, number: i64, node: &str) -> Option<()> {
        let now = self.moment.now;
        let ending = Ending::because(Outcome::Lost, MAY_BE_DONE);
        let run = self.runs.get(number)?;
        if run.notes.flow.is_some() {
            return self.give_up_workflow(number, &ending);
        }
        let is_due = self.job.heartbeat().is_none() && not_before(run).is_none_or(|at| at <= now);
        match run.progress {
            Progress::Running => self.end_attempt(&last_attempt(run), &ending, false),
            // It stands for the attempt that may have been made.
            Progress::Waiting { .. } if run.is_blocked() => {
                self.end_with(number, Attempt::new(now, node), &ending)
            }
            Progress::Queued | Progress::Retrying { .. } if is_due => {
                self.end_with(number, Attempt::new(now, node), &ending)
            }
            _ => None,
        }
    }
}
