//! The API as its users meet it: a real listener and runtime, on a clock that the tests set.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod access;
mod after;
mod backfill;
mod costs;
mod crowds;
mod damage;
mod dependencies;
mod drafts;
mod events;
mod heartbeats;
mod jobs;
mod locks;
mod logs;
mod metrics;
mod nesting;
mod nodes;
mod overview;
mod pages;
mod params;
mod queues;
mod recover;
mod releases;
mod requests;
mod runs;
mod service;
mod sessions;
mod support;
mod tags;
mod threads;
mod unheard;
mod why;
mod why_pipelines;
mod workers;
mod workflows;
