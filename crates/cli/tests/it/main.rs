//! Tests that run the real `tocsin` binary.

mod inspect;
mod process;
mod run;
mod run_manifest;
mod support;
mod watchdog;
