//! A job with many active runs: putting them in [groups](RunGroup), and changing those that were not loaded.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};

use super::Machine;
use super::attempts::not_before;
use super::delays::running_since;
use super::workflows::{deadline, next_task};
use crate::run_group::NextTask;
use crate::{Lane, Rank, Run, RunGroup};

/// Runs are grouped once there are more than this many.
const MANY: usize = 2 * RunGroup::HEAD;

/// They stay so until they are this few, so that a job at the boundary does not rewrite them in each pass.
const FEW: usize = RunGroup::HEAD / 2;

/// When to wake for a retry that is one of `count`. Many share a pass, and its sync, every 100 ms.
pub(super) fn gathered(at: Timestamp, count: usize) -> Timestamp {
    let step = TimestampRound::new().smallest(Unit::Millisecond);
    match count > MANY {
        true => (at.round(step.increment(100).mode(RoundMode::Ceil))).unwrap_or(at),
        false => at,
    }
}

/// A change to all of a job's runs, which has yet to reach those that were not loaded.
#[derive(Clone)]
pub(super) struct PendingChange {
    concerns: fn(RunGroup) -> bool,
    apply: Arc<Change>,
}

type Change = dyn Fn(&mut Machine, i64) + Send + Sync;

impl fmt::Debug for PendingChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingChange").finish_non_exhaustive()
    }
}

impl Machine {
    /// Adds a stored run that a request or a result names, unless the machine has its own, newer, copy.
    pub fn include(&mut self, run: Run) {
        let number = run.id.number;
        let was_unloaded = run.notes.rank.is_some() && self.run(number).is_none();
        self.runs.include(run);
        if !was_unloaded {
            return;
        }
        if let Some(job) = &self.earlier_definition
            && self.runs.get(number).is_some_and(Run::is_under_way)
            && let Some(run) = self.runs.edit(number)
        {
            run.notes.definition.get_or_insert_with(|| job.clone());
        }
        for change in self.pending_changes.clone() {
            (change.apply)(self, number);
            // It may have stood in the way of a run that can now start.
            self.runs.ask_for_another_look();
        }
    }

    /// Whether this may be an active run that it has not been given.
    pub fn may_lack(&self, number: i64) -> bool {
        !self.runs.unloaded().is_empty() && self.run(number).is_none()
    }

    /// The groups whose runs must all be [included](Self::include) before it finishes. There are nearly always none.
    pub fn wanted_groups(&self) -> Vec<RunGroup> {
        let is_wanted =
            |&group: &RunGroup| self.pending_changes.iter().any(|it| (it.concerns)(group));
        self.runs.unloaded().groups().filter(is_wanted).collect()
    }

    /// Whether its runs would be put in groups, having had none.
    pub fn begins_to_group(&self) -> bool {
        self.state.groups().is_empty() && self.has_many_runs()
    }

    /// Keeps that from happening in this pass.
    pub fn put_off_grouping(&mut self) {
        self.may_group = false;
    }

    /// Applies `change` to every loaded run that is unfinished, and to the rest of the groups that it `concerns`.
    pub(super) fn change_every_run(
        &mut self,
        concerns: fn(RunGroup) -> bool,
        change: impl Fn(&mut Self, i64) + Send + Sync + 'static,
    ) {
        for number in self.numbers(|_| true) {
            change(self, number);
        }
        if self.runs.unloaded().groups().any(concerns) {
            let apply = Arc::new(change);
            self.pending_changes.push(PendingChange { concerns, apply });
        }
    }

    /// Does [`change_every_run`](Self::change_every_run) with an `edit` that says whether it has changed the run.
    pub(super) fn edit_every_run(
        &mut self,
        edit: impl Fn(&mut Run) -> bool + Send + Sync + 'static,
    ) {
        self.change_every_run(
            |_| true,
            move |machine, number| machine.runs.edit_if(number, &edit),
        );
    }

    /// Whether a run that was not loaded may now be first in its queue or group.
    pub fn needs_another_look(&self) -> bool {
        let unloaded = self.runs.unloaded();
        let ranks = || Vec::from_iter(self.runs.unfinished().filter_map(rank));
        self.is_queue_unseen() || (!unloaded.is_empty() && unloaded.has_first_in_line(&ranks()))
    }

    fn has_many_runs(&self) -> bool {
        let most = if self.state.groups().is_empty() {
            MANY
        } else {
            FEW
        };
        let loaded = self.runs.unfinished().filter(|run| can_be_grouped(run));
        self.may_group && loaded.count() + self.runs.unloaded().count() > most
    }

    /// Brings the ranks of the loaded runs, and the sizes of the groups, up to date.
    pub(super) fn rank_runs(&mut self) {
        let has_many = self.has_many_runs();
        let mut sizes = BTreeMap::from_iter(self.runs.unloaded().sizes());
        self.runs.edit_each(|run| {
            let rank = has_many.then(|| rank(run)).flatten();
            if let Some(rank) = rank {
                *sizes.entry(rank.group).or_default() += 1;
            }
            std::mem::replace(&mut run.notes.rank, rank) != rank
        });
        self.state.groups.sizes = sizes;
    }
}

/// Waits for a heartbeat are not: one report answers them all, and their number is limited.
fn can_be_grouped(run: &Run) -> bool {
    run.lane() == Some(Lane::Active) && run.notes.expectation.is_none()
}

/// It does not depend on the time, so it stays true for as long as the run is not loaded.
fn rank(run: &Run) -> Option<Rank> {
    if !can_be_grouped(run) {
        return None;
    }
    let retry_at = (run.notes.flow.as_ref())
        .filter(|flow| flow.goes_on())
        .and_then(|flow| flow.summary().first_retry());
    let (task, at) = match (next_task(run, Timestamp::MIN), retry_at) {
        (Some((_, since)), _) => (NextTask::Ready, Some(since)),
        (None, Some(at)) => (NextTask::Retry, Some(at)),
        (None, None) => (
            NextTask::None,
            not_before(run).or_else(|| running_since(run)),
        ),
    };
    let deadline = deadline(run).or_else(|| super::after::block_deadline(run));
    Some(Rank {
        group: RunGroup::of(run, task, deadline.is_some()),
        // What waits for no instant goes first, whatever the clock does.
        at: at.unwrap_or(Timestamp::UNIX_EPOCH),
        deadline,
    })
}
