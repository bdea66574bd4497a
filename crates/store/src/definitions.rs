//! The earlier definitions of edited jobs, by revision, for as long as unfinished runs follow them.

use std::collections::BTreeSet;
use std::sync::Arc;

use tocsin_engine::{Job, JobName, Run};

use crate::batch::{Batch, row};
use crate::calendars::without_days;
use crate::claims::StoredRun;
use crate::driver::params;
use crate::{JobChanges, Result, Writer};

impl Writer<'_> {
    /// Stores the earlier definition that `run` follows, if any, and returns its revision.
    ///
    /// The copy in a run of format 2 has lost its revision, and gets one below 1.
    pub(crate) fn keep_definition(
        &mut self,
        job: &JobChanges,
        run: &Run,
        claimed: Option<&StoredRun>,
    ) -> Result<Option<i64>> {
        let Some(definition) = run.lane().and(run.notes.definition.as_ref()) else {
            return Ok(None);
        };
        let unchanged = claimed
            .filter(|it| (it.definition.as_ref()).is_some_and(|it| Arc::ptr_eq(it, definition)));
        let revision = match unchanged.map(|it| it.revision) {
            Some(Some(revision)) => return Ok(Some(revision)),
            Some(None) => 0,
            None => job.claim_version.revision,
        };
        // A server of format 2 has yet to report an attempt, and reads only the copy in the run.
        if self.runs_on_format_2(&job.name)? {
            return Ok(None);
        }
        self.put_earlier_definition(job, definition, revision)
            .map(Some)
    }

    /// Lets an edited job's grouped runs keep the definition that they started with. Says whether it had to.
    pub(crate) fn keep_definition_for_groups(&mut self, job: &JobChanges) -> Result<bool> {
        let Some(definition) = &job.changes.earlier_definition else {
            return Ok(false);
        };
        let revision = self.put_earlier_definition(job, definition, job.claim_version.revision)?;
        let sql = "UPDATE runs SET revision = ?2 WHERE job = ?1 AND lane < 0 AND state <> 'queued' AND revision IS NULL";
        self.execute(sql, params![&job.name, revision])
            .map(|_| true)
    }

    /// Returns its key, which is `revision` unless that is taken or the definition is stored already.
    fn put_earlier_definition(
        &mut self,
        job: &JobChanges,
        definition: &Job,
        revision: i64,
    ) -> Result<i64> {
        // A run that is under way has no use for the calendar.
        let text = serde_json::to_string(&without_days(definition))?;
        let sql = "SELECT revision, definition FROM definitions WHERE job = ?1 ORDER BY revision";
        let kept: Vec<(i64, bool)> = self.all(sql, params![&job.name], |row| {
            Ok((row.number(0)?, row.text(1)? == text))
        })?;
        if let Some(&(same, _)) = kept.iter().find(|(_, is_same)| *is_same) {
            return Ok(same);
        }
        let revision = match kept.iter().any(|&(taken, _)| taken == revision) {
            true => kept[0].0.min(1) - 1,
            false => revision,
        };
        let sql = "INSERT INTO definitions (job, revision, definition) VALUES (?1, ?2, ?3)";
        self.execute(sql, params![&job.name, revision, text])?;
        Ok(revision)
    }

    /// Deletes those of these jobs' earlier definitions that no run follows any more.
    pub(crate) fn release_definitions(&mut self, jobs: BTreeSet<&JobName>) -> Result<()> {
        static UNUSED: Batch<1> = Batch::delete("definitions", "job TEXT").only_if(|_| {
            "NOT EXISTS (SELECT 1 FROM runs WHERE runs.job = definitions.job \
             AND runs.plan IS NOT NULL AND runs.revision = definitions.revision)"
                .into()
        });
        self.execute_batch(&UNUSED, jobs.into_iter().map(|job| row![job]))
            .map(drop)
    }
}
