//! What a job will do, found by letting it happen on a copy.

use std::path::Path;

use tocsin_schedule::Occurrence;

use crate::machine::{Machine, Moment};
use crate::{Run, Trigger};

/// Passes that make no run, such as those over days off, after which the search gives up.
const MAX_IDLE_PASSES: usize = 1000;

impl Machine {
    /// The next `count` scheduled runs: when each falls due, and when its window ends.
    ///
    /// It supposes that every run succeeds at once, and that every look finds files.
    pub fn forecast(mut self, count: usize) -> Vec<Occurrence> {
        let mut coming = Vec::new();
        for _ in 0..count.saturating_add(MAX_IDLE_PASSES) {
            self.polled(Some(Path::new("").into()));
            self.follow_time();
            self.take_occurrences();
            let runs = self.runs.unfinished();
            let scheduled = runs.filter(|run| run.trigger == Trigger::Schedule);
            coming.extend(scheduled.map(stretch));
            self.note_hold();
            let next = self.state.expected_run(&self.job);
            let Some(next) = next.filter(|_| coming.len() < count) else {
                break;
            };
            self.state.counters.forget_unfinished();
            let moment = Moment {
                now: next.max(self.moment.now),
                ..self.moment
            };
            self = Self {
                maintenance: self.maintenance,
                ..Self::load(self.name, self.job, self.state, Vec::new(), moment)
            };
            self.follow_maintenance();
        }
        coming.truncate(count);
        coming
    }
}

fn stretch(run: &Run) -> Occurrence {
    let mut stretch = Occurrence::point(run.due());
    if let Some(window) = run.notes.occurrence.filter(|it| !it.is_point()) {
        stretch.end = window.end;
    }
    stretch
}
