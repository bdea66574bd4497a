//! The occurrences of an upstream that it has handled, and that are not satisfied.
//!
//! Whatever else it has handled is satisfied. So a job that works has hardly any rows here, and
//! pruning its runs changes nothing. Occurrences are found by when they fall due, so that one which a
//! holiday moves is where its dependents look for it.

mod changes;
mod history;
mod spans;

use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{
    After, Awaited, Fate, Job, JobName, Mend, Period, Run, RunId, SkipReason, Tally, Timetable,
    Window, later,
};

use self::spans::{Span, floor};
use crate::driver::{Row, params};
use crate::{Error, Reader, Result, StoredJob};

/// A backfill takes no more occurrences than this.
const MOST_BACKFILLED: u64 = 1000;

const INSTANT: Duration = Duration::from_nanos(1);

/// How many rows are read at once.
const PAGE: usize = 64;

/// An occurrence with its latest run.
struct Single {
    due: Timestamp,
    nominal: Timestamp,
    run: i64,
    fate: Fate,
    reason: Option<SkipReason>,
}

impl Single {
    const COLUMNS: &str = "due_at, nominal, nanos, run, fate, reason";

    fn read(row: Row<'_>) -> Result<Self> {
        let nanos = Duration::from_nanos(row.number(2)?);
        Ok(Self {
            due: later(row.time(0)?, nanos),
            nominal: later(row.time(1)?, nanos),
            run: row.number(3)?,
            fate: row.word(4)?,
            reason: row.optional(5, Row::word)?,
        })
    }
}

