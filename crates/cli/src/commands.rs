//! One module for each command: its arguments, its help, and a `run` method.

pub(crate) mod calendar;
pub(crate) mod check;
pub(crate) mod client;
pub(crate) mod completions;
pub(crate) mod convert;
pub(crate) mod db;
pub(crate) mod explain;
pub(crate) mod import;
pub(crate) mod list;
pub(crate) mod man;
pub(crate) mod run;
pub(crate) mod schema;
pub(crate) mod serve;
pub(crate) mod simulate;
pub(crate) mod worker;
