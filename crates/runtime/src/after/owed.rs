//! Finding out which of the occurrences in a maintenance other jobs wait for.

use jiff::Timestamp;
use tocsin_engine::{JobName, Machine, Period};
use tocsin_store::Error;

use crate::Pass;

/// A job with more dependents than this counts as awaited at every occurrence.
const MOST_DEPENDENTS: usize = 32;

impl Pass<'_, '_> {
    /// Tells a job's machine which is the first that is awaited. It reads nothing unless that decides a fate.
    pub(crate) fn tell_first_awaited(
        &mut self,
        name: &JobName,
        machine: &mut Machine,
    ) -> Result<(), Error> {
        // A load may be about to change the dependents.
        let Some(from) = machine.maybe_owed().filter(|_| self.load.is_none()) else {
            return Ok(());
        };
        let first = self.first_awaited(name, machine, from)?;
        if first > from {
            machine.set_first_awaited(first);
        }
        Ok(())
    }

    fn first_awaited(
        &mut self,
        name: &JobName,
        machine: &Machine,
        from: Timestamp,
    ) -> Result<Timestamp, Error> {
        let dependents = self.db.any_dependents(name, MOST_DEPENDENTS + 1)?;
        if dependents.len() > MOST_DEPENDENTS {
            return Ok(from);
        }
        let (upstream, mut first) = ((&**machine.job(), machine.state()), Timestamp::MAX);
        for dependent in &dependents {
            let Some(stored) = (self.db.listed_job(dependent)?).filter(|it| it.damage.is_none())
            else {
                return Ok(from);
            };
            let (job, state) = (&*stored.definition.job, &stored.state);
            first = (job.after.iter().filter(|it| it.job == *name))
                .map(|it| Period::first_awaited((job, state), it.rule, upstream, from))
                .fold(first, Ord::min);
            if first <= from {
                return Ok(from);
            }
        }
        // A run that was made under an earlier schedule keeps what it waits for.
        let waited_for = self.db.first_waited_for(name, from)?;
        Ok(waited_for.map_or(first, |at| at.min(first)))
    }
}
