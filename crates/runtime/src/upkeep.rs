//! Pruning the history of jobs that take no steps.

use std::time::Duration;

use crate::Handle;

const PERIOD: Duration = Duration::from_hours(1);

/// Once an hour, prunes the history that has aged while its job was idle. Never returns.
///
/// A job that runs prunes its own history as it goes.
pub async fn prune_idle_jobs(handle: Handle) {
    loop {
        tokio::time::sleep(PERIOD).await;
        let (store, now) = (handle.store().clone(), handle.now());
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || store.prune_all(now)).await {
            tracing::warn!(%error, "cannot prune history");
        }
    }
}
