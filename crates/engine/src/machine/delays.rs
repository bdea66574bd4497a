//! Working out what each run waits for, whether the job is late, and which runs are stuck.

use std::time::Duration;

use jiff::Timestamp;

use super::Machine;
use super::attempts::{due_at, not_before};
use crate::delay::Displaced;
use crate::{
    Cause, Delay, Notice, Outcome, PauseCause, Progress, Run, RunGroup, Stuckness, Trigger, later,
};

/// No run is stuck before this.
const STUCK_AFTER: Duration = Duration::from_hours(1);

/// A run that holds up nothing is stuck once it has also taken this many times the usual.
const TIMES_THE_USUAL: u32 = 5;

/// How often a long attempt looks whether others wait for its pool.
const POOL_LOOKS: Duration = Duration::from_mins(10);

impl Machine {
    /// The job's pool, if an attempt has held a slot in it for so long that it could be stuck.
    pub fn long_held_pool(&self) -> Option<&str> {
        let pool = self.job.pool.as_deref()?;
        let mut starts = self
            .runs
            .unfinished()
            .filter(|run| !run.notes.is_stuck)
            .filter_map(running_since);
        starts
            .any(|start| later(start, STUCK_AFTER) <= self.moment.now)
            .then_some(pool)
    }

    /// Takes word of since when another job has waited for [that pool](Self::long_held_pool).
    pub fn pool_is_awaited(&mut self, since: Option<Timestamp>) {
        self.pool_awaited_since = since;
    }
    /// What keeps a run from starting its next attempt. `None` if it has none that is due.
    pub fn wait_of(&self, number: i64) -> Option<Cause> {
        let run = self.runs.get(number)?;
        let is_held = self.is_held_back(run);
        match run.progress {
            _ if run.notes.block.is_some() => Some(Cause::Upstream),
            Progress::Queued if not_before(run) > Some(self.moment.now) => None,
            Progress::Running | Progress::Waiting { .. } if !self.is_due(run) => None,
            _ if self.state.absence().is_some() => Some(Cause::Absent),
            _ if is_held => Some(Cause::Paused),
            Progress::Retrying { retry_at } if !self.is_due(run) => {
                Some(Cause::Retry { at: retry_at })
            }
            _ if self.maintenance_holds(run) => Some(Cause::Maintenance),
            _ if self.ready_runs().any(|ready| ready.id.number == number) => Some(Cause::Slot),
            _ => Some(
                self.in_the_way_of(Some(run))
                    .map_or(Cause::Slot, |by| Cause::Behind { by }),
            ),
        }
    }

    /// The run that is under way, and that `run`, or else an occurrence, must wait for.
    fn in_the_way_of(&self, run: Option<&Run>) -> Option<i64> {
        let others = self.runs.unfinished().filter(|other| {
            other.is_under_way()
                && !self.is_held_back(other)
                && run.is_none_or(|run| run.id != other.id)
        });
        let is_backfill = run.is_some_and(Run::is_backfill);
        let first = others.min_by_key(|it| {
            (
                it.is_backfill() != is_backfill,
                it.progress != Progress::Running,
            )
        });
        first.map(|run| run.id.number)
    }

    /// The run that makes the job busy, even if it has yet to start.
    pub(super) fn busy_with(&self) -> Option<&Run> {
        let runs = self
            .runs
            .unfinished()
            .filter(|run| run.is_under_way() || self.is_due(run));
        runs.min_by_key(|run| (run.is_backfill(), !run.is_under_way()))
    }

    /// Notes that the occurrence which is due is about to be skipped for a run in its way.
    pub(super) fn note_displaced(&mut self) {
        if let Some(by) = self.busy_with().map(|run| run.id.number) {
            self.state.delays.displace(by, self.moment.now);
        }
    }

