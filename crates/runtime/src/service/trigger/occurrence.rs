//! Running one past occurrence on request.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use tocsin_api::words;
use tocsin_engine::{JobName, ResolvedParams, Run, RunId, earlier, later};
use tocsin_schedule::Occurrence;
use tocsin_store::{RunFilter, StoredJob};

use crate::Pass;
use crate::service::timeline::{INSTANT, Timeline};
use crate::service::{ErrorKind, Result, Service, ServiceError, backfill, jobs, runs};

const POINTER: &str = "/occurrence";
/// The occurrences of an interval have fractions of a second, which people leave out.
const SECOND: Duration = Duration::from_secs(1);

/// The past occurrence that `text` names: an instant, or a wall time or a date in the job's zone.
pub(super) async fn find(service: &Service, name: JobName, text: String) -> Result<Occurrence> {
    let now = service.now();
    let read = service.read(move |db| {
        let stored = jobs::require(db, &name)?;
        let asked = Asked::read(&text, stored.definition.job.zone())?;
        let own = RunFilter {
            from: Some(asked.from),
            ..runs::until(&name, asked.to)
        };
        let recorded = db.oldest_run(&own, tocsin_engine::Trigger::Schedule)?;
        Ok((stored, asked, recorded.map(|run| run.scheduled_at)))
    });
    let (stored, asked, recorded) = read.await?;
    (service.blocking(move || asked.occurrence(&stored, recorded, now))).await
}

/// The instants, both included, between which the occurrence starts.
struct Asked {
    from: Timestamp,
    to: Timestamp,
    is_day: bool,
}

impl Asked {
    fn read(text: &str, zone: &TimeZone) -> Result<Self> {
        let read = || {
            let pieces = Pieces::parse(text)?;
            let (day, time) = (pieces.date(), pieces.time());
            let from: Timestamp = match pieces.offset() {
                Some(_) => text.parse()?,
                None => zone.to_timestamp(day.to_datetime(time.unwrap_or(Time::midnight())))?,
            };
            let end = match time {
                None => zone.to_timestamp(day.tomorrow()?.into())?,
                Some(_) if from.subsec_nanosecond() == 0 => later(from, SECOND),
                Some(_) => later(from, INSTANT),
            };
            let (to, is_day) = (earlier(end, INSTANT), time.is_none());
            Ok::<_, jiff::Error>(Self { from, to, is_day })
        };
        read().map_err(|_| {
            let message = "expected an instant such as `2026-03-02T05:00:00Z`, or a date";
            ServiceError::invalid(POINTER, message)
        })
    }

    /// One that is `recorded` counts though an edit has since taken it from the schedule.
    fn occurrence(
        &self,
        stored: &StoredJob,
        recorded: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Occurrence> {
        let (name, job) = (&stored.name, &stored.definition.job);
        let time = |at| words::instant(at, job.zone());
        let refuse = |message: String| Err(ServiceError::invalid(POINTER, message));
        let timeline = Timeline::of(stored).filter(|_| job.heartbeat().is_none());
        let Some(timeline) = timeline else {
            return Err(ErrorKind::Conflict.because(format!(
                "job {name} has no occurrences that run here; trigger it without one"
            )));
        };
        let within = timeline.starting(self.from);
        let within = Vec::from_iter(within.take_while(|it| it.start <= self.to).take(2));
        let found = match (within.as_slice(), recorded) {
            ([first, second], _) if self.is_day || first.start != self.from => {
                let (first, second) = (time(first.start), time(second.start));
                return refuse(format!(
                    "job {name} has several occurrences then, such as {first} and {second}; give the time of one"
                ));
            }
            // The day's work was done at the time that the schedule had then.
            (_, Some(at)) if self.is_day && within.iter().all(|it| it.start != at) => {
                Occurrence::point(at)
            }
            ([first, ..], _) => *first,
            ([], Some(at)) => Occurrence::point(at),
            ([], None) => {
                let near = [timeline.latest(self.from), timeline.after(self.from)];
                let near = Vec::from_iter(near.iter().flatten().map(|it| time(it.start)));
                let near = match near.as_slice() {
                    [] => String::new(),
                    [only] => format!("; the nearest is {only}"),
                    both => format!("; the nearest are {}", both.join(" and ")),
                };
                return refuse(format!("job {name} has no occurrence then{near}"));
            }
        };
        let at = found.start;
        if at > now {
            refuse(format!("expected a past occurrence, found {}", time(at)))
        } else if job.start.is_some_and(|it| at < it) || job.until.is_some_and(|it| at > it) {
            let at = time(at);
            refuse(format!(
                "{at} is before the job's `start` or after its `until`"
            ))
        } else {
            Ok(found)
        }
    }
}

/// Queues a run for `occurrence`, or gives the unfinished one that it has. Says whether it is new.
pub(super) fn queue(
    pass: &mut Pass<'_, '_>,
    name: &JobName,
    occurrence: Occurrence,
    params: &ResolvedParams,
    is_forced: bool,
) -> Result<(RunId, bool)> {
    let stored = jobs::require(pass.db(), name)?;
    let records = backfill::records_in_pass(pass, &stored, &[occurrence])?;
    let is_same = |run: &&Run| {
        run.scheduled_at == occurrence.start
            && run.is_for_occurrence_with(params.custom())
            && !run.state().is_finished()
            && !run.is_stopping()
    };
    if let Some(Run { id, .. }) = records.iter().find(is_same) {
        if is_forced {
            pass.job_of(id)?.force(id);
        }
        return Ok((id.clone(), false));
    }
    let machine = pass.defined_job(name)?;
    if params.custom().is_none() && machine.is_still_to_come(occurrence.start) {
        return Err(ErrorKind::Conflict.because(format!(
            "the schedule of job {name} has yet to reach that occurrence, so it could run twice; `tocsin why {name}` says what it waits for"
        )));
    }
    let id = machine.trigger_occurrence(occurrence, is_forced);
    machine.give_params(&id, params);
    Ok((id, true))
}
