//! What a blocked run waits for, as its record shows it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Window;
use crate::words::words;
use crate::{DateTime, JobName, Progress, Run, RunId, SkipReason, Trigger};

words! {
    /// What has become of occurrences that are not satisfied.
    Fate {
        /// Their job has yet to reach them.
        ToCome = "to_come",
        /// The run has yet to start.
        Queued = "queued",
        /// The run waits for other jobs in its turn, or for a heartbeat.
        Waiting = "waiting",
        /// The run is under way, or between attempts.
        Running = "running",
        /// The run failed.
        Failed = "failed",
        /// The run was cancelled.
        Cancelled = "cancelled",
        /// They were skipped.
        Skipped = "skipped",
        /// They are from before their job existed.
        NotRun = "not_run",
        /// They cannot come, since their job is paused or disabled.
        Paused = "paused",
        /// They cannot come, since their job has left its file or was removed.
        Absent = "absent",
        /// Their job cannot be read, or has had too many failures since for theirs to be kept apart.
        Unknown = "unknown",
    }
}

impl Fate {
    /// Whether they cannot come to be satisfied unless someone acts.
    pub fn needs_mending(self) -> bool {
        !matches!(
            self,
            Self::ToCome | Self::Queued | Self::Waiting | Self::Running
        )
    }

    /// Whether a job at this [standstill](crate::JobState::standstill) starts no further attempt of `run`.
    pub fn holds(self, run: &Run) -> bool {
        let is_paused_too = match run.progress {
            Progress::Retrying { .. } => !run.was_asked_for(),
            Progress::Queued => run.trigger == Trigger::Schedule && !run.was_asked_for(),
            _ => return false,
        };
        self == Self::Absent || is_paused_too
    }

    /// That of a run's occurrence, as far as this run goes. `None` if it is satisfied.
    pub fn of(run: &Run) -> Option<(Self, Option<SkipReason>)> {
        let fate = match run.progress {
            Progress::Succeeded => return None,
            Progress::Skipped(skip) => {
                return (!skip.reason.satisfies()).then_some((Self::Skipped, Some(skip.reason)));
            }
            Progress::Queued => Self::Queued,
            Progress::Waiting { .. } if run.steps.is_empty() => Self::Waiting,
            Progress::Waiting { .. } | Progress::Running | Progress::Retrying { .. } => {
                Self::Running
            }
            Progress::Failed => Self::Failed,
            Progress::Cancelled => Self::Cancelled,
        };
        Some((fate, None))
    }
}

/// What to ask of an upstream job, so that its occurrences come to be satisfied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
#[schemars(inline)]
pub enum Mend {
    /// Retry a run.
    Retry {
        /// Which.
        run: RunId,
        /// Its failure is acknowledged, so that it takes `force`.
        force: bool,
    },
    /// Backfill the first of them. One backfill may not reach them all.
    Backfill {
        /// The range's first instant.
        #[schemars(with = "DateTime")]
        from: Timestamp,
        /// Its last.
        #[schemars(with = "DateTime")]
        to: Timestamp,
        /// Their records may have been pruned, so that it takes `force`.
        force: bool,
    },
    /// Resume the job.
    Resume,
}

/// Occurrences of another job that are not satisfied, all in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
#[non_exhaustive]
pub struct Awaited {
    /// Their job.
    pub job: JobName,
    /// What has become of them.
    pub state: Fate,
    /// Why they were skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<SkipReason>,
    /// How many they are.
    pub count: u64,
    /// The nominal time of the oldest.
    #[schemars(with = "DateTime")]
    pub scheduled_at: Timestamp,
    /// That of the newest.
    #[schemars(with = "DateTime")]
    pub last_scheduled_at: Timestamp,
    /// Its latest run, if it is one occurrence that has had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    /// What would mend them, if they cannot come by themselves and a request can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mend: Option<Mend>,
    /// There are more of this job's than were counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub more: bool,
}

impl Awaited {
    /// How many of one job's stand by themselves in a run's record.
    const LISTED: usize = 3;

