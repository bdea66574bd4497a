//! Jobs that wait for jobs. The one that is waited for is the *upstream*, and the other its *dependent*.

mod awaited;
mod links;
mod period;
mod timetable;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_schedule::{Kind, Schedule};

pub use self::awaited::{Awaited, Fate, Mend, Waited};
pub(crate) use self::links::{Block, Links, Taken};
pub use self::links::{OccurrenceChange, Wait, Waiter, Wakeup};
pub use self::period::Period;
pub use self::timetable::{Tally, Timetable, Window};
use crate::words::words;
use crate::{Job, JobName};

words! {
    /// Which of another job's occurrences a run waits for.
    #[derive(Default)]
    Match {
        /// Those after this job's previous occurrence, up to and including the run's.
        #[default]
        SincePrevious = "since_previous",
        /// Those on the run's date, in this job's zone.
        SameDate = "same_date",
        /// The last one at or before the run's.
        Latest = "latest",
    }
}

/// A job that another waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct After {
    /// Its name.
    pub job: JobName,
    /// Which of its occurrences count.
    #[serde(rename = "match")]
    pub rule: Match,
    /// How long a run waits for them. By default, until the next occurrence of its own job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Duration>,
}

impl After {
    /// How many jobs one job may wait for.
    pub const MOST: usize = 100;

    /// Waits for `job`, with the defaults.
    pub fn new(job: JobName) -> Self {
        Self {
            job,
            rule: Match::default(),
            wait: None,
        }
    }
}

/// A job's `start` and `until`, before its leader's narrowed them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnBounds {
    start: Option<Timestamp>,
    until: Option<Timestamp>,
}

impl Job {
    /// The job whose occurrences or successes it takes, since it was given no schedule.
    pub fn leader(&self) -> Option<&JobName> {
        let first = self.after.first()?;
        (self.schedule.is_none() || self.own_bounds.is_some()).then_some(&first.job)
    }

    /// The entries of its `after` that hold its runs, by index. A leader whose success made the run does not.
    pub fn awaited_jobs(&self) -> impl Iterator<Item = (usize, &After)> {
        let entries = self.after.iter().enumerate();
        entries.skip(usize::from(self.schedule.is_none()))
    }

    /// The members of its schedule that have occurrences.
    pub fn timed_schedule(&self) -> Option<Schedule> {
        let members = self.schedule.as_ref()?.members().iter();
        Schedule::union(members.filter(|it| is_timed(it)).cloned())
    }

    /// Takes the schedule, calendar and bounds of its [leader](Self::leader).
    ///
    /// It is left without a schedule if the leader's occurrences cannot be known in advance.
    pub fn follow(&mut self, leader: &Self) {
        let own = self.own_bounds.take().map_or(
            OwnBounds {
                start: self.start,
                until: self.until,
            },
            |own| *own,
        );
        (self.start, self.until, self.holidays) = (own.start, own.until, None);
        // A heartbeat's interval counts from each report.
        let follows_sender = |schedule: &Schedule| {
            let mut members = schedule.members().iter();
            leader.heartbeat().is_some() && members.all(|it| it.kind() == Kind::Interval)
        };
        self.schedule = leader.timed_schedule().filter(|it| !follows_sender(it));
        if self.schedule.is_some() {
            self.own_bounds = Some(Box::new(own));
            self.holidays.clone_from(&leader.holidays);
            self.start = own.start.max(leader.start);
            self.until = own.until.into_iter().chain(leader.until).min();
        }
    }

    /// Whether its intervals count from where its leader's do, whatever its own `start`.
    pub(crate) fn counts_with_leader(&self) -> bool {
        self.own_bounds.is_some()
            && (self.schedule.as_ref()).is_some_and(|it| !it.kind().is_reversible())
    }
}

fn is_timed(member: &Schedule) -> bool {
    !member.at_start() && member.events().is_empty()
}
