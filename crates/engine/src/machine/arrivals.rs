//! What becomes of the files that a job is told of.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_schedule::{EventKind, EventOutcome};

use super::Machine;
use super::restore::FILE_MAY_BE_DONE;
use crate::files::add_latest;
use crate::{
    Arrival, Content, Event, FileRecord, FileState, Notice, OsText, Presence, Progress, RunId,
    Skip, SkipReason, Trigger, earlier, later,
};

/// A file that goes round this often without an end is marked as failed.
const MOST_ROUNDS: usize = 3;
/// An event may tell of a file this long after the watcher took it, even if the run has moved it away.
const LATE_EVENT: Duration = Duration::from_hours(1);

fn arrival_of(file: &OsText, outcome: EventOutcome) -> Event {
    Event {
        kind: EventKind::FileArrives,
        outcome,
        source: None,
        file: Some(file.clone()),
        user: None,
    }
}

/// Each method that takes a record needs the runs that it names, `run` and `started`, to have been included.
impl Machine {
    /// Takes a file that has settled. A new version gets a run, which counts toward `repeat`.
    ///
    /// `restored_at` is when a server last started on a backup.
    pub fn file_arrived(
        &mut self,
        record: &mut FileRecord,
        arrival: &Arrival,
        restored_at: Option<Timestamp>,
    ) {
        let version = &arrival.version;
        let is_same = record.presence != Presence::Gone
            && (record.version.as_ref()).is_some_and(|taken| taken.is_still(version));
        let is_back = arrival.folder.is_some()
            && (record.displaced.take()).is_some_and(|taken| taken.is_still(version));
        let was_posted =
            record.version.is_none() && (record.posted_at).is_some_and(|at| arrival.written <= at);
        if arrival.folder.is_none() && record.folder.is_some() && record.presence != Presence::Gone
        {
            record.displaced.clone_from(&record.version);
        }
        (record.path, record.folder) = (arrival.path.clone(), arrival.folder);
        record.presence = Presence::Here;
        // A file that has only lost its permissions keeps its digest, for when it has them again.
        if !is_same || version.content != Content::Unreadable {
            record.version = Some(version.clone());
        }
        if (is_same || is_back || was_posted) && !record.awaits_version() {
            if !is_back {
                self.bind_to_version(record);
            }
            return;
        }
        record.posted_at = None;
        self.supersede(record);
        let outcome = match version.content {
            Content::Unreadable => EventOutcome::Failure,
            _ => EventOutcome::Success,
        };
        if self.job.accepts(EventKind::FileArrives, outcome)
            && restored_at.is_some_and(|at| self.may_have_taken(arrival, at))
        {
            self.fail_file(record, FILE_MAY_BE_DONE);
        } else if let Some(error) = self.count_round(record, arrival, is_same) {
            self.fail_file(record, error);
        } else if let Some(id) = self.run_for_arrival(&record.path, outcome) {
            self.give_file(&id, record);
        } else if outcome == EventOutcome::Failure {
            self.fail_file(record, "the server cannot read it");
        } else {
            record.begin(FileState::Done, None, self.moment.now);
        }
    }

    /// Takes word that a file has left its folder: `unsettled`, if it was being uploaded.
    pub fn file_left(&mut self, record: &mut FileRecord, unsettled: bool) {
        // The run of an event may move its file away before the watcher has seen it settle.
        let was_posted = record.version.is_none()
            && record.posted_at.is_some()
            && record.presence == Presence::Expected;
        record.presence = Presence::Gone;
        // Whatever comes to its place next is another upload, and no run's rewriting of this one.
        record.rewritten_by.clear();
        record.started = None;
        if unsettled
            && !was_posted
            && self.state.takes_files(&self.job, self.moment.now)
            && let Some(id) = self.run_for_arrival(&record.path, EventOutcome::Failure)
        {
            self.note_broken_upload(&id, record);
        }
        if record.awaits_version() && self.job.inbox().is_some() {
            self.fail_file(
                record,
                "it changed before its run, and went before it had settled again",
            );
        } else if record.awaits_version() {
            record.state = FileState::Done;
        }
    }

