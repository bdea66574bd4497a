//! A runtime and its service on Tokio's paused clock, and workers that speak to it in JSON.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tocsin_api::workers::{Leave, WorkerId};
use tocsin_engine::{AttemptId, Outcome, Run};
use tocsin_runtime::service::change::{self, Request};
use tocsin_runtime::service::define::{Edit, Expect};
use tocsin_runtime::service::{Caller, Config, ErrorKind, Result, Service, ServiceError};
use tocsin_runtime::{Clock, Handle, Runtime, Scheduler, Settings};
use tocsin_store::Store;
use tocsin_testing::Database;
use tocsin_worker::{Output, Worker};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::world::{at, name, span};

pub(super) struct VirtualClock {
    since: Instant,
    /// By how many seconds it has been set.
    pub(super) offset: AtomicI64,
}

impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        let offset = SignedDuration::from_secs(self.offset.load(Ordering::Relaxed));
        at("10:00") + self.since.elapsed() + offset
    }

    fn is_virtual(&self) -> bool {
        true
    }
}

pub(super) struct Site {
    pub(super) service: Arc<Service>,
    pub(super) handle: Handle,
    pub(super) clock: Arc<VirtualClock>,
    database: Option<Database>,
}

pub(super) fn typed<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("JSON of the right type")
}

pub(super) fn kind<T>(answer: Result<T>) -> Option<ErrorKind> {
    match answer {
        Err(ServiceError::Refused(kind, _)) => Some(kind),
        _ => None,
    }
}

pub(super) async fn wait(length: &str) {
    tokio::time::sleep(span(length)).await;
}

/// One key of each of a list's items.
pub(super) fn each(list: &Value, pointer: &str) -> Value {
    let items = list.as_array().expect("a list").iter();
    items.map(|it| json!(it.pointer(pointer))).collect()
}

impl Site {
    pub(super) fn start(database: Option<Database>) -> Self {
        let store = match &database {
            Some(database) => Store::postgres(database.url().parse().expect("an address")),
            None => Store::in_memory(),
        };
        let clock = Arc::new(VirtualClock {
            since: Instant::now(),
            offset: AtomicI64::new(0),
        });
        Self::on(store.expect("a store"), clock, database)
    }

    fn on(store: Store, clock: Arc<VirtualClock>, database: Option<Database>) -> Self {
        let mut settings = Settings::new("here", 7);
        settings.lease = span("10m");
        let mut scheduler = Scheduler::join(store, &settings, clock.now()).expect("it joins");
        let first = scheduler.tick(clock.now()).expect("a pass");
        let worker = Worker::new(Output::StoredAtOnce);
        let handle =
            Runtime::start(scheduler, first, worker, clock.clone(), drop).expect("it starts");
        let config = Config {
            host_zone: TimeZone::UTC,
            base_dir: "/".into(),
            admin_token: None,
        };
        Self {
            service: Service::new(handle.clone(), config),
            handle,
            clock,
            database,
        }
    }

    /// Stops the server, lets `meanwhile` do something to its store, and starts another after `outage`.
    pub(super) async fn restart(self, outage: &str, meanwhile: impl FnOnce(&Store)) -> Self {
        self.handle.drain();
        self.handle.stopped().await;
        let store = self.handle.store().clone();
        meanwhile(&store);
        wait(outage).await;
        Self::on(store, self.clock, self.database)
    }

    pub(super) async fn apply<R: Request>(&self, change: R) -> R::Answer {
        let answer = self.service.apply(&Caller::program(), change).await;
        answer.expect("the change is made")
    }

    pub(super) async fn define(&self, job: &str, spec: Value) {
        self.apply(change::Define(
            name(job),
            Edit::Replace,
            typed(spec),
            Expect::Nothing,
        ))
        .await;
    }

    pub(super) async fn trigger(&self, job: &str) {
        self.apply(change::Trigger(name(job), typed(json!({})), None))
            .await;
    }

    /// Defines a job with the handler `work` and these keys, and triggers it.
    pub(super) async fn start_job(&self, job: &str, mut spec: Value) {
        spec["handler"] = "work".into();
        self.define(job, spec).await;
        self.trigger(job).await;
    }

    pub(super) fn run(&self, id: &str) -> Run {
        let id = id.parse().expect("a run's id");
        let run = self.handle.store().read(|db| db.run(&id));
        run.expect("the store is read").expect("a run")
    }

    pub(super) async fn output(&self, id: &str) -> Value {
        let view = self.service.view(&Caller::program()).expect("a view");
        let output = view.output(id.parse().expect("a run's id")).await;
        output.expect("an output")
    }

