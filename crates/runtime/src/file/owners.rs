//! Keeping apart the definitions of programs and servers that share a database.

use std::collections::BTreeMap;

use tocsin_engine::JobName;
use tocsin_store::{Error as StoreError, Named, Owner, Reader};

use crate::{Error, Pass};

/// The owner of each job that was not made through the API.
pub(crate) struct JobOwners(BTreeMap<String, Owner>);

impl JobOwners {
    pub(crate) fn read(db: &mut Reader<'_>) -> Result<Self, StoreError> {
        db.owners(Named::Job).map(Self)
    }

    pub(crate) fn of(&self, job: &JobName) -> &Owner {
        self.0.get(job.as_str()).unwrap_or(&Owner::Servers)
    }
}

/// Tells whether a notifier is one of `program`'s, or of the servers' if that holds none.
pub(crate) fn speaks_for(
    holders: &BTreeMap<String, Owner>,
    program: Option<&str>,
    notifier: &str,
) -> bool {
    let program = program.filter(|_| holders.values().any(|it| it.program() == program));
    holders.get(notifier).and_then(Owner::program) == program
}

/// Refuses a name that `owner` may not take from its `holder`.
pub(super) fn require_name(
    owner: &Owner,
    kind: Named,
    name: &str,
    holder: &Owner,
) -> Result<(), Error> {
    let may_take = match (owner.program(), holder.program()) {
        // The code is loaded first, so a name that is in both is refused in the file.
        (Some(own), Some(other)) if own == other => !matches!(holder, Owner::Code(_)),
        _ => false,
    };
    match may_take || owner == holder {
        true => Ok(()),
        false => Err(Error::Owned(kind, name.into(), holder.clone())),
    }
}

impl Pass<'_, '_> {
    pub(super) fn require_names<T>(
        &mut self,
        owner: &Owner,
        kind: Named,
        wanted: &BTreeMap<String, T>,
    ) -> Result<(), Error> {
        let holders = self.db.owners(kind)?;
        let mut held = holders.iter().filter(|it| wanted.contains_key(it.0));
        held.try_for_each(|(name, holder)| require_name(owner, kind, name, holder))
    }

    /// Makes `wanted` all the names of a kind that `owner` holds.
    pub(crate) fn hold_names<T>(
        &mut self,
        owner: &Owner,
        kind: Named,
        wanted: &BTreeMap<String, T>,
    ) -> Result<(), StoreError> {
        let mut held = self.db.owners(kind)?;
        held.retain(|_, holder| holder == owner);
        let held = || held.keys().map(String::as_str);
        self.db.set_owners(kind, held(), None)?;
        // Alerts wait for an absent notifier, and must be its owner's.
        if kind == Named::Notifier {
            (self.db).set_owners(Named::FormerNotifier, held(), Some(owner))?;
        }
        (self.db).set_owners(kind, wanted.keys().map(String::as_str), Some(owner))
    }
}
