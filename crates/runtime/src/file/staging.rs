//! Staging a plan in slices, and putting it in force in one short pass.

use std::time::Duration;

use tocsin_config::JobsFile;
use tocsin_store::{Error as StoreError, Load, LoadState, Named, Owner, Reader, StagedEdit};

use super::plan::Plan;
use super::program::reserve_handlers;
use super::{FileChanges, Turns, late_rename_warning};
use crate::{Error, Pass};

/// One pass stages no more edits than this, and stops adding to them at this many bytes.
const EDITS_A_SLICE: usize = 512;
const BYTES_A_SLICE: usize = 1 << 20;

/// Another server's load is waited for until it has stood still for this many pauses.
const PAUSE: Duration = Duration::from_millis(100);
const PAUSES: usize = 50;

/// On whose behalf definitions are loaded.
pub(crate) trait Offer: Clone + Send + 'static {
    fn owner(&self) -> Owner;

    /// Another owner, all of whose names pass to this one.
    fn absorbs(&self) -> Option<Owner> {
        None
    }

    /// The name of whatever has been replaced through another server, if loading would undo that.
    fn superseded(&self, _: &mut Reader<'_>) -> Result<Option<String>, StoreError> {
        Ok(None)
    }

    /// Called in the pass that decides whether it is loaded.
    fn record(&self, _: &mut Pass<'_, '_>, _is_loaded: bool) -> Result<(), Error> {
        Ok(())
    }
}

impl Offer for Owner {
    fn owner(&self) -> Owner {
        self.clone()
    }
}

/// What became of valid definitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FileFate {
    /// They are in force.
    Loaded(FileChanges),
    /// Nothing changed, because the file of this name has been replaced through another server.
    Superseded(String),
}

impl Turns<'_, '_, '_> {
    /// Makes `file` all that the offer's owner defines, and returns once every job follows it.
    pub(crate) fn load(&mut self, offer: &impl Offer, file: JobsFile) -> Result<FileFate, Error> {
        let fate = self.enforce(offer, file, None)?;
        self.complete_load()?;
        Ok(fate)
    }

    /// Like [`load`](Self::load), but waits for no other load if it can help it, and returns once `file` is in force.
    pub(crate) fn load_at_start(
        &mut self,
        offer: &impl Offer,
        file: JobsFile,
    ) -> Result<FileFate, Error> {
        let found = self.read(|db| db.load())?;
        // Its server may be dead. One that is not begins again.
        if let LoadState::Staging(_) = found.state {
            self.pass(move |pass| match pass.db.load()?.state {
                LoadState::Staging(_) => Ok(pass.db.end_load(found.number)?),
                _ => Ok(()),
            })?;
        }
        let is_own = found.state == LoadState::Applying && found.owner == offer.owner();
        self.enforce(offer, file, is_own.then_some(found))
    }

    /// Returns once every job follows the load in force, and nothing is left of earlier ones.
    pub(crate) fn complete_load(&mut self) -> Result<(), Error> {
        self.finish_load()?;
        self.forget_abandoned_edits()
    }

    /// Puts `file` in force, if possible as a part of the `unfinished` load.
    fn enforce(
        &mut self,
        offer: &impl Offer,
        mut file: JobsFile,
        mut unfinished: Option<Load>,
    ) -> Result<FileFate, Error> {
        let is_shared = self.read(|db| Ok(db.is_shared()))?;
        if let Some(program) = offer.owner().program().filter(|_| is_shared) {
            reserve_handlers(program, &mut file);
        }
        loop {
            let seen = unfinished
                .take()
                .map_or_else(|| self.await_other_loads(is_shared), Ok)?;
            match self.try_load(offer, &file, &seen) {
                Ok(Some(fate)) => return Ok(fate),
                Ok(None) => {}
                // A name may have seemed taken only because another load was half applied.
                Err(Error::Owned(..)) if self.read(|db| db.load())?.in_force != seen.in_force => {}
                Err(error @ (Error::Store(_) | Error::Unavailable(_))) => return Err(error),
                Err(refusal) => return self.forget_abandoned_edits().and(Err(refusal)),
            }
        }
    }

    fn await_other_loads(&mut self, is_shared: bool) -> Result<Load, Error> {
        let (mut last, mut pauses) = (LoadState::Over, 0);
        loop {
            let load = self.read(|db| db.load())?;
            pauses = if load.state == last { pauses + 1 } else { 0 };
            last = load.state;
            match load.state {
                LoadState::Applying => self.finish_load()?,
                LoadState::Staging(_)
                    if is_shared && pauses < PAUSES && !matches!(self, Self::Within(_)) =>
                {
                    std::thread::sleep(PAUSE);
                }
                LoadState::Staging(_) => self.pass(move |pass| match pass.db.load()?.state {
                    state if state == load.state => Ok(pass.db.end_load(load.number)?),
                    _ => Ok(()),
                })?,
                LoadState::Over => return Ok(load),
            }
        }
    }

    /// `None` if something has come between that the plan may depend on.
    fn try_load(
        &mut self,
        offer: &impl Offer,
        file: &JobsFile,
        seen: &Load,
    ) -> Result<Option<FileFate>, Error> {
        let (own, owner) = (offer.clone(), offer.owner());
        if self.read(|db| offer.superseded(db))?.is_some() {
            return self.pass(move |pass| pass.pass_over(&own));
        }
        let pending = self.keep_agreeing_edits(seen, file)?;
        let plan = Plan::make(self, &owner, offer.absorbs().as_ref(), file, &pending)?;
        // What is added to a load in force counts at once, so one pass must add it all.
        let amends = seen.state == LoadState::Applying;
        if amends && (plan.may_miss_renames || plan.edits.len() > EDITS_A_SLICE) {
            return Ok(None);
        }
        let has_work = plan.changes_calendars || !plan.edits.is_empty();
        let mut staging = Staging {
            owner,
            seen: seen.clone(),
            number: None,
        };
        let (mut slice, mut bytes) = (Vec::new(), 0);
        for (name, edit) in plan.edits {
            if !amends && (slice.len() == EDITS_A_SLICE || bytes >= BYTES_A_SLICE) {
                let full = std::mem::take(&mut slice);
                match self.pass(move |pass| Ok(staging.add(pass, &full)?))? {
                    Some(further) => (staging, bytes) = (further, 0),
                    None => return Ok(None),
                }
            }
            let edit = StagedEdit::new(name, edit)?;
            bytes += edit.bytes();
            slice.push(edit);
        }

        let shared = JobsFile {
            pools: file.pools.clone(),
            calendars: file.calendars.clone(),
            maintenance: file.maintenance.clone(),
            notifiers: file.notifiers.clone(),
            notify: file.notify.clone(),
            ..JobsFile::default()
        };
        // An empty file is an accident more often than not, and someone must be left to hear of it.
        let sets_notifiers = !(file.jobs.is_empty() && file.notifiers.is_empty())
            || matches!(staging.owner, Owner::Code(_));
        let fate = self.pass(move |pass| {
            let owner = &own.owner();
            if pass.db.load()?.in_force != staging.seen.in_force {
                return Ok(None);
            }
            let obstacle = (pass.pass_over(&own).transpose())
                .or_else(|| pass.require_shared_names(owner, &shared).err().map(Err));
            if let Some(obstacle) = obstacle {
                (staging.number.iter()).try_for_each(|&number| pass.db.end_load(number))?;
                return obstacle.map(Some);
            }
            if has_work && staging.add(pass, &slice)?.is_none() {
                return Ok(None);
            }
            if let Some(absorbed) = own.absorbs() {
                pass.db.change_owner(&absorbed, owner)?;
            }
            pass.define_shared(owner, &shared, sets_notifiers)?;
            own.record(pass, true)?;
            if has_work {
                pass.db.enforce_load()?;
                pass.follow_load()?;
            }
            Ok(Some(FileFate::Loaded(plan.changes)))
        })?;
        if let Some(FileFate::Loaded(_)) = fate {
            for (name, old) in &plan.late_renames {
                tracing::warn!(job = %name, "{}", late_rename_warning(old));
            }
        }
        Ok(fate)
    }

    fn forget_abandoned_edits(&mut self) -> Result<(), Error> {
        loop {
            let edits = self.read(|db| db.abandoned_edits(EDITS_A_SLICE))?;
            if edits.is_empty() {
                return Ok(());
            }
            self.pass(move |pass| {
                Ok(pass.db.forget_edits(edits.iter().map(|it| (&it.0, it.1)))?)
            })?;
        }
    }
}

