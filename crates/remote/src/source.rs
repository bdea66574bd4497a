//! The servers, as a worker on another machine sees them.

mod inputs;
mod starts;
mod watches;

use std::collections::HashMap;
use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tocsin_api::workers::{Checkpoint, ProgressReport};
use tocsin_engine::{AttemptId, AttemptProgress, Ending, Outcome, Straggler};
use tocsin_worker::Source;
use tocsin_worker::source::{Allowance, Answer, Inputs, LogUpdate, Order, Orders, Unanswered};
use tocsin_worker::watch::{Finding, KnownFile, Wanted, WatchId};
use tokio::sync::watch;

use self::inputs::SharedInputs;
use self::starts::Permit;
use self::watches::Watching;
use crate::clock::Clock;
use crate::outbox::{Outbox, Unsent};
use crate::{Servers, Spool};

/// How far a worker is on its way to stopping.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    #[default]
    Working,
    /// It asks for nothing more.
    Draining,
    /// Its attempts have been told to stop, and none begins.
    Stopping,
}

/// No call waits for a server, but that which saves a checkpoint, and those of watchers.
pub(crate) struct HttpSource {
    pub(crate) servers: Servers,
    pub(crate) spool: Option<Spool>,
    pub(crate) clock: Clock,
    pub(crate) orders: Orders,
    pub(crate) phase: watch::Sender<Phase>,
    /// Where relative paths start.
    pub(crate) cwd: PathBuf,
    pub(crate) watching: Watching,
    allow: Option<Vec<String>>,
    inputs: SharedInputs,
    /// The attempts whose results have not come. A call about any other is a repeat, and does nothing.
    running: watch::Sender<HashMap<AttemptId, Running>>,
}

struct Running {
    number: u64,
    outbox: Arc<Outbox>,
    permit: Option<Permit>,
    inputs: Inputs,
    checkpoint: Result<Option<Value>, String>,
}

impl HttpSource {
    pub(crate) fn new(
        servers: Servers,
        spool: Option<Spool>,
        cwd: PathBuf,
        allow: Option<Vec<String>>,
    ) -> Self {
        Self {
            servers,
            spool,
            clock: Clock::default(),
            orders: Orders::default(),
            phase: watch::Sender::default(),
            cwd,
            watching: Watching::default(),
            allow,
            inputs: SharedInputs::default(),
            running: watch::Sender::default(),
        }
    }

    /// Goes on to `phase`, and says whether that is new.
    pub(crate) fn enter(&self, phase: Phase) -> bool {
        (self.phase).send_if_modified(|it| std::mem::replace(it, phase.max(*it)) < phase)
    }

    pub(crate) async fn reaches(&self, phase: Phase) {
        let _ = self.phase.subscribe().wait_for(|it| *it >= phase).await;
    }

    /// Waits until no attempt runs.
    pub(crate) async fn idle(&self) {
        let _ = self.running.subscribe().wait_for(HashMap::is_empty).await;
    }

    /// Makes the spool outlast the machine. This blocks.
    pub(crate) fn sync(&self) {
        self.spool.iter().for_each(Spool::sync);
    }

    fn with<T>(&self, id: &AttemptId, work: impl FnOnce(&Running) -> T) -> Option<T> {
        self.running.borrow().get(id).map(work)
    }

    fn outbox(&self, id: &AttemptId) -> Option<(Arc<Outbox>, u64)> {
        self.with(id, |it| (it.outbox.clone(), it.number))
    }

    fn tell(&self, id: &AttemptId, news: impl FnOnce(&mut Unsent)) {
        self.with(id, |it| it.outbox.change(it.number, news));
    }
}

fn at_once<'a, T: Send + 'a>(answer: T) -> Answer<'a, T> {
    Box::pin(ready(Ok(answer)))
}

