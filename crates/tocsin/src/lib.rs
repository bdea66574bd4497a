//! A durable job scheduler to embed in a Rust program.
//!
//! It is the scheduler of `tocsin serve`, with the program's own functions as actions. Runs are
//! stored before they start, missed occurrences are caught up, failures are retried, and several
//! processes can share one PostgreSQL database.
//!
//! ```
//! use tocsin::{BoxError, Run, Scheduler};
//!
//! async fn report(run: Run) -> Result<String, BoxError> {
//!     Ok(format!("the report for {}", run.scheduled_at()))
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), tocsin::Error> {
//! let scheduler = Scheduler::builder()
//!     .database(":memory:") // or "jobs.db", or "postgres://…"
//!     .job("report", "0 9 * * MON-FRI", report)
//!     .start()
//!     .await?;
//!
//! let id = scheduler.trigger("report").await?;
//! scheduler.wait(&id).await?;
//! let text: String = scheduler.output(&id).await?;
//! assert!(text.starts_with("the report for"));
//!
//! scheduler.shutdown().await
//! # }
//! ```
//!
//! It needs a Tokio runtime with timers and I/O, and does its blocking work on other threads. It
//! sets no signal handler and no `tracing` subscriber, and starts no process unless it is asked to
//! run commands.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `postgres` | PostgreSQL as the database |
//! | `http` | HTTP actions, and webhooks for alerts |
//! | `javascript` | JavaScript actions, and `http` |
//! | `mail` | Alerts by mail |
//! | `commands` | Commands as actions and notifiers, with `Builder::commands` |
//! | `remote` | `Worker`, which runs handlers for a server, and `Client`, which calls its API |
//! | `web` | The REST API, the pages and the metrics, with `Builder::web` |

mod builder;
#[cfg(feature = "commands")]
mod commands;
mod database;
mod error;
mod handler;
mod host;
#[doc(hidden)]
pub mod internal;
mod job;
mod journal;
#[cfg(feature = "remote")]
mod remote;
mod scheduler;
pub mod testing;

pub use jiff;
#[doc(inline)]
pub use tocsin_engine::{
    AttemptProgress, InvalidId, JobName, OnFailure, OnLost, Outcome, Overlap, RunId, RunState,
};
pub use tocsin_schedule as schedule;

pub use self::builder::Builder;
#[cfg(feature = "commands")]
pub use self::commands::Commands;
pub use self::error::{Error, ErrorKind};
pub use self::handler::{BoxError, Cancelled, Event, Handler, Permanent, Run, RunError};
pub use self::job::{CatchUp, Job};
#[cfg(feature = "remote")]
pub use self::remote::{Client, ClientBuilder, Worker, WorkerBuilder};
pub use self::scheduler::{
    AttemptRecord, Batch, Maintenance, RunRecord, Scheduler, Status, Trigger, Trouble,
};
