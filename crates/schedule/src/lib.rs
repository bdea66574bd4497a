//! Schedules in many languages: one model, its occurrences, and an English sentence.

mod calendar;
mod cursor;
mod describe;
mod dialect;
mod dialects;
mod dst;
mod error;
mod event;
mod interval;
mod iter;
mod model;
mod occurrence;
mod parser;
mod schedule;
mod serialize;
mod skip;
mod suggest;
mod zone;

pub use cursor::Cursor;
pub use dialect::Dialect;
pub use dst::{ClockChange, DstFold, DstGap};
pub use error::{Error, ErrorKind, Warning};
pub use event::{EventFilter, EventKind, EventOutcome};
pub use iter::{Earlier, Occurrences};
pub use jiff;
pub use occurrence::Occurrence;
pub use parser::{MAX_SCHEDULE_BYTES, Parser};
pub use schedule::Schedule;
pub use skip::Skipped;
pub use zone::find_zone;
