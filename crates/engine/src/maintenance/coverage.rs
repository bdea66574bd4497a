//! What all the maintenances together mean for one job.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;

use super::{Maintenance, MaintenanceRule, MaintenanceWindow};
use crate::{CatchUp, Job, JobName};

/// No question is followed through more stretches than this.
const MOST_STRETCHES: usize = 2000;

/// An installation's maintenances, past ones included.
#[derive(Clone, Debug, Default)]
pub struct Maintenances {
    version: i64,
    /// The latest end first, so that a question about the present visits no past ones.
    all: Vec<Maintenance>,
}

impl Maintenances {
    /// Those of one `version`.
    pub fn new(version: i64, mut all: Vec<Maintenance>) -> Self {
        all.sort_by_key(|it| (Reverse(it.last_end()), Reverse(it.number)));
        Self { version, all }
    }

    /// Counts their changes. It is 0 where there has never been one.
    pub fn version(&self) -> i64 {
        self.version
    }

    /// A job that was held under an earlier version than this may be waiting for nothing.
    pub fn last_release(&self) -> i64 {
        let releases = self.all.iter().map(|it| it.released_in);
        releases.max().unwrap_or(0)
    }

    /// All of them, the latest end first.
    pub fn all(&self) -> &[Maintenance] {
        &self.all
    }

    /// Those that are for a job. `is_awaited` says whether another job waits for it.
    pub fn of<'a>(&'a self, name: &'a JobName, job: &'a Job, is_awaited: bool) -> Coverage<'a> {
        Coverage {
            all: &self.all,
            name,
            job,
            awaited_from: is_awaited.then_some(Timestamp::MIN),
        }
    }
}

/// The maintenances that cover one job.
#[derive(Clone, Copy, Debug)]
pub struct Coverage<'a> {
    all: &'a [Maintenance],
    name: &'a JobName,
    job: &'a Job,
    /// From when another job may wait for its occurrences.
    awaited_from: Option<Timestamp>,
}

/// Some time under maintenance, in which no window opens or closes.
#[derive(Clone, Copy, Debug)]
pub struct Stretch<'a> {
    /// Its first instant.
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
    /// What becomes of the job's occurrences in it.
    pub rule: MaintenanceRule,
    /// The window that decides so.
    pub window: MaintenanceWindow<'a>,
    /// An occurrence in it that does not run was skipped on purpose, and was not missed.
    pub(crate) excuses: bool,
    /// Another job may wait for the occurrences in it.
    pub(crate) is_awaited: bool,
}

impl<'a> Coverage<'a> {
    /// The same, where it is known that no job waits for an occurrence before `first`.
    pub(crate) fn awaited_from(self, first: Option<Timestamp>) -> Self {
        Self {
            awaited_from: self.awaited_from.map(|from| first.unwrap_or(from)),
            ..self
        }
    }

    fn ending_after(self, at: Timestamp) -> impl Iterator<Item = &'a Maintenance> {
        let recent = self.all.iter().take_while(move |it| at < it.last_end());
        recent.filter(move |it| it.terms.covered.includes(self.name, &self.job.tags))
    }

    /// Of the windows that hold the job at `now`, the one that ends last.
    pub fn holding(self, now: Timestamp) -> Option<MaintenanceWindow<'a>> {
        let open = self.ending_after(now).filter_map(|it| it.open_window(now));
        open.max_by_key(|it| it.end)
    }

    /// The stretch that `at` lies in, from there on.
    pub fn at(self, at: Timestamp) -> Option<Stretch<'a>> {
        self.stretch_from(at).filter(|it| it.start == at)
    }

    /// The stretches between `from` and `to`, both included, in order.
    pub fn between(self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = Stretch<'a>> {
        let mut next = from;
        let stretches = std::iter::from_fn(move || {
            let stretch = (next <= to).then(|| self.stretch_from(next))??;
            next = stretch.end;
            (stretch.start <= to).then_some(stretch)
        });
        stretches.take(MOST_STRETCHES)
    }

    /// How much of the time between `from` and `to` is under maintenance.
    pub fn time_in(self, from: Timestamp, to: Timestamp) -> Duration {
        let length = |it: Stretch<'_>| it.start.duration_until(it.end.min(to)).unsigned_abs();
        self.between(from, to).map(length).sum()
    }

    fn stretch_from(self, at: Timestamp) -> Option<Stretch<'a>> {
        let windows = Vec::from_iter(self.ending_after(at).filter_map(|it| it.window_from(at)));
        let start = windows.iter().map(|it| it.start).min()?.max(at);
        let edge = |it: &MaintenanceWindow<'_>| if it.start > start { it.start } else { it.end };
        let open = |rule| {
            let open = windows.iter().filter(|it| it.start <= start);
            let with_rule = open.filter(|it| it.of.terms.rule == rule);
            with_rule.max_by_key(|it| (it.start, it.of.number)).copied()
        };
        let (skipping, deferring) = (open(MaintenanceRule::Skip), open(MaintenanceRule::Defer));
        let is_awaited = self.awaited_from.is_some_and(|from| from <= start);
        let until_awaited = self.awaited_from.filter(|_| !is_awaited);
        let (rule, window) = match (skipping, deferring) {
            _ if is_awaited => (MaintenanceRule::Defer, deferring.or(skipping)?),
            // A report cannot be made up for.
            _ if self.job.heartbeat().is_some() => (MaintenanceRule::Skip, skipping.or(deferring)?),
            // Deferring would run nothing more, and would raise an alert.
            (Some(window), _) if self.job.catch_up == CatchUp::None => {
                (MaintenanceRule::Skip, window)
            }
            (_, Some(window)) => (MaintenanceRule::Defer, window),
            (window, None) => (MaintenanceRule::Skip, window?),
        };
        Some(Stretch {
            start,
            end: windows.iter().map(edge).chain(until_awaited).min()?,
            rule,
            window,
            excuses: rule == MaintenanceRule::Skip || (skipping.is_some() && !is_awaited),
            is_awaited,
        })
    }
}
