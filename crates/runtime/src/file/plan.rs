//! Comparing a jobs file with what is stored. It only reads.

use std::collections::{BTreeMap, BTreeSet};

use tocsin_config::JobsFile;
use tocsin_engine::JobName;
use tocsin_store::{JobEdit, Named, Origin, Owner};

use super::owners::require_name;
use super::renames::Renames;
use super::{FileChanges, JobOwners, Turns};
use crate::Error;

/// How many jobs one transaction reads.
pub(super) const JOBS_A_READ: usize = 512;

/// What it takes to make a file all that its owner defines.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) edits: Vec<(JobName, JobEdit)>,
    pub(super) changes_calendars: bool,
    /// A job that appears could continue one whose edit is pending.
    pub(super) may_miss_renames: bool,
    pub(super) changes: FileChanges,
    /// Jobs whose `renamed_from` has come too late, with that name.
    pub(super) late_renames: Vec<(JobName, JobName)>,
}

impl Plan {
    /// Whatever `absorbed` holds counts as `owner`'s. The jobs in `pending` have their edits already, and are only counted.
    pub(super) fn make(
        turns: &mut Turns<'_, '_, '_>,
        owner: &Owner,
        absorbed: Option<&Owner>,
        file: &JobsFile,
        pending: &BTreeMap<JobName, JobEdit>,
    ) -> Result<Self, Error> {
        check_references(file)?;
        let (owners, calendars) = turns.read(|db| Ok((JobOwners::read(db)?, db.calendars()?)))?;
        let is_own = |name: &JobName| owners.of(name) == owner || Some(owners.of(name)) == absorbed;
        let mut other_days = file.calendars.clone();
        other_days.retain(|name, days| calendars.get(name) != Some(days));
        let mut plan = Self {
            changes_calendars: !other_days.is_empty(),
            ..Self::default()
        };

        let mut appearing = Vec::new();
        for slice in Vec::from_iter(&file.jobs).chunks(JOBS_A_READ) {
            let stored = turns.read(|db| db.compare(&slice.iter().copied().collect()))?;
            for &(name, definition) in slice {
                if let Some(edit) = pending.get(name) {
                    match edit.partner() {
                        Some(_) => plan.changes.renamed += 1,
                        None if stored.contains_key(name) => plan.changes.changed += 1,
                        None => plan.changes.added += 1,
                    }
                    continue;
                }
                let is_same = match stored.get(name) {
                    Some((Origin::Api, _)) => return Err(Error::NameTaken(name.clone())),
                    Some(&(_, is_same)) => is_same,
                    None => {
                        appearing.push((name, definition));
                        continue;
                    }
                };
                require_name(owner, Named::Job, name.as_str(), owners.of(name))?;
                let mut holidays = definition.job.holidays.iter();
                match is_same && !holidays.any(|it| other_days.contains_key(&it.calendar)) {
                    true => plan.changes.unchanged += 1,
                    false => plan.changes.changed += 1,
                }
                // A job follows its calendar without an edit.
                if !is_same {
                    let (definition, from) = (definition.clone(), None);
                    plan.add(name, JobEdit::Define { definition, from });
                } else if !is_own(name) {
                    plan.add(name, JobEdit::Adopt);
                }
            }
        }

        let stays = |name: &JobName| {
            file.jobs.contains_key(name) || pending.contains_key(name) || !is_own(name)
        };
        let defined = turns.read(|db| db.job_names(Origin::File))?;
        let mut leaving: BTreeSet<_> = defined.into_iter().filter(|it| !stays(it)).collect();
        let renames = Renames::find(turns, file, &leaving, &appearing, stays)?;
        plan.late_renames = renames.late;
        let mut old_names = BTreeMap::new();
        for (old, new) in renames.pairs {
            leaving.remove(&old);
            let to = Some(new.clone());
            plan.add(&old, JobEdit::Leave { to });
            old_names.insert(new, old);
        }
        plan.changes.renamed += old_names.len();
        plan.changes.added += appearing.len() - old_names.len();
        let is_leaving = |it: &&JobEdit| matches!(it, JobEdit::Leave { to: None });
        let left = pending.values().filter(is_leaving).count();
        plan.changes.absent = leaving.len() + left;
        plan.may_miss_renames = left > 0 && !appearing.is_empty();
        for (name, definition) in appearing {
            let (definition, from) = (definition.clone(), old_names.remove(name));
            plan.add(name, JobEdit::Define { definition, from });
        }
        for name in &leaving {
            plan.add(name, JobEdit::Leave { to: None });
        }
        Ok(plan)
    }

    fn add(&mut self, name: &JobName, edit: JobEdit) {
        self.edits.push((name.clone(), edit));
    }
}

/// Refuses a file whose jobs name what it does not define.
fn check_references(file: &JobsFile) -> Result<(), Error> {
    for job in file.jobs.values().map(|definition| &definition.job) {
        if let Some(unknown) = job.pool.iter().find(|&it| !file.pools.contains_key(it)) {
            return Err(Error::UnknownPool(unknown.clone()));
        }
        let mut notify = job.notify.iter().flatten();
        if let Some(unknown) = notify.find(|&name| !file.notifiers.contains_key(name)) {
            return Err(Error::UnknownNotifier(unknown.clone()));
        }
        let calendar = job.holidays.as_ref().map(|it| &it.calendar);
        if let Some(unknown) = calendar.filter(|&name| !file.calendars.contains_key(name)) {
            return Err(Error::UnknownCalendar(unknown.clone()));
        }
    }
    Ok(())
}
