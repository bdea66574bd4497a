//! Changing a job's definition or its position in time.

mod forecast;

use std::sync::Arc;

use jiff::Timestamp;
use tocsin_schedule::{Handover, Kind, Schedule};

use super::{INSTANT, MAX_UNFINISHED_SCHEDULED, Machine, ON_TIME};
use crate::{CatchUp, Job, Lane, Progress, SkipReason, Trigger, earlier};

impl Machine {
    /// Gives the job a new definition, or brings back one that was absent or removed.
    ///
    /// An edit never replays the past, nor fires a window that is already open. Runs that are under
    /// way keep the definition that they started with.
    pub fn redefine(&mut self, job: Arc<Job>) {
        if self.state.is_given_up() && !self.runs.unloaded().is_empty() {
            self.change_every_run(|_| true, Self::give_up);
        }
        self.is_edited = true;
        self.end_absence();
        let repositions = self.is_repositioned_by(&job);
        let anchor = self.keeps_grid(&job).then(|| self.state.anchor(&self.job));
        if repositions {
            let handovers = match (&self.job.schedule, &job.schedule) {
                (Some(before), Some(after)) if !self.state.is_removed() => self
                    .state
                    .cursor
                    .handovers_between(before, after, self.moment.now),
                _ => Vec::new(),
            };
            self.carry_over(&job, anchor, &handovers);
            self.narrow_gaps();
            self.state.cursor.set_handovers(handovers);
        } else if job.enabled != self.job.enabled {
            self.settle_past();
        }
        self.runs.edit_each(|run| {
            if run.is_under_way() {
                run.notes.definition.get_or_insert_with(|| self.job.clone());
                if repositions {
                    run.fix_dates(&self.job, &self.state);
                }
            }
            run.is_under_way()
        });
        if (&job.schedule, job.start) != (&self.job.schedule, self.job.start) {
            self.fix_dates_of_waiting();
        }
        let old = std::mem::replace(&mut self.job, job);
        self.follow_maintenance();
        if !self.runs.unloaded().is_empty() {
            self.earlier_definition.get_or_insert_with(|| old.clone());
        }
        self.check_all_again();
        if old.watch != self.job.watch {
            self.state.watching.set_fault(None);
        }
        if self.state.status.revive() {
            self.state.counters.restart_repeats();
        }
        if repositions {
            self.position_on_grid(
                self.moment.now.max(self.state.cursor.handled_until()),
                anchor,
            );
        } else if old.holidays != self.job.holidays {
            self.follow_calendar();
        } else if (old.jitter, old.until) != (self.job.jitter, self.job.until) {
            self.rejitter();
        }
        self.review_leader();
    }

    /// A run that waits stays an occurrence of the schedule that made it, and keeps that one's period.
    fn fix_dates_of_waiting(&mut self) {
        let (job, state) = (self.job.clone(), self.state.clone());
        self.change_every_run(
            |group| !group.is_under_way(),
            move |machine, number| {
                machine.runs.edit_if(number, |run| {
                    let lacks_them = run.dates.is_none()
                        && matches!(run.trigger, Trigger::Schedule | Trigger::Backfill);
                    if lacks_them {
                        run.fix_dates(&job, &state);
                    }
                    lacks_them && run.dates.is_some()
                });
            },
        );
    }

    /// Whether [`redefine`](Self::redefine) may have a backlog to count. Other edits leave it to the new definition.
    pub fn has_backlog_to_settle(&self, job: &Job) -> bool {
        self.state.absence().is_some()
            || (self.is_overdue()
                && (self.is_repositioned_by(job) || job.enabled != self.job.enabled))
    }

    fn is_repositioned_by(&self, job: &Job) -> bool {
        job.schedule != self.job.schedule
            || job.start != self.job.start
            // A job that had ended must not catch up on the time since.
            || self.state.upcoming(&self.job).is_none()
    }

    /// Carries on under a definition that replaces one which could not be read.
    pub fn adopt_definition(&mut self) {
        self.stand_after(self.state.cursor.handled_until(), std::time::Duration::ZERO);
    }

    /// Ends the schedule and cancels what waits. Running attempts finish, and the history stays.
    pub fn remove(&mut self) {
        if self.state.absence().is_some() {
            self.skip(self.count_started(self.moment.now).0, SkipReason::Absent);
        } else {
            self.settle_past();
        }
        self.state.status.remove();
        self.state.cursor.end();
        self.review_leader();
    }

