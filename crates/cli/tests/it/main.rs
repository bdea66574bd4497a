//! Tests that run the real `tocsin` binary.

mod alerts;
mod browser;
mod browser_editor;
mod browser_pages;
mod calendar;
mod client;
mod events;
mod files;
mod heartbeats;
mod http;
mod import;
mod inspect;
mod javascript;
mod jobs_file;
mod poller;
mod process;
mod run;
mod run_manifest;
mod serve;
mod serve_commands;
mod serve_faults;
mod server;
mod simulate;
mod site;
mod support;
mod watchdog;
