//! The attempts that one server has handed out, and that have not been reported.

use std::collections::{HashMap, HashSet};

use tocsin_engine::{AttemptId, JobName};

#[derive(Default)]
pub(crate) struct Running {
    attempts: HashSet<AttemptId>,
    /// Only the jobs that have any.
    by_job: HashMap<JobName, usize>,
}

impl Running {
    pub(crate) fn insert(&mut self, id: &AttemptId) {
        if self.attempts.insert(id.clone()) {
            *self.by_job.entry(id.run.job.clone()).or_default() += 1;
        }
    }

    pub(crate) fn remove(&mut self, id: &AttemptId) {
        if self.attempts.remove(id) {
            match self.by_job.get_mut(&id.run.job) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.by_job.remove(&id.run.job)),
            }
        }
    }

    pub(crate) fn contains(&self, id: &AttemptId) -> bool {
        self.attempts.contains(id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &AttemptId> {
        self.attempts.iter()
    }

    pub(crate) fn len(&self) -> usize {
        self.attempts.len()
    }

    /// How many of them are a job's.
    pub(crate) fn of(&self, job: &JobName) -> usize {
        self.by_job.get(job).copied().unwrap_or(0)
    }
}
