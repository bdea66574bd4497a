//! Talking to a runtime from other threads and tasks.

use std::sync::{Arc, OnceLock, mpsc};

use jiff::Timestamp;
use tocsin_engine::{AttemptId, Ending, JobName, Machine, Outcome, PauseCause};
use tocsin_store::{NodeId, Outdated, Store};
use tocsin_worker::Stop;
use tokio::sync::{Notify, oneshot, watch};

use crate::lease::Lease;
use crate::spool::Cell;
use crate::{Clock, Error, Metrics, Pass, Unstored};

pub(crate) enum Message {
    Request(Box<dyn Request>),
    /// With the result's cell in the spool, which is cleared once the result is stored.
    Ended(AttemptId, Ending, Option<Arc<Cell>>),
    /// From a worker in another process.
    Worker(crate::workers::Key, crate::workers::Call),
    /// Another server may have left something to do.
    Wake,
    Drain,
    StopAll(Stop),
    /// The Tokio runtime has gone, and the attempts with it.
    Abandon,
}

/// Work for a pass, whose answer is held back until the pass is committed.
pub(crate) trait Request: Send {
    fn apply(&mut self, pass: &mut Pass<'_, '_>) -> Result<(), tocsin_store::Error>;
    fn answer(self: Box<Self>, commit: Result<(), &tocsin_store::Error>);

    /// Whether it must be left for a later pass. Asking may do a slice of what it waits for.
    fn must_wait(&self, _: &mut Pass<'_, '_>) -> Result<bool, tocsin_store::Error> {
        Ok(false)
    }

    /// What its pass must keep other servers from.
    fn locks(&self) -> Locks<'_> {
        Locks::Everything
    }
}

/// What a request needs to itself.
pub(crate) enum Locks<'a> {
    Nothing,
    Job(&'a JobName),
    Everything,
}

struct Probe(oneshot::Sender<bool>);

impl Request for Probe {
    fn apply(&mut self, _: &mut Pass<'_, '_>) -> Result<(), tocsin_store::Error> {
        Ok(())
    }

    fn answer(self: Box<Self>, commit: Result<(), &tocsin_store::Error>) {
        // The caller may have stopped waiting.
        let _ = self.0.send(commit.is_ok());
    }

    fn locks(&self) -> Locks<'_> {
        Locks::Nothing
    }
}

/// What a change touches.
pub(crate) enum Scope {
    Everything,
    /// The jobs that wait for an event. Which they are is known only once a load has been applied.
    Subscribers,
    /// This job and no other.
    Job(JobName),
    /// The same, and it has to account for the job's missed occurrences.
    Cursor(JobName),
    /// Like `Cursor`, while no other server changes anything.
    Definition(JobName),
}

impl From<JobName> for Scope {
    fn from(job: JobName) -> Self {
        Self::Job(job)
    }
}

struct Call<F, T, E> {
    scope: Scope,
    work: Option<F>,
    result: Option<Result<T, E>>,
    reply: oneshot::Sender<Result<T, E>>,
}

impl<F, T, E> Request for Call<F, T, E>
where
    F: FnOnce(&mut Pass<'_, '_>) -> Result<Result<T, E>, Error> + Send,
    T: Send,
    E: From<Error> + Send,
{
    fn apply(&mut self, pass: &mut Pass<'_, '_>) -> Result<(), tocsin_store::Error> {
        self.result = match self.work.take().map(|work| work(pass)) {
            // The request may be half done, so the whole pass is undone.
            Some(Err(Error::Store(error))) => return Err(error),
            result => result.map(|result| result.unwrap_or_else(|refusal| Err(refusal.into()))),
        };
        Ok(())
    }

    fn answer(self: Box<Self>, commit: Result<(), &tocsin_store::Error>) {
        let failure = commit
            .err()
            .map(|error| Err(Error::Unavailable(error.for_anyone()).into()));
        if let Some(answer) = failure.or(self.result) {
            // The caller may have stopped waiting.
            let _ = self.reply.send(answer);
        }
    }

    fn locks(&self) -> Locks<'_> {
        match &self.scope {
            Scope::Job(job) | Scope::Cursor(job) => Locks::Job(job),
            Scope::Everything | Scope::Subscribers | Scope::Definition(_) => Locks::Everything,
        }
    }

    fn must_wait(&self, pass: &mut Pass<'_, '_>) -> Result<bool, tocsin_store::Error> {
        Ok(match &self.scope {
            Scope::Everything => false,
            Scope::Subscribers => pass.load.is_some(),
            Scope::Job(job) => pass.awaits_edit(job)?,
            Scope::Cursor(job) | Scope::Definition(job) => {
                pass.awaits_edit(job)? || pass.is_behind(job)?
            }
        })
    }
}

/// Whether a runtime is scheduling.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// Its last pass was committed.
    Working,
    /// Its last pass, or the last renewal of its lease, failed for this reason. It keeps trying.
    Failing(String),
    /// It starts nothing, and waits for its attempts.
    Draining,
    /// It has ended.
    Stopped,
}

