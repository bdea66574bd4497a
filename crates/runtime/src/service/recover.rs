//! Mending what an incident has left undone. A preview is the same plan, not carried out.
//!
//! The plan is made from many short reads. Each rerun is judged again in the pass that queues it.

mod apply;
mod needs;
mod plan;
mod standing;
mod survey;

use std::sync::Arc;

use tocsin_api::{Recover, Recovery};

use self::plan::Plan;
use self::survey::Survey;
use super::sliced::stopped;
use crate::service::{Result, Service, ServiceError, View};

/// One pass queues this many, so that a long recovery holds up no job.
const SLICE: usize = 50;

impl View {
    /// Says what went wrong in a period, and what a recovery would queue.
    pub async fn preview_recovery(&self, request: Recover) -> Result<Recovery> {
        Ok(plan(&self.service, request).await?.report)
    }
}

/// Queues the reruns, upstream first.
pub(crate) async fn recover(service: Arc<Service>, request: Recover) -> Result<Recovery> {
    let Plan { mut report, orders } = plan(&service, request).await?;
    let of_one_job = orders.chunk_by(|one, next| one.job == next.job);
    let mut reruns = report.reruns.iter_mut();
    for slice in of_one_job.flat_map(|orders| orders.chunks(SLICE)) {
        let (job, slice) = (slice[0].job.clone(), slice.to_vec());
        let made = service.change_job(job, move |pass| apply::queue(pass, &slice));
        let made = made.await.map_err(|it| stopped(it, report.queued as u64))?;
        for (id, rerun) in made.into_iter().zip(&mut reruns) {
            rerun.queued = id.is_some();
            report.queued += usize::from(rerun.queued);
            rerun.work.run = id.or(rerun.work.run.take());
        }
    }
    Ok(report)
}

async fn plan(service: &Service, request: Recover) -> Result<Plan> {
    let (store, now) = (service.store.clone(), service.now());
    let Recover { from, to, .. } = request;
    if to < from {
        let message = format!("expected a time at or after {from}, found {to}");
        return Err(ServiceError::invalid("/to", message));
    } else if from > now {
        let message = format!("expected a time in the past (it is now {now}), found {from}");
        return Err(ServiceError::invalid("/from", message));
    }
    let plan = service.blocking(move || {
        let mut survey = Survey::of(store, request, now)?;
        survey.follow_needs()?;
        Plan::of(survey)
    });
    plan.await
}
