//! The folders of workers that have gone.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tocsin_engine::Ending;
use tocsin_worker::Watchdog;

use super::{Entry, LOG, OWNER, Owner, POSITION, Spool, WATCHDOG, log, remove};
use crate::backlog::Backlog;

/// A folder that another token has left, and that this one may not adopt, is kept for this long.
const KEPT_FOR_OTHERS: Duration = Duration::from_hours(30 * 24);

/// The folder of a worker that has gone, which no other worker takes while this exists.
pub(crate) struct Leftover {
    pub(crate) folder: PathBuf,
    pub(crate) name: String,
    pub(crate) worker: String,
    pub(crate) adoption_key: String,
    /// If this token may not adopt it, another may: one with more labels, or of another installation.
    pub(crate) may_suit_another: bool,
    /// The last attempt that reached it, if that is certain.
    pub(crate) received: Option<u64>,
    /// By their numbers.
    pub(crate) attempts: BTreeMap<u64, (Backlog, Option<Ending>)>,
    /// Its commands are known to be gone, so its other attempts need not wait to expire.
    pub(crate) runs_nothing: bool,
    _lock: File,
}

impl Spool {
    /// Takes every folder beside this one that no worker holds, once its commands are gone. This blocks.
    ///
    /// One that cannot be read is added to `passed_over`, and not looked at again.
    pub(crate) fn leftovers(&self, passed_over: &mut HashSet<PathBuf>) -> Vec<Leftover> {
        let entries = self.folder.parent().and_then(|it| fs::read_dir(it).ok());
        let folders = entries.into_iter().flatten().flatten().map(|it| it.path());
        let taken = folders.filter_map(|folder| {
            if folder == self.folder || passed_over.contains(&folder) {
                return None;
            }
            Leftover::take(&folder, &self.owner).unwrap_or_else(|error| {
                tracing::warn!("cannot deliver what is in {}: {error}", folder.display());
                passed_over.insert(folder);
                None
            })
        });
        taken.collect()
    }
}

impl Leftover {
    fn take(folder: &Path, successor: &Owner) -> io::Result<Option<Self>> {
        let opened = File::options()
            .read(true)
            .write(true)
            .open(folder.join(OWNER));
        let mut lock = match opened {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut text = Vec::new();
        // An empty one is about to be locked by a worker that is starting.
        if lock.try_lock().is_err() || lock.read_to_end(&mut text)? == 0 {
            return Ok(None);
        }
        // Another worker may have delivered and removed it since it was opened.
        if !folder.join(OWNER).exists() {
            return Ok(None);
        }
        let owner: Owner = serde_json::from_slice(&text)?;
        let shares_boot = owner.boot.is_some() && owner.boot == successor.boot;
        // The folder may be on a share, and then says nothing of another machine's processes.
        let runs_nothing = (shares_boot || owner.name == successor.name)
            && Watchdog::outlast(&folder.join(WATCHDOG)).is_ok();
        let position = match fs::read_to_string(folder.join(POSITION)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read?,
        };
        let (worker, received) = position.split_once(' ').unwrap_or((&position, ""));
        let is_old = |age: Duration| age > KEPT_FOR_OTHERS;
        let written = fs::metadata(folder)?.modified()?;
        // Without an id it has never registered.
        if worker.is_empty() {
            remove(folder);
            return Ok(None);
        }
        Ok(Some(Self {
            attempts: attempts(folder, worker)?,
            folder: folder.to_owned(),
            name: owner.name,
            worker: worker.into(),
            adoption_key: owner.adoption_key,
            may_suit_another: owner.token != successor.token
                && !written.elapsed().is_ok_and(is_old),
            // A machine that has crashed may have lost the last number.
            received: received.parse().ok().filter(|_| shares_boot),
            runs_nothing,
            _lock: lock,
        }))
    }

    /// Call it once a server has all of it.
    pub(crate) fn remove(self) {
        remove(&self.folder);
    }
}

fn attempts(folder: &Path, worker: &str) -> io::Result<BTreeMap<u64, (Backlog, Option<Ending>)>> {
    let mut attempts = BTreeMap::<_, (Backlog, _)>::new();
    for (entry, _) in tocsin_worker::spool::read::<Entry>(folder)? {
        if entry.worker == worker {
            attempts.entry(entry.number).or_default().1 = Some(entry.ending);
        }
    }
    for file in fs::read_dir(folder)? {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        if let [of, number, LOG] = name.split('.').collect::<Vec<_>>()[..]
            && let (true, Ok(number)) = (of == worker, number.parse())
        {
            // A log that cannot be read must not hold back the results.
            attempts.entry(number).or_default().0 = log::read(&file.path()).unwrap_or_default();
        }
    }
    Ok(attempts)
}
