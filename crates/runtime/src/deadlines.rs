//! What a job's deadlines need from the store before its step ends.

use tocsin_engine::{JobName, RunId};
use tocsin_store::Error;

use crate::Pass;
use crate::claims::Claimed;

impl Pass<'_, '_> {
    /// It makes no query for a job that has few open deadlines, until one of them passes.
    pub(crate) fn settle_deadlines(
        &mut self,
        name: &JobName,
        claimed: &mut Claimed,
    ) -> Result<(), Error> {
        let machine = &mut claimed.machine;
        if machine.state().has_more_deadlines() {
            for done in machine.work_done() {
                self.db.meet_deadlines(name, &done)?;
            }
            match machine.wanted_deadlines() {
                None => self.db.forget_deadlines(name)?,
                Some(0) => {}
                Some(wanted) => {
                    let (taken, rest_from) = self.db.take_deadlines(name, wanted)?;
                    machine.take_deadlines(taken, rest_from);
                }
            }
        }
        let id = |number| RunId {
            job: name.clone(),
            number,
        };
        let ids = Vec::from_iter(machine.overdue_records().into_iter().map(id));
        if !ids.is_empty() {
            for run in self.db.named_runs(&ids)? {
                claimed.include(self.db, self.large_runs, run)?;
            }
        }
        Ok(())
    }
}
