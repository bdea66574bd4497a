//! Loading the jobs file, and loading it again when it changes.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};
use tocsin_config::disk::{self, Pipes};
use tocsin_config::{Diagnostic, JobsFile, LoadOptions};
use tocsin_engine::{Alert, AlertKind};
use tocsin_store::{Origin, Owner, Reader};
use tocsin_worker::release_memory;
use tracing::{error, info, warn};

use super::staging::FileFate;
use super::versions::{FileDigests, FileReading, Peers};
use super::{FileChanges, JobOwners, Turns};
use crate::{Error, Handle, Health, Program};

/// Polling works on network folders, and through the links that container platforms swap.
const POLL: Duration = Duration::from_secs(1);

/// An editor empties a file before it fills it, and a half-written one is not worth an alert.
const QUIET: Duration = Duration::from_millis(200);

/// The name of all the jobs files together. A calendar's file has a history of its own.
const JOBS_FILE: &str = "the jobs file";

/// Enough of each file's metadata to tell that it has changed.
type Stamp = Vec<(PathBuf, Option<[i64; 5]>)>;

/// A jobs file, a folder of them or a crontab, and how it was when last read.
pub struct JobsSource {
    path: PathBuf,
    host_zone: TimeZone,
    options: LoadOptions,
    /// The files as they were when last read, whether or not they were valid.
    read: Stamp,
    /// The files that their calendars named.
    calendars: Vec<PathBuf>,
    /// Whether they were passed over for another process's.
    is_superseded: bool,
    /// Whether the start found a load unfinished, and the log has yet to tell of its end.
    pub(crate) is_resuming: bool,
    /// What the last load did, until the log has told of it.
    untold: Option<FileChanges>,
    /// The last reading that was valid.
    pub(crate) reading: FileReading,
}

impl JobsSource {
    /// The files of `program`, or else of `tocsin serve`, as the server `node` has them.
    pub fn new(
        path: PathBuf,
        host_zone: TimeZone,
        mut options: LoadOptions,
        node: String,
        program: Option<&Program>,
    ) -> Self {
        options.pipes = Pipes::RequireWriter;
        Self {
            path,
            host_zone,
            options,
            read: Stamp::new(),
            calendars: Vec::new(),
            is_superseded: false,
            is_resuming: false,
            untold: None,
            reading: FileReading {
                node,
                owner: program.map_or(Owner::Servers, |it| Owner::File(it.name.clone())),
                ..FileReading::default()
            },
        }
    }

    pub(crate) fn read(&mut self, now: Timestamp) -> Result<JobsFile, Vec<Diagnostic>> {
        (self.read, self.is_superseded) = (self.stamp(), false);
        // A deploy may move a link, so the path counts both as it is written and as it resolves.
        let paths = [
            std::path::absolute(&self.path),
            disk::canonicalize(&self.path),
        ];
        let hash = |path: PathBuf| hex::encode(Sha256::digest(path.as_os_str().as_encoded_bytes()));
        self.reading.paths = paths.into_iter().flatten().map(hash).collect();
        // Those that come after one that does not answer have no stamp.
        (self.calendars).retain(|path| self.read.iter().any(|it| it.0 == *path));
        let is_pipe = disk::metadata(&self.path).is_ok_and(|it| !it.is_file() && !it.is_dir());
        let (known, digests) = (self.calendars.clone(), self.digests());
        let file = JobsFile::load_noting(
            &self.path,
            &self.host_zone,
            now,
            self.options,
            &mut self.calendars,
        );
        // A pipe can be read only once.
        if is_pipe {
            self.read = self.stamp();
        } else if self.calendars != known {
            // A calendar's file must be stamped before it is read, or a change in between would be missed.
            return self.read(now);
        }
        let file = file?;
        // The digests must be those of what was parsed.
        if !is_pipe && self.stamp() != self.read {
            std::thread::sleep(QUIET);
            return self.read(now);
        }
        self.reading.digests = digests;
        file.warnings
            .iter()
            .for_each(|warning| warn!("{}", warning.discreet().render(false)));
        Ok(file)
    }

