//! A run that waits for other jobs, or has given up on them.

use tocsin_api::words;
use tocsin_engine::{Progress, Run};

use super::Case;

impl Case<'_> {
    /// The rest of the sentence about such a run.
    pub(super) fn blocked(&self, run: &Run) -> Option<String> {
        let (id, what) = (&run.id, words::waits_for(run, &self.zone)?);
        match run.progress {
            Progress::Waiting { deadline } => {
                let end = deadline.map(|at| format!("; it will be skipped at {}", self.time(at)));
                let (end, mend) = (end.unwrap_or_default(), words::how_to_mend(run));
                Some(format!("is waiting as {id} for {what}{end}{mend}"))
            }
            Progress::Skipped(_) => Some(format!(
                "was skipped, because its time ran out while it waited for {what}; `tocsin retry {id}` has it wait again"
            )),
            Progress::Cancelled => {
                Some(format!("was cancelled as {id}, while it waited for {what}"))
            }
            _ => None,
        }
    }
}
