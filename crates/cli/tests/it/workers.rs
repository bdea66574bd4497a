//! Real workers, and the real servers that they work for.

mod access;
mod by_hand;
mod deaths;
mod explanations;
mod folders;
pub(crate) mod harness;
mod meddler;
mod messages;
mod outages;
mod stops;
mod usage;
