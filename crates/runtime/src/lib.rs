//! The loop that joins Tocsin's clock, engine, store and worker. This crate is internal to Tocsin.
//!
//! A [`Scheduler`] makes one pass at a time it is given: one transaction over every job that needs a
//! step. [`Runtime`] drives it from a real clock and has the attempts carried out; [`Simulation`]
//! drives it from a virtual one and carries out none. Callers meet it as a [`service::Service`].
//!
//! The feature `testing` lets tests do their own work inside a pass.

// Without that feature, the methods of `Pass` are out of everyone's reach.
#![cfg_attr(not(feature = "testing"), allow(unreachable_pub))]

/// Makes a method that hands out a `Pass` or the store public only with the feature `testing`.
macro_rules! public_for_tests {
    ($(#[$doc:meta])* pub $($method:tt)*) => {
        #[cfg(feature = "testing")]
        $(#[$doc])*
        pub $($method)*

        #[cfg(not(feature = "testing"))]
        pub(crate) $($method)*
    };
}

mod after;
mod alarm;
mod alerts;
mod calendars;
mod claims;
mod clock;
mod deadlines;
mod effort;
mod error;
mod events;
mod failures;
mod file;
mod files;
mod handle;
mod inputs;
mod large_runs;
mod lease;
mod liveness;
mod logs;
mod maintenance;
mod metrics;
mod pass;
mod placement;
mod queues;
mod requests;
mod runtime;
mod scheduler;
pub mod service;
mod simulation;
mod source;
mod spool;
mod startup;
mod upkeep;
mod verdict;
mod watchers;
mod workers;

pub use alerts::deliver_alerts;
pub use calendars::watch_calendars;
pub use clock::{Clock, SystemClock};
pub use error::Error;
pub use file::{JobsSource, Program};
pub use files::FileChoice;
pub use handle::{Handle, Health};
pub use liveness::{watch_servers, what_is_missing};
pub use maintenance::End;
use metrics::Metrics;
#[cfg(not(feature = "testing"))]
use pass::Pass;
pub use runtime::Runtime;
pub use scheduler::{JobUpdate, Report, Scheduler, Settings, Unstored};
pub use simulation::{Behaviour, Simulation};
pub use spool::{spool_of, spooled_results};
pub use startup::{StartError, StartGate};
pub use upkeep::prune_idle_jobs;
pub use verdict::read_verdict;
#[cfg(feature = "testing")]
pub use {file::FileChanges, pass::Pass};
