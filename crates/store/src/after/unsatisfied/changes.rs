//! Following an upstream's steps, in their own transactions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tocsin_engine::{
    Changes, Fate, Job, JobName, OccurrenceChange, Run, SkipReason, Timetable, Window,
};

use super::spans::{Span, Spans, floor};
use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::{Result, Writer};

/// A job keeps this many runs apart, and as many spans. All time up to the older ones becomes one span.
const MOST_KEPT: usize = 10_000;

/// That is seen to once in so many records.
const FOLD_EVERY: i64 = 1024;

pub(super) static PUT_RUNS: Batch<7> = Batch::insert(
    "unsatisfied_runs",
    "job TEXT, nominal BIGINT, nanos BIGINT, due_at BIGINT, run BIGINT, fate TEXT, reason TEXT",
)
.with("ON CONFLICT (job, nominal) DO UPDATE SET run = excluded.run, fate = excluded.fate, reason = excluded.reason");

pub(super) static PUT_SPANS: Batch<5> = Batch::insert(
    "unsatisfied_spans",
    "job TEXT, first_at BIGINT, last_at BIGINT, fate TEXT, reason TEXT",
)
.with("ON CONFLICT DO NOTHING");

type Verdict = (Fate, Option<SkipReason>);

pub(super) fn run_row(
    job: &JobName,
    (nominal, due): (Timestamp, Timestamp),
    run: i64,
    (fate, reason): Verdict,
) -> [Value<'_>; 7] {
    let nanos = nominal.subsec_nanosecond().rem_euclid(1_000_000);
    row![
        job,
        nominal,
        nanos,
        due,
        run,
        fate.as_str(),
        reason.map(SkipReason::as_str)
    ]
}

pub(super) fn span_row(job: &JobName, due: Window, (fate, reason): Verdict) -> [Value<'_>; 5] {
    row![
        job,
        due.first,
        due.last,
        fate.as_str(),
        reason.map(SkipReason::as_str)
    ]
}

