//! Reads jobs files and other schedulers' files into Tocsin job definitions.
//! This crate is internal to Tocsin.

mod calendar;
mod diagnostic;
pub mod disk;
mod duration;
mod fault;
mod host;
pub mod ics;
mod import;
mod job;
mod jobs_file;
mod manifest;
mod outline;
mod shape;
mod source;

use tocsin_engine::{shell, template};

pub use calendar::{HolidayList, parse_weekday};
pub use diagnostic::{Diagnostic, Severity, nearest, printable};
pub use duration::parse_duration;
pub use fault::{Fault, Segment};
pub use host::{EnvFileFault, Host};
pub use import::{Import, ImportFormat, ImportOptions};
pub use job::{
    DraftJob, JobContext, ResolvedJob, draft_job, has_too_many_steps, job_schema, loop_of_jobs,
    parse_handler_glob, parse_label, parse_own_label, resolve_job, script_errors, upstream_pointer,
};
pub use jobs_file::{
    JobText, JobsFile, LoadOptions, MAX_DIAGNOSTICS, Place, inherited_zone, job_as_toml,
    jobs_file_schema,
};
pub use manifest::{FailureMode, Manifest, ManifestSchedule};
pub use source::{MAX_FILE_BYTES, Source};

/// The keys that say what a job does. It has one of them.
pub const ACTIONS: [&str; 7] = [
    "command",
    "handler",
    "heartbeat",
    "http",
    "javascript",
    "noop",
    "steps",
];
