//! What a handler is given.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use jiff::Timestamp;
use jiff::civil::Date;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tocsin_engine::{Assignment, AttemptProgress, OsText, RunId, Task};
use tocsin_schedule::{EventKind, EventOutcome};
use tocsin_store::MAX_CHECKPOINT_BYTES;
use tocsin_worker::source::answered;
use tocsin_worker::{Context, Log, Reporter, Source};
use tokio::sync::watch;

use super::Permanent;
use super::sealed::to_json;

/// One attempt of a run, as its [`Handler`](crate::Handler) sees it.
///
/// It is cheap to clone, and can be sent to other tasks and threads. A clone that outlives the
/// attempt is cancelled: it logs nothing and saves nothing.
///
/// ```
/// use tocsin::{BoxError, Run};
///
/// # async fn send(_: &str) -> std::io::Result<()> { Ok(()) }
/// /// A retry goes on where the last attempt ended.
/// async fn newsletter(run: Run) -> Result<usize, BoxError> {
///     let readers: Vec<String> = run.payload()?;
///     let sent = run.checkpoint()?.unwrap_or(0);
///     for (index, reader) in readers.iter().enumerate().skip(sent) {
///         run.check_cancelled()?;
///         send(reader).await?;
///         run.log(format_args!("sent to {reader}"));
///         run.save_checkpoint(&(index + 1)).await?;
///     }
///     Ok(readers.len())
/// }
/// # let _ = tocsin::Scheduler::builder().handler("newsletter", newsletter);
/// ```
#[derive(Clone)]
pub struct Run(Arc<Shared>);

struct Shared {
    assignment: Arc<Assignment>,
    /// Taken when the attempt ends, so that a stray clone does not keep the database open.
    open: Mutex<Option<(Log<'static>, Arc<dyn Source>)>>,
    progress: Reporter,
    /// How many checkpoints it has begun to save.
    saves: AtomicU64,
    /// The latest that is stored, after its number.
    checkpoint: Mutex<(u64, Value)>,
    cancelled: watch::Sender<Option<Cancelled>>,
    has_noticed: AtomicBool,
}

/// Why a handler should stop. It is an error, so that the handler can return it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cancelled {
    /// Somebody has cancelled the run, or another part of its workflow has ended it.
    #[error("the run was cancelled")]
    Requested,
    /// The attempt has passed its `timeout`.
    #[error("the attempt has run out of time")]
    TimedOut,
    /// The scheduler is stopping, or has been out of touch with its database for too long.
    #[error("the attempt was interrupted")]
    Interrupted,
    /// The attempt is over, and this is a clone that has outlived it.
    #[error("the attempt has ended")]
    Ended,
}

/// Why a [`Run`] cannot give or keep a value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A value is not of the type that was asked for. A retry would get the same value, so a
    /// handler that returns this is not retried.
    #[error("cannot read {what}")]
    WrongType {
        /// The value, and the place in it.
        what: String,
        /// What was found and expected there.
        source: Permanent,
    },
    /// The step of this name is not upstream of the handler's.
    #[error(
        "there is no input from a step `{0}`; a step gets the outputs of those that it `needs`"
    )]
    NoInput(String),
    /// The output of the step of this name was over a limit.
    #[error("the output of step `{0}` was not kept")]
    InputNotKept(String),
    /// The job has no parameter of this name.
    #[error("the job has no parameter `{0}`")]
    NoParam(String),
    /// The handler is not that of a step with `for_each`.
    #[error("there is no item; only a step with `for_each` has one")]
    NoItem,
    /// JSON cannot hold a checkpoint, or it is nested more than 64 deep.
    #[error("cannot write the checkpoint as JSON")]
    CheckpointNotJson(#[source] serde_json::Error),
    /// A checkpoint takes this many bytes.
    #[error("a checkpoint may take {MAX_CHECKPOINT_BYTES} bytes as JSON, and this one takes {0}")]
    CheckpointTooLarge(usize),
    /// The attempt has ended, or was given up as lost, so it can save nothing.
    #[error("the checkpoint was not saved, because its attempt is over")]
    AttemptOver,
}

/// The event that started a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event<'a> {
    /// What happened.
    pub kind: EventKind,
    /// How it went.
    pub outcome: EventOutcome,
    /// Who sent it; unset for a file that Tocsin saw itself.
    pub source: Option<&'a str>,
    /// The file that it names.
    pub file: Option<&'a Path>,
    /// Whose session or upload it was.
    pub user: Option<&'a str>,
}

impl Run {
    pub(super) fn new(
        context: &Context<'_>,
        log: Log<'static>,
        checkpoint: Option<Value>,
    ) -> (Self, Link) {
        let shared = Arc::new(Shared {
            assignment: context.assignment.clone(),
            open: Mutex::new(Some((log, context.source.clone()))),
            progress: context.progress.clone(),
            saves: AtomicU64::new(0),
            checkpoint: Mutex::new((0, checkpoint.unwrap_or_default())),
            cancelled: watch::Sender::new(None),
            has_noticed: AtomicBool::new(false),
        });
        (Self(shared.clone()), Link(shared))
    }

