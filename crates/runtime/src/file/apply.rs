//! Applying the load that is in force.
//!
//! Every pass of every server applies a slice of it, and a job that is claimed before its slice has
//! its own edit applied first. So nothing starts under a definition that has been replaced.

use std::collections::{BTreeMap, BTreeSet};

use tocsin_engine::JobName;
use tocsin_store::{Claims, Definition, Error, JobEdit, JobEdits, Load, LoadState, Named};

use crate::Pass;
use crate::effort::STEPS;

/// How many jobs a slice changes.
const JOBS_A_SLICE: usize = 128;

/// A rename rewrites its job's history, so it counts as its records and this many more.
const RECORDS_A_RENAME: i64 = 16;
const RECORDS_A_SLICE: i64 = 1024;

/// How much of the work that some edits bring is done now.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Slice,
    All,
}

/// The jobs that some edits were about.
#[derive(Default)]
struct Applied {
    done: BTreeSet<JobName>,
    /// Those whose edits stay staged for a later pass, with both names of each rename.
    left: BTreeSet<JobName>,
}

impl Pass<'_, '_> {
    /// Takes up the load that is in force, in a pass that is exclusive.
    pub(crate) fn follow_load(&mut self) -> Result<(), Error> {
        self.load = Some(self.db.load()?).filter(|load| load.state == LoadState::Applying);
        let held = Vec::from_iter(self.jobs.keys().cloned());
        self.apply_named(&held, Extent::Slice)?;
        self.apply_slice()
    }

    /// Changes the next few jobs, and ends the load if they were the last.
    pub(super) fn apply_slice(&mut self) -> Result<(), Error> {
        let Some(load) = self.load.take() else {
            return Ok(());
        };
        let edits = self.db.next_edits(&load, JOBS_A_SLICE)?;
        let room = JOBS_A_SLICE - edits.len();
        let mut left = self.apply(&load, edits, Extent::Slice)?.left;
        let mut is_done = left.is_empty() && room > 0;
        left.retain(|name| self.jobs.contains_key(name));
        self.set_aside(&left)?;
        if is_done {
            let behind = self.db.jobs_behind_calendars(room)?;
            self.follow_calendars(&behind)?;
            is_done = behind.len() < room;
        }
        if is_done {
            self.report.has_edits = true;
            return self.db.end_load(load.number);
        }
        self.load = Some(load);
        Ok(())
    }

    /// Brings jobs up to date that are about to be claimed by name.
    pub(crate) fn edit_first<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<(), Error> {
        self.apply_named(names, Extent::All).map(drop)
    }

    /// Gives a job its edit if that fits in a slice, and says whether it is still staged.
    pub(crate) fn awaits_edit(&mut self, name: &JobName) -> Result<bool, Error> {
        Ok(self.apply_named([name], Extent::Slice)?.left.contains(name))
    }

    /// Takes the jobs that the load changes out of `claims`, and gives each its edit and a step.
    ///
    /// They are then let go of, since one may now belong in another queue, or under another name.
    pub(crate) fn edit_claims(&mut self, claims: &mut Claims) -> Result<(), Error> {
        if self.load.is_none() {
            return Ok(());
        }
        let Applied { done, left } = self.apply_named(claims.keys(), Extent::Slice)?;
        claims.retain(|name, _| !done.contains(name) && !left.contains(name));
        for name in &done {
            if let Some(claimed) = self.jobs.get_mut(name) {
                self.effort.tick(&mut claimed.machine);
            }
        }
        self.save_and_report(&done)
    }

