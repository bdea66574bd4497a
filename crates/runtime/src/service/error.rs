//! Why a caller's request came to nothing.

use tocsin_api::Fault;

use tocsin_engine::Refusal;

use crate::Error;

/// An answer of the service.
pub type Result<T, E = ServiceError> = std::result::Result<T, E>;

/// Why a caller's request came to nothing. It is displayed as a sentence that any caller may read.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// It was turned down. It has changed nothing, unless the text says how much.
    #[error("{1}")]
    Refused(ErrorKind, String),
    /// What it sent has one or more faults.
    #[error("{}", .0.first().map(sentence).unwrap_or_default())]
    Invalid(Vec<Fault>),
    /// The database failed, and the transaction must be undone.
    #[error("{}", .0.for_anyone())]
    Store(#[from] tocsin_store::Error),
}

/// Why a request was turned down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The question cannot be answered as it was put.
    BadRequest,
    /// The token is unknown.
    Unauthenticated,
    /// The caller may not do this.
    Forbidden,
    /// What it names does not exist.
    NotFound,
    /// The worker that it comes from has left, or has been forgotten.
    UnknownWorker,
    /// What it names is in no state for it.
    Conflict,
    /// The job is not at the revision that the caller expected.
    Stale,
    /// The scheduler cannot take it now.
    Unavailable,
    /// The service itself went wrong.
    Internal,
}

/// A fault of a job's table, as the API gives it.
pub(super) fn shown_fault(fault: tocsin_config::Fault) -> Fault {
    Fault {
        pointer: fault.pointer(),
        message: fault.message,
        help: fault.help,
        span: fault.span.map(Into::into),
    }
}

fn sentence(fault: &Fault) -> String {
    let place = fault
        .pointer
        .strip_prefix('/')
        .map(|key| format!("{key}: "));
    let help = fault.help.as_ref().map(|help| format!("; {help}"));
    format!(
        "{}{}{}",
        place.unwrap_or_default(),
        fault.message,
        help.unwrap_or_default()
    )
}

impl ErrorKind {
    pub(super) fn because(self, detail: impl Into<String>) -> ServiceError {
        ServiceError::Refused(self, detail.into())
    }
}

impl ServiceError {
    /// One fault, of the value at a JSON pointer.
    pub fn invalid(pointer: &str, message: impl Into<String>) -> Self {
        Self::Invalid(vec![Fault::new(pointer, message)])
    }
}

/// The service's own JSON is read or written with `?`; a user's never is.
impl From<serde_json::Error> for ServiceError {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<Error> for ServiceError {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        match error {
            Error::Store(error) => Self::Store(error),
            Error::NotAbsent(_) | Error::Damaged(..) => ErrorKind::Conflict.because(detail),
            Error::UnknownJob(_) | Error::AbsentJob(_) | Error::Refused(Refusal::UnknownRun(_)) => {
                ErrorKind::NotFound.because(detail)
            }
            Error::UnknownFile(..) | Error::UnknownMaintenance(_) => {
                ErrorKind::NotFound.because(detail)
            }
            Error::TooManyMaintenances => ErrorKind::Conflict.because(detail),
            Error::FileBusy(..)
            | Error::FileDone(_)
            | Error::FileNotFailed(..)
            | Error::NoOpenFailure(..)
            | Error::NeedlessRetry(..) => ErrorKind::Conflict.because(detail),
            Error::UnknownCalendar(_) => Self::invalid("/holidays/calendar", detail),
            Error::FaultyUpstream(index, _) => Self::invalid(&format!("/after/{index}"), detail),
            Error::Awaited(..) => ErrorKind::Conflict.because(detail),
            Error::UnknownPool(_) => Self::invalid("/pool", detail),
            Error::UnknownNotifier(_) => Self::invalid("/notify", detail),
            Error::Refused(Refusal::UnknownStep(..)) => Self::invalid("/step", detail),
            Error::Refused(Refusal::OutputTooLarge(_)) => Self::invalid("/value", detail),
            Error::Refused(_) => ErrorKind::Conflict.because(detail),
            _ => ErrorKind::Unavailable.because(detail),
        }
    }
}
