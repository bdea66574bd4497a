//! Results that arrive after their attempt was marked lost.

use super::Machine;
use crate::{AttemptId, Ending, Notice, OnLost, Outcome, Progress, Run, Success};

impl Machine {
    /// Whether it waits for the report of this attempt.
    pub fn is_running(&self, id: &AttemptId) -> bool {
        let index = (id.number as usize).checked_sub(1);
        let run = self.runs.get(id.run.number);
        let attempt = run.and_then(|run| run.attempts.get(index?));
        attempt.is_some_and(|attempt| attempt.outcome.is_none())
    }

    /// Takes the result of an attempt that was marked lost. Its run must have been [included](Self::include).
    ///
    /// The record is amended. A success also ends the run, unless a newer attempt is running.
    pub fn amend(&mut self, id: &AttemptId, ending: &Ending) -> Option<()> {
        let (number, now) = (id.run.number, self.moment.now);
        let index = (id.number as usize).checked_sub(1)?;
        let run = self.run(number)?;
        let attempt = run.attempts.get(index)?;
        let is_unknown = attempt.outcome == Some(Outcome::Lost) && attempt.exit_code.is_none();
        if !is_unknown || !ending.has_result() {
            return None;
        }
        let run = self.runs.edit_any(number)?;
        let attempt = run.edit_attempt(index)?;
        attempt.end(ending, now);
        attempt.message = Some("its result arrived after it had been marked lost".into());
        let attempt = attempt.clone();
        let (progress, after_success) = (run.progress, run.progress_after(ending));
        let (is_task, ended_at) = (attempt.step.is_some(), attempt.ended_at.unwrap_or(now));
        self.notices.push(Notice::AttemptEnded {
            id: id.clone(),
            attempt,
            retry_at: None,
        });

        let definition = self.definition_of(self.run(number)?);
        let is_rerun = ending.outcome == Outcome::Lost && definition.on_lost == OnLost::Rerun;
        let forbids_retry = ending.forbids_retry() && !is_rerun;
        if is_task {
            return self.amend_task(id, ending, forbids_retry);
        }
        match (ending.outcome, progress) {
            (Outcome::Succeeded, Progress::Queued | Progress::Retrying { .. }) => {
                self.conclude(&id.run, after_success, ended_at);
            }
            (Outcome::Succeeded, Progress::Failed) if ending.is_skip => {
                let run = self.runs.take_finished(number)?;
                self.admit(Run {
                    progress: Progress::Running,
                    ..run
                });
                self.close(number, after_success);
            }
            (Outcome::Succeeded, Progress::Failed) => self.mend(Success {
                number,
                at: ended_at,
            })?,
            (_, Progress::Retrying { .. }) if forbids_retry => {
                self.conclude(&id.run, Progress::Failed, ended_at);
            }
            _ => {}
        }
        Some(())
    }

    /// Makes a failed run a success.
    fn mend(&mut self, success: Success) -> Option<()> {
        let run = self.runs.edit_any(success.number)?;
        run.progress = Progress::Succeeded;
        self.state.counters.succeed_late(success);
        self.notices.push(Notice::RunEnded {
            id: run.id.clone(),
            state: run.state(),
        });
        Some(())
    }
}
