//! Loading more of a long queue than came with its job's claim.

use tocsin_engine::{JobName, Queue};
use tocsin_store::{Error, Writer};

use crate::Pass;
use crate::claims::Claimed;
use crate::large_runs::LargeRuns;

/// No more are read at once, however many slots are free.
const MOST_LOADED: usize = 256;

impl Claimed {
    /// Loads up to `most` more of a queue whose head is spent.
    fn extend_queue(
        &mut self,
        db: &mut Writer<'_>,
        large_runs: &mut LargeRuns,
        name: &JobName,
        spent: (Queue, usize),
        most: usize,
    ) -> Result<(), Error> {
        let runs = match db.runs_behind(name, &mut self.claim_version, spent, most) {
            // The claim that comes to the damage reports it.
            Err(Error::Unreadable(_)) => return Ok(()),
            runs => runs?,
        };
        self.machine.extend_queue(spent.0, &runs, runs.len() < most);
        (runs.into_iter()).try_for_each(|run| self.include(db, large_runs, run))
    }

    /// Loads more of the runs with a priority that have just fallen due, since any of them may be first.
    pub(crate) fn load_fallen_due(
        &mut self,
        db: &mut Writer<'_>,
        large_runs: &mut LargeRuns,
        name: &JobName,
    ) -> Result<(), Error> {
        match self.machine.spent_queue() {
            Some(spent) => self.extend_queue(db, large_runs, name, spent, 2 * MOST_LOADED),
            None => Ok(()),
        }
    }
}

impl Pass<'_, '_> {
    /// Follows a start: if that took the last loaded run of a queue, loads enough for `free` more slots.
    pub(crate) fn refill(&mut self, name: &JobName, free: usize) -> Result<(), Error> {
        let Some(claimed) = self.jobs.get_mut(name) else {
            return Ok(());
        };
        let machine = &claimed.machine;
        let Some(spent) = machine.spent_queue() else {
            return Ok(());
        };
        // Any other job goes on in the next pass.
        let Some(room) = machine.room() else {
            return Ok(());
        };
        // The one that is left over tells whether the job still waits for a slot.
        let most = free.min(room).min(MOST_LOADED) + 1;
        claimed.extend_queue(self.db, self.large_runs, name, spent, most)
    }
}
