//! A worker's life under one id: it registers, polls while it reports, and leaves.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use serde::de::IgnoredAny;
use tocsin_api::workers::{Poll, Polled, Registered, Registration, Seconds};
use tocsin_worker::Uptime;
use tokio::time::sleep;

use crate::outbox::Outbox;
use crate::servers::{Backoff, Call, Failure, Kind, PATIENCE};
use crate::source::{HttpSource, Phase};

/// How long a server may hold a poll.
const WAIT: Duration = Duration::from_secs(30);

/// The same where there are others to turn to, since a frozen server is not noticed any sooner.
const WAIT_AMONG_SEVERAL: Duration = Duration::from_secs(10);

/// However little time a permit has left, a server gets this long before the next is asked.
const LEAST_PATIENCE: Duration = Duration::from_millis(200);

/// After this many polls in a row that end at once for nothing, each is followed by a pause.
const IDLE_POLLS: u64 = 3;

/// The patience of a worker that has nothing left to do but leave.
const LAST_PATIENCE: Duration = Duration::from_secs(1);

/// How long the servers get to take the last results, once the worker must not wait any more.
const LAST_REPORTS: Duration = Duration::from_secs(3);

pub(crate) struct Session {
    source: Arc<HttpSource>,
    pub(crate) outbox: Arc<Outbox>,
    /// As the servers have it.
    registration: Registration,
    /// The number of the last attempt that has arrived.
    received: u64,
    /// The attempts whose stop has arrived.
    stopping: BTreeSet<u64>,
    /// The `watches` of the last answer.
    watch_news: u64,
    backoff: Backoff,
    /// How many polls in a row were answered at once, and brought nothing.
    idle_polls: u64,
    /// Why the last request failed, if it did.
    trouble: Option<String>,
}

/// The request that says that none of a worker's attempts runs any more.
pub(crate) fn leave(worker: &str, received: Option<u64>) -> Call {
    Call::new(Method::DELETE, worker, &[]).query(received.map(|it| format!("received={it}")))
}

impl Session {
    pub(crate) fn new(source: Arc<HttpSource>, registration: Registration, id: String) -> Self {
        source.spool.iter().for_each(|it| it.note(&id, 0));
        Self {
            source,
            outbox: Arc::new(Outbox::new(id)),
            registration,
            received: 0,
            stopping: BTreeSet::new(),
            watch_news: 0,
            backoff: Backoff::default(),
            idle_polls: 0,
            trouble: None,
        }
    }

    /// Waits for a server. At the first, a wrong address or certificate is an error too.
    pub(crate) async fn register(&mut self, is_first: bool) -> Result<(), Failure> {
        loop {
            match self.put(false).await {
                Ok(Registered {
                    labels, default, ..
                }) => {
                    let (server, node) = (self.source.servers.current(), &self.registration.name);
                    let labels = Vec::from_iter(labels).join(",");
                    tracing::info!(node, labels, default, "working for {server}");
                    return Ok(());
                }
                Err(it) if it.kind > Kind::Unanswered => return Err(it),
                Err(it) if it.kind < Kind::Unanswered && is_first => return Err(it),
                Err(failure) => self.pause_after(&failure).await,
            }
        }
    }

    async fn put(&mut self, draining: bool) -> Result<Registered, Failure> {
        let registration = Registration {
            draining,
            ..self.registration.clone()
        };
        let call = Call::new(Method::PUT, &self.outbox.worker, &[]).body(&registration);
        let call = call.patience(self.patience());
        let reply = self.source.servers.ask::<Registered>(&call).await?;
        self.source.clock.hear(reply.body.now, reply.sent);
        (self.registration, self.trouble) = (registration, None);
        self.backoff = Backoff::default();
        Ok(reply.body)
    }

    /// Works until it has drained, or has stopped and can wait no longer for its results to be taken.
    pub(crate) async fn work(&mut self) -> Result<(), Failure> {
        let (source, outbox) = (self.source.clone(), self.outbox.clone());
        let out_of_time = async {
            source.reaches(Phase::Stopping).await;
            source.idle().await;
            sleep(LAST_REPORTS).await;
        };
        tokio::select! {
            biased;
            failure = outbox.deliver(&source) => Err(failure),
            drained = self.poll_until_drained() => drained,
            never = source.keep_watches(&outbox.worker) => match never {},
            () = out_of_time => Ok(()),
        }
    }

