//! Recording what a running attempt waits for, and how far it has come.

use super::Machine;
use crate::{AttemptId, AttemptProgress, Straggler};

impl Machine {
    /// Takes a running attempt's progress, unless it has one with a higher `number`.
    pub fn attempt_progressed(&mut self, id: &AttemptId, number: u64, progress: &AttemptProgress) {
        if self.is_running(id)
            && let Some(run) = self.runs.edit(id.run.number)
            && let Some(attempt) = run.edit_attempt(id.number as usize - 1)
            && attempt.progress.as_ref().and_then(|it| it.number) < Some(number)
        {
            attempt.progress.insert(progress.clone().into()).number = Some(number);
        }
    }

    /// Takes the report that only these processes keep an attempt open. A late one changes nothing.
    pub fn attempt_waits_for(&mut self, id: &AttemptId, stragglers: &[Straggler]) {
        if self.is_running(id)
            && let Some(run) = self.runs.edit(id.run.number)
            && let Some(attempt) = run.edit_attempt(id.number as usize - 1)
        {
            let recorded = stragglers.iter().take(Straggler::MOST_RECORDED);
            attempt.background = recorded.cloned().collect();
        }
    }
}
