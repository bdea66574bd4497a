//! The runs that a machine holds, by number.

use std::collections::BTreeMap;
use std::ops::Index;

use crate::Run;

/// They are boxed because a map makes room for eleven at once, and most jobs have one.
#[derive(Debug, Default)]
pub(super) struct Runs(BTreeMap<i64, Box<Run>>);

impl Runs {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn get(&self, number: &i64) -> Option<&Run> {
        self.0.get(number).map(Box::as_ref)
    }

    pub(super) fn get_mut(&mut self, number: &i64) -> Option<&mut Run> {
        self.0.get_mut(number).map(Box::as_mut)
    }

    /// Oldest first.
    pub(super) fn values(&self) -> impl Iterator<Item = &Run> + Clone {
        self.0.values().map(Box::as_ref)
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.0.values_mut().map(Box::as_mut)
    }

    /// Replaces any run of the same number.
    pub(super) fn insert(&mut self, run: Run) -> &mut Run {
        let entry = self.0.entry(run.id.number);
        entry.insert_entry(Box::new(run)).into_mut()
    }

    pub(super) fn remove(&mut self, number: &i64) -> Option<Run> {
        self.0.remove(number).map(|run| *run)
    }
}

impl Index<&i64> for Runs {
    type Output = Run;

    fn index(&self, number: &i64) -> &Run {
        &self.0[number]
    }
}
