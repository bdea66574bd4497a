//! Looking at jobs, and pausing, resuming and resetting them.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tocsin_api::{Forgotten, JobVerdict, JobView, Page, Spec, words};
use tocsin_engine::secrecy::hide_literals;
use tocsin_engine::{FileState, Job, JobName, Machine, RunState, TooDeep};
use tocsin_schedule::{Schedule, find_zone};
use tocsin_store::{JobFilter, Reader, StoredJob};

use super::runs;
use crate::Error;
use crate::file::late_rename_warning;
use crate::handle::Scope;
use crate::service::{Caller, ErrorKind, Result, Service, ServiceError, View};
use crate::verdict::{job_verdict, lack_of_server};

/// What a reader gets of the secrets that stand in a definition.
#[derive(Clone, Copy)]
pub(crate) enum Secrets {
    Shown,
    Hidden,
}

/// Skips for one reason share a record, so a real run is never far behind them.
const RECENT_RECORDS: usize = 4;

/// With a list around it, this is still less than the 128 levels that clients read.
const DEEPEST_SHOWN: usize = 120;

fn view(
    db: &mut Reader<'_>,
    stored: StoredJob,
    host_zone: &TimeZone,
    now: Timestamp,
    secrets: Secrets,
) -> Result<JobView> {
    let (job, state) = (&stored.definition.job, &stored.state);
    let zone = zone(&stored, host_zone)?;
    let recent = db
        .runs(&runs::past(&stored, now), RECENT_RECORDS)?
        .into_iter();
    let clock = state
        .ahead_of(now)
        .map(|until| words::clock_set_back(until, &zone));
    let lack = lack_of_server(db, &stored, now)?;
    let JobVerdict {
        failing,
        late,
        maintenance,
    } = job_verdict(db, &stored, now)?;
    let spec = spec(&stored, secrets)?;
    let lost = spec.is_empty().then(|| written(&stored).err()).flatten();
    let lost = lost.map(|cause| {
        format!("its keys are not shown, because their stored text cannot be read: {cause}")
    });
    Ok(JobView {
        name: stored.name.clone(),
        revision: stored.revision,
        spec,
        next_run: state.expected_run(job),
        paused: state.pause().is_some(),
        pause: state.pause().cloned(),
        maintenance,
        origin: stored.definition.origin,
        absent_since: state.absence().map(|absence| absence.since),
        sentence: stored_sentence(&stored),
        zone: words::zone_name(&zone),
        last_run: recent.min_by_key(|run| run.state() == RunState::Skipped),
        last_success: state.last_success().map(|success| success.at),
        catching_up: state.is_catching_up(),
        stranded: lack.is_some(),
        failing,
        late,
        warnings: schedule_warnings(job)
            .chain(lack)
            .chain(clock)
            .chain(lost)
            .chain(late_rename(db, &stored)?)
            .chain(stored.damage.as_ref().map(|cause| {
                format!("it does not run, because what is stored of it cannot be read: {cause}")
            }))
            .chain(state.watch_fault().map(Into::into))
            .collect(),
    })
}

/// Takes out the keys that would make a whole list unreadable to clients, and gives a warning for each.
///
/// Only an earlier release has accepted them. Asked for alone, the job is given whole.
fn leave_out_deep(mut job: JobView) -> JobView {
    job.spec.retain(|key, value| {
        let depth = TooDeep::depth(value);
        if depth > DEEPEST_SHOWN {
            job.warnings.push(format!(
                "`{key}` is not shown in lists, because it is nested {depth} deep"
            ));
        }
        depth <= DEEPEST_SHOWN
    });
    job
}

/// When a stored job runs, in English.
pub(crate) fn stored_sentence(stored: &StoredJob) -> String {
    match stored.damage {
        Some(_) => "Unreadable".into(),
        None => sentence(&stored.definition.job),
    }
}

pub(super) fn schedule_warnings(job: &Job) -> impl Iterator<Item = String> {
    let members = job.schedule.iter().flat_map(Schedule::members);
    members
        .flat_map(Schedule::warnings)
        .map(ToString::to_string)
}

/// When a job runs, in English.
pub(crate) fn sentence(job: &Job) -> String {
    match (&job.schedule, job.leader()) {
        (Some(schedule), _) => schedule.describe(),
        (None, Some(leader)) => format!("After each success of {leader}"),
        (None, None) => "Only when triggered".into(),
    }
}

/// A job's table, as its author wrote it.
pub(super) fn written(stored: &StoredJob) -> serde_json::Result<Spec> {
    tocsin_engine::read_json(&stored.definition.spec)
}

