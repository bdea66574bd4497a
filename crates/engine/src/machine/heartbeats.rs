//! Jobs that run elsewhere: each occurrence waits for a report, and silence fails it.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_schedule::{Kind, Occurrence};

use super::{MAX_UNFINISHED_SCHEDULED, Machine, ON_TIME};
use crate::heartbeat::Expectation;
use crate::{
    Attempt, Beat, Ending, Heartbeat, Lane, Outcome, Progress, Refusal, Run, RunId, RunNotes, Skip,
    SkipReason, Trigger, earlier, later,
};

impl Machine {
    /// Says since when reports could be received without a break. Silence before that proves nothing.
    pub fn listening_since(&mut self, since: Timestamp) {
        self.listening_since = since;
    }

    /// Takes a report from a job that runs elsewhere, and returns the newest run that it settled.
    ///
    /// It answers every run that waits, or else an occurrence that is about to fall due. Any other
    /// report gets a run of its own, unless it repeats the last.
    pub fn beat(&mut self, beat: &Beat) -> Result<RunId, Refusal> {
        let heartbeat = self.job.heartbeat();
        let heartbeat = heartbeat.ok_or_else(|| Refusal::NoHeartbeat(self.name.clone()))?;
        // No deadline is looked at: a report that is here is not silence.
        self.follow_time();
        self.take_occurrences();
        self.begin_waits();
        let now = self.moment.now;
        let follows_sender = self.follows_sender() && self.state.upcoming(&self.job).is_some();
        let mut answered = self.numbers(|run| run.notes.expectation.is_some());
        if answered.is_empty() && !follows_sender && self.is_nearly_due() {
            answered.extend(self.expect_next(heartbeat));
        }
        let newest = self.state.last_number();
        if answered.is_empty() && !self.state.beats.is_repeat(beat, newest, now, self.slack()) {
            answered.push(self.add_unawaited(follows_sender));
        }
        let number = answered.last().copied().unwrap_or(newest);
        for number in answered {
            self.end_wait(number, beat.error(), beat.message.clone());
            self.state.beats.record(beat, number, now);
        }
        if follows_sender {
            self.position_after(now);
        }
        Ok(self.run_id(number))
    }

    /// Whether the schedule is a plain interval, which counts from the last report.
    fn follows_sender(&self) -> bool {
        self.job.schedule.as_ref().is_some_and(|schedule| {
            schedule
                .members()
                .iter()
                .all(|member| member.kind() == Kind::Interval)
        })
    }

    /// How far apart two instants may be and still mean the same occurrence.
    fn slack(&self) -> Duration {
        let position = self.state.cursor.position();
        position.map_or(ON_TIME, |position| {
            let gap = self
                .state
                .cursor
                .handled_until()
                .duration_until(position.moved().start);
            (Duration::try_from(gap).unwrap_or_default() / 2).min(ON_TIME)
        })
    }

    fn is_nearly_due(&self) -> bool {
        let is_dropped = self.holiday_position().is_some_and(|it| it.next.is_dropped);
        let due = self.state.next_run(&self.job).filter(|_| !is_dropped);
        due.is_some_and(|due| due <= later(self.moment.now, self.slack()))
    }

    /// Adds a run for a report that nothing waited for.
    fn add_unawaited(&mut self, follows_sender: bool) -> i64 {
        let trigger = if follows_sender && self.state.next_run(&self.job).is_some() {
            self.state.counters.add_scheduled(1);
            Trigger::Schedule
        } else {
            Trigger::Event
        };
        let run = self.enqueue(trigger, self.moment.now, RunNotes::default());
        run.id.number
    }

    /// Handles `due` occurrences. Only the newest can still be reported.
    pub(super) fn expect_report(&mut self, due: u64, heartbeat: Heartbeat) {
        self.state.backlog.stop_catching_up();
        self.skip(due - 1, SkipReason::Missed);
        if self.is_next_skipped() {
            return self.skip(1, SkipReason::Missed);
        }
        let position = self.state.cursor.position();
        let is_over =
            position.is_some_and(|next| heartbeat.deadline(next.moved()) <= self.moment.now);
        if is_over && !(self.is_on_time(1) && self.heard_from() >= self.listening_since) {
            self.skip(1, SkipReason::Missed);
        } else if self.has_room_to_wait() {
            self.expect_next(heartbeat);
        } else {
            self.skip(1, SkipReason::Overlap);
        }
    }

    /// From when a report would have counted for the next occurrence.
    fn heard_from(&self) -> Timestamp {
        match self.state.cursor.position() {
            Some(position) if !self.follows_sender() => {
                earlier(position.moved().start, self.slack()).max(self.state.scheduled_since())
            }
            _ => self.state.cursor.handled_until(),
        }
    }

    fn expect_next(&mut self, heartbeat: Heartbeat) -> Option<i64> {
        let position = self.state.cursor.position()?;
        let (nominal, occurrence) = (position.next.start, position.moved());
        // An occurrence that is found late shows that the server was stalled.
        let heard_from = self.is_on_time(1).then(|| self.heard_from());
        self.pass_over(1);
        self.state.counters.add_scheduled(1);
        self.state.cursor.close_skip();
        let run = self.enqueue(Trigger::Schedule, nominal, RunNotes::default());
        run.due_at = (occurrence.start != nominal).then_some(occurrence.start);
        wait(run, heartbeat.deadline(occurrence), heard_from);
        Some(run.id.number)
    }

    fn has_room_to_wait(&self) -> bool {
        let runs = self.runs.unfinished();
        runs.filter(|run| run.notes.expectation.is_some()).count() < MAX_UNFINISHED_SCHEDULED
    }

