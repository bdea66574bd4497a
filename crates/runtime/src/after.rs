//! Jobs that wait for jobs, in a pass: waking an upstream's dependents, and checking their runs.
//!
//! An upstream's step only notes, in its own row, that there is news. A later pass of any server finds
//! that, and takes those dependents that are free. A dependent reads its upstreams without a lock.

mod checks;
mod definitions;
mod owed;
mod waking;

use std::collections::BTreeSet;

use tocsin_engine::JobName;
use tocsin_store::Error;

pub(crate) use self::definitions::{faulty_upstreams, give_leaders_times};
use crate::Pass;

impl Pass<'_, '_> {
    /// Wakes a slice of the claimed jobs' dependents, and checks the runs that wait for other jobs.
    pub(crate) fn follow_upstreams(&mut self) -> Result<(), Error> {
        self.wake_dependents()?;
        self.check_dependents()
    }

    /// Has the store keep the occurrences of the jobs that have gained dependents. Every step must be stored.
    pub(crate) fn begin_to_await(&mut self) -> Result<(), Error> {
        let names: BTreeSet<JobName> = std::mem::take(&mut self.newly_awaited);
        if !names.is_empty() && self.db.begin_to_await(&names, self.moment.now)? {
            self.has_all_due = false;
        }
        Ok(())
    }
}
