//! Open failures: those that have been neither mended nor acknowledged.
//!
//! A run's `failure_order` counts its job's failures, and is negative while its own is open.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tocsin_engine::{
    JobName, Notice, ON_TIME, OsText, Run, RunId, RunState, SkipReason, Trigger, later,
};

use crate::batch::{Batch, row};
use crate::driver::{Row, Value, params};
use crate::files::hash;
use crate::{JobChanges, Reader, Result, Writer};

/// A job keeps the runs of this many open failures. Older ones are only counted.
pub const OPEN_FAILURES_KEPT: usize = 1000;

/// The subjects of the rows that count older failures: those that a later success mends, and the others.
const EARLIER: &str = "earlier";
const EARLIER_OWN: &str = "earlier, own work";

/// A failure that needs attention.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenFailure {
    /// The run that failed, unless there was none or it is among the oldest.
    pub run: Option<RunId>,
    /// The file that it was for.
    pub file: Option<OsText>,
    /// Why, where there was no run.
    pub error: Option<String>,
    /// When it failed.
    pub at: Timestamp,
    /// More than one where older failures have been folded.
    pub count: u64,
}

/// How a job came to have no open failure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// How many it had.
    pub failures: u64,
    /// Who closed the last, unless that was mended.
    pub acknowledged_by: Option<String>,
}

/// A failure that is about to be opened.
pub(crate) struct NewFailure<'a> {
    /// A job has one open failure for each.
    pub(crate) subject: String,
    pub(crate) run: Option<i64>,
    pub(crate) file: Option<&'a OsText>,
    pub(crate) error: Option<&'a str>,
    /// Set if the success of a later run mends it.
    pub(crate) nominal: Option<Timestamp>,
    /// When it happened, unless its run says.
    pub(crate) at: Timestamp,
}

impl<'a> NewFailure<'a> {
    /// That of a run which no file's record follows.
    pub(crate) fn of_run(run: &'a Run) -> Self {
        let number = run.id.number;
        Self {
            subject: (run.file.as_ref()).map_or_else(
                || params_subject(run).unwrap_or_else(|| format!("run {number}")),
                |file| path_subject(file.as_path()),
            ),
            run: Some(number),
            file: run.file.as_ref(),
            error: None,
            nominal: (!run.is_own_work()).then_some(run.scheduled_at),
            at: run.scheduled_at,
        }
    }
}

/// For a run whose work only its custom parameters, and any occurrence, set apart.
fn params_subject(run: &Run) -> Option<String> {
    let params = run.custom_params().filter(|_| run.payload.is_none())?;
    let occurrence = (run.trigger == Trigger::Backfill).then_some(run.scheduled_at);
    let mut work = serde_json::json!([occurrence, params]);
    work.sort_all_objects();
    Some(format!("params {:x}", Sha256::digest(work.to_string())))
}

/// For the failure of a file whose record has gone on to another version.
pub(crate) fn path_subject(path: &Path) -> String {
    format!("path {}", hash(path))
}

impl Reader<'_> {
    /// Up to `limit` of a job's open failures, the latest first.
    pub fn open_failures(&mut self, job: &JobName, limit: usize) -> Result<Vec<OpenFailure>> {
        let sql = "SELECT run, file, error, failed_at, count FROM failures \
            WHERE job = ?1 AND ordinal IS NOT NULL ORDER BY ordinal DESC LIMIT ?2";
        self.all(sql, params![job, limit], |row| {
            let id = |number| RunId {
                job: job.clone(),
                number,
            };
            Ok(OpenFailure {
                run: row.optional(0, Row::number)?.map(id),
                file: row.optional(1, Row::json).unwrap_or_default(),
                error: row
                    .optional(2, |row, column| row.text(column))?
                    .map(Into::into),
                at: row.time(3)?,
                count: row.number(4)?,
            })
        })
    }

    /// How many open failures a job has.
    pub fn count_open_failures(&mut self, job: &JobName) -> Result<u64> {
        let sql = "SELECT open_failures FROM job_states WHERE name = ?1";
        Ok(self
            .first(sql, params![job], |row| row.number(0))?
            .unwrap_or_default())
    }

    /// Whether a run's failure is open.
    pub fn is_open_failure(&mut self, id: &RunId) -> Result<bool> {
        let sql = "SELECT count FROM failures WHERE job = ?1 AND run = ?2";
        Ok(self
            .first(sql, params![&id.job, id.number], |_| Ok(()))?
            .is_some())
    }
}

