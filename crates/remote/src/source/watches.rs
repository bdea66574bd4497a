//! The folders that a worker watches: a loop that holds the watches, and their watchers' calls.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tocsin_api::workers::{
    FilesQuery, FindingTaken, HeldWatch, KnownFiles, MOST_FILES, Sizes, WatchFinding, WatchKey,
    WatchRenewal, Watches,
};
use tocsin_engine::{JobName, OsText, Watch, later};
use tocsin_worker::source::Order;
use tocsin_worker::watch::{Duty, Finding, KnownFile, Wanted, WatchId};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{HttpSource, Phase};
use crate::servers::{Backoff, Call, Kind};

/// The pause between renewals while a polling job is due, since only a renewal brings its request.
const EAGER_PAUSE: Duration = Duration::from_millis(100);

/// Short, since a hold runs out while a silent server is waited for.
const RENEWAL_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Watching {
    state: Mutex<State>,
    /// Rung when a server says that there may be something to watch.
    pub(crate) bell: Notify,
}

#[derive(Default)]
struct State {
    /// The id under which the watches are held.
    worker: String,
    held: HashMap<JobName, Held>,
    /// The last number that was given to a watcher or a finding.
    count: u64,
}

struct Held {
    term: i64,
    version: i64,
    /// Unset while nothing is watched.
    duty: Option<Arc<Duty>>,
    /// The last poll for files that was passed on.
    asked_at: Option<Timestamp>,
}

/// Ends every watch when it is dropped.
struct EndsAll<'a>(&'a HttpSource);

impl Drop for EndsAll<'_> {
    fn drop(&mut self) {
        self.0.adopt(Vec::new());
    }
}

impl HttpSource {
    /// Watches what the servers give to `worker`, until it drains or this is dropped.
    pub(crate) async fn keep_watches(&self, worker: &str) -> Infallible {
        self.watching.state.lock().worker = worker.into();
        let all = EndsAll(self);
        tokio::select! {
            never = self.renew_watches(worker) => match never {},
            () = self.reaches(Phase::Draining) => drop(all),
        }
        std::future::pending().await
    }

    async fn renew_watches(&self, worker: &str) -> Infallible {
        let mut backoff = Backoff::default();
        self.watching.bell.notified().await;
        loop {
            let known = {
                let state = self.watching.state.lock();
                let versions = state.held.iter().map(|(job, it)| (job.clone(), it.version));
                versions.collect()
            };
            let call = Call::new(Method::POST, worker, &["watches"]).body(&WatchRenewal { known });
            let call = call.patience(RENEWAL_PATIENCE);
            // The poll tells of any trouble, and acts on it.
            let Ok(reply) = self.servers.ask::<Watches>(&call).await else {
                backoff.pause(RENEWAL_PATIENCE).await;
                continue;
            };
            backoff = Backoff::default();
            self.adopt(reply.body.watches);
            match reply.body.again {
                Some(pause) if self.polls_within(pause.0) => sleep(EAGER_PAUSE).await,
                Some(pause) => {
                    _ = timeout(pause.0.max(EAGER_PAUSE), self.watching.bell.notified()).await
                }
                None => self.watching.bell.notified().await,
            }
        }
    }

    fn polls_within(&self, time: Duration) -> bool {
        let (soon, state) = (later(self.clock.now(), time), self.watching.state.lock());
        let mut polls = (state.held.values()).filter_map(|it| it.duty.as_ref()?.next_poll);
        polls.any(|at| at <= soon)
    }

    /// Makes the watchers those of `watches`.
    fn adopt(&self, watches: Vec<HeldWatch>) {
        let state = &mut *self.watching.state.lock();
        let mut before = std::mem::take(&mut state.held);
        for told in watches.into_iter().filter(|it| self.allows(&it.job)) {
            let held = match before.remove(&told.job) {
                Some(old) if (old.term, old.version) == (told.term, told.version) => old,
                // It came without its duty. The next renewal does not name it, and so brings that.
                Some(old) if old.version == told.version => {
                    before.insert(told.job, old);
                    continue;
                }
                old => self.follow(old, &told, &mut state.count),
            };
            state.held.insert(told.job, held);
        }
        for job in before.into_keys() {
            tracing::info!(%job, "this worker no longer watches the job's files");
            self.orders.give(Order::Unwatch(job));
        }
    }

