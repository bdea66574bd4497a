//! The thread that drives a scheduler from a real clock.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use tocsin_actions::{Executor, Stop};
use tocsin_engine::{ON_TIME, Outcome, later};
use tokio::sync::{Notify, watch};

use crate::attempts::Attempts;
use crate::handle::{Message, Request};
use crate::logs::Logs;
use crate::watchers::Watchers;
use crate::{Clock, Handle, Health, Metrics, Pass, Report, Scheduler};

/// Timers count neither a suspend nor a clock step, so the wall clock is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// A flood of messages must not keep a pass from being committed.
const MESSAGES_A_PASS: usize = 1024;

const JOBS_WARNED_OF: usize = 100;

/// Drives a [`Scheduler`] from a clock, on a thread of its own, and carries out its attempts.
///
/// Whatever arrives while one pass is being committed goes into the next, so a busy server syncs
/// once for many changes.
pub struct Runtime {
    scheduler: Scheduler,
    attempts: Attempts,
    watchers: Watchers,
    alert_bell: Arc<Notify>,
    clock: Arc<dyn Clock>,
    messages: mpsc::Receiver<Message>,
    health: watch::Sender<Health>,
    observe: Box<dyn FnMut(Report) + Send>,
    wake_at: Option<Timestamp>,
}

impl Runtime {
    /// Starts scheduling. Call it inside a Tokio runtime, which carries the attempts.
    ///
    /// `first` is a pass that was made before, such as the one that loaded the jobs. `observe` gets
    /// each report on the scheduling thread, and must not block.
    pub fn start(
        scheduler: Scheduler,
        first: Report,
        executor: Executor,
        clock: Arc<dyn Clock>,
        observe: impl FnMut(Report) + Send + 'static,
    ) -> io::Result<Handle> {
        let (sender, messages) = mpsc::channel();
        let (health, health_receiver) = watch::channel(Health::Working);
        let store = scheduler.store().clone();
        let handle = Handle {
            messages: sender.clone(),
            health: health_receiver,
            store,
            metrics: Arc::new(Metrics::new()),
            alert_bell: Arc::default(),
            clock: clock.clone(),
        };
        let attempts = Attempts {
            logs: Logs::start(executor.output, scheduler.store())?,
            executor: Arc::new(executor),
            tokio: tokio::runtime::Handle::current(),
            clock: clock.clone(),
            messages: sender,
            metrics: handle.metrics.clone(),
            stoppers: HashMap::new(),
        };
        let observe = Box::new(observe);
        let mut runtime = Self {
            scheduler,
            attempts,
            alert_bell: handle.alert_bell.clone(),
            watchers: Watchers::start(handle.clone()).map_err(io::Error::other)?,
            clock,
            messages,
            health,
            observe,
            wake_at: None,
        };
        std::thread::Builder::new()
            .name("scheduler".into())
            .spawn(move || {
                runtime.act_on(first);
                runtime.run();
            })?;
        Ok(handle)
    }

    fn run(mut self) {
        let mut last_seen = Timestamp::MAX;
        while !(self.scheduler.is_draining() && self.scheduler.running() == 0) {
            let first = self.messages.recv_timeout(self.sleep()).ok();
            let messages: Vec<Message> = first
                .into_iter()
                .chain(self.messages.try_iter().take(MESSAGES_A_PASS))
                .collect();
            let now = self.clock.now();
            if std::mem::replace(&mut last_seen, now) > later(now, ON_TIME) {
                self.warn_of_jobs_ahead(now);
            }
            let failing = matches!(*self.health.borrow(), Health::Failing(_));
            if failing || !messages.is_empty() || self.wake_at.is_some_and(|at| at <= now) {
                let requests = messages
                    .into_iter()
                    .filter_map(|message| self.receive(message))
                    .collect();
                self.pass(now, requests);
            }
        }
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
        let left = |at| Duration::try_from(self.clock.now().duration_until(at)).unwrap_or_default();
        self.wake_at.map_or(LONGEST_SLEEP, left).min(LONGEST_SLEEP)
    }

    fn receive(&mut self, message: Message) -> Option<Box<dyn Request>> {
        match message {
            Message::Request(request) => return Some(request),
            Message::Ended(id, ending) => {
                self.attempts.forget(&id);
                self.scheduler.attempt_ended(id, ending);
            }
            Message::Drain => self.scheduler.drain(),
            Message::StopAll(stop) => {
                self.scheduler.drain();
                self.attempts.stop_all(stop);
            }
        }
        None
    }

    fn pass(&mut self, now: Timestamp, mut requests: Vec<Box<dyn Request>>) {
        let result = if requests.is_empty() {
            self.scheduler.tick(now)
        } else {
            let apply =
                |pass: &mut Pass<'_, '_>| requests.iter_mut().try_for_each(|it| it.apply(pass));
            self.scheduler.pass(now, apply).map(|((), report)| report)
        };
        let commit = result.map(|report| self.act_on(report));
        let health = match &commit {
            Ok(()) if self.scheduler.is_draining() => Health::Draining,
            Ok(()) => Health::Working,
            Err(error) => {
                self.wake_at = None;
                self.attempts.metrics.pass_failed();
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
        requests
            .into_iter()
            .for_each(|request| request.answer(commit.as_ref().copied()));
    }

    fn act_on(&mut self, report: Report) {
        self.wake_at = report.wake_at;
        self.attempts.metrics.count(&report.notices);
        report
            .launches
            .iter()
            .for_each(|launch| self.attempts.start(launch.clone()));
        report
            .stops
            .iter()
            .for_each(|id| self.attempts.stop(id, Stop::Gently(Outcome::Cancelled)));
        if self.scheduler.is_draining() {
            self.watchers.stop();
        } else {
            self.watchers.follow(&report);
        }
        if report.has_alerts {
            self.alert_bell.notify_one();
        }
        (self.observe)(report);
    }
}
