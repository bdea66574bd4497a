//! The files that a job watches, and what is remembered of each.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_schedule::EventKind;

use crate::{InvalidPattern, Job, OsText, Pattern};

/// The files that a job polls for, or whose arrival it waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// Where a relative `glob` starts. It is kept apart, since its own name may hold `*` or `[`.
    pub base: OsText,
    /// As it was written.
    pub glob: String,
    /// How long a file's size and modification time must stay the same.
    pub settle: Duration,
}

impl Watch {
    /// The default of `settle`.
    pub const SETTLE: Duration = Duration::from_secs(2);

    /// Reads the glob.
    pub fn pattern(&self) -> Result<Pattern, InvalidPattern> {
        Pattern::parse(self.base.as_path(), &self.glob)
    }
}

/// With its path, this tells one upload of a file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStamp {
    /// In bytes.
    pub size: u64,
    /// In nanoseconds since 1970, by the clock of whoever set it.
    pub modified: i64,
}

/// Tells a folder from the one that shows at its path when it is unmounted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FolderId {
    /// The file system's number.
    pub device: u64,
    /// The folder's number there.
    pub inode: u64,
}

/// What is remembered of a watched file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeenFile {
    /// Which upload it is.
    pub stamp: FileStamp,
    /// The folder that held it.
    pub folder: FolderId,
}

impl Job {
    /// The files whose arrival it waits for.
    pub fn inbox(&self) -> Option<&Watch> {
        self.watch
            .as_ref()
            .filter(|_| self.awaits(EventKind::FileArrives))
    }

    /// The files without which an occurrence does not run.
    pub fn gate(&self) -> Option<&Watch> {
        self.watch.as_ref().filter(|_| {
            self.schedule
                .as_ref()
                .is_some_and(|schedule| schedule.polls_files())
        })
    }
}
