//! What a record says, in words.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::words;
use tocsin_engine::{
    CatchUp, Cause, Lane, Overlap, Progress, Queue, Run, RunId, Skip, SkipReason, Straggler,
    Trigger, later,
};

use super::{Case, after};
use crate::service::{Result, runs, steps};
use crate::verdict::wait_of;

/// A start within this of its time is not worth a remark.
pub(super) const PROMPT: Duration = Duration::from_secs(1);

/// How many records are searched for the run that was in the way.
const LOOK_BACK: usize = 1000;

/// These go one at a time, whatever the job's limit.
const BACKFILLS: Queue = Queue::Lane(Lane::Backfill);

impl Case<'_> {
    /// The rest of a sentence whose subject is the occurrence or trigger at `at`.
    pub(super) fn fate(&self, run: &Run, at: Timestamp) -> Result<String> {
        let mut run = run.clone();
        self.read(|db| Ok(db.update_names(&mut run)?))?;
        self.read(|db| runs::annotate(db, std::slice::from_mut(&mut run), self.now))?;
        let remarks = words::unfinished_remarks(&run, self.now)
            .chain(after::remarks(&run))
            .chain(words::deadline_remark(&run, &self.zone));
        Ok(remarks.fold(self.progress(&run, at)?, |all, it| format!("{all}; {it}")))
    }

    fn progress(&self, run: &Run, at: Timestamp) -> Result<String> {
        if run.unreadable {
            return Ok(format!("is {}, whose record cannot be read", run.id));
        }
        if let Some(fate) =
            (self.blocked(run)?.or_else(|| self.workflow(run))).or_else(|| self.report(run))
        {
            let is_open = !run.state().is_finished();
            let hold = self
                .maintenance_now()
                .filter(|_| is_open && !run.notes.is_forced);
            let hold = hold.map(|hold| format!("; {hold}")).unwrap_or_default();
            return Ok(fate + &awaited(run) + &hold);
        }
        let id = &run.id;
        let (made, last) = (run.attempts.len() as u64, run.attempts.last());
        let (start, attempts) = (self.start(run), words::counted(made, "attempt"));
        let ending = last.map(words::ending).unwrap_or_default();
        Ok(match run.progress {
            Progress::Skipped(skip) => format!(
                "was skipped, because {}{}",
                self.skip_reason(run, skip, at)?,
                self.fold(run, skip)
            ),
            Progress::Queued => format!("is queued as {id}, {}", self.queue_reason(run)?),
            Progress::Running => {
                let since = last.map_or(self.now, |attempt| attempt.started_at);
                let which = if made > 1 {
                    format!("attempt {made}")
                } else {
                    "it".into()
                };
                format!(
                    "{start}, and {which} has been running for {}{}",
                    words::between(since, self.now),
                    awaited(run)
                )
            }
            Progress::Retrying { retry_at } => {
                let next = match self.wait_of(run)? {
                    Some(Cause::Absent | Cause::Paused) => {
                        format!("is held, because {}", self.hold().unwrap_or_default())
                    }
                    Some(Cause::Maintenance) => {
                        format!(
                            "is held, because {}",
                            self.maintenance_now().unwrap_or_default()
                        )
                    }
                    _ if self.standstill.is_some() => self.retry_due(retry_at),
                    Some(Cause::Slot) => {
                        format!("{}, and waits {}", self.retry_due(retry_at), self.slot)
                    }
                    Some(Cause::Behind { .. }) if let Some(limit) = self.limit() => {
                        format!("is due, and waits for a place, because {limit}")
                    }
                    _ => self.retry_due(retry_at),
                };
                format!("{start}; attempt {made} {ending}, and the next {next}")
            }
            Progress::Waiting { .. } => format!("is waiting as {id}"),
            Progress::Succeeded if made > 1 => format!("{start}, and succeeded after {attempts}"),
            Progress::Failed if made > 1 => {
                format!("{start}, and failed after {attempts}, of which the last {ending}")
            }
            Progress::Succeeded | Progress::Failed => format!("{start}, and {ending}"),
            Progress::Cancelled if made == 0 => format!("was cancelled before it started, as {id}"),
            Progress::Cancelled => format!("{start}, and was cancelled after {attempts}"),
        })
    }

    pub(super) fn start(&self, run: &Run) -> String {
        let due = run.due();
        let started = steps::began(run).unwrap_or(due);
        // The end of a wait is its `due`, and no time that was set for it.
        let follows_wait = run.waited.is_some()
            && started < later(due, PROMPT)
            && due >= later(run.scheduled_at, PROMPT);
        let timing = if run.trigger == Trigger::Backfill || follows_wait {
            format!("at {}", self.time(started))
        } else if started >= later(due, PROMPT) {
            let cause = self.deferred_by(due).map(|it| format!(", after {it},"));
            format!(
                "{} late{}",
                words::between(due, started),
                cause.unwrap_or_default()
            )
        } else if due >= later(run.scheduled_at, PROMPT) {
            format!("when it fell due, at {},", self.time(due))
        } else {
            "on time".into()
        };
        format!("started {timing} as {}", run.id)
    }

    fn fold(&self, run: &Run, skip: Skip) -> String {
        if skip.count == 1 {
            return String::new();
        }
        let (first, last) = (
            self.time(run.scheduled_at),
            self.time(skip.last_scheduled_at),
        );
        format!(" (one of {} skipped from {first} to {last})", skip.count)
    }

    fn skip_reason(&self, run: &Run, skip: Skip, at: Timestamp) -> Result<String> {
        Ok(match skip.reason {
            SkipReason::Holiday => match &self.job.holidays {
                Some(holidays) if holidays.rule != tocsin_engine::HolidayRule::Skip => {
                    "it fell on a holiday or weekend, and moved onto another occurrence".into()
                }
                _ => "it fell on a holiday or weekend".into(),
            },
            SkipReason::Maintenance => self.skipped_for_maintenance(run, at),
            SkipReason::Condition => "its command's exit status said that there was nothing to do".into(),
            SkipReason::Absent => "the job was absent from its file".into(),
            SkipReason::Restored => "the database was restored from an earlier backup, so it may have run already; check before you backfill it".into(),
            SkipReason::Upstream => "what it waited for of other jobs did not come in time".into(),
            SkipReason::Superseded => "its file changed before it had started".into(),
            SkipReason::NoFiles => match self.job.gate() {
                Some(watch) => format!(
                    "the job polls for files, and none had settled under `{}`",
                    watch.glob
                ),
                None => "the job polled for files, and none had settled".into(),
            },
            SkipReason::Overlap => match self.in_the_way(at)? {
                Some(other) if self.job.overlap == Overlap::Replace => {
                    format!(
                        "it was replaced or ran out of time while waiting for {}",
                        other.id
                    )
                }
                Some(other)
                    if other.due() <= at && steps::began(&other).is_none_or(|it| it > at) =>
                {
                    format!("{} was still waiting for a place to start", other.id)
                }
                Some(other) => format!("{} had not finished{}", other.id, awaited(&other)),
                None => "the job was busy".into(),
            },
            SkipReason::Missed if self.job.heartbeat().is_some() => {
                "its report may have come while the server could not receive it".into()
            }
            SkipReason::Missed => {
                let policy = match self.job.catch_up {
                    CatchUp::Latest => "`catch_up = \"latest\"` runs only the newest",
                    CatchUp::None => "`catch_up = \"none\"` runs nothing late",
                    CatchUp::All { .. } => {
                        "it fell outside the catch-up's bounds or was dropped by an edit or reset"
                    }
                };
                match self.deferred_by(at) {
                    Some(maintenance) => format!("it was deferred by {maintenance}, and {policy}"),
                    None => format!("it could not be started at its time, and {policy}"),
                }
            }
            SkipReason::Paused => match self.stored.state.pause() {
                Some(pause)
                    if pause.since <= at && self.job.enabled && !self.stored.state.is_removed() =>
                {
                    self.hold().unwrap_or_default()
                }
                _ => "the job was paused or disabled".into(),
            },
        })
    }

    /// The oldest run that was unfinished at `at`.
    fn in_the_way(&self, at: Timestamp) -> Result<Option<Run>> {
        let earlier =
            self.read(|db| Ok(db.runs(&runs::until(&self.stored.name, at), LOOK_BACK)?))?;
        let was_unfinished = |run: &Run| {
            let ended = steps::ended(run);
            let was_asked_for = run.trigger != Trigger::Backfill || run.due() <= at;
            was_asked_for && (!run.state().is_finished() || ended >= Some(at))
        };
        Ok(earlier.into_iter().rfind(was_unfinished))
    }

    fn limit(&self) -> Option<String> {
        let most = self.job.max_running?;
        Some(format!("the job is at its limit, `max_running = {most}`"))
    }

    fn wait_of(&self, run: &Run) -> Result<Option<Cause>> {
        self.read(|db| Ok(wait_of(db, self.stored, run, self.now)?))
    }

    pub(super) fn queue_reason(&self, run: &Run) -> Result<String> {
        Ok(match (self.wait_of(run)?, &self.standstill) {
            (None, _) => format!(
                "and is not due for another {}",
                words::between(self.now, run.due())
            ),
            (Some(Cause::Absent | Cause::Paused), _) => {
                format!("because {}", self.hold().unwrap_or_default())
            }
            (Some(Cause::Maintenance), _) => {
                format!("because {}", self.maintenance_now().unwrap_or_default())
            }
            (_, Some(reason)) => format!("because {reason}"),
            (_, None) if run.awaits_check() => {
                "and the jobs that it waits for have yet to be looked at".into()
            }
            (Some(Cause::Behind { by }), None) => {
                let id = RunId {
                    job: run.job.clone(),
                    number: by,
                };
                let other = self.read(|db| runs::require(db, &id))?;
                let limit = self.limit().filter(|_| run.queue() != Some(BACKFILLS));
                let limit = limit.map(|it| format!("; {it}")).unwrap_or_default();
                format!(
                    "behind {id}, which is {}{}{limit}",
                    other.state(),
                    awaited(&other)
                )
            }
            (Some(_), None) => format!("waiting {}", self.slot),
        })
    }
}

/// A remark on the processes that keep a run open, if any do.
fn awaited(run: &Run) -> String {
    let awaited = Straggler::awaited(run.stragglers());
    awaited
        .map(|words| format!("; it {words}"))
        .unwrap_or_default()
}