    /// The run's id, such as `report-42`.
    pub fn id(&self) -> &RunId {
        &self.0.assignment.id.run
    }

    /// The job's name.
    pub fn job(&self) -> &str {
        self.id().job.as_str()
    }

    /// Which try this is, from 1. Each task of a workflow counts its own.
    pub fn attempt(&self) -> u32 {
        self.0.assignment.attempt()
    }

    /// The time that the run is for. It stays the same in a retry, and when the run is caught up late.
    pub fn scheduled_at(&self) -> Timestamp {
        self.0.assignment.scheduled_at
    }

    /// The date of [`scheduled_at`](Self::scheduled_at), in the job's zone.
    pub fn date(&self) -> Date {
        self.0.assignment.dates.date
    }

    /// The occurrence before [`scheduled_at`](Self::scheduled_at), leaving out holidays.
    pub fn previous_at(&self) -> Option<Timestamp> {
        self.0.assignment.dates.previous_at
    }

    /// The date of [`previous_at`](Self::previous_at), in the job's zone.
    pub fn previous_date(&self) -> Option<Date> {
        self.0.assignment.dates.previous_date
    }

    /// The value of one of the job's [parameters](crate::Job::param).
    pub fn param<T: DeserializeOwned>(&self, name: &str) -> Result<T, RunError> {
        let value = (self.0.assignment.params.as_ref()).and_then(|it| it.get(name));
        let value = value.ok_or_else(|| RunError::NoParam(name.into()))?;
        read(&format!("the parameter `{name}`"), value)
    }

    /// A key that all attempts of this run or task share, and nothing else has.
    ///
    /// Give it to a service that must not act twice.
    pub fn idempotency_key(&self) -> String {
        tocsin_worker::idempotency_key(&self.0.assignment)
    }

    /// The data that came with the trigger. Ask for an `Option` if a run may have none.
    pub fn payload<T: DeserializeOwned>(&self) -> Result<T, RunError> {
        match &self.0.assignment.payload {
            Some(payload) => read("the payload", payload),
            None => read("the payload, since the run has none", &Value::Null),
        }
    }

    /// The file that arrived, or one that polling found.
    pub fn file(&self) -> Option<&Path> {
        self.0.assignment.file.as_ref().map(OsText::as_path)
    }

