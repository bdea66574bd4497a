//! Reading jobs files and calendars without waiting for ever on a mount that hangs.
//!
//! Such a call cannot be interrupted. So another thread makes it, and is left behind if it does not return.

use std::cell::Cell;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::MAX_FILE_BYTES;

const PATIENCE: Duration = Duration::from_secs(5);

/// The most threads that are left behind for one path, and for all.
const LOST_A_PATH: usize = 4;
const LOST_IN_ALL: usize = 64;

/// What to do if the path of the jobs is itself a pipe or a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pipes {
    /// Read it, however long that takes.
    #[default]
    Await,
    /// Read it to its end, if something opens it for writing within a few seconds.
    RequireWriter,
    /// Refuse it.
    Refuse,
}

/// A thread that makes calls for another.
struct Caller {
    calls: mpsc::Sender<Box<dyn FnOnce() + Send>>,
    thread: JoinHandle<()>,
}

impl Caller {
    fn start() -> io::Result<Self> {
        let (calls, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let thread = thread::Builder::new().name("file reader".into());
        let thread = thread.spawn(|| queue.into_iter().for_each(|call| call()))?;
        Ok(Self { calls, thread })
    }
}

/// A call that has not returned.
struct Lost {
    path: PathBuf,
    /// Of the file that it reads, since another may take its place. Unset for a look-up.
    inode: Option<u64>,
    /// Whether the same call fails without being made.
    bars_repeats: bool,
    thread: JoinHandle<()>,
}

fn lost() -> MutexGuard<'static, Vec<Lost>> {
    static LOST: Mutex<Vec<Lost>> = Mutex::new(Vec::new());
    let mut lost = LOST.lock().unwrap_or_else(PoisonError::into_inner);
    lost.retain(|it| !it.thread.is_finished());
    lost
}

fn ask<T: Send + 'static>(
    path: &Path,
    inode: Option<u64>,
    call: fn(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    thread_local!(static CALLER: Cell<Option<Caller>> = const { Cell::new(None) });
    let timed_out = |cause: String| Err(io::Error::new(ErrorKind::TimedOut, cause));
    let silence = || timed_out(format!("no answer within {} seconds", PATIENCE.as_secs()));
    {
        let lost = lost();
        let own = || lost.iter().filter(|it| it.path == path);
        if own().count() >= LOST_A_PATH || own().any(|it| it.bars_repeats && it.inode == inode) {
            return silence();
        }
        if lost.len() >= LOST_IN_ALL {
            return timed_out(format!("{LOST_IN_ALL} earlier reads have had no answer"));
        }
    }
    let caller = CALLER.take().map_or_else(Caller::start, Ok)?;
    let ((sender, answer), own) = (mpsc::channel(), path.to_owned());
    // If the thread has gone, no answer comes.
    let _ = (caller.calls).send(Box::new(move || drop(sender.send(call(own)))));
    if let Ok(result) = answer.recv_timeout(PATIENCE) {
        CALLER.set(Some(caller));
        return result;
    }
    lost().push(Lost {
        path: path.into(),
        inode,
        bars_repeats: true,
        thread: caller.thread,
    });
    silence()
}

/// Whether a call for `path` has yet to return. Its neighbours are then likely to hang too.
pub fn is_silent(path: &Path) -> bool {
    lost().iter().any(|it| it.path == path)
}

/// Lets the calls that hang be made once more, since their paths may lead elsewhere by now.
pub fn try_again() {
    lost().iter_mut().for_each(|it| it.bars_repeats = false);
}

/// Does [`fs::metadata`].
///
/// # Errors
/// Its own, or [`ErrorKind::TimedOut`].
pub fn metadata(path: &Path) -> io::Result<Metadata> {
    ask(path, None, fs::metadata)
}

/// Does [`fs::canonicalize`].
///
/// # Errors
/// Its own, or [`ErrorKind::TimedOut`].
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    ask(path, None, fs::canonicalize)
}

/// The paths in a folder.
pub(crate) fn list(path: &Path) -> io::Result<Vec<PathBuf>> {
    ask(path, None, |path| {
        fs::read_dir(path)?.map(|it| Ok(it?.path())).collect()
    })
}

/// The bytes of a file, up to one more than [`MAX_FILE_BYTES`].
///
/// # Errors
/// If it cannot be read, does not answer, or is no regular file and `pipes` refuses that.
pub fn read(path: &Path, pipes: Pipes) -> io::Result<Vec<u8>> {
    let found = metadata(path)?;
    let (kind, inode) = (found.file_type(), Some(found.ino()));
    let refuse = |what| {
        Err(io::Error::other(format!(
            "it is {what}, not a regular file"
        )))
    };
    match pipes {
        _ if kind.is_file() => ask(path, inode, |path| read_all(File::open(path)?)),
        _ if kind.is_dir() => refuse("a folder"),
        _ if kind.is_socket() => refuse("a socket"),
        Pipes::Await => read_all(File::open(path)?),
        Pipes::RequireWriter => read_all(ask(path, inode, File::open)?),
        Pipes::Refuse if kind.is_fifo() => refuse("a pipe"),
        Pipes::Refuse => refuse("a device"),
    }
}

fn read_all(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
