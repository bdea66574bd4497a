//! Several real servers on one real PostgreSQL.

mod clocks;
mod commits;
mod deployments;
mod folders;
mod following;
mod freezes;
pub(crate) mod harness;
mod inputs;
mod labels;
mod outages;
pub(crate) mod pager;
mod proxy;
mod race;
mod relay;
mod requests;
mod rules;
mod sessions;
mod soak;
mod startup;
mod stops;
mod tripwire;
pub(crate) mod witness;
mod workflows;
