//! Reads jobs files and other schedulers' files into Tocsin job definitions.

mod diagnostic;
mod duration;
mod manifest;
mod outline;
mod source;

pub use diagnostic::{Diagnostic, Severity, nearest, printable};
pub use duration::parse_duration;
pub use manifest::{FailureMode, Manifest, ManifestRetry, ManifestSchedule};
pub use source::{MAX_FILE_BYTES, Source};
