//! What went wrong with a request, and what would put it right.

use std::error::Error as StdError;
use std::io::Read;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::LOCATION;
use tocsin_api::ProblemDetails;
use tocsin_config::Diagnostic;

use super::access::{Address, Token};
use crate::failure::Failure;

const MAX_PROBLEM_BYTES: u64 = 1 << 20;
const CHECK_URL: &str = "check the address and any path prefix in --url or TOCSIN_URL";

/// What rustls says of a handshake, and what to do. The first that matches counts.
#[rustfmt::skip]
const TLS_HELP: [(&str, &str); 5] = [
    ("CaUsedAsEndEntity", "the server's certificate is an authority's; make it with basicConstraints=CA:FALSE"),
    ("UnknownIssuer", "name the authority that signed it with --ca-file or TOCSIN_CA_FILE"),
    ("not valid for name", "use one of the certificate's names in --url or TOCSIN_URL"),
    ("invalid peer certificate", "check the server's --tls-cert, and any --ca-file or TOCSIN_CA_FILE"),
    ("InvalidContentType", "that port does not speak HTTPS; use http://, or give the server --tls-cert"),
];

#[derive(Debug)]
pub(crate) struct Error {
    /// Set only if the API itself refused the request, and not some proxy or other server.
    status: Option<StatusCode>,
    diagnostic: Diagnostic,
}

impl Error {
    pub(crate) fn is_not_found(&self) -> bool {
        self.status == Some(StatusCode::NOT_FOUND)
    }

    /// What went wrong, in the server's words if it answered.
    pub(crate) fn detail(&self) -> &str {
        self.diagnostic.message()
    }

    /// Whether a server that is restarting could be the cause.
    pub(crate) fn may_pass(&self) -> bool {
        self.status.is_none_or(|status| status.is_server_error())
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            diagnostic: self.diagnostic.with_help(help),
            ..self
        }
    }

    fn new(message: String) -> Self {
        Self {
            status: None,
            diagnostic: Diagnostic::error(message),
        }
    }

    pub(super) fn unanswered(address: &Address, error: &reqwest::Error) -> Self {
        let cause = root_cause(error);
        if !error.is_connect() {
            return Self::new(format!("no answer from {address}: {cause}"))
                .with_help("the request may have been carried out; look before you repeat it");
        }
        let help = match TLS_HELP.iter().find(|(sign, _)| cause.contains(sign)) {
            Some((_, help)) => *help,
            None if address.is_loopback() => {
                "start one with `tocsin serve`, or name another with --url or TOCSIN_URL"
            }
            None => CHECK_URL,
        };
        Self::new(format!("cannot reach a server at {address}: {cause}")).with_help(help)
    }

    pub(crate) fn interrupted(error: &(dyn StdError + 'static)) -> Self {
        Self::new(format!(
            "the server's answer broke off: {}",
            root_cause(error)
        ))
    }

    /// For a log that could not be taken up again, where `self` was the last failure.
    pub(super) fn gone(self, address: &Address, waited: Duration) -> Self {
        let waited = jiff::SignedDuration::try_from(waited).unwrap_or(jiff::SignedDuration::MAX);
        Self::new(format!(
            "the server at {address} went away, and was not back within {waited:#}: {}",
            self.diagnostic.message()
        ))
        .with_help(
            "the log may be incomplete; `tocsin logs` prints all of it once a server is back",
        )
    }

    pub(super) fn foreign(address: &Address, error: &serde_json::Error) -> Self {
        Self::new(format!(
            "the answer from {address} is not Tocsin's: {error}"
        ))
        .with_help(CHECK_URL)
    }

    pub(super) fn refused(response: Response, address: &Address, token: &Token) -> Self {
        let status = response.status();
        if let Some(target) = response.headers().get(LOCATION) {
            let target = String::from_utf8_lossy(target.as_bytes());
            return Self::new(format!("{address} redirects to {target}")).with_help(CHECK_URL);
        }
        let Ok(problem) =
            serde_json::from_reader::<_, ProblemDetails>(response.take(MAX_PROBLEM_BYTES))
        else {
            let error = Self::new(format!("{address} answered {status}"));
            return if status.is_server_error() {
                error
            } else {
                error.with_help(CHECK_URL)
            };
        };
        let diagnostic = match (status, token) {
            (StatusCode::UNAUTHORIZED, Token::Missing(cause)) => {
                Diagnostic::error(format!("{address} wants a token, and there is none: {}", cause.message()))
                    .with_help("set TOCSIN_TOKEN, or run this as the user that runs the server")
            }
            (StatusCode::UNAUTHORIZED, _) => {
                Diagnostic::error(format!("{address} does not accept the token in {}", token.origin()))
                    .with_help("set TOCSIN_TOKEN to the server's own, or to one from `tocsin token create`")
            }
            (StatusCode::FORBIDDEN, _) => Diagnostic::error(problem.detail)
                .with_help("an administrator can make a token with a stronger role: `tocsin token create NAME --role ROLE`"),
            _ => Diagnostic::error(problem.detail),
        };
        Self {
            status: Some(status),
            diagnostic,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.status.map(|status| status.as_u16()) {
            Some(400 | 404 | 413 | 422) => Self::BadInput(error.diagnostic),
            _ => Self::Failed(error.diagnostic),
        }
    }
}

/// The outer layers of an HTTP error say only that the request failed.
pub(super) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