/// A plan that is being stored.
struct Staging {
    owner: Owner,
    /// The latest load when it was made.
    seen: Load,
    /// Its own load's, once that has begun.
    number: Option<i64>,
}

impl Staging {
    /// `None` if the plan no longer holds.
    fn add(
        mut self,
        pass: &mut Pass<'_, '_>,
        edits: &[StagedEdit],
    ) -> Result<Option<Self>, StoreError> {
        if self.seen.state == LoadState::Applying {
            return Ok(pass.db.amend_load(self.seen.number, edits)?.then_some(self));
        }
        let now = pass.now();
        let number = match self.number {
            Some(number) => number,
            None => {
                let latest = pass.db.load()?;
                if (latest.number, latest.in_force) != (self.seen.number, self.seen.in_force) {
                    return Ok(None);
                }
                *self.number.insert(pass.db.begin_load(&self.owner, now)?)
            }
        };
        Ok(pass.db.stage(number, edits, now)?.then_some(self))
    }
}

impl Pass<'_, '_> {
    /// Records that an offer is superseded, if it is.
    fn pass_over(&mut self, offer: &impl Offer) -> Result<Option<FileFate>, Error> {
        let Some(name) = offer.superseded(self.db)? else {
            return Ok(None);
        };
        offer.record(self, false)?;
        Ok(Some(FileFate::Superseded(name)))
    }

    fn require_shared_names(&mut self, owner: &Owner, file: &JobsFile) -> Result<(), Error> {
        self.require_names(owner, Named::Pool, &file.pools)?;
        self.require_names(owner, Named::Calendar, &file.calendars)?;
        self.require_names(owner, Named::Maintenance, &file.maintenance)?;
        self.require_names(owner, Named::Notifier, &file.notifiers)
    }

    /// Stores what a file's jobs share: its pools, calendars, maintenances and notifiers.
    fn define_shared(
        &mut self,
        owner: &Owner,
        file: &JobsFile,
        sets_notifiers: bool,
    ) -> Result<(), StoreError> {
        self.hold_names(owner, Named::Pool, &file.pools)?;
        self.db.set_pools(&file.pools)?;
        if sets_notifiers {
            self.hold_names(owner, Named::Notifier, &file.notifiers)?;
            let now = self.now();
            self.db.set_notifiers(&file.notifiers, &file.notify, now)?;
        }
        self.hold_names(owner, Named::Calendar, &file.calendars)?;
        self.db.set_calendars(&file.calendars)?;
        self.define_maintenances(owner, &file.maintenance)?;
        // A notifier that was mended is tried at once.
        self.report.has_alerts = true;
        self.check_calendars()
    }
}
