//! Logs, progress, checkpoints and results.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tocsin_engine::{AttemptProgress, DateTime, Ending, LogChunk, Outcome, Straggler, Usage};

use super::Seconds;

/// What a worker has to tell of its attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerReport")]
pub struct Report<T = AttemptReport> {
    /// At most 1,000. Each is taken whole or refused whole.
    pub attempts: Vec<T>,
}

/// The most items in a report.
pub const MAX_REPORT_ITEMS: usize = 1000;

/// News of one attempt, which is applied in the order of these keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptReport {
    /// The number that it was started with.
    pub number: u64,
    /// When it really began, on the server's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub started_at: Option<Timestamp>,
    /// Stretches of its output, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<LogPiece>,
    /// How far it has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<ProgressReport>,
    /// What its next attempt is to be given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    /// The processes that it waits for, now that its command has exited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stragglers: Option<Vec<Straggler>>,
    /// How it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<AttemptResult>,
}

/// A stretch of output, as `text` or as `base64`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct LogPiece {
    /// Counts the bytes of all earlier output. Past the end of what is stored, it means that some was dropped.
    pub offset: u64,
    /// The output, whose bytes are its UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The output, in the standard alphabet and with padding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
}

/// Always as base64, whose size does not depend on the bytes.
impl From<&LogChunk> for LogPiece {
    fn from(chunk: &LogChunk) -> Self {
        Self {
            offset: chunk.offset,
            text: None,
            base64: Some(BASE64_STANDARD.encode(&chunk.bytes)),
        }
    }
}

impl TryFrom<LogPiece> for LogChunk {
    type Error = String;

    fn try_from(piece: LogPiece) -> Result<Self, String> {
        let bytes = match (piece.text, piece.base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(encoded)) => (BASE64_STANDARD.decode(encoded))
                .map_err(|error| format!("expected base64: {error}"))?,
            _ => return Err("expected either `text` or `base64`".into()),
        };
        let offset = piece.offset;
        Ok(Self { offset, bytes })
    }
}

/// How far an attempt has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct ProgressReport {
    /// Counts the attempt's reports of progress, from 1. The highest wins.
    pub number: u64,
    /// From 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fraction: Option<f64>,
    /// What it is doing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl ProgressReport {
    /// The report with this `number`.
    pub fn new(number: u64, progress: &AttemptProgress) -> Self {
        Self {
            number,
            fraction: progress.fraction(),
            message: progress.message().map(Into::into),
        }
    }

    /// What the attempt's record keeps of it.
    pub fn kept(&self) -> AttemptProgress {
        AttemptProgress::new(self.fraction, self.message.as_deref())
    }
}

/// What an attempt saves for the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Checkpoint {
    /// Counts the attempt's checkpoints, from 1. The highest wins.
    pub number: u64,
    /// Any JSON, nested at most 64 deep.
    #[serde(default)]
    pub value: Value,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptResult {
    /// In a word.
    pub outcome: Outcome,
    /// What a success gives: any JSON, nested at most 64 deep. Null is no output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Box<Value>>,
    /// What went wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// No retry may follow this failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub permanent: bool,
    /// The success is one with nothing to do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip: bool,
    /// No retry comes sooner than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Seconds>,
    /// A command's exit status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// What a command has used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Its last progress, which replaces any that was reported before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Box<AttemptProgress>>,
    /// When it ended, on the server's clock. By default, when this arrives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub ended_at: Option<Timestamp>,
    /// It never began, because the run's file is no longer the version that settled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub superseded: bool,
    /// Why a success gives no output, though it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_not_kept: Option<String>,
}

/// All but its `started_at`, which goes in the [`AttemptReport`].
impl From<Ending> for AttemptResult {
    fn from(ending: Ending) -> Self {
        Self {
            outcome: ending.outcome,
            output: ending.output,
            error: ending.error,
            permanent: ending.is_permanent,
            skip: ending.is_skip,
            retry_after: ending.retry_after.map(Seconds),
            exit_code: ending.exit_code,
            usage: ending.usage,
            progress: ending.progress,
            ended_at: ending.ended_at,
            superseded: ending.is_superseded,
            output_not_kept: ending.output_not_kept,
        }
    }
}

impl From<AttemptResult> for Ending {
    fn from(result: AttemptResult) -> Self {
        let mut ending = Self::new(result.outcome);
        ending.output = result.output;
        ending.error = result.error;
        ending.is_permanent = result.permanent;
        ending.is_skip = result.skip;
        ending.retry_after = result.retry_after.map(|it| it.0);
        ending.exit_code = result.exit_code;
        ending.usage = result.usage;
        ending.progress = result.progress;
        ending.ended_at = result.ended_at;
        ending.is_superseded = result.superseded;
        ending.output_not_kept = result.output_not_kept;
        ending
    }
}

/// The answer to a report, which comes once all that was taken is on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkerReceipt")]
pub struct Reported {
    /// The server's time.
    #[schemars(with = "DateTime")]
    pub now: Timestamp,
    /// The items that have changed nothing. They are not to be sent again.
    #[serde(default)]
    pub refused: Vec<RefusedItem>,
}

/// An item of a report that was not taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct RefusedItem {
    /// Its attempt.
    pub number: u64,
    /// Why.
    pub code: RefusalCode,
    /// The same, in English.
    pub detail: String,
}

/// Why an item of a report was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum RefusalCode {
    /// The worker was never given an attempt of this number.
    UnknownAttempt,
    /// Its result is stored already, or it is lost and the item has only a checkpoint or progress to give.
    Ended,
    /// A value is past its limit.
    TooLarge,
    /// A value is not of the kind expected. A worker takes any unknown code for this one.
    #[serde(other)]
    Invalid,
}
