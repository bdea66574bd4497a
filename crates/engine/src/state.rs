//! What is remembered about a job between passes, in parts that each own their fields.

mod counters;
mod hold;
mod labels;
mod part;
mod status;
mod watching;

use jiff::Timestamp;

use self::counters::Counters;
pub use self::counters::Success;
pub(crate) use self::hold::Hold;
use self::hold::Holds;
use self::labels::KeptLabels;
pub(crate) use self::part::part;
pub(crate) use self::status::Status;
pub use self::status::{Absence, Pause, PauseCause};
use self::watching::Watching;
use crate::after::Links;
use crate::deadline::Deadlines;
use crate::delay::Delays;
use crate::heartbeat::Beats;
use crate::machine::{Backlog, JobCursor};
use crate::run_group::Groups;
use crate::{Job, JobName};

/// What is remembered about a job between passes. Its JSON is what the store keeps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobState {
    pub(crate) cursor: JobCursor,
    pub(crate) backlog: Backlog,
    pub(crate) status: Status,
    pub(crate) holds: Holds,
    pub(crate) counters: Counters,
    pub(crate) labels: KeptLabels,
    pub(crate) links: Links,
    pub(crate) watching: Watching,
    pub(crate) beats: Beats,
    pub(crate) delays: Delays,
    pub(crate) deadlines: Deadlines,
    pub(crate) groups: Groups,
}

impl JobState {
    /// What stays under a job's old name, so that none of its numbers is used again.
    pub fn left_by_rename(&self, to: JobName) -> Self {
        let mut left = Self {
            status: self.status.renamed(to),
            ..Self::default()
        };
        left.number_after(self);
        left
    }

    /// Whether the schedule has ended and every run has finished.
    pub fn is_over(&self, job: &Job) -> bool {
        self.upcoming(job).is_none() && self.unfinished() == 0
    }

    /// Whether the job watches for arrivals, and its bounds let one in at `now`.
    pub fn takes_files(&self, job: &Job, now: Timestamp) -> bool {
        job.inbox().is_some() && self.absence().is_none() && self.is_in_bounds(job, now)
    }

    /// Whether `repeat`, `start` and `until` allow a run at `now`.
    pub(crate) fn is_in_bounds(&self, job: &Job, now: Timestamp) -> bool {
        self.counters.may_repeat(job)
            && job.start.is_none_or(|start| start <= now)
            && job.until.is_none_or(|until| now <= until)
    }
}
