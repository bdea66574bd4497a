//! Finding the occurrence that a question is about, and the records that account for it.

use std::time::Duration;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use tocsin_engine::{Run, Trigger, earlier, later};
use tocsin_store::RunFilter;

use super::{Case, Finding};
use crate::service::timeline::{INSTANT, Timeline};
use crate::service::{ErrorKind, Result, runs};

/// A schedule that counts is walked from its start, so a question must not send it far ahead.
const COUNTED_DAYS: u64 = 366;

/// Behind this many other runs, the latest occurrence is found from the schedule, or from its cursor.
const RECENT: usize = 100;

impl Case<'_> {
    pub(super) fn explain(&self, asked: Timestamp) -> Result<Finding> {
        let horizon = later(self.now, Duration::from_hours(COUNTED_DAYS * 24));
        if asked > horizon && self.timeline.as_ref().is_some_and(Timeline::counts) {
            return Err(ErrorKind::BadRequest.because(format!(
                "at: this schedule counts its occurrences, so expected an instant at most {COUNTED_DAYS} days ahead, found {asked}"
            )));
        }
        // People name a second, and an occurrence may fall anywhere in it.
        let last = match asked.subsec_nanosecond() {
            0 => later(asked, Duration::from_nanos(999_999_999)),
            _ => asked,
        };
        // Under an earlier schedule, only the records say what was an occurrence.
        let is_old = asked < self.stored.state.scheduled_since();
        let occurrence = self.timeline.as_ref().and_then(|timeline| {
            let within = timeline
                .starting(asked)
                .next()
                .filter(|found| found.start <= last);
            within.or_else(|| {
                timeline
                    .latest(asked)
                    .filter(|found| !is_old && found.is_open_at(asked))
            })
        });
        if occurrence.is_none()
            && !is_old
            && let Some(nominal) = self.moved_to(asked)
        {
            return self.explain(nominal);
        }
        let (at, last) = match occurrence {
            Some(found) if !is_old => (found.start, found.start),
            _ => (asked, last),
        };
        let name = &self.stored.name;
        let range = RunFilter {
            from: Some(at),
            ..runs::until(name, last)
        };
        let (scheduled, backfilled, manual) = self.read(|db| {
            // One that began earlier accounts for this instant only if it is a skip.
            let scheduled = match db.newest_run(&range, Trigger::Schedule)? {
                Some(run) if run.scheduled_at >= at => Some(run),
                _ => db.newest_skip(name, last)?,
            };
            let asked_for = [
                db.newest_run(&range, Trigger::Manual)?,
                db.newest_run(&range, Trigger::Event)?,
            ];
            let asked_for = asked_for.into_iter().flatten();
            Ok((
                scheduled,
                crate::service::runs::last_backfill(db, &range)?,
                asked_for.max_by_key(|run| (run.scheduled_at, run.id.number)),
            ))
        })?;
        let custom = self.read(|db| Ok(db.newest_run(&range, Trigger::Backfill)?))?;
        let custom = custom.filter(|run| run.has_custom_params);
        let scheduled = scheduled.filter(|run| {
            run.scheduled_at >= at
                || (run.last_scheduled_at() >= at && (occurrence.is_some() || is_old))
        });

        let subject = match occurrence {
            Some(found) if found.start < asked => {
                format!("The window that opened at {}", self.time(at))
            }
            _ => format!("The occurrence at {}", self.time(at)),
        };
        let (mut clause, run) = match (scheduled, backfilled, manual) {
            (Some(run), None, _) if occurrence.is_none() && run.scheduled_at < at => {
                let fate = self.fate(&run, at)?;
                (
                    format!(
                        "Any occurrence that the earlier schedule had at {} {fate}",
                        self.time(at)
                    ),
                    Some(run),
                )
            }
            (Some(run), None, _) => (
                format!("{subject}{} {}", self.move_of(&run), self.fate(&run, at)?),
                Some(run),
            ),
            (first, Some(run), _) => {
                let first = first.map(|first| self.fate(&first, at)).transpose()?;
                let first = first.map(|fate| format!("{fate}; it ")).unwrap_or_default();
                (
                    format!(
                        "{subject} {first}was backfilled, and {}",
                        self.fate(&run, at)?
                    ),
                    Some(run),
                )
            }
            (None, None, Some(run)) if occurrence.is_none() => (self.triggered(&run)?, Some(run)),
            (None, None, _) => (
                self.absence(at, occurrence, &subject, custom.is_some()),
                None,
            ),
        };
        if let Some(custom) = custom {
            clause += &format!(
                "; {} has other parameters, and so does not count as the occurrence's run: it {}",
                custom.id,
                self.fate(&custom, at)?
            );
        }
        Ok(Finding {
            at: Some(at),
            clause,
            run,
        })
    }

    /// Explains `at`, unless nothing was due then and something was on `day`, in the job's zone.
    pub(super) fn explain_day(&self, at: Timestamp, day: Date) -> Result<Finding> {
        let finding = self.explain(at)?;
        let start = |day: Date| self.zone.to_timestamp(day.into());
        let (Some(timeline), Ok(from), Ok(end)) =
            (&self.timeline, start(day), day.tomorrow().and_then(start))
        else {
            return Ok(finding);
        };
        // Far from `at`, a schedule that counts could be walked without bound.
        let is_near = from.duration_since(at).abs() <= SignedDuration::from_hours(48);
        let is_due = timeline
            .starting(at)
            .next()
            .is_some_and(|it| it.start == at);
        if finding.run.is_some() || is_due || !is_near {
            return Ok(finding);
        }
        let range = RunFilter {
            from: Some(from),
            ..runs::until(&self.stored.name, earlier(end, INSTANT))
        };
        let recorded = self.read(|db| Ok(db.oldest_run(&range, Trigger::Schedule)?))?;
        let starts = timeline.starting(from).map(|it| it.start);
        let starts = Vec::from_iter(starts.take_while(|&it| it < end).take(2));
        // Under an earlier schedule, only the records say what was an occurrence.
        let first = match (starts.as_slice(), recorded) {
            ([] | [_], Some(run)) => run.scheduled_at,
            ([first, ..], _) => *first,
            ([], None) => return Ok(finding),
        };
        let mut finding = self.explain(first)?;
        if let Some(&next) = starts.get(1) {
            finding.clause += &format!("; the day's next occurrence is at {}", self.time(next));
        }
        Ok(finding)
    }

    pub(super) fn explain_latest(&self) -> Result<Finding> {
        let (name, state) = (&self.stored.name, &self.stored.state);
        let (scheduled, any) = self.read(|db| {
            let until = state.ahead_of(self.now).unwrap_or(self.now);
            let scheduled = db.recent_scheduled_run(name, until, RECENT)?;
            Ok((scheduled, db.runs(&runs::until(name, self.now), 1)?.pop()))
        })?;
        // The newest occurrence has no record yet while it waits for its jitter or its turn.
        let is_live =
            !state.is_removed() && (state.next_run(self.job).is_some() || !self.job.enabled);
        let newest = self
            .timeline
            .as_ref()
            .filter(|_| is_live)
            .and_then(|timeline| timeline.latest(self.now));
        let newest = newest
            .map(|found| found.start)
            .filter(|&start| start > state.scheduled_since() && self.is_in_bounds(start));
        let scheduled = match (scheduled, newest) {
            (None, None) => self.last_of_ended_schedule()?,
            (scheduled, _) => scheduled,
        };
        let latest = scheduled.map(|run| run.last_scheduled_at()).max(newest);
        // A late report is newer news than the occurrence that it came too late for.
        let is_outdated =
            self.job.heartbeat().is_some() && any.as_ref().map(|run| run.scheduled_at) > latest;
        let mut finding = match (latest.filter(|_| !is_outdated), any) {
            (Some(at), _) => self.explain(at)?,
            (None, Some(run)) if run.trigger == Trigger::Backfill => {
                self.explain(run.scheduled_at)?
            }
            (None, Some(run)) => Finding {
                at: Some(run.scheduled_at),
                clause: self.triggered(&run)?,
                run: Some(run),
            },
            (None, None) if state.renamed_to().is_some() => Finding {
                at: None,
                clause: format!("The history of {name} has moved"),
                run: None,
            },
            (None, None) => Finding {
                at: None,
                clause: format!("Job {name} has not run yet"),
                run: None,
            },
        };
        finding.clause = format!("{}; {}", finding.clause, self.outlook(&finding.clause));
        if let Some(fault) = state.watch_fault() {
            finding.clause += &format!("; its files cannot be seen at present ({fault})");
        } else if self.job.watch.is_some()
            && self.read(|db| Ok(db.is_unwatched(name, self.now)?))?
        {
            finding.clause += "; no server or worker watches its files at present";
        }
        Ok(finding)
    }

    /// No occurrence lies past the cursor, so the runs that were triggered since are not visited.
    fn last_of_ended_schedule(&self) -> Result<Option<Run>> {
        // The runs that come with a server's start do not move the cursor.
        let until = match &self.job.schedule {
            Some(schedule) if schedule.at_start() => self.now,
            _ => self.stored.state.last_handled(),
        };
        let range = runs::until(&self.stored.name, until);
        self.read(|db| Ok(db.newest_run(&range, Trigger::Schedule)?))
    }

    fn triggered(&self, run: &Run) -> Result<String> {
        let fate = self.fate(run, run.scheduled_at)?;
        let subject = match run.trigger {
            Trigger::Event if self.job.heartbeat().is_some() && run.event.is_none() => {
                "The extra report at"
            }
            Trigger::Event => "The event at",
            _ => "The trigger for",
        };
        Ok(format!("{subject} {} {fate}", self.time(run.scheduled_at)))
    }

    fn is_in_bounds(&self, at: Timestamp) -> bool {
        self.job.start.is_none_or(|start| at >= start)
            && self.job.until.is_none_or(|until| at <= until)
    }
}
