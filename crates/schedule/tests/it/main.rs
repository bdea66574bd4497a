//! The library, as its users call it.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod advice;
mod aws;
mod bulk;
mod cleo;
mod clock_changes;
mod conformance;
mod convert;
mod cron_family;
mod cursors;
mod examples;
mod generate;
mod hints;
mod jenkins;
mod mistakes;
mod oddjob;
mod parsing;
mod properties;
mod robfig;
mod rrule;
mod sentences;
mod spring;
mod storage;
mod support;
mod systemd;
