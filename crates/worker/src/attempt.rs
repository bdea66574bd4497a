//! One attempt, from its assignment to its report.

use std::convert::Infallible;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tocsin_engine::{Assignment, AttemptId, Ending, Outcome, Straggler};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::logs::OpenLog;
use crate::runner::without_runner;
use crate::source::answered;
use crate::{Context, Deadlines, Reporter, RunPermit, Sink, Source, StopSignal, Uptime, Worker};

/// A helper such as `tee` is gone sooner than this, and is not worth a commit.
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// A loop in the background starts new processes for ever, so each report of them delays the next.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// Carries out an attempt, and reports it once its log is stored. With `renews`, it gets its own permit.
pub(crate) async fn run(
    worker: Arc<Worker>,
    source: Arc<dyn Source>,
    mut assignment: Arc<Assignment>,
    mut stop: StopSignal,
    renews: bool,
    log: Option<OpenLog>,
) -> AttemptId {
    let (id, started_at) = (assignment.id.clone(), source.now());
    source.began(&id, started_at);
    let progress = Reporter::default();
    let work = async {
        if renews {
            let deadlines = unless_stopped(&mut stop, renewal(&*source, &id)).await?;
            stop.permit = Some(RunPermit::new(deadlines));
        }
        let own_permit = stop.permit.clone().filter(|_| renews);
        let (found, news) = watch::channel(Vec::new());
        let tell = |now| _ = found.send_if_modified(|old| std::mem::replace(old, now) != *old);
        let mut write = log.as_ref().map(|log| |bytes: &[u8]| log.write(bytes));
        let attempt = async {
            fill_inputs(&*source, &mut assignment, &mut stop).await?;
            let context = Context {
                assignment: &assignment,
                source: &source,
                stop,
                kill_after: worker.kill_after,
                progress: &progress,
                sink: write.as_mut().map(|write| write as Sink<'_>),
                stored: log.as_ref(),
                tell: &tell,
            };
            execute(&worker, context).await
        };
        tokio::select! {
            biased;
            ending = attempt => ending,
            never = record_stragglers(&*source, &id, news) => match never {},
            never = progress.record(&*source, &id) => match never {},
            never = keep_renewed(&*source, &id, own_permit) => match never {},
        }
    };
    // Even a runner that panics leaves no run stuck.
    let mut ending = match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(ending) | Err(ending)) => ending,
        Err(_) => Ending::because(Outcome::Lost, "its task ended abruptly"),
    };
    (ending.started_at, ending.ended_at) = (Some(started_at), Some(source.now()));
    ending.progress = progress.latest();
    if let Some(log) = log.filter(OpenLog::has_unstored) {
        source.hold_result(&id, &ending);
        log.stored().await;
    }
    answered(|| source.finish(&id, &ending)).await;
    id
}

/// Gives the attempt to its runner. `Err` if it ends before that.
async fn execute<'a>(worker: &'a Worker, mut context: Context<'a>) -> Result<Ending, Ending> {
    let assignment = context.assignment;
    if (context.stop.permit.as_ref()).is_some_and(|permit| !permit.holds()) {
        return Err(crate::stop::lapsed());
    }
    if let Some(task) = assignment.task.as_ref().filter(|_| !assignment.is_noop()) {
        crate::task::check_inputs(task).map_err(|cause| Ending::because(Outcome::Failed, cause))?;
        if let Some(sink) = context.sink.as_mut().filter(|_| task.condition.is_none()) {
            for step in &task.not_kept {
                sink(format!("[its inputs lack `{step}`, whose output was not kept]\n").as_bytes());
            }
        }
    }
    if let Some(cause) = &assignment.param_fault {
        let mut ending = Ending::because(Outcome::Failed, cause.clone());
        ending.is_permanent = true;
        return Err(ending);
    }
    crate::watch::check_version(assignment, &mut context.stop).await?;
    if assignment.condition().is_some() {
        return Ok(worker.conditions.run(context).await);
    }
    for runner in &worker.runners {
        context = match runner.start(context) {
            Ok(running) => return Ok(running.await),
            Err(context) => context,
        };
    }
    Err(without_runner(assignment.action()))
}

async fn unless_stopped<T>(
    stop: &mut StopSignal,
    work: impl Future<Output = T>,
) -> Result<T, Ending> {
    tokio::select! {
        biased;
        ending = stop.stopped() => Err(ending),
        done = work => Ok(done),
    }
}

/// Gives a task the inputs that it can use, waiting while the source cannot read them.
async fn fill_inputs(
    source: &dyn Source,
    assignment: &mut Arc<Assignment>,
    stop: &mut StopSignal,
) -> Result<(), Ending> {
    if (assignment.task.as_ref()).is_some_and(|it| !it.wants.is_empty()) && !assignment.is_noop() {
        let inputs = unless_stopped(stop, answered(|| source.inputs(&assignment.id))).await?;
        if let Some(task) = &mut Arc::make_mut(assignment).task {
            Arc::make_mut(task).inputs = inputs;
        }
    }
    Ok(())
}

/// New deadlines. They count from the question, so that a slow answer cannot stretch them.
async fn renewal(source: &dyn Source, id: &AttemptId) -> Deadlines {
    answered(|| {
        let asked = Uptime::now();
        Box::pin(async move {
            let allowance = source.renew(id).await?;
            Ok(Deadlines {
                stop: asked + allowance.stop,
                kill: asked + allowance.kill,
            })
        })
    })
    .await
}

async fn keep_renewed(source: &dyn Source, id: &AttemptId, own: Option<RunPermit>) -> Infallible {
    while let Some(permit) = own.as_ref().filter(|it| it.holds()) {
        sleep(permit.left() / 4).await;
        permit.extend(renewal(source, id).await);
    }
    pending().await
}

/// Keeps the attempt's record up to date with the processes that it waits for.
async fn record_stragglers(
    source: &dyn Source,
    id: &AttemptId,
    mut found: watch::Receiver<Vec<Straggler>>,
) -> Infallible {
    let mut pause = FIRST_PAUSE;
    while found.changed().await.is_ok() {
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
        let left = found.borrow_and_update().clone();
        if source.waits_for(id, &left).await.is_err() {
            found.mark_changed();
        }
    }
    pending().await
}
