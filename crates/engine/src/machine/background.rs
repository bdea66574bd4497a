//! Recording what a running attempt waits for.

use super::Machine;
use crate::{AttemptId, Straggler};

impl Machine {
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
