//! Tests that run the real `tocsin` binary.

mod client;
mod files;
mod import;
mod inspect;
mod jobs_file;
mod process;
mod run;
mod run_manifest;
mod serve;
mod serve_commands;
mod serve_faults;
mod server;
mod simulate;
mod support;
mod watchdog;
