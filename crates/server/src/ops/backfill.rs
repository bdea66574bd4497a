//! Running past occurrences.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tocsin_engine::{JobName, Run, RunState, Trigger};
use tocsin_runtime::Pass;
use tocsin_schedule::Occurrence;
use tocsin_store::{RunFilter, StoredJob};

use super::page::Page;
use super::timeline::Timeline;
use super::{jobs, runs, words};
use crate::problem::{Problem, Result};
use crate::service::{Service, blocking};

pub(crate) const MAX_OCCURRENCES: usize = 1000;

/// A range of up to 1,000 past occurrences to run.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Backfill {
    /// The range's first instant.
    #[schemars(with = "String", extend("format" = "date-time"))]
    from: Timestamp,
    /// Its last instant. What lies in the future is not run.
    #[schemars(with = "String", extend("format" = "date-time"))]
    to: Timestamp,
    /// Also run those that succeeded, are unfinished, or whose records have been pruned.
    #[serde(default)]
    force: bool,
}

#[derive(Serialize)]
pub(crate) struct Backfilled {
    #[serde(flatten)]
    runs: Page<Run>,
    left_out: usize,
}

/// What is known of an occurrence. Where its records differ, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Nothing,
    NotDone,
    /// It succeeded, or may yet.
    SeenTo,
}

pub(crate) async fn backfill(
    service: &Service,
    name: JobName,
    request: Backfill,
) -> Result<Backfilled> {
    let now = service.now();
    let stored = service.read(move |db| jobs::require(db, &name)).await?;
    let (name, revision) = (stored.name.clone(), stored.revision);
    let (occurrences, pending) = blocking(move || occurrences(&stored, request, now)).await?;
    service
        .change(move |pass| {
            if pass.revision(&name)? != Some(revision) {
                return Err(Problem::conflict(format!(
                    "job {name} has just been changed; try again"
                )));
            }
            let wanted = if request.force {
                occurrences.clone()
            } else {
                not_done(pass, &name, &occurrences, pending)?
            };
            let left_out = occurrences.len() - wanted.len();
            let machine = pass.job(&name)?;
            let made = wanted.into_iter().filter_map(|occurrence| {
                let id = machine.backfill(occurrence);
                machine.run(id.number).cloned()
            });
            Ok(Backfilled {
                runs: Page {
                    items: made.collect(),
                    next_cursor: None,
                },
                left_out,
            })
        })
        .await
}

/// The range's past occurrences, and the start of the first that the schedule has yet to deal with.
fn occurrences(
    stored: &StoredJob,
    Backfill { from, to, .. }: Backfill,
    now: Timestamp,
) -> Result<(Vec<Occurrence>, Option<Timestamp>)> {
    let name = &stored.name;
    if to < from {
        return Err(Problem::invalid(
            "/to",
            format!("expected a time at or after {from}, found {to}"),
        ));
    }
    if from > now {
        return Err(Problem::invalid(
            "/from",
            format!("expected a time in the past, found {from}; it is now {now}"),
        ));
    }
    if stored.definition.job.heartbeat().is_some() {
        return Err(Problem::conflict(format!(
            "job {name} runs elsewhere, so there is nothing to backfill here"
        )));
    }
    let timeline = Timeline::of(stored).ok_or_else(|| {
        Problem::conflict(format!(
            "job {name} has no schedule to backfill; trigger it instead"
        ))
    })?;
    if let Some(origin) = timeline.origin.filter(|&origin| from < origin) {
        let message = format!(
            "the schedule counts from {origin}, and has no occurrence before; start there or later"
        );
        return Err(Problem::invalid("/from", message));
    }
    if !timeline.is_in_step() {
        return Err(Problem::conflict(format!(
            "the schedule of job {name} was changed while the clock was set back, so its past occurrences are not known; trigger it instead"
        )));
    }
    let in_range = timeline
        .starting(from)
        .take_while(|found| found.start <= to.min(now));
    let found: Vec<_> = in_range.take(MAX_OCCURRENCES + 1).collect();
    if let Some(over) = found.get(MAX_OCCURRENCES) {
        return Err(Problem::invalid(
            "/to",
            format!(
                "expected a range of at most {MAX_OCCURRENCES} occurrences; end this one before {}, and start the next there",
                over.start
            ),
        ));
    }
    Ok((found, timeline.pending().map(|(next, _)| next.start)))
}

/// The occurrences that have neither succeeded nor are still going to run.
fn not_done(
    pass: &mut Pass<'_, '_>,
    name: &JobName,
    occurrences: &[Occurrence],
    pending: Option<Timestamp>,
) -> Result<Vec<Occurrence>> {
    let (Some(first), Some(last)) = (occurrences.first(), occurrences.last()) else {
        return Ok(Vec::new());
    };
    let stored = jobs::require(pass.db(), name)?;
    let range = RunFilter {
        from: Some(first.start),
        ..runs::until(name, last.start)
    };
    let mut records = pass.db().runs(&range, usize::MAX)?;
    records.extend(runs::last_scheduled(pass.db(), name, first.start)?);
    // What this pass has done is not in the store yet.
    let machine = pass.job(name)?;
    let new = (stored.state.last_number() + 1..=machine.state().last_number())
        .filter_map(|number| machine.run(number));
    let records = records
        .iter()
        .map(|run| machine.run(run.id.number).unwrap_or(run))
        .chain(new);

    let mut known = vec![Known::Nothing; occurrences.len()];
    for run in records.filter(|run| run.trigger != Trigger::Manual) {
        let seen_to = run.state() == RunState::Succeeded || !run.state().is_finished();
        let start = occurrences.partition_point(|found| found.start < run.scheduled_at);
        let end = occurrences.partition_point(|found| found.start <= run.last_scheduled_at());
        for known in known.iter_mut().take(end).skip(start) {
            *known = (*known).max(if seen_to {
                Known::SeenTo
            } else {
                Known::NotDone
            });
        }
    }

    let (mut wanted, mut pruned) = (Vec::new(), Vec::new());
    for (&occurrence, known) in occurrences.iter().zip(known) {
        match known {
            Known::SeenTo => {}
            Known::Nothing if pending.is_some_and(|next| occurrence.start >= next) => {}
            Known::Nothing if Some(occurrence.start) <= stored.pruned_until => {
                pruned.push(occurrence.start)
            }
            Known::Nothing | Known::NotDone => wanted.push(occurrence),
        }
    }
    match pruned.last() {
        None => Ok(wanted),
        Some(newest) => Err(Problem::conflict(format!(
            "the history has been pruned, so {} up to {newest} may have succeeded already; start after that, or use `force` to run the whole range",
            words::count(pruned.len() as u64, "occurrence")
        ))),
    }
}
