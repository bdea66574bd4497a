//! Things that happen outside, and the folders in which they are looked for.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_schedule::{EventFilter, EventKind, EventOutcome, Schedule};

use crate::{InvalidPattern, Job, OsText, Pattern};

/// A file that arrived, or a session that ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventKind,
    /// How it went.
    pub outcome: EventOutcome,
    /// Who sent it; unset for a file that Tocsin saw itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The file's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<OsText>,
    /// Whose session or upload it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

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
    /// The events that any of its schedules names.
    pub fn events(&self) -> impl Iterator<Item = EventFilter> {
        self.schedule.iter().flat_map(Schedule::events)
    }

    /// Whether the schedule names events of this kind, with any outcome.
    pub fn awaits(&self, kind: EventKind) -> bool {
        self.events().any(|filter| filter.kind == kind)
    }

    /// Whether the schedule names events of this kind and outcome.
    pub fn accepts(&self, kind: EventKind, outcome: EventOutcome) -> bool {
        self.events().any(|filter| {
            filter.kind == kind && filter.outcome.is_none_or(|wanted| wanted == outcome)
        })
    }

    /// Whether an event that another system has sent is for this job.
    pub fn is_addressed_by(&self, event: &Event) -> bool {
        self.accepts(event.kind, event.outcome)
            && (self.source.is_none() || self.source == event.source)
    }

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
