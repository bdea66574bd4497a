//! What the spools of servers and of workers on other machines share.

mod cells;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tocsin_engine::{Ending, LogChunk};

pub use self::cells::{Cell, Cells, read};
use crate::source::LogUpdate;

/// The file that says whose folder it is. Its owner keeps it locked.
pub const OWNER: &str = "owner";
/// The owner's watchdog keeps this file locked, and lists the running commands in it.
pub const WATCHDOG: &str = "watchdog";

/// What is kept of an error that does not fit, in characters. JSON may take six bytes for one.
const BRIEF_ERROR: usize = 60;

/// One result, as it waits in a [`Cell`].
pub trait Entry: Clone + Serialize + DeserializeOwned {
    /// The same, without what can be long.
    fn brief(self) -> Self;

    /// Whether both are results of one attempt.
    fn is_of_same_attempt(&self, other: &Self) -> bool;
}

/// Takes from `ending` what can be long. If that is an output, `cause` is why it was not kept.
pub fn shorten(ending: &mut Ending, cause: &str) {
    for text in [&mut ending.error, &mut ending.output_not_kept]
        .into_iter()
        .flatten()
    {
        *text = text.chars().take(BRIEF_ERROR).collect();
    }
    ending.progress = None;
    if ending.output.take().is_some() {
        ending.output_not_kept = Some(cause.into());
    }
}

/// Makes a private folder for `owner`, and gives its lock to `fill`. A failure leaves no folder.
pub fn create_folder<T>(
    folder: &Path,
    owner: &impl Serialize,
    fill: impl FnOnce(File) -> io::Result<T>,
) -> io::Result<T> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let locked = private(&folder.join(OWNER)).and_then(|mut lock| {
        lock.lock()?;
        lock.write_all(&serde_json::to_vec(owner)?)?;
        Ok(lock)
    });
    locked.and_then(fill).inspect_err(|_| remove(folder))
}

/// Removes a folder. One that stays does no harm, since each byte and result is stored only once.
pub fn remove(folder: &Path) {
    let _ = fs::remove_dir_all(folder);
}

/// Makes an empty file. Results may hold anything, so only their owner reads them.
pub fn private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)
}

/// The gap's ends, and then each chunk after its offset and length.
pub fn log_to_bytes(log: &LogUpdate) -> Vec<u8> {
    let numbers = |pair: [u64; 2]| pair.map(u64::to_le_bytes).concat();
    let mut bytes = numbers([log.gap.start, log.gap.end]);
    for LogChunk {
        offset,
        bytes: chunk,
    } in &log.chunks
    {
        bytes.extend(numbers([*offset, chunk.len() as u64]));
        bytes.extend(chunk);
    }
    bytes
}

/// Reads what [`log_to_bytes`] has written.
pub fn log_from_bytes(mut bytes: &[u8]) -> Option<LogUpdate> {
    let number =
        |bytes: &mut &[u8]| Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?));
    let gap = number(&mut bytes)?..number(&mut bytes)?;
    let mut chunks = Vec::new();
    while !bytes.is_empty() {
        let (offset, length) = (number(&mut bytes)?, number(&mut bytes)?);
        let chunk = bytes.split_off(..usize::try_from(length).ok()?)?;
        chunks.push(LogChunk {
            offset,
            bytes: chunk.to_vec(),
        });
    }
    Some(LogUpdate { gap, chunks })
}
