//! Tests that run the real `tocsin` binary.

mod client;
mod inspect;
mod process;
mod run;
mod run_manifest;
mod serve;
mod serve_commands;
mod serve_faults;
mod server;
mod support;
mod watchdog;
