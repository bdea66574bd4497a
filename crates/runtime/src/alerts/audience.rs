//! Which notifiers hear of an alert.

use std::collections::BTreeMap;

use tocsin_engine::{Alert, JobName, Origin};
use tocsin_store::{Error, Named, Owner, Reader};

use crate::file::speaks_for;

/// The notifiers, read once for any number of alerts. It must not outlast a change to them.
#[derive(Default)]
pub(crate) struct Audiences {
    present: Option<Notifiers>,
    former: Option<Notifiers>,
}

struct Notifiers {
    /// Each with whether it hears of what names none.
    known: BTreeMap<String, bool>,
    /// Read only where several owners can share the database.
    holders: Option<BTreeMap<String, Owner>>,
}

impl Audiences {
    pub(super) fn of_alert(
        &mut self,
        db: &mut Reader<'_>,
        alert: &Alert,
    ) -> Result<Vec<String>, Error> {
        let stored = alert.job.as_ref().map(|name| db.listed_job(name));
        let stored = stored.transpose()?.flatten();
        let named = stored
            .as_ref()
            .and_then(|it| it.definition.job.notify.as_deref());
        self.of(db, alert.job.as_ref(), named)
    }

    /// The defaults stand in for a notifier that has been removed since a job named it.
    pub(super) fn of(
        &mut self,
        db: &mut Reader<'_>,
        job: Option<&JobName>,
        named: Option<&[String]>,
    ) -> Result<Vec<String>, Error> {
        // The alert waits for the former ones, in case their file is only away for a moment.
        let kinds = [
            (Named::Notifier, &mut self.present),
            (Named::FormerNotifier, &mut self.former),
        ];
        for (kind, read) in kinds {
            let notifiers = match read {
                Some(notifiers) => notifiers,
                None => read.insert(Notifiers::read(db, kind)?),
            };
            let mut known = notifiers.for_job(db, job)?;
            let defaults =
                named.is_none_or(|named| named.iter().any(|name| !known.contains_key(name)));
            known.retain(|name, is_default| {
                (defaults && *is_default) || named.is_some_and(|named| named.contains(name))
            });
            if !known.is_empty() {
                return Ok(known.into_keys().collect());
            }
        }
        Ok(Vec::new())
    }
}

impl Notifiers {
    fn read(db: &mut Reader<'_>, kind: Named) -> Result<Self, Error> {
        let known = match kind {
            Named::FormerNotifier => db.absent_notifiers()?,
            _ => db.notifiers()?,
        };
        let holders = (db.is_shared() && !known.is_empty()).then(|| db.owners(kind));
        let holders = holders.transpose()?;
        Ok(Self { known, holders })
    }

    /// Each notifier, with whether it is a default for `job`'s owner.
    fn for_job(
        &self,
        db: &mut Reader<'_>,
        job: Option<&JobName>,
    ) -> Result<BTreeMap<String, bool>, Error> {
        let mut known = self.known.clone();
        let (Some(job), Some(holders)) = (job, &self.holders) else {
            return Ok(known);
        };
        let owner = db.owner(Named::Job, job.as_str())?;
        // Where only programs have notifiers, nobody else could hear of the API's jobs.
        if owner == Owner::Servers
            && holders.values().all(|it| it.program().is_some())
            && db
                .listed_job(job)?
                .is_some_and(|it| it.definition.origin == Origin::Api)
        {
            return Ok(known);
        }
        for (name, is_default) in &mut known {
            *is_default &= speaks_for(holders, owner.program(), name);
        }
        Ok(known)
    }
}
