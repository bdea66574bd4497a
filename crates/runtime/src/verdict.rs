//! How a job, and the whole installation, stands. Pages, the client, `why` and metrics only show this.

mod words;

use jiff::Timestamp;
use tocsin_api::words::silence;
use tocsin_api::{Failing, JobVerdict, Late, Severity, Verdict};
use tocsin_engine::{Cause, Delay, JobName, Machine, Moment, Run, RunId};
use tocsin_store::{Error, OpenFailure, Reader, StoredJob};

pub(crate) use self::words::{lack_of_server, slot_wait};
use crate::Health;
use crate::liveness::what_job_lacks;

fn late_of(db: &mut Reader<'_>, stored: &StoredJob, now: Timestamp) -> Result<Option<Late>, Error> {
    let (job, name) = (&stored.definition.job, &stored.name);
    if let Some(damage) = stored.damage.as_ref().or(stored.unreadable.as_ref()) {
        return Ok(Some(unreadable(name, damage)));
    }
    let delay = stored.state.delay(job, now);
    let run = delay.and_then(|delay| delay.run);
    let late = |cause: &str, summary| Late {
        job: name.clone(),
        cause: cause.into(),
        run: run.map(|number| RunId {
            job: name.clone(),
            number,
        }),
        since: delay
            .filter(|it| !matches!(it.cause, Cause::Clock { .. }))
            .map(|it| it.since),
        summary,
    };
    let silent = db
        .unheard_runs(Some(name), now)?
        .pop_first()
        .map(|(id, worker)| Late {
            summary: format!("{id} is running, but {}", silence(&worker, now)),
            run: Some(id),
            since: Some(worker.last_contact.min(now)),
            ..late("silent_worker", String::new())
        });
    Ok(
        match (
            db.stranded_by(name, job, &stored.state, now)?,
            silent,
            delay,
        ) {
            (Some(lack), silent, _) => {
                let also = silent.map(|it| format!(" · {}", it.summary));
                Some(late(
                    "stranded",
                    what_job_lacks(&lack, job) + &also.unwrap_or_default(),
                ))
            }
            (None, None, Some(delay @ Delay { cause, .. })) => {
                Some(late(cause.as_str(), words::delay(db, stored, delay, now)?))
            }
            (None, silent, _) => silent,
        },
    )
}

fn unreadable(job: &JobName, damage: &str) -> Late {
    Late {
        job: job.clone(),
        cause: "unreadable".into(),
        run: None,
        since: None,
        summary: format!("what is stored of it cannot be read: {damage}"),
    }
}

fn failing_of(db: &mut Reader<'_>, job: &JobName) -> Result<Option<Failing>, Error> {
    let Some(latest) = db.open_failures(job, 1)?.pop() else {
        return Ok(None);
    };
    let open = db.count_open_failures(job)?;
    let mut failing = one_failure(db, job, latest)?;
    if open > failing.open {
        failing.summary += &format!(" · {open} failures are open");
    }
    if matches!(db.job(job), Ok(Some(stored)) if stored.state.absence().is_some()) {
        failing.summary += " · the job has left the jobs file";
    }
    Ok(Some(Failing { open, ..failing }))
}

/// Up to `limit` of a job's open failures, each by itself, the latest first.
pub(crate) fn each_failure(
    db: &mut Reader<'_>,
    job: &JobName,
    limit: usize,
) -> Result<Vec<Failing>, Error> {
    let failures = db.open_failures(job, limit)?.into_iter();
    failures
        .map(|failure| one_failure(db, job, failure))
        .collect()
}

fn one_failure(db: &mut Reader<'_>, job: &JobName, failure: OpenFailure) -> Result<Failing, Error> {
    let run = readable_run(db, failure.run.as_ref())?;
    Ok(Failing {
        summary: words::failure(&failure, run.as_ref()),
        job: job.clone(),
        open: failure.count,
        run: failure.run,
        file: failure.file,
        at: failure.at,
    })
}

/// One damaged record must not hide the verdict.
fn readable_run(db: &mut Reader<'_>, id: Option<&RunId>) -> Result<Option<Run>, Error> {
    match id.map(|id| db.run(id)) {
        None | Some(Err(Error::Unreadable(_))) => Ok(None),
        Some(found) => found,
    }
}

/// The verdict at `now`.
pub(crate) fn job_verdict(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    now: Timestamp,
) -> Result<JobVerdict, Error> {
    let all = db.maintenances_since(now)?;
    let window = all
        .of(&stored.name, &stored.definition.job, false)
        .holding(now);
    Ok(JobVerdict {
        maintenance: window.filter(|_| stored.state.is_defined()).map(Into::into),
        failing: failing_of(db, &stored.name)?,
        late: late_of(db, stored, now)?,
    })
}

/// What the engine says that an unfinished run waits for at `now`.
pub(crate) fn wait_of(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    run: &Run,
    now: Timestamp,
) -> Result<Option<Cause>, Error> {
    let runs = db.unfinished_runs(&stored.name, &stored.state)?;
    let (job, state) = (stored.definition.job.clone(), stored.state.clone());
    // The seed is only for jitter, which no wait depends on.
    let mut machine = Machine::load(
        stored.name.clone(),
        job,
        state,
        runs,
        Moment { now, seed: 0 },
    );
    machine.set_maintenances(db.maintenances_since(now)?.into());
    machine.include(run.clone());
    Ok(machine.wait_of(run.id.number))
}

