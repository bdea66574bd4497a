//! Reading which version of a file is there.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use sha2::{Digest, Sha256};
use tocsin_engine::{Assignment, Content, Ending, FileStamp, FileVersion, Outcome};

use super::scan::{is_absent, stamp};
use crate::StopSignal;
use crate::blocking::Share;

const CHUNK: usize = 64 * 1024;

/// Lets whoever waits for a long read see that it goes on, and give it up.
#[derive(Debug, Default)]
pub struct Reading {
    chunks: AtomicU64,
    is_abandoned: AtomicBool,
}

impl Reading {
    /// A number that grows for as long as the file system answers.
    pub fn progress(&self) -> u64 {
        self.chunks.load(Ordering::Relaxed)
    }

    /// Makes reads end without an answer.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }
}

/// Reads a file that has the stamp `settled`.
///
/// `None` if that says nothing about it: it has changed or gone since, or we are short of something.
pub(super) fn read_version(
    path: &Path,
    settled: FileStamp,
    reading: &Reading,
) -> Option<FileVersion> {
    let content = match digest(path, settled, reading) {
        Ok(digest) => Content::Digest(digest?),
        Err(error) if is_absent(&error) || error.kind() == ErrorKind::WouldBlock => return None,
        Err(error) => match error.raw_os_error() {
            Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ESTALE) => return None,
            _ => Content::Unreadable,
        },
    };
    Some(FileVersion {
        stamp: settled,
        content,
    })
}

fn digest(path: &Path, settled: FileStamp, reading: &Reading) -> io::Result<Option<String>> {
    // It may have been replaced by a pipe, which would block.
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let (mut hasher, mut chunk) = (Sha256::new(), vec![0; CHUNK]);
    let mut rest = (&file).take(settled.size);
    while !reading.is_abandoned.load(Ordering::Relaxed) {
        reading.chunks.fetch_add(1, Ordering::Relaxed);
        match rest.read(&mut chunk) {
            Ok(0) => {
                let is_same = stamp(&fs::metadata(path)?) == settled;
                return Ok(is_same.then(|| hex::encode(hasher.finalize())));
            }
            Ok(length) => hasher.update(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// A file that is missing has not changed: an earlier attempt may have moved it, and the action will say.
fn has_changed(path: &Path, settled: &FileVersion, reading: &Reading) -> bool {
    match fs::metadata(path).map(|it| stamp(&it)) {
        Ok(now) if !now.resembles(&settled.stamp) => true,
        Ok(now) if now != settled.stamp && matches!(settled.content, Content::Digest(_)) => {
            read_version(path, now, reading).is_none_or(|found| !settled.is_still(&found))
        }
        _ => false,
    }
}

/// Ends an attempt before it begins, unless its file is still the version that settled.
pub(crate) async fn check_version(
    assignment: &Assignment,
    stop: &mut StopSignal,
) -> Result<(), Ending> {
    let Some((path, settled)) = assignment.file.clone().zip(assignment.version.clone()) else {
        return Ok(());
    };
    let reading = Arc::new(Reading::default());
    let shared = reading.clone();
    // A long read must not take the threads of the job's starts.
    let share = Share::of("file version", &assignment.id.run.job);
    let answer = share.run(move || has_changed(path.as_path(), &settled, &shared));
    let failed =
        |cause: String| Ending::because(Outcome::Failed, format!("cannot check its file: {cause}"));
    let checked = tokio::select! {
        ending = stop.stopped() => Err(ending),
        () = tokio::time::sleep(assignment.timeout.unwrap_or(Duration::MAX)) => {
            Err(Ending::because(Outcome::TimedOut, "the check of its file did not come back"))
        }
        answer = answer => match answer {
            Ok(false) => Ok(()),
            Ok(true) => Err(Ending::file_changed()),
            Err(error) => Err(failed(error)),
        },
    };
    reading.abandon();
    checked
}
