//! Starting and ending maintenance, and telling the jobs of a pass about it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{
    Covered, JobName, Machine, Maintenance, MaintenanceTerms, Maintenances, ON_TIME, later,
};
use tocsin_store::{Error as StoreError, Named, Owner, Reader};

use crate::{Error, Pass};

/// As many as a pass takes of the jobs that have been due longest.
const WOKEN_A_PASS: usize = 128;

/// What a server knows of the maintenances. It reads them again only when the fence shows a change.
#[derive(Clone, Default)]
pub(crate) struct Known {
    /// Unset if there has never been one.
    all: Option<Arc<Maintenances>>,
    /// The [last release](Maintenances::last_release), until no job is left to wake for it.
    releasing: Option<i64>,
}

impl Known {
    fn version(&self) -> i64 {
        self.all.as_ref().map_or(0, |all| all.version())
    }

    /// Brings it up to `version`, which is that of the store.
    pub(crate) fn follow(&mut self, db: &mut Reader<'_>, version: i64) -> Result<(), StoreError> {
        if version != self.version() {
            self.read(db)?;
        }
        Ok(())
    }

    fn read(&mut self, db: &mut Reader<'_>) -> Result<(), StoreError> {
        let all = db.maintenances()?;
        self.releasing = Some(all.last_release());
        self.all = Some(Arc::new(all));
        Ok(())
    }

    fn all(&self) -> &[Maintenance] {
        self.all.as_ref().map_or(&[], |all| all.all())
    }

    fn next_number(&self) -> i64 {
        self.all().iter().map(|it| it.number).max().unwrap_or(0) + 1
    }

    /// Unset if there has never been one.
    pub(crate) fn get(&self) -> Option<Arc<Maintenances>> {
        self.all.clone()
    }

    /// Tells a machine of them.
    pub(crate) fn tell(&self, machine: &mut Machine) {
        if let Some(all) = &self.all {
            machine.set_maintenances(all.clone());
        }
    }
}

/// When a maintenance that is started is to end.
#[derive(Clone, Copy, Debug)]
pub enum End {
    /// When someone says so.
    OnRequest,
    /// So long after its start.
    After(Duration),
    /// At this instant.
    At(Timestamp),
}

impl End {
    /// The instant, for a start at `since`.
    pub(crate) fn instant(self, since: Timestamp) -> Option<Timestamp> {
        match self {
            Self::OnRequest => None,
            Self::After(length) => Some(later(since, length)),
            Self::At(until) => Some(until),
        }
    }
}

/// The maintenance that people call `id`. Of several series with one name, it is the latest.
pub(crate) fn find<'a>(all: &'a [Maintenance], id: &str) -> Result<&'a Maintenance, Error> {
    let called = all.iter().filter(|it| it.id() == id);
    (called.max_by_key(|it| it.number)).ok_or_else(|| Error::UnknownMaintenance(id.into()))
}

impl Pass<'_, '_> {
    /// Starts a maintenance, in a pass that is exclusive. Also says whether it is new: asking again makes no second one.
    pub fn start_maintenance(
        &mut self,
        terms: MaintenanceTerms,
        end: End,
        by: &str,
    ) -> Result<(Maintenance, bool), Error> {
        let now = self.now();
        let all = self.maintenance.all().iter();
        let mut open = all.filter(|it| it.terms.recurrence.is_none() && !it.is_over(now));
        let is_repeat = |it: &&Maintenance| {
            it.terms == terms
                && it.until == end.instant(it.since)
                && (!matches!(end, End::After(_)) || now < later(it.since, ON_TIME))
        };
        if let Some(same) = open.clone().find(is_repeat) {
            return Ok((same.clone(), false));
        }
        if open.nth(Maintenance::MAX_IN_FORCE - 1).is_some() {
            return Err(Error::TooManyMaintenances);
        }
        let mut new = Maintenance::new(self.maintenance.next_number(), terms, now);
        (new.until, new.by) = (end.instant(now), Some(by.into()));
        self.change_maintenances(std::slice::from_ref(&new))?;
        Ok((new, true))
    }

