//! Runs that someone asks for with parameters, for one occurrence, or by force.

use jiff::Timestamp;
use tocsin_schedule::{Kind, Occurrence};

use super::Machine;
use crate::{Dates, Lane, Progress, ResolvedParams, RunId, RunNotes, Trigger};

impl Machine {
    /// Adds a run for one past occurrence, whatever became of it.
    ///
    /// It is a backfill's run in all but its place: it queues with the runs that someone triggered.
    pub fn trigger_occurrence(&mut self, occurrence: Occurrence, is_forced: bool) -> RunId {
        let now = self.moment.now;
        let notes = RunNotes {
            passes_queue: is_forced && (self.is_under_maintenance() || self.is_queue_paused()),
            lane: Lane::Manual,
            occurrence: Some(occurrence),
            is_forced,
            ..RunNotes::default()
        };
        let run = self.enqueue(Trigger::Backfill, occurrence.start, notes);
        (run.due_at, run.was_forced) = (Some(now), is_forced);
        run.id.clone()
    }

    /// Lets an unfinished run through what would hold it: other jobs, and maintenance.
    pub fn force(&mut self, id: &RunId) {
        let is_held = self.is_under_maintenance() || self.is_queue_paused();
        self.release(id.number);
        if let Some(run) = self.runs.dequeue(id.number) {
            (run.notes.is_forced, run.notes.passes_queue) = (true, is_held);
            run.was_forced = true;
            // Only the head of a queue is looked at.
            if run.progress == Progress::Queued {
                run.notes.lane = Lane::Manual;
            }
        }
    }

    /// Has a run that has just been retried wait for other jobs, though it has begun before.
    pub fn wait_for_upstreams(&mut self, id: &RunId) {
        if let Some(run) = self
            .runs
            .edit(id.number)
            .filter(|it| it.is_for_occurrence())
        {
            run.notes.block.get_or_insert_default();
        }
    }

    /// Replaces the default values of a run that has just been added.
    pub fn give_params(&mut self, id: &RunId, params: &ResolvedParams) {
        if let Some(run) = self.runs.edit(id.number) {
            run.params.clone_from(&params.values);
            run.has_custom_params = params.is_custom;
        }
    }

    /// Whether the schedule may yet make a run for the occurrence at `at`, as in a backlog.
    pub fn is_still_to_come(&self, at: Timestamp) -> bool {
        let position = (self.state.upcoming(&self.job)).filter(|_| !self.state.is_held(&self.job));
        position
            .and_then(|it| it.holiday_cursor().earliest())
            .is_some_and(|next| next <= at)
    }

    /// The dates of the occurrence at `at`, which is next, if finding them later would mean counting from the start.
    pub(super) fn dates_of_next(&self, at: Timestamp) -> Option<Box<Dates>> {
        let previous = self.state.cursor.handled_until();
        (self.job.schedule.as_ref()?.kind() == Kind::Counting
            && self.job.holidays.is_none()
            && self.state.scheduled_since() < previous
            && previous < at)
            .then(|| Box::new(Dates::new(&self.job, at, Some(previous))))
    }
}
