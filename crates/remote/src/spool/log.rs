//! One attempt's output on the disk: updates, each after its length and checksum.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tocsin_worker::source::LogUpdate;
use tocsin_worker::spool::{log_from_bytes, log_to_bytes, private};

use crate::backlog::Backlog;

/// A file may hold this much more than twice what waits in it, and is then written afresh.
const SLACK: usize = 256 * 1024;

pub(super) struct LogFile {
    path: PathBuf,
    /// Of its whole updates.
    length: usize,
    /// A write has failed, so it lacks some output.
    is_behind: bool,
}

impl LogFile {
    /// Nothing is made until there is output.
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            length: 0,
            is_behind: false,
        }
    }

    /// Whether it must be replaced and not added to, while `waiting` bytes are undelivered.
    pub(super) fn is_stale(&self, waiting: usize) -> bool {
        self.is_behind || self.length > 2 * waiting + SLACK
    }

    pub(super) fn is_behind(&self) -> bool {
        self.is_behind
    }

    pub(super) fn append(&mut self, update: &LogUpdate) -> io::Result<()> {
        let record = record(update);
        // It is not kept open, or each command would take a third of the process's files.
        let file = match self.length {
            0 => private(&self.path),
            _ => File::options().write(true).open(&self.path),
        };
        let written = file.and_then(|it| it.write_all_at(&record, self.length as u64));
        self.is_behind |= written.is_err();
        written.map(|()| self.length += record.len())
    }

    /// The old contents stay unless all of the new are written.
    pub(super) fn replace(&mut self, all: &LogUpdate) -> io::Result<()> {
        let (record, new) = (record(all), self.path.with_extension("new"));
        let written = private(&new)
            .and_then(|mut file| file.write_all(&record))
            .and_then(|()| fs::rename(&new, &self.path))
            .inspect_err(|_| _ = fs::remove_file(&new));
        self.is_behind = written.is_err();
        written.map(|()| self.length = record.len())
    }

    pub(super) fn remove(&self) {
        if self.length > 0 || self.is_behind {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn record(update: &LogUpdate) -> Vec<u8> {
    let bytes = log_to_bytes(update);
    let length = (bytes.len() as u64).to_le_bytes();
    [&length[..], &crc32fast::hash(&bytes).to_le_bytes(), &bytes].concat()
}

/// The output in a file, up to its first update that is torn.
pub(super) fn read(path: &Path) -> io::Result<Backlog> {
    let (bytes, mut backlog) = (fs::read(path)?, Backlog::default());
    let mut rest = &bytes[..];
    let next = || {
        let length = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        let sum = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        let update = rest.split_off(..usize::try_from(length).ok()?)?;
        (crc32fast::hash(update) == sum).then(|| log_from_bytes(update))?
    };
    std::iter::from_fn(next).for_each(|update| backlog.add(&update));
    Ok(backlog)
}

#[cfg(test)]
mod tests {
    use tocsin_engine::LogChunk;

    use super::*;

    fn update(offset: u64, text: &str) -> LogUpdate {
        let bytes = text.into();
        LogUpdate {
            gap: 0..0,
            chunks: vec![LogChunk { offset, bytes }],
        }
    }

    fn text(path: &Path) -> Vec<u8> {
        let chunks = read(path).unwrap().first(usize::MAX).chunks;
        chunks.into_iter().flat_map(|it| it.bytes).collect()
    }

    #[test]
    fn a_torn_file_loses_only_its_last_update() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.log");
        let mut file = LogFile::new(path.clone());
        file.append(&update(0, "one")).unwrap();
        let first = file.length;
        file.append(&update(3, "two")).unwrap();
        assert_eq!(text(&path), b"onetwo");
        let whole = fs::read(&path).unwrap();
        for cut in first..whole.len() {
            let mut torn = whole[..cut].to_vec();
            fs::write(&path, &torn).unwrap();
            assert_eq!(text(&path), b"one");
            torn.resize(whole.len(), 0);
            fs::write(&path, &torn).unwrap();
            assert_eq!(text(&path), b"one");
        }
    }

    #[test]
    fn a_file_that_could_not_be_written_is_made_whole_later() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("later/1.log");
        let mut file = LogFile::new(path.clone());
        assert!(file.append(&update(0, "one")).is_err() && file.is_stale(3));
        fs::create_dir(folder.path().join("later")).unwrap();
        file.replace(&update(0, "onetwo")).unwrap();
        file.append(&update(6, "three")).unwrap();
        assert!(!file.is_stale(0));
        assert_eq!(text(&path), b"onetwothree");
    }
}
