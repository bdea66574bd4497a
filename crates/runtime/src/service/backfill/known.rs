//! What the history says of past occurrences.

use jiff::Timestamp;
use tocsin_engine::{JobName, Params, Run, RunState, Trigger};
use tocsin_schedule::Occurrence;
use tocsin_store::{Reader, RunFilter, StoredJob};

use crate::service::timeline::Timeline;
use crate::service::{Result, runs};

/// What is known of an occurrence. Where its records differ, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Known {
    Nothing,
    NotDone,
    /// It succeeded, or may yet.
    SeenTo,
}

impl Known {
    fn of(run: &Run) -> Self {
        match run.state() {
            RunState::Failed | RunState::Cancelled | RunState::Skipped => Self::NotDone,
            _ => Self::SeenTo,
        }
    }
}

/// The stored records that may account for some of `occurrences`, which are in order.
pub(in crate::service) fn records(
    db: &mut Reader<'_>,
    name: &JobName,
    occurrences: &[Occurrence],
) -> Result<Vec<Run>> {
    let (Some(first), Some(last)) = (occurrences.first(), occurrences.last()) else {
        return Ok(Vec::new());
    };
    let range = RunFilter {
        from: Some(first.start),
        ..runs::until(name, last.start)
    };
    let mut records = db.runs(&range, usize::MAX)?;
    records.extend(runs::last_scheduled(db, name, first.start)?);
    Ok(records)
}

/// What is known of each of `occurrences`, with these `custom` parameters or else the defaults.
pub(super) fn of_each(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    occurrences: &[Occurrence],
    records: &[Run],
    custom: Option<&Params>,
) -> Result<Vec<Known>> {
    let mut known = vec![Known::Nothing; occurrences.len()];
    for run in records
        .iter()
        .filter(|run| run.is_for_occurrence_with(custom))
    {
        // A closed failure outlasts the success that may have made up for it.
        if run.counts_as_failure()
            && stored.may_have_pruned(run.scheduled_at)
            && !db.is_open_failure(&run.id)?
        {
            continue;
        }
        let start = occurrences.partition_point(|found| found.start < run.scheduled_at);
        let end = occurrences.partition_point(|found| found.start <= run.last_scheduled_at());
        for known in known.iter_mut().take(end).skip(start) {
            *known = (*known).max(Known::of(run));
        }
    }
    for (occurrence, known) in occurrences.iter().zip(&mut known) {
        if *known == Known::Nothing && custom.is_none() {
            *known = under_earlier_schedule(db, stored, occurrence.start)?;
        }
    }
    Ok(known)
}

/// What became of the work of an occurrence that lies before an edit, and that the schedule then
/// did not have: the nearest that it did have stands for it.
fn under_earlier_schedule(db: &mut Reader<'_>, stored: &StoredJob, at: Timestamp) -> Result<Known> {
    let (name, edited_at) = (&stored.name, stored.state.scheduled_since());
    if at >= edited_at || stored.may_have_pruned(at) {
        return Ok(Known::Nothing);
    }
    let before = runs::last_scheduled(db, name, at)?;
    let range = RunFilter {
        from: Some(at),
        ..runs::until(name, edited_at)
    };
    let after = db.oldest_run(&range, Trigger::Schedule)?;
    let distance = |run: &Run| {
        let nearest = at.clamp(
            run.scheduled_at,
            run.last_scheduled_at().max(run.scheduled_at),
        );
        at.duration_until(nearest).abs()
    };
    // Before the job was added, only the one occurrence that is nearest to its first can be the same work.
    let is_nearest_to = |run: &Run| {
        let next = Timeline::of(stored).and_then(|timeline| timeline.after(at));
        next.is_none_or(|next| next.start.duration_until(run.scheduled_at).abs() > distance(run))
    };
    let after = after.filter(|run| at >= stored.state.created_at() || is_nearest_to(run));
    let Some(nearest) = before.into_iter().chain(after).min_by_key(distance) else {
        return Ok(Known::Nothing);
    };
    let own = RunFilter {
        from: Some(nearest.scheduled_at),
        ..runs::until(name, nearest.scheduled_at)
    };
    let backfilled = runs::last_backfill(db, &own)?;
    Ok(backfilled
        .iter()
        .map(Known::of)
        .fold(Known::of(&nearest), Known::max))
}
