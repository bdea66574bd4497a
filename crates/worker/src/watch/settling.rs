//! Which files have stayed the same for long enough. It is given the scans and their times.
//!
//! A file's times are only ever compared with themselves here: they may come from another machine's
//! clock, and an upload may set one of them to anything.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tocsin_engine::{FileStamp, FolderId};

use super::{FileId, Scan, Sighting};

/// A file whose folder has gone is followed for this long. After that, only its record remembers it.
const FOLLOWED_AWAY: Duration = Duration::from_mins(1);

/// Why a scan lacks a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Absence {
    /// It may still be there.
    Unknown,
    /// It has another name.
    Renamed,
    /// It has left its folder.
    Gone,
    /// Its folder is not there.
    Away,
    /// Another folder stands where the watched one, or a mounted one, was.
    Replaced {
        /// Where.
        folder: PathBuf,
        /// Whether it is on another device.
        is_unmounted: bool,
    },
}

/// What [`Settling`] needs to know of the file system beyond a scan.
pub trait Inquiry {
    /// What has become of the file that was at `path`, in `folder`. If it was `unsettled`, a new name is looked for.
    fn explain(
        &mut self,
        path: &Path,
        folder: Option<FolderId>,
        unsettled: Option<FileId>,
    ) -> Absence;

    /// Whether the watched folder has been replaced, or one mounted or unmounted, since the scan began.
    fn is_scan_outdated(&mut self) -> bool;

    /// Whether some process is known to have the file open for writing.
    fn is_being_written(&mut self, path: &Path) -> bool;
}

/// Why a file is no longer followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Departure {
    /// It has left its folder.
    Gone,
    /// It has left its folder, other than by a rename, before it had settled.
    Unsettled,
    /// Its folder has gone, and may come back.
    Away,
}

/// A file that has settled.
#[derive(Clone, Debug)]
pub struct Settled {
    /// Where it is.
    pub path: PathBuf,
    /// Its size and times.
    pub stamp: FileStamp,
    /// Its folder; unset while that stands in for one that is missing.
    pub folder: Option<FolderId>,
    /// Whether its size or modification time is new, as opposed to its attributes alone.
    pub is_upload: bool,
    /// It last changed after this, if that is known.
    pub changed_after: Option<Instant>,
    /// It last changed before this.
    pub changed_before: Instant,
    /// Its content was last written after this, if that is known.
    pub written_after: Option<Instant>,
}

/// What successive scans have shown of each file.
#[derive(Debug)]
pub struct Settling {
    settle: Duration,
    files: HashMap<PathBuf, Tracked>,
    /// When the last scan that could read everything began.
    last_whole_scan: Option<Instant>,
    /// The folders that have been replaced, and how many files each has taken with it.
    replaced: BTreeMap<PathBuf, usize>,
    /// Someone has said that the replaced folders will not come back.
    is_reset: bool,
}

#[derive(Debug)]
struct Tracked {
    stamp: Option<FileStamp>,
    folder: Option<FolderId>,
    id: Option<FileId>,
    phase: Phase,
    is_upload: bool,
    /// Its folder is no longer, or never was, one to miss.
    is_stray: bool,
    /// It stands where a file of a missing folder was, and the record is still that file's.
    is_stand_in: bool,
    /// Whether the latest scan found it.
    present: bool,
    away_since: Option<Instant>,
    written_after: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// It starts to settle when a scan finds it.
    Expected,
    Settling(Change),
    /// It would have settled, were it not open for writing.
    Open(Change),
    Settled(Change),
    HandedOver,
}

/// A file last changed before `since`, and after `after` if that is known.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Change {
    since: Instant,
    after: Option<Instant>,
}

impl Tracked {
    fn new(stamp: Option<FileStamp>, folder: Option<FolderId>, phase: Phase) -> Self {
        Self {
            stamp,
            folder,
            id: None,
            phase,
            is_upload: false,
            is_stray: folder.is_none(),
            is_stand_in: false,
            present: false,
            away_since: None,
            written_after: None,
        }
    }

