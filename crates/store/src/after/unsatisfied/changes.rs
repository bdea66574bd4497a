//! Following an upstream's steps, in their own transactions.

use jiff::Timestamp;
use tocsin_engine::{
    Changes, Fate, Job, JobName, OccurrenceChange, SkipReason, Timetable, Window, earlier, later,
};

use super::{INSTANT, MILLISECOND, Span};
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

/// The start of the millisecond that `at` is in.
fn floor(at: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(at.as_millisecond()).unwrap_or(at)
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
        for &change in &step.occurrences {
            self.note_occurrence(name, &timetable, change)?;
        }
        let is_round = |run: &tocsin_engine::Run| run.id.number % FOLD_EVERY == 0;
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

    pub(super) fn note_occurrence(
        &mut self,
        job: &JobName,
        timetable: &Timetable,
        change: OccurrenceChange,
    ) -> Result<()> {
        match change {
            OccurrenceChange::Skipped { due, after, reason } => {
                // They may have been skipped before, while the clock was ahead.
                self.cut_spans(job, timetable, due)?;
                let sql = "UPDATE unsatisfied_spans SET last_at = ?3 WHERE job = ?1 AND last_at = ?2 AND reason = ?4";
                let joined = params![job, after, due.last, reason.as_str()];
                if !reason.satisfies() && (after >= due.first || self.execute(sql, joined)? == 0) {
                    let row = span_row(job, due, (Fate::Skipped, Some(reason)));
                    self.execute_batch(&PUT_SPANS, [row])?;
                }
            }
            OccurrenceChange::Run {
                nominal,
                number,
                fate,
                is_first,
            } => {
                if !is_first && self.follow_run(job, nominal, number, fate)? {
                    return Ok(());
                }
                let due = timetable.due_of(nominal);
                let Some(due) = due.filter(|_| is_first || timetable.has(nominal)) else {
                    return Ok(());
                };
                let was_in_span = self.cut_spans(job, timetable, Window::at(due))?;
                let fate = fate.filter(|_| is_first || was_in_span);
                let row = fate.map(|fate| run_row(job, (nominal, due), number, fate));
                self.execute_batch(&PUT_RUNS, row)?;
            }
        }
        Ok(())
    }

    /// Returns whether the occurrence had a row of its own.
    fn follow_run(
        &mut self,
        job: &JobName,
        nominal: Timestamp,
        run: i64,
        fate: Option<Verdict>,
    ) -> Result<bool> {
        let changed = match fate {
            None => self.execute(
                "DELETE FROM unsatisfied_runs WHERE job = ?1 AND nominal = ?2",
                params![job, nominal],
            ),
            Some((fate, reason)) => self.execute(
                "UPDATE unsatisfied_runs SET run = ?3, fate = ?4, reason = ?5 WHERE job = ?1 AND nominal = ?2",
                params![job, nominal, run, fate.as_str(), reason.map(SkipReason::as_str)],
            ),
        };
        Ok(changed? > 0)
    }

    /// Takes `due` out of the spans, and says whether any had some of it.
    fn cut_spans(&mut self, job: &JobName, timetable: &Timetable, due: Window) -> Result<bool> {
        let before = earlier(floor(due.first), INSTANT);
        let after = later(floor(due.last), MILLISECOND);
        let mut has_cut = false;
        while let Some(Span { due, fate, reason }) = self.span_from(job, later(before, INSTANT))?
            && due.first < after
        {
            let sql = "DELETE FROM unsatisfied_spans WHERE job = ?1 AND last_at = ?2";
            self.execute(sql, params![job, due.last])?;
            // A long backfill must not leave an empty span between each two of its runs.
            let rests = [Window::new(due.first, before), Window::new(after, due.last)];
            let rests = rests
                .into_iter()
                .filter(|&it| timetable.first(it).is_some());
            self.execute_batch(
                &PUT_SPANS,
                rests.map(|it| span_row(job, it, (fate, reason))),
            )?;
            has_cut = true;
        }
        Ok(has_cut)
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
