//! A run's deadline in words.

use jiff::tz::TimeZone;
use tocsin_engine::{Progress, Run};

use super::instant;

/// That a run missed its deadline, as a note for a list.
pub fn missed_deadline(run: &Run) -> Option<String> {
    run.missed_deadline.then(|| match is_several(run) {
        true => "missed deadlines".into(),
        false => "missed its deadline".into(),
    })
}

/// What follows the account of a run: that it missed its deadline, or when that is.
pub fn deadline_remark(run: &Run, zone: &TimeZone) -> Option<String> {
    let at = instant(run.deadline_at?, zone);
    match (run.missed_deadline, is_several(run)) {
        (true, true) => Some(format!("deadlines were missed among these, from {at} on")),
        (true, false) => Some(format!("it missed its deadline of {at}")),
        _ => (!run.state().is_finished()).then(|| format!("its deadline is {at}")),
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
