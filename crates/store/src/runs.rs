//! Reading single run records.

use tocsin_engine::{Lane, Queue, Run, RunGroup, RunId};

use crate::driver::{Row, Value, params};
use crate::{Error, Reader, Result};

/// The columns of `runs` that [`run`] reads.
pub(crate) const RUN: &str = "record, plan, revision, CASE WHEN revision IS NOT NULL THEN ( \
    SELECT definition FROM definitions WHERE definitions.job = runs.job AND definitions.revision = runs.revision) END";

pub(crate) fn run(row: Row<'_>) -> Result<Run> {
    let mut run: Run = row.json(0)?;
    if let Some(notes) = row.optional(1, Row::json)? {
        run.notes = notes;
        if row.optional(2, Row::number::<i64>)?.is_some() {
            run.notes.definition = Some(row.json(3)?);
        }
    }
    Ok(run)
}

/// The least value of `runs.lane` for a group.
pub(crate) const LAST_GROUP: i64 = -1 - u16::MAX as i64;

/// The column `runs.lane` of the queued runs that have a priority.
pub(crate) const PRIORITISED: i64 = LAST_GROUP - 1;

/// The columns `runs.rank_at` and `runs.rank_deadline`, which order groups, and the runs that have a priority.
pub(crate) fn rank_columns(run: &Run) -> [Value<'static>; 2] {
    let rank = run.notes.rank;
    match run.queue() {
        Some(Queue::Prioritised) => [Value::Integer(-i64::from(run.priority)), Value::Null],
        Some(Queue::Delayed) => [Value::Null, Value::deadline(run.queued_until())],
        _ => [rank.map(|it| it.at), rank.and_then(|it| it.deadline)].map(Value::deadline),
    }
}

/// The column `runs.lane`.
pub(crate) fn lane_column(run: &Run) -> Option<i64> {
    if let Some(Queue::Prioritised | Queue::Delayed) = run.queue() {
        return Some(PRIORITISED);
    }
    let group = run.notes.rank.map(|rank| lane_of_group(rank.group));
    let lane = if run.notes.passes_queue {
        run.lane().and(Some(Lane::Active))
    } else {
        run.lane()
    };
    lane.map(|lane| group.unwrap_or(lane as i64))
}

/// Groups are parts of the active lane, and come before it.
pub(crate) fn lane_of_group(group: RunGroup) -> i64 {
    -1 - i64::from(group.bits())
}

/// The least value of `runs.lane` for the runs in `lane`.
pub(crate) fn start_of_lane(lane: Lane) -> i64 {
    match lane {
        Lane::Active => i64::MIN,
        queue => queue as i64,
    }
}

/// The columns that a list selects before [`RUN`]. They stand for a record that cannot be read.
pub(crate) const LISTED: &str = "job, number, triggered_by, scheduled_at, state";

/// One damaged record must not hide the others.
pub(crate) fn listed_run(row: Row<'_>) -> Result<Run> {
    run(Row(&row.0[5..])).or_else(|_| {
        let (job, number) = (row.parse(0)?, row.number(1)?);
        let (trigger, state) = (row.word(2)?, row.word(4)?);
        Ok(Run::unreadable(
            RunId { job, number },
            trigger,
            row.time(3)?,
            state,
        ))
    })
}

impl Reader<'_> {
    /// The whole runs that a query for [`LISTED`] and [`RUN`] finds.
    pub(crate) fn list_runs(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<Run>> {
        let mut runs = self.all(sql, params, listed_run)?;
        for run in &mut runs {
            match self.complete(run, None) {
                Err(Error::Unreadable(_)) => {
                    *run =
                        Run::unreadable(run.id.clone(), run.trigger, run.scheduled_at, run.state());
                }
                result => result?,
            }
        }
        Ok(runs)
    }

    /// One run, unless it has been pruned.
    pub fn run(&mut self, id: &RunId) -> Result<Option<Run>> {
        let sql = format!("SELECT {RUN} FROM runs WHERE job = ?1 AND number = ?2");
        let found = self.all(&sql, params![&id.job, id.number], run)?;
        Ok(self.whole(found)?.pop())
    }
}
