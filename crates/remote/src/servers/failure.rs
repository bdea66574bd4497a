//! Why a request came to nothing.

use std::error::Error as _;
use std::time::Duration;
use std::{fmt, io};

use reqwest::StatusCode;
use serde::Deserialize;
use tocsin_api::workers::UNKNOWN_WORKER;

use crate::{Address, Error};

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    address: Address,
    cause: String,
}

/// In the order of how much each tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// The certificate does not prove who answers.
    Untrusted,
    /// What answers has no such route, or sends it elsewhere.
    Misdirected,
    /// It may have taken effect, and may be answered another time.
    Unanswered,
    /// The server will never take this request, or a proxy finds it too large.
    Rejected,
    /// The server does not know this worker.
    Forgotten,
    /// The server does not accept the token for this.
    Unauthorized,
}

/// What tells a server's refusal from a proxy's.
#[derive(Deserialize)]
struct Problem {
    detail: String,
    code: Option<String>,
}

impl Failure {
    pub(super) fn unanswered(address: &Address, cause: impl fmt::Display) -> Self {
        Self {
            kind: Kind::Unanswered,
            address: address.clone(),
            cause: cause.to_string(),
        }
    }

    pub(super) fn of_transport(address: &Address, error: &reqwest::Error) -> Self {
        let mut cause: &(dyn std::error::Error + 'static) = error.source().unwrap_or(error);
        // An I/O error's source is that of the error inside it, which would be passed over.
        while let Some(inner) = (cause.downcast_ref().and_then(io::Error::get_ref))
            .map(|it| it as _)
            .or_else(|| cause.source())
        {
            cause = inner;
        }
        let kind = match cause.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(_)) => Kind::Untrusted,
            _ => Kind::Unanswered,
        };
        Self {
            kind,
            ..Self::unanswered(address, cause)
        }
    }

    pub(super) fn of_status(address: &Address, status: StatusCode, body: &[u8]) -> Self {
        let problem = serde_json::from_slice::<Problem>(body).ok();
        let kind = match (status.as_u16(), &problem) {
            (404, Some(it)) if it.code.as_deref() == Some(UNKNOWN_WORKER) => Kind::Forgotten,
            (401 | 403, Some(_)) => Kind::Unauthorized,
            (413, _) | (400 | 409 | 422, Some(_)) => Kind::Rejected,
            (300..400, _) | (404 | 405, Some(_)) => Kind::Misdirected,
            _ => Kind::Unanswered,
        };
        let cause = match (problem, kind) {
            (_, _) if status.is_redirection() => {
                format!("it answers {status}, and a worker follows no redirect")
            }
            (_, Kind::Misdirected) => {
                "it has no routes for workers; check the address, and the server's release".into()
            }
            (Some(problem), _) => problem.detail,
            (None, _) => format!("it answers {status}"),
        };
        Self {
            kind,
            ..Self::unanswered(address, cause)
        }
    }

    /// Whether any other server would say the same.
    pub(super) fn is_final(&self) -> bool {
        self.kind > Kind::Unanswered
    }

    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }

    /// For a failure that ends the worker.
    pub(crate) fn into_error(self) -> Error {
        match self.kind {
            Kind::Untrusted => Error::Untrusted(self.address, self.cause),
            Kind::Unauthorized => Error::Token(self.address, self.cause),
            _ => Error::Refused(self.address, self.cause),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.address, self.cause)
    }
}

/// The pauses after failures in a row.
#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    const FIRST: Duration = Duration::from_millis(50);
    const LONGEST: Duration = Duration::from_secs(2);

    /// Longer each time, up to `most`. It varies, so that workers do not come back together.
    pub(crate) async fn pause(&mut self, most: Duration) {
        self.0 = (self.0 * 2).clamp(Self::FIRST, Self::LONGEST);
        tokio::time::sleep(self.0.min(most).mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }

    /// Whether there has been a pause since it was made.
    pub(crate) fn has_paused(&self) -> bool {
        !self.0.is_zero()
    }
}
