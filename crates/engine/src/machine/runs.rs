//! The runs that a machine holds. Any that it lends out to be changed will be stored.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use super::unloaded::Unloaded;
use crate::{Lane, Run, RunGroup};

/// They are boxed because a map makes room for eleven at once, and most jobs have one.
type ByNumber = BTreeMap<i64, Box<Run>>;

#[derive(Debug, Default)]
pub(super) struct Runs {
    unfinished: ByNumber,
    finished: ByNumber,
    changed: BTreeSet<i64>,
    /// A queue's head was taken, so what stands behind it needs a look.
    dequeued: bool,
    wants_another_look: bool,
    unloaded: Unloaded,
}

impl Runs {
    /// Takes the runs that a claim has brought, and the sizes of the job's groups.
    pub(super) fn load(stored: Vec<Run>, groups: &BTreeMap<RunGroup, usize>) -> Self {
        let mut runs = Self::default();
        stored.into_iter().for_each(|run| runs.include(run));
        let ranks = Vec::from_iter(runs.unfinished().filter_map(|run| run.notes.rank));
        runs.unloaded = Unloaded::new(groups, &ranks);
        runs
    }

    pub(super) fn unloaded(&self) -> &Unloaded {
        &self.unloaded
    }

    pub(super) fn ask_for_another_look(&mut self) {
        self.wants_another_look = true;
    }

    /// An unfinished run.
    pub(super) fn get(&self, number: i64) -> Option<&Run> {
        self.unfinished.get(&number).map(Box::as_ref)
    }

    pub(super) fn any(&self, number: i64) -> Option<&Run> {
        (self.get(number)).or_else(|| self.finished.get(&number).map(Box::as_ref))
    }

    pub(super) fn count_changed(&self) -> usize {
        self.changed.len()
    }

    /// Those that will be stored, oldest first.
    pub(super) fn changed(&self) -> impl Iterator<Item = &Run> {
        self.changed.iter().filter_map(|&number| self.any(number))
    }

    /// Oldest first.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = &Run> + Clone {
        self.unfinished.values().map(Box::as_ref)
    }

    pub(super) fn wants_another_look(&self) -> bool {
        self.wants_another_look
    }

    pub(super) fn has_dequeued(&self) -> bool {
        self.dequeued
    }

    /// Whether some of the job's `unfinished` runs are in a queue, and were not loaded.
    pub(super) fn lacks_queued(&self, unfinished: usize) -> bool {
        unfinished > self.count_known()
    }

    /// The unfinished runs that were loaded, or are in a group.
    pub(super) fn count_known(&self) -> usize {
        self.unfinished.len() + self.unloaded.count()
    }

    /// An unfinished run.
    pub(super) fn edit(&mut self, number: i64) -> Option<&mut Run> {
        let run = self.unfinished.get_mut(&number)?;
        self.changed.insert(number);
        Some(run)
    }

    pub(super) fn edit_any(&mut self, number: i64) -> Option<&mut Run> {
        let run = (self.unfinished.get_mut(&number)).or(self.finished.get_mut(&number))?;
        self.changed.insert(number);
        Some(run)
    }

    /// Lends `edit` each unfinished run. It says whether it has changed it.
    pub(super) fn edit_each(&mut self, mut edit: impl FnMut(&mut Run) -> bool) {
        let runs = self.unfinished.iter_mut();
        self.changed
            .extend(runs.filter_map(|(&number, run)| edit(run).then_some(number)));
    }

    /// Does [`edit_each`](Self::edit_each) for one run.
    pub(super) fn edit_if(&mut self, number: i64, edit: impl FnOnce(&mut Run) -> bool) {
        if self
            .unfinished
            .get_mut(&number)
            .is_some_and(|run| edit(run))
        {
            self.changed.insert(number);
        }
    }

    /// Does [`edit`](Self::edit) for a run that is about to leave its queue.
    pub(super) fn dequeue(&mut self, number: i64) -> Option<&mut Run> {
        self.dequeued |= self.get(number)?.lane() != Some(Lane::Active);
        self.edit(number)
    }

    /// Adds a stored run, unless there is a newer copy.
    pub(super) fn include(&mut self, mut run: Run) {
        debug_assert!(!run.is_outline() && !run.lacks_chunks());
        if self.any(run.id.number).is_none() {
            run.summarise();
            if let Some(rank) = self.put(run).notes.rank {
                self.unloaded.take(rank.group);
            }
        }
    }

    /// Adds a run that is new, or was taken out.
    pub(super) fn insert(&mut self, run: Run) -> &mut Run {
        self.changed.insert(run.id.number);
        self.put(run)
    }

    fn put(&mut self, run: Run) -> &mut Run {
        let runs = match run.state().is_finished() {
            true => &mut self.finished,
            false => &mut self.unfinished,
        };
        runs.entry(run.id.number)
            .insert_entry(Box::new(run))
            .into_mut()
    }

    pub(super) fn take_unfinished(&mut self, number: i64) -> Option<Run> {
        self.dequeue(number)?;
        self.unfinished.remove(&number).map(|run| *run)
    }

    /// Takes out a finished run, which is then not stored.
    pub(super) fn take_finished(&mut self, number: i64) -> Option<Run> {
        let run = self.finished.remove(&number)?;
        self.changed.remove(&number);
        Some(*run)
    }

    /// The runs that have changed, and those of the others that are stored in parts.
    pub(super) fn into_changed(mut self) -> (Vec<Run>, Vec<Run>) {
        let take =
            |number| (self.finished.remove(number)).or_else(|| self.unfinished.remove(number));
        let mut runs = Vec::with_capacity(self.changed.len());
        runs.extend(self.changed.iter().filter_map(take).map(|run| *run));
        let others = self.unfinished.into_values().filter(|it| it.is_in_parts());
        (runs, others.map(|run| *run).collect())
    }
}

impl Index<i64> for Runs {
    type Output = Run;

    fn index(&self, number: i64) -> &Run {
        &self.unfinished[&number]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Progress, Trigger};

    fn loaded() -> Runs {
        let mut runs = Runs::default();
        for id in ["job-1", "job-2", "job-3"] {
            let at = jiff::Timestamp::UNIX_EPOCH;
            let mut run = Run::new(id.parse().unwrap(), Trigger::Manual, at, Progress::Queued);
            run.notes.lane = Lane::Manual;
            runs.include(run);
        }
        runs
    }

    #[test]
    fn only_runs_that_were_edited_are_stored() {
        let mut runs = loaded();
        runs.edit_each(|run| run.id.number == 3);
        runs.edit(1);
        let stored = runs.into_changed().0.into_iter().map(|run| run.id.number);
        assert_eq!(Vec::from_iter(stored), [1, 3]);
    }

    #[test]
    fn a_queue_needs_another_look_once_its_head_is_taken_and_more_are_stored() {
        let mut runs = loaded();
        assert!(!runs.has_dequeued());
        runs.dequeue(1);
        assert!(runs.has_dequeued() && runs.lacks_queued(4) && !runs.lacks_queued(3));
    }
}
