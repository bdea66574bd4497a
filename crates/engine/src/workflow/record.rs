//! What a run's record says of its steps.

use std::collections::HashSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RunIf, StepSkip, When, Work, WorkflowStep};
use crate::words::words;
use crate::{Attempt, DateTime, Outcome, Run, StepName};

words! {
    /// How far a step has come.
    StepState {
        /// Waiting for the steps that it needs.
        Pending = "pending",
        /// Waiting for a slot.
        Queued = "queued",
        /// A task is under way.
        Running = "running",
        /// Waiting for a task's next attempt.
        Retrying = "retrying",
        /// Waiting for approval.
        Waiting = "waiting",
        /// Every task succeeded, or it was approved.
        Succeeded = "succeeded",
        /// A task failed for good, or the step's `error` says what went wrong.
        Failed = "failed",
        /// The run was cancelled during it.
        Cancelled = "cancelled",
        /// Left out by a condition, or because a step that it needs did not succeed.
        Skipped = "skipped",
    }
}

impl StepState {
    /// Whether nothing more will happen unless the run is retried.
    pub fn is_finished(self) -> bool {
        matches!(
            self,
            Self::Succeeded | Self::Failed | Self::Cancelled | Self::Skipped
        )
    }
}

/// What became of one step in one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Step")]
#[non_exhaustive]
pub struct StepRecord {
    /// Its name.
    pub name: StepName,
    /// How far it has come.
    pub state: StepState,
    /// The steps that must finish first. They stand before it in the record.
    pub needs: Vec<StepName>,
    /// The step whose output it iterates over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<StepName>,
    /// What must have become of the steps before it, unless that is `succeeded`.
    #[serde(default, skip_serializing_if = "RunIf::is_default")]
    pub run_if: RunIf,
    /// Set if it has a `when`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Box<When>>,
    /// Set if it was skipped by a condition, and not for a failure or a cancel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip_reason: Option<StepSkip>,
    /// It has failed, and `allow_failure` lets the run go on.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failure_allowed: bool,
    /// Its tasks: one, one for each item, or none for an approval.
    pub tasks: Tasks,
    /// When its first task, or its wait, began.
    #[schemars(with = "Option<DateTime>")]
    pub started_at: Option<Timestamp>,
    /// Unset until it has finished, and if it was skipped without a start.
    #[schemars(with = "Option<DateTime>")]
    pub ended_at: Option<Timestamp>,
    /// What went wrong, where no attempt says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Set if it is an approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The size of its output so far, as JSON.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub output_bytes: u64,
    /// The length of its output, if that is a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_items: Option<u32>,
    /// Why it has no output, if its tasks gave one that could not be kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_not_kept: Option<String>,
    /// How many attempts the run had when the step last began afresh. None of those counts for it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier_attempts: usize,
    /// How often it has begun afresh after a task of it had succeeded.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reruns: u32,
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

/// A step's tasks, counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Tasks {
    /// All of them. Under `for_each` it is 0 until the list is known.
    pub total: u32,
    /// Those with an attempt under way.
    pub running: u32,
    /// Those that succeeded.
    pub succeeded: u32,
    /// Those of them that had nothing to do.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub skipped: u32,
    /// Those that failed for good.
    pub failed: u32,
}

/// The wait for someone's approval.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Approval {
    /// When the wait runs out.
    #[schemars(with = "Option<DateTime>")]
    pub deadline: Option<Timestamp>,
    /// Who approved.
    pub by: Option<String>,
    /// When they did.
    #[schemars(with = "Option<DateTime>")]
    pub at: Option<Timestamp>,
}

impl StepRecord {
    /// Whether it has succeeded, and its output was kept.
    pub fn has_output(&self) -> bool {
        self.state == StepState::Succeeded && self.output_not_kept.is_none()
    }

    /// Whether later steps get no value for it. That of a step which has not succeeded is `null`.
    pub(crate) fn lacks_output(&self) -> bool {
        self.output_not_kept.is_some() && self.state == StepState::Succeeded
    }

    /// Whether it has finished in a way that lets its run succeed.
    pub fn is_done(&self) -> bool {
        self.state == StepState::Succeeded || self.skip_reason.is_some() || self.failure_allowed
    }

