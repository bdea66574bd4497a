//! What every operation works with: the scheduler, the store and the server's settings.

use std::path::PathBuf;
use std::sync::Arc;

use axum::http::StatusCode;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_runtime::{Error, Handle, Pass};
use tocsin_store::{Reader, Store};
use tokio::sync::{Semaphore, watch};

use crate::ops::tokens::TokenHash;
use crate::problem::{Problem, Result};
use crate::{Config, PublicUrl};

pub(crate) struct Service {
    pub(crate) handle: Handle,
    pub(crate) host_zone: TimeZone,
    pub(crate) base_dir: PathBuf,
    pub(crate) admin_token: Option<TokenHash>,
    public_url: Option<PublicUrl>,
    closing: watch::Receiver<bool>,
    /// More reads at once than the store keeps connections for would each open one.
    readers: Arc<Semaphore>,
}

impl Service {
    pub(crate) fn new(handle: Handle, config: Config, closing: watch::Receiver<bool>) -> Arc<Self> {
        Arc::new(Self {
            handle,
            host_zone: config.host_zone,
            base_dir: config.base_dir,
            admin_token: config.admin_token.map(|secret| TokenHash::of(&secret)),
            public_url: config.public_url,
            closing,
            readers: Arc::new(Semaphore::new(Store::READERS)),
        })
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.handle.now()
    }

    pub(crate) fn public_url(&self) -> Option<&PublicUrl> {
        self.public_url.as_ref()
    }

    /// The path before every route, as users see it.
    pub(crate) fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", PublicUrl::prefix)
    }

    /// Runs `work` on one view of the store. A store in memory waits for it, so evaluate no schedule here.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.handle.store().clone();
        let turn = self.readers.clone().acquire_owned().await;
        blocking(move || {
            let _turn = turn;
            store.read(work)
        })
        .await
    }

    /// Does `work` in the next pass, and answers once that is on disk.
    ///
    /// Other requests share the pass, so `work` must refuse before it changes anything.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = |pass: &mut Pass<'_, '_>| match work(pass) {
            Err(Problem::Store(error)) => Err(Error::Store(error)),
            answer => Ok(answer),
        };
        self.handle.decide(work).await
    }

    pub(crate) fn is_closing(&self) -> bool {
        *self.closing.borrow()
    }

    /// Waits until the server starts to shut down.
    pub(crate) async fn closed(&self) {
        // An error means that the server is gone, which is as good.
        let _ = self.closing.clone().wait_for(|&closing| closing).await;
    }
}

/// Runs `work` where it holds up no other request.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
}
