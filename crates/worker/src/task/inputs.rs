//! A command's file of inputs: first what all the tasks of its step share, and then its item.
//!
//! All of this blocks.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{AtFlags, Stat, fstat, renameat, statat};
use tocsin_engine::{Input, Task};

use super::folder::{Folder, INPUTS};
use crate::platform::writers::is_open_elsewhere;

/// A modification time that no write gives. It is in 2001, as ZIP has no dates before 1980.
const UNTOUCHED: Duration = Duration::from_secs(1_000_000_000);

/// Writes the start of the object, and returns its length.
pub(super) fn write_shared(mut file: &File, task: &Task) -> io::Result<u64> {
    file.write_all(b"{")?;
    write_members(file, task, false, "")?;
    file.stream_position()
}

/// Writes the rest of the object after the first `shared` bytes, in place of what was there.
pub(super) fn write_own(mut file: &File, task: &Task, shared: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(shared))?;
    write_members(file, task, true, if shared > 1 { "," } else { "" })?;
    file.write_all(b"}")?;
    let end = file.stream_position()?;
    file.set_len(end)
}

/// A step's name needs no escapes.
fn write_members(file: &File, task: &Task, items: bool, mut comma: &str) -> io::Result<()> {
    let is_chosen = |input: &&Input| input.item.is_some() == items;
    let mut steps = Vec::from_iter(task.wants.iter().filter(is_chosen).map(|it| &it.step));
    steps.sort_unstable();
    let mut text = BufWriter::new(file);
    for (step, input) in steps
        .into_iter()
        .filter_map(|it| task.inputs.get_key_value(it))
    {
        write!(text, "{comma}\"{step}\":{}", input.json())?;
        comma = ",";
    }
    text.flush()
}

/// A file as it was handed to a task.
#[derive(Clone, Copy)]
pub(super) struct Seal {
    status: Stat,
    /// The length of its shared part.
    shared: u64,
}

impl Seal {
    pub(super) fn new(file: &File, shared: u64) -> io::Result<Self> {
        file.set_modified(UNIX_EPOCH + UNTOUCHED)?;
        let status = fstat(file)?;
        Ok(Self { status, shared })
    }

    fn fits(&self, found: &Stat) -> bool {
        let marks = |it: &Stat| {
            let (identity, owner) = ((it.st_dev, it.st_ino), (it.st_uid, it.st_gid));
            (
                identity,
                owner,
                it.st_mode,
                it.st_size,
                it.st_mtime,
                it.st_mtime_nsec,
            )
        };
        found.st_nlink == 1 && marks(found) == marks(&self.status)
    }
}

/// A file between two tasks, in a folder that no command has known.
pub(super) struct Spare {
    folder: Folder,
    seal: Seal,
}

impl Spare {
    /// Takes the file out of the folder of a task that has ended, if it is untouched and nobody has it.
    pub(super) fn recover(used: &Folder, seal: Seal) -> Option<Self> {
        let look = |it: &Folder| statat(&it.handle, INPUTS, AtFlags::SYMLINK_NOFOLLOW).ok();
        // This gives away a writer that has put the modification time back.
        let changed = |it: &Stat| (it.st_ctime, it.st_ctime_nsec);
        look(used).filter(|it| seal.fits(it) && changed(it) == changed(&seal.status))?;
        let folder = Folder::new().ok()?;
        renameat(&used.handle, INPUTS, &folder.handle, INPUTS).ok()?;
        // After a crash, only a folder with inputs is removed.
        let _ = used.create_inputs();
        // Only here can the task's user no longer put another file in its place.
        look(&folder).filter(|it| seal.fits(it))?;
        Some(Self { folder, seal })
    }

    /// Its folder, the file and the length of the shared part, unless someone has come to it after all.
    pub(super) fn open(self) -> Option<(Folder, File, u64)> {
        let file = self.folder.open_inputs().ok()?;
        // A process that has left its attempt's session may still hold it.
        let is_ours = !is_open_elsewhere(&file) && self.seal.fits(&fstat(&file).ok()?);
        is_ours.then_some((self.folder, file, self.seal.shared))
    }
}
