//! Tests of the public interface.

mod actions;
mod after;
mod conditions;
mod diagnostic;
mod guards;
mod ics;
mod inheritance;
mod job;
mod jobs_file;
mod maintenance;
mod manifest;
mod params;
mod portable;
mod source;
mod steps;
mod watch;
