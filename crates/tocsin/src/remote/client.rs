//! Calling a server's API.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tocsin_api::{Page, RunRetry, Triggered};
use tocsin_remote::{Request, Servers};
use tokio::time::{Instant, sleep};

use super::connection::Connection;
use crate::scheduler::{job_name, typed};
use crate::{Batch, Error, ErrorKind, Job, RunId, RunRecord, Trigger};

/// The most items that the API gives at a time.
const MAX_PAGE: usize = 1000;

/// A run is looked at again after a quarter of the time that it has been waited for, within these.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How long a wait outlasts its servers.
const RECONNECT_WITHIN: Duration = Duration::from_mins(1);

/// Defines jobs on a server, and triggers and follows their runs. Clones share their connections.
///
/// Its methods are those of a [`Scheduler`](crate::Scheduler). A call goes to the next address if one
/// cannot be reached. If an answer is lost, it does so only if it is safe to repeat: a read, a
/// definition, or a trigger with an [idempotency key](Trigger::idempotency_key).
///
/// ```no_run
/// use tocsin::{Client, Job};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), tocsin::Error> {
/// let client = Client::from_env()?;
/// client.define(Job::new("double").max_running(8)).await?;
///
/// let id = client.trigger_with("double", 21).await?;
/// client.wait(&id).await?;
/// assert_eq!(client.output::<u32>(&id).await?, 42);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client(Servers);

/// Sets up a [`Client`].
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    connection: Connection,
}

impl ClientBuilder {
    /// The server's address, or those of a cluster with commas between them.
    ///
    /// The default is `TOCSIN_URL`, or else `http://127.0.0.1:7420`.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.connection.url = Some(url.into());
        self
    }

    /// A viewer's token can read, an operator's also triggers, and an admin's also defines.
    ///
    /// The default is `TOCSIN_TOKEN`.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.connection.token = Some(token.into());
        self
    }

    /// A PEM file of the authorities to trust in place of the system's. The default is `TOCSIN_CA_FILE`.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.connection.ca_file = Some(path.into());
        self
    }

    /// Checks the settings, and reads the certificates to trust. It connects to nothing yet.
    pub fn build(self) -> Result<Client, Error> {
        self.connection.open().map(Client)
    }
}

impl Client {
    /// Begins to set one up.
    pub fn builder() -> ClientBuilder {
        let connection = Connection {
            // Unlike a worker, it takes no orders from whoever answers.
            allows_plain_http: true,
            ..Connection::default()
        };
        ClientBuilder { connection }
    }

    /// One for `TOCSIN_URL` and `TOCSIN_TOKEN`.
    pub fn from_env() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Adds a job, or replaces the one of its name. One that a jobs file defines is refused.
    pub async fn define(&self, job: Job) -> Result<(), Error> {
        let (name, table) = job.into_table()?;
        let name = job_name(&name)?;
        self.change(Request::put(&["jobs", name.as_str()], &table))
            .await
    }

    /// Queues a run of `job` now, whatever its schedule.
    pub async fn trigger(&self, job: &str) -> Result<RunId, Error> {
        self.queue(Trigger::new(job)).await
    }

    /// Queues a run now, with a `payload` of up to 64 KiB as JSON.
    pub async fn trigger_with(&self, job: &str, payload: impl Serialize) -> Result<RunId, Error> {
        self.queue(Trigger::new(job).payload(payload)).await
    }

    /// Queues a run with any of a payload, a priority, a later time and an idempotency key.
    pub async fn queue(&self, trigger: Trigger) -> Result<RunId, Error> {
        let (job, (run, key)) = (job_name(&trigger.job)?, trigger.parts()?);
        let path = ["jobs", job.as_str(), "runs"];
        let run: tocsin_api::Run = self.ask(Request::post(&path, &run, key)).await?;
        Ok(run.id)
    }

    /// Queues all of a batch or none, in one request, and gives the ids in its order.
    pub async fn queue_all(&self, batch: Batch) -> Result<Vec<RunId>, Error> {
        let Some(job) = batch.job() else {
            return Ok(Vec::new());
        };
        let (job, (runs, key)) = (job_name(job)?, batch.parts()?);
        let path = ["jobs", job.as_str(), "runs", "batch"];
        let made: Triggered = self.ask(Request::post(&path, &runs, key)).await?;
        Ok(made.ids)
    }

    /// A run as it stands.
    pub async fn run(&self, id: &RunId) -> Result<RunRecord, Error> {
        let path = ["runs", &id.to_string()];
        (self.ask(Request::get(&path, Vec::new())).await).map(RunRecord::of)
    }

    /// The newest `limit` runs of `job`, newest first.
    pub async fn runs(&self, job: &str, limit: u32) -> Result<Vec<RunRecord>, Error> {
        let (job, limit) = (job_name(job)?, limit as usize);
        let (mut runs, mut cursor) = (Vec::new(), None);
        while runs.len() < limit {
            let size = MAX_PAGE.min(limit - runs.len());
            let mut query = vec![("job", job.to_string()), ("limit", size.to_string())];
            query.extend(cursor.map(|it| ("cursor", it)));
            let page: Page<tocsin_api::Run> = self.ask(Request::get(&["runs"], query)).await?;
            runs.extend(page.items.into_iter().map(RunRecord::of));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        Ok(runs)
    }

    /// Waits until a run has finished, in whichever state, and after all its retries.
    ///
    /// It goes on through a restart, and fails if no server answers for a minute.
    pub async fn wait(&self, id: &RunId) -> Result<RunRecord, Error> {
        let (began, mut answered) = (Instant::now(), Instant::now());
        loop {
            match self.run(id).await {
                Ok(run) if run.state.is_finished() => return Ok(run),
                Ok(_) => answered = Instant::now(),
                Err(error) if error.kind() != ErrorKind::Unavailable => return Err(error),
                Err(error) if answered.elapsed() > RECONNECT_WITHIN => return Err(error),
                Err(_) => {}
            }
            sleep((began.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    /// What the handler of a run that has succeeded returned. For a workflow, its steps' outputs by name.
    pub async fn output<T: DeserializeOwned>(&self, id: &RunId) -> Result<T, Error> {
        let path = ["runs", &id.to_string(), "output"];
        typed(id, self.ask(Request::get(&path, Vec::new())).await?)
    }

    /// Cancels a run that has not finished. A running attempt is told to stop.
    pub async fn cancel(&self, id: &RunId) -> Result<(), Error> {
        self.change(Request::order(&["runs", &id.to_string(), "cancel"]))
            .await
    }

    /// Queues a failed or cancelled run again, with fresh attempts. A workflow resumes.
    pub async fn retry(&self, id: &RunId) -> Result<(), Error> {
        let path = ["runs", &id.to_string(), "retry"];
        self.change(Request::post(&path, &RunRetry::default(), None))
            .await
    }

    async fn change(&self, request: Request<'_>) -> Result<(), Error> {
        self.ask::<IgnoredAny>(request).await.map(drop)
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Error> {
        self.0.request(request).await.map_err(Error::of_request)
    }
}

/// It leaves out the token.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// It leaves out the token.
impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").finish_non_exhaustive()
    }
}