    /// A queued run that should be waiting for a report, since the job has nothing to start.
    fn next_to_wait(&self) -> Option<i64> {
        self.job
            .heartbeat()
            .filter(|_| self.has_room_to_wait() && self.state.absence().is_none())?;
        let is_held = self.state.is_held(&self.job);
        let run = self.runs.unfinished().find(|run| {
            run.progress == Progress::Queued
                && self.is_due(run)
                && !self.maintenance_holds(run)
                && !(is_held && run.notes.lane == Lane::Event)
        })?;
        Some(run.id.number)
    }

    /// Gives each trigger, retry and event that is due the grace, counted from now.
    pub(super) fn begin_waits(&mut self) {
        let now = self.moment.now;
        while let Some(heartbeat) = self.job.heartbeat()
            && let Some(number) = self.next_to_wait()
            && let Some(run) = self.runs.dequeue(number)
        {
            run.due_at = (run.scheduled_at != now).then_some(now);
            wait(run, heartbeat.deadline(Occurrence::point(now)), Some(now));
        }
    }

    /// When a wait next begins or ends.
    pub(super) fn wait_deadline(&self) -> Option<Timestamp> {
        let deadlines = self.runs.unfinished().filter_map(deadline);
        let begins = self.next_to_wait().map(|_| self.moment.now);
        deadlines.chain(begins).min()
    }

    /// Ends the waits that have run out, or that the job no longer wants.
    pub(super) fn end_waits(&mut self) {
        let now = self.moment.now;
        for number in self.numbers(|run| run.notes.expectation.is_some()) {
            let run = &self.runs[number];
            let heard_from = run.notes.expectation.and_then(|wait| wait.heard_from);
            if self.job.heartbeat().is_none() || self.state.is_removed() {
                self.close(number, Progress::Cancelled);
            } else if run.trigger == Trigger::Schedule && self.state.is_held(&self.job) {
                self.excuse(number, SkipReason::Paused);
            } else if deadline(run).is_none() {
                self.put_off_wait(number);
            } else if let Some(deadline) = deadline(run).filter(|&deadline| deadline <= now) {
                let from = heard_from.map_or(run.due(), |at| at.max(run.due()));
                let maintenance =
                    (self.coverage()).and_then(|it| it.between(from, deadline).next());
                if self.state.absence().is_some() {
                    self.excuse(number, SkipReason::Absent);
                } else if let Some(stretch) = maintenance {
                    self.excuse_for_maintenance(number, stretch.window.of.terms.note.clone());
                } else if heard_from >= Some(self.listening_since) && now < later(deadline, ON_TIME)
                {
                    let waited = run.due().duration_until(deadline);
                    let error = format!("no report came within {waited:#}");
                    self.end_wait(number, Some(error), None);
                } else {
                    self.excuse(number, SkipReason::Missed);
                }
            }
        }
    }

    /// Ends a wait that a maintenance has disturbed, or puts it off if another job waits for the report.
    fn excuse_for_maintenance(&mut self, number: i64, note: Option<String>) {
        if self.state.is_awaited() {
            return self.put_off_wait(number);
        }
        self.excuse(number, SkipReason::Maintenance);
        if let Some(run) = self.runs.edit_any(number) {
            run.note = note.filter(|_| run.attempts.is_empty());
        }
    }

    /// Takes away a wait's deadline while the job is under maintenance, and then gives it the grace afresh.
    fn put_off_wait(&mut self, number: i64) {
        let now = self.moment.now;
        let heartbeat = self
            .job
            .heartbeat()
            .filter(|_| !self.is_under_maintenance());
        self.runs.edit_if(number, |run| match heartbeat {
            Some(heartbeat) => {
                wait(run, heartbeat.deadline(Occurrence::point(now)), Some(now));
                true
            }
            None => {
                let open = Progress::Waiting { deadline: None };
                std::mem::replace(&mut run.progress, open) != open
            }
        });
    }

    /// Ends a wait without a verdict. A retried run has attempts, so it cannot be a skip.
    fn excuse(&mut self, number: i64, reason: SkipReason) {
        let run = &self.runs[number];
        if !run.attempts.is_empty() {
            return self.close(number, Progress::Cancelled);
        }
        let skip = Skip::one(reason, run.scheduled_at);
        if run.trigger == Trigger::Schedule {
            self.state.counters.add_scheduled(-1);
        }
        self.close(number, Progress::Skipped(skip));
    }

    /// Records the wait as an attempt, so that whatever reads runs needs no special case.
    fn end_wait(&mut self, number: i64, error: Option<String>, message: Option<String>) {
        let now = self.moment.now;
        let Some(run) = self.runs.edit(number) else {
            return;
        };
        let ending = match error {
            Some(error) => Ending::because(Outcome::Failed, error),
            None => Ending::new(Outcome::Succeeded),
        };
        let attempt = Attempt {
            message,
            ..Attempt::new(run.due().min(now), Heartbeat::NODE)
        };
        run.steps.clear();
        self.end_with(number, attempt, &ending);
    }
}

fn wait(run: &mut Run, deadline: Timestamp, heard_from: Option<Timestamp>) {
    run.progress = Progress::Waiting {
        deadline: Some(deadline),
    };
    run.notes.expectation = Some(Expectation { heard_from });
}

fn deadline(run: &Run) -> Option<Timestamp> {
    match run.progress {
        Progress::Waiting { deadline } if run.notes.expectation.is_some() => deadline,
        _ => None,
    }
}