    fn see(&mut self, found: Sighting, is_stray: bool, change: Change) {
        let hides_one = !self.is_stray && self.phase == Phase::HandedOver;
        self.is_stand_in = is_stray && (self.is_stand_in || hides_one);
        let is_changed = self.stamp != Some(found.stamp) || self.phase == Phase::Expected;
        // The record must learn of another folder, or it could never see the file leave.
        let is_moved = self.folder != Some(found.folder) || self.is_stray != is_stray;
        if is_changed || (is_moved && self.phase == Phase::HandedOver) {
            self.phase = Phase::Settling(change);
        }
        let is_upload = self.stamp.is_none_or(|it| !it.resembles(&found.stamp));
        if is_upload || self.id.is_some_and(|id| id != found.id) {
            self.written_after = change.after;
        }
        self.is_upload |= is_upload;
        (self.stamp, self.folder, self.id) =
            (Some(found.stamp), Some(found.folder), Some(found.id));
        (self.is_stray, self.present, self.away_since) = (is_stray, true, None);
    }
}

impl Settling {
    /// Knows no file yet.
    pub fn new(settle: Duration) -> Self {
        Self {
            settle,
            files: HashMap::new(),
            last_whole_scan: None,
            replaced: BTreeMap::new(),
            is_reset: false,
        }
    }

    /// Adds a file that was handed over before.
    pub fn remember(&mut self, path: PathBuf, stamp: FileStamp, folder: Option<FolderId>) {
        self.files
            .insert(path, Tracked::new(Some(stamp), folder, Phase::HandedOver));
    }

    /// Sees to it that a file is reported, as settled or as gone, even if it stays as it was handed over.
    pub fn expect(&mut self, path: PathBuf, stamp: Option<FileStamp>, folder: Option<FolderId>) {
        let new = || Tracked::new(stamp, folder, Phase::Expected);
        let known = self.files.entry(path).or_insert_with(new);
        if known.phase == Phase::HandedOver {
            known.phase = Phase::Expected;
        }
    }

    /// Stops waiting for the folders that have been replaced.
    pub fn reset(&mut self) {
        self.is_reset = true;
    }

    /// Takes a scan that was made `during` some time, and returns the files that are no longer followed.
    pub fn observe(
        &mut self,
        scan: &Scan,
        during: Range<Instant>,
        inquiry: &mut dyn Inquiry,
    ) -> Vec<(PathBuf, Departure)> {
        let missing = self.explain_missing(scan, inquiry);
        // The scan and the explanations may then be of two folders, and one would pass for the other.
        if inquiry.is_scan_outdated() {
            return Vec::new();
        }
        let departures = self.account_for(missing, scan, during.start);
        let change = Change {
            since: during.end,
            after: self.last_whole_scan,
        };
        for (path, &found) in &scan.files {
            let known = match self.files.get_mut(path) {
                Some(known) => known,
                None => (self.files.entry(path.clone())).or_insert(Tracked::new(
                    None,
                    None,
                    Phase::Expected,
                )),
            };
            let is_stray = path.ancestors().any(|it| self.replaced.contains_key(it));
            known.see(found, is_stray, change);
            if let Phase::Settling(change) | Phase::Open(change) = known.phase
                && during.start.saturating_duration_since(change.since) >= self.settle
            {
                known.phase = match inquiry.is_being_written(path) {
                    true => Phase::Open(change),
                    false => Phase::Settled(change),
                };
            }
        }
        if scan.unreadable.is_empty() {
            self.last_whole_scan = Some(during.start);
        }
        departures
    }

    fn explain_missing(&self, scan: &Scan, inquiry: &mut dyn Inquiry) -> Vec<(PathBuf, Absence)> {
        (self.files.iter())
            .filter(|(path, _)| !scan.files.contains_key(*path))
            .map(|(path, known)| {
                let unsettled = known.id.filter(|_| known.is_upload);
                (path.clone(), inquiry.explain(path, known.folder, unsettled))
            })
            .collect()
    }