    /// Moves the cursor to now: drops a backlog, or frees a job after the clock was set back.
    pub fn reset(&mut self) {
        if self.job.watch.is_some() {
            self.state.watching.reset();
        }
        let now = self.moment.now;
        self.follow_time();
        if self.state.ahead_of(now).is_some() {
            self.state.cursor.forget_periods();
            // These wait for instants on the old clock.
            self.edit_every_run(move |run| {
                if let Some(flow) = &mut run.notes.flow {
                    flow.hurry(&mut run.steps);
                }
                match &mut run.progress {
                    Progress::Retrying { retry_at } => *retry_at = now.min(*retry_at),
                    _ if run.trigger == Trigger::Schedule || !run.attempts.is_empty() => {
                        run.notes.not_before = None
                    }
                    _ => return false,
                }
                true
            });
        }
        self.settle_past();
        self.state.cursor.forget_clock_changes();
        self.position_after(now);
    }

    /// Whether an interval of the schedule stays, and so goes on counting from where it began.
    fn keeps_grid(&self, new: &Job) -> bool {
        let (Some(before), Some(after)) = (&self.job.schedule, &new.schedule) else {
            return false;
        };
        let is_interval = |member: &&Schedule| member.interval().is_some();
        let mut intervals = before.members().iter().filter(is_interval);
        new.start == self.job.start
            && self.state.upcoming(&self.job).is_some()
            && intervals.any(|interval| after.members().contains(interval))
            && !after
                .members()
                .iter()
                .any(|it| matches!(it.kind(), Kind::Windows | Kind::Counting))
    }

    /// Accounts for every occurrence that has come under the present schedule. One that catch-up
    /// would run is queued if the `new` schedule has it too.
    fn carry_over(&mut self, new: &Job, anchor: Option<Timestamp>, handovers: &[Handover]) {
        let now = self.moment.now;
        self.cross_gaps();
        if self.state.is_held(&self.job) || self.has_nothing_late() {
            self.tick();
        }
        let (window, most, lane) = match self.job.catch_up {
            _ if self.owed_from().is_some() => {
                let most = MAX_UNFINISHED_SCHEDULED as u64;
                (std::time::Duration::MAX, most, Lane::Backfill)
            }
            CatchUp::Latest => (std::time::Duration::MAX, 1, Lane::Active),
            CatchUp::None => (ON_TIME, 1, Lane::Active),
            CatchUp::All { window, limit } => {
                let most = limit.get().min(MAX_UNFINISHED_SCHEDULED as u64);
                (window.max(ON_TIME), most, Lane::Backfill)
            }
        };
        // A look for files or a report is good only at its time.
        let can_wait = |job: &Job| job.gate().is_none() && job.heartbeat().is_none();
        let can_wait = can_wait(&self.job) && can_wait(new);
        let reason = match self.state.is_held(&self.job) || !new.enabled {
            true => SkipReason::Paused,
            false => SkipReason::Missed,
        };
        while let horizon = self.next_gap().map_or(now, |gap| gap.after.min(now))
            && let (started @ 1.., _) = self.count_started(horizon)
        {
            let dropped = match reason {
                SkipReason::Missed if can_wait => {
                    (self.count_due(earlier(now, window))).max(started.saturating_sub(most))
                }
                _ => started,
            };
            self.skip(dropped, reason);
            for _ in dropped..started {
                match self.state.upcoming(&self.job) {
                    Some(position)
                        if is_occurrence(new, anchor, handovers, position.next.start) =>
                    {
                        self.run_next(lane);
                    }
                    Some(_) => self.skip(1, reason),
                    None => break,
                }
                self.skip_holidays();
            }
            self.pass_gaps();
        }
    }

    /// Whether all that is due is one occurrence that is on time.
    fn has_nothing_late(&self) -> bool {
        self.is_on_time(self.count_due(self.moment.now))
            && !self.state.is_catching_up()
            && !self.defers_next()
    }

    /// Accounts for what is due under the present definition, and runs none of it unless it is on time.
    fn settle_past(&mut self) {
        self.skip_holidays();
        self.cross_gaps();
        if self.state.is_held(&self.job) || self.has_nothing_late() {
            return self.tick();
        }
        while let due @ 1.. = self.count_due(self.moment.now) {
            self.skip(due, SkipReason::Missed);
            self.pass_gaps();
        }
    }
}

/// Whether `job` has an occurrence at `at`, with its intervals counted from `anchor`.
fn is_occurrence(
    job: &Job,
    anchor: Option<Timestamp>,
    handovers: &[Handover],
    at: Timestamp,
) -> bool {
    let before = earlier(at, INSTANT);
    let is_in_bounds =
        job.start.is_none_or(|start| start <= at) && job.until.is_none_or(|until| at <= until);
    is_in_bounds
        && job.schedule.as_ref().is_some_and(|schedule| {
            let mut cursor = schedule
                .cursor_past_open(anchor.unwrap_or(before))
                .with_handovers(handovers);
            cursor.move_up_to(before);
            schedule
                .advance(&mut cursor)
                .is_some_and(|next| next.start == at)
        })
}
