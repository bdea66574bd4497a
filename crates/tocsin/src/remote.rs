//! The crate against a server's address, in place of a database.

mod client;
mod connection;
mod worker;

pub use self::client::{Client, ClientBuilder};
pub use self::worker::{Worker, WorkerBuilder};
