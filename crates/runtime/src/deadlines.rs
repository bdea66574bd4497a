//! What a job's deadlines need from the store before its step ends.

use std::collections::BTreeMap;
use std::rc::Rc;

use tocsin_engine::{JobName, RunId, Snapshot};
use tocsin_store::{Error, Reader};

use crate::Pass;
use crate::claims::Claimed;

/// The jobs that estimates have read, without a lock. It must not outlast a change to them.
#[derive(Default)]
pub(crate) struct Snapshots(BTreeMap<JobName, Option<Rc<Snapshot>>>);

impl Snapshots {
    /// `None` if the job is gone or damaged.
    fn get(&mut self, db: &mut Reader<'_>, name: &JobName) -> Result<Option<Rc<Snapshot>>, Error> {
        if let Some(known) = self.0.get(name) {
            return Ok(known.clone());
        }
        let found = match read(db, name) {
            Err(Error::Unreadable(_)) => None,
            found => found?.map(Rc::new),
        };
        self.0.insert(name.clone(), found.clone());
        Ok(found)
    }
}

fn read(db: &mut Reader<'_>, name: &JobName) -> Result<Option<Snapshot>, Error> {
    let Some(stored) = db.job(name)? else {
        return Ok(None);
    };
    Ok(Some(Snapshot {
        runs: db.unfinished_runs(name, &stored.state)?,
        job: stored.definition.job,
        state: stored.state,
    }))
}

impl Pass<'_, '_> {
    /// It makes no query for a job that has few open deadlines and waits for no other, until one of them passes.
    pub(crate) fn settle_deadlines(
        &mut self,
        name: &JobName,
        claimed: &mut Claimed,
        others: &mut Snapshots,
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
        (claimed.machine).estimate_ends(|other| others.get(self.db, other))
    }
}
