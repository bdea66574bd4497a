//! A worker that works for servers, from its start to its end.

use std::sync::Arc;
use std::time::Duration;

use tocsin_api::workers::{Registration, WATCH_FEATURE};
use tocsin_engine::{Outcome, portable};
use tocsin_worker::source::Order;
use tocsin_worker::{Stop, Worker};
use tokio::sync::watch;

use crate::servers::{Backoff, Kind};
use crate::session::Session;
use crate::source::{HttpSource, Phase};
use crate::succession::Succession;
use crate::{Error, Servers, Spool};

/// How long a handler has to learn that its attempt is lost, when the next may be running already.
const TO_NOTICE: Duration = Duration::from_secs(1);

/// What a worker is, and whom it works for.
#[non_exhaustive]
pub struct Settings {
    /// The name that its attempts carry.
    pub name: String,
    /// Whom it works for.
    pub servers: Servers,
    /// What kind of program it is.
    pub client: String,
    /// The most attempts to run at once.
    pub max_running: usize,
    /// The handlers that it has.
    pub handlers: Vec<String>,
    /// The kinds of action that it carries out, such as `command`.
    pub runs: Vec<String>,
    /// Globs of the only jobs that it takes.
    pub allow: Option<Vec<String>>,
    /// Without one, logs and results wait only in memory.
    pub spool: Option<Spool>,
}

impl Settings {
    /// Those of a worker that can carry out nothing yet, ten at a time.
    pub fn new(name: String, servers: Servers) -> Self {
        Self {
            name,
            servers,
            client: "rust".into(),
            max_running: 10,
            handlers: Vec::new(),
            runs: Vec::new(),
            allow: None,
            spool: None,
        }
    }

    fn registration(&self) -> Registration {
        Registration {
            name: self.name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            client: self.client.clone(),
            max_running: self.max_running.try_into().unwrap_or(u32::MAX),
            handlers: self.handlers.iter().cloned().collect(),
            runs: self.runs.iter().cloned().collect(),
            allow: self.allow.clone(),
            reads: Some(
                portable::features()
                    .chain([WATCH_FEATURE])
                    .map(Into::into)
                    .collect(),
            ),
            adoption_key: self.spool.as_ref().map(Spool::adoption_key),
            draining: false,
        }
    }
}

/// A handle to a running worker, which goes on if this is dropped. Clones share it.
#[derive(Clone)]
pub struct Remote {
    source: Arc<HttpSource>,
    status: watch::Receiver<Status>,
}

#[derive(Default)]
struct Status {
    is_registered: bool,
    end: Option<Result<(), Error>>,
}

fn cannot(what: &'static str) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::Invalid(format!("cannot {what}: {error}"))
}

impl Remote {
    /// Sets `worker` to work, as soon as a server answers. Call it inside a Tokio runtime.
    ///
    /// Relative paths start at the process's working folder.
    pub fn start(settings: Settings, worker: Worker) -> Result<Self, Error> {
        let registration = settings.registration();
        let cwd = std::env::current_dir().map_err(cannot("find the working folder"))?;
        let source = HttpSource::new(settings.servers, settings.spool, cwd, settings.allow);
        let source = Arc::new(source);
        let mut worker = (worker.start(source.clone())).map_err(cannot("start the worker"))?;
        let (tell, status) = watch::channel(Status::default());
        let own = source.clone();
        tokio::spawn(async move {
            let end = tokio::select! {
                end = live(&own, registration, &tell) => end,
                _ = &mut worker => return,
            };
            own.orders.give(Order::Leave);
            let _ = worker.await;
            tell.send_modify(|it| it.end = Some(end));
        });
        Ok(Self { source, status })
    }

    /// Waits until a server has taken it on, or it has stopped.
    pub async fn registered(&self) -> Result<(), Error> {
        self.until(|it| it.is_registered || it.end.is_some()).await
    }

    /// Waits until it has stopped, and none of its attempts runs.
    pub async fn stopped(&self) -> Result<(), Error> {
        self.until(|it| it.end.is_some()).await
    }

    async fn until(&self, is_so: fn(&Status) -> bool) -> Result<(), Error> {
        let mut status = self.status.clone();
        let status = status.wait_for(is_so).await.map_err(|_| Error::Abandoned)?;
        status.end.clone().unwrap_or(Ok(()))
    }

    /// Makes it take nothing more, and stop once a server has all of its results.
    pub fn drain(&self) {
        if self.source.enter(Phase::Draining) {
            tracing::info!("draining: nothing new starts");
        }
    }

    /// Stops its attempts too. Their results then wait only a few seconds for a server.
    pub fn stop_all(&self, stop: Stop) {
        self.source.enter(Phase::Stopping);
        self.source.stop_running(stop);
    }
}

async fn live(
    source: &Arc<HttpSource>,
    registration: Registration,
    status: &watch::Sender<Status>,
) -> Result<(), Error> {
    let mut succession = Succession::new(source.clone());
    tokio::select! {
        () = succession.look() => {}
        () = source.reaches(Phase::Draining) => {}
    }
    tokio::select! {
        end = work(source, registration, status) => end,
        never = succession.keep_looking() => match never {},
    }
}

/// Works under one id, and under a new one whenever the servers have forgotten that.
async fn work(
    source: &Arc<HttpSource>,
    registration: Registration,
    status: &watch::Sender<Status>,
) -> Result<(), Error> {
    let mut backoff = Backoff::default();
    let (owed, is_remembered, end) = loop {
        let id = crate::new_id().map_err(cannot("make up an id"))?;
        let mut session = Session::new(source.clone(), registration.clone(), id);
        let is_first = !status.borrow().is_registered;
        tokio::select! {
            biased;
            () = source.reaches(Phase::Draining) => {
                // The request may have arrived.
                session.leave().await;
                break (0, false, Ok(()));
            }
            registered = session.register(is_first) => if let Err(failure) = registered {
                break (0, false, Err(failure.into_error()));
            },
        }
        status.send_modify(|it| it.is_registered = true);
        match session.work().await {
            Ok(()) => {
                // To leave would mark as lost the attempts whose results wait.
                let owed = session.outbox.count();
                let may_leave = owed == 0 || source.spool.is_none();
                break (owed, !(may_leave && session.leave().await), Ok(()));
            }
            Err(failure) if failure.kind == Kind::Forgotten => {
                tracing::warn!(
                    "the servers have given this worker up; it stops all, and begins anew"
                );
                if !registration.handlers.is_empty() {
                    // Only a function that is told can stop the threads and tasks that it has started.
                    source.stop_running(Stop::Gently(Outcome::Lost));
                    tokio::time::sleep(TO_NOTICE).await;
                }
                source.stop_running(Stop::Now(Outcome::Lost));
                session.outbox.discard();
                source.idle().await;
                backoff.pause(Duration::MAX).await;
            }
            Err(failure) => {
                tracing::error!("{failure}; stopping every attempt");
                source.stop_running(Stop::Gently(Outcome::Lost));
                source.idle().await;
                // Work that may be done must not be marked lost while a spool can still tell of it.
                if source.spool.is_none() || !session.outbox.has_finished_work() {
                    session.leave().await;
                }
                let owed = session.outbox.count();
                break (owed, owed > 0, Err(failure.into_error()));
            }
        }
    };
    match is_remembered {
        true => source.sync(),
        false => source.spool.iter().for_each(Spool::remove),
    }
    end?;
    match owed {
        0 => Ok(()),
        count => Err(Error::Undelivered {
            count,
            folder: source.spool.as_ref().map(|it| it.folder().to_owned()),
        }),
    }
}
