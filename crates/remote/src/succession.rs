//! Speaking for the workers that have died beside this one, or before it.

use std::collections::HashSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use serde::de::IgnoredAny;
use tocsin_api::workers::Adoption;
use tokio::task::{JoinSet, spawn_blocking};

use crate::outbox::Outbox;
use crate::servers::{Backoff, Call, Failure, Kind};
use crate::session::leave;
use crate::source::HttpSource;
use crate::spool::Leftover;

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

/// Whatever it has not delivered when it is dropped stays for the next worker.
pub(crate) struct Succession {
    source: Arc<HttpSource>,
    passed_over: HashSet<PathBuf>,
    /// Each gives its folder, if that is to be passed over.
    deliveries: JoinSet<Option<PathBuf>>,
}

impl Succession {
    pub(crate) fn new(source: Arc<HttpSource>) -> Self {
        Self {
            source,
            passed_over: HashSet::new(),
            deliveries: JoinSet::new(),
        }
    }

    /// Waits until the commands of dead workers are gone, and begins to deliver their spools.
    pub(crate) async fn look(&mut self) {
        while let Some(done) = self.deliveries.try_join_next() {
            self.passed_over.extend(done.ok().flatten());
        }
        let (source, mut passed_over) = (self.source.clone(), self.passed_over.clone());
        let found = spawn_blocking(move || {
            let found = source.spool.as_ref()?.leftovers(&mut passed_over);
            Some((found, passed_over))
        });
        let Ok(Some((found, passed_over))) = found.await else {
            return;
        };
        self.passed_over = passed_over;
        for leftover in found {
            self.deliveries
                .spawn(take_over(self.source.clone(), leftover));
        }
    }

    pub(crate) async fn keep_looking(&mut self) -> Infallible {
        while self.source.spool.is_some() {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            self.look().await;
        }
        std::future::pending().await
    }
}

async fn take_over(source: Arc<HttpSource>, mut leftover: Leftover) -> Option<PathBuf> {
    let attempts = leftover.attempts.values();
    let results = attempts.filter(|(_, ending)| ending.is_some()).count();
    let node = leftover.name.clone();
    match deliver(&source, &mut leftover).await {
        Ok(()) => tracing::info!(
            node,
            results,
            "delivered the spool of a worker that has gone"
        ),
        Err(it) if it.kind != Kind::Forgotten => return None,
        Err(_) if leftover.may_suit_another => {
            tracing::warn!(
                node,
                results,
                "{} is left for a worker whose token has all of that worker's labels",
                leftover.folder.display()
            );
            return Some(leftover.folder);
        }
        Err(_) if results == 0 => {}
        Err(_) => tracing::warn!(
            node,
            results,
            "dropped the spool of a worker that no server knows"
        ),
    }
    leftover.remove();
    None
}

async fn deliver(source: &Arc<HttpSource>, leftover: &mut Leftover) -> Result<(), Failure> {
    // Also with its own token, since another may have adopted it and then died.
    let key = leftover.adoption_key.clone();
    let adopt = Call::new(Method::POST, &leftover.worker, &["adopt"]).body(&Adoption { key });
    insist(source, &adopt).await?;
    let outbox = Outbox::new(leftover.worker.clone());
    for (number, (log, ending)) in std::mem::take(&mut leftover.attempts) {
        outbox.open(number, None);
        outbox.change(number, |it| (it.log, it.ending) = (log, ending));
    }
    tokio::select! {
        biased;
        () = outbox.flushed() => {}
        failure = outbox.deliver(source) => return Err(failure),
    }
    if leftover.runs_nothing {
        insist(source, &leave(&leftover.worker, leftover.received)).await?;
    }
    Ok(())
}

/// Asks until a server takes `call`, or refuses it.
async fn insist(source: &HttpSource, call: &Call) -> Result<(), Failure> {
    let mut backoff = Backoff::default();
    while let Err(failure) = source.servers.ask::<IgnoredAny>(call).await {
        if failure.kind > Kind::Unanswered {
            return Err(failure);
        }
        backoff.pause(Duration::MAX).await;
    }
    Ok(())
}
