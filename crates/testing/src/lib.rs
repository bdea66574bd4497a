//! PostgreSQL databases, and a mount that hangs, for Tocsin's own tests. Whatever goes wrong here panics.
//! This crate is internal to Tocsin.

mod cluster;
mod database;
mod mounts;
mod pooler;
mod programs;
mod sql;

pub use cluster::Postgres;
pub use database::Database;
pub use mounts::with_hung_mount;
pub use pooler::PgBouncer;
pub use programs::psql;