    async fn poll_until_drained(&mut self) -> Result<(), Failure> {
        let (source, outbox) = (self.source.clone(), self.outbox.clone());
        loop {
            let (is_draining, is_last) = (self.is_draining(), self.is_done());
            let news = async {
                match (is_draining, is_last) {
                    (false, _) => source.reaches(Phase::Draining).await,
                    (true, false) => outbox.emptied().await,
                    (true, true) => std::future::pending().await,
                }
            };
            let step = async {
                if is_draining && !self.registration.draining {
                    self.put(true).await?;
                    tracing::info!("the servers give it nothing more");
                }
                // The last one brings whatever was given before the servers knew of the drain.
                self.poll(is_last).await
            };
            let polled = tokio::select! {
                biased;
                polled = step => polled,
                () = news => continue,
            };
            match polled {
                Err(it) if it.kind > Kind::Rejected => return Err(it),
                _ if is_last && self.is_done() => return Ok(()),
                Err(failure) => self.pause_after(&failure).await,
                Ok(()) => {}
            }
        }
    }

    async fn poll(&mut self, is_last: bool) -> Result<(), Failure> {
        let source = &self.source;
        let mut poll = Poll {
            received: self.received,
            stopping: self.stopping.iter().copied().collect(),
            wait: Seconds::default(),
            watches: Some(self.watch_news),
        };
        let at_once = poll.clone();
        if !is_last && self.trouble.is_none() {
            let longest = match source.servers.count() {
                1 => WAIT,
                _ => WAIT_AMONG_SEVERAL,
            };
            poll.wait = Seconds(longest.min(source.time_left() / 4));
        }
        let call = Call::new(Method::POST, &self.outbox.worker, &["poll"]).body(&poll);
        let call = call.held(poll.wait.0, &at_once).patience(self.patience());
        let reply = source.servers.ask::<Polled>(&call).await?;
        let Polled {
            now,
            held,
            start,
            stop,
            extend,
            watches,
        } = reply.body;
        // Counted from before the request, so that a slow answer cannot stretch a permit.
        let contact = Uptime::now().min(reply.sent + held.0);
        source.clock.hear(now, contact);
        self.backoff = Backoff::default();
        if self.trouble.take().is_some() {
            tracing::info!("{} answers", source.servers.current());
        }
        source.begin(&self.outbox, start, &mut self.received, contact);
        if let Some(news) = watches.filter(|it| *it != self.watch_news) {
            self.watch_news = news;
            source.watching.bell.notify_one();
        }
        source.lengthen(&extend);
        source.heed(&stop, contact);
        self.stopping.retain(|it| self.outbox.has(*it));
        self.stopping.extend(stop.iter().map(|it| it.number));
        // A server may end each poll at once, as when it has attempts that this worker will not take.
        let is_early = Uptime::now().since(reply.sent) < poll.wait.0.min(LEAST_PATIENCE);
        let is_idle = is_early && self.received == poll.received && stop.is_empty();
        self.idle_polls = if is_idle { self.idle_polls + 1 } else { 0 };
        if self.idle_polls > IDLE_POLLS {
            sleep(LEAST_PATIENCE).await;
        }
        Ok(())
    }

    /// Whether the servers know now that it has gone.
    pub(crate) async fn leave(&self) -> bool {
        let call = leave(&self.outbox.worker, Some(self.received)).patience(LAST_PATIENCE);
        let left = self.source.servers.ask::<IgnoredAny>(&call).await;
        left.map_or_else(|it| it.kind == Kind::Forgotten, |_| true)
    }

    fn is_draining(&self) -> bool {
        *self.source.phase.borrow() != Phase::Working
    }

    fn is_done(&self) -> bool {
        self.is_draining() && self.outbox.count() == 0
    }

    /// Leaves time to ask several servers before a permit lapses.
    fn patience(&self) -> Duration {
        match self.is_done() {
            true => LAST_PATIENCE,
            false => (self.source.time_left() / 8).clamp(LEAST_PATIENCE, PATIENCE),
        }
    }

    async fn pause_after(&mut self, failure: &Failure) {
        let cause = failure.to_string();
        if self.trouble.as_ref() != Some(&cause) {
            tracing::warn!("cannot reach {cause}; trying again");
        }
        self.trouble = Some(cause);
        let most = self.patience();
        self.backoff.pause(most).await;
    }
}
