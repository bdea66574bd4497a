//! Which of the engine's notices are worth an alert, and what it says.

use jiff::{SignedDuration, Timestamp};
use tocsin_api::words::{counted, how_it_failed, how_to_mend, mend_command, span, waits_for};
use tocsin_engine::{
    Alert, AlertKind, Changes, Job, JobName, Notice, OsText, Outcome, Run, RunId, RunState,
    SkipReason, Stuckness,
};

/// A job that polls skips occurrences during every run, so only a long stretch of them is news.
const LONG_POLLING_RUN: SignedDuration = SignedDuration::from_hours(1);

pub(super) fn alert(name: &JobName, job: &Job, step: &Changes, notice: &Notice) -> Option<Alert> {
    let record = |id: &RunId| step.runs.iter().find(|run| run.id == *id);
    let file_of = |id| record(id).and_then(on_file).unwrap_or_default();
    let (kind, run, words) = match notice {
        Notice::RunEnded {
            id,
            state: RunState::Failed,
            ..
        } => {
            let how = record(id).map(how_it_failed).unwrap_or_default();
            let words = format!("failed{}{how}", file_of(id));
            (AlertKind::Failed, Some(id), words)
        }
        Notice::RunEnded {
            id,
            state: RunState::Succeeded,
        } if job.notify_output => {
            let words = format!("succeeded{}, with output", file_of(id));
            (AlertKind::Output, Some(id), words)
        }
        Notice::Skipped { id, skip, .. }
            if skip.reason == SkipReason::Condition && job.notify_output =>
        {
            let words = format!("had nothing to do{}, with output", file_of(id));
            (AlertKind::Output, Some(id), words)
        }
        Notice::FileFailed { file, error, .. } => (
            AlertKind::Failed,
            None,
            format!("failed on {}: {error}", short_path(file)),
        ),
        Notice::RunEnded {
            id,
            state: RunState::Cancelled,
        } => {
            let file = on_file(record(id)?)?;
            let words = format!("was cancelled{file}, which counts as failed");
            (AlertKind::Failed, Some(id), words)
        }
        Notice::FailedWhileWaiting { run } => {
            let (file, how) = (file_of(run), how_it_failed(record(run)?));
            let words = format!("failed{file}{how}; {run} still waits for an approval");
            (AlertKind::Failed, Some(run), words)
        }
        Notice::Blocked { run } => {
            let blocked = record(run).filter(|it| it.is_blocked())?;
            let what = waits_for(blocked, job.zone())?;
            let words = format!("is blocked: {run} waits for {what}{}", how_to_mend(blocked));
            (AlertKind::Blocked, Some(run), words)
        }
        Notice::Unblocked => (
            AlertKind::Unblocked,
            None,
            "has no blocked run any more".into(),
        ),
        Notice::Skipped { id, skip, .. } if skip.reason == SkipReason::Upstream => {
            let what = waits_for(record(id)?, job.zone())?;
            (
                AlertKind::Failed,
                Some(id),
                format!("gave up waiting for {what}"),
            )
        }
        Notice::Stuck { run, how } => {
            let words = match *how {
                Stuckness::Blocking => "has held up others for an hour".into(),
                Stuckness::Slow { after, usual } => {
                    format!("has taken {}, where {} is usual", span(after), span(usual))
                }
            };
            let words = format!("is stuck{}: {run} {words}", file_of(run));
            (AlertKind::Stuck, Some(run), words)
        }
        Notice::Unstuck => (AlertKind::Unstuck, None, "has no stuck run any more".into()),
        Notice::AttemptEnded {
            id,
            attempt,
            retry_at: Some(_),
        } if attempt.outcome == Some(Outcome::Lost) => {
            let task = attempt.task().map(|task| format!(" of step {task}"));
            let file = record(&id.run).and_then(|run| run.file.as_ref());
            let file = file.map(|file| format!(" for {}", short_path(file)));
            let words = format!(
                "lost an attempt{}{} on {}, and will be tried again",
                task.unwrap_or_default(),
                file.unwrap_or_default(),
                attempt.node
            );
            (AlertKind::Lost, Some(&id.run), words)
        }
        Notice::Skipped {
            id, first, skip, ..
        } if skip.reason == SkipReason::Missed => {
            let words = format!(
                "missed {} from {first:.0} on",
                counted(skip.count, "occurrence")
            );
            (AlertKind::Missed, Some(id), words)
        }
        Notice::Skipped {
            id, first, skip, ..
        } if skip.reason == SkipReason::Restored => {
            let words = format!(
                "skipped {} from {first:.0} on that may have run already: the database was restored from a backup",
                counted(skip.count, "occurrence")
            );
            (AlertKind::Missed, Some(id), words)
        }
        Notice::Skipped { id, skip, .. } if skip.reason == SkipReason::Overlap => {
            let since = record(id)?.scheduled_at;
            if job.gate().is_some() && since.duration_until(step.at) < LONG_POLLING_RUN {
                return None;
            }
            let busy = step.busy_with.as_ref();
            let cause = busy.map_or("it was busy".into(), |(by, state)| {
                format!("{by} was still {state}")
            });
            let words = format!("skipped an occurrence, because {cause}");
            (AlertKind::Overlap, busy.map(|(by, _)| by), words)
        }
        Notice::Stalled { by, waiting } => {
            let words = format!(
                "has {} waiting, because {by} is still going",
                counted(*waiting, "occurrence")
            );
            (AlertKind::Overlap, Some(by), words)
        }
        Notice::AwaitingApproval { run, step } => {
            let file = file_of(run);
            let words = format!("waits for approval{file}: `tocsin approve {run} --step {step}`");
            (AlertKind::Approval, Some(run), words)
        }
        Notice::Absent { unfinished, .. } => {
            let words = format!(
                "has left the jobs file with {}; put it back, or run `tocsin forget {name}` to cancel its runs and drop its state and its records of files",
                counted(*unfinished as u64, "unfinished run")
            );
            (AlertKind::Absent, None, words)
        }
        Notice::Returned { .. } => (AlertKind::Returned, None, "is back in the jobs file".into()),
        Notice::Paused { by } => {
            let words = format!("was paused by a failure, until `tocsin resume {name}`");
            (AlertKind::Paused, Some(by), words)
        }
        Notice::WatchFault {
            fault: Some(fault), ..
        } => (
            AlertKind::WatchFault,
            None,
            format!("cannot see its files: {fault}"),
        ),
        Notice::WatchFault { fault: None, .. } => (
            AlertKind::WatchRestored,
            None,
            "can see its files again".into(),
        ),
        _ => return None,
    };
    let mut alert = Alert::new(kind, step.at, &format!("{name} {words}"));
    (alert.job, alert.run) = (Some(name.clone()), run.cloned());
    if kind == AlertKind::Blocked {
        // The summary may have been cut, and has only the first.
        let awaited = run
            .and_then(record)
            .into_iter()
            .flat_map(|it| &it.waiting_for);
        alert.log = awaited
            .filter_map(mend_command)
            .reduce(|all, next| all + "\n" + &next);
    }
    Some(alert)
}

