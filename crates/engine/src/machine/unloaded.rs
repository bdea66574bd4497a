//! What a machine knows of the grouped runs that it was not given.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{Rank, RunGroup};

/// Only the groups that have such runs.
#[derive(Debug, Default)]
pub(super) struct Unloaded(BTreeMap<RunGroup, Rest>);

/// The runs behind a group's head.
#[derive(Debug)]
struct Rest {
    count: usize,
    /// None of them comes before these, in either order.
    at: Timestamp,
    deadline: Option<Timestamp>,
}

impl Unloaded {
    /// Takes the size of each group, and the ranks of the runs that were loaded.
    pub(super) fn new(sizes: &BTreeMap<RunGroup, usize>, loaded: &[Rank]) -> Self {
        let rest = |(&group, size): (&RunGroup, &usize)| {
            let head = || loaded.iter().filter(|rank| rank.group == group);
            let rest = Rest {
                count: size.checked_sub(head().count()).filter(|&it| it > 0)?,
                at: end_of_head(head().map(|rank| rank.at))?,
                deadline: end_of_head(head().filter_map(|rank| rank.deadline)),
            };
            Some((group, rest))
        };
        Self(sizes.iter().filter_map(rest).collect())
    }

    /// Notes that one of them has now been loaded.
    pub(super) fn take(&mut self, group: RunGroup) {
        if let Some(rest) = self.0.get_mut(&group) {
            rest.count -= 1;
            self.0.retain(|_, rest| rest.count > 0);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn count(&self) -> usize {
        self.sizes().map(|(_, count)| count).sum()
    }

    pub(super) fn sizes(&self) -> impl Iterator<Item = (RunGroup, usize)> {
        self.0.iter().map(|(&group, rest)| (group, rest.count))
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = RunGroup> {
        self.0.keys().copied()
    }

    /// Whether one of them has come to the front of its group, now that the loaded runs have these ranks.
    pub(super) fn has_first_in_line(&self, loaded: &[Rank]) -> bool {
        self.0.iter().any(|(&group, rest)| {
            let head = || loaded.iter().filter(|rank| rank.group == group);
            head().all(|rank| rank.at > rest.at) || head().all(|rank| rank.deadline > rest.deadline)
        })
    }
}

/// `None` if the head is not full, and so is the whole group.
fn end_of_head(instants: impl Iterator<Item = Timestamp>) -> Option<Timestamp> {
    let mut instants = Vec::from_iter(instants);
    instants.sort_unstable();
    instants.get(RunGroup::HEAD - 1).copied()
}
