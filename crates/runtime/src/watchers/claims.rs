//! Sharing out the watched folders among servers, and following what the others do to their jobs.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tocsin_engine::{JobName, later};
use tocsin_store::{Error as StoreError, NodeId, Reader};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Tasks;
use crate::{Error, Handle, JobUpdate};

const PERIOD: Duration = Duration::from_millis(500);

/// The period while a polling job is due, since any server may be the one that asks for the look.
const EAGER_PERIOD: Duration = Duration::from_millis(100);

/// What the database says of one server's watching.
#[derive(Default)]
struct ClaimChanges {
    /// The jobs that it has claimed, and their versions.
    claimed: HashMap<JobName, Option<i64>>,
    /// Those of them that have changed.
    updates: Vec<JobUpdate>,
    /// Whether there are more that it could claim.
    has_openings: bool,
    /// Of what each job that has `watch` needs. It is 0 if there is none.
    digest: u64,
}

/// Keeps `tasks` to the files that this server has claimed, and claims what nobody watches. Never returns.
pub(super) async fn keep(handle: Handle, tasks: Arc<Mutex<Tasks>>, bell: Arc<Notify>) {
    let mut digest = 0;
    loop {
        match refresh(&handle, &tasks, &mut digest).await {
            Ok(true) => continue,
            Ok(false) => {}
            // The scheduler reports a failing database.
            Err(error) => tracing::debug!(%error, "cannot see who watches the jobs' files"),
        }
        let period = tasks.lock().period();
        let _ = timeout(period, bell.notified()).await;
    }
}

/// Returns whether claims were made, which the next reading will show.
async fn refresh(handle: &Handle, tasks: &Mutex<Tasks>, digest: &mut u64) -> Result<bool, Error> {
    let (node, known) = {
        let tasks = tasks.lock();
        (tasks.node_id(), tasks.claimed.clone())
    };
    let Some(node) = node else {
        return Ok(false);
    };
    let read = handle.with_store(move |store| store.read(|db| read_claims(db, node, &known)));
    let changes = read.await?;
    if std::mem::replace(digest, changes.digest) != changes.digest {
        handle.announce_watches();
    }
    let has_openings = changes.has_openings;
    tasks.lock().adopt(node, changes);
    if has_openings {
        let claim = handle.act(move |pass| Ok(pass.db().claim_watches(node)?));
        claim.await?;
    }
    Ok(has_openings)
}

fn read_claims(
    db: &mut Reader<'_>,
    node: NodeId,
    known: &HashMap<JobName, Option<i64>>,
) -> Result<ClaimChanges, StoreError> {
    let (claims, mut changes) = (db.watch_claims()?, ClaimChanges::default());
    if claims.is_empty() {
        return Ok(changes);
    }
    let nodes = db.nodes()?;
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    for claim in claims {
        changes.digest ^= hasher.hash_one(claim.needs());
        changes.has_openings |= claim.is_open_to(node, &nodes);
        if claim.holder(&nodes).is_some_and(|it| it.id == node) {
            let version = Some(claim.version);
            if known.get(&claim.job) != Some(&version) {
                changes.updates.extend(stored(db, claim.job.clone())?);
            }
            changes.claimed.insert(claim.job, version);
        }
    }
    Ok(changes)
}

/// A job as it is stored. One that is damaged is reported, and must not keep the others from being watched.
pub(crate) fn stored(db: &mut Reader<'_>, name: JobName) -> Result<Option<JobUpdate>, StoreError> {
    match db.job(&name) {
        Err(StoreError::Unreadable(error)) => {
            tracing::error!(job = %name, %error, "a job's files are not watched");
            Ok(None)
        }
        stored => Ok(stored?.map(|stored| JobUpdate {
            name,
            job: stored.definition.job,
            state: stored.state,
        })),
    }
}

impl Tasks {
    fn adopt(&mut self, node: NodeId, changes: ClaimChanges) {
        if self.node_id() != Some(node) {
            return;
        }
        for job in changes.claimed.keys() {
            if !self.claimed.contains_key(job) {
                tracing::info!(%job, "this server watches the job's files");
            }
        }
        self.keep_only(|name| changes.claimed.contains_key(name));
        self.claimed = changes.claimed;
        for update in &changes.updates {
            self.update(update);
            if let Some(watcher) = self.running.get_mut(&update.name)
                && (update.state.polled_at()).is_some_and(|at| Some(at) != watcher.asked_at)
            {
                watcher.ask();
            }
        }
    }

    fn period(&self) -> Duration {
        let soon = later(self.source.handle.now(), PERIOD);
        let is_due = self
            .running
            .values()
            .any(|it| it.duty.next_poll.is_some_and(|at| at <= soon));
        if is_due { EAGER_PERIOD } else { PERIOD }
    }
}
