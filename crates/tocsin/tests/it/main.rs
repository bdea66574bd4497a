//! The `tocsin` crate, as a program uses it.

mod controls;
mod handlers;
mod lifecycle;
mod owners;
mod programs;
mod remote;
mod sharing;