    /// Gives the orders that lead from `old` to what the server has `told`.
    fn follow(&self, old: Option<Held>, told: &HeldWatch, count: &mut u64) -> Held {
        let mut held = Held {
            term: told.term,
            version: told.version,
            duty: None,
            asked_at: None,
        };
        let job = &told.job;
        let Some(mut duty) = told.duty.as_ref().and_then(|it| read_duty(job, it)) else {
            self.orders.give(Order::Unwatch(job.clone()));
            return held;
        };
        duty.watch.base = self.cwd.as_path().into();
        let old = old.filter(|it| it.term == told.term);
        let old = old.and_then(|it| Some((it.duty?, it.asked_at)));
        let number = match old.filter(|it| (&it.0.watch, it.0.polls) == (&duty.watch, duty.polls)) {
            Some((old, asked_at)) => {
                held.asked_at = asked_at;
                old.id.number
            }
            None => {
                tracing::info!(%job, "this worker watches the job's files");
                *count += 1;
                *count
            }
        };
        let job = job.clone();
        duty.id = WatchId { job, number };
        (self.orders).give(Order::Watch(held.duty.insert(duty.into()).clone()));
        if told.polled_at.is_some() && told.polled_at != held.asked_at {
            held.asked_at = told.polled_at;
            self.orders.give(Order::Poll(told.job.clone()));
        }
        held
    }

    /// `None` once that watch has ended.
    fn terms_of(&self, id: &WatchId) -> Option<(WatchKey, Watch)> {
        let state = self.watching.state.lock();
        let held = state.held.get(&id.job)?;
        let duty = held.duty.as_ref().filter(|it| it.id == *id)?;
        let key = WatchKey {
            job: id.job.clone(),
            term: held.term,
            glob: duty.watch.glob.clone(),
        };
        Some((key, duty.watch.clone()))
    }

    /// Asks until a server answers. `None` if it refuses, and the watch then begins afresh if it is still held.
    async fn ask_about<T: DeserializeOwned>(
        &self,
        id: &WatchId,
        route: &str,
        body: &impl Serialize,
    ) -> Option<T> {
        let worker = self.watching.state.lock().worker.clone();
        let call = Call::new(Method::POST, &worker, &[route]).body(body);
        let mut backoff = Backoff::default();
        let refusal = loop {
            match self.servers.ask(&call).await {
                Ok(reply) => return Some(reply.body),
                Err(failure) if failure.kind > Kind::Unanswered => break failure,
                Err(_) => backoff.pause(Duration::MAX).await,
            }
        };
        self.terms_of(id)?;
        tracing::warn!(job = %id.job, "a watch ends: {refusal}");
        self.watching.state.lock().held.remove(&id.job);
        self.orders.give(Order::Unwatch(id.job.clone()));
        None
    }

    /// Does the work of [`Source::files`](tocsin_worker::Source::files), a page at a time.
    pub(super) async fn known_files(
        &self,
        id: &WatchId,
        wanted: &Wanted,
    ) -> Option<Vec<KnownFile>> {
        let ((key, watch), mut files) = (self.terms_of(id)?, Vec::new());
        let mut query = FilesQuery {
            watch: key,
            wanted: json!(wanted),
            cursor: None,
        };
        loop {
            let page: KnownFiles = self.ask_about(id, "files", &query).await?;
            for file in page.files {
                // A file that seems new is only announced again, and the server knows better.
                files.extend(KnownFile::deserialize(file).map(|file| KnownFile {
                    path: watch.at_base(&file.path),
                    ..file
                }));
            }
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                return Some(files);
            }
        }
    }

    /// Does the work of [`Source::found`](tocsin_worker::Source::found). It returns only with an answer.
    pub(super) async fn tell_finding(&self, id: &WatchId, finding: &Finding) -> Option<usize> {
        let (key, watch) = self.terms_of(id)?;
        let portable = |path: &OsText| watch.below_base(path).unwrap_or_else(|| path.clone());
        let mut taken = 0;
        for part in (finding.with_paths(portable)).split(MOST_FILES, Sizes::LIMITS.report / 2) {
            let number = {
                let mut state = self.watching.state.lock();
                state.count += 1;
                state.count
            };
            let told = WatchFinding {
                watch: key.clone(),
                number,
                finding: json!(part),
            };
            taken += (self.ask_about::<FindingTaken>(id, "found", &told).await?).taken;
        }
        Some(taken)
    }
}

fn read_duty(job: &JobName, json: &Value) -> Option<Duty> {
    let duty = Duty::deserialize(json).or_else(|_| {
        // A later release may know other schedules. Without its schedule, a poll only waits longer.
        let mut json = json.clone();
        (json.as_object_mut()).map(|it| it.remove("schedule"));
        Duty::deserialize(json)
    });
    let tell = |error: &_| tracing::error!(%job, "cannot read what to watch: {error}");
    duty.inspect_err(tell).ok()
}
