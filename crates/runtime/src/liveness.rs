//! Noticing that a server or a worker is missing: one that was there, or one that a job needs.
//!
//! Every server looks, and the database records what has been told, so each alert is raised once.

mod losses;
mod stranded;
mod workers;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tocsin_store::{Error as StoreError, Takers};
use tokio::time::timeout;

pub use self::stranded::what_is_missing;
pub(crate) use self::stranded::{what_job_lacks, what_named_job_lacks};
use crate::{Error, Handle};

/// Something must be missing for this many leases, so that a restart raises no alert.
const LEASES_OF_GRACE: u32 = 4;

const LOOKS_A_LEASE: u32 = 3;

/// What this server has seen missing at each look, and since when.
///
/// The database's times would not do: they do not tell since when a job has had no taker.
struct Missing<K>(BTreeMap<K, Instant>);

impl<K> Default for Missing<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Missing<K> {
    /// Notes that `key` is missing, and gives how long it has been, by the looks `before`.
    fn note(&mut self, key: K, before: &Self) -> Duration {
        let since = before.0.get(&key).copied().unwrap_or_else(Instant::now);
        self.0.insert(key, since);
        since.elapsed()
    }
}

/// What one look leaves for the next.
#[derive(Default)]
struct Lookout {
    jobs: stranded::Review,
    workers: workers::Review,
    /// Those for whom all has been told, unless a job has been edited since.
    settled: Option<Takers>,
}

impl Lookout {
    /// Returns whether anything can change without an edit through this server.
    async fn look(&mut self, handle: &Handle, lease: Duration) -> Result<bool, Error> {
        losses::review(handle).await?;
        let now = handle.now();
        let read = handle.with_store(move |store| {
            store.read(|db| {
                let has_token = db.has_worker_token()?;
                let (workers, lost) = match has_token {
                    true => (db.workers()?, db.lost_workers()?),
                    false => Default::default(),
                };
                let takers = Takers::new(db.nodes()?, &workers, now);
                Ok::<_, StoreError>((has_token, workers, lost, takers))
            })
        });
        let (has_token, workers, lost, takers) = read.await?;
        // On SQLite no other server can come.
        let is_open = handle.is_shared() || has_token || takers.rely_on_workers();
        let grace = lease.saturating_mul(if is_open { LEASES_OF_GRACE } else { 0 });
        self.workers
            .look(handle, &workers, &lost, now, grace)
            .await?;
        // Reading the jobs at each look would make idle ones cost time.
        if handle.is_shared() || self.settled.as_ref() != Some(&takers) {
            let is_settled = self.jobs.look(handle, &takers, grace).await?;
            self.settled = is_settled.then_some(takers);
        }
        Ok(is_open || self.settled.is_none())
    }
}

/// Raises alerts for lost servers and workers, for jobs that none can take, and when either is over. Never returns.
pub async fn watch_servers(handle: Handle, lease: Duration) {
    let mut lookout = Lookout::default();
    loop {
        let looked = lookout.look(&handle, lease).await;
        let must_look_again = looked.unwrap_or_else(|error| {
            // The scheduler reports a failing database, after which the others need time to come back.
            tracing::debug!(%error, "cannot see which servers are missing");
            lookout = Lookout::default();
            true
        });
        let pause = match must_look_again {
            true => lease / LOOKS_A_LEASE,
            false => Duration::MAX,
        };
        if timeout(pause, handle.edit_bell.notified()).await.is_ok() {
            lookout.settled = None;
        }
    }
}
