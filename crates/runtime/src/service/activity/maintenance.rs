//! What maintenance makes of the occurrences that are still to come.

use jiff::Timestamp;
use tocsin_api::UnderMaintenance;
use tocsin_engine::{Coverage, Machine, MaintenanceRule, Maintenances};
use tocsin_store::{Error, Reader, StoredJob};

use super::{coming, place};

/// The maintenances of some period.
pub struct Windows(Maintenances);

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
    pub(crate) fn read(db: &mut Reader<'_>, from: Timestamp) -> Result<Self, Error> {
        db.maintenances_since(from).map(Self)
    }

    /// Tells a machine of them.
    pub(crate) fn tell(self, machine: &mut Machine) {
        machine.set_maintenances(self.0.into());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.all().is_empty()
    }

    fn of<'a>(&'a self, stored: &'a StoredJob) -> Coverage<'a> {
        self.0.of(
            &stored.name,
            &stored.definition.job,
            stored.state.is_awaited(),
        )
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
