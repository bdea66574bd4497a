//! A stored job, as one caller may see it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_api::Spec;
use tocsin_engine::{JobName, JobState, StepName, Work};
use tocsin_schedule::{Occurrence, Schedule};
use tocsin_store::{Origin, RunFilter, StoredJob};

use super::jobs::{self, Secrets};
use super::{Result, activity, runs};

/// A stored job, as one caller may see it. Its definition stays inside, since that holds secrets.
pub struct ShownJob {
    pub(super) stored: StoredJob,
    pub(super) windows: activity::Windows,
    pub(super) secrets: Secrets,
    pub(super) host_zone: TimeZone,
}

/// A step's place in its workflow, without its action, which may hold secrets.
pub struct ShownStep {
    /// Unique in its workflow.
    pub name: StepName,
    /// The steps that must succeed first.
    pub needs: Vec<StepName>,
    /// What to call its kind of work.
    pub kind: &'static str,
    /// Whether it has a task for each item of a list.
    pub is_for_each: bool,
    /// What must have become of the steps before it.
    pub run_if: tocsin_engine::RunIf,
    /// Whether it has a `when`.
    pub has_when: bool,
}

pub(super) fn steps(stored: &StoredJob) -> Option<Vec<ShownStep>> {
    let steps = stored.definition.job.workflow()?.steps().iter();
    let shown = steps.map(|step| ShownStep {
        name: step.name.clone(),
        needs: step.needs.clone(),
        kind: match &step.work {
            Work::Approval => "approval",
            Work::Action(action) => action.kind(),
        },
        is_for_each: step.for_each.is_some(),
        run_if: step.run_if,
        has_when: step.when.is_some(),
    });
    Some(shown.collect())
}

impl ShownJob {
    /// Its name.
    pub fn name(&self) -> &JobName {
        &self.stored.name
    }

    /// Grows with each change of definition.
    pub fn revision(&self) -> i64 {
        self.stored.revision
    }

    /// Where it was defined.
    pub fn origin(&self) -> Origin {
        self.stored.definition.origin
    }

    /// How it stands.
    pub fn state(&self) -> &JobState {
        &self.stored.state
    }

    /// Its table, with any secrets that the caller may not read hidden.
    pub fn spec(&self) -> Result<Spec> {
        jobs::spec(&self.stored, self.secrets)
    }

    /// The zone in which to speak of it.
    pub fn zone(&self) -> Result<TimeZone> {
        jobs::zone(&self.stored, &self.host_zone)
    }

    /// When it runs, in English.
    pub fn sentence(&self) -> String {
        jobs::stored_sentence(&self.stored)
    }

    /// Its schedule.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.stored.definition.job.schedule.as_ref()
    }

    /// Its `start` and `until`.
    pub fn bounds(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        let job = &self.stored.definition.job;
        (job.start, job.until)
    }

    /// Its parameters, which are no secrets.
    pub fn params(&self) -> &[tocsin_engine::Param] {
        &self.stored.definition.job.params
    }

    /// Its tags.
    pub fn tags(&self) -> &[String] {
        &self.stored.definition.job.tags
    }

    /// The graph of its steps, if it has any.
    pub fn steps(&self) -> Option<Vec<ShownStep>> {
        steps(&self.stored)
    }

    /// Whether its definition lets it run.
    pub fn is_enabled(&self) -> bool {
        self.stored.definition.job.enabled
    }

    /// Whether it takes files.
    pub fn watches(&self) -> bool {
        self.stored.definition.job.watch.is_some()
    }

    /// Whether it has occurrences, and runs them here.
    pub fn can_backfill(&self) -> bool {
        self.schedule().is_some() && self.stored.definition.job.heartbeat().is_none()
    }

    /// Its records up to `now`, or up to where it had come if the clock has been set back.
    pub fn past(&self, now: Timestamp) -> RunFilter {
        runs::past(&self.stored, now)
    }

    /// Up to `count` of the occurrences that are still to run.
    pub fn next(&self, now: Timestamp, count: u64) -> Vec<Occurrence> {
        activity::next(&self.stored, now, count)
    }

    /// How many occurrences are still to run between each edge and the next.
    pub fn coming(&self, edges: &[Timestamp], now: Timestamp) -> Vec<u64> {
        self.windows.coming(&self.stored, edges, now)
    }

    /// Its times under maintenance between two instants, which are at most a week ago.
    pub fn maintenance(&self, from: Timestamp, to: Timestamp) -> Vec<activity::Period> {
        self.windows.periods(&self.stored, from, to)
    }

    /// A text that two jobs share only if, while neither is held, the same occurrences are to come by `to`.
    pub fn likeness(&self, now: Timestamp, to: Timestamp) -> Option<String> {
        let skipped = self.windows.skipped(&self.stored, now, to);
        Some(format!(
            "{}{skipped:?}",
            activity::likeness(&self.stored, now)?
        ))
    }
}
