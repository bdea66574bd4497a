//! The record of each file that a job has taken.

mod upkeep;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sha2::{Digest, Sha256};
use tocsin_engine::{FileRecord, FileState, JobName, Presence, RunId};

use crate::batch::{Batch, row};
use crate::driver::{Row, Select, Value, params};
use crate::failures::{NewFailure, path_subject};
use crate::{JobChanges, Reader, Result, Writer};

const COLUMNS: &str =
    "job TEXT, hash TEXT, state TEXT, presence TEXT, run BIGINT, taken_at BIGINT, record TEXT";
const FILES: &str = "SELECT job, hash, record FROM files";

/// Drops the records that were kept only for the sake of runs that are being pruned. The `CASE` leaves it one index.
pub(crate) static DELETE_SPENT: Batch<2> = Batch::delete("files", "job TEXT, run BIGINT")
    .only_if(|_| "CASE WHEN files.state = 'done' THEN files.presence END = 'gone'".into());

/// A file's record, to read, or to change and [put](Writer::put_files) back.
#[derive(Clone, Debug)]
pub struct StoredFile {
    /// The job that took it.
    pub job: JobName,
    /// What is known of it.
    pub record: FileRecord,
    /// Unset if it has no row yet.
    row: Option<RowNotes>,
}

#[derive(Clone, Debug)]
struct RowNotes {
    hash: String,
    state: FileState,
    run: Option<i64>,
    error: Option<String>,
}

impl StoredFile {
    /// A record for a place that has none.
    pub fn new(job: JobName, record: FileRecord) -> Self {
        Self {
            job,
            record,
            row: None,
        }
    }

    /// Where a list goes on after this file.
    pub fn cursor(&self) -> FileCursor {
        FileCursor {
            taken_at: self.record.taken_at.as_millisecond(),
            hash: self.hash(),
            job: self.job.clone(),
        }
    }

    fn failure(&self) -> NewFailure<'_> {
        NewFailure {
            subject: self.hash(),
            run: self.record.run,
            file: Some(&self.record.path),
            error: self.record.error.as_deref(),
            nominal: None,
            at: self.record.taken_at,
        }
    }

    fn hash(&self) -> String {
        let stored = self.row.as_ref().map(|row| row.hash.clone());
        stored.unwrap_or_else(|| hash(self.record.place.as_path()))
    }
}

pub(crate) fn hash(place: &Path) -> String {
    let mut hex = format!("{:x}", Sha256::digest(place.as_os_str().as_bytes()));
    hex.truncate(32);
    hex
}

fn stored_file(row: Row<'_>) -> Result<StoredFile> {
    let record: FileRecord = row.json(2)?;
    Ok(StoredFile {
        job: row.parse(0)?,
        row: Some(RowNotes {
            hash: row.text(1)?.to_owned(),
            state: record.state,
            run: record.run,
            error: record.error.clone(),
        }),
        record,
    })
}

/// A position in the list of files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileCursor {
    taken_at: i64,
    hash: String,
    job: JobName,
}

impl fmt::Display for FileCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.taken_at, self.hash, self.job)
    }
}

impl FromStr for FileCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.splitn(3, '.');
        let mut read = || {
            Some(Self {
                taken_at: parts.next()?.parse().ok()?,
                hash: parts
                    .next()
                    .filter(|it| it.bytes().all(|it| it.is_ascii_hexdigit()))?
                    .into(),
                job: parts.next()?.parse().ok()?,
            })
        };
        read().ok_or("expected the `next` of an earlier answer")
    }
}

/// Which files to list.
#[derive(Clone, Debug, Default)]
pub struct FileFilter {
    /// Only this job's.
    pub job: Option<JobName>,
    /// Only those in this state.
    pub state: Option<FileState>,
    /// Only those that come after this one.
    pub after: Option<FileCursor>,
}

