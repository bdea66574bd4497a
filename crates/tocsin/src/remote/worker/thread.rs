//! The thread on which a worker talks to its servers, and watches its attempts.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tocsin_engine::{Action, Ending, Outcome, RunId};
use tocsin_remote::{Remote, Settings};
use tocsin_worker::{Context, Output, Runner, Stop};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::{Worker, WorkerBuilder};
use crate::Error;
use crate::handler::{Function, Handlers, attempt};

/// A handler that does not block is dropped well within this of the end of its grace.
const DROPPED_WITHIN: Duration = Duration::from_secs(1);

/// The first value stays.
type End = watch::Sender<Option<Result<(), Error>>>;

fn settle(end: &End, result: Result<(), Error>) {
    end.send_modify(|first| _ = first.get_or_insert(result));
}

pub(super) async fn start(builder: WorkerBuilder) -> Result<Worker, Error> {
    let (host, (tell, started)) = (Handle::current(), oneshot::channel());
    let thread = std::thread::Builder::new().name("tocsin-worker".into());
    let spawned = thread.spawn(
        || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                runtime.block_on(live(builder, host, tell));
                // A look-up of a name may hang.
                runtime.shutdown_background();
            }
            Err(error) => _ = tell.send(Err(Error::unavailable(error))),
        },
    );
    spawned.map_err(Error::unavailable)?;
    (started.await).map_err(|_| Error::of_remote(tocsin_remote::Error::Abandoned))?
}

async fn live(builder: WorkerBuilder, host: Handle, tell: oneshot::Sender<Result<Worker, Error>>) {
    let (end, grace) = (End::default(), builder.grace);
    let remote = match connect(builder, host.clone(), end.clone()) {
        Ok(remote) => remote,
        Err(error) => return drop(tell.send(Err(error))),
    };
    let (shutdowns, asked) = mpsc::unbounded_channel();
    let worker = Worker {
        remote: remote.clone(),
        shutdowns,
        end: end.subscribe(),
    };
    // If nobody waits for it any more, it is dropped, which stops it.
    let _ = tell.send(Ok(worker));
    let stopped = tokio::select! {
        stopped = remote.stopped() => stopped.map_err(Error::of_remote),
        never = wind_down(&remote, asked, &host, &end, grace) => match never {},
    };
    settle(&end, stopped);
}

fn connect(builder: WorkerBuilder, host: Handle, end: End) -> Result<Remote, Error> {
    let mut settings = Settings::new(builder.node, builder.connection.open()?);
    settings.max_running = builder.max_running;
    settings.handlers = builder.handlers.names().cloned().collect();
    let handlers = builder.handlers;
    let mut worker = tocsin_worker::Worker::new(Output::Stored).with(OnHost {
        handlers,
        host,
        end,
    });
    worker.kill_after = builder.grace;
    Remote::start(settings, worker).map_err(Error::of_remote)
}

/// Drains at the first shutdown, and stops all once any has run out of patience or no more can run.
async fn wind_down(
    remote: &Remote,
    mut shutdowns: mpsc::UnboundedReceiver<Duration>,
    host: &Handle,
    end: &End,
    grace: Duration,
) -> Infallible {
    let (mut reasons, mut end) = (JoinSet::new(), end.subscribe());
    // This ends only with the program's runtime.
    reasons.spawn_on(pending(), host);
    loop {
        tokio::select! {
            asked = shutdowns.recv() => {
                let Some(patience) = asked else { break };
                remote.drain();
                reasons.spawn(sleep(patience));
            }
            _ = reasons.join_next() => break,
            _ = end.changed() => break,
        }
    }
    remote.stop_all(Stop::Gently(Outcome::Lost));
    sleep(grace + DROPPED_WITHIN).await;
    remote.stop_all(Stop::Now(Outcome::Lost));
    pending().await
}

/// Runs the handlers on the program's runtime.
struct OnHost {
    handlers: Handlers,
    host: Handle,
    end: End,
}

impl Runner for OnHost {
    type Action = Function;

    fn select<'a>(&'a self, action: &'a Action) -> Option<&'a Function> {
        self.handlers.select(action)
    }

    async fn run(&self, function: &Function, context: Context<'_>) -> Ending {
        let alarm = |run: &RunId| {
            let message =
                format!("the handler of run {run} blocks its thread, and cannot be stopped");
            tracing::error!("{message}");
            let help = "end the process, or the run's next attempt may start beside it";
            settle(&self.end, Err(Error::unavailable(message).with_help(help)));
        };
        attempt::run(function.clone(), context, &self.host, Some(&alarm)).await
    }
}
