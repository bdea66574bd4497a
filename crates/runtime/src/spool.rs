//! Results that wait on the local disk until the database has them.
//!
//! Each start of a server has a folder of its own. A later start takes over those whose servers
//! have gone, and stores what they hold.

mod entry;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_store::{Node, NodeId};
use tocsin_worker::Watchdog;
pub(crate) use tocsin_worker::spool::{Cell, Cells, remove};
use tocsin_worker::spool::{OWNER, WATCHDOG, create_folder};

pub(crate) use self::entry::Entry;

/// One start of a server.
#[derive(Serialize, Deserialize)]
pub(crate) struct Owner {
    /// Tells its database from one that has since replaced it.
    seed: u64,
    pub(crate) node: NodeId,
    pub(crate) name: String,
    pub(crate) started_at: Timestamp,
    boot: Option<String>,
}

impl Owner {
    pub(crate) fn new(seed: u64, node: &Node) -> Self {
        Self {
            seed,
            node: node.id,
            name: node.name.clone(),
            started_at: node.started_at,
            boot: tocsin_worker::boot_id(),
        }
    }

    /// The folder may be on a share, and then says nothing of another machine's processes.
    fn shares_machine_with(&self, other: &Self) -> bool {
        self.name == other.name || (self.boot.is_some() && self.boot == other.boot)
    }
}

/// This server's folder.
pub(crate) struct Spool {
    pub(crate) folder: PathBuf,
    pub(crate) cells: Arc<Cells>,
    _lock: File,
}

impl Spool {
    /// Makes a folder under `root`, with room for the results of `attempts`.
    pub(crate) fn create(root: &Path, owner: &Owner, attempts: usize) -> io::Result<Self> {
        let name = format!(
            "{}-{}",
            owner.started_at.as_millisecond(),
            serde_json::json!(owner.node)
        );
        let folder = root.join(name);
        create_folder(&folder, owner, |lock| {
            Ok(Self {
                folder: folder.clone(),
                cells: Cells::create(&folder, attempts)?,
                _lock: lock,
            })
        })
    }

    pub(crate) fn watchdog_file(&self) -> PathBuf {
        self.folder.join(WATCHDOG)
    }
}

/// The folder of a server that has gone.
pub(crate) struct Leftover {
    pub(crate) folder: PathBuf,
    pub(crate) owner: Owner,
    pub(crate) entries: Vec<Entry>,
    /// Its commands are known to be gone, so its other attempts need not wait to expire.
    pub(crate) runs_nothing: bool,
    _lock: File,
}

impl Leftover {
    /// Takes every folder under `root` that no server holds.
    pub(crate) fn take_all(root: &Path, successor: &Owner) -> Vec<Self> {
        let folders = fs::read_dir(root).into_iter().flatten().flatten();
        let taken = folders.filter_map(|folder| {
            let folder = folder.path();
            Self::take(&folder, successor).unwrap_or_else(|error| {
                tracing::warn!("cannot read the results in {}: {error}", folder.display());
                None
            })
        });
        taken.collect()
    }

    fn take(folder: &Path, successor: &Owner) -> io::Result<Option<Self>> {
        let mut lock = match File::options()
            .read(true)
            .write(true)
            .open(folder.join(OWNER))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut text = Vec::new();
        // An empty one is about to be locked by a server that is starting.
        if lock.try_lock().is_err() || lock.read_to_end(&mut text)? == 0 {
            return Ok(None);
        }
        let owner: Owner = serde_json::from_slice(&text)?;
        if owner.seed != successor.seed {
            // Its database may only have been moved aside, and would repeat this work if it came back.
            match entry::read(folder)?.len() {
                0 => remove(folder),
                count => tracing::warn!(
                    count,
                    "{} holds results of another database, and is kept for it; delete the folder if that database is gone",
                    folder.display()
                ),
            }
            return Ok(None);
        }
        let runs_nothing = owner.shares_machine_with(successor)
            && Watchdog::outlast(&folder.join(WATCHDOG)).is_ok();
        Ok(Some(Self {
            entries: entry::read(folder)?,
            folder: folder.to_owned(),
            owner,
            runs_nothing,
            _lock: lock,
        }))
    }
}

/// The folder of the spools of an SQLite file, by whatever link that is named.
pub fn spool_of(file: &Path) -> std::io::Result<PathBuf> {
    Ok(file.canonicalize()?.with_added_extension("spool"))
}

/// How many results wait in the spools under `root`.
pub fn spooled_results(root: &Path) -> usize {
    let folders = fs::read_dir(root).into_iter().flatten().flatten();
    let results = folders.flat_map(|folder| entry::read(&folder.path()));
    results.map(|entries| entries.len()).sum()
}
