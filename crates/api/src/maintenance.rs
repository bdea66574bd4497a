//! Maintenance, and pauses that end by themselves.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{DateTime, JobName, MaintenanceRule, MaintenanceWindow, words};

use crate::words::{instant, listed};

/// A maintenance to start. It needs `all`, or else `tags` or `jobs`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMaintenance {
    /// Whether it covers every job.
    #[serde(default)]
    pub all: bool,
    /// It covers the jobs that have one of these tags, now or later.
    #[serde(default)]
    pub tags: Vec<String>,
    /// It covers the jobs of these names.
    #[serde(default)]
    pub jobs: Vec<JobName>,
    /// How long it lasts, such as `2h`. Without this or `until`, it lasts until it is ended.
    #[serde(rename = "for")]
    pub length: Option<String>,
    /// When it ends.
    #[schemars(with = "Option<DateTime>")]
    pub until: Option<Timestamp>,
    /// What becomes of the occurrences in it; `skip` if not given.
    pub rule: Option<MaintenanceRule>,
    /// What it is for, in up to 1,000 bytes.
    pub note: Option<String>,
}

/// A pause to begin. If the job is paused already, this replaces its end.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPause {
    /// How long it lasts, such as `2h`. Without this or `until`, it lasts until the job is resumed.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub length: Option<String>,
    /// When it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub until: Option<Timestamp>,
    /// What it is for, in up to 1,000 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

words! {
    /// How a maintenance stands.
    MaintenanceState {
        /// A window of it is open.
        Active = "active",
        /// It recurs, and its next window has yet to open.
        Scheduled = "scheduled",
        /// It has no window left.
        Ended = "ended",
    }
}

/// A period in which some jobs start nothing, or a series of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Maintenance")]
pub struct MaintenanceView {
    /// Its number, or its name if a jobs file defines it.
    pub id: String,
    /// How it stands.
    pub state: MaintenanceState,
    /// Whether it covers every job.
    pub all: bool,
    /// It covers the jobs that have one of these tags.
    pub tags: Vec<String>,
    /// It covers the jobs of these names.
    pub jobs: Vec<JobName>,
    /// What becomes of the occurrences in it.
    pub rule: MaintenanceRule,
    /// What it is for.
    pub note: Option<String>,
    /// Who started it, unless a jobs file did.
    pub by: Option<String>,
    /// When its windows open, and for how long, in English. Null unless it recurs.
    pub recurs: Option<String>,
    /// The start of its present or next window. Once it has ended, when it was started or loaded.
    #[schemars(with = "DateTime")]
    pub since: Timestamp,
    /// The end of the same. Null until that is known.
    #[schemars(with = "Option<DateTime>")]
    pub until: Option<Timestamp>,
    /// While it is active, how many attempts of its jobs are still running.
    pub running: usize,
}

impl MaintenanceView {
    /// Its jobs in words: `all jobs`, or `tag db; jobs load, report`.
    pub fn covers(&self) -> String {
        let plural = |count| if count == 1 { "" } else { "s" };
        let tags =
            listed(self.tags.iter()).map(|it| format!("tag{} {it}", plural(self.tags.len())));
        let jobs =
            listed(self.jobs.iter()).map(|it| format!("job{} {it}", plural(self.jobs.len())));
        let both = tags
            .into_iter()
            .chain(jobs)
            .reduce(|tags, jobs| format!("{tags}; {jobs}"));
        both.unwrap_or_else(|| "all jobs".into())
    }
}

/// The window that holds a job. Of several, it is the one that ends last.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnderMaintenance {
    /// The maintenance's number or name.
    pub id: String,
    /// When the window opened.
    #[schemars(with = "DateTime")]
    pub since: Timestamp,
    /// When it closes, if that is known.
    #[schemars(with = "Option<DateTime>")]
    pub until: Option<Timestamp>,
    /// What it is for.
    pub note: Option<String>,
}

impl From<MaintenanceWindow<'_>> for UnderMaintenance {
    fn from(window: MaintenanceWindow<'_>) -> Self {
        Self {
            id: window.of.id(),
            since: window.start,
            until: window.until(),
            note: window.of.terms.note.clone(),
        }
    }
}

impl UnderMaintenance {
    /// `maintenance 3 (new disks)`.
    pub fn name(&self) -> String {
        let note = self.note.as_ref().map(|note| format!(" ({note})"));
        format!("maintenance {}{}", self.id, note.unwrap_or_default())
    }

    /// `maintenance 3 (new disks) until Tue 2026-03-03 10:00:00 CET`.
    pub fn phrase(&self, zone: &TimeZone) -> String {
        let until = self.until.map(|at| instant(at, zone));
        format!(
            "{} until {}",
            self.name(),
            until.as_deref().unwrap_or("it is ended")
        )
    }
}
