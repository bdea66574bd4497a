//! A job's failures and delays in words.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::words::{
    between, counted, how_it_failed, how_to_mend, instant, listed, shortfall, waits_for,
};
use tocsin_engine::{Cause, Delay, Run, RunId, RunState, Straggler, later};
use tocsin_store::{Error, OpenFailure, Reader, StoredJob};

use super::readable_run;

use crate::liveness::what_job_lacks;

/// Why no server or worker can take a job, if none can.
pub(crate) fn lack_of_server(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    now: Timestamp,
) -> Result<Option<String>, Error> {
    let lack = db.lack_of(&stored.name, &stored.definition.job, &stored.state, now)?;
    Ok(lack.map(|it| what_job_lacks(&it, &stored.definition.job)))
}

/// "for a slot on the worker `db`", unless a server can take the job.
fn worker_wait(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    now: Timestamp,
) -> Result<Option<String>, Error> {
    let (job, is_kept) = (&stored.definition.job, stored.state.has_kept_labels());
    let labels = stored.state.labels(job);
    if (db.nodes()?.iter()).any(|node| node.takes(&labels) && (is_kept || node.fits(job))) {
        return Ok(None);
    }
    let mut workers = db.workers()?;
    workers.retain(|worker| {
        let able = &worker.abilities;
        let is_kept_for_it = is_kept && able.takes(&labels) && able.allows(&stored.name);
        worker.is_active(now) && (is_kept_for_it || (!is_kept && able.fits(&stored.name, job)))
    });
    if workers.is_empty() {
        return Ok(None);
    }
    // One that has a free slot would have been given the attempt, had it asked.
    let taken = db.slots_taken()?;
    let (away, busy): (Vec<_>, Vec<_>) = workers.iter().partition(|it| {
        it.contact_at < now
            && taken
                .get(&it.id)
                .is_none_or(|&count| count < it.max_running)
    });
    let last_asked = away
        .iter()
        .map(|it| it.contact_at)
        .max()
        .filter(|_| busy.is_empty());
    let awaited = if busy.is_empty() { away } else { busy };
    let names = BTreeSet::from_iter(awaited.iter().map(|it| format!("`{}`", it.name)));
    let (which, has) = match names.len() {
        1 => ("the worker", "has"),
        _ => ("one of the workers", "have"),
    };
    Ok(listed(names.iter()).map(|names| match last_asked {
        Some(at) => format!(
            "for {which} {names}, which {has} not asked for work for {}",
            between(at, now)
        ),
        None => format!("for a slot on {which} {names}"),
    }))
}

/// Where a job's attempts find no room: "for a place in the pool `db`".
pub(crate) fn slot_wait(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    now: Timestamp,
) -> Result<String, Error> {
    if let Some(name) = &stored.definition.job.pool
        && (db.pool_gauges()?.iter()).any(|pool| pool.name == *name && pool.running >= pool.size)
    {
        return Ok(format!("for a place in the pool `{name}`"));
    }
    if let Some(wait) = worker_wait(db, stored, now)? {
        return Ok(wait);
    }
    let mut wait = "for a place under the server's limit on running attempts".to_owned();
    if db.holds_slot(&stored.name)? {
        wait += ", which keeps up to a tenth for jobs that have few running";
    }
    Ok(wait)
}

pub(super) fn failure(failure: &OpenFailure, run: Option<&Run>) -> String {
    let file = failure.file.as_ref().map(|path| {
        let path = path.as_path();
        format!(
            " on {}",
            path.file_name().unwrap_or(path.as_os_str()).display()
        )
    });
    let file = file.unwrap_or_default();
    match (run, &failure.error) {
        (Some(run), _) if run.has_waited_in_vain() => {
            let job = run
                .chief_obstacle()
                .map_or("other jobs", |it| it.job.as_str());
            format!("gave up waiting for {job}")
        }
        (Some(run), _) if run.has_failed_while_waiting() => format!(
            "failed{file}{}; it still waits for an approval",
            how_it_failed(run)
        ),
        (Some(run), _) if run.state() == RunState::Cancelled && run.failed_step().is_some() => {
            format!("failed{file}{}; it was then cancelled", how_it_failed(run))
        }
        (Some(run), _) if !run.state().is_finished() => {
            format!("failed{file}, and is being tried again")
        }
        (Some(run), _) if run.state() == RunState::Cancelled && run.file.is_some() => {
            format!("was cancelled{file}")
        }
        (Some(run), _) if run.state() == RunState::Cancelled => {
            "failed, and its retry was cancelled".into()
        }
        (Some(run), _) => format!("failed{file}{}", how_it_failed(run)),
        (None, Some(error)) => format!("failed{file}: {error}"),
        (None, None) if failure.file.is_some() || failure.run.is_some() => format!("failed{file}"),
        (None, None) => format!("{} failed", counted(failure.count, "earlier run")),
    }
}

