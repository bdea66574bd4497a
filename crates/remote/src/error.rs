//! Why a worker cannot start or go on.

use std::path::PathBuf;

use crate::Address;

/// Why a worker cannot start or go on.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address is neither HTTPS nor on this machine.
    #[error(
        "{0} is plain HTTP beyond this machine, and whoever answers there could give this worker work"
    )]
    PlainHttp(Address),
    /// Another of its settings cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A server's certificate does not prove who it is.
    #[error("cannot trust {0}: {1}")]
    Untrusted(Address, String),
    /// A server has refused its token.
    #[error("{0} refuses this worker's token: {1}")]
    Token(Address, String),
    /// A server has refused to register it.
    #[error("{0} does not take this worker: {1}")]
    Refused(Address, String),
    /// It has stopped before any server took these.
    #[error(
        "no server has taken {count} result{}{}",
        if *.count == 1 { "" } else { "s" },
        .folder.as_ref().map_or(String::new(), |it| format!("; the next worker delivers what is in {}", it.display())),
    )]
    Undelivered {
        /// How many.
        count: usize,
        /// Where they wait, if it has a spool.
        folder: Option<PathBuf>,
    },
    /// One of its tasks has panicked, or its Tokio runtime has ended.
    #[error("the worker has stopped unexpectedly")]
    Abandoned,
}