impl Reader<'_> {
    /// The record of one place.
    pub fn file(&mut self, job: &JobName, place: &Path) -> Result<Option<StoredFile>> {
        let sql = format!("{FILES} WHERE job = ?1 AND hash = ?2");
        self.first(&sql, params![job, hash(place)], stored_file)
    }

    /// The record that follows a run.
    pub fn file_of_run(&mut self, id: &RunId) -> Result<Option<StoredFile>> {
        let sql = format!("{FILES} WHERE job = ?1 AND run = ?2");
        self.first(&sql, params![&id.job, id.number], stored_file)
    }

    /// Up to `limit` files, the latest to be taken first.
    pub fn files(&mut self, filter: &FileFilter, limit: usize) -> Result<Vec<StoredFile>> {
        let mut select = Select::new(FILES);
        select.push("WHERE taken_at IS NOT NULL", params![]);
        if let Some(job) = &filter.job {
            select.push("AND job = ?", params![job]);
        }
        if let Some(state) = filter.state {
            select.push("AND state = ?", params![state.as_str()]);
        }
        if let Some(FileCursor {
            taken_at,
            hash,
            job,
        }) = &filter.after
        {
            select.push(
                "AND taken_at <= ? AND (taken_at, job, hash) < (?, ?, ?)",
                params![*taken_at, *taken_at, job, hash.as_str()],
            );
        }
        select.push("ORDER BY taken_at DESC, job DESC, hash DESC", params![]);
        self.select_readable("files", &select, limit, stored_file)
    }

    /// How many of a job's files are in `state`.
    pub fn count_files(&mut self, job: &JobName, state: FileState) -> Result<u64> {
        let sql = "SELECT count(*) FROM files WHERE state = ?1 AND job = ?2";
        let count = self.first(sql, params![state.as_str(), job], |row| row.number(0))?;
        Ok(count.unwrap_or_default())
    }

    /// Up to `limit` of a job's records from the cursor `after` on, which is empty at first, and the next cursor.
    pub fn files_after(
        &mut self,
        job: &JobName,
        after: &str,
        limit: usize,
    ) -> Result<(Vec<FileRecord>, Option<String>)> {
        let sql =
            "SELECT hash, record FROM files WHERE job = ?1 AND hash > ?2 ORDER BY hash LIMIT ?3";
        let rows = self.all(sql, params![job, after, limit], |row| {
            Ok((row.text(0)?.to_owned(), row.json(1).ok()))
        })?;
        let next = rows.get(limit.saturating_sub(1)).map(|it| it.0.clone());
        Ok((rows.into_iter().filter_map(|it| it.1).collect(), next))
    }

    /// Hands `each` those of a job's records that have this presence.
    pub fn each_file(
        &mut self,
        job: &JobName,
        presence: Presence,
        mut each: impl FnMut(FileRecord),
    ) -> Result<()> {
        let sql = "SELECT record FROM files WHERE job = ?1 AND presence = ?2";
        self.driver
            .query(sql, params![job, presence.as_str()], &mut |row| {
                row.json(0).map(&mut each)
            })
    }
}

