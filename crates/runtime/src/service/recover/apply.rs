//! Queueing reruns, each only if it is still what its work needs.

use jiff::Timestamp;
use tocsin_engine::{JobName, RunId};
use tocsin_schedule::Occurrence;
use tocsin_store::StoredJob;

use super::standing::{self, Remedy};
use crate::service::{ErrorKind, Result, backfill, jobs};
use crate::{Error, Pass};

/// One rerun of a plan.
#[derive(Clone)]
pub(super) struct Order {
    pub(super) job: JobName,
    pub(super) revision: i64,
    pub(super) at: Timestamp,
    /// The occurrence with its end, if the schedule still has it.
    pub(super) window: Option<Occurrence>,
    pub(super) is_occurrence: bool,
    pub(super) is_awaited: bool,
    pub(super) has_needs: bool,
    pub(super) remedy: Remedy,
}

/// Queues reruns of one job, and gives the run of each, unless something else has dealt with its work.
pub(super) fn queue(pass: &mut Pass<'_, '_>, orders: &[Order]) -> Result<Vec<Option<RunId>>> {
    let Some(Order { job, revision, .. }) = orders.first() else {
        return Ok(Vec::new());
    };
    if pass.revision(job)? != Some(*revision) {
        let message = format!("job {job} has just been changed; try again");
        return Err(ErrorKind::Conflict.because(message));
    }
    let stored = jobs::require(pass.db(), job)?;
    (orders.iter().map(|order| rerun(pass, &stored, order))).collect()
}

fn rerun(pass: &mut Pass<'_, '_>, stored: &StoredJob, order: &Order) -> Result<Option<RunId>> {
    let occurrence = order.window.unwrap_or(Occurrence::point(order.at));
    pass.lookups += 1;
    let standing = match &order.remedy {
        Remedy::Retry(id, _) if !order.is_occurrence => {
            let run = pass.job_of(id)?.run(id.number).cloned();
            let standing = run.map(|run| standing::of_own_work(pass.db(), stored, &run));
            standing.transpose()?.flatten()
        }
        _ => {
            let records = backfill::records_in_pass(pass, stored, &[occurrence])?;
            standing::of_occurrence(pass.db(), stored, order.at, &records, order.is_awaited)?
        }
    };
    if standing.is_none_or(|it| it.remedy != order.remedy) {
        return Ok(None);
    }
    let Remedy::Retry(id, _) = &order.remedy else {
        let machine = pass.defined_job(&order.job)?;
        return Ok((!machine.is_still_to_come(order.at)).then(|| machine.backfill(occurrence)));
    };
    // Another run may have taken its file.
    let has_file = (pass.job_of(id)?.run(id.number)).is_some_and(|run| run.file.is_some());
    match has_file.then(|| pass.refuse_needless_retry(id)).transpose() {
        Err(Error::NeedlessRetry(..)) => return Ok(None),
        allowed => allowed?,
    };
    pass.retry(id)?;
    if order.has_needs {
        pass.job_of(id)?.wait_for_upstreams(id);
    }
    Ok(Some(id.clone()))
}
