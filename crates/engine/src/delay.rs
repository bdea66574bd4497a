//! Why a job's work is not being done.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::state::part;
use crate::{Job, JobState, ON_TIME, later};

/// What keeps work from being done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Cause {
    /// The job has left its file.
    Absent,
    /// The job is paused or disabled, and a run waits for that to end.
    Paused,
    /// A maintenance holds the run. That makes no job late.
    Maintenance,
    /// A failure has paused the job.
    PausedByFailure,
    /// The job's files cannot be seen.
    WatchFault,
    /// Occurrences are skipped, because the run has not finished.
    Overlap {
        /// How many so far.
        skipped: u64,
    },
    /// The run has held up others for an hour, or takes far longer than usual.
    Stuck,
    /// A deadline was missed, and no success has made up for it.
    Deadline,
    /// The run has failed, and will be tried again.
    Retry {
        /// When.
        at: Timestamp,
    },
    /// Another run must finish first.
    Behind {
        /// Its number.
        by: i64,
    },
    /// The run waits for other jobs. That makes its job late only if they cannot come by themselves.
    Upstream,
    /// The run could start, and no server or pool has room for it.
    Slot,
    /// Missed occurrences are being worked off.
    Backlog,
    /// The clock has been set back.
    Clock {
        /// How far the schedule had come.
        until: Timestamp,
    },
    /// An occurrence is due, and has not been handled.
    Overdue,
}

impl Cause {
    /// The word used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Paused => "paused",
            Self::Maintenance => "maintenance",
            Self::PausedByFailure => "paused_by_failure",
            Self::WatchFault => "watch_fault",
            Self::Overlap { .. } => "overlap",
            Self::Stuck => "stuck",
            Self::Deadline => "deadline",
            Self::Retry { .. } => "retry",
            Self::Behind { .. } => "behind",
            Self::Upstream => "upstream",
            Self::Slot => "slot",
            Self::Backlog => "backlog",
            Self::Clock { .. } => "clock",
            Self::Overdue => "overdue",
        }
    }
}

/// Work that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delay {
    /// For what.
    #[serde(flatten)]
    pub cause: Cause,
    /// The number of the run that it concerns.
    pub run: Option<i64>,
    /// When it began.
    pub since: Timestamp,
    /// From when it makes the job late.
    pub late_at: Timestamp,
}

impl Delay {
    /// One that makes the job late at once.
    pub(crate) fn serious(cause: Cause, run: Option<i64>, since: Timestamp) -> Self {
        Self {
            cause,
            run,
            since,
            // Whatever the clock does next.
            late_at: Timestamp::UNIX_EPOCH,
        }
    }

    /// One that is ordinary for a minute.
    pub(crate) fn ordinary(cause: Cause, run: Option<i64>, since: Timestamp) -> Self {
        Self {
            late_at: later(since, ON_TIME),
            ..Self::serious(cause, run, since)
        }
    }
}

/// The occurrences that one run has displaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Displaced {
    pub(crate) by: i64,
    pub(crate) since: Timestamp,
    pub(crate) count: u64,
}

const DURATIONS_KEPT: usize = 5;

/// Fewer successes than this are too little history for an estimate.
const FEWEST_DURATIONS: usize = 3;

part! {
    /// What has held a job up.
    Delays {
        /// The work that waited at the last pass.
        delay: Option<Delay> = "delay",
        /// Kept until the run in the way has finished.
        displaced: Option<Displaced> = "displaced",
        /// An unfinished run has been reported as stuck.
        is_stuck: bool = "is_stuck",
        /// The number of each of the last runs, and the seconds of its longest attempt that succeeded.
        durations: Vec<(i64, u64)> = "durations",
        /// The seconds of work in each of a workflow's last successes, if an estimate may need them.
        workflow_durations: Vec<u64> = "workflow_durations",
    }
}

impl Delays {
    pub(crate) fn last(&self) -> Option<Delay> {
        self.delay
    }