fn record(id: &AttemptId, ending: &Ending) {
    let (job, run, attempt) = (&id.run.job, &id.run, id.number);
    let times = ending.started_at.zip(ending.ended_at);
    let took_ms = times.map(|(start, end)| end.as_millisecond() - start.as_millisecond());
    match ending.outcome {
        Outcome::Succeeded => tracing::info!(%job, %run, attempt, took_ms, "attempt succeeded"),
        outcome => tracing::warn!(
            %job,
            %run,
            attempt,
            outcome = outcome.as_str(),
            exit_code = ending.exit_code,
            error = ending.error,
            took_ms,
            "attempt did not succeed"
        ),
    }
}

impl Source for HttpSource {
    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn orders(&self, received: u64) -> Answer<'_, Vec<(u64, Order)>> {
        self.orders.after(received)
    }

    fn renew<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Allowance> {
        let left = self.with(id, |it| it.permit.as_ref().map(|it| it.run.allowance()));
        at_once(left.flatten().unwrap_or_default())
    }

    fn began(&self, id: &AttemptId, at: Timestamp) {
        self.tell(id, |it| it.started_at = Some(at));
    }

    fn inputs<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Inputs> {
        at_once(self.with(id, |it| it.inputs.clone()).unwrap_or_default())
    }

    fn checkpoint<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Result<Option<Value>, String>> {
        at_once(
            self.with(id, |it| it.checkpoint.clone())
                .unwrap_or(Ok(None)),
        )
    }

    fn save_checkpoint<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        value: &'a Value,
    ) -> Answer<'a, bool> {
        Box::pin(async move {
            let Some((outbox, attempt)) = self.outbox(id) else {
                return Ok(false);
            };
            let value = value.clone();
            Ok(outbox.save(attempt, Checkpoint { number, value }).await)
        })
    }

    fn progress<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        progress: &'a AttemptProgress,
    ) -> Answer<'a, ()> {
        self.tell(id, |it| {
            it.progress = Some(ProgressReport::new(number, progress))
        });
        at_once(())
    }

    fn waits_for<'a>(&'a self, id: &'a AttemptId, left: &'a [Straggler]) -> Answer<'a, ()> {
        self.tell(id, |it| it.stragglers = Some(left.to_vec()));
        at_once(())
    }

    fn store_logs(&self, logs: &[(AttemptId, LogUpdate)]) -> Result<(), Unanswered> {
        for (id, update) in logs {
            if let Some((outbox, number)) = self.outbox(id) {
                outbox.log(number, update);
            }
        }
        Ok(())
    }

    /// No log is ever refused here.
    fn hold_logs(&self, _: &[(AttemptId, LogUpdate)]) {}

    /// Its log is in the spool a moment later, and a result must not be delivered without that.
    fn hold_result(&self, _: &AttemptId, _: &Ending) {}

    fn finish<'a>(&'a self, id: &'a AttemptId, ending: &'a Ending) -> Answer<'a, ()> {
        if let Some((outbox, number)) = self.outbox(id) {
            let mut ending = ending.clone();
            let has_lapsed = |it: &Running| it.permit.as_ref().is_some_and(|it| !it.run.holds());
            if ending.outcome == Outcome::Lost && self.with(id, has_lapsed) == Some(true) {
                ending.error = Some("its worker was out of contact for too long".into());
            }
            record(id, &ending);
            outbox.end(number, ending);
            self.running.send_modify(|it| _ = it.remove(id));
        }
        at_once(())
    }

    fn files<'a>(&'a self, id: &'a WatchId, wanted: &'a Wanted) -> Answer<'a, Vec<KnownFile>> {
        Box::pin(async { Ok(self.known_files(id, wanted).await.unwrap_or_default()) })
    }

    fn found<'a>(
        &'a self,
        id: &'a WatchId,
        _: u64,
        finding: &'a Finding,
    ) -> Answer<'a, Option<usize>> {
        Box::pin(async { Ok(self.tell_finding(id, finding).await) })
    }
}
