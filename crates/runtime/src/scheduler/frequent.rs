//! The jobs that come round most often. Were one late, its next occurrences would be lost.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{JobName, later};
use tocsin_store::Node;

use super::Report;

/// A job is frequent if its occurrences are less than this far apart.
const PERIOD: Duration = Duration::from_secs(60);

/// A pass may claim them all, so they are few on any server.
const MOST: usize = 64;

/// The most frequent of the jobs that this server has stepped, and could run.
pub(crate) struct Frequent {
    jobs: BTreeMap<JobName, Rhythm>,
    capacity: usize,
}

struct Rhythm {
    period: Duration,
    next_run: Timestamp,
}

impl Frequent {
    /// Each has a slot kept for it, so they are at most half as many as are `reserved`.
    pub(crate) fn new(reserved: usize) -> Self {
        Self {
            jobs: BTreeMap::new(),
            capacity: (reserved / 2).min(MOST),
        }
    }

    /// Learns from a pass that has been committed.
    pub(crate) fn note(&mut self, report: &Report, node: &Node) {
        // Another server has taken these over, or a load has changed them.
        (self.jobs).retain(|_, it| report.at < later(it.next_run, PERIOD));
        for update in &report.jobs {
            let (job, state) = (&*update.job, &update.state);
            let period = (state.period(job))
                .filter(|&it| it < PERIOD && job.heartbeat().is_none() && node.fits(job));
            match period.zip(state.next_run(job)) {
                Some((period, next_run)) => self.insert(&update.name, Rhythm { period, next_run }),
                None => drop(self.jobs.remove(&update.name)),
            }
        }
    }

    fn insert(&mut self, name: &JobName, rhythm: Rhythm) {
        if self.jobs.len() == self.capacity && !self.contains(name) {
            let rarest = self.jobs.iter().max_by_key(|(_, it)| it.period);
            let Some((rarest, _)) = rarest.filter(|(_, it)| it.period > rhythm.period) else {
                return;
            };
            let rarest = rarest.clone();
            self.jobs.remove(&rarest);
        }
        self.jobs.insert(name.clone(), rhythm);
    }

    pub(crate) fn contains(&self, name: &JobName) -> bool {
        self.jobs.contains_key(name)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &JobName> {
        self.jobs.keys()
    }

    /// Those that are due by `now`, as far as this server knows.
    pub(crate) fn due(&self, now: Timestamp) -> impl Iterator<Item = &JobName> {
        let due = self.jobs.iter().filter(move |(_, it)| it.next_run <= now);
        due.map(|(name, _)| name)
    }
}
