//! Tests of the public interface.

mod actions;
mod diagnostic;
mod ics;
mod job;
mod jobs_file;
mod maintenance;
mod manifest;
mod params;
mod source;
mod steps;
mod watch;
