//! Tests of the public interface.

mod diagnostic;
mod job;
mod jobs_file;
mod manifest;
mod source;
mod watch;
