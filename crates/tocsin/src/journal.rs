//! What a scheduler logs of its passes.

use tocsin_engine::{Notice, Outcome, SkipReason, StepName};
use tocsin_runtime::Report;
use tracing::{error, info, warn};

pub(crate) fn record(report: &Report) {
    report.notices.iter().for_each(notice);
    for assignment in &report.assignments {
        let (run, attempt) = (&assignment.id.run, assignment.id.number);
        let task = assignment.task.as_deref();
        let step = task.map(|task| task.step.as_str());
        let item = task.and_then(|task| Some(task.item.as_ref()?.1));
        info!(job = %run.job, %run, attempt, step, item, scheduled_at = %assignment.scheduled_at, "attempt started");
    }
    for (job, cause) in &report.unreadable {
        error!(%job, cause, "a job cannot be read from the database, and does not run");
    }
}

fn notice(notice: &Notice) {
    match notice {
        Notice::AttemptEnded {
            id,
            attempt,
            retry_at,
        } => {
            let (job, run) = (id.run.job.as_str(), id.run.to_string());
            let (step, item) = (attempt.step.as_ref().map(StepName::as_str), attempt.item);
            let took_ms = attempt
                .ended_at
                .map(|end| end.as_millisecond() - attempt.started_at.as_millisecond());
            if attempt.outcome == Some(Outcome::Succeeded) {
                if attempt.is_condition {
                    return info!(%job, %run, step, verdict = !attempt.is_skip, "condition evaluated");
                }
                return info!(%job, %run, attempt = id.number, step, item, took_ms, "attempt succeeded");
            }
            warn!(
                %job,
                %run,
                attempt = id.number,
                step,
                item,
                outcome = attempt.outcome.map(Outcome::as_str),
                exit_code = attempt.exit_code,
                error = attempt.error,
                took_ms,
                retry_at = retry_at.map(|at| at.to_string()),
                "attempt did not succeed"
            );
        }
        // For a job that polls, this is the usual state of things.
        Notice::Skipped {
            id,
            skip,
            continued: false,
            ..
        } if matches!(skip.reason, SkipReason::NoFiles | SkipReason::Condition) => {
            info!(job = %id.job, run = %id, reason = %skip.reason, "skipped");
        }
        Notice::WatchFault {
            job,
            fault: Some(cause),
        } => warn!(%job, cause, "a job's files cannot be seen"),
        Notice::FileFailed { job, file, error } => {
            warn!(%job, file = ?file.as_path(), error, "a file has failed")
        }
        Notice::WatchFault { job, fault: None } => info!(%job, "a job's files can be seen again"),
        Notice::Skipped {
            id,
            first,
            skip,
            continued: false,
        } => {
            warn!(job = %id.job, run = %id, reason = %skip.reason, count = skip.count, from = %first, "skipped");
        }
        Notice::AwaitingApproval { run, step } => {
            info!(job = %run.job, %run, %step, "a step is waiting for approval");
        }
        Notice::Blocked { run } => {
            warn!(job = %run.job, %run, "a run waits for another job, which needs mending");
        }
        Notice::StepFailed { run, step, error } => {
            warn!(job = %run.job, %run, %step, error, "a step failed");
        }
        Notice::DeadlineAtRisk { run } => {
            warn!(job = %run.job, %run, "a run may miss its deadline")
        }
        Notice::MissedDeadline {
            job,
            run,
            deadline,
            count,
            ..
        } => {
            let run = run.as_ref().map(ToString::to_string);
            warn!(%job, run, %deadline, count, "a deadline was missed");
        }
        Notice::Absent { job, unfinished } => {
            warn!(%job, unfinished, "a job has left its file, and runs wait for it")
        }
        Notice::Paused { by } => warn!(job = %by.job, run = %by, "a failure has paused the job"),
        _ => {}
    }
}