    /// Whether jobs are stored that came from this path.
    pub(crate) fn has_last_good(&self, db: &mut Reader<'_>) -> Result<bool, Error> {
        let is_same_path = match self.reading.owner {
            Owner::Servers => db.has_loaded_from(&self.reading.paths)?,
            _ => None,
        };
        let owners = JobOwners::read(db)?;
        let is_shared = db.is_shared();
        let is_own = |job| match (owners.of(job), &self.reading.owner) {
            // The program may have been renamed since.
            (Owner::File(_), Owner::File(_)) if !is_shared => true,
            (holder, own) => holder == own,
        };
        Ok(is_same_path
            .unwrap_or_else(|| disk::metadata(&self.path).is_ok() || disk::is_silent(&self.path))
            && db.job_names(Origin::File)?.iter().any(is_own))
    }

    /// Nothing in them depends on where a server keeps its files.
    fn digests(&self) -> FileDigests {
        let files = JobsFile::files(&self.path).unwrap_or_default();
        let first = files.first().and_then(|it| std::path::absolute(it).ok());
        let folder = first.as_deref().and_then(Path::parent);
        let calendars = self.calendars.iter().map(|path| {
            let short = folder.and_then(|it| path.strip_prefix(it).ok());
            let name = format!("the calendar file {}", short.unwrap_or(path).display());
            (name, digest([path.as_path()]))
        });
        let mut jobs = digest(files.iter().map(PathBuf::as_path));
        jobs.extend(
            self.host_zone
                .iana_name()
                .filter(|_| self.options.is_zone_stated),
        );
        let all = calendars.chain([(JOBS_FILE.into(), jobs)]);
        all.map(|(name, digest)| match self.reading.owner.program() {
            Some(program) => (format!("{name} of the program `{program}`"), digest),
            None => (name, digest),
        })
        .collect()
    }

    /// Takes note of what the database made of the last reading.
    pub(crate) fn settle(&mut self, fate: FileFate) {
        self.reading.previous.clone_from(&self.reading.digests);
        self.is_superseded = matches!(fate, FileFate::Superseded(_));
        match fate {
            FileFate::Loaded(changes) => self.untold = Some(changes),
            FileFate::Superseded(file) => warn!(
                "{file} has been superseded through another server, so nothing is loaded from here; \
                 bring it up to date, or send HUP to load it as it is"
            ),
        }
        // Reading a large file is the peak of a server's memory.
        release_memory();
    }

    /// Logs that every job follows the load.
    pub(crate) fn tell_of_load(&mut self) {
        if std::mem::take(&mut self.is_resuming) {
            info!("a load that was unfinished at the start has been finished");
        }
        if let Some(changes) = self.untold.take() {
            changes.log();
        }
    }

    /// Whether a program's files were passed over for those of processes that have all gone since.
    ///
    /// Until its lease ends, a predecessor that was killed looks like a live copy.
    fn is_left_alone(&self, handle: &Handle) -> bool {
        self.is_superseded
            && self.reading.owner != Owner::Servers
            && handle.health() == Health::Working
            && (handle.store().read(|db| self.reading.peers(db))).is_ok_and(|it| it == Peers::None)
    }

    fn stamp(&self) -> Stamp {
        // Each look wakes another thread, so a lone file gets only one.
        let itself = disk::metadata(&self.path).ok();
        let (mut stamp, files) = match itself.filter(|it| !it.is_dir()) {
            Some(it) => (vec![mark(&self.path, Some(it))], Vec::new()),
            None => (
                Stamp::new(),
                JobsFile::files(&self.path).unwrap_or_default(),
            ),
        };
        for paths in [&files, &self.calendars] {
            for path in paths {
                let found = disk::metadata(path).ok();
                // Each of the rest could cost another wait and another thread.
                let hangs = found.is_none() && disk::is_silent(path);
                stamp.push(mark(path, found));
                if hangs {
                    break;
                }
            }
        }
        stamp
    }

