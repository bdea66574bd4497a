//! How one piece of work stands, and what would mend it.

use jiff::Timestamp;
use tocsin_api::words;
use tocsin_engine::{
    Awaited, Overlap, Progress, Run, RunId, RunState, SkipReason, Timetable, Trigger, Window,
};
use tocsin_store::{Reader, StoredJob};

use crate::service::Result;

pub(super) const NOT_RUN: &str = "not_run";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Remedy {
    /// With the run's attempts so far, which show whether someone else has retried it since.
    Retry(RunId, usize),
    Backfill,
    /// It has a run that has yet to end, or is still to come.
    InHand,
    /// Why nothing is done.
    Left(String),
}

/// Work that is not done.
#[derive(Clone)]
pub(super) struct Standing {
    pub(super) cause: &'static str,
    pub(super) remedy: Remedy,
    pub(super) run: Option<RunId>,
    pub(super) detail: Option<String>,
    pub(super) is_backfill: bool,
    /// What its record says that it waits for, or has waited for.
    pub(super) waiting_for: Vec<Awaited>,
    pub(super) is_blocked: bool,
    /// When it began, if it is running; or when it will fall due.
    pub(super) begins_at: Option<Timestamp>,
}

impl Standing {
    pub(super) fn new(cause: &'static str, remedy: Remedy) -> Self {
        Self {
            cause,
            is_backfill: remedy == Remedy::Backfill,
            remedy,
            run: None,
            detail: None,
            waiting_for: Vec::new(),
            is_blocked: false,
            begins_at: None,
        }
    }

    /// That of `run` alone, which is retried if it can be.
    pub(super) fn of_run(run: &Run) -> Self {
        let cause = match run.progress {
            Progress::Skipped(skip) => skip.reason.as_str(),
            _ => run.state().as_str(),
        };
        let remedy = match run.state().is_finished() {
            false => Remedy::InHand,
            true if run.can_be_retried() => Remedy::Retry(run.id.clone(), run.attempts.len()),
            true => return Self::new(cause, Remedy::Backfill),
        };
        let how = (run.state() == RunState::Failed).then(|| words::how_it_failed(run));
        let how = how.map(|it| it.trim_start_matches([':', ' ']).to_owned());
        let running = run.attempts.last().filter(|it| it.ended_at.is_none());
        Self {
            run: Some(run.id.clone()),
            detail: how.filter(|it| !it.is_empty()),
            is_backfill: run.trigger == Trigger::Backfill,
            waiting_for: run.waiting_for.clone(),
            is_blocked: run.is_blocked(),
            begins_at: running.map(|it| it.started_at),
            ..Self::new(cause, remedy)
        }
    }

    pub(super) fn is_rerun(&self) -> bool {
        matches!(self.remedy, Remedy::Retry(..) | Remedy::Backfill)
    }

    pub(super) fn left(self, reason: Option<impl Into<String>>) -> Self {
        match reason {
            Some(reason) if self.is_rerun() => Self {
                remedy: Remedy::Left(reason.into()),
                ..self
            },
            _ => self,
        }
    }
}

