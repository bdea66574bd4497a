//! Connects a worker to servers over HTTP. This crate is internal to Tocsin.
//!
//! A [`Remote`] gives a [`Worker`](tocsin_worker::Worker) a source that speaks the workers' protocol.
//! One loop polls, which takes attempts and renews them, and one reports. With a [`Spool`], what has
//! not been reported outlives the process. Nothing here changes the process that it is in.

mod address;
mod backlog;
mod clock;
mod error;
mod outbox;
mod remote;
mod servers;
mod session;
mod source;
mod spool;
mod succession;

pub use address::Address;
pub use error::Error;
pub use remote::{Remote, Settings};
pub use servers::{Access, Request, RequestError, Servers};
pub use spool::Spool;

/// A name that no other worker has.
fn new_id() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}
