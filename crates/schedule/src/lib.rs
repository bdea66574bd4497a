//! Schedules in many languages: one model, its occurrences, and an English sentence.
//!
//! ```
//! use tocsin_schedule::{Parser, find_zone};
//!
//! let schedule = Parser::new().zone(find_zone("Europe/Berlin")?).parse("0 9 * * MON-FRI")?;
//! assert_eq!(schedule.describe(), "At 09:00 on Monday to Friday");
//!
//! let saturday = "2026-01-03T12:00Z".parse()?;
//! let next = schedule.next_after(saturday).unwrap();
//! assert_eq!(next.start, "2026-01-05T09:00+01:00".parse()?);
//! let last = schedule.before(saturday)?.next().unwrap();
//! assert_eq!(last.start, "2026-01-02T09:00+01:00".parse()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Parser`] reads any [`Dialect`] into a [`Schedule`], which gives [`Occurrence`]s through
//! iterators or through a [`Cursor`] that can be stored. The library never reads a clock: every
//! question names its instant.
//!
//! # What can be relied on
//!
//! - Starts increase strictly, across clock changes too. [`DstGap`] and [`DstFold`] say what
//!   becomes of skipped and repeated wall times.
//! - A calendar schedule has one sequence, whatever instant it is asked from and in whichever
//!   direction. Only schedules that count or anchor, such as `every 5m`, depend on their start.
//! - "Never" is an ordinary answer: `0 0 30 2 *` parses, and has no next occurrence.
//! - No text causes a panic. An [`Error`] gives the faulty bytes and what would work:
//!
//! ```
//! let text = "0 9 * * FRI-MON";
//! let error = text.parse::<tocsin_schedule::Schedule>().unwrap_err();
//! assert_eq!(&text[error.span()], "FRI-MON");
//! assert_eq!(error.help(), Some("to wrap around, write `FRI-SAT,SUN-MON`"));
//! ```

mod advice;
mod budget;
mod calendar;
mod convert;
mod cursor;
mod describe;
mod dialect;
mod dialects;
mod dst;
mod duration;
mod error;
mod event;
mod handover;
mod holidays;
mod interval;
mod iter;
mod kind;
mod model;
mod occurrence;
mod parser;
mod schedule;
mod serialize;
mod skip;
mod suggest;
mod windows;
mod zone;

pub use budget::Budget;
pub use convert::Conversion;
pub use cursor::Cursor;
pub use dialect::Dialect;
pub use dst::{ClockChange, DstFold, DstGap};
pub use duration::parse_duration;
pub use error::{Error, ErrorKind, Warning};
pub use event::{EventFilter, EventKind, EventOutcome};
pub use handover::Handover;
pub use holidays::{Alike, HolidayCursor, HolidayRule, Holidays, Placed, WorkingDays};
pub use iter::{Earlier, Occurrences};
pub use jiff;
pub use kind::Kind;
pub use occurrence::Occurrence;
pub use parser::{MAX_SCHEDULE_BYTES, Parser};
pub use schedule::Schedule;
pub use skip::Skipped;
pub use zone::find_zone;

/// A Cleo schedule as the choices that a form would make.
pub mod cleo {
    pub use crate::dialects::cleo::outline;
    pub use crate::dialects::cleo::outline::{MonthDays, Outline, Part, Times};
}

/// The time zones of iCalendar files.
pub mod icalendar {
    pub use crate::dialects::rrule::{find_tzid, read_vtimezone};
}

/// Whole Oddjob documents: their timers, retries and jobs.
pub mod oddjob {
    pub use crate::dialects::oddjob::{
        Exec, MAX_DOCUMENT_BYTES, Retry, RetryAt, Timer, each_timer, timers,
    };
}
