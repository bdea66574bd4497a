//! How much one pass does before it leaves the rest to the next.

use tocsin_engine::{JobName, Machine};
use tocsin_schedule::Budget;
use tocsin_store::Error;

use crate::Pass;

/// The [steps](Budget) of a pass for jobs that are on time, and again for those that are not.
pub(crate) const STEPS: u64 = 20_000;

/// What a pass has spent. Jobs with backlogs cannot use up the share of those that are on time.
#[derive(Default)]
pub(crate) struct Effort {
    on_time: u64,
    overdue: u64,
}

impl Effort {
    /// Handles a job's occurrences, as far as there are steps left for them.
    pub(crate) fn tick(&mut self, machine: &mut Machine) {
        self.spend(machine, Machine::tick_within);
    }

    /// A job gets a whole slice or none, so that one that fits is never cut up.
    fn spend<T>(&mut self, machine: &mut Machine, work: fn(&mut Machine, u64) -> T) -> T {
        let spent = match machine.is_overdue() || machine.state().absence().is_some() {
            true => &mut self.overdue,
            false => &mut self.on_time,
        };
        let meter = Budget::unlimited();
        let value = work(machine, if *spent < STEPS { STEPS } else { 0 });
        *spent += meter.used();
        value
    }
}

impl Pass<'_, '_> {
    /// Skips a slice of a job's backlog, and says whether an edit would still have too much to count.
    pub(crate) fn is_behind(&mut self, name: &JobName) -> Result<bool, Error> {
        let claimed = match self.claim(name) {
            Ok(_) => self.jobs.get_mut(name),
            // The request may be the edit that mends it.
            Err(Error::Unreadable(_)) => None,
            Err(error) => return Err(error),
        };
        Ok(claimed.is_some_and(|it| {
            self.effort
                .spend(&mut it.machine, Machine::skip_slice_for_change)
        }))
    }
}
