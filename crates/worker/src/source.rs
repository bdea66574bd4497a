//! Where a worker's work comes from, and where its reports go.

mod orders;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use futures_util::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tocsin_engine::{
    Assignment, AttemptId, AttemptProgress, Ending, InputValue, JobName, LogChunk, StepName,
    Straggler,
};

pub use self::orders::Orders;
use crate::watch::{Duty, Finding, KnownFile, Wanted, WatchId};
use crate::{RunPermit, Stop};

const FIRST_RETRY: Duration = Duration::from_millis(25);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// Why a call has no answer. It may have taken effect all the same.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct Unanswered(pub String);

/// The answer to a call.
pub type Answer<'a, T> = BoxFuture<'a, Result<T, Unanswered>>;

/// The outputs that a task gets, by step.
pub type Inputs = BTreeMap<StepName, Arc<InputValue>>;

/// A scheduler, as one worker sees it.
///
/// Any call can be made again, even after later ones, and then changes nothing more.
pub trait Source: Send + Sync {
    /// The time on the scheduler's clock.
    fn now(&self) -> Timestamp;

    /// Waits for orders, which are numbered from 1. Those up to `received` are not given again.
    fn orders(&self, received: u64) -> Answer<'_, Vec<(u64, Order)>>;

    /// How long an attempt that expires may go on, counted from before the call.
    fn renew<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Allowance>;

    /// Notes when an attempt began, without waiting. This may be lost, since its result says so too.
    fn began(&self, id: &AttemptId, at: Timestamp);

    /// A task's inputs. One that is damaged is left out.
    fn inputs<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Inputs>;

    /// What earlier attempts saved for this one, or why that cannot be read.
    fn checkpoint<'a>(&'a self, id: &'a AttemptId) -> Answer<'a, Result<Option<Value>, String>>;

    /// Stores an attempt's next checkpoint, numbered from 1, unless it has stored a later one.
    ///
    /// `false` if the attempt is over, and nothing was stored.
    fn save_checkpoint<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        value: &'a Value,
    ) -> Answer<'a, bool>;

    /// Stores an attempt's next progress, numbered from 1, unless it has stored a later one.
    fn progress<'a>(
        &'a self,
        id: &'a AttemptId,
        number: u64,
        progress: &'a AttemptProgress,
    ) -> Answer<'a, ()>;

    /// Records the processes that an attempt waits for.
    fn waits_for<'a>(&'a self, id: &'a AttemptId, left: &'a [Straggler]) -> Answer<'a, ()>;

    /// Stores output. It may block, since logs have a thread of their own.
    fn store_logs(&self, logs: &[(AttemptId, LogUpdate)]) -> Result<(), Unanswered>;

    /// Keeps, as well as it can, all the output of ended attempts that could not be stored. It may block.
    fn hold_logs(&self, logs: &[(AttemptId, LogUpdate)]);

    /// Keeps, as well as it can, a result that waits for its log, in case this process dies.
    fn hold_result(&self, id: &AttemptId, ending: &Ending);

    /// Takes an attempt's result.
    fn finish<'a>(&'a self, id: &'a AttemptId, ending: &'a Ending) -> Answer<'a, ()>;

    /// What a job knows of its files.
    fn files<'a>(&'a self, id: &'a WatchId, wanted: &'a Wanted) -> Answer<'a, Vec<KnownFile>>;

    /// Takes a watch's next finding, numbered from 1, and says how many arrivals it let in.
    ///
    /// `None` if these files are no longer this worker's to watch.
    fn found<'a>(
        &'a self,
        id: &'a WatchId,
        number: u64,
        finding: &'a Finding,
    ) -> Answer<'a, Option<usize>>;
}

/// What a worker is told to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Carry out an attempt, whose start is stored.
    Start {
        /// The attempt.
        assignment: Arc<Assignment>,
        /// Whether it needs a permit, which must be renewed.
        expires: bool,
        /// That permit, if the source is in this process and renews it itself.
        #[serde(skip)]
        permit: Option<RunPermit>,
    },
    /// Stop an attempt, and still report it.
    Stop(AttemptId, Stop),
    /// Stop every attempt. From now on, no result waits for a log that is refused.
    StopAll(Stop),
    /// Watch a job's files, or go on under new terms.
    Watch(Arc<Duty>),
    /// Look for a job's files now.
    Poll(JobName),
    /// Watch them no longer.
    Unwatch(JobName),
    /// The source has every result, and there will be no more orders.
    Leave,
}

/// The time until an attempt's [`Deadlines`](crate::Deadlines).
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Allowance {
    /// Until it is asked to stop.
    pub stop: Duration,
    /// Until it is killed.
    pub kill: Duration,
}

/// What brings a stored log up to date.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogUpdate {
    /// What now lies between head and tail.
    pub gap: Range<u64>,
    /// Stretches of output in order.
    pub chunks: Vec<LogChunk>,
}

impl LogUpdate {
    /// The offset of whatever follows it, unless it has no output.
    pub fn end(&self) -> Option<u64> {
        self.chunks.last().map(LogChunk::end)
    }
}

/// Makes a call until it is answered.
pub async fn answered<'a, T>(call: impl Fn() -> Answer<'a, T>) -> T {
    let mut pause = FIRST_RETRY;
    loop {
        if let Ok(answer) = call().await {
            return answer;
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_RETRY.min(pause * 2);
    }
}