/// A way to talk to a [`Runtime`](crate::Runtime). Clones share it.
#[derive(Clone)]
pub struct Handle {
    pub(crate) messages: mpsc::Sender<Message>,
    /// Rung after each message, on a virtual clock.
    pub(crate) message_bell: Option<Arc<Notify>>,
    pub(crate) health: watch::Receiver<Health>,
    pub(crate) outdated: watch::Receiver<Option<Outdated>>,
    pub(crate) unstored: Arc<OnceLock<Unstored>>,
    pub(crate) store: Store,
    pub(crate) lease: Option<Arc<Lease>>,
    /// Rung when there may be an alert to deliver.
    pub(crate) alert_bell: Arc<Notify>,
    /// Rung when a job has been added or changed through this server, or a worker token made.
    pub(crate) edit_bell: Arc<Notify>,
    /// Changes when there may be other folders for workers to watch. It is 0 while no job has `watch`.
    pub(crate) watch_news: watch::Sender<u64>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Handle {
    public_for_tests! {
        /// Does `work` in the next pass, and answers once that is on disk.
        pub async fn act<T: Send + 'static>(
            &self,
            work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error> + Send + 'static,
        ) -> Result<T, Error> {
            self.decide(Scope::Everything, |pass| work(pass).map(Ok)).await
        }
    }

    /// Like [`act`](Self::act), for work that has refusals of its own, which it returns as `Ok(Err(…))`.
    ///
    /// Work that touches only one job holds up no other.
    pub(crate) async fn decide<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        scope: Scope,
        work: impl FnOnce(&mut Pass<'_, '_>) -> Result<Result<T, E>, Error> + Send + 'static,
    ) -> Result<T, E> {
        let (reply, answer) = oneshot::channel();
        self.send(Message::Request(Box::new(Call {
            scope,
            work: Some(work),
            result: None,
            reply,
        })));
        answer
            .await
            .unwrap_or_else(|_| Err(Error::Unavailable("the scheduler has stopped".into()).into()))
    }

    /// Pauses a job because the time that it was given is up.
    pub async fn end_time_of(&self, job: JobName) -> Result<(), Error> {
        let pause = |it: &mut Machine| it.pause_for(PauseCause::TimeUp);
        let scope = Scope::Definition(job.clone());
        self.decide(scope, move |pass| pass.job(&job).map(pause).map(Ok))
            .await
    }

    /// Asks for a pass, and says whether it was committed. It holds up no other server.
    pub async fn probe(&self) -> bool {
        let (reply, answer) = oneshot::channel();
        self.send(Message::Request(Box::new(Probe(reply))));
        answer.await.unwrap_or(false)
    }

    /// Does `work` on a thread where it may block.
    pub(crate) async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, tocsin_store::Error> + Send + 'static,
    ) -> Result<T, tocsin_store::Error> {
        let store = self.store.clone();
        let done = tokio::task::spawn_blocking(move || work(&store)).await;
        done.map_err(|error| tocsin_store::Error::Database(error.into()))?
    }

    public_for_tests! {
        /// The store, which knows nothing of roles and secrets.
        pub fn store(&self) -> &Store {
            &self.store
        }
    }

    /// Whether other servers may use its database.
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// Waits until it has stopped, and closes its database.
    pub async fn close(&self) -> Result<(), tocsin_store::Error> {
        self.stopped().await;
        self.with_store(Store::close).await
    }

    /// What the runtime has done since it started.
    pub(crate) fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// The time on the runtime's clock.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Whether a server that the store lists is this one. Without leases, it lists no other.
    pub(crate) fn is_node(&self, id: NodeId) -> bool {
        (self.lease.as_ref()).is_none_or(|lease| lease.node_id() == id)
    }

    /// Whether the runtime is scheduling.
    pub fn health(&self) -> Health {
        if self.health.has_changed().is_err() {
            return Health::Stopped;
        }
        // The scheduling thread may be waiting for a database that no longer answers.
        let trouble = self.lease.as_ref().and_then(|lease| lease.trouble());
        trouble.map_or_else(|| self.health.borrow().clone(), Health::Failing)
    }

    /// Follows the passes, so that a duty can sleep while nothing can have changed.
    pub(crate) fn changes(&self) -> Changes {
        Changes((!self.is_shared()).then(|| self.health.clone()))
    }

    /// Waits until a later release has migrated the database, which makes the runtime drain, and says so.
    ///
    /// `None` if the runtime has ended without that.
    pub async fn outdated(&self) -> Option<tocsin_store::Error> {
        let mut outdated = self.outdated.clone();
        let found = *outdated.wait_for(Option::is_some).await.ok()?;
        found.map(Into::into)
    }

    /// Starts nothing more. The runtime ends when its attempts have.
    pub fn drain(&self) {
        self.send(Message::Drain);
    }

    /// Drains, and asks every attempt to stop, recording it with `outcome`.
    pub fn stop(&self, outcome: Outcome) {
        self.send(Message::StopAll(Stop::Gently(outcome)));
    }

    /// Drains, and ends every attempt at once, recording it with `outcome`.
    pub fn kill(&self, outcome: Outcome) {
        self.send(Message::StopAll(Stop::Now(outcome)));
    }

    /// Waits until the runtime has ended.
    pub async fn stopped(&self) {
        let mut health = self.health.clone();
        while health.changed().await.is_ok() {}
    }

    /// The results that the database had not taken when the runtime [ended](Self::stopped).
    pub fn unstored(&self) -> Option<&Unstored> {
        self.unstored.get()
    }

    pub(crate) fn send(&self, message: Message) {
        // A runtime that has ended needs no telling.
        let _ = self.messages.send(message);
        self.message_bell.iter().for_each(|bell| bell.notify_one());
    }
}

/// Unset on PostgreSQL, where other servers change things and the lease fails without a pass.
pub(crate) struct Changes(Option<watch::Receiver<Health>>);

impl Changes {
    /// Waits until the database or its health may have changed since the last call.
    pub(crate) async fn next(&mut self) {
        if let Some(passes) = &mut self.0 {
            // The end of the runtime is a change too.
            let _ = passes.changed().await;
        }
    }
}
