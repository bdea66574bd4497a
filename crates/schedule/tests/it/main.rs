//! The library, as its users call it.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod advice;
mod cleo;
mod clock_changes;
mod conformance;
mod convert;
mod cron_family;
mod cursors;
mod examples;
mod generate;
mod oddjob;
mod parsing;
mod properties;
mod rrule;
mod sentences;
mod storage;
mod support;
mod systemd;