    /// Takes an event that names a file, and returns its run. A watched file may have had that already.
    pub fn file_posted(&mut self, record: &mut FileRecord, event: &Event) -> Option<RunId> {
        let now = self.moment.now;
        let is_watched = self.job.inbox().is_some();
        if is_watched && event.outcome == EventOutcome::Failure {
            let id = self.event(event.clone());
            self.note_broken_upload(&id, record);
            return Some(id);
        }
        let is_late = record.posted_at.is_none() && now < later(record.taken_at, LATE_EVENT);
        if is_watched && record.version.is_some() && (record.presence != Presence::Gone || is_late)
        {
            // If this is another upload, the watcher will find it.
            record.posted_at = Some(now);
            return record.run.map(|number| self.run_id(number));
        }
        if is_watched {
            self.supersede(record);
            (record.posted_at, record.presence) = (Some(now), Presence::Expected);
            self.state.watching.expect_file();
        }
        record.version = None;
        record.path = event.file.clone()?;
        let id = self.event(event.clone());
        self.give_file(&id, record);
        Some(id)
    }

    /// Answers a poll with a file, and handles the occurrence that asked. Returns whether that took the file.
    pub fn file_polled(&mut self, record: &mut FileRecord, arrival: &Arrival) -> bool {
        let before = self.state.last_number();
        self.polled(Some(arrival.path.clone()));
        self.tick();
        // A look is good only now, since the file's record must name its run.
        self.take_polled_file();
        let taker =
            (self.runs.unfinished()).find(|run| run.id.number > before && run.file.is_some());
        let Some(id) = taker.map(|run| run.id.clone()) else {
            return false;
        };
        (record.path, record.folder) = (arrival.path.clone(), arrival.folder);
        (record.version, record.presence) = (Some(arrival.version.clone()), Presence::Here);
        self.give_file(&id, record);
        true
    }

    /// Runs a file again, through a pause: by a retry of its run where that failed, and otherwise by a new run.
    pub fn retry_file(&mut self, record: &mut FileRecord) -> RunId {
        let own = record.run.and_then(|number| self.run(number));
        let own = own.filter(|run| run.file.as_ref() == Some(&record.path));
        let id = match own.map(|run| run.id.clone()) {
            Some(id) if self.retry(&id).is_ok() => id,
            _ => {
                let id = self.trigger(None, None);
                let event = arrival_of(&record.path, EventOutcome::Success);
                if let Some(run) = self.runs.edit(id.number) {
                    run.file = Some(record.path.clone());
                    run.event = self.job.awaits(event.kind).then(|| Arc::new(event));
                }
                id
            }
        };
        self.give_file(&id, record);
        id
    }

    /// Makes an unfinished run the one that a record follows, and binds it to the record's version.
    pub fn give_file(&mut self, id: &RunId, record: &mut FileRecord) {
        if let Some(run) = self.runs.edit(id.number) {
            let is_there = record.presence != Presence::Gone;
            run.notes.version = record.version.clone().filter(|_| is_there).map(Box::new);
            record.begin(FileState::Waiting, Some(id.number), self.moment.now);
        }
    }

    /// Binds a record's unfinished run, if it was made before the file had settled.
    fn bind_to_version(&mut self, record: &FileRecord) {
        if let Some(run) = record.run.and_then(|number| self.runs.get(number))
            && run.notes.version.is_none()
            && (run.event.as_ref()).is_none_or(|event| event.outcome == EventOutcome::Success)
            && let Some(run) = self.runs.edit(run.id.number)
        {
            run.notes.version = record.version.clone().map(Box::new);
        }
    }