    pub(crate) fn record(&mut self, delay: Option<Delay>) {
        self.delay = delay;
    }

    /// Counts an occurrence that is skipped for the run `by`.
    pub(crate) fn displace(&mut self, by: i64, now: Timestamp) {
        let earlier = self.displaced.filter(|it| it.by == by);
        let (since, count) = earlier.map_or((now, 1), |it| (it.since, it.count + 1));
        self.displaced = Some(Displaced { by, since, count });
    }

    /// The occurrences that were skipped for a run, unless that has finished.
    pub(crate) fn displaced(&mut self, is_unfinished: impl Fn(i64) -> bool) -> Option<Displaced> {
        self.displaced.take_if(|it| !is_unfinished(it.by));
        self.displaced
    }

    /// Returns whether the last stuck run has just ended.
    pub(crate) fn set_stuck(&mut self, is_stuck: bool) -> bool {
        std::mem::replace(&mut self.is_stuck, is_stuck) && !is_stuck
    }

    pub(crate) fn add_duration(&mut self, run: i64, took: Duration) {
        let durations = &mut self.durations;
        match durations.iter_mut().find(|(number, _)| *number == run) {
            Some((_, longest)) => *longest = took.as_secs().max(*longest),
            None => durations.push((run, took.as_secs())),
        }
        durations.drain(..durations.len().saturating_sub(DURATIONS_KEPT));
    }

    pub(crate) fn add_workflow_duration(&mut self, took: Duration) {
        let durations = &mut self.workflow_durations;
        durations.push(took.as_secs());
        durations.drain(..durations.len().saturating_sub(DURATIONS_KEPT));
    }

    /// The median among the runs other than `run`. Of two in the middle it is the longer.
    pub(crate) fn usual_duration(&self, run: i64) -> Option<Duration> {
        let others = self.durations.iter().filter(|(number, _)| *number != run);
        median(others.map(|&(_, seconds)| seconds).collect())
    }
}

fn median(mut seconds: Vec<u64>) -> Option<Duration> {
    seconds.sort_unstable();
    Some(Duration::from_secs(*seconds.get(seconds.len() / 2)?))
}

impl JobState {
    /// How long a whole run usually takes, without its waits and failures. `None` with too little history.
    pub fn usual_duration(&self, job: &Job) -> Option<Duration> {
        let seconds = match job.workflow() {
            Some(_) => self.delays.workflow_durations.clone(),
            None => self.delays.durations.iter().map(|it| it.1).collect(),
        };
        (seconds.len() >= FEWEST_DURATIONS).then(|| median(seconds))?
    }

    /// Why the job is late at `now`, if it is.
    pub fn delay(&self, job: &Job, now: Timestamp) -> Option<Delay> {
        // No pass can foresee these two.
        let clock = (self.ahead_of(now).filter(|_| self.is_defined()))
            .map(|until| Delay::serious(Cause::Clock { until }, None, now));
        let overdue = (self.expected_run(job).filter(|_| self.is_defined()))
            .map(|due| Delay::ordinary(Cause::Overdue, None, due));
        [clock, self.delays.delay, overdue]
            .into_iter()
            .flatten()
            .find(|delay| delay.late_at <= now)
    }

    /// From when the work that waited at the last pass makes the job late.
    pub fn late_at(&self) -> Option<Timestamp> {
        self.delays.delay.map(|delay| delay.late_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_time_is_the_median_of_the_other_recent_runs() {
        let mut durations = Delays::default();
        durations.add_duration(1, Duration::from_secs(900));
        assert_eq!(durations.usual_duration(1), None);
        for (run, seconds) in [(2, 5), (3, 40), (3, 1), (4, 7), (5, 600), (6, 9)] {
            durations.add_duration(run, Duration::from_secs(seconds));
        }
        assert_eq!(durations.usual_duration(7), Some(Duration::from_secs(9)));
        assert_eq!(durations.usual_duration(6), Some(Duration::from_secs(40)));
    }
}