    fn apply_named<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n JobName>,
        extent: Extent,
    ) -> Result<Applied, Error> {
        // Without it, the claims that are made from here on do not come back here.
        let Some(load) = self.load.take() else {
            return Ok(Applied::default());
        };
        let names = Vec::from_iter(names);
        let edits = self.db.edits_of(&load, names.iter().copied())?;
        let mut applied = self.apply(&load, edits, extent)?;
        self.set_aside(&applied.left)?;
        let others = names.into_iter().filter(|it| !applied.left.contains(*it));
        let behind = self.db.behind_calendars(others)?;
        self.follow_calendars(&behind)?;
        applied.done.extend(behind);
        self.load = Some(load);
        Ok(applied)
    }

    /// Keeps jobs from starting anything until they have had their edits.
    fn set_aside(&mut self, names: &BTreeSet<JobName>) -> Result<(), Error> {
        self.save_and_report(names)?;
        self.db.await_edits(names)
    }

    /// Skips a slice of each backlog that an edit would count, and adds the jobs that are still behind to `left`.
    fn slice_backlogs(
        &mut self,
        edits: &BTreeMap<JobName, JobEdit>,
        left: &mut BTreeSet<JobName>,
    ) -> Result<(), Error> {
        let mut edited = Vec::new();
        for (name, edit) in edits.iter().filter(|it| !left.contains(it.0)) {
            if let JobEdit::Define { definition, from } = edit {
                let names = [name, from.as_ref().unwrap_or(name)];
                edited.push((name, names, &definition.job));
                edited.extend(from.iter().map(|old| (old, names, &definition.job)));
            }
        }
        self.claim_readable(edited.iter().map(|it| it.0))?;
        edited.retain(|(name, _, job)| {
            (self.jobs.get(*name)).is_some_and(|it| it.machine.has_backlog_to_settle(job))
        });
        // In equal shares, so that a short backlog never waits for a long one.
        let steps = STEPS.div_ceil(edited.len().max(1) as u64);
        for (name, names, _) in edited {
            if (self.jobs.get_mut(name)).is_some_and(|it| it.machine.skip_slice_for_change(steps)) {
                left.extend(names.map(JobName::clone));
            }
        }
        Ok(())
    }

    /// Applies `edits`. A slice leaves the renames that it has no room for, and the jobs that are behind.
    fn apply(&mut self, load: &Load, edits: JobEdits, extent: Extent) -> Result<Applied, Error> {
        let mut records = match extent {
            Extent::Slice => RECORDS_A_SLICE,
            Extent::All => i64::MAX,
        };
        let mut applied = Applied::default();
        let edits = self.with_partners(load, edits, &mut applied)?;
        let mut renames = Vec::from_iter(edits.iter().filter_map(|(new, edit)| match edit {
            JobEdit::Define { from, .. } => Some((from.as_ref()?, new)),
            _ => None,
        }));
        let most = usize::try_from(records / RECORDS_A_RENAME).unwrap_or(usize::MAX);
        self.claim_readable(renames.iter().take(most).map(|it| it.0))?;
        let fitting = renames.iter().take_while(|(old, _)| {
            let has_room = records > 0;
            records -= RECORDS_A_RENAME + self.records_of(old);
            has_room
        });
        let later = renames.split_off(fitting.count());
        (applied.left).extend(
            later
                .into_iter()
                .flat_map(|(old, new)| [old.clone(), new.clone()]),
        );
        if extent == Extent::Slice {
            self.slice_backlogs(&edits, &mut applied.left)?;
            renames.retain(|(_, new)| !applied.left.contains(*new));
        }
        let moved = self.rename_all(renames)?;

        let (mut defined, mut leaving, mut owned) = (Vec::new(), Vec::new(), Vec::new());
        for (name, edit) in edits.iter().filter(|it| !applied.left.contains(it.0)) {
            match edit {
                JobEdit::Leave { .. } if moved.contains(name) => {}
                JobEdit::Leave { .. } => leaving.push(name),
                JobEdit::Adopt => owned.push(name.as_str()),
                JobEdit::Define { definition, .. } => {
                    owned.push(name.as_str());
                    defined.push((name, definition.clone()));
                }
            }
            applied.done.insert(name.clone());
        }
        self.claim_all(leaving.iter().copied())?;
        for name in leaving {
            let claimed = self.jobs.get_mut(name);
            if let Some(claimed) = claimed.filter(|it| it.machine.state().is_defined()) {
                claimed.machine.make_absent();
            }
        }
        let listed = load.owner.program().map(|_| &load.owner);
        self.db.set_owners(Named::Job, owned, listed)?;
        self.define_edited(defined)?;
        (self.db).forget_edits(applied.done.iter().map(|name| (name, load.number)))?;
        Ok(applied)
    }

    /// The edits that can be read, with the other half of each rename. The rest are reported, and count as done.
    fn with_partners(
        &mut self,
        load: &Load,
        mut edits: JobEdits,
        applied: &mut Applied,
    ) -> Result<BTreeMap<JobName, JobEdit>, Error> {
        let partners = edits.values().flatten().filter_map(JobEdit::partner);
        let missing = partners.filter(|name| !edits.contains_key(*name));
        let mut halves = self.db.edits_of(load, missing)?;
        edits.append(&mut halves);
        let mut readable = BTreeMap::new();
        for (name, edit) in edits {
            match edit {
                Ok(edit) => drop(readable.insert(name, edit)),
                Err(error) => {
                    applied.done.insert(name.clone());
                    self.report.unreadable.push((name, error.to_string()));
                }
            }
        }
        Ok(readable)
    }

    fn define_edited(&mut self, mut jobs: Vec<(&JobName, Definition)>) -> Result<(), Error> {
        self.give_present_days(jobs.iter_mut().map(|it| &mut it.1))?;
        let jobs = Vec::from_iter(jobs.iter().map(|(name, definition)| (*name, definition)));
        let revisions = self.store_definitions(&jobs)?;
        // New jobs are let go of, but folder watchers learn of theirs from the report.
        let new = (jobs.iter().zip(revisions))
            .filter(|((_, definition), revision)| *revision == 1 && definition.job.watch.is_none());
        self.save_unreported(new.map(|((name, _), _)| *name))
    }
}