    /// Records the job's delay, and tells of runs that are stuck. Returns when either will change by itself.
    pub(super) fn assess(&mut self) -> Option<Timestamp> {
        self.note_durations();
        self.notice_failures_behind_approvals();
        // A run that is not loaded cannot have ended in this pass.
        let has_unloaded = !self.runs.unloaded().is_empty();
        let displaced = self.state.delays.displaced(|by| {
            (self.runs.any(by)).map_or(has_unloaded, |run| !run.state().is_finished())
        });
        let waits = [
            displaced.map(|it| self.overlap_delay(it)),
            self.queue_delay(),
            self.cursor_delay(),
        ]
        .map(|wait| self.outside_maintenance(wait));
        let stuck_at = self.notice_stuck(&waits);

        let [overlap, queue, cursor] = waits;
        let retry = self.outside_maintenance(self.retry_delay());
        let excused_at = (overlap.or(retry).or(queue).or(cursor)).and_then(|_| self.next_hold());
        let upstream = self.upstream_delay();
        let delays = [
            self.job_delay(),
            self.deadline_delay(),
            overlap,
            self.stuck_delay(),
            upstream,
            retry,
            queue,
            cursor,
        ];
        let now = self.moment.now;
        // Among those that are late already, the order above decides.
        let delay = delays
            .into_iter()
            .flatten()
            .min_by_key(|it| it.late_at.max(now));
        // The rest of a queue is seen only by the next pass, which follows at once.
        let delay = delay.or_else(|| {
            self.state
                .delays
                .last()
                .filter(|_| self.needs_another_look())
        });
        let has_work = self.state.is_defined()
            || (self.state.absence().is_some() && self.state.unfinished() > 0);
        self.state.delays.record(delay.filter(|_| has_work));
        stuck_at.into_iter().chain(excused_at).min()
    }

    /// An approval may take days, and the failure must not wait for it.
    fn notice_failures_behind_approvals(&mut self) {
        self.runs.edit_each(|run| {
            let tells = run.has_failed_while_waiting()
                && !std::mem::replace(&mut run.notes.is_failure_told, true);
            if tells {
                self.notices.push(Notice::FailedWhileWaiting {
                    run: run.id.clone(),
                });
            }
            tells
        });
    }

    fn note_durations(&mut self) {
        for notice in &self.notices {
            if let Notice::AttemptEnded { id, attempt, .. } = notice
                && attempt.outcome == Some(Outcome::Succeeded)
                && !(attempt.is_condition || attempt.is_skip)
                && let Some(end) = attempt.ended_at
                && let Ok(took) = attempt.started_at.duration_until(end).try_into()
                && self.job.heartbeat().is_none()
            {
                self.state.delays.add_duration(id.run.number, took);
            }
            if let Notice::RunEnded { id, .. } = notice
                && (self.job.deadline.is_some() || self.state.is_awaited())
                && let Some(run) = self.runs.any(id.number)
                && run.progress == Progress::Succeeded
                && !run.steps.is_empty()
            {
                let took = run.worked(self.moment.now);
                self.state.delays.add_workflow_duration(took);
            }
        }
    }

    /// What keeps the whole job from working.
    fn job_delay(&self) -> Option<Delay> {
        let state = &self.state;
        let (cause, since) = if let Some(absence) = state.absence() {
            (Cause::Absent, absence.since)
        } else if let Some(pause) = state.pause().filter(|it| it.cause == PauseCause::Failure) {
            (Cause::PausedByFailure, pause.since)
        } else {
            state.watch_fault()?;
            let known = state
                .delays
                .last()
                .filter(|it| it.cause == Cause::WatchFault);
            (
                Cause::WatchFault,
                known.map_or(self.moment.now, |it| it.since),
            )
        };
        Some(Delay::serious(cause, None, since))
    }

    fn overlap_delay(&self, Displaced { by, since, count }: Displaced) -> Delay {
        // A job that polls skips occurrences during every run.
        let delay = if self.job.gate().is_some() {
            Delay::ordinary
        } else {
            Delay::serious
        };
        delay(Cause::Overlap { skipped: count }, Some(by), since)
    }

    fn stuck_delay(&self) -> Option<Delay> {
        let run = self.runs.unfinished().find(|run| run.notes.is_stuck)?;
        Some(Delay::serious(
            Cause::Stuck,
            Some(run.id.number),
            began(run),
        ))
    }

    fn retry_delay(&self) -> Option<Delay> {
        let mut runs = self.runs.unfinished();
        let run = runs.find(|run| matches!(run.progress, Progress::Retrying { .. }))?;
        let since = run.attempts.last().and_then(|attempt| attempt.ended_at);
        let number = run.id.number;
        Some(Delay::serious(
            self.wait_of(number)?,
            Some(number),
            since.unwrap_or(run.due()),
        ))
    }

