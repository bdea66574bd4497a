//! Telling the jobs that fell due in a crowd from those that did not.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tocsin_engine::JobName;

use crate::scheduler::{Frequent, Running};

/// The jobs of one second are a crowd once they hold half as many slots as are reserved, within these bounds.
const SMALLEST: usize = 8;
const LARGEST: usize = 50;

/// The crowds on a server, as a pass adds to them.
pub(super) struct Crowds<'a> {
    running: &'a Running,
    frequent: &'a Frequent,
    size: usize,
    /// How many jobs have got their first slot in this pass, by the second in which they fell due.
    started: BTreeMap<i64, usize>,
}

impl<'a> Crowds<'a> {
    pub(super) fn new(running: &'a Running, frequent: &'a Frequent, reserved: usize) -> Self {
        Self {
            running,
            frequent,
            size: (reserved / 2).clamp(SMALLEST, LARGEST),
            started: BTreeMap::new(),
        }
    }

    /// Whether a job's attempt that fell due at `since` is part of one. A frequent job's never is.
    pub(super) fn include(&self, name: &JobName, since: Timestamp) -> bool {
        let started = self.started.get(&since.as_second()).copied().unwrap_or(0);
        started + self.running.jobs_due_with(since) >= self.size && !self.frequent.contains(name)
    }

    /// Counts a job that held no slot, and has got one.
    pub(super) fn add(&mut self, since: Timestamp) {
        *self.started.entry(since.as_second()).or_default() += 1;
    }
}
