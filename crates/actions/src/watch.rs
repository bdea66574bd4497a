//! Finding the files that a glob matches, and telling when they have settled.
//!
//! Folders are scanned, so they need no change notification. Every call that touches one may block
//! for as long as its file server does.

mod absence;
mod scan;
mod settling;

pub use absence::Absences;
pub use scan::{FileId, Scan, Sighting, try_reading};
pub use settling::{Absence, Departure, Settling};
