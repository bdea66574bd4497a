//! The attempts that one server has handed out, and that have not been reported.

use std::collections::HashMap;
use std::hash::Hash;

use jiff::Timestamp;
use tocsin_engine::{AttemptId, JobName};

#[derive(Default)]
pub(crate) struct Running {
    /// Each with the second in which it fell due, if its job had no other then.
    attempts: HashMap<AttemptId, Option<i64>>,
    by_second: HashMap<i64, usize>,
    /// Only the jobs that have any.
    by_job: HashMap<JobName, usize>,
}

impl Running {
    pub(crate) fn insert(&mut self, id: &AttemptId, due_at: Timestamp) {
        if self.contains(id) {
            return;
        }
        let held = self.by_job.entry(id.run.job.clone()).or_default();
        let second = (*held == 0).then(|| due_at.as_second());
        *held += 1;
        if let Some(second) = second {
            *self.by_second.entry(second).or_default() += 1;
        }
        self.attempts.insert(id.clone(), second);
    }

    pub(crate) fn remove(&mut self, id: &AttemptId) {
        if let Some(second) = self.attempts.remove(id) {
            count_down(&mut self.by_job, &id.run.job);
            if let Some(second) = second {
                count_down(&mut self.by_second, &second);
            }
        }
    }

    pub(crate) fn contains(&self, id: &AttemptId) -> bool {
        self.attempts.contains_key(id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &AttemptId> {
        self.attempts.keys()
    }

    pub(crate) fn len(&self) -> usize {
        self.attempts.len()
    }

    /// How many of them are a job's.
    pub(crate) fn of(&self, job: &JobName) -> usize {
        self.by_job.get(job).copied().unwrap_or(0)
    }

    /// How many jobs got their first slot for an attempt that fell due in the same second as `at`.
    pub(crate) fn jobs_due_with(&self, at: Timestamp) -> usize {
        self.by_second.get(&at.as_second()).copied().unwrap_or(0)
    }
}

fn count_down<K: Eq + Hash>(counts: &mut HashMap<K, usize>, key: &K) {
    match counts.get_mut(key) {
        Some(count @ 2..) => *count -= 1,
        _ => drop(counts.remove(key)),
    }
}
