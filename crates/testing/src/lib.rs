//! PostgreSQL databases for Tocsin's own tests. Whatever goes wrong here panics.

mod cluster;
mod database;
mod programs;
mod sql;

pub use cluster::Postgres;
pub use database::Database;
