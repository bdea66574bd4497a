//! What maintenance does to a job, in words.

use jiff::Timestamp;
use tocsin_api::UnderMaintenance;
use tocsin_engine::{Coverage, MaintenanceRule, Run};

use super::Case;

impl Case<'_> {
    fn coverage(&self) -> Coverage<'_> {
        (self.maintenances).of(&self.stored.name, self.job, self.stored.state.is_awaited())
    }

    /// That the job is under maintenance now, if it is.
    pub(super) fn maintenance_now(&self) -> Option<String> {
        let window = UnderMaintenance::from(self.coverage().holding(self.now)?);
        Some(format!("the job is under {}", window.phrase(&self.zone)))
    }

    /// Why an occurrence was skipped for maintenance. The record outlasts the window.
    pub(super) fn skipped_for_maintenance(&self, run: &Run, at: Timestamp) -> String {
        match (self.coverage().at(at), &run.note) {
            (Some(stretch), _) if stretch.window.of.terms.note == run.note => {
                format!(
                    "the job was under {}",
                    UnderMaintenance::from(stretch.window).name()
                )
            }
            (_, Some(note)) => format!("the job was under maintenance ({note})"),
            (_, None) => "the job was under maintenance".into(),
        }
    }

    /// The maintenance that deferred what was due at `at`, if one did.
    pub(super) fn deferred_by(&self, at: Timestamp) -> Option<String> {
        Some(UnderMaintenance::from(self.coverage().at(at)?.window).name())
    }

    /// What will become of an occurrence that has no record yet, if maintenance decides that.
    pub(super) fn maintenance_fate(&self, at: Timestamp) -> Option<String> {
        let Some(stretch) = self.coverage().at(at) else {
            let hold = self.maintenance_now().filter(|_| at <= self.now)?;
            return Some(format!("is due, and waits, because {hold}"));
        };
        let window = UnderMaintenance::from(stretch.window);
        let phrase = window.phrase(&self.zone);
        Some(match stretch.rule {
            MaintenanceRule::Skip => {
                format!("will be skipped, because it falls in {}", window.name())
            }
            _ if at <= self.now && self.maintenance_now().is_none() => return None,
            _ if self.stored.state.is_awaited() => {
                format!(
                    "falls in {phrase}; it is deferred and then run if another job waits for it, and otherwise follows the rule `{}`",
                    stretch.window.of.terms.rule
                )
            }
            MaintenanceRule::Defer => {
                format!("is deferred by {phrase}, when `catch_up` decides on it")
            }
        })
    }

    /// What comes next, if maintenance has a say in it.
    pub(super) fn maintenance_outlook(&self) -> Option<String> {
        if let Some(hold) = self.maintenance_now() {
            return Some(format!("nothing starts, because {hold}"));
        }
        let next = self.stored.state.next_occurrence(self.job)?.start;
        let fate = self.maintenance_fate(next)?;
        Some(format!(
            "the next occurrence, at {}, {fate}",
            self.time(next)
        ))
    }
}
