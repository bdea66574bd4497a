//! What one caller can read. Most of a view's methods stand beside their subjects.

use std::sync::Arc;

use jiff::Timestamp;
use tocsin_api::{Failing, File, Page};
use tocsin_engine::{FileState, JobName, Lane, Run, earlier};
use tocsin_store::{FileFilter, JobSearch, Reader, Role, RunFilter, Store, StoredJob, Tag};

use super::activity::{Activity, Windows};
use super::files::{self};
use super::{Caller, Restricted, Result, Service, ServiceError, ShownJob, jobs};
use crate::verdict::{each_failure, lack_of_server};

/// What one caller can read.
#[derive(Clone)]
pub struct View {
    pub(super) service: Arc<Service>,
    pub(super) caller: Caller,
}

impl Restricted for View {
    const ROLE: Role = Role::Viewer;
}

/// What only an administrator can read.
pub struct AdminView {
    pub(super) service: Arc<Service>,
}

impl Restricted for AdminView {
    const ROLE: Role = Role::Admin;
}

impl Service {
    /// The caller's view, if they may read at all.
    pub fn view(self: &Arc<Self>, caller: &Caller) -> Result<View> {
        caller.require(View::ROLE)?;
        Ok(View {
            service: self.clone(),
            caller: caller.clone(),
        })
    }
}

impl View {
    /// The rest of the view, if the caller is an administrator.
    pub fn admin(self) -> Result<AdminView> {
        self.caller.require(AdminView::ROLE)?;
        Ok(AdminView {
            service: self.service,
        })
    }

    /// Fails once the caller's token has been revoked. Whoever keeps a view for long must ask.
    pub async fn check_token(&self) -> Result<()> {
        match self.caller.token.clone() {
            Some(token) => self.service.caller_of(token).await.map(drop),
            None => Ok(()),
        }
    }

    /// The tags that contain `part`, by name.
    pub async fn tags(
        &self,
        part: String,
        after: Option<String>,
        limit: usize,
    ) -> Result<Page<Tag>> {
        let tags = self
            .service
            .read(move |db| Ok(db.tags(&part, after.as_deref(), limit + 1)?));
        Ok(Page::cut(tags.await?, limit, |tag| tag.name.clone()))
    }

    /// A job that is neither absent nor removed.
    pub async fn shown_job(&self, name: JobName) -> Result<ShownJob> {
        let view = self.clone();
        let shown = self.service.read(move |db| {
            let stored = jobs::require(db, &name)?;
            view.show(db, stored)
        });
        shown.await
    }

    fn show(&self, db: &mut Reader<'_>, stored: StoredJob) -> Result<ShownJob> {
        const WEEK: std::time::Duration = std::time::Duration::from_hours(7 * 24);
        Ok(ShownJob {
            windows: Windows::read(db, earlier(self.service.now(), WEEK))?,
            stored,
            secrets: self.caller.secrets(),
            host_zone: self.service.host_zone.clone(),
        })
    }

    /// Runs `work` on a thread where it may block, for one who evaluates schedules between reads.
    pub async fn blocking<T: Send + 'static, E: From<ServiceError> + Send + 'static>(
        &self,
        work: impl FnOnce(&BlockingView) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let view = BlockingView(self.clone());
        self.service.blocking(move || Ok(work(&view))).await?
    }
}

/// One page of jobs' names.
pub struct Names {
    /// In order.
    pub shown: Vec<JobName>,
    /// How many come before them.
    pub passed: usize,
    /// How many there are on all pages.
    pub total: usize,
    /// The name that the page before starts after, unless it is the first.
    pub previous_after: Option<JobName>,
}

/// The part of a [`View`] whose methods block. Each is a transaction of its own.
pub struct BlockingView(View);

impl BlockingView {
    fn store(&self) -> &Store {
        &self.0.service.store
    }

    /// A job, even one that is absent or removed.
    pub fn job(&self, name: &JobName) -> Result<Option<ShownJob>> {
        self.store().read(|db| {
            let stored = db.listed_job(name)?;
            stored.map(|stored| self.0.show(db, stored)).transpose()
        })
    }

    /// The first `limit` names that `search` finds past `after`, and where they stand among the others.
    pub fn names(&self, search: &JobSearch, after: &str, limit: usize) -> Result<Names> {
        self.store().read(|db| {
            let (passed, before) = db.jobs_up_to(search, after, limit + 1)?;
            Ok(Names {
                shown: db.jobs_after(search, after, limit)?,
                passed,
                total: db.count_jobs(search)?,
                previous_after: before.into_iter().nth(limit),
            })
        })
    }

    /// Up to `limit` of the names that `search` finds, in an order of which every beginning is a fair sample.
    pub fn sample(&self, search: &JobSearch, limit: usize) -> Result<Vec<JobName>> {
        Ok(self.store().read(|db| db.sample_jobs(search, limit))?)
    }

    /// What is doubtful in a job's schedule, or keeps it from running as it is meant to.
    pub fn warnings(&self, job: &ShownJob) -> Result<Vec<String>> {
        let warnings = jobs::schedule_warnings(&job.stored.definition.job);
        self.store().read(|db| {
            let lack = lack_of_server(db, &job.stored, self.0.service.now())?;
            Ok(warnings
                .chain(lack)
                .chain(jobs::late_rename(db, &job.stored)?)
                .collect())
        })
    }

    /// A job's records and coming occurrences between `edges`, from its newest `limit` records.
    pub fn activity(
        &self,
        job: &ShownJob,
        edges: &[Timestamp],
        now: Timestamp,
        limit: usize,
    ) -> Result<Activity> {
        Activity::of(self.store(), &job.stored, &job.windows, edges, now, limit)
    }

    /// Like [`activity`](Self::activity), for failed runs alone.
    pub fn failed_activity(
        &self,
        job: &ShownJob,
        edges: &[Timestamp],
        limit: usize,
    ) -> Result<Activity> {
        Activity::of_failures(self.store(), &job.stored, edges, limit)
    }

    /// Runs, newest first.
    pub fn runs(&self, filter: &RunFilter, limit: usize) -> Result<Vec<Run>> {
        Ok(self.store().read(|db| db.runs(filter, limit))?)
    }

    /// How many of a job's runs are queued in `lane`, up to `limit`.
    pub fn count_queued(&self, job: &JobName, lane: Lane, limit: usize) -> Result<usize> {
        Ok(self.store().read(|db| db.count_queued(job, lane, limit))?)
    }

    /// A job's open failures, each by itself.
    pub fn failures(&self, job: &JobName, limit: usize) -> Result<Vec<Failing>> {
        Ok(self.store().read(|db| each_failure(db, job, limit))?)
    }

    /// How many of a job's files are in each state that has any.
    pub fn count_files(&self, job: &JobName) -> Result<Vec<(FileState, u64)>> {
        self.store().read(|db| {
            let mut counts = Vec::new();
            for &state in FileState::ALL {
                counts.push((state, db.count_files(job, state)?));
            }
            counts.retain(|&(_, count)| count > 0);
            Ok(counts)
        })
    }

    /// Files, latest first.
    pub fn files(&self, filter: FileFilter, limit: usize) -> Result<Page<File>> {
        self.store().read(|db| files::read(db, filter, None, limit))
    }
}