    /// What its `when` has come to, if it has one that has been evaluated.
    pub(crate) fn verdict(&self) -> Option<bool> {
        self.when.as_ref()?.verdict
    }

    pub(crate) fn new(step: &WorkflowStep, earlier_attempts: usize) -> Self {
        let is_approval = matches!(step.work, Work::Approval);
        Self {
            name: step.name.clone(),
            state: StepState::Pending,
            needs: step.needs.clone(),
            for_each: step.for_each.clone(),
            run_if: step.run_if,
            when: step.when.as_ref().map(|when| when.record().into()),
            skip_reason: None,
            failure_allowed: false,
            tasks: Tasks {
                total: u32::from(!is_approval && step.for_each.is_none()),
                ..Tasks::default()
            },
            started_at: None,
            ended_at: None,
            error: None,
            approval: is_approval.then(Approval::default),
            output_bytes: 0,
            output_items: None,
            output_not_kept: None,
            earlier_attempts,
            reruns: 0,
        }
    }

    /// When it stops waiting for approval, if it waits.
    pub(crate) fn approval_deadline(&self) -> Option<Timestamp> {
        let deadline = self.approval.as_ref()?.deadline;
        deadline.filter(|_| self.state == StepState::Waiting)
    }

    pub(crate) fn end(&mut self, state: StepState, now: Timestamp) {
        (self.state, self.ended_at) = (state, Some(now));
    }

    pub(crate) fn skip(&mut self, reason: StepSkip) {
        (self.state, self.skip_reason) = (StepState::Skipped, Some(reason));
    }

    /// Ends a step whose tasks have all succeeded.
    pub(crate) fn complete(&mut self, now: Timestamp) {
        let tasks = self.tasks;
        if self.for_each.is_some() {
            self.output_items = Some(tasks.total);
        }
        self.started_at.get_or_insert(now);
        self.end(StepState::Succeeded, now);
        if tasks.total > 0 && tasks.skipped == tasks.total {
            self.skip(StepSkip::ExitCode);
        }
    }

    pub(crate) fn fail(&mut self, error: String, now: Timestamp) {
        self.error = Some(error);
        self.end(StepState::Failed, now);
    }
}

impl Run {
    /// Whether a step waits for approval.
    pub fn awaits_approval(&self) -> bool {
        match self.notes.flow.as_ref().map(|flow| flow.summary()) {
            Some(summary) if !summary.is_blank() => summary.any(StepState::Waiting),
            _ => (self.steps.iter()).any(|step| step.state == StepState::Waiting),
        }
    }

    /// The step that failed first, unless its failure is allowed.
    pub fn failed_step(&self) -> Option<&StepRecord> {
        let steps = self.steps.iter();
        steps
            .filter(|step| step.state == StepState::Failed && !step.failure_allowed)
            .min_by_key(|step| step.ended_at)
    }

    /// The attempt that says most about the run, with its number: the last, unless a step failed.
    ///
    /// Then it is the latest that failed one of that step's tasks for good, if any did.
    pub fn telling_attempt(&self) -> Option<(u32, &Attempt)> {
        let count = u32::try_from(self.attempts.len()).unwrap_or(u32::MAX);
        let mut newest_first = (1..=count).rev().zip(self.attempts.iter().rev());
        let Some(step) = self.failed_step() else {
            return newest_first.next();
        };
        let mut seen = HashSet::new();
        newest_first
            .take(self.attempts.len().saturating_sub(step.earlier_attempts))
            .filter(|(_, attempt)| attempt.step.as_ref() == Some(&step.name))
            .find(|(_, attempt)| {
                seen.insert(attempt.item) && attempt.outcome != Some(Outcome::Succeeded)
            })
    }
}

impl Attempt {
    /// Its task, as `step`, `step[3]` or `step (when)`, if it belongs to a workflow.
    pub fn task(&self) -> Option<String> {
        let step = self.step.as_ref()?;
        Some(match self.item {
            Some(item) => format!("{step}[{item}]"),
            None if self.is_condition => format!("{step} (when)"),
            None => step.to_string(),
        })
    }
}
