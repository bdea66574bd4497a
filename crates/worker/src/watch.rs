//! Finding the files that a glob matches, and telling when they have settled.
//!
//! Folders are scanned, so they need no change notification. Every call that touches one may block
//! for as long as its file server does.

mod absence;
mod arrivals;
mod folder;
mod messages;
mod places;
mod polling;
mod scan;
mod settling;
mod version;
mod watcher;
mod watchers;

pub use absence::Absences;
pub use folder::{Folder, LocalFolder};
pub use messages::{Duty, Finding, KnownFile, Wanted, WatchId};
pub use scan::{FileId, Scan, Sighting};
pub use settling::{Absence, Departure, Inquiry, Settled, Settling};
pub use version::Reading;
pub(crate) use version::check_version;
pub use watcher::BATCH;
pub(crate) use watchers::Watchers;
