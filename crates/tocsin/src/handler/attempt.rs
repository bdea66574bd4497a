//! One attempt of a handler: starting it, stopping it, and recording how it ended.

use std::error::Error;
use std::time::Duration;

use tocsin_engine::{Ending, Outcome, RunId};
use tocsin_worker::source::answered;
use tocsin_worker::{Context, Log};
use tokio::runtime::Handle;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep, timeout};

use super::permanent::is_mark;
use super::run::{Link, Run};
use super::{Cancelled, Function, Returned};

/// How long a handler that must end at once gets to reach an `await`, where it can be dropped.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// The same where a server goes on without it, which leaves a tenth of its `lost_after`.
const ALARM_AFTER: Duration = Duration::from_millis(250);

/// A chain of sources can be a loop.
const MAX_SOURCES: usize = 32;

type Joined = Result<Returned, JoinError>;

/// Is told of a handler that still blocks its thread when it must be gone.
pub(crate) type Alarm<'a> = &'a (dyn Fn(&RunId) + Sync);

/// Calls `function` on `runtime`. With an `alarm`, the attempt does not end before the function has.
pub(crate) async fn run(
    function: Function,
    mut context: Context<'_>,
    runtime: &Handle,
    alarm: Option<Alarm<'_>>,
) -> Ending {
    let (began, limit) = (Instant::now(), context.assignment.timeout);
    let mut stop = context.stop.clone();
    let (run, link) = tokio::select! {
        biased;
        ending = stop.interrupted(began, limit) => return ending,
        prepared = prepare(&mut context) => match prepared {
            Ok(prepared) => prepared,
            Err(cause) => return Ending::because(Outcome::Failed, cause),
        },
    };
    // A task of its own, so that a handler which blocks or panics cannot keep its attempt from being watched.
    let mut task = JoinSet::new();
    task.spawn_on(async move { function(run).await }, runtime);
    let stopped = tokio::select! {
        biased;
        Some(joined) = task.join_next() => return link.close(|log| ending(joined, log)),
        ending = stop.interrupted(began, limit) => ending,
    };

    link.cancel(match stopped.outcome {
        Outcome::TimedOut => Cancelled::TimedOut,
        Outcome::Cancelled => Cancelled::Requested,
        _ => Cancelled::Interrupted,
    });
    let mut joined = tokio::select! {
        biased;
        joined = task.join_next() => joined,
        () = sleep(context.kill_after) => None,
        () = stop.forced() => None,
    };
    if joined.is_none() {
        task.abort_all();
        // One that blocks its thread is still at work, so no retry may start yet.
        joined = tokio::select! {
            biased;
            joined = task.join_next() => joined,
            () = stop.forced() => {
                let wait = alarm.map_or(LAST_WAIT, |_| ALARM_AFTER);
                timeout(wait, task.join_next()).await.ok().flatten()
            }
        };
    }
    if let Some(alarm) = alarm.filter(|_| joined.is_none()) {
        alarm(&context.assignment.id.run);
        joined = task.join_next().await;
    }
    // A handler that never learnt that it should stop has done all its work, which must not be repeated.
    let may_succeed = !link.has_noticed();
    link.close(|mut log| {
        let note = match joined {
            Some(done @ Ok(Ok(_))) if may_succeed => return ending(done, log),
            Some(Ok(Ok(_))) => None,
            Some(Ok(Err(error))) => Some(describe(&*error)),
            Some(Err(error)) if error.is_panic() => Some(abrupt(error)),
            _ => Some("[the handler did not return in time, and was dropped]".into()),
        };
        note.inspect(|note| log.line(note));
        log.finish();
        stopped
    })
}

async fn prepare(context: &mut Context<'_>) -> Result<(Run, Link), String> {
    let (assignment, source) = (context.assignment, context.source);
    let log = context.log().await?;
    let checkpoint = match assignment.id.number {
        1 => None,
        _ => answered(|| source.checkpoint(&assignment.id)).await?,
    };
    Ok(Run::new(context, log, checkpoint))
}

fn ending(joined: Joined, mut log: Log<'_>) -> Ending {
    let (cause, is_permanent) = match joined {
        Ok(Ok(output)) => return log.succeed(output),
        Ok(Err(error)) => (describe(&*error), sources(&*error).any(is_mark)),
        Err(error) if error.is_cancelled() => {
            log.finish();
            return Ending::because(Outcome::Lost, "its program's Tokio runtime has stopped");
        }
        Err(error) => (abrupt(error), false),
    };
    log.line(&cause);
    let mut ending = log.fail(&cause);
    ending.is_permanent = is_permanent;
    ending
}

fn sources<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(error.source(), |&error| error.source()).take(MAX_SOURCES)
}

/// An error and its sources. A source is left out if the text so far ends with it.
fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for source in sources(error).map(ToString::to_string) {
        if !text.ends_with(&source) {
            text = format!("{text}: {source}");
        }
    }
    text
}

fn abrupt(error: JoinError) -> String {
    let Ok(panic) = error.try_into_panic() else {
        return "the handler's task was aborted".into();
    };
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    match owned.or_else(|| panic.downcast_ref::<&str>().copied()) {
        Some(message) => format!("the handler panicked: {message}"),
        None => "the handler panicked".into(),
    }
}