pub(crate) fn spec(stored: &StoredJob, secrets: Secrets) -> Result<Spec> {
    // The job runs by its definition, whatever has become of this copy.
    let mut table = Value::from(written(stored).unwrap_or_default());
    if let Secrets::Hidden = secrets {
        hide_literals(&mut table, &stored.definition.job.secrets);
    }
    Ok(serde_json::from_value(table)?)
}

/// The zone in which to speak of a job.
pub(crate) fn zone(stored: &StoredJob, host_zone: &TimeZone) -> Result<TimeZone> {
    if let Some(schedule) = &stored.definition.job.schedule {
        return Ok(schedule.zone().clone());
    }
    let named = spec(stored, Secrets::Shown)?
        .get("timezone")
        .and_then(|name| find_zone(name.as_str()?).ok());
    let named = named.or_else(|| tocsin_config::inherited_zone(&stored.definition.inherited));
    Ok(named.unwrap_or_else(|| host_zone.clone()))
}

/// A job, unless it is absent or was removed.
pub(super) fn find(db: &mut Reader<'_>, name: &JobName) -> Result<Option<StoredJob>> {
    Ok(db
        .listed_job(name)?
        .filter(|stored| stored.state.is_defined()))
}

pub(crate) fn require(db: &mut Reader<'_>, name: &JobName) -> Result<StoredJob> {
    let unknown = || Error::UnknownJob(name.clone());
    let stored = db.listed_job(name)?.ok_or_else(unknown)?;
    if stored.state.is_defined() {
        return Ok(stored);
    }
    Err(match (stored.state.absence(), stored.state.renamed_to()) {
        (Some(_), _) => Error::AbsentJob(name.clone()).into(),
        (_, Some(new)) => renamed(name, new),
        _ => unknown().into(),
    })
}

pub(super) fn renamed(old: &JobName, new: &JobName) -> ServiceError {
    ErrorKind::NotFound.because(format!("job {old} has been renamed to {new}"))
}

/// The warning for a job whose `renamed_from` came after both names had a state.
pub(crate) fn late_rename(db: &mut Reader<'_>, stored: &StoredJob) -> Result<Option<String>> {
    match &stored.definition.job.renamed_from {
        Some(old) if stored.state.is_defined() && db.is_absent(old)? => {
            Ok(Some(late_rename_warning(old)))
        }
        _ => Ok(None),
    }
}

pub(crate) async fn get(service: &Service, caller: &Caller, name: JobName) -> Result<JobView> {
    let secrets = caller.secrets();
    let (zone, now) = (service.host_zone.clone(), service.now());
    service
        .read(move |db| require(db, &name).and_then(|stored| view(db, stored, &zone, now, secrets)))
        .await
}

impl View {
    /// A job that is neither absent nor removed.
    pub async fn job(&self, name: JobName) -> Result<JobView> {
        get(&self.service, &self.caller, name).await
    }

    /// Jobs, by name.
    pub async fn jobs(&self, filter: JobFilter, limit: usize) -> Result<Page<JobView>> {
        let secrets = self.caller.secrets();
        let (zone, now) = (self.service.host_zone.clone(), self.service.now());
        let views = self.service.read(move |db| {
            let jobs = db.jobs(&filter, limit + 1)?.into_iter();
            jobs.map(|stored| view(db, stored, &zone, now, secrets).map(leave_out_deep))
                .collect()
        });
        Ok(Page::cut(views.await?, limit, |job: &JobView| {
            job.name.to_string()
        }))
    }
}

/// Pauses, resumes or resets a job, wherever it was defined.
pub(crate) async fn control(
    service: &Service,
    caller: &Caller,
    name: JobName,
    act: fn(&mut Machine),
) -> Result<JobView> {
    let name = service.change_job(Scope::Cursor(name.clone()), move |pass| {
        act(pass.defined_job(&name)?);
        Ok(name)
    });
    get(service, caller, name.await?).await
}

/// Removes an absent job. Its history stays.
pub(crate) async fn forget(service: &Service, name: JobName) -> Result<Forgotten> {
    let forgotten = service.change_job(Scope::Definition(name.clone()), move |pass| {
        let unfinished_runs = pass.forget(&name)?;
        // They are dropped when the pass is saved.
        let mut count = |state| pass.db().count_files(&name, state);
        let failed_files = count(FileState::Failed)?;
        let mut files = 0;
        for &state in FileState::ALL {
            files += count(state)?;
        }
        Ok(Forgotten {
            name,
            unfinished_runs,
            files,
            failed_files,
        })
    });
    forgotten.await
}
