//! Cancelling all of a job's queued runs, as after a backfill that was a mistake.

use std::sync::Arc;

use tocsin_api::{CancelQueued, Cancelled};
use tocsin_engine::{JobName, Run, RunState, Trigger};
use tocsin_store::{RunCursor, RunFilter};

use super::sliced::stopped;
use crate::service::{Result, Service};
use crate::{Error, Pass};

/// One pass cancels this many, so that a long queue holds up no other job.
const BATCH: usize = 500;

/// Cancels the runs that are queued now. The last in line go first, so few can start meanwhile.
pub(crate) async fn cancel(
    service: Arc<Service>,
    job: JobName,
    request: CancelQueued,
) -> Result<Cancelled> {
    let (mut up_to, mut after, mut cancelled) = (request.up_to.unwrap_or(i64::MAX), None, 0);
    loop {
        let name = job.clone();
        let batch = service.change_job(job.clone(), move |pass| {
            cancel_batch(pass, &name, up_to, request.only_backfill, after)
        });
        let batch = batch.await.map_err(|it| stopped(it, cancelled as u64))?;
        (up_to, after, cancelled) = (batch.up_to, batch.next, cancelled + batch.cancelled);
        if after.is_none() {
            return Ok(Cancelled { job, cancelled });
        }
    }
}

struct Batch {
    cancelled: usize,
    up_to: i64,
    next: Option<RunCursor>,
}

fn cancel_batch(
    pass: &mut Pass<'_, '_>,
    name: &JobName,
    up_to: i64,
    only_backfill: bool,
    after: Option<RunCursor>,
) -> Result<Batch> {
    let up_to = up_to.min(pass.job(name)?.state().last_number());
    let filter = RunFilter {
        job: Some(name.clone()),
        state: Some(RunState::Queued),
        after,
        ..RunFilter::default()
    };
    let runs = pass.db().runs(&filter, BATCH)?;
    let next = runs.get(BATCH - 1).map(RunCursor::from);
    let (machine, mut cancelled) = (pass.job(name)?, 0);
    let is_meant =
        |run: &Run| run.id.number <= up_to && (!only_backfill || run.trigger == Trigger::Backfill);
    for run in runs.into_iter().filter(is_meant) {
        let id = run.id.clone();
        // The machine has only the head of each queue, but its copy of that is the newer.
        machine.include(run);
        if (machine.run(id.number)).is_some_and(|run| run.state() == RunState::Queued) {
            machine.cancel(&id).map_err(Error::from)?;
            cancelled += 1;
        }
    }
    Ok(Batch {
        cancelled,
        up_to,
        next,
    })
}
