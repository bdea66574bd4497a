//! What a source and a worker tell each other of files.

use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_engine::{
    Arrival, FileRecord, FileVersion, FolderId, JobName, OsText, Presence, Watch, WatchRequests,
};
use tocsin_schedule::Schedule;

use super::Departure;

/// One unbroken period in which a worker watches a job's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchId {
    /// The job.
    pub job: JobName,
    /// Tells it from earlier periods, whose findings no longer count.
    pub number: u64,
}

/// What a job needs watched. Under one id, `watch` and `polls` stay the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Duty {
    /// Names it in findings.
    pub id: WatchId,
    /// The files.
    pub watch: Watch,
    /// Whether the job polls for them, as opposed to waiting for their arrival.
    pub polls: bool,
    /// Its schedule, if it polls.
    pub schedule: Option<Schedule>,
    /// When it will next poll.
    pub next_poll: Option<Timestamp>,
    /// When it takes arrivals, if ever.
    pub takes_files: Option<RangeInclusive<Timestamp>>,
    /// What the watcher must act on.
    pub requests: WatchRequests,
}

/// What a watcher has to tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// It is about to read the job's records, which must be up to date with their runs.
    Began,
    /// Records belong in other places: from the first of each pair to the second.
    Moved(Arc<[(OsText, OsText)]>),
    /// Files have settled.
    Arrived(Arc<[Arrival]>),
    /// Files are no longer there.
    Left(Arc<[(OsText, Departure)]>),
    /// The answer to a poll: the settled files, oldest first.
    Polled(Arc<[Arrival]>),
    /// What keeps the files from being seen, if anything does.
    Fault(Option<String>),
}

impl Finding {
    /// The same, with each file's path changed. Places stay as they are.
    pub fn with_paths(&self, change: impl Fn(&OsText) -> OsText) -> Self {
        let moved = |arrivals: &[Arrival]| {
            let each = arrivals.iter().map(|it| Arrival {
                path: change(&it.path),
                ..it.clone()
            });
            each.collect()
        };
        match self {
            Self::Arrived(arrivals) => Self::Arrived(moved(arrivals)),
            Self::Polled(settled) => Self::Polled(moved(settled)),
            Self::Left(left) => Self::Left(left.iter().map(|it| (change(&it.0), it.1)).collect()),
            Self::Began | Self::Moved(_) | Self::Fault(_) => self.clone(),
        }
    }

    /// Parts of at most so many files and bytes of JSON. Of a poll's answer, the oldest files are the only part.
    pub fn split(&self, files: usize, bytes: usize) -> Vec<Self> {
        match self {
            Self::Moved(moves) => parts(moves, files, bytes).map(Self::Moved).collect(),
            Self::Polled(settled) => {
                let oldest = parts(settled, files, bytes).next();
                vec![Self::Polled(oldest.unwrap_or_default())]
            }
            // The watcher makes these small.
            Self::Began | Self::Arrived(_) | Self::Left(_) | Self::Fault(_) => vec![self.clone()],
        }
    }
}

fn parts<T: Clone + Serialize>(
    mut rest: &[T],
    files: usize,
    bytes: usize,
) -> impl Iterator<Item = Arc<[T]>> {
    std::iter::from_fn(move || {
        let mut size = 0;
        let fitting = rest.iter().take(files).take_while(|it| {
            size += serde_json::to_vec(it).map_or(0, |json| json.len() + 1);
            size <= bytes
        });
        let part;
        (part, rest) = rest.split_at_checked(fitting.count().max(1))?;
        Some(part.into())
    })
}

/// Which of a job's files a watcher asks after.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    /// Those whose presence is one of these.
    With(Vec<Presence>),
    /// Those that were recorded under another `watch`, or another spelling of it.
    Misplaced,
    /// Those in these places.
    At(Vec<OsText>),
}

/// What a watcher needs of a [`FileRecord`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownFile {
    /// Its place under the watched folder.
    pub place: OsText,
    /// Where it was last seen, or said to be.
    pub path: OsText,
    /// Whether it is still there.
    pub presence: Presence,
    /// The version that the job has had.
    pub version: Option<FileVersion>,
    /// The folder that held it.
    pub folder: Option<FolderId>,
}

impl From<FileRecord> for KnownFile {
    fn from(record: FileRecord) -> Self {
        Self {
            place: record.place,
            path: record.path,
            presence: record.presence,
            version: record.version,
            folder: record.folder,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_finding_is_split_by_count_and_by_size_and_an_empty_poll_is_still_answered() {
        // Each takes 10 bytes.
        let moves = Finding::Moved(vec![("a".into(), "b".into()); 5].into());
        let sizes = |files, bytes| {
            let size = |part| match part {
                Finding::Moved(moves) => moves.len(),
                _ => 0,
            };
            Vec::from_iter(moves.split(files, bytes).into_iter().map(size))
        };
        assert_eq!((sizes(2, 99), sizes(9, 30)), (vec![2, 2, 1], vec![3, 2]));
        assert_eq!(sizes(9, 1), [1; 5]);
        assert_eq!(Finding::Polled([].into()).split(2, 99).len(), 1);
    }
}