    /// Reloads on each change and each message of `hangups`, until that is closed.
    pub fn watch(
        mut self,
        handle: &Handle,
        hangups: &mpsc::Receiver<()>,
        tokio: &tokio::runtime::Handle,
    ) {
        self.options.pipes = Pipes::Refuse;
        let mut unsaved = false;
        loop {
            // The start may have left its load to the passes.
            if (self.is_resuming || self.untold.is_some())
                && Turns::Running(handle, tokio).complete_load().is_ok()
            {
                self.tell_of_load();
            }
            let asked = match hangups.recv_timeout(POLL) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                message => message.is_ok(),
            };
            if asked {
                disk::try_again();
            }
            let mut stamp = self.stamp();
            if !asked && !unsaved && stamp == self.read && !self.is_left_alone(handle) {
                continue;
            }
            loop {
                std::thread::sleep(QUIET);
                if std::mem::replace(&mut stamp, self.stamp()) == stamp {
                    break;
                }
            }
            // An order stands until the database has heard it.
            self.reading.is_ordered = asked || (unsaved && self.reading.is_ordered);
            let file = self.read(handle.now());
            let result = file.map(|file| Turns::Running(handle, tokio).load(&self.reading, file));
            unsaved = matches!(result, Ok(Err(Error::Unavailable(_))));
            let node = self.reading.node.clone();
            let refuse = |diagnostics: &[Diagnostic]| {
                let alert = refused(diagnostics, &node, handle.now());
                let told = handle.act(move |pass| pass.refuse_file(&node, alert));
                if let Err(error) = tokio.block_on(told) {
                    warn!(%error, "cannot raise an alert");
                }
            };
            match result {
                Ok(Ok(fate)) => {
                    self.settle(fate);
                    self.tell_of_load();
                }
                Ok(Err(Error::Unavailable(_))) => {}
                Ok(Err(error)) => refuse(&[Diagnostic::error(error.to_string())]),
                Err(diagnostics) => refuse(&diagnostics),
            }
        }
    }
}

/// A file that cannot be read, or is too long, is refused when it is parsed.
fn digest<'p>(files: impl IntoIterator<Item = &'p Path>) -> String {
    let mut all = Sha256::new();
    for path in files {
        // Reading a pipe would leave nothing to parse.
        match disk::read(path, Pipes::Refuse) {
            Err(error) if error.kind() == ErrorKind::TimedOut => break,
            bytes => all.update(Sha256::digest(bytes.unwrap_or_default())),
        }
    }
    hex::encode(all.finalize())
}

/// Logs a refusal, and gives its alert. That quotes nothing of the file, which may hold secrets.
pub(crate) fn refused(diagnostics: &[Diagnostic], node: &str, now: Timestamp) -> Alert {
    const SUMMARY: &str = "the jobs file was refused; the last good one stays in force";
    diagnostics
        .iter()
        .for_each(|diagnostic| error!("{}", diagnostic.discreet().render(false)));
    error!("{SUMMARY}");
    release_memory();
    let mut alert = Alert::new(AlertKind::ReloadRefused, now, SUMMARY);
    alert.log = Some(format!(
        "The log of {node} and `tocsin check --jobs` show the errors."
    ));
    alert
}

fn mark(path: &Path, found: Option<Metadata>) -> (PathBuf, Option<[i64; 5]>) {
    let found = found.map(|it| {
        let (inode, length) = (it.ino().cast_signed(), it.len().cast_signed());
        // A read that returns at last counts as a change.
        let is_silent = disk::is_silent(path).into();
        match it.is_file() {
            true => [inode, length, it.ctime(), it.ctime_nsec(), is_silent],
            // Writing to a pipe changes its times.
            false => [inode, 0, 0, 0, 0],
        }
    });
    (path.into(), found)
}