impl Writer<'_> {
    /// Notes what a step has made of a job's occurrences. It does nothing for a job without dependents.
    pub fn note_occurrences(&mut self, name: &JobName, job: &Job, step: &Changes) -> Result<()> {
        if step.occurrences.is_empty() {
            return Ok(());
        }
        let Some(timetable) = Timetable::of(job, &step.state) else {
            return Ok(());
        };
        self.apply_occurrences(name, &timetable, &step.occurrences)?;
        let is_round = |run: &Run| run.id.number % FOLD_EVERY == 0;
        if step.runs.iter().any(is_round) {
            self.fold_unsatisfied(name)?;
        }
        Ok(())
    }

    /// Forgets the occurrences of a job that has no dependents any more.
    pub fn forget_occurrences(&mut self, job: &JobName) -> Result<()> {
        self.execute("DELETE FROM unsatisfied_runs WHERE job = ?1", params![job])?;
        (self.execute("DELETE FROM unsatisfied_spans WHERE job = ?1", params![job])).map(drop)
    }

    /// Applies `changes` in order, in as many statements as one would take.
    pub(super) fn apply_occurrences(
        &mut self,
        job: &JobName,
        timetable: &Timetable,
        changes: &[OccurrenceChange],
    ) -> Result<()> {
        static DELETE_RUNS: Batch<2> =
            Batch::delete("unsatisfied_runs", "job TEXT, nominal BIGINT");
        static DELETE_SPANS: Batch<2> =
            Batch::delete("unsatisfied_spans", "job TEXT, last_at BIGINT");
        let stored = self.runs_with_rows(job, changes)?;
        let reaches = changes.iter().filter_map(|change| match *change {
            OccurrenceChange::Skipped { due, after, .. } => {
                Some(due.joined(after.map_or(due, Window::at)))
            }
            OccurrenceChange::Withdrawn(due) => Some(due),
            OccurrenceChange::Run { nominal, .. } if stored.contains(&floor(nominal)) => None,
            OccurrenceChange::Run { nominal, .. } => timetable.due_of(nominal).map(Window::at),
        });
        let before = match reaches.reduce(Window::joined) {
            Some(reach) => self.spans_in(job, reach)?,
            None => Spans::default(),
        };
        let (mut spans, mut runs) = (before.clone(), BTreeMap::new());
        for &change in changes {
            let (nominal, number, fate, is_first) = match change {
                OccurrenceChange::Skipped { due, after, reason } => {
                    spans.add_skip(timetable, due, after, reason);
                    for nominal in self.backfilled_in(job, due)? {
                        let due = timetable.due_of(nominal).unwrap_or(nominal);
                        spans.cut(timetable, Window::at(due));
                    }
                    continue;
                }
                OccurrenceChange::Withdrawn(due) => {
                    spans.cut(timetable, due);
                    continue;
                }
                OccurrenceChange::Run {
                    nominal,
                    number,
                    fate,
                    is_first,
                } => (nominal, number, fate, is_first),
            };
            let (key, due) = (floor(nominal), timetable.due_of(nominal));
            let has_row = runs
                .get(&key)
                .map_or(stored.contains(&key), Option::is_some);
            let was_in_span = |spans: &mut Spans| {
                let due = due.filter(|&due| spans.has(due) && (is_first || timetable.has(nominal)));
                due.map(|due| spans.cut(timetable, Window::at(due)))
                    .is_some()
            };
            if has_row || was_in_span(&mut spans) || is_first {
                let times = (nominal, due.unwrap_or(nominal));
                runs.insert(key, fate.map(|fate| run_row(job, times, number, fate)));
            }
        }
        let satisfied = runs
            .iter()
            .filter(|(at, row)| row.is_none() && stored.contains(at));
        self.execute_batch(&DELETE_RUNS, satisfied.map(|(&at, _)| row![job, at]))?;
        self.execute_batch(&PUT_RUNS, runs.into_values().flatten())?;
        self.execute_batch(
            &DELETE_SPANS,
            before.not_in(&spans).map(|it| row![job, it.due.last]),
        )?;
        let new = spans
            .not_in(&before)
            .map(|it| span_row(job, it.due, (it.fate, it.reason)));
        self.execute_batch(&PUT_SPANS, new).map(drop)
    }

    /// A clock that is set back can bring a skip for what a backfill has done meanwhile, or is doing.
    fn backfilled_in(&mut self, job: &JobName, window: Window) -> Result<Vec<Timestamp>> {
        let sql = "SELECT record FROM runs WHERE job = ?1 AND scheduled_at >= ?2 AND scheduled_at <= ?3 \
            AND triggered_by = 'backfill' AND state = 'succeeded'";
        let wanted = params![job, window.first, window.last];
        let runs = self.all(sql, wanted, |row| Ok(row.json::<Run>(0).ok()))?;
        let runs = runs
            .into_iter()
            .flatten()
            .filter(Run::speaks_for_occurrence);
        let sql = "SELECT nominal FROM unsatisfied_runs WHERE job = ?1 AND nominal >= ?2 AND nominal <= ?3";
        let wanted = params![job, window.first, window.last];
        let mut found = self.all(sql, wanted, |row| row.time(0))?;
        found.extend(runs.map(|run| run.scheduled_at));
        Ok(found)
    }

    /// Which of the occurrences that have had runs before are unsatisfied.
    fn runs_with_rows(
        &mut self,
        job: &JobName,
        changes: &[OccurrenceChange],
    ) -> Result<BTreeSet<Timestamp>> {
        static ROWS: Batch<2> = Batch::query("job TEXT, nominal BIGINT", |[job, nominal]| {
            format!(
                "SELECT nominal FROM unsatisfied_runs WHERE job = {job} AND nominal = {nominal}"
            )
        });
        let asked = changes.iter().filter_map(|change| match *change {
            OccurrenceChange::Run {
                nominal,
                is_first: false,
                ..
            } => Some(row![job, nominal]),
            _ => None,
        });
        let mut found = BTreeSet::new();
        self.query_batch(&ROWS, asked, |row| {
            row.time(0).map(|at| _ = found.insert(at))
        })?;
        Ok(found)
    }

    /// The spans that have some of `reach`, and perhaps the next.
    fn spans_in(&mut self, job: &JobName, reach: Window) -> Result<Spans> {
        let mut spans = Vec::from_iter(self.span_from(job, reach.last)?);
        if reach.first < reach.last {
            let sql = format!(
                "SELECT {} FROM unsatisfied_spans WHERE job = ?1 AND last_at >= ?2 AND last_at < ?3",
                Span::COLUMNS
            );
            spans.extend(self.all(&sql, params![job, reach.first, reach.last], Span::read)?);
        }
        Ok(spans.into_iter().collect())
    }

    fn fold_unsatisfied(&mut self, job: &JobName) -> Result<()> {
        const TABLES: [(&str, &str, &str); 2] = [
            ("unsatisfied_runs", "due_at", "due_at"),
            ("unsatisfied_spans", "first_at", "last_at"),
        ];
        let mut last = None;
        for (table, _, end) in TABLES {
            let sql = format!(
                "SELECT {end} FROM {table} WHERE job = ?1 AND {end} IS NOT NULL ORDER BY {end} DESC LIMIT 1 OFFSET ?2"
            );
            last = last.max(self.first(&sql, params![job, MOST_KEPT], |row| row.time(0))?);
        }
        let Some(last) = last else {
            return Ok(());
        };
        let mut first = last;
        for (table, start, end) in TABLES {
            // The time before the job existed stays what it is.
            let sql = format!(
                "DELETE FROM {table} WHERE job = ?1 AND {end} <= ?2 AND fate <> 'not_run' RETURNING {start}"
            );
            let starts = self.all(&sql, params![job, last], |row| row.time(0))?;
            first = starts.into_iter().fold(first, Timestamp::min);
        }
        let row = span_row(job, Window::new(first, last), (Fate::Unknown, None));
        self.execute_batch(&PUT_SPANS, [row]).map(drop)
    }
}
