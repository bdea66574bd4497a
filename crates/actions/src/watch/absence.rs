//! What has become of a file that a scan did not find.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use tocsin_engine::FolderId;

use super::scan::{folder_id, followed, is_absent};
use super::{Absence, FileId, Scan};

/// Inquires after the files that a scan lacks. No folder is listed twice, however many they are.
pub struct Absences<'a> {
    scan: &'a Scan,
    /// The files that were found, and the folders that hold them. Gathered when first needed.
    found: Option<(HashSet<FileId>, HashSet<FolderId>)>,
    /// All that a folder holds, matching or not.
    contents: HashMap<PathBuf, HashSet<FileId>>,
}

impl<'a> Absences<'a> {
    /// For the files that `scan` lacks.
    pub fn new(scan: &'a Scan) -> Self {
        Self {
            scan,
            found: None,
            contents: HashMap::new(),
        }
    }

    /// What has become of the file that was at `path`, in `folder`. With its `id`, a new name is looked for.
    pub fn explain(&mut self, path: &Path, folder: FolderId, id: Option<FileId>) -> Absence {
        let unseen = path
            .ancestors()
            .any(|path| self.scan.unreadable.contains_key(path));
        // A listing can miss a file that is there, and an edit can leave it outside the glob.
        if unseen || fs::metadata(path).map_or_else(|error| !is_absent(&error), |it| it.is_file()) {
            return Absence::Unknown;
        }
        let mut above = path.ancestors().skip(1);
        let Some((nearest, present)) =
            above.find_map(|path| Some((path, folder_id(&fs::metadata(path).ok()?))))
        else {
            return Absence::Unknown;
        };
        let files = self.scan.files.values();
        let (ids, occupied) = self.found.get_or_insert_with(|| {
            let ids = files.clone().filter_map(|found| found.id).collect();
            (ids, files.map(|found| found.file.folder).collect())
        });
        // Unmounting leaves another folder in the place of the one that we knew, and an empty one.
        let is_mounted = if Some(nearest) == path.parent() {
            present == folder || occupied.contains(&present)
        } else {
            present.device == folder.device
        };
        match id {
            _ if !is_mounted => Absence::Unknown,
            Some(id) if ids.contains(&id) || self.contents(nearest).contains(&id) => {
                Absence::Renamed
            }
            _ => Absence::Gone,
        }
    }

    fn contents(&mut self, folder: &Path) -> &HashSet<FileId> {
        self.contents.entry(folder.to_owned()).or_insert_with(|| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries
                .filter_map(|entry| Some(FileId::of(&followed(&entry).ok()?)))
                .collect()
        })
    }
}