    pub(super) fn outcomes(&self, id: &str) -> Vec<Option<Outcome>> {
        self.run(id).attempts.iter().map(|it| it.outcome).collect()
    }

    /// Each stretch that is kept of a first attempt's log, with its offset.
    pub(super) fn log(&self, id: &str) -> Vec<(u64, String)> {
        let id = AttemptId {
            run: id.parse().expect("a run's id"),
            number: 1,
        };
        let mut stretches: Vec<(u64, String)> = Vec::new();
        for chunk in self
            .handle
            .store()
            .read(|db| db.log(&id, 0))
            .expect("a log")
        {
            let text = String::from_utf8_lossy(&chunk.bytes);
            match stretches.last_mut() {
                Some((at, last)) if *at + last.len() as u64 == chunk.offset => *last += &text,
                _ => stretches.push((chunk.offset, text.into())),
            }
        }
        stretches
    }

    /// A worker with the handler `work`, and a token of its own.
    pub(super) async fn worker(&self, max_running: u32) -> Remote {
        let registration = json!({"max_running": max_running, "handlers": ["work"]});
        self.worker_with(json!({"handlers": ["*"]}), registration)
            .await
    }

    pub(super) async fn worker_with(&self, mut token: Value, mut registration: Value) -> Remote {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let id = format!("worker-{:016}", COUNT.fetch_add(1, Ordering::Relaxed));
        (token["name"], token["role"]) = (id.clone().into(), "worker".into());
        let secret = self.apply(change::CreateToken(typed(token))).await.token;
        registration["name"] = "there".into();
        let worker = Remote {
            service: self.service.clone(),
            caller: self
                .service
                .caller_of_token(&secret)
                .await
                .expect("a caller"),
            id: id.parse().expect("an id"),
            registration,
        };
        worker.register().await.expect("it registers");
        worker
    }
}

#[derive(Clone)]
pub(super) struct Remote {
    pub(super) service: Arc<Service>,
    pub(super) caller: Caller,
    pub(super) id: WorkerId,
    pub(super) registration: Value,
}

impl Remote {
    async fn apply<R: Request<Answer: serde::Serialize>>(&self, change: R) -> Result<Value> {
        Ok(json!(self.service.apply(&self.caller, change).await?))
    }

    pub(super) async fn register(&self) -> Result<Value> {
        let registration = typed(self.registration.clone());
        self.apply(change::RegisterWorker(self.id.clone(), registration))
            .await
    }

    pub(super) async fn try_poll(&self, poll: Value) -> Result<Value> {
        self.apply(change::PollWork(self.id.clone(), typed(poll)))
            .await
    }

    /// A poll that does not wait.
    pub(super) async fn poll(&self, received: u64) -> Value {
        let answer = self.try_poll(json!({"received": received})).await;
        answer.expect("an answer")
    }

    /// The ids of the runs that such a poll is given.
    pub(super) async fn take(&self, received: u64) -> Value {
        each(&self.poll(received).await["start"], "/run/id")
    }

    /// A poll that is waiting when this returns.
    pub(super) async fn waiting(&self, received: u64) -> JoinHandle<Result<Value>> {
        let worker = self.clone();
        let poll = json!({"received": received, "wait": 30});
        let waiting = tokio::spawn(async move { worker.try_poll(poll).await });
        tokio::time::sleep(Duration::from_millis(1)).await;
        assert!(!waiting.is_finished());
        waiting
    }

    /// Returns the code of each item that is refused.
    pub(super) async fn try_report(&self, items: Value) -> Result<Value> {
        let report = change::ReportWork(self.id.clone(), typed(json!({"attempts": items})));
        Ok(each(&self.apply(report).await?["refused"], "/code"))
    }

    pub(super) async fn report(&self, item: Value) {
        let refused = self.try_report(json!([item])).await;
        assert_eq!(refused.expect("an answer"), json!([]));
    }

    pub(super) async fn end(&self, number: u64, outcome: &str) {
        self.report(json!({"number": number, "result": {"outcome": outcome}}))
            .await;
    }

    pub(super) async fn leave(&self, received: Option<u64>) {
        let leave = change::RemoveWorker(self.id.clone(), Leave { received });
        self.apply(leave).await.expect("it leaves");
    }
}

/// What a waiting poll is answered.
pub(super) async fn answer(poll: JoinHandle<Result<Value>>) -> Value {
    poll.await.expect("no panic").expect("an answer")
}
