//! Pruning the history of jobs that take no steps, and notifiers that have not come back.

use jiff::Timestamp;
use tocsin_engine::{Absence, ClockHistory, earlier};
use tocsin_store::{Error, Store};

use crate::Handle;

/// Once an hour, prunes what has aged while nothing happened to it. Never returns.
///
/// A job that runs prunes its own history as it goes.
pub async fn prune_idle_jobs(handle: Handle) {
    loop {
        tokio::time::sleep(ClockHistory::PERIOD).await;
        reconcile_files(&handle).await;
        let now = handle.now();
        if let Err(error) = handle.with_store(move |store| prune(store, now)).await {
            tracing::warn!(%error, "cannot prune history");
        }
    }
}

/// A job without a watcher, or one whose watcher began before an older server had drained, has only this.
async fn reconcile_files(handle: &Handle) {
    let jobs = handle.with_store(|store| store.read(|db| db.jobs_with_files_behind()));
    let jobs = jobs.await.unwrap_or_else(|error| {
        tracing::warn!(%error, "cannot read the records of files");
        Vec::new()
    });
    for job in jobs {
        match handle.act(move |pass| pass.reconcile_files(&job)).await {
            Ok(()) | Err(crate::Error::UnknownJob(_)) => {}
            Err(error) => tracing::warn!(%error, "cannot update the records of files"),
        }
    }
}

pub(crate) fn prune(store: &Store, now: Timestamp) -> Result<(), Error> {
    let trusted = store.write(|db| {
        let trusted = db.note_clock(now, |clock| clock.see(now))?.trusted(now);
        db.prune_maintenances(trusted)?;
        db.prune_workers(trusted)?;
        db.find_failures()?;
        db.forget_notifiers(earlier(trusted, Absence::RUNS_KEPT))?;
        Ok::<_, Error>(trusted)
    })?;
    store.expire_away_files(trusted)?;
    store.prune_all(trusted)
}
