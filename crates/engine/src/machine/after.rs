//! Runs that wait for other jobs: holding them, releasing them, and giving up on them.
//!
//! The machine knows no other job. Whoever drives it asks which runs need a check, reads what their
//! upstreams have done, and tells it.

mod following;
mod upstream;

use jiff::Timestamp;

pub(super) use self::upstream::News;
use super::delays::began;
use super::{INSTANT, Machine};
use crate::after::Block;
use crate::{
    Awaited, Cause, Delay, Lane, Notice, Overlap, Period, Progress, Run, RunGroup, Skip,
    SkipReason, Timetable, Trigger, Wait, Waited, Window, later,
};

/// What one of a job's upstreams has left unsatisfied for a run.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// Which of the job's `after` it is.
    pub index: usize,
    /// The due times about which any news concerns the run.
    pub window: Window,
    /// Oldest first, and not empty.
    pub awaited: Vec<Awaited>,
    /// Set if maintenance is a reason for the wait.
    pub excuse: Option<Excuse>,
}

/// How maintenance has kept an upstream from its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    /// It did for some of the wait, or the upstream is still making up for it. A wait that runs out begins afresh.
    WasHeld,
    /// It does now. A wait that runs out has no end until there is news.
    IsHeld,
}

impl Machine {
    /// Whether it has [runs to check](Self::runs_to_check), or [must follow](Self::must_follow) its leader.
    pub fn needs_upstreams(&self) -> bool {
        self.must_follow() || (self.runs.unfinished()).any(|run| needs_check(run, self.moment.now))
    }

    /// Up to `limit` runs that must be [checked](Self::checked), oldest first.
    pub fn runs_to_check(&self, limit: usize) -> Vec<(i64, Period)> {
        let now = self.moment.now;
        let wanted = self.runs.unfinished().filter(|run| needs_check(run, now));
        let mut wanted = Vec::from_iter(wanted.map(|run| (run.scheduled_at, run.id.number)));
        wanted.sort_unstable();
        let periods = wanted.into_iter().take(limit).filter_map(|(at, number)| {
            let run = self.runs.get(number)?;
            let known = run.notes.block.as_ref()?.period;
            let is_backfill = run.trigger == Trigger::Backfill;
            let period =
                known.unwrap_or_else(|| Period::of(&self.job, &self.state, at, is_backfill));
            Some((number, period))
        });
        periods.collect()
    }

    /// Since when a run has waited for other jobs, unless it is known to have time left.
    pub fn overdue_wait(&self, number: i64) -> Option<Timestamp> {
        let run = self.runs.get(number)?;
        let since = run.notes.block.as_ref()?.since;
        since.filter(|_| block_deadline(run).is_none_or(|at| at <= self.moment.now))
    }

    /// Takes what stands in a run's way. With nothing, it is released.
    ///
    /// If the store `is_shared` with other servers, a run that begins to wait is checked once more.
    pub fn checked(
        &mut self,
        number: i64,
        period: Period,
        obstacles: Vec<Obstacle>,
        is_shared: bool,
    ) -> Option<()> {
        if obstacles.is_empty() {
            return match self.runs.get(number)?.notes.block.as_ref()?.overlaps {
                true => self.skip_overlapping(number),
                false => self.release(number),
            };
        }
        let now = self.moment.now;
        let run = self.runs.get(number)?;
        let before = run.notes.block.as_deref()?;
        let is_stuck = obstacles.iter().any(Obstacle::needs_mending);
        let waits = obstacles.iter().map(|it| Wait {
            upstream: self.job.after[it.index].job.clone(),
            window: it.window,
        });
        let mut block = Block {
            period: Some(period),
            is_checked: true,
            began: before.began.or(Some(now)),
            since: before.since.or(Some(now)),
            stuck_since: before.stuck_since.or(Some(now)).filter(|_| is_stuck),
            overlaps: false,
            waits: waits.collect(),
            further: before.further.clone(),
        };
        let is_up = |it: &&Obstacle| {
            self.end_of_wait(run, &block, it)
                .is_some_and(|at| at <= now)
        };
        let excuse = obstacles
            .iter()
            .filter(is_up)
            .map(|it| it.excuse)
            .min()
            .flatten();
        if excuse.is_some() {
            block.since = Some(now);
        }
        let ends = obstacles
            .iter()
            .filter(|it| excuse.is_none() || it.excuse != Some(Excuse::IsHeld))
            .filter_map(|it| self.end_of_wait(run, &block, it));
        let deadline = ends.min();
        let is_news = is_stuck && before.stuck_since.is_none();
        if block.waits != before.waits {
            // Another server may be storing the upstream's end, and looking for waiters too soon.
            block.is_checked = !is_shared || block.waits.iter().all(|it| before.waits.contains(it));
            self.waits
                .insert(number, [&block.waits[..], &block.further].concat());
        }
        let awaited = obstacles
            .into_iter()
            .map(|it| Awaited::abridged(it.awaited));
        let (block, waiting_for) = (Some(Box::new(block)), Vec::from_iter(awaited.flatten()));
        let progress = Progress::Waiting { deadline };
        if (run.progress, &run.notes.block, &run.waiting_for) != (progress, &block, &waiting_for) {
            let run = self.runs.dequeue(number)?;
            (run.progress, run.notes.block, run.waiting_for) = (progress, block, waiting_for);
        }
        if deadline.is_some_and(|at| at <= now) {
            self.give_up_waiting(number);
        } else if is_news {
            let run = self.run_id(number);
            self.notices.push(Notice::Blocked { run });
        }
        Some(())
    }