/// How the occurrence at `at` stands, given the `records` that may account for it.
///
/// `None` if it is done, or if it was left out on purpose and no run waits for it.
pub(super) fn of_occurrence(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    at: Timestamp,
    records: &[Run],
    is_awaited: bool,
) -> Result<Option<Standing>> {
    let job = &stored.definition.job;
    let is_own = |run: &&Run| {
        run.is_for_occurrence() && (run.scheduled_at..=run.last_scheduled_at()).contains(&at)
    };
    let own = Vec::from_iter(records.iter().filter(is_own));
    let reason = |run: &Run| match run.progress {
        Progress::Skipped(skip) => Some(skip.reason),
        _ => None,
    };
    let is_done = |run: &&Run| {
        run.state() == RunState::Succeeded || reason(run).is_some_and(SkipReason::satisfies)
    };
    if own.iter().any(is_done) {
        return Ok(None);
    } else if let Some(run) = own.iter().find(|run| !run.state().is_finished()) {
        return Ok(Some(Standing::of_run(run)));
    }
    // A backfill that was taken back before it began has changed nothing.
    let is_taken_back = |run: &Run| {
        run.trigger == Trigger::Backfill
            && run.state() == RunState::Cancelled
            && run.attempts.is_empty()
    };
    let latest = own.iter().filter(|run| !is_taken_back(run));
    let Some(run) = latest.max_by_key(|run| run.id.number) else {
        return is_awaited
            .then(|| without_record(db, stored, at))
            .transpose();
    };
    let was_replaced = run.state() == RunState::Cancelled && job.overlap == Overlap::Replace;
    // A later look for files finds what this one would have.
    let was_poll = job.schedule.as_ref().is_some_and(|it| it.polls_files()) && run.file.is_none();
    if !is_awaited && (was_replaced || was_poll || reason(run).is_some_and(|it| it.is_on_purpose()))
    {
        return Ok(None);
    }
    // A closed failure's record outlasts the success that may have made up for it.
    let may_be_mended = !is_awaited
        && run.counts_as_failure()
        && stored.may_have_pruned(at)
        && !db.is_open_failure(&run.id)?;
    let standing = Standing::of_run(run)
        .left(cannot_run(stored))
        .left(doubt(run))
        .left(acknowledged(run).filter(|_| !is_awaited))
        .left(may_be_mended.then_some("it may have succeeded in a run that has been pruned"));
    Ok(Some(standing))
}

/// How an occurrence stands that a run waits for, and that has no record.
fn without_record(db: &mut Reader<'_>, stored: &StoredJob, at: Timestamp) -> Result<Standing> {
    let backfill = |cause| Standing::new(cause, Remedy::Backfill).left(cannot_run(stored));
    if !stored.may_have_pruned(at) {
        return Ok(backfill(NOT_RUN));
    }
    // What is kept for dependents outlasts the record, and any success since would have cleared it.
    let timetable = Timetable::of(&stored.definition.job, &stored.state);
    let due = timetable.and_then(|it| it.due_of(at)).unwrap_or(at);
    let kept = db.unsatisfied(stored, Window::at(due), 1)?;
    Ok(match kept.first().and_then(|it| it.reason) {
        Some(reason) if reason != SkipReason::Restored => backfill(reason.as_str()),
        _ => backfill(NOT_RUN).left(Some("its record has been pruned")),
    })
}

/// How a run stands that is for a file, an event or a trigger. `None` if nothing is to be done for it.
pub(super) fn of_own_work(
    db: &mut Reader<'_>,
    stored: &StoredJob,
    run: &Run,
) -> Result<Option<Standing>> {
    // Only its own retry mends such a run, so it counts even if it is too old to be listed as open.
    let is_unique = run.file.is_none() && (run.event.is_some() || run.payload.is_some());
    let is_undone = run.is_blocked()
        || (run.can_be_retried()
            && (run.acknowledged.is_some()
                || (is_unique && run.state() == RunState::Failed)
                || db.is_open_failure(&run.id)?));
    let standing = || Standing::of_run(run).left(cannot_run(stored));
    Ok(is_undone.then(|| standing().left(doubt(run)).left(acknowledged(run))))
}

fn cannot_run(stored: &StoredJob) -> Option<&'static str> {
    if stored.damage.is_some() {
        Some("its job cannot be read")
    } else if !stored.state.is_defined() {
        Some("its job has left its file")
    } else {
        (stored.definition.job.heartbeat()).map(|_| "its job runs elsewhere")
    }
}

/// Why its work may have been done after all.
fn doubt(run: &Run) -> Option<&'static str> {
    if run.unreadable {
        Some("its record cannot be read")
    } else if matches!(run.progress, Progress::Skipped(skip) if skip.reason == SkipReason::Restored)
    {
        Some("the database was restored from a backup, which cannot say whether it ran")
    } else {
        let telling = run.telling_attempt().filter(|(_, it)| it.needs_a_look());
        telling.map(|_| "its command exited with status 0 as it was stopped, so it may be done")
    }
}

fn acknowledged(run: &Run) -> Option<String> {
    (run.acknowledged.as_ref()).map(|word| format!("{} has acknowledged it", word.by))
}
