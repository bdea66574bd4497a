//! Whether a file is open, or open for writing, which only Linux can tell.

#[cfg(not(target_os = "linux"))]
pub(crate) use self::elsewhere::*;
#[cfg(target_os = "linux")]
pub(crate) use self::linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::fs::{self, File, OpenOptions};
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
    use std::path::Path;
    use std::sync::LazyLock;
    use std::time::{Duration, Instant};

    use parking_lot::Mutex;
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    /// From `<fcntl.h>`; the `libc` crate lacks it.
    const F_SETSIG: libc::c_int = 10;
    /// ext4, XFS, Btrfs, tmpfs, ZFS, F2FS and overlayfs. A network's file systems refuse leases for other reasons too.
    const LOCAL: [u32; 7] = [
        0xEF53,
        0x5846_5342,
        0x9123_683E,
        0x0102_1994,
        0x2FC1_2FC1,
        0xF2F5_2010,
        0x794C_7630,
    ];
    /// Watches come out of an allowance that all the user's programs share.
    const MOST_FOLDERS: usize = 4096;
    /// A folder that is no longer scanned, or a change that no close follows, is forgotten after this long.
    const MEMORY: Duration = Duration::from_hours(1);

    /// One instance for all jobs, since a user may have only 128.
    static WRITES: LazyLock<Option<Writes>> = LazyLock::new(|| {
        Some(Writes {
            instance: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            folders: Mutex::new((HashMap::new(), Instant::now())),
        })
    });

    struct Writes {
        instance: OwnedFd,
        /// By watch descriptor, and when they were last tidied.
        folders: Mutex<(HashMap<i32, Folder>, Instant)>,
    }

    struct Folder {
        scanned_at: Instant,
        /// The names that were written to and not closed since.
        unclosed: HashMap<Vec<u8>, Instant>,
    }

    /// Notes writes in `folder` from now on, for the files on which no lease can be had.
    pub(crate) fn follow(folder: &Path) {
        if let Some(writes) = &*WRITES {
            writes.watch(folder);
        }
    }

    /// `false` where it cannot be known.
    pub(crate) fn is_being_written(path: &Path) -> bool {
        let file = OpenOptions::new()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path);
        let leased = file
            .ok()
            .and_then(|file| refuses_lease(&file, libc::F_RDLCK));
        leased.or_else(|| is_unclosed(path)).unwrap_or(false)
    }

    /// Whether the file is open other than through `file`. `false` where it cannot be known.
    pub(crate) fn is_open_elsewhere(file: &File) -> bool {
        refuses_lease(file, libc::F_WRLCK).unwrap_or(false)
    }

    /// A lease for reading is refused exactly while the file is open for writing, and one for writing
    /// while it is open at all. Only its owner, or root, may ask.
    fn refuses_lease(file: &File, kind: libc::c_int) -> Option<bool> {
        let fcntl = |command, argument: libc::c_int| {
            #[expect(
                unsafe_code,
                reason = "the descriptor is open, and these commands take a number"
            )]
            match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        };
        if !LOCAL.contains(&(rustix::fs::fstatfs(file).ok()?.f_type as u32)) {
            return None;
        }
        // A writer that comes while we hold the lease has us sent a signal. The default one would end us.
        fcntl(F_SETSIG, libc::SIGURG).ok()?;
        match fcntl(libc::F_SETLEASE, kind) {
            // Closing would not do: a child that is being started may share the descriptor.
            Ok(()) => fcntl(libc::F_SETLEASE, libc::F_UNLCK).ok().map(|()| false),
            Err(error) => (error.kind() == io::ErrorKind::WouldBlock).then_some(true),
        }
    }

    pub(super) fn is_unclosed(path: &Path) -> Option<bool> {
        let writes = WRITES.as_ref()?;
        let (watch, metadata) = (writes.watch(path.parent()?)?, fs::metadata(path).ok()?);
        // Setting the modification time is reported like a write, with no close to follow. A write sets both times.
        let was_written =
            (metadata.mtime(), metadata.mtime_nsec()) == (metadata.ctime(), metadata.ctime_nsec());
        let folders = writes.folders.lock();
        Some(
            was_written
                && folders
                    .0
                    .get(&watch)?
                    .unclosed
                    .contains_key(path.file_name()?.as_bytes()),
        )
    }

    impl Writes {
        /// Watches a folder, if it is not watched yet, and reads what has happened in all of them.
        fn watch(&self, folder: &Path) -> Option<i32> {
            let wanted = WatchFlags::MODIFY
                | WatchFlags::CLOSE_WRITE
                | WatchFlags::MOVE
                | WatchFlags::DELETE
                | WatchFlags::EXCL_UNLINK
                | WatchFlags::ONLYDIR;
            // This may hang with its folder, so the lock is taken after it.
            let watch = inotify::add_watch(&self.instance, folder, wanted).ok()?;
            let ((folders, tidied_at), now) = (&mut *self.folders.lock(), Instant::now());
            if folders.len() >= MOST_FOLDERS && !folders.contains_key(&watch) {
                let _ = inotify::remove_watch(&self.instance, watch);
            } else {
                let new = || Folder {
                    scanned_at: now,
                    unclosed: HashMap::new(),
                };
                folders.entry(watch).or_insert_with(new).scanned_at = now;
            }
            self.read_events(folders, now);
            if now - *tidied_at > MEMORY / 60 {
                *tidied_at = now;
                folders.retain(|&watch, folder| {
                    folder.unclosed.retain(|_, at| now - *at < MEMORY);
                    let is_kept = now - folder.scanned_at < MEMORY;
                    if !is_kept {
                        let _ = inotify::remove_watch(&self.instance, watch);
                    }
                    is_kept
                });
            }
            Some(watch)
        }

        fn read_events(&self, folders: &mut HashMap<i32, Folder>, now: Instant) {
            let mut buffer = [MaybeUninit::uninit(); 8192];
            let mut events = inotify::Reader::new(&self.instance, &mut buffer);
            while let Ok(event) = events.next() {
                let what = event.events();
                if what.contains(ReadFlags::QUEUE_OVERFLOW) {
                    // Any close may have been missed.
                    folders
                        .values_mut()
                        .for_each(|folder| folder.unclosed.clear());
                } else if what.contains(ReadFlags::IGNORED) {
                    folders.remove(&event.wd());
                } else if let Some((folder, name)) =
                    folders.get_mut(&event.wd()).zip(event.file_name())
                {
                    if what.contains(ReadFlags::MODIFY) {
                        folder.unclosed.insert(name.to_bytes().into(), now);
                    } else {
                        folder.unclosed.remove(name.to_bytes());
                    }
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::path::Path;

    pub(crate) fn follow(_folder: &Path) {}

    pub(crate) fn is_open_elsewhere(_file: &std::fs::File) -> bool {
        false
    }

    pub(crate) fn is_being_written(_path: &Path) -> bool {
        false
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::File;
    use std::io::Write;

    use super::linux;

    #[test]
    fn a_file_is_being_written_until_it_is_closed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        linux::follow(folder.path());
        let mut file = File::create(&path).unwrap();
        file.write_all(b"half").unwrap();
        assert!(linux::is_being_written(&path));
        drop(file);
        assert!(!linux::is_being_written(&path));
    }

    #[test]
    fn without_a_lease_a_file_is_open_from_a_write_until_its_close() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        linux::follow(folder.path());
        let mut file = File::create(&path).unwrap();
        file.write_all(b"half").unwrap();
        assert_eq!(linux::is_unclosed(&path), Some(true));
        drop(file);
        assert_eq!(linux::is_unclosed(&path), Some(false));
        let reader = File::open(&path).unwrap();
        reader.set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(linux::is_unclosed(&path), Some(false));
    }
}
