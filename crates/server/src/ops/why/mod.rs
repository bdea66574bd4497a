//! One sentence on what became of an occurrence, or on why there was none.

mod absence;
mod heartbeat;
mod holidays;
mod one_run;
mod record;
mod workflow;

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use tocsin_engine::{Job, JobName, PauseCause, Run, Trigger, earlier, later};
use tocsin_runtime::{Error, Health};
use tocsin_store::{Reader, RunFilter, Store, StoredJob};

pub(crate) use self::one_run::of_run;
use super::timeline::Timeline;
use super::{jobs, nodes, runs, words};
use crate::problem::{Problem, Result};
use crate::service::{Service, blocking};

/// A schedule that counts is walked from its start, so a question must not send it far ahead.
const COUNTED_DAYS: u64 = 366;

#[derive(Serialize)]
pub(crate) struct Why {
    job: JobName,
    /// The instant that the sentence is about.
    at: Option<Timestamp>,
    pub(crate) sentence: String,
    pub(crate) run: Option<Run>,
    next_run: Option<Timestamp>,
    zone: String,
}

/// Explains the instant `at`, or else the latest occurrence and what comes next.
pub(crate) async fn why(service: &Service, name: JobName, at: Option<Timestamp>) -> Result<Why> {
    let (store, host_zone) = (service.handle.store().clone(), service.host_zone.clone());
    let (now, health) = (service.now(), service.handle.health());
    blocking(move || {
        let stored = store
            .read(|db| db.job(&name))?
            .ok_or(Error::UnknownJob(name))?;
        let zone = jobs::zone(&stored, &host_zone)?;
        let case = Case::new(&store, &stored, zone, now, &health)?;
        let finding = match at {
            Some(at) => case.explain(at)?,
            None => case.explain_latest()?,
        };
        Ok(Why {
            job: stored.name.clone(),
            at: finding.at,
            sentence: format!("{}.", finding.clause),
            run: finding.run,
            next_run: stored.state.next_run(case.job),
            zone: words::zone_name(&case.zone),
        })
    })
    .await
}

/// A job, at the moment of asking.
struct Case<'a> {
    store: &'a Store,
    stored: &'a StoredJob,
    job: &'a Job,
    timeline: Option<Timeline<'a>>,
    zone: TimeZone,
    now: Timestamp,
    /// Why no server starts the job, if none does.
    standstill: Option<String>,
}

struct Finding {
    at: Option<Timestamp>,
    clause: String,
    run: Option<Run>,
}

impl<'a> Case<'a> {
    fn new(
        store: &'a Store,
        stored: &'a StoredJob,
        zone: TimeZone,
        now: Timestamp,
        health: &Health,
    ) -> Result<Self> {
        Ok(Self {
            store,
            stored,
            job: &stored.definition.job,
            timeline: Timeline::of(stored),
            zone,
            now,
            standstill: store.read(|db| nodes::standstill(db, stored, health))?,
        })
    }

    fn explain(&self, asked: Timestamp) -> Result<Finding> {
        let horizon = later(self.now, Duration::from_hours(COUNTED_DAYS * 24));
        if asked > horizon && self.timeline.as_ref().is_some_and(Timeline::counts) {
            return Err(Problem::bad_request(format!(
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
            Ok((
                runs::last_scheduled(db, name, last)?,
                runs::find(db, range.clone(), |run| run.trigger == Trigger::Backfill)?,
                runs::find(db, range, |run| {
                    matches!(run.trigger, Trigger::Manual | Trigger::Event)
                })?,
            ))
        })?;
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
        let (clause, run) = match (scheduled, backfilled, manual) {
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
            (None, None, _) => (self.absence(at, occurrence, &subject), None),
        };
        Ok(Finding {
            at: Some(at),
            clause,
            run,
        })
    }

    fn explain_latest(&self) -> Result<Finding> {
        let (name, state) = (&self.stored.name, &self.stored.state);
        let (scheduled, any) = self.read(|db| {
            let scheduled =
                runs::last_scheduled(db, name, state.ahead_of(self.now).unwrap_or(self.now))?;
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
            (None, None) => Finding {
                at: None,
                clause: format!("Job {name} has not run yet"),
                run: None,
            },
        };
        finding.clause = format!("{}; {}", finding.clause, self.outlook());
        if let Some(fault) = state.watch_fault() {
            finding.clause += &format!("; its files cannot be seen at present ({fault})");
        }
        Ok(finding)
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

    /// What the job waits for, if its schedule names events.
    fn awaited(&self) -> Option<String> {
        let events = self.job.events();
        let events = events
            .map(|event| event.to_string())
            .reduce(|all, one| format!("{all} or {one}"))?;
        let source = self
            .job
            .source
            .as_ref()
            .map(|source| format!(", as told by `{source}`"));
        Some(format!(
            "the job runs when {events}{}",
            source.unwrap_or_default()
        ))
    }

    /// What comes next.
    fn outlook(&self) -> String {
        let state = &self.stored.state;
        if let Some(hold) = self.hold() {
            return format!("nothing more is scheduled, because {hold}");
        }
        if let Some(until) = state.ahead_of(self.now) {
            return words::clock_set_back(until, &self.zone);
        }
        match state.next_run(self.job) {
            None if let Some(watch) = self.job.inbox()
                && state.takes_files(self.job, self.now) =>
            {
                format!("the job waits for a file to settle under `{}`", watch.glob)
            }
            Some(due) if state.is_catching_up() && due <= self.now => {
                format!(
                    "the next to be caught up is the one due at {}",
                    self.time(due)
                )
            }
            Some(due) if self.job.heartbeat().is_some() => {
                format!("the next report is due at {}", self.time(due))
            }
            Some(due) => format!("the next run is due at {}", self.time(due)),
            None if let Some(awaited) = self.awaited() => awaited,
            None if self.timeline.is_none() => {
                "the job has no schedule, and runs only when triggered".into()
            }
            None => match (self.repeats_made(), self.job.until) {
                (Some(made), _) => format!("nothing more is scheduled, because {made}"),
                (None, Some(until)) => format!(
                    "nothing more is scheduled before its `until`, {}",
                    self.time(until)
                ),
                (None, None) => "the schedule has no further occurrence".into(),
            },
        }
    }

    /// What keeps the job from running by itself at present.
    fn hold(&self) -> Option<String> {
        let state = &self.stored.state;
        if state.is_removed() {
            return Some("the job has been removed".into());
        }
        if !self.job.enabled {
            return Some("the job is disabled".into());
        }
        state.pause().map(|pause| match pause.cause {
            PauseCause::Operator => {
                format!("the job has been paused since {}", self.time(pause.since))
            }
            PauseCause::Failure => {
                format!("a failed run paused the job at {}", self.time(pause.since))
            }
        })
    }

    fn repeats_made(&self) -> Option<String> {
        let repeat = self.job.repeat?.get();
        (self.stored.state.scheduled_runs() >= repeat).then(|| {
            format!(
                "the job has made the {} that `repeat` allows",
                words::count(repeat, "run")
            )
        })
    }

    fn is_in_bounds(&self, at: Timestamp) -> bool {
        self.job.start.is_none_or(|start| at >= start)
            && self.job.until.is_none_or(|until| at <= until)
    }

    fn just_before(at: Timestamp) -> Timestamp {
        earlier(at, Duration::from_nanos(1))
    }

    fn time(&self, at: Timestamp) -> String {
        words::instant(at, &self.zone)
    }

    fn read<T>(&self, work: impl FnOnce(&mut Reader<'_>) -> Result<T>) -> Result<T> {
        self.store.read(work)
    }
}
