//! Why a call came to nothing.

use std::fmt;

use tocsin_config::{Diagnostic, Severity};
use tocsin_runtime::StartError;
use tocsin_runtime::service::{self, ServiceError};

/// Why a scheduler, a worker or a client did not start, or did not do what it was asked.
///
/// It shows one line for each fault, with its place and a likely fix. It quotes nothing that may be
/// a secret.
///
/// ```
/// use tocsin::{ErrorKind, Job, Scheduler};
///
/// # #[tokio::main]
/// # async fn main() {
/// let job = Job::new("report").schedule("0 25 * * *");
/// let started = Scheduler::builder().database(":memory:").define(job).start().await;
/// let error = started.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Invalid);
/// assert!(error.to_string().starts_with("job report:"));
/// # }
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// What kind of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A definition, a setting or an argument is wrong.
    Invalid,
    /// There is no such job or run.
    NotFound,
    /// The job or run is in no state for it.
    Conflict,
    /// A server does not accept the token, or not for this.
    Denied,
    /// The database, the machine or the way to a server has failed, or the scheduler has stopped.
    Unavailable,
}

impl Error {
    /// What kind it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        let diagnostics = vec![Diagnostic::error(message.to_string())];
        Self { kind, diagnostics }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn located(diagnostics: Vec<Diagnostic>) -> Self {
        let kind = ErrorKind::Invalid;
        Self { kind, diagnostics }
    }

    pub(crate) fn of_input(diagnostic: Diagnostic) -> Self {
        Self::located(vec![diagnostic])
    }

    pub(crate) fn of_start(error: StartError) -> Self {
        match error {
            StartError::Invalid(diagnostics) => Self::located(diagnostics),
            StartError::Store(error) => Self::unavailable(error),
        }
    }

    pub(crate) fn of_service(error: ServiceError) -> Self {
        use service::ErrorKind::{BadRequest, Conflict, NotFound, Stale};
        match &error {
            ServiceError::Invalid(_) | ServiceError::Refused(BadRequest, _) => Self::invalid(error),
            ServiceError::Refused(NotFound, _) => Self::new(ErrorKind::NotFound, error),
            ServiceError::Refused(Conflict | Stale, _) => Self::new(ErrorKind::Conflict, error),
            ServiceError::Refused(..) => Self::unavailable(error),
            // The program may know more of its own database than a stranger.
            ServiceError::Store(cause) => Self::unavailable(cause),
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        let last = self.diagnostics.pop().map(|it| it.with_help(help));
        self.diagnostics.extend(last);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = (self.diagnostics.iter()).filter(|it| it.severity() == Severity::Error);
        for (index, error) in errors.map(Diagnostic::discreet).enumerate() {
            write!(f, "{}{error}", if index == 0 { "" } else { "\n" })?;
            error.help().map_or(Ok(()), |help| write!(f, "; {help}"))?;
        }
        Ok(())
    }
}

/// This is what `main` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
