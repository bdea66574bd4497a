//! What a server that starts does about a load that is still being applied.
//!
//! To finish it first would hold up every job. So the edits that the file agrees with stay for the
//! passes to come, and whatever else the file changes is added to the same load.

use std::collections::{BTreeMap, BTreeSet};

use tocsin_config::JobsFile;
use tocsin_engine::JobName;
use tocsin_schedule::Schedule;
use tocsin_store::{JobEdit, JobEdits, Load, LoadState};

use super::Turns;
use crate::Error;

/// How many jobs one pass brings up to date.
const JOBS_A_SLICE: usize = 64;

/// More edits than a load can have.
const ALL: usize = i32::MAX as usize;

impl Turns<'_, '_, '_> {
    /// Applies the edits of `load` that `file` has overtaken, and returns the others.
    pub(super) fn keep_agreeing_edits(
        &mut self,
        load: &Load,
        file: &JobsFile,
    ) -> Result<BTreeMap<JobName, JobEdit>, Error> {
        let (mut kept, mut overtaken) = (BTreeMap::new(), BTreeSet::new());
        for (name, edit) in self.edits_left(load)? {
            let agrees = |edit: &JobEdit| match (edit, file.jobs.get(&name)) {
                (JobEdit::Define { definition, .. }, Some(it)) => {
                    (&definition.spec, &definition.inherited) == (&it.spec, &it.inherited)
                }
                (JobEdit::Leave { .. }, None) => true,
                _ => false,
            };
            match edit.ok().filter(agrees) {
                Some(edit) => drop(kept.insert(name, edit)),
                None => drop(overtaken.insert(name)),
            }
        }
        // The halves of a rename are applied together.
        kept.retain(|_, edit| edit.partner().is_none_or(|it| !overtaken.contains(it)));
        self.apply_now(&Vec::from_iter(overtaken))?;
        Ok(kept)
    }

    /// Applies the edits of the jobs that run at a start, or did.
    pub(crate) fn edit_reboot_jobs(&mut self) -> Result<(), Error> {
        let (load, mut names) = self.read(|db| Ok((db.load()?, db.jobs_at_start()?)))?;
        if load.state != LoadState::Applying {
            return Ok(());
        }
        for (name, edit) in self.edits_left(&load)? {
            if let Ok(JobEdit::Define { definition, .. }) = edit
                && (definition.job.schedule.as_ref()).is_some_and(Schedule::at_start)
            {
                names.push(name);
            }
        }
        self.apply_now(&names)
    }

    fn edits_left(&mut self, load: &Load) -> Result<JobEdits, Error> {
        match load.state {
            LoadState::Applying => self.read(|db| db.next_edits(load, ALL)),
            _ => Ok(JobEdits::new()),
        }
    }

    fn apply_now(&mut self, names: &[JobName]) -> Result<(), Error> {
        for slice in names.chunks(JOBS_A_SLICE).map(<[_]>::to_vec) {
            self.pass(move |pass| Ok(pass.edit_first(&slice)?))?;
        }
        Ok(())
    }
}
