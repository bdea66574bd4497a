//! Changing a job's definition or its place in time.

use std::sync::Arc;

use super::Machine;
use crate::{Job, Progress, SkipReason, Trigger};

impl Machine {
    /// Gives the job a new definition, or brings a removed job back.
    ///
    /// An edit never replays the past, nor fires a window that is already open. Runs that are under
    /// way keep the definition that they started with.
    pub fn redefine(&mut self, job: Arc<Job>) {
        let reseat = job.schedule != self.job.schedule
            || job.start != self.job.start
            // A job that had ended must not catch up on the time since.
            || self.state.upcoming(&self.job).is_none();
        if reseat || job.enabled != self.job.enabled {
            self.settle_past();
        }
        for run in self.live.values_mut().filter(|run| run.is_under_way()) {
            run.plan.definition.get_or_insert_with(|| self.job.clone());
            self.changed.insert(run.id.number);
        }
        let old = std::mem::replace(&mut self.job, job);
        if old.watch != self.job.watch {
            self.state.watch_fault = None;
        }
        if std::mem::take(&mut self.state.removed) {
            (self.state.scheduled_runs, self.state.pause) = (0, None);
        }
        if reseat {
            self.seat_after(self.moment.now.max(self.state.dealt_until));
        } else if old.holidays != self.job.holidays {
            self.follow_calendar();
        } else if (old.jitter, old.until) != (self.job.jitter, self.job.until) {
            self.rejitter();
        }
    }

    /// Ends the schedule and cancels what waits. Running attempts finish, and the history stays.
    pub fn remove(&mut self) {
        self.settle_past();
        self.state.removed = true;
        self.state.position = None;
    }

    /// Moves the cursor to now: drops a backlog, or frees a job after the clock was set back.
    pub fn reset(&mut self) {
        let now = self.moment.now;
        if self.state.ahead_of(now).is_some() {
            self.state.dealt_days.clear();
            // These wait for instants on the old clock.
            for run in self.live.values_mut() {
                if let Some(flow) = &mut run.plan.flow {
                    flow.hurry();
                }
                match &mut run.progress {
                    Progress::Retrying { retry_at } => *retry_at = now.min(*retry_at),
                    _ if run.trigger == Trigger::Schedule || !run.attempts.is_empty() => {
                        run.plan.not_before = None
                    }
                    _ => continue,
                }
                self.changed.insert(run.id.number);
            }
        }
        self.settle_past();
        self.seat_after(now);
    }

    /// Accounts for what is due under the present definition, and runs none of it unless it is on time.
    fn settle_past(&mut self) {
        self.skip_holidays();
        let due = self.count_due(self.moment.now);
        if self.state.is_held(&self.job) || (self.is_on_time(due) && !self.state.catching_up) {
            self.tick();
        } else {
            self.skip(due, SkipReason::Missed);
        }
    }
}
