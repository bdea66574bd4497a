//! What the watcher of a job's folder tells it.

use tocsin_schedule::{EventKind, EventOutcome};

use super::Machine;
use crate::{Event, Notice, OsText};

impl Machine {
    /// Adds a run for a watched file, if the schedule names this outcome. It counts toward `repeat`.
    pub fn file_arrived(&mut self, file: OsText, outcome: EventOutcome) {
        let kind = EventKind::FileArrives;
        if self.job.accepts(kind, outcome) {
            self.state.scheduled_runs += 1;
            self.event(Event {
                kind,
                outcome,
                source: None,
                file: Some(file),
                user: None,
            });
        }
    }

    /// Takes word of what keeps the job's files from being seen, or that nothing does.
    pub fn set_watch_fault(&mut self, fault: Option<String>) {
        if fault.is_some() || self.state.watch_fault.is_some() {
            self.state.watch_fault.clone_from(&fault);
            let job = self.name.clone();
            self.notices.push(Notice::WatchFault { job, fault });
        }
    }
}
