//! The thread that drives a scheduler from a real clock.

use std::io;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tocsin_engine::{ON_TIME, Outcome, later};
use tocsin_store::Outdated;
use tocsin_worker::source::Order;
use tocsin_worker::{Source, Stop, Worker};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

use crate::alarm::{self, Alarm};
use crate::handle::Message;
use crate::requests::Requests;
use crate::source::LocalSource;
use crate::spool::Cell;
use crate::watchers::Watchers;
use crate::workers::Steadiness;
use crate::{Clock, Handle, Health, Metrics, Report, Scheduler, Unstored};

/// Timers count neither a suspend nor a clock step, so the wall clock is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// On PostgreSQL a failure is often one broken connection. Each further one doubles the pause.
const FIRST_RETRY: Duration = Duration::from_millis(25);

/// A flood of messages must not keep a pass from being committed.
const MESSAGES_A_PASS: usize = 1024;

/// While a job has this many more attempts running, the end of one waits this long for others.
/// They then share a pass and its sync.
const MANY_ATTEMPTS: usize = 8;
const ENDINGS_GATHERED: Duration = Duration::from_millis(25);

/// The results of quick attempts race their worker's next poll, and wait this long if they win.
/// One pass then stores them and fills their slots.
const POLL_AWAITED: Duration = Duration::from_millis(2);

/// Fewer steps than this leave too little memory behind to be worth giving back.
const STEPS_OF_A_BURST: usize = 1000;

const JOBS_WARNED_OF: usize = 100;

/// Drives a [`Scheduler`] from a clock, on a thread of its own, and gives its attempts to a worker.
///
/// Whatever arrives while one pass is being committed goes into the next, so a busy server syncs
/// once for many changes.
pub struct Runtime {
    scheduler: Scheduler,
    source: Arc<LocalSource>,
    /// The cells of the results that the next pass stores.
    reported: Vec<Arc<Cell>>,
    watchers: Watchers,
    alert_bell: Arc<Notify>,
    edit_bell: Arc<Notify>,
    clock: Arc<dyn Clock>,
    messages: mpsc::Receiver<Message>,
    requests: Requests,
    outdated: watch::Sender<Option<Outdated>>,
    unstored: Arc<OnceLock<Unstored>>,
    health: watch::Sender<Health>,
    observe: Box<dyn FnMut(Report) + Send>,
    alarm: Alarm,
    /// How many steps jobs have taken since memory was last given back.
    steps_since_rest: usize,
    /// How long to sleep, if the last pass failed.
    retry_after: Option<Duration>,
    /// It has been told not to wait for anything.
    is_hurried: bool,
    /// No attempt will be reported any more.
    is_abandoned: bool,
}

/// Tells the scheduling thread if it is dropped while it still has its sender.
struct WorkerGuard(Option<mpsc::Sender<Message>>);

impl WorkerGuard {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for WorkerGuard {
    fn drop(&mut self) {
        if let Some(messages) = &self.0 {
            // A runtime that has ended needs no telling.
            let _ = messages.send(Message::Abandon);
        }
    }
}

impl Runtime {
    /// Starts scheduling. Call it inside a Tokio runtime, which carries the attempts.
    ///
    /// `first` is a pass that was made before, such as the one that loaded the jobs. `observe` gets
    /// each report on the scheduling thread, and must not block.
    pub fn start(
        scheduler: Scheduler,
        first: Report,
        worker: Worker,
        clock: Arc<dyn Clock>,
        observe: impl FnMut(Report) + Send + 'static,
    ) -> io::Result<Handle> {
        Self::start_with(scheduler, first, |it| worker.start(it), clock, observe)
    }

