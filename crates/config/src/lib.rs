//! Reads jobs files and other schedulers' files into Tocsin job definitions.

mod diagnostic;
mod duration;
mod source;

pub use diagnostic::{Diagnostic, Severity, nearest, printable};
pub use duration::parse_duration;
pub use source::{MAX_FILE_BYTES, Source};
