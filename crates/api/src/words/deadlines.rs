//! A run's deadline in words.

use jiff::tz::TimeZone;
use tocsin_engine::{Progress, Risk, Run};

use super::instant;

/// That a run missed its deadline, or may, as a note for a list.
pub fn deadline_note(run: &Run) -> Option<String> {
    match (run.missed_deadline, is_several(run)) {
        (true, true) => Some("missed deadlines".into()),
        (true, false) => Some("missed its deadline".into()),
        _ => (run.at_risk.is_some() && !run.state().is_finished())
            .then(|| "may miss its deadline".into()),
    }
}

/// Why a run was warned of, as a predicate that was true at the time.
pub fn risk(run: &Run, zone: &TimeZone) -> Option<String> {
    let Risk {
        job, expected_at, ..
    } = run.at_risk.as_deref()?;
    Some(match expected_at.map(|at| instant(at, zone)) {
        None => format!("is held up by {job}, which cannot succeed unless someone acts"),
        Some(end) if *job == run.job => format!("is not expected to end before {end}"),
        Some(end) => format!("is held up by {job}, and is not expected to end before {end}"),
    })
}

/// What follows the account of a run: that it missed its deadline, or when that is.
pub fn deadline_remark(run: &Run, zone: &TimeZone) -> Option<String> {
    let at = instant(run.deadline_at?, zone);
    match (run.missed_deadline, is_several(run)) {
        (true, true) => Some(format!("deadlines were missed among these, from {at} on")),
        (true, false) => Some(format!("it missed its deadline of {at}")),
        _ if run.state().is_finished() => None,
        _ => Some(match run.at_risk.as_deref() {
            Some(Risk { job, .. }) if *job != run.job => {
                format!("{job} has put its deadline of {at} at risk")
            }
            Some(_) => format!("its deadline of {at} is at risk"),
            None => format!("its deadline is {at}"),
        }),
    }
}

/// How far the run has come that has not met its deadline, as a predicate.
pub fn shortfall(run: &Run) -> String {
    match run.progress {
        Progress::Succeeded => "succeeded too late".into(),
        Progress::Failed => "has failed".into(),
        Progress::Cancelled => "was cancelled".into(),
        Progress::Skipped(skip) => format!("was skipped ({})", skip.reason),
        _ => format!("is still {}", run.state()),
    }
}

fn is_several(run: &Run) -> bool {
    matches!(run.progress, Progress::Skipped(skip) if skip.count > 1)
}
