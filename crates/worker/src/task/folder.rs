//! A private temporary folder, which another server removes if this one dies.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, openat};
use tempfile::TempDir;

const PREFIX: &str = "tocsin-task-";
pub(super) const INPUTS: &str = "inputs.json";

/// It goes when this is dropped. All of this blocks.
pub(super) struct Folder {
    path: TempDir,
    /// The folder, locked for as long as this process has a use for it.
    pub(super) handle: File,
}

impl Folder {
    pub(super) fn new() -> io::Result<Self> {
        let path = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let handle = open(path.path())?;
        handle.lock()?;
        Ok(Self { path, handle })
    }

    pub(super) fn path(&self) -> &Path {
        self.path.path()
    }

    pub(super) fn create_inputs(&self) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(openat(&self.handle, INPUTS, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub(super) fn open_inputs(&self) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(&self.handle, INPUTS, flags, Mode::empty())?.into())
    }
}

fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Removes the folders of servers that died. One without inputs may be about to be locked.
pub(crate) fn remove_abandoned() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten();
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.path().join(INPUTS).exists()
            && open(&entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            // Another user's cannot be removed, and is theirs to deal with.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