impl Reader<'_> {
    /// What a run of `job` for `period` waits for of each of its upstreams: see [`unsatisfied`](Self::unsatisfied).
    ///
    /// It is empty if the run could start. [`Period::of`] gives an occurrence's period.
    pub fn waiting_for(&mut self, job: &Job, period: Period, limit: usize) -> Result<Vec<Awaited>> {
        let mut all = Vec::new();
        for After {
            job: name, rule, ..
        } in job.awaited_jobs().map(|(_, after)| after)
        {
            let Some(upstream) = self.listed_job(name)?.filter(|it| it.damage.is_none()) else {
                all.push(Awaited::new(
                    name.clone(),
                    Fate::Unknown,
                    1,
                    Window::at(period.due),
                ));
                continue;
            };
            let window = period.window(job, *rule, (&upstream.definition.job, &upstream.state));
            if let Some(window) = window {
                all.extend(self.unsatisfied(&upstream, window, limit)?);
            }
        }
        Ok(all)
    }

    /// The occurrences of a job with dependents that fall due in `window` and are not satisfied, oldest first.
    ///
    /// Each entry is one run, or neighbours that have none. After about `limit`, the last has `more` set.
    /// `upstream` must have been read first: another server may store a step in between.
    pub fn unsatisfied(
        &mut self,
        upstream: &StoredJob,
        window: Window,
        limit: usize,
    ) -> Result<Vec<Awaited>> {
        let (job, state) = (&upstream.definition.job, &upstream.state);
        let Some(timetable) = Timetable::of(job, state) else {
            return Ok(Vec::new());
        };
        let [handled, to_come] = state.handled_and_to_come(job, window);
        let mut found = Vec::new();
        // A run takes its occurrence out of a span, so in this order none is missed.
        for part in handled {
            found.extend(self.unsatisfied_spans(upstream, &timetable, part, limit)?);
        }
        found.extend(self.unsatisfied_runs(upstream, &timetable, window, limit)?);
        found.sort_by_key(|(due, _)| *due);
        let mut found = Vec::from_iter(found.into_iter().map(|(_, awaited)| awaited));
        let to_come = to_come.into_iter().filter_map(|part| timetable.tally(part));
        if let Some((_, fate)) = state.still_to_come(job)
            && let Some(tally) = to_come.reduce(Tally::joined)
        {
            let mut awaited = Awaited::new(upstream.name.clone(), fate, tally.count, tally.nominal);
            awaited.mend = resume(upstream, fate);
            found.push(awaited);
        }
        Ok(found)
    }

    fn unsatisfied_spans(
        &mut self,
        upstream: &StoredJob,
        timetable: &Timetable,
        window: Window,
        limit: usize,
    ) -> Result<Vec<(Timestamp, Awaited)>> {
        let (mut found, mut from) = (Vec::<(_, Awaited)>::new(), window.first);
        while from <= window.last
            && let Some(span) = self.span_from(&upstream.name, from)?
            && span.due.first <= window.last
        {
            let due = span.due.within(window);
            let tally = timetable.tally(due);
            // An edit has left nothing in their place, and has not done their work either.
            let lost = || {
                let due = Window::new(due.first, due.last.min(floor(span.due.last)));
                (due.first <= due.last && span.is_of_another_schedule(timetable))
                    .then_some((1, due, due))
            };
            let counted = tally.map(|it| (it.count, it.nominal, it.due));
            if let Some((count, nominal, when)) = counted.or_else(lost) {
                if found.len() >= limit {
                    note_more(&mut found);
                    break;
                }
                let mut awaited = Awaited::new(upstream.name.clone(), span.fate, count, nominal);
                awaited.reason = span.reason;
                let first = timetable.unbroken(due, MOST_BACKFILLED);
                awaited.mend = first.and_then(|it| backfill(upstream, it.nominal));
                found.push((when.first, awaited));
            }
            from = later(span.due.last, INSTANT);
        }
        Ok(found)
    }

    /// The first span that has not ended by `at`.
    fn span_from(&mut self, job: &JobName, at: Timestamp) -> Result<Option<Span>> {
        let sql = format!(
            "SELECT {} FROM unsatisfied_spans WHERE job = ?1 AND last_at >= ?2 ORDER BY last_at LIMIT 1",
            Span::COLUMNS
        );
        self.first(&sql, params![job, at], Span::read)
    }

    /// A run that was made counts even if an edit has since taken its time out of the schedule.
    fn unsatisfied_runs(
        &mut self,
        upstream: &StoredJob,
        timetable: &Timetable,
        window: Window,
        limit: usize,
    ) -> Result<Vec<(Timestamp, Awaited)>> {
        let sql = format!(
            "SELECT {} FROM unsatisfied_runs WHERE job = ?1 AND (due_at, nominal) > (?2, ?3) AND due_at <= ?4 \
             ORDER BY due_at, nominal LIMIT ?5",
            Single::COLUMNS
        );
        let counts =
            |it: &&Single| window.contains(it.due) && timetable.due_of(it.nominal).is_some();
        let (mut found, mut after) = (Vec::<(_, Awaited)>::new(), (window.first, Timestamp::MIN));
        loop {
            let wanted = params![&upstream.name, after.0, after.1, window.last, PAGE];
            let page = self.all(&sql, wanted, Single::read)?;
            for single in page.iter().filter(counts) {
                if found.len() >= limit {
                    note_more(&mut found);
                    return Ok(found);
                }
                let (job, nominal) = (upstream.name.clone(), Window::at(single.nominal));
                let id = RunId {
                    job: job.clone(),
                    number: single.run,
                };
                let mut awaited = Awaited::new(job, single.fate, 1, nominal);
                if single.fate.needs_mending() {
                    let backfill =
                        backfill(upstream, nominal).filter(|_| timetable.has(single.nominal));
                    awaited.mend = self.retry(upstream, &id)?.or(backfill);
                } else if let Some(fate) = self.hold_on(upstream, &id)? {
                    (awaited.state, awaited.mend) = (fate, resume(upstream, fate));
                }
                (awaited.reason, awaited.run) = (single.reason, Some(id));
                found.push((single.due, awaited));
            }
            match page.get(PAGE - 1) {
                Some(last) => after = (last.due, last.nominal),
                None => return Ok(found),
            }
        }
    }

    /// The retry that would mend a run, if its record is still there and takes one.
    fn retry(&mut self, upstream: &StoredJob, id: &RunId) -> Result<Option<Mend>> {
        let run = self.readable_run(id)?;
        let Some(run) = run.filter(|it| it.can_be_retried() && upstream.state.is_defined()) else {
            return Ok(None);
        };
        let is_old = upstream.may_have_pruned(run.scheduled_at);
        Ok(Some(Mend::Retry {
            force: run.acknowledged.is_some() || (is_old && !self.is_open_failure(id)?),
            run: run.id,
        }))
    }

    /// What keeps an unfinished run from starting again, if its job's pause or absence does.
    fn hold_on(&mut self, upstream: &StoredJob, id: &RunId) -> Result<Option<Fate>> {
        let Some(fate) = upstream.state.standstill(&upstream.definition.job) else {
            return Ok(None);
        };
        Ok(self
            .readable_run(id)?
            .filter(|run| fate.holds(run))
            .map(|_| fate))
    }

    fn readable_run(&mut self, id: &RunId) -> Result<Option<Run>> {
        match self.run(id) {
            Err(Error::Unreadable(_)) => Ok(None),
            run => run,
        }
    }
}

fn resume(upstream: &StoredJob, fate: Fate) -> Option<Mend> {
    (fate == Fate::Paused && upstream.definition.job.enabled).then_some(Mend::Resume)
}

fn backfill(upstream: &StoredJob, nominal: Window) -> Option<Mend> {
    let runs_here = upstream.state.is_defined() && upstream.definition.job.heartbeat().is_none();
    runs_here.then(|| Mend::Backfill {
        from: nominal.first,
        to: nominal.last,
        force: upstream.pruned_in(nominal).is_some(),
    })
}

fn note_more(found: &mut [(Timestamp, Awaited)]) {
    if let Some((_, last)) = found.last_mut() {
        last.more = true;
    }
}
