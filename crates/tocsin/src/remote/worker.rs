//! Running a program's handlers for a server.

mod builder;
mod thread;

use std::fmt;
use std::time::Duration;

use tocsin_remote::Remote;
use tokio::sync::{mpsc, watch};

pub use self::builder::WorkerBuilder;
use crate::Error;

const DRAIN: Duration = Duration::from_secs(30);

/// Takes attempts from a server, and calls this program's [handlers](crate::Handler) for them.
///
/// It needs no database, and makes only outbound requests. Its handlers go on while the server is away,
/// and their logs and results wait in memory. They run on the Tokio runtime that started it. It talks
/// to the server on a thread of its own, so a handler that blocks does not lose its attempt.
///
/// It sets no signal handler, changes no variable, and never ends the process. Dropping it returns at
/// once, and stops it in the background, as a [`shutdown_within`](Self::shutdown_within) no time does.
///
/// ```no_run
/// use tocsin::{BoxError, Run, Worker};
///
/// async fn double(run: Run) -> Result<u32, BoxError> {
///     Ok(run.payload::<u32>()? * 2)
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), tocsin::Error> {
/// let worker = Worker::builder().handler("double", double).start().await?;
/// tokio::select! {
///     _ = tokio::signal::ctrl_c() => worker.shutdown().await,
///     failed = worker.stopped() => failed,
/// }
/// # }
/// ```
#[must_use = "a worker stops when it is dropped"]
pub struct Worker {
    remote: Remote,
    /// Takes the patience of each shutdown.
    shutdowns: mpsc::UnboundedSender<Duration>,
    end: watch::Receiver<Option<Result<(), Error>>>,
}

impl Worker {
    /// Begins to set one up.
    pub fn builder() -> WorkerBuilder {
        WorkerBuilder::new()
    }

    /// Does [`shutdown_within`](Self::shutdown_within) 30 seconds.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.shutdown_within(DRAIN).await
    }

    /// Takes nothing more, and waits until the running attempts have ended and a server has their results.
    ///
    /// Attempts that outlast `patience` are cancelled, get their [grace](WorkerBuilder::grace), and are
    /// recorded as lost.
    ///
    /// # Errors
    /// If no server has taken some results, or for a reason of [`stopped`](Self::stopped).
    pub async fn shutdown_within(&self, patience: Duration) -> Result<(), Error> {
        // A worker that has ended needs no telling.
        let _ = self.shutdowns.send(patience);
        self.stopped().await
    }

    /// Waits until the worker has stopped, and gives what [`shutdown`](Self::shutdown) does.
    ///
    /// # Errors
    /// It stops by itself if its token is revoked, or if a handler still blocks its thread when its
    /// attempt must be gone. The server may then start the next attempt, and only the end of the
    /// process stops that handler. Use [`std::process::exit`], since a Tokio runtime waits for its threads.
    pub async fn stopped(&self) -> Result<(), Error> {
        let mut end = self.end.clone();
        let end = end.wait_for(Option::is_some).await.ok();
        let end = end.and_then(|it| it.clone());
        end.unwrap_or_else(|| Err(Error::of_remote(tocsin_remote::Error::Abandoned)))
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("end", &*self.end.borrow())
            .finish_non_exhaustive()
    }
}
