//! Starting nothing while a maintenance covers the job, and blaming nothing for that.

use std::sync::Arc;

use jiff::Timestamp;

use super::Machine;
use super::delays::running_since;
use crate::state::Hold;
use crate::workflow::flow::Allowance;
use crate::{Coverage, Delay, Maintenances, Run, earlier, later};

/// What a pass has told the machine.
#[derive(Clone, Debug, Default)]
pub(super) struct Told {
    pub(super) all: Option<Arc<Maintenances>>,
    /// Set while a window holds the job: its end, which may be the end of time.
    held_until: Option<Timestamp>,
    /// No other job waits for an occurrence in the cursor that is due before this.
    pub(super) first_awaited: Option<Timestamp>,
}

impl Machine {
    /// Says which maintenances there are. A machine that is not told knows of none.
    pub fn set_maintenances(&mut self, all: Arc<Maintenances>) {
        self.maintenance.all = Some(all);
        self.follow_maintenance();
    }

    /// Whether the job is, was or will be under maintenance at `at`.
    pub fn maintenance_at(&self, at: Timestamp) -> bool {
        (at == self.moment.now && self.is_under_maintenance())
            || self.coverage().is_some_and(|it| it.at(at).is_some())
    }

    /// Whether a maintenance holds the job now.
    pub fn is_under_maintenance(&self) -> bool {
        self.maintenance.held_until.is_some()
    }

    pub(super) fn coverage(&self) -> Option<Coverage<'_>> {
        let all = self.maintenance.all.as_ref()?;
        let coverage = all.of(&self.name, &self.job, self.state.is_awaited());
        Some(coverage.awaited_from(self.maintenance.first_awaited))
    }

    /// Works out afresh whether the job is held, since the maintenances or its tags have changed.
    pub(super) fn follow_maintenance(&mut self) {
        let window = self.coverage().and_then(|it| it.holding(self.moment.now));
        self.maintenance.held_until = window.map(|it| it.end);
        self.maintenance.first_awaited = None;
    }

    /// Whether maintenance keeps a run from starting its next attempt.
    pub(super) fn maintenance_holds(&self, run: &Run) -> bool {
        self.is_under_maintenance() && !run.notes.is_forced
    }

    /// Whether a run is held, and has no attempt running. It stands in no forced run's way.
    pub(super) fn is_held_idle(&self, run: &Run) -> bool {
        self.maintenance_holds(run) && running_since(run).is_none()
    }

    /// Whether a workflow that has begun must wait for a forced run, which started while it was held.
    pub(super) fn is_overtaken(&self, run: &Run) -> bool {
        let mut forced = (self.runs.unfinished())
            .filter(|other| other.notes.is_forced && other.id.number != run.id.number);
        forced.any(|other| {
            // Two that are forced take turns, or each would wait for the other.
            running_since(other).is_some() || (other.notes.flow.is_some() && !run.notes.is_forced)
        })
    }

    /// Records whether work waits for the end of a maintenance, and returns when that will be.
    pub(super) fn note_hold(&mut self) -> Option<Timestamp> {
        let defers = self.defers_next();
        // A miss from before the maintenance is told at its end.
        let has_runs = self.state.unfinished() > 0 || self.state.deadlines.untold.is_some();
        let end = self.maintenance.held_until.filter(|_| defers || has_runs);
        let until = end.filter(|&end| end < Timestamp::MAX);
        let (is_catching_up, now) = (self.state.is_catching_up(), self.moment.now);
        let holds = &mut self.state.holds;
        let was_held = std::mem::replace(&mut holds.hold, end.map(|_| Hold { until, defers }));
        let released_at = was_held.map(|_| now).or(holds.released_at);
        let has_work = has_runs || is_catching_up;
        holds.released_at = released_at.filter(|&at| end.is_none() && has_work && at <= now);
        holds.owed_since.take_if(|_| !is_catching_up);
        until
    }

    /// When the next window opens that will hold the job.
    pub(super) fn next_hold(&self) -> Option<Timestamp> {
        let now = self.moment.now;
        let next = self.coverage()?.between(now, Timestamp::MAX).next()?;
        Some(next.start).filter(|&start| start > now)
    }

    /// A wait as far as the job is to blame for it: not at all while it is held, and then from its release.
    pub(super) fn outside_maintenance(&self, delay: Option<Delay>) -> Option<Delay> {
        let mut delay = delay.filter(|_| !self.is_under_maintenance())?;
        if let Some(released) = self.state.holds.released_at.filter(|&at| at > delay.since) {
            let grace = delay.since.duration_until(delay.late_at).try_into();
            delay.late_at = grace.map_or(delay.late_at, |grace| later(released, grace));
            delay.since = released;
        }
        Some(delay)
    }

    /// Whether a workflow's timeout stands still, though no maintenance holds it any more.
    pub(super) fn has_timeout_to_resume(&self, run: &Run) -> bool {
        let allowance = run.notes.flow.as_ref().and_then(|flow| flow.allowance);
        matches!(allowance, Some(Allowance::Left(_))) && !self.maintenance_holds(run)
    }

    /// Gives a workflow whose time seems to be up what it has spent under maintenance.
    pub(super) fn excuse_timeout(&mut self, number: i64) -> Option<()> {
        let (run, now) = (self.runs.get(number)?, self.moment.now);
        let flow = run.notes.flow.as_ref()?;
        let is_held = self.maintenance_holds(run);
        let left = match (flow.deadline, flow.allowance) {
            (None, Some(Allowance::Left(left))) if !is_held => left,
            (Some(deadline), allowance) if deadline <= now && !run.notes.is_forced => {
                let from = match allowance {
                    Some(Allowance::CountsFrom(from)) => from,
                    _ => earlier(deadline, self.definition_of(run).timeout?),
                };
                let over = deadline.duration_until(now).unsigned_abs();
                let left = self.coverage()?.time_in(from, now).checked_sub(over);
                left.filter(|left| !left.is_zero())?
            }
            _ => return None,
        };
        let flow = self.runs.edit(number)?.notes.flow.as_mut()?;
        (flow.deadline, flow.allowance) = match (flow.halt, is_held) {
            (Some(_), _) => (None, None),
            (None, true) => (None, Some(Allowance::Left(left))),
            (None, false) => (Some(later(now, left)), Some(Allowance::CountsFrom(now))),
        };
        Some(())
    }
}
