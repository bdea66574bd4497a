//! What callers can ask of a scheduler, apart from how they ask.
//!
//! [`Service::apply`] is the only way to change anything, and [`Service::view`] the only way to
//! read. Both take a [`Caller`], and check its role.

pub mod activity;
mod alerts;
mod backfill;
mod caller;
pub mod change;
pub mod define;
mod error;
mod events;
mod failures;
pub mod files;
pub mod graph;
mod heartbeat;
pub mod jobs;
pub mod log;
pub(crate) mod maintenance;
pub mod metrics;
pub mod nodes;
pub mod once;
mod output;
pub mod overview;
mod params;
mod preview;
mod queue;
mod recover;
mod runs;
pub mod sessions;
mod shown;
mod sliced;
mod status;
pub mod steps;
mod timeline;
pub mod tokens;
mod trigger;
mod view;
pub mod why;
mod workers;

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use tocsin_store::{FileFilter, JobFilter, JobSearch, JobsThat, RunCursor, RunFilter, Tag};
use tocsin_store::{Reader, Store};
use tokio::sync::Semaphore;

pub use self::caller::{Caller, Restricted};
pub use self::error::{ErrorKind, Result, ServiceError};
pub use self::shown::{ShownJob, ShownStep};
use self::tokens::TokenHash;
pub use self::view::{AdminView, BlockingView, Names, View};
use crate::handle::Scope;
use crate::{Error, Handle, Pass};

/// How a service reads the jobs that it is sent, and whom it trusts.
#[derive(Clone)]
pub struct Config {
    /// The zone of jobs that name none.
    pub host_zone: TimeZone,
    /// Where the relative paths of jobs made through the service start.
    pub base_dir: PathBuf,
    /// An administrator's token. Only its hash is kept, and only in memory.
    pub admin_token: Option<String>,
}

/// A scheduler, as its callers meet it.
pub struct Service {
    handle: Handle,
    host_zone: TimeZone,
    base_dir: PathBuf,
    admin_token: Option<TokenHash>,
    /// More reads at once than the store keeps connections for would each open one.
    readers: Arc<Semaphore>,
    /// Turns at work that may keep a processor busy. The other processors are the jobs'.
    evaluations: Arc<Semaphore>,
    /// Held by the batch of triggers that waits for a pass.
    batch_turn: tokio::sync::Mutex<()>,
    /// Those that workers' tasks have lately been given.
    outputs: Arc<tokio::sync::Mutex<crate::inputs::Outputs>>,
    /// For reading.
    store: Store,
}

impl Service {
    /// The service of a running scheduler.
    pub fn new(handle: Handle, config: Config) -> Arc<Self> {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self {
            store: handle.store().giving_way(),
            // With two, one slow request holds up no page.
            evaluations: Arc::new(Semaphore::new((processors / 2).max(2))),
            batch_turn: tokio::sync::Mutex::default(),
            handle,
            outputs: Arc::default(),
            host_zone: config.host_zone,
            base_dir: config.base_dir,
            admin_token: config.admin_token.map(|secret| TokenHash::of(&secret)),
            readers: Arc::new(Semaphore::new(Store::READERS)),
        })
    }

    /// The time on the scheduler's clock.
    pub fn now(&self) -> Timestamp {
        self.handle.now()
    }

    /// The zone of jobs that name none.
    pub fn host_zone(&self) -> &TimeZone {
        &self.host_zone
    }

    /// Runs `work` on one snapshot of the store. A store in memory waits for it, so evaluate no schedule here.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        in_turn(&self.readers, move || store.read(work)).await
    }

    /// Runs `work`, which may take long, where it holds up neither a job nor a read.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        in_turn(&self.evaluations, work).await
    }

    /// Does `work` in the next pass, while no other server changes anything, and answers once that is on disk.
    ///
    /// Other requests share the pass, so `work` must refuse before it changes anything.
    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.change_job(Scope::Everything, work).await
    }

    /// Like [`change`](Self::change), but `work` keeps within `scope`, such as one job, and only that is locked.
    async fn change_job<T: Send + 'static>(
        &self,
        scope: impl Into<Scope>,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let scope = scope.into();
        // A new definition may be what mends a damaged job.
        let name = match &scope {
            Scope::Job(name) | Scope::Cursor(name) => Some(name.clone()),
            Scope::Everything | Scope::Subscribers | Scope::Definition(_) => None,
        };
        let work = move |pass: &mut Pass<'_, '_>| {
            if let Some(name) = name {
                match pass.claim(&name) {
                    // Found later, it would undo the pass, and with it every other job's start.
                    Err(tocsin_store::Error::Unreadable(_)) => {
                        return Err(Error::Damaged(
                            format!("job {name}"),
                            "replace or delete it",
                        ));
                    }
                    claimed => claimed.map(drop)?,
                }
            }
            match work(pass) {
                Err(ServiceError::Store(error)) => Err(Error::Store(error)),
                answer => Ok(answer),
            }
        };
        self.handle.decide(scope, work).await
    }
}

/// Runs `work` on a thread where it may block. It keeps its turn even if the caller stops waiting.
async fn in_turn<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let turn = turns.clone().acquire_owned().await;
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await
        .map_err(|error| ErrorKind::Internal.because(error.to_string()))?
}
