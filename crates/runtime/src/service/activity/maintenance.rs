//! What maintenance makes of the occurrences that are still to come.

use jiff::Timestamp;
use tocsin_api::UnderMaintenance;
use tocsin_engine::{Coverage, MaintenanceRule, Maintenances};
use tocsin_store::{Error, Reader, StoredJob};

use super::{coming, place};
use crate::maintenance::is_awaited;

/// The maintenances of some period, for one job.
pub struct Windows {
    all: Maintenances,
    is_awaited: bool,
}

/// Some time that a job spends under maintenance.
pub struct Period {
    /// Its first instant.
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
    /// What becomes of the job's occurrences in it.
    pub rule: MaintenanceRule,
    /// Such as `maintenance 3 (new disks)`.
    pub name: String,
}

impl Period {
    /// What becomes of an occurrence in it, as a note.
    pub fn fate(&self) -> String {
        match self.rule {
            MaintenanceRule::Skip => format!("skipped for {}", self.name),
            MaintenanceRule::Defer => format!("deferred by {}", self.name),
        }
    }
}

impl Windows {
    /// Those that did not end before `from`.
    pub(crate) fn read(
        db: &mut Reader<'_>,
        stored: &StoredJob,
        from: Timestamp,
    ) -> Result<Self, Error> {
        let all = db.maintenances_since(from)?;
        let is_awaited = !all.all().is_empty() && is_awaited(db, &stored.name)?;
        Ok(Self { all, is_awaited })
    }

    /// Those of a job that is yet to be defined.
    pub(crate) fn of_new_job(db: &mut Reader<'_>, from: Timestamp) -> Result<Self, Error> {
        let (all, is_awaited) = (db.maintenances_since(from)?, false);
        Ok(Self { all, is_awaited })
    }

    /// Tells the job's machine of them.
    pub(crate) fn tell(self, machine: &mut tocsin_engine::Machine) {
        machine.set_maintenances(self.all.into());
        machine.set_awaited(self.is_awaited);
    }

    fn of<'a>(&'a self, stored: &'a StoredJob) -> Coverage<'a> {
        self.all
            .of(&stored.name, &stored.definition.job, self.is_awaited)
    }

    pub(crate) fn periods(
        &self,
        stored: &StoredJob,
        from: Timestamp,
        to: Timestamp,
    ) -> Vec<Period> {
        let periods = self.of(stored).between(from, to).map(|it| Period {
            start: it.start,
            end: it.end,
            rule: it.rule,
            name: UnderMaintenance::from(it.window).name(),
        });
        periods.collect()
    }

    /// The stretches between `from` and `to` whose occurrences are skipped.
    pub(crate) fn skipped(
        &self,
        stored: &StoredJob,
        from: Timestamp,
        to: Timestamp,
    ) -> Vec<[Timestamp; 2]> {
        let all = self.of(stored).between(from, to);
        let skipped = all.filter(|it| it.rule == MaintenanceRule::Skip);
        skipped.map(|it| [it.start, it.end.min(to)]).collect()
    }

    /// Does [`coming`], without the occurrences that will be skipped.
    pub(crate) fn coming(
        &self,
        stored: &StoredJob,
        edges: &[Timestamp],
        now: Timestamp,
    ) -> Vec<u64> {
        let skipped = match *edges {
            [from, .., to] => self.skipped(stored, from, to),
            _ => Vec::new(),
        };
        if skipped.is_empty() {
            return coming(stored, edges, now);
        }
        let (bounds, mut counts) = (skipped.as_flattened(), vec![0; edges.len() - 1]);
        let mut finer = [edges, bounds].concat();
        finer.sort_unstable();
        for (count, &start) in coming(stored, &finer, now).into_iter().zip(&finer) {
            let is_skipped = place(bounds, start).is_some_and(|bound| bound % 2 == 0);
            if let Some(total) = place(edges, start).and_then(|at| counts.get_mut(at)) {
                *total += if is_skipped { 0 } else { count };
            }
        }
        counts
    }
}
