//! Logs and results that wait on the local disk until a server has them.
//!
//! Each start of a worker has a folder of its own. Another worker takes over those whose workers
//! have gone, and delivers what they hold.

mod leftover;
mod log;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tocsin_engine::Ending;
use tocsin_worker::source::LogUpdate;
use tocsin_worker::spool::{self as shared, Cell, Cells, OWNER, WATCHDOG, private, remove};

pub(crate) use self::leftover::Leftover;
use self::log::LogFile;
use crate::Settings;

/// The worker's id, a space, and the number of the last attempt that it has had.
const POSITION: &str = "position";
/// The ending of a file of output, whose name is a worker's id, a dot, and an attempt's number.
const LOG: &str = "log";

/// One start of a worker.
#[derive(Serialize, Deserialize)]
struct Owner {
    name: String,
    boot: Option<String>,
    /// The digest of its token.
    token: String,
    /// Shows a server that a worker with another token has this folder. It is of no use without a token.
    adoption_key: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    worker: String,
    number: u64,
    ending: Ending,
}

impl shared::Entry for Entry {
    fn brief(mut self) -> Self {
        let cause = "its worker had no room for it while no server answered";
        shared::shorten(&mut self.ending, cause);
        self
    }

    fn is_of_same_attempt(&self, other: &Self) -> bool {
        (&self.worker, self.number) == (&other.worker, other.number)
    }
}

/// This worker's folder.
pub struct Spool {
    folder: PathBuf,
    owner: Owner,
    cells: Arc<Cells>,
    position: File,
    _lock: File,
}

impl Spool {
    /// Makes a folder under `root` for a worker with `settings`. This blocks.
    pub fn create(root: &Path, settings: &Settings) -> io::Result<Self> {
        let owner = Owner {
            name: settings.name.clone(),
            boot: tocsin_worker::boot_id(),
            token: settings.servers.token_digest(),
            adoption_key: crate::new_id()?,
        };
        let folder = std::path::absolute(root)?.join(crate::new_id()?);
        let (position, cells, lock) = shared::create_folder(&folder, &owner, |lock| {
            let position = private(&folder.join(POSITION))?;
            Ok((
                position,
                Cells::create(&folder, settings.max_running)?,
                lock,
            ))
        })?;
        Ok(Self {
            position,
            cells,
            folder,
            owner,
            _lock: lock,
        })
    }

    /// The file for [`Watchdog::for_file`](tocsin_worker::Watchdog::for_file), by which another
    /// worker knows that this one's commands are gone.
    pub fn watchdog_file(&self) -> PathBuf {
        self.folder.join(WATCHDOG)
    }

    pub(crate) fn adoption_key(&self) -> String {
        self.owner.adoption_key.clone()
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Call it before any attempt up to `received` begins.
    pub(crate) fn note(&self, worker: &str, received: u64) {
        let text = format!("{worker} {received:020}");
        if self.position.write_all_at(text.as_bytes(), 0).is_err() {
            // An old number would say of an attempt that has run that it never arrived.
            let _ = self.position.set_len(worker.len() as u64);
        }
        self.cells.touch();
    }

    /// Reserves room for an attempt's result.
    pub(crate) fn place(&self, worker: &str, number: u64) -> Place {
        let cell = self.cells.reserve();
        let warn = |error| tracing::warn!("no room in the spool for a result: {error}");
        let log = LogFile::new(self.folder.join(format!("{worker}.{number}.{LOG}")));
        Place {
            worker: worker.into(),
            number,
            cells: self.cells.clone(),
            cell: cell.map_err(warn).ok(),
            log: Mutex::new(log),
        }
    }

    /// Makes what it holds outlast the machine too. This blocks.
    pub(crate) fn sync(&self) {
        self.cells.sync();
    }

    /// Call it once no server needs to hear of this worker again.
    pub(crate) fn remove(&self) {
        remove(&self.folder);
    }
}

/// One attempt's part of the spool.
pub(crate) struct Place {
    worker: String,
    number: u64,
    cells: Arc<Cells>,
    cell: Option<Cell>,
    log: Mutex<LogFile>,
}

impl Place {
    /// Keeps `update`. There are `waiting` undelivered bytes with it, of which `all` makes a copy.
    pub(crate) fn put_log(
        &self,
        update: &LogUpdate,
        waiting: usize,
        all: impl FnOnce() -> Option<LogUpdate>,
    ) {
        let mut log = self.log.lock();
        let was_behind = log.is_behind();
        let written = match log.is_stale(waiting) {
            true => all().map_or(Ok(()), |all| log.replace(&all)),
            false => log.append(update),
        };
        if let (Err(error), false) = (written, was_behind) {
            tracing::warn!("cannot write output to the spool, so it waits in memory: {error}");
        }
        self.cells.touch();
    }

    /// From here on the result outlives this process.
    pub(crate) fn put_result(&self, ending: &Ending) {
        let entry = Entry {
            worker: self.worker.clone(),
            number: self.number,
            ending: ending.clone(),
        };
        if let Some(Err(error)) = self.cell.as_ref().map(|cell| cell.put(&entry)) {
            tracing::warn!("cannot write a result to the spool: {error}");
        }
    }

    /// Frees it. Should this fail, a second report changes nothing.
    pub(crate) fn clear(&self) {
        self.cell.iter().for_each(Cell::clear);
        self.log.lock().remove();
    }
}