/// The verdict at `now` of a server that has `health`. Each list has at most `limit` jobs.
pub fn read_verdict(
    db: &mut Reader<'_>,
    health: &Health,
    now: Timestamp,
    limit: usize,
) -> Result<Verdict, Error> {
    let (failing_jobs, names) = db.failing_jobs(limit)?;
    let mut failing = Vec::new();
    for name in &names {
        failing.extend(failing_of(db, name)?);
    }
    failing.sort_by(|a, b| (b.at, &a.job).cmp(&(a.at, &b.job)));

    let (candidates, names) = db.late_jobs(now, limit)?;
    let mut late = Vec::new();
    for name in &names {
        match db.job(name) {
            Ok(Some(stored)) => late.extend(late_of(db, &stored, now)?),
            Ok(None) => {}
            Err(Error::Unreadable(damage)) => late.push(unreadable(name, &damage)),
            Err(error) => return Err(error),
        }
    }
    late.sort_by(|a, b| (a.since, &a.job).cmp(&(b.since, &b.job)));
    // The index has only milliseconds, so a job may turn out not to be late yet.
    let late_jobs = candidates - names.len() + late.len();
    Ok(Verdict {
        failing,
        late,
        ..counted(db, health, now, failing_jobs, late_jobs)?
    })
}

/// A verdict's numbers. Its sentences would take reading runs, which may be large.
pub(crate) struct Figures {
    /// Without its lists of jobs.
    pub(crate) verdict: Verdict,
    /// Failing jobs, each with its open failures.
    pub(crate) failing: Vec<(JobName, u64)>,
    pub(crate) late: Vec<JobName>,
}

/// The numbers of [`read_verdict`].
pub(crate) fn read_figures(
    db: &mut Reader<'_>,
    health: &Health,
    now: Timestamp,
    limit: usize,
) -> Result<Figures, Error> {
    let (failing_jobs, failing) = db.failure_gauges(limit)?;
    let (candidates, names) = db.late_jobs(now, limit)?;
    let (unlisted, mut late) = (candidates - names.len(), Vec::new());
    for name in names {
        if let Some(stored) = db.listed_job(&name)?
            && (stored.damage.is_some()
                || stored.unreadable.is_some()
                || db.is_late(&name, &stored.definition.job, &stored.state, now)?)
        {
            late.push(name);
        }
    }
    let verdict = counted(db, health, now, failing_jobs, unlisted + late.len())?;
    Ok(Figures {
        verdict,
        failing,
        late,
    })
}

/// The verdict on so many failing and late jobs, without lists of them.
fn counted(
    db: &mut Reader<'_>,
    health: &Health,
    now: Timestamp,
    failing_jobs: usize,
    late_jobs: usize,
) -> Result<Verdict, Error> {
    let verdict = Verdict {
        failing_jobs,
        late_jobs,
        maintenance: crate::service::maintenance::active(db, now)?,
        refused_files: db.refused_files()?.into_keys().collect(),
        superseded_files: db.superseded_files()?.into_keys().collect(),
        ..without_database()
    };
    Ok(judged(verdict, health))
}

/// The verdict of a server that cannot read its database.
pub(crate) fn without_database() -> Verdict {
    Verdict {
        summary: "The database is failing".into(),
        detail: Some("Nothing starts until it works again. The server's log says why.".into()),
        severity: Severity::Failure,
        ..Verdict::default()
    }
}

fn judged(verdict: Verdict, health: &Health) -> Verdict {
    let jobs_are = |count| {
        if count == 1 {
            "1 job is".to_owned()
        } else {
            format!("{count} jobs are")
        }
    };
    let (failing, late) = (verdict.failing_jobs, verdict.late_jobs);
    let (severity, summary, detail) = match health {
        Health::Failing(_) => return verdict,
        Health::Stopped => (
            Severity::Failure,
            "The scheduler has stopped".into(),
            Some("Nothing starts. The server's log says why."),
        ),
        Health::Draining => (
            Severity::Stopping,
            "The server is shutting down".into(),
            Some("It starts nothing new, and its running attempts may finish."),
        ),
        Health::Working => {
            let (severity, summary) = match (failing, late) {
                (1.., 0) => (Severity::Failure, format!("{} failing", jobs_are(failing))),
                (1.., _) => (
                    Severity::Failure,
                    format!("{} failing, {late} late", jobs_are(failing)),
                ),
                (0, 1..) => (Severity::Warning, format!("{} late", jobs_are(late))),
                _ if !verdict.refused_files.is_empty() => {
                    (Severity::Warning, "The jobs file was refused".into())
                }
                _ if !verdict.superseded_files.is_empty() => (
                    Severity::Warning,
                    "A server's jobs file is not in force".into(),
                ),
                _ => (Severity::None, "All is well".into()),
            };
            (severity, summary, None)
        }
    };
    Verdict {
        ok: severity == Severity::None,
        summary,
        detail: detail.map(Into::into),
        severity,
        ..verdict
    }
}
