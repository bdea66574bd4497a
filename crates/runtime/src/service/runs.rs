//! Looking at runs, and cancelling and retrying them.

use jiff::Timestamp;
use tocsin_api::{Page, RunRetry};
use tocsin_engine::{JobName, Refusal, Run, RunId, Trigger, Workflow};
use tocsin_store::{Reader, RunCursor, RunFilter, StoredJob};

use crate::service::{ErrorKind, Result, Service, ServiceError, View};
use crate::{Error, Pass};

pub(crate) fn require(db: &mut Reader<'_>, id: &RunId) -> Result<Run> {
    if let Some(run) = db.run_once_called(id)? {
        return Ok(run);
    }
    let made = db
        .job(&id.job)?
        .map_or(0, |stored| stored.state.last_number());
    Err(
        ErrorKind::NotFound.because(if (1..=made).contains(&id.number) {
            format!("run {id} has been pruned from the history")
        } else {
            format!("there is no run {id}")
        }),
    )
}

/// A job's records that are scheduled at or before `to`.
pub(super) fn until(job: &JobName, to: Timestamp) -> RunFilter {
    RunFilter {
        job: Some(job.clone()),
        to: Some(to),
        ..RunFilter::default()
    }
}

/// A job's records up to now, or up to where it had come if the clock has been set back.
pub(crate) fn past(stored: &StoredJob, now: Timestamp) -> RunFilter {
    until(&stored.name, stored.state.ahead_of(now).unwrap_or(now))
}

/// The last record that a job's schedule began by `to`. Skips in it may reach past that.
pub(super) fn last_scheduled(
    db: &mut Reader<'_>,
    job: &JobName,
    to: Timestamp,
) -> Result<Option<Run>> {
    Ok(db.newest_run(&until(job, to), Trigger::Schedule)?)
}

/// The newest backfill in `range` that does its occurrence's own work.
pub(super) fn last_backfill(
    db: &mut Reader<'_>,
    range: &RunFilter,
) -> tocsin_store::Result<Option<Run>> {
    let mut range = range.clone();
    loop {
        match db.newest_run(&range, Trigger::Backfill)? {
            Some(run) if run.has_custom_params => range.after = Some(RunCursor::from(&run)),
            found => return Ok(found),
        }
    }
}

/// Sets what an answer says of unfinished runs beyond their records.
pub(super) fn annotate(db: &mut Reader<'_>, runs: &mut [Run], now: Timestamp) -> Result<()> {
    let job = match &*runs {
        _ if runs.iter().all(|run| run.state().is_finished()) => return Ok(()),
        [run] => Some(&run.job),
        _ => None,
    };
    let mut unheard = db.unheard_runs(job, now)?;
    for run in runs {
        run.stopping = run.is_stopping();
        run.silent_worker = unheard.remove(&run.id).map(Box::new);
    }
    Ok(())
}

pub(crate) async fn get(service: &Service, id: RunId) -> Result<Run> {
    let now = service.now();
    let run = service.read(move |db| {
        let mut run = require(db, &id)?;
        db.update_names(&mut run)?;
        annotate(db, std::slice::from_mut(&mut run), now)?;
        Ok(run)
    });
    run.await
}

/// Does `work` to the run that has or had this id, and gives its record afterwards.
pub(super) async fn change(
    service: &Service,
    id: RunId,
    work: impl FnOnce(&mut Pass<'_, '_>, &RunId) -> Result<()> + Clone + Send + Sync + 'static,
) -> Result<Run> {
    let apply = move |id: RunId| {
        let work = work.clone();
        service.change_job(id.job.clone(), move |pass| work(pass, &id).map(|()| id))
    };
    let first = apply(id.clone());
    let id = match first.await {
        Err(refusal @ ServiceError::Refused(ErrorKind::NotFound, _)) => {
            let present = get(service, id.clone()).await?.id;
            if present == id {
                return Err(refusal);
            }
            apply(present).await?
        }
        changed => changed?,
    };
    get(service, id).await
}

impl View {
    /// A run, by its id now or before a rename.
    pub async fn run(&self, id: RunId) -> Result<Run> {
        get(&self.service, id).await
    }

    /// What the handler of a run that is no workflow returned, if it has succeeded.
    pub async fn run_output(&self, id: RunId) -> Result<Option<serde_json::Value>> {
        let output = self.service.read(move |db| {
            let run = require(db, &id)?;
            Ok(db.run_output(&run.id)?)
        });
        output.await
    }

    /// Runs, newest first.
    pub async fn runs(&self, filter: RunFilter, limit: usize) -> Result<Page<Run>> {
        let now = self.service.now();
        let runs = self
            .service
            .read(move |db| {
                let mut runs = db.runs(&filter, limit + 1)?;
                annotate(db, &mut runs, now)?;
                Ok(runs)
            })
            .await?;
        Ok(Page::cut(runs, limit, |run| {
            RunCursor::from(run).to_string()
        }))
    }
}

pub(crate) async fn cancel(service: &Service, id: RunId) -> Result<Run> {
    change(service, id, |pass, id| Ok(pass.cancel(id)?)).await
}

pub(crate) async fn retry(service: &Service, id: RunId, request: RunRetry) -> Result<Run> {
    let retried = change(service, id, move |pass, id| {
        if !request.force {
            pass.refuse_needless_retry(id)?;
        }
        match pass.retry_from(id, request.from.as_ref()) {
            Err(Error::Refused(Refusal::UnknownStep(_, name))) => {
                let steps = pass.job(&id.job)?.job().workflow().map(Workflow::steps);
                let names = steps.into_iter().flatten().map(|step| step.name.as_str());
                let near = tocsin_config::nearest(name.as_str(), names);
                let help = near.map(|near| format!("; did you mean `{near}`?"));
                let detail = format!(
                    "job {} has no step `{name}`{}",
                    id.job,
                    help.unwrap_or_default()
                );
                Err(ServiceError::invalid("/from", detail))
            }
            retried => Ok(retried?),
        }
    });
    retried.await
}
