//! One result, as it waits.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_engine::{Assignment, AttemptId, Ending, RunId};
use tocsin_worker::source::LogUpdate;

/// What is kept of an error that does not fit, in characters. JSON may take six bytes for one.
const BRIEF_ERROR: usize = 60;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) run: RunId,
    pub(crate) attempt: u32,
    /// Tells the run from another of its id, as in a database that was restored from a backup.
    pub(crate) scheduled_at: Timestamp,
    pub(crate) ending: Ending,
    /// The part of its output that was not stored either. It has a file of its own.
    #[serde(skip)]
    pub(crate) log: Option<LogUpdate>,
}

impl Entry {
    pub(crate) fn new(assignment: &Assignment, ending: Ending) -> Self {
        Self {
            run: assignment.id.run.clone(),
            attempt: assignment.id.number,
            scheduled_at: assignment.scheduled_at,
            ending,
            log: None,
        }
    }

    pub(crate) fn id(&self) -> AttemptId {
        AttemptId {
            run: self.run.clone(),
            number: self.attempt,
        }
    }

    /// The same, without what can be long.
    pub(super) fn brief(mut self) -> Self {
        let ending = &mut self.ending;
        for text in [&mut ending.error, &mut ending.output_not_kept]
            .into_iter()
            .flatten()
        {
            *text = text.chars().take(BRIEF_ERROR).collect();
        }
        ending.progress = None;
        if ending.output.take().is_some() {
            ending.output_not_kept =
                Some("its server had no room for it while the database failed".into());
        }
        self
    }
}