    /// Takes word that there is news for a run, which must have been [included](Self::include).
    pub fn check_again(&mut self, number: i64) {
        self.runs.edit_if(number, |run| {
            let block = run.notes.block.as_mut();
            block.is_some_and(|block| std::mem::take(&mut block.is_checked))
        });
    }

    fn end_of_wait(&self, run: &Run, block: &Block, obstacle: &Obstacle) -> Option<Timestamp> {
        if let Some(wait) = self.job.after[obstacle.index].wait {
            return Some(later(block.since?, wait));
        }
        // A rerun comes at any time, so it waits for as long as its upstream is being seen to.
        let since = match run.trigger == Trigger::Schedule && !run.was_asked_for() {
            true => block.since?,
            false => block.stuck_since.filter(|_| obstacle.needs_mending())?,
        };
        let from = later(since.max(block.period?.due), INSTANT);
        let own = Timetable::of(&self.job, &self.state)?.unbounded();
        Some(own.first(Window::new(from, Timestamp::MAX))?.due.first)
    }

    fn give_up_waiting(&mut self, number: i64) {
        let run = &self.runs[number];
        let skip = Skip::one(SkipReason::Upstream, run.scheduled_at);
        if run.trigger == Trigger::Schedule && !run.was_asked_for() {
            self.state.counters.add_scheduled(-1);
        }
        self.close(number, Progress::Skipped(skip));
    }

    /// Whether an occurrence that finds the job busy gets a run, since it may have to wait for other jobs anyway.
    ///
    /// Only one does during each run, so that a job which is slower than its schedule builds no queue.
    pub(super) fn may_outwait(&self) -> bool {
        let is_first = |busy: &Run| {
            let mut runs = self.runs.unfinished();
            !runs.any(|run| run.trigger == Trigger::Schedule && run.scheduled_at > began(busy))
        };
        self.job.awaited_jobs().next().is_some()
            && self.runs.unloaded().groups().all(RunGroup::is_blocked)
            && self.busy_with().is_some_and(is_first)
    }

    /// Makes the run of an occurrence that has [found the job busy](Self::may_outwait).
    pub(super) fn run_overlapping(&mut self) {
        let number = self.state.last_number() + 1;
        self.run_next(Lane::Active);
        let run = self.runs.edit(number);
        if let Some(block) = run.and_then(|run| run.notes.block.as_mut()) {
            block.overlaps = true;
        }
    }

    fn skip_overlapping(&mut self, number: i64) -> Option<()> {
        if !self.is_busy() {
            return self.release(number);
        }
        let skip = Skip::one(SkipReason::Overlap, self.runs.get(number)?.scheduled_at);
        self.state.counters.add_scheduled(-1);
        self.close(number, Progress::Skipped(skip));
        self.note_displaced();
        Some(())
    }

