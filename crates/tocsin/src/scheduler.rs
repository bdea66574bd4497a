//! A scheduler that runs, and what a program can ask of it.

mod batch;
mod ending;
mod maintenance;
mod records;
mod trigger;

use std::fmt;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tocsin_api::{JobAck, RunRetry};
use tocsin_runtime::Handle;
use tocsin_runtime::service::change::{
    self, AcknowledgeJob, Cancel, Control, Order, Request, Retry,
};
use tocsin_runtime::service::{Caller, RunFilter, Service, View};
use tokio::sync::watch;

pub use self::batch::Batch;
pub use self::maintenance::Maintenance;
pub use self::records::{AttemptRecord, RunRecord, Status, Trouble};
pub use self::trigger::Trigger;
use crate::{Builder, Error, ErrorKind, JobName, RunId};

/// Nobody rings for a run that ends in another process.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// A running scheduler. Put it in an [`Arc`] to share it.
///
/// Each change is on disk when its call returns. [`shutdown`](Self::shutdown) lets running
/// attempts finish.
///
/// Dropping it returns at once, and stops it in the background. Running handlers are told to stop,
/// and have their [grace](Builder::grace) for as long as the Tokio runtime lives. An SQLite file
/// stays locked until they have ended.
///
/// ```
/// use tocsin::{BoxError, Job, Run, RunState, Scheduler};
///
/// async fn double(run: Run) -> Result<u32, BoxError> {
///     Ok(run.payload::<u32>()? * 2)
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), tocsin::Error> {
/// let builder = Scheduler::builder().database(":memory:");
/// let scheduler = builder.handler("double", double).define(Job::new("double")).start().await?;
///
/// let id = scheduler.trigger_with("double", 21).await?;
/// assert_eq!(scheduler.wait(&id).await?.state, RunState::Succeeded);
/// assert_eq!(scheduler.output::<u32>(&id).await?, 42);
/// assert!(scheduler.status().await?.ok);
/// scheduler.shutdown().await
/// # }
/// ```
#[must_use = "a scheduler stops when it is dropped"]
pub struct Scheduler {
    pub(crate) handle: Handle,
    service: Arc<Service>,
    /// The jobs file is watched for as long as this is set.
    reload: Mutex<Option<mpsc::SyncSender<()>>>,
    run_ended: watch::Receiver<()>,
    /// Set once all has been closed.
    end: watch::Receiver<Option<Result<(), Error>>>,
}

pub(crate) fn job_name(name: &str) -> Result<JobName, Error> {
    let invalid = |error| Error::invalid(format!("{name:?} is no job's name: {error}"));
    name.parse().map_err(invalid)
}

pub(crate) fn typed<T: DeserializeOwned>(id: &RunId, output: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(output).map_err(|error| {
        Error::invalid(format!("the output of run {id} has another type: {error}"))
    })
}

impl Scheduler {
    /// Begins to set one up.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Queues a run of `job` now, whatever its schedule.
    pub async fn trigger(&self, job: &str) -> Result<RunId, Error> {
        self.queue(Trigger::new(job)).await
    }

    /// Queues a run now, with a `payload` of up to 64 KiB as JSON.
    pub async fn trigger_with(&self, job: &str, payload: impl Serialize) -> Result<RunId, Error> {
        self.queue(Trigger::new(job).payload(payload)).await
    }

    /// Queues a run with any of a payload, a later time and an idempotency key.
    ///
    /// If the job has been [renamed](crate::Job::renamed_from), the run is one of its new name.
    pub async fn queue(&self, trigger: Trigger) -> Result<RunId, Error> {
        let request = |job| (trigger.parts()).map(|(run, key)| change::Trigger(job, run, key));
        Ok(self.apply_to(&trigger.job, request).await?.answer.id)
    }

    /// Queues all of a batch or none, in one transaction, and gives the ids in its order.
    pub async fn queue_all(&self, batch: Batch) -> Result<Vec<RunId>, Error> {
        let Some(job) = batch.job() else {
            return Ok(Vec::new());
        };
        let request = |job| (batch.parts()).map(|(runs, key)| change::TriggerMany(job, runs, key));
        Ok(self.apply_to(job, request).await?.answer.ids)
    }

    /// A run as it stands.
    pub async fn run(&self, id: &RunId) -> Result<RunRecord, Error> {
        let run = self.view()?.run(id.clone()).await;
        run.map(RunRecord::of).map_err(Error::of_service)
    }

    /// The newest `limit` runs of `job`, newest first.
    pub async fn runs(&self, job: &str, limit: u32) -> Result<Vec<RunRecord>, Error> {
        let filter = RunFilter {
            job: Some(job_name(job)?),
            ..RunFilter::default()
        };
        let page = self.view()?.runs(filter, limit as usize).await;
        let runs = page.map_err(Error::of_service)?.items;
        Ok(runs.into_iter().map(RunRecord::of).collect())
    }

    /// Waits until a run has finished, in whichever process and state, and after all its retries.
    ///
    /// It fails if this scheduler stops first.
    pub async fn wait(&self, id: &RunId) -> Result<RunRecord, Error> {
        let mut bell = self.run_ended.clone();
        let is_shared = self.handle.is_shared();
        let mut is_running = true;
        loop {
            bell.mark_unchanged();
            let run = self.run(id).await?;
            if run.state.is_finished() {
                return Ok(run);
            } else if !is_running {
                return Err(Error::unavailable("the scheduler has stopped"));
            }
            tokio::select! {
                rung = bell.changed() => is_running = rung.is_ok(),
                () = tokio::time::sleep(LOOK_AGAIN), if is_shared => {}
            }
        }
    }

    /// What the handler of a run that has succeeded returned. For a workflow, its steps' outputs by name.
    ///
    /// It fails if an output was too large to keep. [`step_output`](Self::step_output) gives the others.
    pub async fn output<T: DeserializeOwned>(&self, id: &RunId) -> Result<T, Error> {
        let output = self.view()?.output(id.clone()).await;
        typed(id, output.map_err(Error::of_service)?)
    }

    /// What one step of a workflow returned, once it has succeeded. Under `for_each` it is a list.
    pub async fn step_output<T: DeserializeOwned>(
        &self,
        id: &RunId,
        step: &str,
    ) -> Result<T, Error> {
        let invalid = |error| Error::invalid(format!("{step:?} is no step's name: {error}"));
        let step = step.parse().map_err(invalid)?;
        let outputs = self.view()?.outputs(id.clone(), Some(step)).await;
        let output = outputs.map_err(Error::of_service)?.into_values().next();
        typed(id, output.unwrap_or_default())
    }

    /// Cancels a run that has not finished. A running attempt is told to stop.
    pub async fn cancel(&self, id: &RunId) -> Result<(), Error> {
        self.apply(Cancel(id.clone())).await.map(drop)
    }

    /// Queues a failed or cancelled run again, with fresh attempts. A workflow resumes.
    ///
    /// It is refused if the failure has been acknowledged, or another run has done the work.
    pub async fn retry(&self, id: &RunId) -> Result<(), Error> {
        let request = Retry(id.clone(), RunRetry::default());
        self.apply(request).await.map(drop)
    }

    /// Does [`retry`](Self::retry), and runs `step` and all after it again, even in a run that succeeded.
    pub async fn retry_from(&self, id: &RunId, step: &str) -> Result<(), Error> {
        let invalid = |error| Error::invalid(format!("{step:?} is no step's name: {error}"));
        let request = RunRetry {
            from: Some(step.parse().map_err(invalid)?),
            ..RunRetry::default()
        };
        self.apply(Retry(id.clone(), request)).await.map(drop)
    }

    /// Closes the open failures of `job`, so that its [status](Self::status) is no longer failing.
    pub async fn acknowledge(&self, job: &str) -> Result<(), Error> {
        let all = || JobAck {
            paths: None,
            seen_until: None,
            note: None,
        };
        self.apply_to(job, |job| Ok(AcknowledgeJob(job, all())))
            .await
            .map(drop)
    }

    /// Skips the occurrences of `job` until it is resumed, across restarts too.
    pub async fn pause(&self, job: &str) -> Result<(), Error> {
        self.apply_to(job, |job| Ok(Control(job, Order::Pause)))
            .await
            .map(drop)
    }

    /// Ends a pause.
    pub async fn resume(&self, job: &str) -> Result<(), Error> {
        self.apply_to(job, |job| Ok(Control(job, Order::Resume)))
            .await
            .map(drop)
    }

    /// Whether all is well, as `tocsin status` tells it. A database that fails is a status, and no error.
    pub async fn status(&self) -> Result<Status, Error> {
        let verdict = self.view()?.verdict().await;
        verdict.map(Status::of).map_err(Error::of_service)
    }

    /// Has the [jobs file](Builder::jobs_file) loaded soon, even if another process has a newer one.
    pub fn reload(&self) {
        // One reload that waits is enough.
        let _ = self.reload.lock().as_ref().map(|it| it.try_send(()));
    }

    /// Follows renames, since an older release goes on using the names that it knows.
    async fn apply_to<R: Request>(
        &self,
        job: &str,
        change: impl Fn(JobName) -> Result<R, Error>,
    ) -> Result<R::Answer, Error> {
        let (mut name, mut tried) = (job_name(job)?, Vec::new());
        loop {
            let error = match self.apply(change(name.clone())?).await {
                Err(error) if error.kind() == ErrorKind::NotFound => error,
                answer => return answer,
            };
            tried.push(name.clone());
            let (view, sought) = (self.view()?, name.clone());
            let found = view.blocking(move |view| view.job(&sought)).await;
            let Some(found) = found.map_err(Error::of_service)? else {
                return Err(error);
            };
            let state = found.state();
            match state.renamed_to() {
                Some(next) if !tried.contains(next) => name = next.clone(),
                _ if state.absence().is_some() => {
                    let message = format!("job {name} is absent: it is no longer defined");
                    return Err(Error::new(ErrorKind::NotFound, message).with_help(
                        "define it again, and it carries on with its state and history",
                    ));
                }
                _ => return Err(error),
            }
        }
    }

    async fn apply<R: Request>(&self, change: R) -> Result<R::Answer, Error> {
        let answer = self.service.apply(&Caller::program(), change).await;
        answer.map_err(Error::of_service)
    }

    pub(crate) fn view(&self) -> Result<View, Error> {
        (self.service.view(&Caller::program())).map_err(Error::of_service)
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("health", &self.handle.health())
            .finish_non_exhaustive()
    }
}
