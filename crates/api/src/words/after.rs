//! What a run waits for of other jobs, and what would mend that.

use jiff::tz::TimeZone;
use tocsin_engine::{Awaited, Fate, Mend, Run};

use super::{counted, instant};

/// Which occurrences they are: `load-7 (Tue 2026-03-03 03:00:00 CET)`.
pub fn awaited_subject(awaited: &Awaited, zone: &TimeZone) -> String {
    let (job, first) = (&awaited.job, instant(awaited.scheduled_at, zone));
    match (&awaited.run, awaited.count) {
        (Some(run), _) => format!("{run} ({first})"),
        (None, 1) => format!("{job} at {first}"),
        (None, count) => format!(
            "{} of {job} ({first} to {})",
            counted(count, "occurrence"),
            instant(awaited.last_scheduled_at, zone)
        ),
    }
}

/// What has become of them, as a predicate: `has failed`.
///
/// A `waiter` that has ended is told no more news, so its record says only how they stood then.
pub fn awaited_fate(awaited: &Awaited, waiter: &Run) -> String {
    let [is, has, was] = match awaited.count {
        1 => ["is", "has", "was"],
        _ => ["are", "have", "were"],
    };
    let is_past = waiter.state().is_finished();
    let [is, has, cannot, job_is] = match is_past {
        true => [was, "had", "could not", "was"],
        false => [is, has, "cannot", "is"],
    };
    let job = &awaited.job;
    match (awaited.state, awaited.reason) {
        (Fate::ToCome, _) => format!("{has} yet to run"),
        (Fate::Queued | Fate::Waiting | Fate::Running, _) if is_past => {
            format!("{was} last seen {}", awaited.state)
        }
        (Fate::Queued | Fate::Waiting | Fate::Running, _) => format!("{is} {}", awaited.state),
        (Fate::Failed, _) => format!("{has} failed"),
        (Fate::Cancelled, _) => format!("{was} cancelled"),
        (Fate::Skipped, Some(reason)) => format!("{was} skipped ({reason})"),
        (Fate::Skipped, None) => format!("{was} skipped"),
        (Fate::NotRun, _) => format!("{is} from before {job} was added"),
        (Fate::Paused, _) => format!("{cannot} come while {job} {job_is} paused or disabled"),
        (Fate::Absent, _) => format!("{cannot} come, since {job} {job_is} absent or removed"),
        (Fate::Unknown, _) => format!("{is} not known to have succeeded"),
    }
}

/// The command that would mend them.
pub fn mend_command(awaited: &Awaited) -> Option<String> {
    let job = &awaited.job;
    let forced = |force: bool| if force { " --force" } else { "" };
    Some(match awaited.mend.as_ref()? {
        Mend::Retry { run, force } => format!("tocsin retry {run}{}", forced(*force)),
        Mend::Backfill { from, to, force } => {
            format!(
                "tocsin backfill {job} --from {from} --to {to}{}",
                forced(*force)
            )
        }
        Mend::Resume => format!("tocsin resume {job}"),
    })
}

/// What follows "waits for": the chief obstacle, and a count of the rest. `None` if there is none.
pub fn waits_for(run: &Run, zone: &TimeZone) -> Option<String> {
    let chief = run.chief_obstacle()?;
    let all: u64 = run.waiting_for.iter().map(|it| it.count).sum();
    let rest = match (all - chief.count, run.waiting_for.iter().any(|it| it.more)) {
        (0, _) => String::new(),
        (count, false) => format!(", and for {count} more"),
        (count, true) => format!(", and for over {count} more"),
    };
    let (subject, fate) = (awaited_subject(chief, zone), awaited_fate(chief, run));
    Some(format!("{subject}, which {fate}{rest}"))
}

/// A remark on how to mend the chief obstacle, or to pass one that no request can mend.
pub fn how_to_mend(run: &Run) -> String {
    let chief = run.chief_obstacle();
    match chief.and_then(mend_command) {
        Some(command) => format!("; to mend that, run `{command}`"),
        None if run.speaks_for_occurrence()
            && chief.is_some_and(|it| it.state == Fate::Skipped) =>
        {
            format!(
                "; that cannot be run any more, so to go on without it, run `tocsin trigger {} --occurrence {} --force`",
                run.job, run.scheduled_at
            )
        }
        None => String::new(),
    }
}

/// The same as [`waits_for`] in a few words, for a list.
pub(super) fn awaited_note(run: &Run) -> Option<String> {
    let chief = run.chief_obstacle()?;
    let subject = (chief.run.as_ref()).map_or_else(|| chief.job.to_string(), ToString::to_string);
    let verb = if run.is_blocked() { "waits" } else { "waited" };
    Some(format!(
        "{verb} for {subject}: {}",
        chief.state.as_str().replace('_', " ")
    ))
}
