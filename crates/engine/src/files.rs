//! The record of each file that a job has taken.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::words;
use crate::{DateTime, FileVersion, FolderId, OsText, Progress, Run};

/// A record names this many of its file's runs.
const RUNS_KEPT: usize = 10;

words! {
    /// What has become of a file.
    FileState {
        /// Its run has yet to start or to be tried again, or a new version has yet to settle.
        Waiting = "waiting",
        /// Its run is under way.
        Running = "running",
        /// Its run succeeded, or its failure was acknowledged.
        Done = "done",
        /// It was not processed, and will not be unless it changes or someone asks.
        Failed = "failed",
    }
}

words! {
    /// What the job's watcher knows of a file.
    Presence {
        /// It has yet to report on the file.
        Expected = "expected",
        /// The file was there when its folder was last seen.
        Here = "here",
        /// The file's folder has gone. If it comes back, the file is not new.
        Away = "away",
        /// The file has left its folder, or was never watched.
        Gone = "gone",
    }
}

/// A file that has settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    /// Where it is.
    pub path: OsText,
    /// Which upload it is.
    pub version: FileVersion,
    /// The folder that holds it; unset while that stands in for one that is missing.
    pub folder: Option<FolderId>,
    /// When it was last changed, on the scheduler's clock, as closely as that is known.
    pub changed: RangeInclusive<Timestamp>,
    /// The earliest that its content may have been written, likewise. A `chmod` moves only `changed`.
    pub written: Timestamp,
}

impl Arrival {
    /// File systems stamp files by a clock that lags by up to this much.
    pub const CLOCK_TICK: Duration = Duration::from_millis(20);
}

/// Someone's word that a failure needs no more attention.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Acknowledgement {
    /// When it was given.
    #[schemars(with = "DateTime")]
    pub at: Timestamp,
    /// Who gave it.
    pub by: String,
    /// What they had to say.
    pub note: Option<String>,
}

/// What a job knows of the file in one place. Its JSON is what the store keeps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileRecord {
    /// See [`Pattern::place_of`](crate::Pattern::place_of).
    pub place: OsText,
    /// Where it was last seen, or said to be.
    pub path: OsText,
    /// What has become of it.
    pub state: FileState,
    /// Whether it is still there.
    pub presence: Presence,
    /// When it was last taken.
    pub taken_at: Timestamp,
    /// The upload that was last taken; unset if the watcher has not seen it settle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<FileVersion>,
    /// The folder that held it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<FolderId>,
    /// The run that `state` follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<i64>,
    /// Its latest runs, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<i64>,
    /// Why it failed, where no run says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Set if it is `done` on someone's word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acknowledged: Option<Acknowledgement>,
    /// The run that last started on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<i64>,
    /// The latest runs in a row during which it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) rewritten_by: Vec<i64>,
    /// The latest runs in a row that found another version than the watcher does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) refused_by: Vec<i64>,
    /// When an event told of this upload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) posted_at: Option<Timestamp>,
    /// The version in a folder that is missing, while another file stands in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) displaced: Option<FileVersion>,
    /// When it last became [`Presence::Away`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) away_since: Option<Timestamp>,
}

impl FileRecord {
    /// A record of which nothing has come yet. Stored as it is, it would be dropped at once.
    pub fn new(place: OsText, path: OsText, now: Timestamp) -> Self {
        Self {
            place,
            path,
            state: FileState::Done,
            presence: Presence::Gone,
            taken_at: now,
            version: None,
            folder: None,
            run: None,
            runs: Vec::new(),
            error: None,
            acknowledged: None,
            started: None,
            rewritten_by: Vec::new(),
            refused_by: Vec::new(),
            posted_at: None,
            displaced: None,
            away_since: None,
        }
    }

    /// Whether it has a run that has not finished.
    pub fn is_busy(&self) -> bool {
        self.run.is_some() && matches!(self.state, FileState::Waiting | FileState::Running)
    }

    /// Whether its run was withdrawn, so that whatever settles next must run.
    pub fn awaits_version(&self) -> bool {
        self.run.is_none() && self.state == FileState::Waiting
    }

    /// Whether nothing is lost if it is pruned with its run.
    pub fn is_spent(&self) -> bool {
        self.state == FileState::Done && self.presence == Presence::Gone
    }

    /// Takes word that its folder has gone.
    pub fn go_away(&mut self, now: Timestamp) {
        if self.presence != Presence::Away {
            (self.presence, self.away_since) = (Presence::Away, Some(now));
        }
    }

    /// Whether it is done, and its folder has been gone since before `instant`.
    pub fn is_done_and_away_since(&self, instant: Timestamp) -> bool {
        (self.state, self.presence) == (FileState::Done, Presence::Away)
            && self.away_since.unwrap_or(self.taken_at) < instant
    }

    /// Takes word that its unfinished run is no longer stored, so that nobody knows how it ended.
    pub fn lose_run(&mut self) {
        self.begin(FileState::Failed, None, self.taken_at);
        self.error = Some(
            "its run was pruned before the result was recorded here, so it may have been done"
                .into(),
        );
    }

    /// Takes its state from `run`, if that is the one that it follows.
    pub fn follow(&mut self, run: &Run) {
        if self.run != Some(run.id.number) {
            return;
        }
        let is_withdrawn = matches!(run.progress, Progress::Skipped(_))
            || (run.notes.superseded && run.state().is_finished());
        self.state = match run.progress {
            _ if run.had_nothing_to_do() => FileState::Done,
            _ if is_withdrawn => {
                (self.run, self.presence) = (None, Presence::Expected);
                FileState::Waiting
            }
            Progress::Queued | Progress::Retrying { .. } => FileState::Waiting,
            Progress::Running | Progress::Waiting { .. } => FileState::Running,
            Progress::Succeeded => FileState::Done,
            _ if self.acknowledged.is_some() => FileState::Done,
            Progress::Failed | Progress::Cancelled | Progress::Skipped(_) => FileState::Failed,
        };
        if !run.attempts.is_empty() {
            self.started = Some(run.id.number);
        }
    }

    /// Closes its failure. Returns `false` if it has none.
    pub fn acknowledge(&mut self, acknowledgement: &Acknowledgement) -> bool {
        let is_failed = self.state == FileState::Failed;
        if is_failed {
            self.state = FileState::Done;
            self.acknowledged = Some(acknowledgement.clone());
        }
        is_failed
    }

    /// Starts afresh in `state`, which follows `run` if there is one.
    pub fn begin(&mut self, state: FileState, run: Option<i64>, now: Timestamp) {
        (self.state, self.run, self.taken_at) = (state, run, now);
        (self.error, self.acknowledged) = (None, None);
        if let Some(run) = run {
            add_latest(&mut self.runs, run, RUNS_KEPT);
        }
    }
}

/// Puts `run` last in a list of at most `most`.
pub(crate) fn add_latest(runs: &mut Vec<i64>, run: i64, most: usize) {
    runs.retain(|&other| other != run);
    runs.push(run);
    runs.drain(..runs.len().saturating_sub(most));
}

/// Counts what a job's watcher must act on. It compares them with those that it last saw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchRequests {
    /// Times that a file has become [`Presence::Expected`].
    pub expected: u64,
    /// Times that someone has accepted the folders as they are.
    pub resets: u64,
}
