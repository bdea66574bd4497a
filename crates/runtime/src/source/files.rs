//! Answering a worker's watchers.

use std::sync::Arc;

use tocsin_engine::{FileRecord, JobName, Pattern, Presence, Watch};
use tocsin_store::{Error as StoreError, NodeId, Reader};
use tocsin_worker::source::{Order, Unanswered};
use tocsin_worker::watch::{Finding, KnownFile, Wanted, WatchId};

use super::{LocalSource, unanswered};
use crate::handle::Scope;
use crate::{Error, Pass};

/// Files that the worker has been told to watch.
pub(crate) struct Watched {
    pub(crate) id: WatchId,
    pub(crate) watch: Watch,
    /// The claim under which they are watched, where several servers could.
    pub(crate) claim: Option<NodeId>,
    /// The number of the last finding and its answer, which a repeat gets too.
    pub(crate) last: tokio::sync::Mutex<(u64, Option<usize>)>,
}

impl LocalSource {
    /// Takes this watch's findings from now on, and no earlier one's.
    pub(crate) fn watch(&self, watched: Watched) {
        let job = watched.id.job.clone();
        self.watched.lock().insert(job, Arc::new(watched));
    }

    pub(crate) fn unwatch(&self, job: &JobName) {
        self.watched.lock().remove(job);
        self.order(Order::Unwatch(job.clone()));
    }

    fn watched(&self, id: &WatchId) -> Option<Arc<Watched>> {
        let watched = self.watched.lock().get(&id.job).cloned();
        watched.filter(|it| it.id == *id)
    }

    pub(super) async fn read_files(
        &self,
        id: &WatchId,
        wanted: Wanted,
    ) -> Result<Vec<KnownFile>, Unanswered> {
        let Some(watched) = self.watched(id) else {
            return Ok(Vec::new());
        };
        let read =
            (self.handle).with_store(move |store| store.read(|db| watched.read(db, &wanted)));
        // The job may show this, and only the server's log may give the database's address.
        read.await.map_err(|error| {
            tracing::warn!("cannot read the records of a job's files: {error}");
            Unanswered(error.for_anyone())
        })
    }

    pub(super) async fn take_finding(
        &self,
        id: &WatchId,
        number: u64,
        finding: Finding,
    ) -> Result<Option<usize>, Unanswered> {
        let (Some(watched), handle) = (self.watched(id), self.handle.clone()) else {
            return Ok(None);
        };
        // A task of its own notes the answer even if the caller stops waiting.
        let taken = tokio::spawn(async move {
            let (mut last, own) = (watched.last.lock().await, watched.clone());
            if number > last.0 {
                let scope = Scope::Definition(own.id.job.clone());
                let work = move |pass: &mut Pass<'_, '_>| own.apply(pass, finding).map(Ok);
                *last = match handle.decide(scope, work).await {
                    Err(Error::UnknownJob(_)) => (number, None),
                    answer => (number, answer.map_err(unanswered)?),
                };
            }
            Ok(last.1)
        });
        taken.await.map_err(unanswered)?
    }
}

impl Watched {
    fn read(&self, db: &mut Reader<'_>, wanted: &Wanted) -> Result<Vec<KnownFile>, StoreError> {
        let (job, mut files) = (&self.id.job, Vec::new());
        let mut add = |record: FileRecord| files.push(record.into());
        match wanted {
            Wanted::With(presences) => {
                for &presence in presences {
                    db.each_file(job, presence, &mut add)?;
                }
            }
            Wanted::At(places) => {
                for place in places {
                    let file = db.file(job, place.as_path())?;
                    file.into_iter().for_each(|it| add(it.record));
                }
            }
            Wanted::Misplaced => {
                let pattern = self.watch.pattern().ok();
                for &presence in Presence::ALL {
                    db.each_file(job, presence, &mut |it: FileRecord| {
                        if selects(wanted, pattern.as_ref(), &it) {
                            add(it);
                        }
                    })?;
                }
            }
        }
        Ok(files)
    }

    fn apply(&self, pass: &mut Pass<'_, '_>, finding: Finding) -> Result<Option<usize>, Error> {
        let job = &self.id.job;
        if let Some(node) = self.claim
            && !pass.db().is_watched_by(job, node)?
        {
            return Ok(None);
        }
        if pass.job(job)?.job().watch.as_ref() != Some(&self.watch) {
            return Ok(None);
        }
        act_on(pass, job, finding).map(Some)
    }
}

/// Whether a record is among those that are `wanted`.
pub(crate) fn selects(wanted: &Wanted, pattern: Option<&Pattern>, record: &FileRecord) -> bool {
    let path = record.path.as_path();
    match wanted {
        Wanted::With(presences) => presences.contains(&record.presence),
        Wanted::At(places) => places.contains(&record.place),
        // The watcher reports a faulty pattern.
        Wanted::Misplaced => pattern.is_some_and(|pattern| {
            pattern.folder.join(record.place.as_path()) != path || !pattern.matches(path)
        }),
    }
}

/// Hands a job its watcher's finding, and says how many arrivals it let in.
pub(crate) fn act_on(
    pass: &mut Pass<'_, '_>,
    job: &JobName,
    finding: Finding,
) -> Result<usize, Error> {
    match finding {
        Finding::Arrived(arrivals) => return pass.files_arrived(job, &arrivals),
        Finding::Began => pass.reconcile_files(job)?,
        Finding::Moved(moves) => {
            let moves = moves
                .iter()
                .map(|(from, to)| (from.as_path().into(), to.as_path().into()));
            pass.db().move_files(job, &moves.collect::<Vec<_>>())?;
        }
        Finding::Left(left) => {
            let left = left.iter().map(|(path, why)| (path.as_path().into(), *why));
            pass.files_left(job, &left.collect::<Vec<_>>())?;
        }
        Finding::Polled(settled) => pass.files_polled(job, &settled)?,
        Finding::Fault(fault) => pass.job(job)?.set_watch_fault(fault),
    }
    Ok(0)
}
