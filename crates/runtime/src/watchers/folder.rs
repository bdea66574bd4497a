//! A job's folder, reached only from a thread that may hang without harm.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tocsin_actions::watch::{Absences, Departure, Scan, Settling};
use tocsin_engine::{JobName, Pattern, Watch};
use tocsin_store::NodeId;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::{Error, Handle, Pass};

/// A folder that has not answered after this long is reported.
const SILENCE: Duration = Duration::from_secs(30);

/// The pause after the database has failed, or no thread could be had.
pub(super) const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Folder {
    pub(super) handle: Handle,
    pub(super) name: JobName,
    pub(super) watch: Watch,
    /// Shared only with the one thread that is looking, while the task waits for it.
    pub(super) files: Arc<Mutex<Settling>>,
    /// The claim under which it is watched, where several servers could.
    claim: Option<NodeId>,
    pattern: Option<Arc<Pattern>>,
    /// The fault that the job was last told of, once it has been told anything.
    told: Option<Option<String>>,
}

impl Folder {
    pub(super) fn new(handle: Handle, name: JobName, watch: Watch, claim: Option<NodeId>) -> Self {
        Self {
            handle,
            name,
            files: Arc::new(Mutex::new(Settling::new(watch.settle, Vec::new()))),
            watch,
            claim,
            pattern: None,
            told: None,
        }
    }

    /// Scans once. Returns the files that have gone, and how long the scan took.
    pub(super) async fn look(&mut self) -> (Vec<Departure>, Duration) {
        let known = self.pattern.clone();
        let pattern = match known.map_or_else(|| self.watch.pattern().map(Arc::new), Ok) {
            Ok(pattern) => self.pattern.insert(pattern).clone(),
            Err(error) => {
                self.tell(Some(error.to_string())).await;
                return Default::default();
            }
        };
        let files = self.files.clone();
        let look = move || {
            let start = Instant::now();
            let scan = Scan::of(&pattern);
            let mut absences = Absences::new(&scan);
            let departures =
                files
                    .lock()
                    .observe(&scan, start..Instant::now(), |path, folder, id| {
                        absences.explain(path, folder, id)
                    });
            (scan.fault(), departures, start.elapsed())
        };
        let (fault, departures, cost) = self.off_thread(look).await;
        self.tell(fault).await;
        (departures, cost)
    }

    /// Does blocking work, and waits however long it takes, so that a hung folder holds one thread.
    ///
    /// The thread is not Tokio's, whose pool the API needs and whose shutdown would wait for it.
    pub(super) async fn off_thread<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Clone + Send + 'static,
    ) -> T {
        loop {
            let ((reply, answer), work) = (oneshot::channel(), work.clone());
            let thread = std::thread::Builder::new().name("watch".into());
            let started = thread.spawn(move || drop(reply.send(work()))).map(drop);
            let mut answer = pin!(answer);
            let answer = match timeout(SILENCE, &mut answer).await {
                Ok(answer) => answer,
                Err(_) => {
                    let glob = &self.watch.glob;
                    self.tell(Some(format!("the look for {glob:?} has not come back")))
                        .await;
                    answer.await
                }
            };
            if let Ok(value) = answer {
                return value;
            }
            let cause = started
                .err()
                .map_or("it ended abruptly".into(), |error| error.to_string());
            self.tell(Some(format!("cannot look for files: {cause}")))
                .await;
            sleep(RETRY).await;
        }
    }

    /// Does `work` in a pass, trying until one is committed. `None` if these files are no longer this server's to watch.
    pub(super) async fn commit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Pass<'_, '_>, &JobName) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Option<T> {
        loop {
            let (name, watch, work) = (self.name.clone(), self.watch.clone(), work.clone());
            let claim = self.claim;
            let done = self.handle.act(move |pass| {
                if let Some(node) = claim
                    && !pass.db().is_watched_by(&name, node)?
                {
                    return Ok(None);
                }
                let is_current = pass.job(&name)?.job().watch == Some(watch);
                is_current.then(|| work(pass, &name)).transpose()
            });
            match done.await {
                Ok(value) => return value,
                Err(Error::UnknownJob(_)) => return None,
                Err(_) => sleep(RETRY).await,
            }
        }
    }

    /// Tells the job of a fault, or of its end, unless it knows.
    pub(super) async fn tell(&mut self, fault: Option<String>) {
        if self.told.as_ref() != Some(&fault) {
            self.told = Some(fault.clone());
            self.commit(|pass, name| pass.job(name).map(|job| job.set_watch_fault(fault)))
                .await;
        }
    }
}