/// That a job has no open failure left, after this many, and is not late.
pub(super) fn recovery(name: &JobName, step: &Changes, recovery: &tocsin_store::Recovery) -> Alert {
    let success = step
        .runs
        .iter()
        .rfind(|run| run.state() == RunState::Succeeded);
    let words = match &recovery.acknowledged_by {
        Some(by) => format!("has no open failure left, as acknowledged by {by}"),
        None => format!(
            "has recovered after {}",
            counted(recovery.failures, "failed run")
        ),
    };
    let mut alert = Alert::new(AlertKind::Recovered, step.at, &format!("{name} {words}"));
    (alert.job, alert.run) = (Some(name.clone()), success.map(|run| run.id.clone()));
    alert
}

/// That a job was removed while it was failing, so that nobody goes on waiting for its recovery.
pub(super) fn removal(name: &JobName, at: Timestamp) -> Alert {
    let mut alert = Alert::new(
        AlertKind::Recovered,
        at,
        &format!("{name} was removed, which closes its failures"),
    );
    alert.job = Some(name.clone());
    alert
}

/// That jobs wait for the clock, of which this one waits longest, or that none does.
pub(super) fn clock(furthest: Option<&(JobName, Timestamp)>, now: Timestamp) -> Alert {
    let Some((job, until)) = furthest else {
        return Alert::new(
            AlertKind::ClockCaughtUp,
            now,
            "no job waits for the clock any more",
        );
    };
    let summary = format!(
        "the clock was set back, and jobs wait for it: {job} until {until:.0}. `tocsin status` lists them; if the clock is right now, `tocsin reset` each"
    );
    Alert::new(AlertKind::ClockBehind, now, &summary)
}

/// Makes the summary own up to the alerts that were held back.
pub(super) fn add_count(alert: &mut Alert) {
    let count = alert.count;
    match alert.kind.ends() {
        None if count > 1 => alert.summary += &format!(" ({count} times since the last alert)"),
        Some(_) if count > 0 => {
            alert.summary += &format!(
                " (it went wrong {} since the last alert)",
                counted(count, "time")
            )
        }
        _ => {}
    }
}

pub(super) fn on_file(run: &Run) -> Option<String> {
    Some(format!(" on {}", short_path(run.file.as_ref()?)))
}

/// A summary is one short line, and the end of a path says most.
fn short_path(path: &OsText) -> String {
    const MOST_CHARS: usize = 150;
    let text = path.to_string();
    match text.char_indices().nth_back(MOST_CHARS) {
        Some((start, _)) => format!("…{}", &text[start..]),
        None => text,
    }
}