    /// Like [`start`](Self::start), but `work` gets the source and starts whatever works for it.
    pub fn start_with(
        scheduler: Scheduler,
        first: Report,
        work: impl FnOnce(Arc<dyn Source>) -> io::Result<JoinHandle<()>>,
        clock: Arc<dyn Clock>,
        observe: impl FnMut(Report) + Send + 'static,
    ) -> io::Result<Handle> {
        let (sender, messages) = mpsc::channel();
        let (health, health_receiver) = watch::channel(Health::Working);
        let store = scheduler.store().clone();
        let (outdated, outdated_receiver) = watch::channel(None);
        let lease = scheduler.lease().cloned();
        if let Some(lease) = &lease {
            lease.wake(sender.clone());
        }
        let handle = Handle {
            outdated: outdated_receiver,
            lease: lease.clone(),
            unstored: Arc::default(),
            watch_news: watch::Sender::default(),
            messages: sender,
            message_bell: clock.is_virtual().then(Arc::default),
            health: health_receiver,
            store,
            metrics: Arc::new(Metrics::new(lease.as_ref().map(|it| it.metrics.clone()))),
            alert_bell: Arc::default(),
            edit_bell: Arc::default(),
            clock: clock.clone(),
        };
        let source = Arc::new(LocalSource::new(handle.clone(), scheduler.cells()));
        let observe = Box::new(observe);
        let watchers = Watchers::start(source.clone(), scheduler.node());
        let mut runtime = Self {
            scheduler,
            source: source.clone(),
            reported: Vec::new(),
            alert_bell: handle.alert_bell.clone(),
            edit_bell: handle.edit_bell.clone(),
            unstored: handle.unstored.clone(),
            watchers: watchers.map_err(io::Error::other)?,
            clock,
            messages,
            requests: Requests::default(),
            health,
            observe,
            outdated,
            alarm: Alarm::default(),
            steps_since_rest: 0,
            retry_after: None,
            is_hurried: false,
            is_abandoned: false,
        };
        let (worker, tokio) = (work(source)?, tokio::runtime::Handle::current());
        if let Some(bell) = handle.message_bell.clone() {
            tokio.spawn(async move {
                runtime.act_on(first);
                runtime.run_as_task(&bell).await;
                runtime.source.order(Order::Leave);
                let _ = worker.await;
            });
            return Ok(handle);
        }
        let mut guard = WorkerGuard(Some(handle.messages.clone()));
        let worker = tokio.spawn(async move {
            if worker.await.is_ok() {
                guard.disarm();
            }
        });
        std::thread::Builder::new()
            .name("scheduler".into())
            .spawn(move || {
                runtime.act_on(first);
                runtime.run();
                // Whoever waits for the end may then open the database again, so the worker lets go first.
                runtime.source.order(Order::Leave);
                let _ = tokio.block_on(worker);
            })?;
        Ok(handle)
    }

    fn run(&mut self) {
        let (mut last_seen, mut may_be_ahead) = (self.clock.now(), true);
        let mut steadiness = Steadiness::default();
        while !self.has_drained() {
            let messages = self.await_messages();
            let (now, fault) = steadiness.read(&*self.clock);
            if let Some(what) = fault {
                self.scheduler.workers.unsettle(what);
            }
            let has_stepped = last_seen.duration_until(now).unsigned_abs() > ON_TIME;
            if has_stepped {
                may_be_ahead |= now < last_seen;
            } else if may_be_ahead && !self.alarm.is_due(now) {
                // By now, each job that can come back with the clock has done so.
                may_be_ahead = false;
                self.warn_of_jobs_ahead(now);
            }
            if !has_stepped || self.scheduler.clock_stepped(last_seen, now).is_ok() {
                last_seen = now;
            }
            if has_stepped || !messages.is_empty() || self.needs_pass(now) {
                messages.into_iter().for_each(|it| self.receive(it));
                self.pass(now);
            } else if let Some(at) = self.alarm.warn(&*self.clock) {
                if self.scheduler.can_tick_ahead(at) {
                    self.pass(at);
                }
            } else if self.steps_since_rest >= STEPS_OF_A_BURST && self.sleep() == LONGEST_SLEEP {
                self.rest();
            }
        }
        if let Some(unstored) = self.scheduler.finish() {
            self.unstored.get_or_init(|| unstored);
        }
    }

    /// The messages for the next pass. There are none if its time has come first.
    fn await_messages(&self) -> Vec<Message> {
        let mut messages = Vec::from_iter(self.messages.recv_timeout(self.sleep()).ok());
        let until = Instant::now() + self.sleep().min(ENDINGS_GATHERED);
        while let Some(Message::Ended(id, ..)) = messages.last()
            && self.scheduler.running_of(&id.run.job) >= messages.len() + MANY_ATTEMPTS
            && let Some(left) = until.checked_duration_since(Instant::now())
            && let Ok(next) = self.messages.recv_timeout(left)
        {
            messages.push(next);
        }
        messages.extend(self.messages.try_iter().take(MESSAGES_A_PASS));
        if let [Message::Worker(key, call)] = &messages[..]
            && self.scheduler.workers.lacks_poll_for(key, call)
        {
            let next = self.messages.recv_timeout(self.sleep().min(POLL_AWAITED));
            messages.extend(next);
        }
        messages
    }

    /// The loop for a virtual clock, which would not wait for a thread. It jumps only to deadlines.
    async fn run_as_task(&mut self, bell: &Notify) {
        while !self.has_drained() {
            let messages: Vec<Message> = self.messages.try_iter().collect();
            let now = self.clock.now();
            if !messages.is_empty() || self.needs_pass(now) {
                messages.into_iter().for_each(|it| self.receive(it));
                self.pass(now);
            }
            match self.quiet() {
                _ if self.has_drained() => {}
                Some(Duration::ZERO) => tokio::task::yield_now().await,
                Some(sleep) => _ = tokio::time::timeout(sleep, bell.notified()).await,
                None => bell.notified().await,
            }
        }
    }

    /// Gives back the memory that a burst of work has left.
    fn rest(&mut self) {
        self.steps_since_rest = 0;
        if let Err(error) = self.scheduler.store().release_memory() {
            tracing::warn!(%error, "cannot empty the database's cache");
        }
        tocsin_worker::release_memory();
    }

