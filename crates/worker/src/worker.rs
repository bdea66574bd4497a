//! Following a source's orders.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tocsin_engine::AttemptId;
use tokio::task::{JoinHandle, JoinSet};

use crate::condition::Conditions;
use crate::logs::Logs;
use crate::runner::AnyRunner;
use crate::source::{Order, answered};
use crate::stop::Stopper;
use crate::watch::Watchers;
use crate::{Output, Runner, Source, attempt};

/// Carries out a source's attempts, and watches its folders.
pub struct Worker {
    /// How long a command has between TERM and KILL.
    pub kill_after: Duration,
    output: Output,
    pub(crate) conditions: Conditions,
    pub(crate) runners: Vec<Box<dyn AnyRunner>>,
}

impl Worker {
    /// The default of `kill_after`.
    pub const KILL_AFTER: Duration = Duration::from_secs(10);

    /// A worker with this build's runners, but for that of commands, which changes the whole process.
    pub fn new(output: Output) -> Self {
        #[cfg(feature = "http")]
        let client = crate::http::Client::default();
        Self {
            kill_after: Self::KILL_AFTER,
            output,
            conditions: Conditions::default(),
            runners: vec![
                #[cfg(feature = "javascript")]
                Box::new(crate::script::Scripts(client.clone())),
                #[cfg(feature = "http")]
                Box::new(client),
            ],
        }
    }

    /// Adds a runner, which is asked before those that it has.
    pub fn with(mut self, runner: impl Runner) -> Self {
        self.runners.insert(0, Box::new(runner));
        self
    }

    /// Works for `source`, until that says to leave. Call it inside a Tokio runtime.
    pub fn start(self, source: Arc<dyn Source>) -> io::Result<JoinHandle<()>> {
        let logs = Logs::start(self.output, source.clone())?;
        Ok(tokio::spawn(Arc::new(self).follow(source, logs)))
    }

    async fn follow(self: Arc<Self>, source: Arc<dyn Source>, logs: Option<Logs>) {
        let mut watchers = Watchers::new(source.clone());
        let (mut attempts, mut received) = (JoinSet::new(), 0);
        let mut stoppers: HashMap<AttemptId, Stopper> = HashMap::new();
        'orders: loop {
            let orders = {
                let mut call = std::pin::pin!(answered(|| source.orders(received)));
                loop {
                    tokio::select! {
                        orders = &mut call => break orders,
                        Some(Ok(id)) = attempts.join_next() => drop(stoppers.remove(&id)),
                    }
                }
            };
            for (number, order) in orders {
                if number <= received {
                    continue;
                }
                received = number;
                match order {
                    Order::Start {
                        assignment,
                        expires,
                        permit,
                    } => {
                        let (stopper, mut stop) = Stopper::new();
                        stoppers.insert(assignment.id.clone(), stopper);
                        let renews = expires && permit.is_none();
                        stop.permit = permit;
                        let log = logs.as_ref().map(|logs| logs.open(&assignment));
                        let (worker, source) = (self.clone(), source.clone());
                        attempts.spawn(attempt::run(worker, source, assignment, stop, renews, log));
                    }
                    Order::Stop(id, stop) => drop(stoppers.get(&id).inspect(|it| it.stop(stop))),
                    Order::StopAll(stop) => {
                        logs.iter().for_each(Logs::hurry);
                        stoppers.values().for_each(|it| it.stop(stop));
                    }
                    Order::Watch(duty) => watchers.watch(duty),
                    Order::Poll(job) => watchers.poll(&job),
                    Order::Unwatch(job) => watchers.unwatch(&job),
                    Order::Leave => break 'orders,
                }
            }
        }
        attempts.shutdown().await;
        if let Some(logs) = logs {
            let _ = tokio::task::spawn_blocking(|| logs.close()).await;
        }
    }
}
