//! Carries out Tocsin's attempts, and watches its folders. This crate is internal to Tocsin.
//!
//! A [`Worker`] takes its orders from a [`Source`], and gives each attempt to the [`Runner`] for its
//! kind of action. It never sees the store.
//!
//! Each of the features `commands`, `http`, `javascript` and `mail` adds a runner, a kind of
//! notifier, or both. Only a process that has made the runner for commands, or a watchdog, has its children
//! collected by this crate.

// Several features share each helper, and a build with all of them finds those that none uses.
#![cfg_attr(
    not(all(feature = "commands", feature = "javascript", feature = "mail")),
    allow(dead_code, unused_imports, unused_variables)
)]

mod account;
mod attempt;
mod blocking;
#[cfg(feature = "commands")]
mod command;
mod condition;
#[cfg(feature = "http")]
mod http;
mod inheritance;
mod inspection;
mod launch;
mod log;
mod logs;
mod notify;
mod open_files;
mod permit;
#[cfg(feature = "commands")]
mod pipes;
mod platform;
mod progress;
mod reaper;
mod resolver;
mod restrictions;
mod run_data;
mod runner;
#[cfg(feature = "javascript")]
mod script;
pub mod secrets;
mod session;
#[cfg(feature = "commands")]
mod shebang;
pub mod source;
mod spawn;
pub mod spool;
mod stop;
mod task;
pub mod watch;
mod watchdog;
mod worker;

pub use account::{home_of, own_user};
pub use condition::verdict;
pub use inheritance::withhold_variable;
pub use log::Log;
pub use logs::{Buffer as LogBuffer, Output};
pub use notify::{Messenger, Refused, Undelivered};
pub use permit::{Deadlines, RunPermit, Uptime};
pub use platform::{boot_id, hide_memory, release_memory};
pub use progress::Reporter;
pub use reaper::adopt_orphans;
use runner::Sink;
pub use runner::{Context, Runner, idempotency_key};
#[cfg(feature = "javascript")]
pub use script::syntax_error;
pub use source::Source;
pub use stop::{Stop, StopSignal};
pub use watchdog::Watchdog;
pub use worker::Worker;
#[cfg(feature = "commands")]
pub use {
    command::{Commands, find_program, has_program},
    shebang::script_fault,
};

/// Finds nothing, since this build cannot read scripts. Their attempts fail, and say so.
#[cfg(not(feature = "javascript"))]
pub fn syntax_error(
    _script: &tocsin_engine::JavaScript,
    _is_step: bool,
) -> Option<(usize, String)> {
    None
}

/// Why this build cannot do something.
fn lacks_feature(feature: &str) -> String {
    format!("this program was built without Tocsin's Cargo feature `{feature}`")
}