    fn has_drained(&self) -> bool {
        let waits_for_database = self.scheduler.owes_endings() && !self.is_hurried;
        self.is_abandoned
            || (self.scheduler.is_draining()
                && self.scheduler.running() == 0
                && (self.is_hurried || self.requests.is_empty())
                && !waits_for_database)
    }

    /// Called at the start, and whenever the clock is seen to go back.
    fn warn_of_jobs_ahead(&self, now: Timestamp) {
        let ahead = self
            .scheduler
            .store()
            .read(|db| db.jobs_ahead_of(later(now, ON_TIME), JOBS_WARNED_OF));
        for (job, until) in ahead.unwrap_or_default() {
            tracing::warn!(
                %job,
                %until,
                "the clock has been set back, and this job waits for it to catch up; if it is right now, run `tocsin reset {job}`"
            );
        }
    }

    fn sleep(&self) -> Duration {
        self.quiet().unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)
    }

    /// How long there is nothing to do.
    fn quiet(&self) -> Option<Duration> {
        let for_requests = self.has_requests().then_some(Duration::ZERO);
        (self.retry_after.or(for_requests)).or_else(|| self.alarm.quiet(&*self.clock))
    }

    fn needs_pass(&self, now: Timestamp) -> bool {
        self.retry_after.is_some() || self.has_requests() || self.alarm.is_due(now)
    }

    fn has_requests(&self) -> bool {
        !self.requests.is_empty() || self.scheduler.workers.has_calls()
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Request(request) => match self.scheduler.outdated() {
                Some(outdated) => request.answer(Err(&outdated.into())),
                None => self.requests.push(request),
            },
            Message::Worker(key, call) => self.scheduler.workers.push(key, call),
            Message::Wake => self.scheduler.workers.doubt_slots(),
            Message::Ended(id, ending, cell) => {
                self.reported.extend(cell);
                self.scheduler.attempt_ended(id, ending);
            }
            Message::Drain => self.scheduler.drain(),
            Message::Abandon => {
                self.scheduler.drain();
                self.is_abandoned = true;
                // A handler that blocks its thread may not have ended yet.
                let lease = self
                    .scheduler
                    .lease()
                    .filter(|_| self.scheduler.running() > 0);
                lease.inspect(|lease| lease.let_run_out());
            }
            Message::StopAll(stop) => {
                self.scheduler.drain();
                self.is_hurried = true;
                self.source.order(Order::StopAll(stop));
            }
        }
    }

    fn pass(&mut self, now: Timestamp) {
        let result = self.requests.pass(&mut self.scheduler, now);
        match result {
            Ok(_) => self.reported.drain(..).for_each(|cell| cell.clear()),
            Err(_) => self.source.cells.iter().for_each(|cells| cells.sync()),
        }
        alarm::wait_for(now, &*self.clock);
        let commit = result.map(|report| self.act_on(report));
        self.retry_after = commit.is_err().then(|| self.next_retry());
        if let Some(outdated) = self.scheduler.outdated() {
            self.outdated.send_replace(Some(outdated));
        }
        let health = match &commit {
            Ok(()) if self.scheduler.is_draining() => Health::Draining,
            Ok(()) => Health::Working,
            Err(error) => {
                self.source.handle.metrics.pass_failed();
                Health::Failing(error.to_string())
            }
        };
        let before = self.health.send_replace(health.clone());
        match (&before, &health) {
            (_, Health::Failing(error)) if before != health => {
                tracing::error!("{error}; nothing starts until it works again");
            }
            (Health::Failing(_), Health::Working) => tracing::info!("the database works again"),
            _ => {}
        }
        self.requests.answer(commit.as_ref().copied());
    }

    fn next_retry(&self) -> Duration {
        match self.retry_after {
            Some(last) => (last * 2).min(LONGEST_SLEEP),
            None if self.scheduler.lease().is_some() => FIRST_RETRY,
            None => LONGEST_SLEEP,
        }
    }

    fn act_on(&mut self, report: Report) {
        self.alarm = Alarm::set(report.wake_at);
        // A jobs file's new jobs are not in the report.
        self.steps_since_rest +=
            report.jobs.len() + usize::from(report.has_edits) * STEPS_OF_A_BURST;
        let metrics = &self.source.handle.metrics;
        metrics.count(&report.notices);
        (report.given_to_workers.iter())
            .for_each(|&due_at| metrics.attempt_started(due_at, report.at));
        (report.ended_on_workers.iter()).for_each(|&(from, to)| metrics.attempt_ended(from, to));

        for assignment in &report.assignments {
            self.source.assign(
                Arc::new(assignment.clone()),
                self.scheduler.run_permit(&assignment.id),
            );
        }
        for id in &report.stops {
            let stop = Stop::Gently(Outcome::Cancelled);
            self.source.order(Order::Stop(id.clone(), stop));
        }
        if self.scheduler.is_draining() {
            self.watchers.stop();
        } else {
            self.watchers.follow(&report, self.scheduler.node());
        }
        if report.has_alerts {
            self.alert_bell.notify_one();
        }
        if report.has_edits {
            self.edit_bell.notify_one();
        }
        (self.observe)(report);
    }
}
