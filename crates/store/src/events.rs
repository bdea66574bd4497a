//! Which jobs wait for which events.

use tocsin_engine::{Event, Job, JobName};

use crate::driver::{Value, params};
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
    /// Replaces the events that the job called `name` waits for.
    pub(crate) fn subscribe(&mut self, name: &JobName, job: &Job) -> Result<()> {
        self.unsubscribe(name)?;
        for filter in job.events() {
            self.execute(
                "INSERT INTO job_events (kind, outcome, source, job) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
                params![
                    Value::json(&filter.kind)?,
                    Value::json(&filter.outcome)?,
                    Value::json(&job.source)?,
                    name
                ],
            )?;
        }
        Ok(())
    }

    pub(crate) fn unsubscribe(&mut self, name: &JobName) -> Result<()> {
        self.execute("DELETE FROM job_events WHERE job = ?1", params![name])
            .map(drop)
    }
}
