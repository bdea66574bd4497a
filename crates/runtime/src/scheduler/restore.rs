//! The first pass on a backup, which must repeat nothing that has run since it was taken.

use tocsin_engine::RunId;
use tocsin_store::Error;

use crate::Pass;

/// A long queue is worked through in steps of this many runs.
const RUNS_A_STEP: usize = 256;

impl Pass<'_, '_> {
    /// If the database is a backup, gives up whatever the server that it was taken from may have done.
    pub(super) fn follow_restore(&mut self, node: &str) -> Result<(), Error> {
        if !self.db.take_backup_mark()? {
            return Ok(());
        }
        let now = self.now();
        self.db.mark_as_restored(now)?;
        for job in self.db.jobs_not_removed()? {
            self.claim_all([&job])?;
            let Some(claimed) = self.jobs.get_mut(&job) else {
                continue;
            };
            claimed.machine.skip_since_backup();
            for numbers in self.db.unfinished_numbers(&job)?.chunks(RUNS_A_STEP) {
                self.claim_all([&job])?;
                for &number in numbers {
                    let job = job.clone();
                    self.give_up(&RunId { job, number }, node)?;
                }
                self.save_unreported([&job])?;
            }
            self.save_unreported([&job])?;
        }
        Ok(())
    }

    fn give_up(&mut self, id: &RunId, node: &str) -> Result<(), Error> {
        let run = match self.db.run(id) {
            Err(Error::Unreadable(_)) => None,
            run => run?,
        };
        if let (Some(run), Some(claimed)) = (run, self.jobs.get_mut(&id.job)) {
            claimed.machine.include(run);
            claimed.machine.give_up_since_backup(id.number, node);
        }
        Ok(())
    }
}
