//! What a job remembers of its upstreams and dependents, and tells the store of them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::timetable::INSTANT;
use super::{Fate, Period, Window};
use crate::gap::GapKind;
use crate::state::part;
use crate::{Job, JobName, JobState, Run, SkipReason, earlier, later};

part! {
    /// A job's ties to other jobs.
    Links {
        /// It has dependents, so the store keeps its unsatisfied occurrences.
        pub(crate) is_awaited: bool = "is_awaited",
        /// Its successes while it has had dependents.
        pub(crate) successes: u64 = "successes",
        pub(crate) wakeup: Option<Box<Wakeup>> = "wakeup",
        /// It has yet to look at its leader.
        pub(crate) must_follow: bool = "must_follow",
        pub(crate) taken: Option<Box<Taken>> = "taken",
        /// The last occurrence of a leader that has used up its `repeat`.
        pub(crate) leader_ended_at: Option<Timestamp> = "leader_ended_at",
        /// It has been told that a run of it waits for what cannot come by itself.
        pub(crate) is_blocked: bool = "is_blocked",
    }
}

/// How many of its leader's successes a job has had a run for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Taken {
    pub(crate) leader: JobName,
    pub(crate) successes: u64,
    pub(crate) at: Timestamp,
}

/// The waking of a job's dependents, which goes on over as many passes as it takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wakeup {
    /// The due times about which there is news. The last instant of all stands for the job's followers.
    pub news: Option<Window>,
    /// The last who has been woken for it.
    pub after: Option<Waiter>,
    /// News that has come since that began.
    pub next: Option<Window>,
    /// Those whom another server was holding.
    pub missed: Vec<Waiter>,
}

impl Wakeup {
    pub(crate) fn add(&mut self, news: Window) {
        let place = match self.after {
            None => &mut self.news,
            Some(_) => &mut self.next,
        };
        *place = Some(place.map_or(news, |known| known.joined(news)));
    }
}

/// A blocked run, or a job that follows its leader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiter {
    /// The end of the window that it waits for, by which waiters are in order.
    pub last: Timestamp,
    /// The dependent.
    pub job: JobName,
    /// The run's number; `None` for a follower.
    pub run: Option<i64>,
}

/// The news for which a blocked run wants to be woken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    /// Whose.
    pub upstream: JobName,
    /// About which due times.
    pub window: Window,
}

/// The notes of a run that may not start until other jobs' occurrences are satisfied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Block {
    /// Fixed at the first check, so that no edit of its own job changes what the run stands for.
    pub(crate) period: Option<Period>,
    /// Nothing is known to have changed since the last check.
    pub(crate) is_checked: bool,
    /// When it began to wait. Unlike `since`, no maintenance moves this.
    pub(crate) began: Option<Timestamp>,
    pub(crate) since: Option<Timestamp>,
    /// Since when it has waited for what cannot come by itself.
    pub(crate) stuck_since: Option<Timestamp>,
    /// Its job was busy when it fell due, so it is skipped unless it has to wait anyway.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) overlaps: bool,
    /// What the store has for it.
    pub(crate) waits: Vec<Wait>,
    /// And what those wait for in their turn, while its end is estimated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) further: Vec<Wait>,
}

/// What a pass has made of some occurrences of a job that has dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccurrenceChange {
    /// The schedule has skipped some.
    Skipped {
        /// When they fell due.
        due: Window,
        /// When the one before fell due, if that was skipped too.
        after: Option<Timestamp>,
        /// Why.
        reason: SkipReason,
    },
    /// The skips with these due times have been taken back, since the clock was ahead.
    Withdrawn(Window),
    /// One of them has a run in a new state.
    Run {
        /// The occurrence.
        nominal: Timestamp,
        /// The run.
        number: i64,
        /// `None` if it is now satisfied.
        fate: Option<(Fate, Option<SkipReason>)>,
        /// The schedule has only just reached it. Any later run leaves a satisfied occurrence as it is.
        is_first: bool,
    },
}

impl OccurrenceChange {
    /// What `run` now says of its occurrence.
    pub fn of(run: &Run, is_first: bool) -> Self {
        Self::Run {
            nominal: run.scheduled_at,
            number: run.id.number,
            fate: Fate::of(run),
            is_first,
        }
    }
}

impl JobState {
    /// Whether other jobs wait for this one. It may stay set for one more step after the last has gone.
    pub fn is_awaited(&self) -> bool {
        self.links.is_awaited
    }

    /// Notes that the store now keeps the job's unsatisfied occurrences, and has all its dependents look.
    pub fn begin_to_be_awaited(&mut self) {
        self.links.is_awaited = true;
        self.links.wakeup.get_or_insert_default().add(Window::ALL);
    }

    /// [`Fate::Absent`] or [`Fate::Paused`], if the job starts nothing by itself.
    pub fn standstill(&self, job: &Job) -> Option<Fate> {
        match self.is_defined() {
            false => Some(Fate::Absent),
            true => self.is_held(job).then_some(Fate::Paused),
        }
    }

    /// From which due time on its occurrences have yet to be handled, and what keeps them.
    pub fn still_to_come(&self, job: &Job) -> Option<(Timestamp, Fate)> {
        if self.is_removed() {
            return Some((later(self.last_handled(), INSTANT), Fate::Absent));
        }
        let fate = self.standstill(job).unwrap_or(Fate::ToCome);
        Some((self.upcoming(job)?.moved().start, fate))
    }

    /// Cuts `window` into the due times that it has handled, and those that are [still to come](Self::still_to_come).
    pub fn handled_and_to_come(&self, job: &Job, window: Window) -> [Vec<Window>; 2] {
        let Some((mut from, _)) = self.still_to_come(job) else {
            return [vec![window], Vec::new()];
        };
        let mut handled = vec![Window::new(Timestamp::MIN, earlier(from, INSTANT))];
        let mut to_come = Vec::new();
        // These had their runs while the clock was ahead.
        for gap in self
            .cursor
            .gaps()
            .iter()
            .filter(|it| it.kind != GapKind::Absent)
        {
            to_come.push(Window::new(from, gap.after));
            handled.push(Window::new(from.max(later(gap.after, INSTANT)), gap.until));
            from = from.max(later(gap.until, INSTANT));
        }
        to_come.push(Window::new(from, Timestamp::MAX));
        [handled, to_come].map(|parts| {
            let parts = parts.into_iter().map(|it| it.within(window));
            parts.filter(|it| it.first <= it.last).collect()
        })
    }

    /// When its last occurrence fell due, if `repeat` has cut its schedule short.
    pub(crate) fn ended_at(&self, job: &Job) -> Option<Timestamp> {
        let own = (!self.counters.may_repeat(job)).then(|| self.last_handled());
        own.or(self.links.leader_ended_at)
    }
}
