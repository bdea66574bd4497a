//! Putting a long workflow's ended attempts aside while it is under way.
//!
//! Each pass reads and writes the record of a run that it touches. With every attempt in it, a
//! fan-out would cost the square of its items.

use std::collections::BTreeMap;

use crate::{Attempt, Run};

/// Shelf N holds this many attempts, from index N times as many.
const SHELF: usize = 64;

/// Ended attempts that are stored apart from their run's record, by the number of their shelf.
pub type Shelves = BTreeMap<usize, Vec<Attempt>>;

impl Run {
    /// Whether some of its attempts are on shelves. Only the scheduler sees such a run.
    pub fn is_abridged(&self) -> bool {
        !self.shelved.is_empty()
    }

    /// Whether it may have had shelves, and has no more use for them.
    pub fn is_done_with_shelves(&self) -> bool {
        !self.steps.is_empty() && self.plan.flow.is_none() && self.attempt_count() >= SHELF
    }

    /// Takes out each full shelf of ended attempts, if this is a workflow that is under way.
    pub fn shelve(&mut self) -> Shelves {
        let mut shelves = Shelves::new();
        if self.plan.flow.is_none() {
            return shelves;
        }
        // The retry policy and the notice of a stall ask when this go's first attempt started.
        let first = self.plan.earlier_attempts / SHELF;
        for shelf in (0..self.attempt_count() / SHELF).rev() {
            if let Some(start) = self.position(shelf * SHELF)
                && shelf != first
                && (self.attempts[start..start + SHELF].iter()).all(|it| it.outcome.is_some())
            {
                shelves.insert(shelf, self.attempts.drain(start..start + SHELF).collect());
                let at = self.shelved.partition_point(|&other| other < shelf);
                self.shelved.insert(at, shelf);
            }
        }
        shelves
    }

    /// Puts back the attempts that were shelved. If any is missing it changes nothing, and returns `false`.
    pub fn unshelve(&mut self, mut shelves: Shelves) -> bool {
        let is_full = |shelf| shelves.get(shelf).is_some_and(|it| it.len() == SHELF);
        if !self.shelved.iter().all(is_full) {
            return false;
        }
        let mut kept = std::mem::take(&mut self.attempts).into_iter();
        for shelf in std::mem::take(&mut self.shelved) {
            let before = (shelf * SHELF).saturating_sub(self.attempts.len());
            self.attempts.extend(kept.by_ref().take(before));
            self.attempts
                .extend(shelves.remove(&shelf).into_iter().flatten());
        }
        self.attempts.extend(kept);
        true
    }

    /// Takes what is shelved from a copy of the run that has it. Ended attempts never change, so it may be older.
    pub(crate) fn complete_from(&mut self, whole: &Self) {
        if self.is_abridged() && !whole.is_abridged() {
            let shelves = whole.attempts.chunks(SHELF).map(<[_]>::to_vec);
            self.unshelve(shelves.enumerate().collect());
        }
    }

    /// All its attempts, shelved or not.
    pub(crate) fn attempt_count(&self) -> usize {
        self.attempts.len() + self.shelved.len() * SHELF
    }

    /// Where the attempt of this index is in `attempts`, unless it is shelved.
    pub(crate) fn position(&self, index: usize) -> Option<usize> {
        let shelves_before = self.shelved.binary_search(&(index / SHELF)).err()?;
        Some(index - shelves_before * SHELF)
    }

    /// The first attempt since it was last retried by hand.
    pub(crate) fn first_counted_attempt(&self) -> Option<&Attempt> {
        self.attempts
            .get(self.position(self.plan.earlier_attempts)?)
    }
}