    fn run_for_arrival(&mut self, file: &OsText, outcome: EventOutcome) -> Option<RunId> {
        self.job.accepts(EventKind::FileArrives, outcome).then(|| {
            self.state.counters.add_scheduled(1);
            self.event(arrival_of(file, outcome))
        })
    }

    /// The run for a broken upload must not hide an earlier one that is unfinished or has failed.
    fn note_broken_upload(&mut self, id: &RunId, record: &mut FileRecord) {
        if record.is_spent() || (record.awaits_version() && record.presence == Presence::Gone) {
            record.begin(FileState::Waiting, Some(id.number), self.moment.now);
        }
    }

    fn fail_file(&mut self, record: &mut FileRecord, error: &str) {
        record.begin(FileState::Failed, None, self.moment.now);
        record.error = Some(error.into());
        self.notices.push(Notice::FileFailed {
            job: self.name.clone(),
            file: record.path.clone(),
            error: error.into(),
        });
    }

    /// Says why a file must not run, if it would otherwise go on for ever.
    fn count_round(
        &self,
        record: &mut FileRecord,
        arrival: &Arrival,
        is_same: bool,
    ) -> Option<&'static str> {
        if is_same {
            add_latest(&mut record.refused_by, *record.runs.last()?, MOST_ROUNDS);
            return (record.refused_by.len() == MOST_ROUNDS).then_some(
                "three runs in a row found another file at its path than the one that had settled",
            );
        }
        record.refused_by.clear();
        let started = record.started.and_then(|number| self.run(number));
        let writer = started.filter(|run| {
            run.attempts.iter().any(|attempt| {
                earlier(attempt.started_at, Arrival::CLOCK_TICK) <= *arrival.changed.end()
                    && attempt
                        .ended_at
                        .is_none_or(|at| *arrival.changed.start() <= at)
            })
        });
        match writer {
            Some(run) => add_latest(&mut record.rewritten_by, run.id.number, MOST_ROUNDS),
            None => record.rewritten_by.clear(),
        }
        (record.rewritten_by.len() == MOST_ROUNDS).then_some(
            "it changed during each of its last three runs, so the job seems to rewrite it",
        )
    }

    /// Ends a record's run if that is waiting for an attempt, which would find another version.
    fn supersede(&mut self, record: &FileRecord) {
        if let Some(run) = record.run.and_then(|number| self.runs.get(number))
            && matches!(run.progress, Progress::Queued | Progress::Retrying { .. })
            && run.notes.flow.is_none()
            && (run.event.as_ref()).is_none_or(|event| event.outcome == EventOutcome::Success)
            && let Some(run) = self.runs.edit(run.id.number)
        {
            run.notes.superseded = true;
            let id = run.id.clone();
            self.conclude(&id, Progress::Cancelled, self.moment.now);
        }
    }

    /// Ends a run that is being cancelled because its file has changed. Returns `false` for any other.
    pub(super) fn conclude_superseded(&mut self, id: &RunId, progress: Progress) -> bool {
        let Some(run) = self.runs.edit(id.number) else {
            return false;
        };
        if !std::mem::take(&mut run.notes.superseded) || progress != Progress::Cancelled {
            return false;
        }
        let progress = if run.has_begun_work() {
            Progress::Failed
        } else {
            run.attempts.clear();
            run.steps.clear();
            if run.trigger != Trigger::Manual && run.notes.version.is_some() {
                self.state.counters.add_scheduled(-1);
            }
            Progress::Skipped(Skip::one(SkipReason::Superseded, run.scheduled_at))
        };
        self.conclude(id, progress, self.moment.now);
        if let Some(run) = self.runs.edit_any(id.number) {
            run.notes.superseded = true;
        }
        self.state.watching.expect_file();
        true
    }

    /// Takes word of what keeps the job's files from being seen, or that nothing does.
    pub fn set_watch_fault(&mut self, fault: Option<String>) {
        if self.state.watching.set_fault(fault.clone()) {
            let job = self.name.clone();
            self.notices.push(Notice::WatchFault { job, fault });
        }
    }
}
