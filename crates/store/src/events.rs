//! Which jobs wait for which events.

use tocsin_engine::{Event, JobName};

use crate::batch::{Batch, row};
use crate::driver::{Value, params};
use crate::jobs::Jobs;
use crate::{Reader, Result, Writer};

impl Reader<'_> {
    /// The jobs whose type, outcome and source match `event`, by name. No other job is read.
    pub fn jobs_awaiting(&mut self, event: &Event) -> Result<Vec<JobName>> {
        self.all(
            "SELECT DISTINCT job FROM job_events \
             WHERE kind = ?1 AND outcome IN (?2, 'null') AND source IN (?3, 'null') ORDER BY job",
            params![
                Value::json(&event.kind)?,
                Value::json(&event.outcome)?,
                Value::json(&event.source)?
            ],
            |row| row.parse(0),
        )
    }
}

impl Writer<'_> {
    /// Replaces the events that these jobs wait for.
    pub(crate) fn subscribe(&mut self, jobs: &Jobs<'_>, edited: &Jobs<'_>) -> Result<()> {
        static ADD: Batch<4> = Batch::insert(
            "job_events",
            "kind TEXT, outcome TEXT, source TEXT, job TEXT",
        )
        .with("ON CONFLICT DO NOTHING");
        self.unsubscribe(edited.iter().map(|it| it.0))?;
        let mut rows = Vec::new();
        for &(name, job) in jobs {
            for filter in job.events() {
                let (kind, outcome) = (Value::json(&filter.kind)?, Value::json(&filter.outcome)?);
                rows.push(row![kind, outcome, Value::json(&job.source)?, name]);
            }
        }
        self.execute_batch(&ADD, rows).map(drop)
    }

    pub(crate) fn unsubscribe<'n>(
        &mut self,
        names: impl Iterator<Item = &'n JobName>,
    ) -> Result<()> {
        static DELETE: Batch<1> = Batch::delete("job_events", "job TEXT");
        self.for_jobs(&DELETE, names)
    }
}
