//! Several real servers on one real PostgreSQL.

mod clocks;
mod commits;
mod freezes;
pub(crate) mod harness;
mod outages;
mod proxy;
mod race;
mod requests;
mod rules;
mod soak;
mod startup;
mod stops;
mod tripwire;
pub(crate) mod witness;
