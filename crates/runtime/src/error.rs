//! Why a request to the scheduler came to nothing.

use tocsin_engine::{FileState, JobName, OsText, Refusal, RunId, RunState};

/// Why a request to the scheduler came to nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No job has this name, or it was removed.
    #[error("there is no job {0}")]
    UnknownJob(JobName),
    /// The job has left its file.
    #[error(
        "job {0} is absent: it has left the jobs file. Put it back to carry on; `tocsin jobs --absent` lists such jobs. \
         `tocsin forget {0}` ends it: that cancels its runs and drops its state and its records of files, \
         so files that are still in its folder run again if it returns"
    )]
    AbsentJob(JobName),
    /// Only an absent job can be forgotten.
    #[error(
        "job {0} is not absent; take it out of the jobs file first, or delete it if it was made through the API"
    )]
    NotAbsent(JobName),
    /// A definition names a pool that does not exist.
    #[error("there is no pool `{0}`; pools are defined under [pools] in the jobs file")]
    UnknownPool(String),
    /// A definition names a calendar that does not exist.
    #[error(
        "there is no calendar `{0}`; calendars are defined under [calendars.NAME] in the jobs file"
    )]
    UnknownCalendar(String),
    /// No notifier has this name.
    #[error(
        "there is no notifier `{0}`; notifiers are defined under [notifiers.NAME] in the jobs file"
    )]
    UnknownNotifier(String),
    /// No maintenance has this number or name.
    #[error("there is no maintenance {0}; `tocsin maintenance list` shows them")]
    UnknownMaintenance(String),
    /// As many are open as may be.
    #[error(
        "{} maintenances are open, which is the limit; end one, or cover more jobs with a tag",
        tocsin_engine::Maintenance::MAX_IN_FORCE
    )]
    TooManyMaintenances,
    /// The entry of a definition's `after` with this index names no job, or closes a loop.
    #[error("{1}")]
    FaultyUpstream(usize, String),
    /// The first job cannot be removed, since the second waits for it.
    #[error("job {1} waits for job {0}; take it out of that job's `after` first")]
    Awaited(JobName, JobName),
    /// A jobs file names a job that was made through the API.
    #[error(
        "job {0} was made through the API; delete it there, or give the file's job another name"
    )]
    NameTaken(JobName),
    /// Other definitions in the same database hold a name.
    #[error("the {noun} `{1}` belongs to {2}; remove it there, or choose another name", noun = .0.as_str())]
    Owned(tocsin_store::Named, String, tocsin_store::Owner),
    /// A job has no record of this file.
    #[error("job {0} has no record of the file `{1}`; `tocsin files {0}` lists its files")]
    UnknownFile(JobName, OsText),
    /// A file cannot be run again while it is being dealt with.
    #[error("the file `{0}` is {1}; only one that is done or has failed can be run again")]
    FileBusy(OsText, FileState),
    /// Work that was done is repeated only on a clear request.
    #[error(
        "the file `{0}` is done; to run it again all the same, add `--force` (`force` in the API)"
    )]
    FileDone(OsText),
    /// Only a failure can be acknowledged.
    #[error("the file `{0}` is {1}; only one that has failed can be acknowledged")]
    FileNotFailed(OsText, FileState),
    /// The run did not fail, or its failure has been mended.
    #[error(
        "run {0} has no open failure, and its state is {1}; `tocsin status` lists the jobs that have one"
    )]
    NoOpenFailure(RunId, RunState),
    /// The run's work has been dealt with in this other way.
    #[error("a retry of run {0} could repeat its work: {1}. To retry it all the same, force it")]
    NeedlessRetry(RunId, String),
    /// What is stored of a job or a run is damaged. The request has changed nothing.
    #[error("what is stored of {0} cannot be read; {1}")]
    Damaged(String, &'static str),
    /// The engine turned the request down.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The database failed during this request.
    #[error(transparent)]
    Store(#[from] tocsin_store::Error),
    /// The scheduler has stopped, or could not commit the request.
    #[error("{0}")]
    Unavailable(String),
}
