//! One result, as it waits.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_engine::{Assignment, AttemptId, Ending, RunId};
use tocsin_worker::source::LogUpdate;
use tocsin_worker::spool;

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
}

impl spool::Entry for Entry {
    fn brief(mut self) -> Self {
        let cause = "its server had no room for it while the database failed";
        spool::shorten(&mut self.ending, cause);
        self
    }

    fn is_of_same_attempt(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

/// The results in a server's folder.
pub(super) fn read(folder: &Path) -> io::Result<Vec<Entry>> {
    let entries = spool::read::<Entry>(folder)?.into_iter();
    Ok(entries.map(|(it, log)| Entry { log, ..it }).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use tocsin_engine::Outcome;
    use tocsin_worker::spool::{Cell, Cells};

    use super::*;

    /// The longest that there can be.
    fn entry(attempt: u32) -> Entry {
        let mut ending = Ending::because(Outcome::Succeeded, "\u{1}".repeat(5000));
        ending.output = Some(Box::new("x".repeat(5000).into()));
        (ending.started_at, ending.ended_at) = (Some(Timestamp::MAX), Some(Timestamp::MAX));
        (ending.exit_code, ending.retry_after) = (Some(i32::MIN), Some(Duration::MAX));
        Entry {
            run: format!("{}-{}", "j".repeat(128), i64::MAX).parse().unwrap(),
            attempt,
            scheduled_at: Timestamp::MAX,
            ending,
            log: None,
        }
    }

    #[test]
    fn a_result_stays_until_it_is_cleared_and_is_kept_in_brief_without_its_file() {
        let folder = tempfile::tempdir().unwrap();
        let cells = Cells::create(folder.path(), 1).unwrap();
        let taken: Vec<_> = (0..40).map(|_| cells.reserve().unwrap()).collect();
        for (attempt, cell) in (0..).zip(&taken) {
            cell.put(&entry(attempt)).unwrap();
        }
        taken[2..].iter().for_each(Cell::clear);
        fs::remove_file(folder.path().join("1.json")).unwrap();

        let [whole, brief] = &read(folder.path()).unwrap()[..] else {
            panic!("expected two results");
        };
        assert_eq!((whole.attempt, &whole.ending), (0, &entry(0).ending));
        assert_eq!(
            (brief.attempt, brief.ending.outcome),
            (1, Outcome::Succeeded)
        );
        assert!(brief.ending.output.is_none() && brief.ending.output_not_kept.is_some());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