impl Writer<'_> {
    /// Stores records of different places. It opens and closes their failures, and drops what is spent.
    pub fn put_files(&mut self, files: &[StoredFile]) -> Result<()> {
        static INSERT: Batch<7> = Batch::insert("files", COLUMNS);
        static UPDATE: Batch<7> = Batch::update("files", 2, COLUMNS);
        static DELETE_IF_PRUNED: Batch<2> = Batch::delete("files", "job TEXT, hash TEXT").only_if(|_| {
            "NOT EXISTS (SELECT 1 FROM runs WHERE runs.job = files.job AND runs.number = files.run)".into()
        });
        let (mut new, mut old, mut spent, mut done) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for file @ StoredFile { job, record, row } in files {
            if row.is_none() && record.is_spent() && record.run.is_none() {
                continue;
            }
            let rows = if row.is_some() { &mut old } else { &mut new };
            rows.push(row![
                job,
                file.hash(),
                record.state.as_str(),
                record.presence.as_str(),
                record.run,
                record.taken_at,
                Value::json(record)?,
            ]);
            if record.is_spent() {
                spent.push(row![job, file.hash()]);
            }
            let is_as_stored = row.as_ref().is_some_and(|row| {
                (row.state, row.run, &row.error) == (record.state, record.run, &record.error)
            });
            // A failure stays open while its file is tried again.
            match record.state {
                FileState::Failed if !is_as_stored => self.open_failure(job, &file.failure())?,
                FileState::Done if !is_as_stored => {
                    done.extend([
                        (job, file.hash()),
                        (job, path_subject(record.path.as_path())),
                    ]);
                }
                _ => {}
            }
        }
        self.execute_batch(&UPDATE, old)?;
        self.execute_batch(&INSERT, new)?;
        self.execute_batch(&DELETE_IF_PRUNED, spent)?;
        self.close_subjects(&done)
    }

    /// Moves records from one place to another. Of two that meet, the one with the later run stays.
    pub fn move_files(&mut self, job: &JobName, moves: &[(PathBuf, PathBuf)]) -> Result<()> {
        let mut moved = Vec::new();
        // All leave before any arrives, since one may take the place of another.
        for (from, to) in moves {
            if let Some(mut file) = self.file(job, from)? {
                self.delete_file(&file)?;
                file.record.place = to.into();
                moved.push(StoredFile::new(file.job, file.record));
            }
        }
        for file in moved {
            match self.file(job, file.record.place.as_path())? {
                Some(other) if other.record.runs.last() >= file.record.runs.last() => continue,
                Some(other) => self.delete_file(&other)?,
                None => {}
            }
            self.put_files(&[file])?;
        }
        Ok(())
    }

    fn delete_file(&mut self, file: &StoredFile) -> Result<()> {
        let job = &file.job;
        self.close_subjects(&[(job, file.hash())])?;
        self.execute(
            "DELETE FROM files WHERE job = ?1 AND hash = ?2",
            params![job, file.hash()],
        )
        .map(drop)
    }

    /// Brings records up to date with their runs, once those are stored. Returns the runs whose failures they have taken on.
    pub(crate) fn follow_runs(&mut self, jobs: &[JobChanges]) -> Result<HashSet<RunId>> {
        static FOLLOWERS: Batch<2> = Batch::query("job TEXT, run BIGINT", |[job, run]| {
            format!("SELECT job, hash, record FROM files WHERE job = {job} AND run = {run}")
        });
        let runs = jobs.iter().flat_map(|job| &job.changes.runs);
        let runs: HashMap<_, _> = runs
            .filter(|run| run.file.is_some())
            .map(|run| (&run.id, run))
            .collect();
        let mut recorded = HashSet::new();
        if runs.is_empty() {
            return Ok(recorded);
        }
        let mut changed = Vec::new();
        let asked = runs.keys().map(|id| row![&id.job, id.number]);
        self.query_batch(&FOLLOWERS, asked, |row| {
            // One damaged record must not stop the pass. Whoever reads it is told.
            if let Ok(mut file) = stored_file(row)
                && let Some(number) = file.record.run
                && let Some(run) = runs.get(&RunId {
                    job: file.job.clone(),
                    number,
                })
            {
                let before = file.record.clone();
                file.record.follow(run);
                if matches!(file.record.state, FileState::Failed | FileState::Done) {
                    recorded.insert(run.id.clone());
                }
                if file.record != before {
                    changed.push(file);
                }
            }
            Ok(())
        })?;
        self.put_files(&changed)?;
        Ok(recorded)
    }

    /// Drops the records of a job that has been removed.
    pub(crate) fn forget_files(&mut self, job: &JobName) -> Result<()> {
        self.execute("DELETE FROM files WHERE job = ?1", params![job])
            .map(drop)
    }
}