    /// Ends the window of a maintenance that is open, if one is, in a pass that is exclusive.
    pub fn end_maintenance(&mut self, id: &str) -> Result<(), Error> {
        let (mut ended, now) = (find(self.maintenance.all(), id)?.clone(), self.now());
        if ended.open_window(now).is_some() {
            ended.close_window(now, self.maintenance.version() + 1);
            self.change_maintenances(&[ended])?;
        }
        Ok(())
    }

    /// Makes `wanted` all the recurring maintenances of `owner`. One that changes keeps its past windows.
    pub(crate) fn define_maintenances(
        &mut self,
        owner: &Owner,
        wanted: &BTreeMap<String, MaintenanceTerms>,
    ) -> Result<(), StoreError> {
        self.hold_names(owner, Named::Maintenance, wanted)?;
        let (held, now) = (self.db.owners(Named::Maintenance)?, self.now());
        let (mut changed, mut staying) = (Vec::new(), BTreeSet::new());
        let all = self.maintenance.all().iter();
        for stored in all.filter(|it| it.terms.recurrence.is_some() && !it.is_over(now)) {
            let name = stored.id();
            let stays = match wanted.get(&name) {
                Some(terms) => *terms == stored.terms,
                None => held.contains_key(&name),
            };
            if stays {
                staying.insert(name);
            } else {
                let mut ended = stored.clone();
                ended.end(now, self.maintenance.version() + 1);
                changed.push(ended);
            }
        }
        let new = wanted.iter().filter(|it| !staying.contains(it.0));
        let new = new.zip(self.maintenance.next_number()..);
        changed
            .extend(new.map(|((_, terms), number)| Maintenance::new(number, terms.clone(), now)));
        self.change_maintenances(&changed)
    }

    /// Keeps jobs covered that are renamed, each as `(old, new)`. A file names its jobs itself.
    pub(crate) fn rename_in_maintenances(
        &mut self,
        renames: &[(&JobName, &JobName)],
    ) -> Result<(), StoreError> {
        let now = self.now();
        let names_one = |it: &&Maintenance| match &it.terms.covered {
            _ if it.terms.recurrence.is_some() && !it.is_over(now) => false,
            Covered::Some { jobs, .. } => renames.iter().any(|(old, _)| jobs.contains(*old)),
            Covered::All => false,
        };
        let mut changed = Vec::from_iter(self.maintenance.all().iter().filter(names_one).cloned());
        for maintenance in &mut changed {
            renames
                .iter()
                .for_each(|(old, new)| maintenance.follow_rename(old, new));
        }
        self.change_maintenances(&changed)
    }

    fn change_maintenances(&mut self, changed: &[Maintenance]) -> Result<(), StoreError> {
        if changed.is_empty() {
            return Ok(());
        }
        self.db.put_maintenances(changed)?;
        // Only a job's own pass finds that its wait is excused, or when it will be.
        let next = self.maintenance.next_number();
        if changed.iter().any(|it| it.number >= next) {
            self.db.hold_late_jobs()?;
        }
        self.maintenance.read(self.db)?;
        (self.jobs.values_mut()).for_each(|it| self.maintenance.tell(&mut it.machine));
        Ok(())
    }

    /// Notes which of the jobs that have been saved wait for the end of a maintenance.
    pub(crate) fn note_held<'n>(
        &mut self,
        held: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<(), StoreError> {
        self.db.note_held(held, self.maintenance.version())
    }

    /// Makes the next few jobs due that wait for a maintenance which has been ended, or were late when one was added.
    pub(crate) fn wake_held_jobs(&mut self) -> Result<(), StoreError> {
        let Some(version) = self.maintenance.releasing else {
            return Ok(());
        };
        let (found, left) = self.db.wake_held(version, self.moment.now, WOKEN_A_PASS)?;
        self.is_contended |= left > 0;
        self.goes_on |= found == WOKEN_A_PASS && left < found;
        self.maintenance
            .releasing
            .take_if(|_| found < WOKEN_A_PASS && left == 0);
        Ok(())
    }
}