    fn account_for(
        &mut self,
        missing: Vec<(PathBuf, Absence)>,
        scan: &Scan,
        now: Instant,
    ) -> Vec<(PathBuf, Departure)> {
        let is_reset = std::mem::take(&mut self.is_reset);
        let (mut departures, mut survivors) = (Vec::new(), HashMap::new());
        self.replaced.clear();
        for (path, absence) in missing {
            let device = self
                .files
                .get(&path)
                .and_then(|known| Some(known.folder?.device));
            let has_survivor = matches!(&absence, Absence::Replaced { folder, .. }
                if *survivors.entry((folder.clone(), device)).or_insert_with(|| self.has_survivor(scan, folder, device)));
            let Some(known) = self.files.get_mut(&path) else {
                continue;
            };
            known.present = false;
            known.is_stray |= has_survivor;
            let is_away = matches!(absence, Absence::Away | Absence::Replaced { .. });
            known.away_since = is_away.then(|| known.away_since.unwrap_or(now));
            let is_given_up = is_reset
                || (known.away_since)
                    .is_some_and(|at| now.saturating_duration_since(at) >= FOLLOWED_AWAY);
            let departure = match absence {
                Absence::Unknown => continue,
                Absence::Gone | Absence::Renamed if known.is_stand_in => Departure::Away,
                Absence::Gone if known.is_upload => Departure::Unsettled,
                Absence::Gone | Absence::Renamed => Departure::Gone,
                // An event told of it, and no scan has ever found it.
                Absence::Away if known.stamp.is_none() => Departure::Gone,
                Absence::Replaced {
                    folder,
                    is_unmounted,
                } if !known.is_stray
                    && !is_reset
                    && (is_unmounted || (known.phase == Phase::HandedOver && !is_given_up)) =>
                {
                    *self.replaced.entry(folder).or_default() += 1;
                    continue;
                }
                Absence::Away | Absence::Replaced { .. } if is_given_up => Departure::Away,
                Absence::Away | Absence::Replaced { .. } => continue,
            };
            self.files.remove(&path);
            departures.push((path, departure));
        }
        departures
    }

    /// Whether `folder` still has a file that it had on `device`. It has then only been given new numbers.
    fn has_survivor(&self, scan: &Scan, folder: &Path, device: Option<u64>) -> bool {
        scan.files.iter().any(|(path, found)| {
            path.starts_with(folder)
                && self.files.get(path).is_some_and(|known| {
                    !known.is_stray
                        && known.folder.map(|it| it.device) == device
                        && known.stamp.is_some_and(|it| it.resembles(&found.stamp))
                })
        })
    }

    /// The first folder that has been replaced, in words.
    pub fn fault(&self) -> Option<String> {
        let (folder, _) = self.replaced.first_key_value()?;
        Some(format!(
            "{folder:?} is not the folder that it was, and has none of its files; \
             mount it again, or accept it with `tocsin reset`"
        ))
    }

    /// The files of the latest scan that have settled and were not handed over, the oldest first.
    pub fn settled(&self) -> Vec<Settled> {
        let settled = self
            .files
            .iter()
            .filter_map(|(path, known)| match known.phase {
                Phase::Settled(change) if known.present => Some(Settled {
                    path: path.clone(),
                    stamp: known.stamp?,
                    folder: known.folder.filter(|_| !known.is_stray),
                    is_upload: known.is_upload,
                    changed_after: change.after,
                    changed_before: change.since,
                    written_after: known.written_after,
                }),
                _ => None,
            });
        let mut settled: Vec<_> = settled.collect();
        settled.sort_unstable_by(|a, b| {
            (a.stamp.modified, a.path.as_os_str()).cmp(&(b.stamp.modified, b.path.as_os_str()))
        });
        settled
    }

    /// Leaves a file out of [`settled`](Self::settled) until it changes.
    pub fn hand_over(&mut self, path: &Path) {
        if let Some(known) = self.files.get_mut(path) {
            (known.phase, known.is_upload) = (Phase::HandedOver, false);
            known.is_stand_in = false;
        }
    }

    /// If some file may have settled by `instant` without our having seen it, when a scan can tell.
    pub fn doubt_about(&self, instant: Instant) -> Option<Instant> {
        let doubted = |known: &Tracked| match known.phase {
            Phase::Settling(Change { since, after })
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
