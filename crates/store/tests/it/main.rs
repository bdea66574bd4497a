//! The storage contract, on SQLite and on PostgreSQL.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod connections;
mod contract;
mod formats;
mod leases;
mod stalls;
mod support;
mod tls;
