//! Listing the files that jobs have taken, and running them again.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tocsin_api::{File, FileRetry, Page};
use tocsin_engine::{FileRecord, FileState, JobName, OsText, Pattern, RunId, Watch};
use tocsin_store::{FileFilter, Reader, StoredFile};

use super::sliced::stopped;
use crate::service::{ErrorKind, Result, Service, ServiceError, View};
use crate::{Error, FileChoice};

/// Records are read this many at a time where names are matched.
const BATCH: usize = 1000;

/// One pass retries or acknowledges this many.
pub(super) const SLICE: usize = 256;

fn shown(StoredFile { job, record, .. }: StoredFile) -> File {
    let id = |number| RunId {
        job: job.clone(),
        number,
    };
    let stamp = record.version.map(|version| version.stamp);
    File {
        path: record.path,
        name: record.place,
        size: stamp.map(|stamp| stamp.size),
        modified_at: stamp.and_then(|stamp| Timestamp::from_nanosecond(stamp.modified.into()).ok()),
        taken_at: record.taken_at,
        state: record.state,
        run: record.run.map(id),
        runs: record.runs.into_iter().map(id).collect(),
        error: record.error,
        acknowledged: record.acknowledged,
        job,
    }
}

/// Cuts the jobs file's folder from the paths that only workers see, where they start at `--cwd`.
fn as_on_workers(db: &mut Reader<'_>, files: &mut [StoredFile]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let servers = db.nodes()?;
    let mut watches = HashMap::<JobName, Option<Watch>>::new();
    for file in files {
        if !watches.contains_key(&file.job) {
            let watch = db.listed_job(&file.job)?.and_then(|stored| {
                let job = &stored.definition.job;
                let is_left = servers.iter().all(|it| it.runs_nothing() || !it.fits(job));
                job.watch.clone().filter(|_| is_left && !servers.is_empty())
            });
            watches.insert(file.job.clone(), watch);
        }
        if let Some(Some(watch)) = watches.get(&file.job)
            && let Some(path) = watch.below_base(&file.record.path)
        {
            file.record.path = path;
        }
    }
    Ok(())
}

/// A glob that files are chosen by.
pub struct NameGlob {
    pattern: Pattern,
    names_folders: bool,
}

impl NameGlob {
    /// Reads a glob, which matches paths if it has a `/`, and otherwise names.
    pub fn parse(glob: &str) -> Result<Self> {
        let pattern = Pattern::parse("/".as_ref(), glob);
        Ok(Self {
            pattern: pattern
                .map_err(|error| ErrorKind::BadRequest.because(format!("name: {error}")))?,
            names_folders: glob.contains('/'),
        })
    }

    fn matches(&self, record: &FileRecord) -> bool {
        let (place, path) = (record.place.as_path(), record.path.as_path());
        let matches = |path: &Path| self.pattern.matches(&Path::new("/").join(path));
        match path.file_name() {
            Some(name) if !self.names_folders => matches(name.as_ref()),
            _ => matches(place) || matches(path),
        }
    }
}

pub(super) fn choice(paths: Option<Vec<Value>>) -> Result<FileChoice> {
    let Some(paths) = paths else {
        return Ok(FileChoice::Failed);
    };
    let paths = paths.into_iter().enumerate().map(|(index, path)| {
        OsText::deserialize(path).map_err(|_| {
            ServiceError::invalid(
                &format!("/paths/{index}"),
                "expected a string, or a list of bytes",
            )
        })
    });
    paths.collect::<Result<_>>().map(FileChoice::Named)
}

pub(crate) fn read(
    db: &mut Reader<'_>,
    mut filter: FileFilter,
    name: Option<&NameGlob>,
    limit: usize,
) -> Result<Page<File>> {
    let batch = if name.is_some() { BATCH } else { limit + 1 };
    let mut found = Vec::new();
    while found.len() <= limit {
        let mut files = db.files(&filter, batch)?;
        filter.after = files.get(batch - 1).map(StoredFile::cursor);
        as_on_workers(db, &mut files)?;
        let wanted = files
            .into_iter()
            .filter(|file| name.is_none_or(|name| name.matches(&file.record)));
        found.extend(wanted);
        if filter.after.is_none() {
            break;
        }
    }
    let page = Page::cut(found, limit, |file| file.cursor().to_string());
    Ok(Page {
        next_cursor: page.next_cursor,
        ..all(page.items)
    })
}

impl View {
    /// The files that jobs have taken, latest first.
    pub async fn files(
        &self,
        filter: FileFilter,
        name: Option<NameGlob>,
        limit: usize,
    ) -> Result<Page<File>> {
        let work = move |db: &mut Reader<'_>| {
            // A mistyped name must not pass for a job without failures.
            if let Some(job) = &filter.job {
                let stored = db.job(job)?.ok_or_else(|| Error::UnknownJob(job.clone()))?;
                if let Some(new) = stored.state.renamed_to() {
                    return Err(super::jobs::renamed(job, new));
                }
            }
            read(db, filter, name.as_ref(), limit)
        };
        self.service.read(work).await
    }
}

pub(crate) async fn retry(
    service: Arc<Service>,
    job: JobName,
    request: FileRetry,
) -> Result<Page<File>> {
    let choice = choice(request.paths)?;
    let slices = slices(&service, &job, &choice).await?;
    let mut files = Vec::new();
    for choice in slices.unwrap_or_else(|| vec![choice]) {
        let name = job.clone();
        let retried = service.change_job(job.clone(), move |pass| {
            Ok(pass.retry_files(&name, &choice, request.force)?)
        });
        let done = files.len() as u64;
        files.extend(retried.await.map_err(|it| stopped(it, done))?);
    }
    let show = move |db: &mut Reader<'_>| as_on_workers(db, &mut files).map(|()| all(files));
    service.read(show).await
}

/// If `choice` is of all failed files and they are too many for one pass: a choice for each pass, oldest first.
pub(super) async fn slices(
    service: &Service,
    job: &JobName,
    choice: &FileChoice,
) -> Result<Option<Vec<FileChoice>>> {
    if !matches!(choice, FileChoice::Failed) {
        return Ok(None);
    }
    let filter = FileFilter {
        job: Some(job.clone()),
        state: Some(FileState::Failed),
        after: None,
    };
    let plan = move |db: &mut Reader<'_>| {
        let mut files = db.files(&filter, usize::MAX)?;
        files.sort_by_key(|file| file.record.runs.last().copied());
        let seen = |file: &StoredFile| (file.record.place.clone(), file.record.run);
        let slices = files
            .chunks(SLICE)
            .map(|it| FileChoice::StillFailed(it.iter().map(seen).collect()));
        Ok((files.len() > SLICE).then(|| slices.collect()))
    };
    service.read(plan).await
}

fn all(files: Vec<StoredFile>) -> Page<File> {
    Page::whole(files.into_iter().map(shown).collect())
}
