//! Schedules in many languages: one model, its occurrences, and an English sentence.

mod dst;
mod error;
mod occurrence;

pub use dst::{DstFold, DstGap};
pub use error::{Error, ErrorKind, Warning};
pub use occurrence::Occurrence;
