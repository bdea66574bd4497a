//! What the alerts about deadlines say.

use tocsin_api::words::{instant, risk, shortfall};
use tocsin_engine::{Alert, AlertKind, Changes, Job, JobName, Notice};

use super::wording::on_file;

pub(super) fn alert(name: &JobName, job: &Job, step: &Changes, notice: &Notice) -> Option<Alert> {
    let zone = &job.deadline.as_ref()?.zone;
    let (kind, run, count, words) = match notice {
        Notice::MissedDeadline {
            run,
            scheduled_at,
            deadline,
            count,
            ..
        } => {
            let record = step.runs.iter().find(|it| Some(&it.id) == run.as_ref());
            let how = record.map_or_else(
                || {
                    format!(
                        "the occurrence at {} has not succeeded",
                        instant(*scheduled_at, zone)
                    )
                },
                |it| {
                    format!(
                        "{} {}{}",
                        it.id,
                        shortfall(it),
                        on_file(it).unwrap_or_default()
                    )
                },
            );
            let words = format!("missed its deadline of {}: {how}", instant(*deadline, zone));
            (AlertKind::Deadline, run.clone(), *count, words)
        }
        Notice::DeadlineAtRisk { run } => {
            let record = step.runs.iter().find(|it| it.id == *run)?;
            let (at, why) = (instant(record.deadline_at?, zone), risk(record, zone)?);
            let file = on_file(record).unwrap_or_default();
            let words = format!("may miss its deadline of {at}{file}: {run} {why}");
            (AlertKind::DeadlineAtRisk, Some(run.clone()), 1, words)
        }
        _ => return None,
    };
    let mut alert = Alert::new(kind, step.at, &format!("{name} {words}"));
    (alert.job, alert.run, alert.count) = (Some(name.clone()), run, count);
    Some(alert)
}
