//! Keeping jobs in step with their holiday calendars.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tocsin_engine::{Alert, AlertKind, JobName, earlier};
use tocsin_store::{Definition, Error as StoreError};

use crate::{Error, Handle, Pass};

const REMINDER: Duration = Duration::from_hours(24);

/// Each server has its own day, and leaves the reminder out if another has given it within this time.
const REMINDED_LATELY: Duration = Duration::from_hours(23);

/// Once a day, raises an alert for each calendar that is running out. Never returns.
pub async fn watch_calendars(handle: Handle) {
    loop {
        tokio::time::sleep(REMINDER).await;
        if let Err(error) = handle.act(|pass| Ok(pass.remind_of_calendars()?)).await {
            tracing::warn!(%error, "cannot check the calendars");
        }
    }
}

impl Pass<'_, '_> {
    /// `definition`, with the days of the stored calendar if it only names one.
    pub fn with_calendar(&mut self, definition: &Definition) -> Result<Definition, Error> {
        let mut definition = definition.clone();
        if (definition.job.holidays.as_ref()).is_some_and(|holidays| holidays.days.is_none())
            && let Some(holidays) = &mut Arc::make_mut(&mut definition.job).holidays
        {
            let days = self.db.calendar(&holidays.calendar)?;
            let unknown = || Error::UnknownCalendar(holidays.calendar.clone());
            holidays.days = Some(days.ok_or_else(unknown)?);
        }
        Ok(definition)
    }

    /// Gives each definition the days that its calendar has now. If that is gone, it keeps its own.
    pub(crate) fn give_present_days<'d>(
        &mut self,
        definitions: impl IntoIterator<Item = &'d mut Definition>,
    ) -> Result<(), StoreError> {
        let mut calendars = BTreeMap::new();
        for definition in definitions {
            if definition.job.holidays.is_some()
                && let Some(holidays) = &mut Arc::make_mut(&mut definition.job).holidays
            {
                let name = &holidays.calendar;
                if !calendars.contains_key(name) {
                    calendars.insert(name.clone(), self.db.calendar(name)?);
                }
                holidays.days = calendars[name].clone().or(holidays.days.take());
            }
        }
        Ok(())
    }

    /// Moves jobs that are behind their calendars to the present versions.
    pub(crate) fn follow_calendars(&mut self, names: &[JobName]) -> Result<(), StoreError> {
        self.claim_all(names)?;
        let is_defined = |name: &&JobName| {
            (self.jobs.get(*name)).is_some_and(|claimed| claimed.machine.state().is_defined())
        };
        let mut stored = self.db.readable_jobs(names.iter().filter(is_defined))?;
        self.give_present_days(stored.iter_mut().map(|it| &mut it.definition))?;
        let jobs = Vec::from_iter(stored.iter().map(|it| (&it.name, &it.definition)));
        self.store_definitions(&jobs)?;
        // The others are absent, removed or damaged, and get the days with their next definition.
        let moved = BTreeSet::from_iter(jobs.iter().map(|it| it.0));
        (self.db).detach_calendars(names.iter().filter(|name| !moved.contains(name)))
    }

    fn remind_of_calendars(&mut self) -> Result<(), StoreError> {
        let now = self.now();
        if (self.db).take_turn("calendars_checked_at", earlier(now, REMINDED_LATELY), now)? {
            self.check_calendars()?;
        }
        Ok(())
    }

    /// Raises an alert for each calendar that is running out.
    pub(crate) fn check_calendars(&mut self) -> Result<(), StoreError> {
        for (name, days) in self.db.calendars()? {
            if let Some(last) = days.runs_out(self.now()) {
                let summary = format!("calendar {name} has no holidays after {last}");
                let mut alert = Alert::new(AlertKind::CalendarEnding, self.now(), &summary);
                alert.subject = Some(name);
                self.raise_alert(alert)?;
            }
        }
        Ok(())
    }
}
