//! A source behind a bad network: all goes through JSON, and a seed loses and repeats some of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tocsin_engine::{AttemptId, Ending, Straggler};
use tocsin_worker::source::{Allowance, Answer, Inputs, LogUpdate, Order, Unanswered};
use tocsin_worker::watch::{Finding, KnownFile, Wanted, WatchId};
use tocsin_worker::{RunPermit, Source};

pub(crate) struct Wire {
    source: Arc<dyn Source>,
    rng: Mutex<fastrand::Rng>,
    /// Given to every attempt, in place of its own.
    permit: Option<RunPermit>,
    /// What has passed before, and may come again late.
    orders: Mutex<Vec<(u64, Order)>>,
    logs: Mutex<Vec<Vec<(AttemptId, LogUpdate)>>>,
    findings: Mutex<Vec<(WatchId, u64, Finding)>>,
    checkpoints: Mutex<Vec<(AttemptId, u64, Value)>>,
    pub(crate) renewals: AtomicUsize,
}

fn json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_slice(&serde_json::to_vec(value).expect("it is written")).expect("it is read")
}

impl Wire {
    pub(crate) fn new(source: Arc<dyn Source>, seed: u64, permit: Option<RunPermit>) -> Self {
        Self {
            source,
            rng: fastrand::Rng::with_seed(seed).into(),
            permit,
            orders: Mutex::default(),
            logs: Mutex::default(),
            findings: Mutex::default(),
            checkpoints: Mutex::default(),
            renewals: AtomicUsize::new(0),
        }
    }

    fn happens(&self) -> bool {
        self.rng.lock().u8(..4) == 0
    }

    fn passes(&self) -> Result<(), Unanswered> {
        match self.happens() {
            true => Err(Unanswered("it was lost".into())),
            false => Ok(()),
        }
    }

    /// One of the calls so far, which `call` joins.
    fn earlier<T: Clone>(&self, calls: &Mutex<Vec<T>>, call: T) -> T {
        let mut calls = calls.lock();
        calls.push(call);
        calls[self.rng.lock().usize(..calls.len())].clone()
    }

    async fn carry<'a, T: Serialize + DeserializeOwned>(
        &self,
        call: impl Fn() -> Answer<'a, T>,
    ) -> Result<T, Unanswered> {
        self.passes()?;
        if self.happens() {
            drop(call().await);
        }
        let answer = json(&call().await);
        self.passes().and(answer)
    }
}

impl Source for Wire {
    fn now(&self) -> Timestamp {
        json(&self.source.now())
    }

    fn orders(&self, received: u64) -> Answer<'_, Vec<(u64, Order)>> {
        Box::pin(async move {
            if self.happens() {
                return Ok(self.orders.lock().clone());
            }
            let mut orders = self.carry(|| self.source.orders(received)).await?;
            for (_, order) in &mut orders {
                if let Order::Start { permit, .. } = order {
                    permit.clone_from(&self.permit);
                }
            }
            self.orders.lock().clone_from(&orders);
            Ok(orders)
        })
    }

    fn renew<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Allowance> {
        Box::pin(async {
            let id = json(id);
            let allowance = self.carry(|| self.source.renew(&id)).await?;
            self.renewals.fetch_add(1, Ordering::Relaxed);
            Ok(allowance)
        })
    }

    fn began(&self, id: &AttemptId, at: Timestamp) {
        while self.passes().is_ok() {
            self.source.began(&json(id), json(&at));
        }
    }

    fn inputs<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Inputs> {
        let id = json(id);
        Box::pin(async move { self.carry(|| self.source.inputs(&id)).await })
    }

    fn checkpoint<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Result<Option<Value>, String>> {
        let id = json(id);
        Box::pin(async move { self.carry(|| self.source.checkpoint(&id)).await })
    }

    fn save_checkpoint<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        value: &'a Value,
    ) -> Answer<'a, bool> {
        let (id, value) = (json(id), json(value));
        Box::pin(async move {
            let answer = self
                .carry(|| self.source.save_checkpoint(&id, number, &value))
                .await;
            let (id, number, value) = self.earlier(&self.checkpoints, (id, number, value));
            self.source.save_checkpoint(&id, number, &value).await?;
            answer
        })
    }

    fn progress<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        progress: &'a tocsin_engine::AttemptProgress,
    ) -> Answer<'a, ()> {
        let (id, progress) = (json(id), json(progress));
        Box::pin(async move { (self.carry(|| self.source.progress(&id, number, &progress))).await })
    }

    fn waits_for<'a>(&'a self, id: &'a AttemptId, left: &'a [Straggler]) -> Answer<'a, ()> {
        let (id, left) = (json(id), json(&left.to_vec()));
        Box::pin(async move { self.carry(|| self.source.waits_for(&id, &left)).await })
    }

    fn store_logs(&self, logs: &[(AttemptId, LogUpdate)]) -> Result<(), Unanswered> {
        self.passes()?;
        let logs = json(&logs.to_vec());
        let answer = json(&self.source.store_logs(&logs));
        self.source.store_logs(&self.earlier(&self.logs, logs))?;
        self.passes().and(answer)
    }

    fn hold_logs(&self, logs: &[(AttemptId, LogUpdate)]) {
        while self.passes().is_ok() {
            self.source.hold_logs(&json(&logs.to_vec()));
        }
    }

    fn hold_result(&self, id: &AttemptId, ending: &Ending) {
        while self.passes().is_ok() {
            self.source.hold_result(&json(id), &json(ending));
        }
    }

    fn finish<'a>(&'a self, id: &'a AttemptId, ending: &'a Ending) -> Answer<'a, ()> {
        let (id, ending) = (json(id), json(ending));
        Box::pin(async move { self.carry(|| self.source.finish(&id, &ending)).await })
    }

    fn files<'a>(&'a self, id: &'a WatchId, wanted: &'a Wanted) -> Answer<'a, Vec<KnownFile>> {
        let (id, wanted) = (json(id), json(wanted));
        Box::pin(async move { self.carry(|| self.source.files(&id, &wanted)).await })
    }

    fn found<'a>(
        &'a self,
        id: &'a WatchId,
        number: u64,
        finding: &'a Finding,
    ) -> Answer<'a, Option<usize>> {
        let (id, finding) = (json(id), json(finding));
        Box::pin(async move {
            let answer = self
                .carry(|| self.source.found(&id, number, &finding))
                .await;
            let (id, number, finding) = self.earlier(&self.findings, (id, number, finding));
            self.source.found(&id, number, &finding).await?;
            answer
        })
    }
}