impl Writer<'_> {
    /// Closes a run's failure, if that is open.
    pub fn close_failure(&mut self, id: &RunId) -> Result<()> {
        self.close_failures("run = ?2", params![&id.job, id.number])
            .map(drop)
    }

    /// Closes all a job's failures, and returns the numbers of their runs.
    pub fn close_all_failures(&mut self, job: &JobName) -> Result<Vec<i64>> {
        self.close_failures("TRUE", params![job])
    }

    /// Closes a job's failures but for those that are being retried, and returns the numbers of their runs.
    pub fn close_idle_failures(&mut self, job: &JobName) -> Result<Vec<i64>> {
        let is_idle = "NOT EXISTS (SELECT 1 FROM runs WHERE runs.job = failures.job AND number = failures.run \
            AND finish_order IS NULL)";
        self.close_failures(is_idle, params![job])
    }

    /// Notes who has just closed failures, if those were a job's last.
    pub fn note_acknowledgement(&mut self, job: &JobName, by: &str) -> Result<()> {
        let sql =
            "UPDATE job_states SET acknowledged_by = ?2 WHERE name = ?1 AND open_failures = 0";
        self.execute(sql, params![job, by]).map(drop)
    }

    /// If a job has had failures and none is open, says so, once.
    pub fn take_recovery(&mut self, job: &JobName) -> Result<Option<Recovery>> {
        let sql = "SELECT opened_failures - recovered_failures, acknowledged_by FROM job_states \
            WHERE name = ?1 AND open_failures = 0 AND opened_failures > recovered_failures";
        let recovery = self.first(sql, params![job], |row| {
            Ok(Recovery {
                failures: row.number(0)?,
                acknowledged_by: row
                    .optional(1, |row, column| row.text(column))?
                    .map(Into::into),
            })
        })?;
        if recovery.is_some() {
            let sql = "UPDATE job_states SET recovered_failures = opened_failures WHERE name = ?1";
            self.execute(sql, params![job])?;
        }
        Ok(recovery)
    }

    /// Opens and mends failures as the runs of a step have ended. Those in `recorded` are left to their files' records.
    pub(crate) fn follow_endings(
        &mut self,
        job: &JobChanges,
        recorded: &HashSet<RunId>,
    ) -> Result<()> {
        let mut may_have_any = job.claim_version.is_recovering();
        for notice in &job.changes.notices {
            let (id, state) = match notice {
                Notice::RunEnded { id, state } => (id, state),
                Notice::FailedWhileWaiting { run } => (run, &RunState::Failed),
                Notice::Skipped { id, skip, .. } if skip.reason == SkipReason::Upstream => {
                    (id, &RunState::Failed)
                }
                Notice::Skipped { id, skip, .. } if skip.reason == SkipReason::Condition => {
                    (id, &RunState::Skipped)
                }
                _ => continue,
            };
            if *state != RunState::Failed && !may_have_any {
                continue;
            }
            let runs = &job.changes.runs;
            let Ok(index) = runs.binary_search_by_key(&id.number, |run| run.id.number) else {
                continue;
            };
            let run = &runs[index];
            match state {
                RunState::Failed if !recorded.contains(id) && run.acknowledged.is_none() => {
                    self.open_failure(&job.name, &NewFailure::of_run(run))?;
                    may_have_any = true;
                }
                RunState::Succeeded => self.mend(run, job.changes.at)?,
                RunState::Skipped => self.mend_own(run)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Closes the failures of the same work as `run`, which had nothing to do. That makes up for no other.
    fn mend_own(&mut self, run: &Run) -> Result<()> {
        let nominal = run.mends_earlier_failures().then_some(run.scheduled_at);
        let subject = params_subject(run);
        self.close_failures(
            "(run = ?2 OR (run < ?2 AND nominal = ?3) OR subject = ?4)",
            params![&run.job, run.id.number, nominal, subject.as_deref()],
        )
        .map(drop)
    }

    /// Closes the failures that a success makes up for.
    fn mend(&mut self, success: &Run, now: Timestamp) -> Result<()> {
        if !success.mends_earlier_failures() {
            if let Some(subject) = params_subject(success) {
                self.close_failures("subject = ?2", params![&success.job, subject.as_str()])?;
            }
            return self.close_failure(&success.id);
        }
        let (job, number, nominal) = (&success.job, success.id.number, success.scheduled_at);
        // A failure from a clock that was ahead would otherwise outlast every success.
        let doubtful = later(now.max(nominal), ON_TIME);
        self.close_failures(
            "run IS NOT NULL AND (run = ?2 OR nominal < ?3 OR (run < ?2 AND (nominal = ?3 OR nominal > ?4)))",
            params![job, number, nominal, doubtful],
        )?;
        self.close_failures(
            "subject = ?2 AND (nominal < ?3 OR nominal > ?4)",
            params![job, EARLIER, nominal, doubtful],
        )
        .map(drop)
    }

    /// Opens a failure, in place of any with the same subject or run.
    pub(crate) fn open_failure(&mut self, job: &JobName, failure: &NewFailure<'_>) -> Result<()> {
        let sql = "UPDATE job_states SET open_failures = open_failures + 1, opened_failures = opened_failures + 1, \
            acknowledged_by = NULL WHERE name = ?1 RETURNING open_failures, opened_failures";
        let counts = self.first(sql, params![job], |row| {
            Ok((row.number::<usize>(0)?, row.number::<i64>(1)?))
        })?;
        let Some((open, ordinal)) = counts else {
            return Ok(());
        };
        let subject = failure.subject.as_str();
        if open > 1 {
            self.close_failures("subject = ?2", params![job, subject])?;
            self.close_failures("run = ?2", params![job, failure.run])?;
        }
        let sql = "UPDATE runs SET failure_order = ?3 WHERE job = ?1 AND number = ?2 RETURNING changed_at";
        let at = self.first(sql, params![job, failure.run, -ordinal], |row| row.time(0))?;
        self.execute(
            "INSERT INTO failures (job, subject, ordinal, run, file, error, nominal, failed_at, count) \
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 1)",
            params![job, subject, ordinal, failure.run, failure.file.map(Value::json).transpose()?, failure.error, failure.nominal, at.unwrap_or(failure.at)],
        )?;
        if open > OPEN_FAILURES_KEPT {
            self.fold_oldest(job)?;
        }
        Ok(())
    }

    /// Lets go of the oldest run beyond the bound. A file's failure stays, as its record does.
    fn fold_oldest(&mut self, job: &JobName) -> Result<()> {
        let sql = "SELECT run, file, nominal, failed_at FROM failures WHERE job = ?1 AND run IS NOT NULL \
            ORDER BY run DESC LIMIT 1 OFFSET ?2";
        let oldest = self.first(sql, params![job, OPEN_FAILURES_KEPT], |row| {
            let has_file = row.optional(1, |_, _| Ok(()))?.is_some();
            Ok((
                row.number::<i64>(0)?,
                has_file,
                row.optional(2, Row::time)?,
                row.time(3)?,
            ))
        })?;
        let Some((run, has_file, nominal, at)) = oldest else {
            return Ok(());
        };
        self.execute_batch(&LET_GO, [row![job, run]])?;
        self.prune_soon([job])?;
        if has_file {
            let sql = "UPDATE failures SET run = NULL WHERE job = ?1 AND run = ?2";
            return self.execute(sql, params![job, run]).map(drop);
        }
        self.execute(
            "DELETE FROM failures WHERE job = ?1 AND run = ?2",
            params![job, run],
        )?;
        let subject = if nominal.is_some() {
            EARLIER
        } else {
            EARLIER_OWN
        };
        self.execute(
            "INSERT INTO failures (job, subject, ordinal, nominal, failed_at, count) VALUES (?1, ?2, 0, ?3, ?4, 1) \
             ON CONFLICT (job, subject) DO UPDATE SET count = failures.count + 1, failed_at = excluded.failed_at, \
             nominal = CASE WHEN failures.nominal > excluded.nominal THEN failures.nominal ELSE excluded.nominal END",
            params![job, subject, nominal, at],
        )
        .map(drop)
    }

    /// Closes those of these subjects that have failures. It costs one statement if none has.
    pub(crate) fn close_subjects(&mut self, subjects: &[(&JobName, String)]) -> Result<()> {
        static OPEN: Batch<2> = Batch::query("job TEXT, subject TEXT", |[job, subject]| {
            format!("SELECT job, subject FROM failures WHERE job = {job} AND subject = {subject}")
        });
        let mut open: Vec<(JobName, String)> = Vec::new();
        let asked = subjects
            .iter()
            .map(|(job, subject)| row![*job, subject.as_str()]);
        self.query_batch(&OPEN, asked, |row| {
            open.push((row.parse(0)?, row.text(1)?.to_owned()));
            Ok(())
        })?;
        for (job, subject) in &open {
            self.close_failures("subject = ?2", params![job, subject.as_str()])?;
        }
        Ok(())
    }

    /// Closes the failures of the job `?1` that meet `condition`, and returns the numbers of their runs.
    fn close_failures(&mut self, condition: &str, params: &[Value<'_>]) -> Result<Vec<i64>> {
        let sql =
            format!("DELETE FROM failures WHERE job = ?1 AND {condition} RETURNING run, count");
        let closed = self.all(&sql, params, |row| {
            Ok((row.optional(0, Row::number::<i64>)?, row.number::<i64>(1)?))
        })?;
        let (job, count) = (
            &params[0],
            closed.iter().map(|(_, count)| count).sum::<i64>(),
        );
        let runs: Vec<i64> = closed.iter().filter_map(|&(run, _)| run).collect();
        if count > 0 {
            self.execute_batch(&LET_GO, runs.iter().map(|&run| [job.clone(), run.into()]))?;
            let sql = "UPDATE job_states SET open_failures = open_failures - ?2 WHERE name = ?1";
            self.execute(sql, &[job.clone(), count.into()])?;
            // Their runs were kept for as long as they were open.
            let sql = "UPDATE prunings SET due_at = 0 WHERE job = ?1 AND due_at > 0";
            self.execute(sql, &params[..1])?;
        }
        Ok(runs)
    }

    /// Opens the failures that format 2 counted since each job's last success. Those of files have records.
    ///
    /// A server of that format goes on storing them while it drains.
    pub fn find_failures(&mut self) -> Result<()> {
        let sql = "UPDATE job_states SET failed_at = NULL WHERE failed_at IS NOT NULL RETURNING name, failures, last_success";
        let jobs = self.all(sql, params![], |row| {
            Ok((
                row.parse::<JobName>(0)?,
                row.number::<usize>(1)?,
                row.optional(2, Row::time)?,
            ))
        })?;
        for (job, count, last_success) in jobs {
            let sql = "SELECT record FROM runs WHERE job = ?1 AND state = 'failed' AND changed_at >= ?2 \
                ORDER BY number DESC LIMIT ?3";
            let since = last_success.unwrap_or(Timestamp::UNIX_EPOCH);
            let runs = self.all(sql, params![&job, since, count], |row| {
                Ok(row.json::<Run>(0).ok())
            })?;
            for run in runs
                .iter()
                .rev()
                .flatten()
                .filter(|run| run.file.is_none() && run.acknowledged.is_none())
            {
                self.open_failure(&job, &NewFailure::of_run(run))?;
            }
        }
        Ok(())
    }
}

/// Pruning sees only positive orders, so the runs that it must keep cost it nothing.
static LET_GO: Batch<2> =
    Batch::update("runs", 2, "job TEXT, number BIGINT").with("failure_order = abs(failure_order)");