pub(super) fn delay(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    delay: Delay,
    now: Timestamp,
) -> Result<String, Error> {
    let id = |number| RunId {
        job: stored.name.clone(),
        number,
    };
    let subject = delay
        .run
        .map_or_else(|| "an occurrence".into(), |number| id(number).to_string());
    let run = readable_run(db, delay.run.map(id).as_ref())?;
    let span = |until: Timestamp| between(now, until.max(later(now, Duration::from_secs(1))));
    Ok(match delay.cause {
        Cause::Absent => "absent from the jobs file, with unfinished runs".into(),
        Cause::Paused if stored.definition.job.enabled => {
            format!("{subject} waits for the job to be resumed")
        }
        Cause::Paused => format!("{subject} waits for the job to be enabled"),
        Cause::Maintenance => format!("{subject} waits for a maintenance to end"),
        Cause::PausedByFailure => "paused by a failure, until someone resumes it".into(),
        Cause::WatchFault => format!(
            "its files cannot be seen: {}",
            stored.state.watch_fault().unwrap_or_default()
        ),
        Cause::Overlap { skipped } => {
            format!(
                "{subject} is still {}; {} skipped",
                doing(db, stored, run.as_ref(), now)?,
                counted(skipped, "occurrence")
            )
        }
        Cause::Stuck => format!(
            "{subject} is stuck, and still {}",
            doing(db, stored, run.as_ref(), now)?
        ),
        Cause::Deadline => {
            let deadline = stored.definition.job.deadline.as_ref();
            let at = deadline.map(|it| format!(" of {}", instant(delay.since, &it.zone)));
            let how = run.map(|run| format!(", and {}", shortfall(&run)));
            let (at, how) = (at.unwrap_or_default(), how.unwrap_or_default());
            format!("{subject} missed its deadline{at}{how}")
        }
        Cause::Retry { at } => {
            let how = run.as_ref().map(how_it_failed).unwrap_or_default();
            let next = run.filter(|run| run.steps.is_empty()).map_or_else(
                || "the next attempt".into(),
                |run| format!("attempt {}", run.attempts.len() + 1),
            );
            format!("{subject} failed{how} · {next} is due in {}", span(at))
        }
        Cause::Behind { by } => {
            let other = readable_run(db, Some(&id(by)))?;
            format!(
                "{subject} waits for {}, which is {}",
                id(by),
                doing(db, stored, other.as_ref(), now)?
            )
        }
        Cause::Upstream => {
            let what = (run.as_ref()).and_then(|it| waits_for(it, stored.definition.job.zone()));
            let mend = run.as_ref().map(how_to_mend).unwrap_or_default();
            format!(
                "{subject} waits for {}{mend}",
                what.as_deref().unwrap_or("other jobs")
            )
        }
        Cause::Slot => format!("{subject} waits {}", slot_wait(db, stored, now)?),
        Cause::Backlog => match run {
            Some(run) => format!(
                "missed occurrences wait for {subject}, which is {}",
                doing(db, stored, Some(&run), now)?
            ),
            None => "it is catching up on missed occurrences".into(),
        },
        Cause::Clock { until } => format!(
            "the clock was set back; it waits {} for it, or for a reset",
            span(until)
        ),
        Cause::Overdue => "an occurrence is overdue, and no server has dealt with it".into(),
    })
}

/// What a run that is in the way of others is doing.
fn doing(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    run: Option<&Run>,
    now: Timestamp,
) -> Result<String, Error> {
    let Some(run) = run else {
        return Ok("unfinished".into());
    };
    Ok(match (run.state(), Straggler::awaited(run.stragglers())) {
        (RunState::Queued, _) => format!("queued {}", slot_wait(db, stored, now)?),
        (state, Some(awaited)) => format!("{state}, and {awaited}"),
        (state, None) => state.to_string(),
    })
}
