//! Whether a job is paused, absent from its file, or removed.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobState, part};
use crate::{DateTime, Job, JobName, ON_TIME, later};

/// How soon to ask again whether a clock that has jumped can be trusted.
const DOUBT_PAUSE: Duration = Duration::from_hours(1);

part! {
    Status {
        created_at: Timestamp = "created_at" always,
        pause: Option<Pause> = "pause",
        removed: bool = "removed" always,
        /// Never set together with `removed`.
        absence: Option<Absence> = "absence",
        /// Where the history of a job that counts as removed has gone.
        renamed_to: Option<JobName> = "renamed_to",
    }
}

/// The time since a job left its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absence {
    /// When it left.
    pub since: Timestamp,
    /// An alert has been raised.
    pub(crate) is_told: bool,
    /// Its runs wait no longer.
    is_expired: bool,
}

impl Absence {
    /// How long a job's runs, or a notifier's alerts, wait for it to come back.
    pub const RUNS_KEPT: Duration = Duration::from_hours(7 * 24);
}

/// Since when, and why, a job is paused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    /// When it began.
    #[schemars(with = "DateTime")]
    pub since: Timestamp,
    /// Who began it.
    pub cause: PauseCause,
    /// When it ends by itself, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub until: Option<Timestamp>,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Who paused a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "snake_case")]
pub enum PauseCause {
    /// Someone asked.
    Operator,
    /// A run failed, and the job's policy is to pause.
    Failure,
    /// The time that `tocsin run` was given is up. The run that is under way finishes, with its retries.
    TimeUp,
}

impl Status {
    pub(crate) fn new(created_at: Timestamp) -> Self {
        Self {
            created_at,
            ..Self::default()
        }
    }

    pub(super) fn renamed(&self, to: JobName) -> Self {
        Self {
            removed: true,
            renamed_to: Some(to),
            ..Self::new(self.created_at)
        }
    }

    /// Returns `false`, and keeps the earlier cause, if the job was paused already.
    pub(crate) fn pause(&mut self, since: Timestamp, cause: PauseCause) -> bool {
        // The pause for a failure must outlast one that ends by itself.
        (self.pause).take_if(|it| it.until.is_some() && cause == PauseCause::Failure);
        let is_new = self.pause.is_none();
        self.pause.get_or_insert(Pause {
            since,
            cause,
            until: None,
            note: None,
        });
        is_new
    }

    /// Sets when the pause ends. It keeps its note unless it is given another.
    pub(crate) fn amend_pause(&mut self, until: Option<Timestamp>, note: Option<String>) {
        if let Some(pause) = &mut self.pause {
            (pause.until, pause.note) = (until, note.or(pause.note.take()));
        }
    }

    pub(crate) fn resume(&mut self) {
        self.pause = None;
    }

    pub(crate) fn remove(&mut self) {
        (self.removed, self.absence) = (true, None);
    }

    /// Brings back a job that was removed, unpaused. Returns `false` for any other.
    pub(crate) fn revive(&mut self) -> bool {
        let was_removed = self.removed;
        if was_removed {
            (self.removed, self.pause, self.renamed_to) = (false, None, None);
        }
        was_removed
    }

    pub(crate) fn begin_absence(&mut self, since: Timestamp) {
        self.absence.get_or_insert(Absence {
            since,
            is_told: false,
            is_expired: false,
        });
    }

    pub(crate) fn end_absence(&mut self) -> Option<Absence> {
        self.absence.take()
    }

    pub(crate) fn set_clock_back(&mut self, now: Timestamp) {
        if let Some(absence) = &mut self.absence {
            absence.since = absence.since.min(now);
        }
    }

    /// Lets an absence expire by the `trusted` time. Returns whether to tell now of the runs that wait.
    pub(crate) fn follow_absence(
        &mut self,
        now: Timestamp,
        trusted: Timestamp,
        has_runs: bool,
    ) -> bool {
        let Some(absence) = &mut self.absence else {
            return false;
        };
        absence.is_expired |= later(absence.since, Absence::RUNS_KEPT) <= trusted;
        let tells = !absence.is_told && has_runs && later(absence.since, ON_TIME) <= now;
        absence.is_told |= tells;
        tells
    }

    /// When [`follow_absence`](Self::follow_absence) next has something to do.
    pub(crate) fn absence_deadline(
        &self,
        now: Timestamp,
        trusted: Timestamp,
        has_runs: bool,
    ) -> Option<Timestamp> {
        let absence = self.absence.filter(|it| !it.is_expired)?;
        let end = later(absence.since, Absence::RUNS_KEPT);
        Some(if !absence.is_told && has_runs {
            later(absence.since, ON_TIME)
        } else if end <= now && end > trusted {
            later(now, DOUBT_PAUSE)
        } else {
            end
        })
    }
}

impl JobState {
    /// When the job was added.
    pub fn created_at(&self) -> Timestamp {
        self.status.created_at
    }

    /// Set while the job is paused.
    pub fn pause(&self) -> Option<&Pause> {
        self.status.pause.as_ref()
    }

    /// Whether occurrences are skipped as `paused`.
    pub(crate) fn is_held(&self, job: &Job) -> bool {
        self.status.pause.is_some() || !job.enabled
    }

    /// Whether the job was removed, and only its history remains.
    pub fn is_removed(&self) -> bool {
        self.status.removed
    }

    /// The job's new name, if it was renamed.
    pub fn renamed_to(&self) -> Option<&JobName> {
        self.status.renamed_to.as_ref()
    }

    /// Set while the job is out of its file.
    pub fn absence(&self) -> Option<Absence> {
        self.status.absence
    }

    /// Whether the job is neither absent nor removed.
    pub fn is_defined(&self) -> bool {
        !self.status.removed && self.status.absence.is_none()
    }

    /// Whether nothing waits for the job any more: it was removed, or has been absent too long.
    pub fn is_given_up(&self) -> bool {
        self.status.removed
            || self
                .status
                .absence
                .is_some_and(|absence| absence.is_expired)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    #[test]
    fn an_absence_is_told_once_and_expires_only_by_the_trusted_clock() {
        let mut status = Status::default();
        status.begin_absence(START);
        assert!(!status.follow_absence(START, START, true));
        let end = later(START, Absence::RUNS_KEPT);
        assert!(status.follow_absence(end, START, true));
        assert_eq!(
            status.absence_deadline(end, START, true),
            Some(later(end, DOUBT_PAUSE))
        );
        assert!(!status.follow_absence(end, end, true));
        assert_eq!(status.absence_deadline(end, end, true), None);
    }

    #[test]
    fn a_pause_keeps_its_first_cause_until_the_job_is_removed_and_comes_back() {
        let mut status = Status::default();
        assert!(status.pause(START, PauseCause::Failure));
        assert!(!status.pause(START, PauseCause::Operator) && !status.revive());
        assert_eq!(
            status.pause.as_ref().map(|it| it.cause),
            Some(PauseCause::Failure)
        );
        status.remove();
        assert!(status.revive());
        assert_eq!(status, Status::default());
    }
}