    /// The longest wait of a run that is due. A backfill's queue is never on time, and does not count.
    fn queue_delay(&self) -> Option<Delay> {
        let waiting = self.runs.unfinished().filter(|run| {
            let is_idle = match run.progress {
                // What an edit carries over from a backlog shares that lane, and does count.
                Progress::Queued => run.trigger != Trigger::Backfill || run.was_asked_for(),
                Progress::Retrying { .. } => false,
                _ => (run.notes.flow.as_ref()).is_none_or(|flow| flow.running.is_empty()),
            };
            is_idle && self.is_due(run)
        });
        let now = self.moment.now;
        let (since, number) = waiting.map(|run| (due_at(run, now), run.id.number)).min()?;
        Some(Delay::ordinary(self.wait_of(number)?, Some(number), since))
    }

    /// Occurrences that are due, and have no run yet.
    fn cursor_delay(&self) -> Option<Delay> {
        let due = (self.state.next_run(&self.job)).filter(|&due| due <= self.moment.now)?;
        let by = self.in_the_way_of(None);
        let cause = match by {
            _ if self.state.is_catching_up() => Cause::Backlog,
            Some(by) => Cause::Behind { by },
            None => Cause::Overdue,
        };
        Some(Delay::ordinary(
            cause,
            by.filter(|_| self.state.is_catching_up()),
            due,
        ))
    }

    fn notice_stuck(&mut self, waits: &[Option<Delay>]) -> Option<Timestamp> {
        let under_way = self
            .runs
            .unfinished()
            .filter(|run| run.is_under_way() && !run.notes.is_stuck);
        let foreseen =
            under_way.filter_map(|run| Some((run.id.clone(), self.stuck_at(run, waits)?)));
        let (stuck, to_come): (Vec<_>, Vec<_>) =
            foreseen.partition(|(_, (at, _))| *at <= self.moment.now);
        for (id, (_, how)) in stuck {
            if let Some(run) = self.runs.edit(id.number) {
                run.notes.is_stuck = true;
                self.notices.push(Notice::Stuck { run: id, how });
            }
        }
        let is_stuck = self.runs.unfinished().any(|run| run.notes.is_stuck)
            || self.runs.unloaded().groups().any(RunGroup::is_stuck);
        if self.state.delays.set_stuck(is_stuck) {
            // Before the news of how the run ended, which matters more.
            self.notices.insert(0, Notice::Unstuck);
        }
        // Nothing tells a job that another has begun to wait for its pool.
        let pooled = self
            .runs
            .unfinished()
            .filter(|run| self.job.pool.is_some() && !run.notes.is_stuck);
        let looks = pooled
            .filter_map(running_since)
            .map(|start| later(start, STUCK_AFTER));
        let looks = looks.map(|at| {
            if at > self.moment.now {
                at
            } else {
                later(self.moment.now, POOL_LOOKS)
            }
        });
        to_come
            .into_iter()
            .map(|(_, (at, _))| at)
            .chain(looks)
            .min()
    }

    /// When a run counts as stuck if nothing changes, and why.
    fn stuck_at(&self, run: &Run, waits: &[Option<Delay>]) -> Option<(Timestamp, Stuckness)> {
        let number = run.id.number;
        let behind = waits.iter().flatten().filter(|delay| match delay.cause {
            Cause::Behind { by } => by == number,
            Cause::Overlap { .. } | Cause::Backlog => delay.run == Some(number),
            _ => false,
        });
        let running = running_since(run);
        let in_pool = (self.pool_awaited_since.zip(running)).map(|(since, start)| since.max(start));
        let blocking = behind
            .map(|delay| delay.since.max(began(run)))
            .chain(in_pool)
            .min();
        let blocking = blocking.map(|since| (later(since, STUCK_AFTER), Stuckness::Blocking));
        let slow = running.and_then(|start| {
            let usual = self.state.delays.usual_duration(number)?;
            let after = usual.saturating_mul(TIMES_THE_USUAL).max(STUCK_AFTER);
            Some((later(start, after), Stuckness::Slow { after, usual }))
        });
        blocking.into_iter().chain(slow).min_by_key(|&(at, _)| at)
    }
}

/// When the oldest of a run's running attempts started.
pub(super) fn running_since(run: &Run) -> Option<Timestamp> {
    let running = match &run.notes.flow {
        Some(flow) => run.attempts.get(*flow.running.keys().next()? as usize - 1),
        None => (run.attempts.iter()).find(|attempt| attempt.outcome.is_none()),
    };
    running.map(|attempt| attempt.started_at)
}

/// When a run got under way, since it was last queued.
pub(super) fn began(run: &Run) -> Timestamp {
    let first = run
        .first_counted_attempt()
        .map(|attempt| attempt.started_at);
    let step = || run.steps.iter().filter_map(|step| step.started_at).max();
    first.or_else(step).unwrap_or(run.due())
}