    /// The event that started the run.
    pub fn event(&self) -> Option<Event<'_>> {
        self.0.assignment.event.as_deref().map(|event| Event {
            kind: event.kind,
            outcome: event.outcome,
            source: event.source.as_deref(),
            file: event.file.as_ref().map(OsText::as_path),
            user: event.user.as_deref(),
        })
    }

    /// In a workflow, the step's name.
    pub fn step(&self) -> Option<&str> {
        self.task().map(|task| task.step.as_str())
    }

    /// The output of a step upstream. That of a step with `for_each` is a list, and that of one
    /// that was skipped or has failed is `null`.
    pub fn input<T: DeserializeOwned>(&self, step: &str) -> Result<T, RunError> {
        let mut inputs = self.task().into_iter().flat_map(|task| &task.inputs);
        let mut not_kept = self.task().into_iter().flat_map(|task| &task.not_kept);
        match inputs.find(|(name, _)| name.as_str() == step) {
            Some((_, value)) => read(&format!("the output of step `{step}`"), value.value()),
            None if not_kept.any(|name| name.as_str() == step) => {
                Err(RunError::InputNotKept(step.into()))
            }
            None => Err(RunError::NoInput(step.into())),
        }
    }

    /// Whether a step upstream has failed. Only `allow_failure` and `run_if` let a handler run then.
    pub fn step_failed(&self, step: &str) -> bool {
        let mut states = self.task().into_iter().flat_map(|task| &task.states);
        states.any(|(name, &state)| {
            name.as_str() == step && state == tocsin_engine::StepState::Failed
        })
    }

    /// Under `for_each`, this task's item.
    pub fn item<T: DeserializeOwned>(&self) -> Result<T, RunError> {
        let item = self.task().and_then(Task::item_value);
        read("the item", item.ok_or(RunError::NoItem)?)
    }

    /// Under `for_each`, the index of this task's item, from 0.
    pub fn item_index(&self) -> Option<u32> {
        Some(self.task()?.item.as_ref()?.1)
    }

    /// Adds a line to the attempt's log, with secrets masked. It does not wait for the database.
    pub fn log(&self, line: impl fmt::Display) {
        let line = line.to_string();
        if let Some((log, _)) = &mut *self.0.open.lock() {
            log.line(&line);
        }
    }

    /// Says how far the attempt has come: a `fraction` from 0 to 1, a `message`, or both.
    ///
    /// It replaces both of the last call, and does not wait. Call it as often as you like: the latest is
    /// stored about once a second, and with the result. A fraction is clamped. A message has its
    /// secrets masked, and is cut to 200 bytes.
    ///
    /// ```
    /// # async fn handler(run: tocsin::Run) {
    /// run.progress(0.25, "reading orders");
    /// run.progress(0.5, None);
    /// run.progress(None, "waiting for the bank");
    /// # }
    /// ```
    pub fn progress<'a>(
        &self,
        fraction: impl Into<Option<f64>>,
        message: impl Into<Option<&'a str>>,
    ) {
        let (fraction, message) = (fraction.into(), message.into());
        if let Some((log, _)) = &*self.0.open.lock() {
            let message = message.map(|it| log.masked(it));
            (self.0.progress).report(AttemptProgress::new(fraction, message.as_deref()));
        }
    }

    /// The last checkpoint that this or an earlier attempt saved. One that is `null` counts as none.
    pub fn checkpoint<T: DeserializeOwned>(&self) -> Result<Option<T>, RunError> {
        let value = self.0.checkpoint.lock().1.clone();
        read("the checkpoint", &value)
    }

    /// Replaces the checkpoint of this run, or of this task of a workflow. It may take 64 KiB as JSON.
    ///
    /// It is on disk when this returns, so the next attempt receives it even after a kill. While the
    /// database fails, this waits. The checkpoint is deleted when the run or task succeeds.
    pub fn save_checkpoint<'a, T: Serialize>(
        &'a self,
        checkpoint: &T,
    ) -> impl Future<Output = Result<(), RunError>> + Send + use<'a, T> {
        let value = to_json(checkpoint).map_err(RunError::CheckpointNotJson);
        let number = self.0.saves.fetch_add(1, Ordering::Relaxed) + 1;
        async move {
            let value = value?;
            let size = value.to_string().len();
            if size > MAX_CHECKPOINT_BYTES {
                return Err(RunError::CheckpointTooLarge(size));
            }
            let source = self.source().ok_or(RunError::AttemptOver)?;
            let id = &self.0.assignment.id;
            if !answered(|| source.save_checkpoint(id, number, &value)).await {
                return Err(RunError::AttemptOver);
            }
            let mut latest = self.0.checkpoint.lock();
            if latest.0 < number {
                *latest = (number, value);
            }
            Ok(())
        }
    }

    /// Whether the handler should stop. See [`cancelled`](Self::cancelled).
    pub fn is_cancelled(&self) -> bool {
        self.check_cancelled().is_err()
    }

    /// Fails if the handler should stop. See [`cancelled`](Self::cancelled).
    pub fn check_cancelled(&self) -> Result<(), Cancelled> {
        let Some(reason) = *self.0.cancelled.borrow() else {
            return Ok(());
        };
        self.0.has_noticed.store(true, Ordering::SeqCst);
        Err(reason)
    }

    /// Waits until the handler should stop, and says why.
    ///
    /// It then has its [grace](crate::Builder::grace) to clean up and save a checkpoint, after which its future is
    /// dropped. Once it has been told, the attempt is recorded as stopped whatever it returns.
    ///
    /// ```
    /// use tocsin::{BoxError, Run};
    ///
    /// # async fn export() -> Result<(), BoxError> { Ok(()) }
    /// async fn handler(run: Run) -> Result<(), BoxError> {
    ///     tokio::select! {
    ///         result = export() => result,
    ///         reason = run.cancelled() => Err(reason.into()),
    ///     }
    /// }
    /// # let _ = tocsin::Scheduler::builder().handler("export", handler);
    /// ```
    pub async fn cancelled(&self) -> Cancelled {
        // The sender is ours, so this cannot fail.
        let _ = self.0.cancelled.subscribe().wait_for(Option::is_some).await;
        self.check_cancelled().err().unwrap_or(Cancelled::Ended)
    }

    fn task(&self) -> Option<&Task> {
        self.0.assignment.task.as_deref()
    }

    fn source(&self) -> Option<Arc<dyn Source>> {
        self.0.open.lock().as_ref().map(|open| open.1.clone())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("id", &format_args!("{}", self.id()))
            .field("step", &self.step())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}

fn read<T: DeserializeOwned>(what: &str, value: &Value) -> Result<T, RunError> {
    serde_path_to_error::deserialize(value).map_err(|error| RunError::WrongType {
        what: match error.path().iter().len() {
            0 => what.into(),
            _ => format!("`{}` in {what}", error.path()),
        },
        source: Permanent::new(error.into_inner()),
    })
}

/// The scheduler's end of a [`Run`]. Dropping it ends the attempt for every clone.
pub(super) struct Link(Arc<Shared>);

impl Link {
    /// The first reason stays.
    pub(super) fn cancel(&self, reason: Cancelled) {
        (self.0.cancelled).send_modify(|first| _ = first.get_or_insert(reason));
    }

    /// Whether the handler has learnt that it should stop.
    pub(super) fn has_noticed(&self) -> bool {
        self.0.has_noticed.load(Ordering::SeqCst)
    }

    /// Gives the log to `end`.
    pub(super) fn close<T>(self, end: impl FnOnce(Log<'static>) -> T) -> T {
        let open = self.0.open.lock().take();
        end(open.expect("only its link closes a run").0)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.0.open.lock().take();
        self.cancel(Cancelled::Ended);
    }
}
