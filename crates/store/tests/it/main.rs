//! The storage contract, on SQLite and on PostgreSQL.
#![allow(clippy::unwrap_used)]

mod connections;
mod leases;