    /// Lets a run go to its queue, if it has yet to be let through.
    pub(super) fn release(&mut self, number: i64) -> Option<()> {
        let now = self.moment.now;
        let run = self
            .runs
            .get(number)
            .filter(|it| it.notes.block.is_some())?;
        let is_newest = !(self.runs.unfinished())
            .any(|other| other.is_under_way() && other.scheduled_at > run.scheduled_at);
        let is_scheduled = run.notes.lane == Lane::Active;
        if is_scheduled && is_newest && self.job.overlap == Overlap::Replace {
            // It is itself no run that waits for the job.
            self.runs.edit(number)?.notes.was_blocked = true;
            self.make_way();
        }
        let is_held = self.state.is_held(&self.job);
        let run = self.runs.edit(number)?;
        let (block, has_waited) = (run.notes.block.take()?, run.is_blocked());
        run.notes.was_blocked = is_scheduled && (has_waited || is_held);
        if has_waited {
            run.waited = run.chief_obstacle().map(|chief| {
                Box::new(Waited {
                    job: chief.job.clone(),
                    since: block.began.unwrap_or(now),
                    until: now,
                })
            });
            (run.progress, run.waiting_for) = (Progress::Queued, Vec::new());
            (run.due_at, run.notes.not_before) = (Some(now), None);
        }
        if !block.waits.is_empty() {
            self.waits.insert(number, Vec::new());
        }
        Some(())
    }

    /// Holds a run that is being queued, until it has been checked.
    pub(super) fn hold_for_upstreams(&self, run: &mut Run) {
        let is_occurrence = matches!(run.trigger, Trigger::Schedule | Trigger::Backfill);
        let has_begun = !run.attempts.is_empty() || !run.steps.is_empty();
        // One that is retried has been released before, unless it ended while it waited.
        let waits = (is_occurrence && !has_begun) || !run.waiting_for.is_empty();
        if waits && !run.notes.is_forced && !self.job.after.is_empty() {
            run.was_forced = false;
            let block = run.notes.block.get_or_insert_default();
            // A run for a leader's success has no occurrence to tell its period by.
            let oldest = run.waiting_for.iter().map(|it| it.scheduled_at).min();
            if let Some(oldest) = oldest.filter(|_| run.trigger == Trigger::Event) {
                block.period = Some(Period {
                    previous: crate::earlier(oldest, INSTANT),
                    due: run.scheduled_at,
                    is_backfill: false,
                });
            }
        }
        run.waiting_for = Vec::new();
    }

    /// Forgets the wait of a run that has ended. Its record keeps what it was waiting for.
    pub(super) fn end_block(&mut self, run: &Run) {
        if (run.notes.block.as_ref()).is_some_and(|block| !block.waits.is_empty()) {
            self.waits.insert(run.id.number, Vec::new());
        }
    }

    /// Has every run that is held checked under a new definition.
    pub(super) fn check_all_again(&mut self) {
        self.change_every_run(RunGroup::is_blocked, |machine, number| {
            // The store gives the earlier definition to those that are left as they are.
            machine.runs.edit_if(number, |run| run.is_blocked());
            machine.check_again(number);
        });
    }

    /// When a run or the job's leader must next be looked at.
    pub(super) fn check_deadline(&self) -> Option<Timestamp> {
        let now = self.moment.now;
        let runs = self
            .runs
            .unfinished()
            .filter_map(|run| match needs_check(run, now) {
                true => Some(now),
                false => block_deadline(run),
            });
        runs.chain(self.must_follow().then_some(now)).min()
    }

    /// The longest wait for what cannot come by itself. Tells of the end of the last.
    pub(super) fn upstream_delay(&mut self) -> Option<Delay> {
        let stuck = self
            .runs
            .unfinished()
            .filter_map(|run| Some((run.notes.block.as_ref()?.stuck_since?, run.id.number)));
        let first = stuck.min();
        let is_blocked =
            first.is_some() || self.runs.unloaded().groups().any(RunGroup::needs_mending);
        if std::mem::replace(&mut self.state.links.is_blocked, is_blocked) && !is_blocked {
            // Before the news of how the run ended, which matters more.
            self.notices.insert(0, Notice::Unblocked);
        }
        first.map(|(since, number)| Delay::serious(Cause::Upstream, Some(number), since))
    }
}

impl Obstacle {
    /// Whether some of it cannot come by itself.
    pub fn needs_mending(&self) -> bool {
        self.awaited.iter().any(|it| it.state.needs_mending())
    }
}

fn needs_check(run: &Run, now: Timestamp) -> bool {
    let Some(block) = &run.notes.block else {
        return false;
    };
    !block.is_checked || block_deadline(run).is_some_and(|at| at <= now)
}

/// When a blocked run's wait runs out.
pub(super) fn block_deadline(run: &Run) -> Option<Timestamp> {
    match run.progress {
        Progress::Waiting { deadline } if run.is_blocked() => deadline,
        _ => None,
    }
}
