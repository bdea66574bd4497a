//! Loading the jobs file, and loading it again when it changes.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_config::{Diagnostic, JobsFile, LoadOptions};
use tocsin_engine::{Alert, AlertKind};
use tocsin_runtime::{Error, FileChanges, FileJobs, Handle};
use tocsin_store::{Definition, Origin};
use tracing::{error, info, warn};

/// Polling works on network folders, and through the links that container platforms swap.
const POLL: Duration = Duration::from_secs(1);

/// An editor empties a file before it fills it, and that must not remove every job.
const QUIET: Duration = Duration::from_millis(200);

/// Enough of each file's metadata to tell that it has changed.
type Stamp = Vec<(PathBuf, Option<[i64; 4]>)>;

pub(super) struct JobsSource {
    path: PathBuf,
    host_zone: TimeZone,
    options: LoadOptions,
    /// The files as they were when last read, whether or not they were valid.
    read: Stamp,
    /// The files that their calendars named.
    calendars: Vec<PathBuf>,
}

impl JobsSource {
    pub(super) fn new(path: PathBuf, host_zone: TimeZone, options: LoadOptions) -> Self {
        Self {
            path,
            host_zone,
            options,
            read: Stamp::new(),
            calendars: Vec::new(),
        }
    }

    pub(super) fn read(&mut self, now: Timestamp) -> Result<FileJobs, Vec<Diagnostic>> {
        self.read = self.stamp();
        let known = self.calendars.clone();
        let file = JobsFile::load_noting(
            &self.path,
            &self.host_zone,
            now,
            self.options,
            &mut self.calendars,
        );
        // A calendar's file must be stamped before it is read, or a change in between would be missed.
        if self.calendars != known {
            return self.read(now);
        }
        let file = file?;
        file.warnings
            .iter()
            .for_each(|warning| warn!("{}", warning.render(false)));
        let jobs = file.jobs.into_iter().map(|(name, job)| {
            (
                name,
                Definition {
                    origin: Origin::File,
                    spec: job.spec,
                    inherited: job.inherited,
                    job: job.job,
                },
            )
        });
        Ok(FileJobs {
            jobs: jobs.collect(),
            pools: file.pools,
            calendars: file.calendars,
            notifiers: file.notifiers,
            notify: file.notify,
        })
    }

    fn stamp(&self) -> Stamp {
        let stamp = |path: PathBuf| {
            let file = path.metadata().ok();
            (
                path,
                file.map(|it| {
                    [
                        it.ino().cast_signed(),
                        it.len().cast_signed(),
                        it.ctime(),
                        it.ctime_nsec(),
                    ]
                }),
            )
        };
        JobsFile::files(&self.path)
            .unwrap_or_default()
            .into_iter()
            .chain(self.calendars.iter().cloned())
            .map(stamp)
            .collect()
    }

    /// Reloads on each change and each message of `hangups`, until that is closed.
    pub(super) fn watch(
        mut self,
        handle: &Handle,
        hangups: &mpsc::Receiver<()>,
        tokio: &tokio::runtime::Handle,
    ) {
        let mut unsaved = false;
        loop {
            let asked = match hangups.recv_timeout(POLL) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                message => message.is_ok(),
            };
            let mut stamp = self.stamp();
            if !asked && !unsaved && stamp == self.read {
                continue;
            }
            loop {
                std::thread::sleep(QUIET);
                if std::mem::replace(&mut stamp, self.stamp()) == stamp {
                    break;
                }
            }
            let jobs = self.read(handle.now());
            let result =
                jobs.map(|jobs| tokio.block_on(handle.act(move |pass| pass.load_file(jobs))));
            unsaved = matches!(result, Ok(Err(Error::Unavailable(_))));
            let refuse = |diagnostics: &[Diagnostic]| {
                if let Err(error) =
                    tokio.block_on(handle.raise_alert(refused(diagnostics, handle.now())))
                {
                    warn!(%error, "cannot raise an alert");
                }
            };
            match result {
                Ok(Ok(changes)) => loaded(changes),
                Ok(Err(Error::Unavailable(_))) => {}
                Ok(Err(error)) => refuse(&[Diagnostic::error(error.to_string())]),
                Err(diagnostics) => refuse(&diagnostics),
            }
        }
    }
}

pub(super) fn loaded(
    FileChanges {
        added,
        changed,
        removed,
        unchanged,
    }: FileChanges,
) {
    info!(added, changed, removed, unchanged, "jobs loaded");
    release_memory();
}

/// Logs a refusal, and gives its alert. That quotes nothing of the file, which may hold secrets.
pub(super) fn refused(diagnostics: &[Diagnostic], now: Timestamp) -> Alert {
    const SUMMARY: &str = "the jobs file was refused; the last good one stays in force";
    diagnostics
        .iter()
        .for_each(|diagnostic| error!("{}", diagnostic.render(false)));
    error!("{SUMMARY}");
    release_memory();
    let mut alert = Alert::new(AlertKind::ReloadRefused, now, SUMMARY);
    alert.log = Some("The server's log and `tocsin check --jobs` show the errors.".into());
    alert
}

/// Reading a large file is the peak of a server's memory, which glibc would otherwise keep.
fn release_memory() {
    #[cfg(target_env = "gnu")]
    {
        #[expect(unsafe_code, reason = "glibc's own declaration; it takes no pointer")]
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
