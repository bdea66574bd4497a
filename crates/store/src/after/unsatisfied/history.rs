//! A job's first dependent: finding its unsatisfied occurrences in the history that it has.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tocsin_engine::{Fate, JobName, OccurrenceChange, Progress, Run, Timetable, Trigger, Window};

use super::changes::{PUT_RUNS, PUT_SPANS, run_row, span_row};
use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::{Result, StoredJob, Writer};

impl Writer<'_> {
    /// Begins to keep the unsatisfied occurrences of those of these jobs that are free, and have yet to
    /// have them kept. The transaction must have stored their steps. Returns whether there were any.
    pub fn begin_to_await(&mut self, names: &BTreeSet<JobName>, now: Timestamp) -> Result<bool> {
        static LOCK: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!("SELECT name FROM job_states WHERE name = {name}")
        })
        .with("FOR UPDATE SKIP LOCKED");
        static MARK: Batch<3> =
            Batch::update("job_states", 1, "name TEXT, state TEXT, wake_at BIGINT")
                .with("version = job_states.version + 1");
        let mut free = Vec::<JobName>::new();
        self.query_batch(&LOCK, names.iter().map(|it| row![it]), |row| {
            row.parse(0).map(|name| free.push(name))
        })?;
        let mut jobs = self.readable_jobs(&free)?;
        jobs.retain(|it| !it.state.is_awaited() && it.state.renamed_to().is_none());
        for stored in &mut jobs {
            self.find_unsatisfied(stored)?;
            stored.state.begin_to_be_awaited();
        }
        let rows = (jobs.iter()).map(|it| Ok(row![&it.name, Value::json(&it.state)?, now]));
        Ok(self.execute_batch(&MARK, rows.collect::<Result<Vec<_>>>()?)? > 0)
    }

    /// What was pruned before anything waited for it counts as satisfied.
    fn find_unsatisfied(&mut self, stored: &StoredJob) -> Result<()> {
        let (name, state) = (&stored.name, &stored.state);
        self.forget_occurrences(name)?;
        let before = Window::new(Timestamp::UNIX_EPOCH, state.created_at());
        let mut spans = vec![span_row(name, before, (Fate::NotRun, None))];
        let Some(timetable) = Timetable::of(&stored.definition.job, state) else {
            return self.execute_batch(&PUT_SPANS, spans).map(drop);
        };
        let sql = "SELECT record FROM runs WHERE job = ?1 AND (triggered_by = 'backfill' \
            OR (triggered_by = 'schedule' AND state <> 'succeeded')) ORDER BY number";
        let records = self.all(sql, params![name], |row| Ok(row.json::<Run>(0).ok()))?;
        let records = records
            .into_iter()
            .flatten()
            .filter(Run::speaks_for_occurrence);
        let (scheduled, backfilled): (Vec<_>, Vec<_>) =
            records.partition(|run| run.trigger == Trigger::Schedule);

        let mut runs = BTreeMap::new();
        for run in &scheduled {
            let (nominal, due) = (run.scheduled_at, |at| timetable.due_of(at).unwrap_or(at));
            let (first, last) = (due(nominal), due(run.last_scheduled_at()));
            match (Fate::of(run), run.progress) {
                (None, _) => {}
                (Some(fate), Progress::Skipped(skip)) if skip.count > 1 => {
                    spans.push(span_row(
                        name,
                        Window::at(first).joined(Window::at(last)),
                        fate,
                    ));
                }
                (Some(fate), _) => {
                    let row = run_row(name, (nominal, first), run.id.number, fate);
                    runs.insert(nominal.as_millisecond(), row);
                }
            }
        }
        self.execute_batch(&PUT_SPANS, spans)?;
        self.execute_batch(&PUT_RUNS, runs.into_values())?;
        // A job may run at the very instant at which it is added.
        let at_once = "SELECT record FROM runs WHERE job = ?1 AND number = 1";
        let first = self.first(at_once, params![name], |row| Ok(row.json::<Run>(0).ok()))?;
        let first = first.flatten().filter(|it| it.trigger == Trigger::Schedule);
        let first = first.filter(|it| it.scheduled_at <= state.created_at());
        let first = first.iter().map(|run| OccurrenceChange::of(run, true));
        let reruns = backfilled
            .iter()
            .map(|run| OccurrenceChange::of(run, false));
        self.apply_occurrences(name, &timetable, &Vec::from_iter(first.chain(reruns)))
    }
}
