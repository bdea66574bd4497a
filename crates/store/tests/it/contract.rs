//! What a store promises, whichever database is behind it.

mod access;
mod alerts;
mod checkpoints;
mod claims;
mod definitions;
mod files;
mod jobs;
mod logs;
mod precedence;
mod pruning;
mod recipients;
mod runs;
mod servers;
mod stranded;
mod work;
