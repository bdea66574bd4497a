//! Which files have stayed the same for long enough. It is given the scans and their times.
//!
//! A modification time is only ever compared with itself: it may come from another machine's clock,
//! and an upload may set it to anything.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tocsin_engine::{FolderId, SeenFile};

use super::{FileId, Scan, Sighting};

/// Why a scan lacks a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// It may still be there.
    Unknown,
    /// It has another name.
    Renamed,
    /// It is not there.
    Gone,
}

/// A file that is no longer at its path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Departure {
    /// Where it was.
    pub path: PathBuf,
    /// Whether it went before it was handed over, other than by a rename.
    pub vanished: bool,
}

/// What successive scans have shown of each file.
#[derive(Debug)]
pub struct Settling {
    settle: Duration,
    files: HashMap<PathBuf, Tracked>,
    /// When the last scan that could read everything began.
    last_whole_scan: Option<Instant>,
}

#[derive(Debug)]
struct Tracked {
    sighting: Sighting,
    phase: Phase,
    /// Whether the latest scan found it.
    present: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// It last changed before `since`, and after `after` if that is known.
    Settling {
        since: Instant,
        after: Option<Instant>,
    },
    Settled,
    HandedOver,
}

impl Settling {
    /// Starts with the files that have been handed over before.
    pub fn new(settle: Duration, seen: Vec<(PathBuf, SeenFile)>) -> Self {
        let tracked = |file| Tracked {
            sighting: Sighting { file, id: None },
            phase: Phase::HandedOver,
            present: false,
        };
        Self {
            settle,
            files: seen
                .into_iter()
                .map(|(path, file)| (path, tracked(file)))
                .collect(),
            last_whole_scan: None,
        }
    }

    /// Takes a scan that was made `during` some time. `explain` is asked about each known file that it lacks.
    pub fn observe(
        &mut self,
        scan: &Scan,
        during: Range<Instant>,
        mut explain: impl FnMut(&Path, FolderId, Option<FileId>) -> Absence,
    ) -> Vec<Departure> {
        let fresh = Phase::Settling {
            since: during.end,
            after: self.last_whole_scan,
        };
        for (path, &sighting) in &scan.files {
            if !self.files.contains_key(path) {
                self.files.insert(
                    path.clone(),
                    Tracked {
                        sighting,
                        phase: fresh,
                        present: true,
                    },
                );
            }
        }
        let mut departures = Vec::new();
        self.files.retain(|path, known| {
            let found = scan.files.get(path);
            known.present = found.is_some();
            let Some(&found) = found else {
                let awaited = known.phase != Phase::HandedOver;
                let absence = explain(
                    path,
                    known.sighting.file.folder,
                    known.sighting.id.filter(|_| awaited),
                );
                if absence != Absence::Unknown {
                    let vanished = awaited && absence == Absence::Gone;
                    departures.push(Departure {
                        path: path.clone(),
                        vanished,
                    });
                }
                return absence == Absence::Unknown;
            };
            if std::mem::replace(&mut known.sighting, found).file.stamp != found.file.stamp {
                known.phase = fresh;
            }
            if let Phase::Settling { since, .. } = known.phase
                && during.start.saturating_duration_since(since) >= self.settle
            {
                known.phase = Phase::Settled;
            }
            true
        });
        if scan.unreadable.is_empty() {
            self.last_whole_scan = Some(during.start);
        }
        departures
    }

    /// The files of the latest scan that have settled and were not handed over, the oldest first.
    pub fn settled(&self) -> Vec<(&Path, SeenFile)> {
        let files = self.files.iter();
        let mut settled: Vec<_> = files
            .filter(|(_, known)| known.present && known.phase == Phase::Settled)
            .map(|(path, known)| (path.as_path(), known.sighting.file))
            .collect();
        settled.sort_unstable_by_key(|&(path, file)| (file.stamp.modified, path.as_os_str()));
        settled
    }

    /// Leaves a file out of [`settled`](Self::settled) until it changes.
    pub fn hand_over(&mut self, path: &Path) {
        if let Some(known) = self.files.get_mut(path) {
            known.phase = Phase::HandedOver;
        }
    }

    /// If some file may have settled by `instant` without our having seen it, when a scan can tell.
    pub fn doubt_about(&self, instant: Instant) -> Option<Instant> {
        let doubted = |known: &Tracked| match known.phase {
            Phase::Settling { since, after }
                if known.present
                    && after.is_none_or(|after| {
                        instant.saturating_duration_since(after) > self.settle
                    }) =>
            {
                since.checked_add(self.settle)
            }
            _ => None,
        };
        self.files.values().filter_map(doubted).min()
    }
}