    /// So many occurrences within these nominal times.
    pub fn new(job: JobName, state: Fate, count: u64, nominal: Window) -> Self {
        Self {
            job,
            state,
            reason: None,
            count,
            scheduled_at: nominal.first,
            last_scheduled_at: nominal.last,
            run: None,
            mend: None,
            more: false,
        }
    }

    /// The first few of one job's, and then one entry for each state among the rest.
    pub(crate) fn abridged(mut all: Vec<Self>) -> Vec<Self> {
        let rest = all.split_off(all.len().min(Self::LISTED));
        for next in rest {
            let mut folded = all.iter_mut().skip(Self::LISTED);
            match folded.find(|it| it.state == next.state) {
                None => all.push(next),
                Some(alike) => {
                    alike.count += next.count;
                    alike.more |= next.more;
                    alike.scheduled_at = alike.scheduled_at.min(next.scheduled_at);
                    alike.last_scheduled_at = alike.last_scheduled_at.max(next.last_scheduled_at);
                    alike.reason = alike.reason.filter(|&it| Some(it) == next.reason);
                    alike.run = None;
                }
            }
        }
        all
    }
}

/// A wait for other jobs that is over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
#[non_exhaustive]
pub struct Waited {
    /// The job that it was waiting for at the end.
    pub job: JobName,
    /// When the wait began.
    #[schemars(with = "DateTime")]
    pub since: Timestamp,
    /// When the run was let through.
    #[schemars(with = "DateTime")]
    pub until: Timestamp,
}

impl SkipReason {
    /// Whether an occurrence that is skipped for this lets the jobs run that wait for it.
    pub fn satisfies(self) -> bool {
        matches!(self, Self::Holiday | Self::NoFiles | Self::Condition)
    }
}

impl Run {
    /// Whether it waits for other jobs. It has then not begun, unlike one that waits for an approval or a heartbeat.
    pub fn is_blocked(&self) -> bool {
        matches!(self.progress, Progress::Waiting { .. }) && !self.waiting_for.is_empty()
    }

    /// Whether it is queued, and the jobs that it may have to wait for have yet to be looked at.
    pub fn awaits_check(&self) -> bool {
        self.progress == Progress::Queued && self.notes.block.is_some()
    }

    /// Whether it was skipped because its wait for other jobs ran out, which counts as a failure.
    pub fn has_waited_in_vain(&self) -> bool {
        matches!(self.progress, Progress::Skipped(skip) if skip.reason == SkipReason::Upstream)
    }

    /// Whether it opens a failure, so that its record is pruned apart from the others.
    pub fn counts_as_failure(&self) -> bool {
        self.progress == Progress::Failed || self.has_waited_in_vain()
    }

    /// Whether it is in a state from which it can be retried.
    pub fn can_be_retried(&self) -> bool {
        matches!(self.progress, Progress::Failed | Progress::Cancelled) || self.has_waited_in_vain()
    }

    /// Whether its outcome says what became of its occurrence.
    pub fn speaks_for_occurrence(&self) -> bool {
        self.is_for_occurrence_with(None)
    }

    /// Each name in its account of what has held it up. A rename of that job does not change them.
    pub fn names_of_causes(&mut self) -> impl Iterator<Item = &mut JobName> {
        let awaited = self.waiting_for.iter_mut().flat_map(|it| {
            let retried = match &mut it.mend {
                Some(Mend::Retry { run, .. }) => Some(run),
                _ => None,
            };
            let ids = it.run.iter_mut().chain(retried);
            ids.map(|id| &mut id.job).chain([&mut it.job])
        });
        awaited
            .chain(self.waited.iter_mut().map(|it| &mut it.job))
            .chain(self.at_risk.iter_mut().map(|it| &mut it.job))
    }

    /// The first thing that it waits for which cannot come by itself, or else the first of all.
    pub fn chief_obstacle(&self) -> Option<&Awaited> {
        let stuck = self.waiting_for.iter().find(|it| it.state.needs_mending());
        stuck.or(self.waiting_for.first())
    }
}
