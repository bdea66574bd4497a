//! Carries out one attempt of a Tocsin job.
//!
//! Once it has started a command, this crate collects every child of the process: see
//! [`adopt_orphans`].

mod command;
mod executor;
mod group;
mod reaper;
mod stop;

pub use command::find_program;
pub use executor::Executor;
pub use reaper::adopt_orphans;
pub use stop::{Stop, StopSignal, Stopper};
