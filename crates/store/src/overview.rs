//! How the jobs stand as a whole. Each answer comes from an index, however long the history is.

use jiff::Timestamp;
use serde::Deserialize;
use tocsin_engine::{JobName, JobState, Pause, PauseCause, Run, RunState, Step};

use crate::driver::{Row, Select, params};
use crate::runs::run;
use crate::{Reader, Result, Writer};

/// Which jobs to find. Removed jobs are never found.
#[derive(Clone, Debug, Default)]
pub struct JobSearch {
    /// Each of these must be part of the name, the description or a tag, in either case.
    pub words: Vec<String>,
    /// Only those with this tag.
    pub tag: Option<String>,
    /// Only those that have failed since they last succeeded.
    pub failing: bool,
    /// Only those that are paused.
    pub paused: bool,
}

impl JobSearch {
    fn select(&self, columns: &str) -> Select<'_> {
        let mut select = Select::new(&format!("SELECT {columns} FROM job_words WHERE TRUE"));
        for word in &self.words {
            let plain = word
                .to_lowercase()
                .replace('!', "!!")
                .replace('%', "!%")
                .replace('_', "!_");
            select.push("AND words LIKE ? ESCAPE '!'", params![format!("%{plain}%")]);
        }
        if let Some(tag) = &self.tag {
            select.push(
                "AND job IN (SELECT job FROM job_tags WHERE tag = ?)",
                params![tag.as_str()],
            );
        }
        if self.failing {
            select.push(
                "AND job IN (SELECT name FROM job_states WHERE failed_at IS NOT NULL)",
                params![],
            );
        }
        if self.paused {
            select.push(
                "AND job IN (SELECT name FROM job_states WHERE paused_by IS NOT NULL)",
                params![],
            );
        }
        select
    }
}

/// A job that has failed since it last succeeded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FailingJob {
    /// Its name.
    pub name: JobName,
    /// When it last failed.
    pub at: Timestamp,
    /// Its state.
    pub state: JobState,
    /// The run that failed then, unless it has been pruned.
    pub run: Option<Run>,
}

/// The columns of `job_states` that repeat a part of its JSON, so that they can be indexed.
pub(crate) struct Standing {
    pub(crate) is_failing: bool,
    /// The run that failed in this step.
    pub(crate) failed_run: Option<i64>,
    pub(crate) paused_by: Option<&'static str>,
    pub(crate) next_run: Option<Timestamp>,
}

impl Standing {
    pub(crate) fn after(step: &Step) -> Self {
        let is_listed = !step.state.is_removed();
        let failed = step
            .runs
            .iter()
            .rfind(|run| run.state() == RunState::Failed);
        let cause = |pause: Pause| match pause.cause {
            PauseCause::Operator => "operator",
            PauseCause::Failure => "failure",
        };
        Self {
            is_failing: is_listed && step.state.failures() > 0,
            failed_run: failed.map(|run| run.id.number),
            paused_by: step.state.pause().filter(|_| is_listed).map(cause),
            next_run: step.next_run.filter(|_| is_listed),
        }
    }
}

fn name_and_time(row: Row<'_>) -> Result<(JobName, Timestamp)> {
    Ok((row.parse(0)?, row.time(1)?))
}

impl Reader<'_> {
    /// How many jobs a search finds.
    pub fn count_jobs(&mut self, search: &JobSearch) -> Result<usize> {
        let counts = self.select(&search.select("count(*)"), |row| row.number::<usize>(0))?;
        Ok(counts.into_iter().sum())
    }

    /// Up to `limit` of the names that a search finds, in order, after the first `skip`.
    pub fn search_jobs(
        &mut self,
        search: &JobSearch,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<JobName>> {
        let mut select = search.select("job");
        select.push("ORDER BY job LIMIT ? OFFSET ?", params![limit, skip]);
        self.select(&select, |row| row.parse(0))
    }

    /// Up to `limit` of the tags that some job has, in order.
    pub fn tags_in_use(&mut self, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT tag FROM (SELECT DISTINCT tag FROM job_tags) AS tags WHERE EXISTS ( \
            SELECT 1 FROM job_tags JOIN job_words USING (job) WHERE job_tags.tag = tags.tag) ORDER BY tag LIMIT ?1";
        self.all(sql, params![limit], |row| Ok(row.text(0)?.to_owned()))
    }

    /// Up to `limit` failing jobs, the latest failure first.
    pub fn failing_jobs(&mut self, limit: usize) -> Result<Vec<FailingJob>> {
        let sql = "SELECT name, failed_at, job_states.state, record FROM job_states \
            LEFT JOIN runs ON job = name AND number = failed_run \
            WHERE failed_at IS NOT NULL ORDER BY failed_at DESC LIMIT ?1";
        self.all(sql, params![limit], |row| {
            Ok(FailingJob {
                name: row.parse(0)?,
                at: row.time(1)?,
                state: row.json(2)?,
                run: row.optional(3, Row::json)?,
            })
        })
    }

    /// Up to `limit` jobs that a failure has paused, and since when.
    pub fn paused_by_failure(&mut self, limit: usize) -> Result<Vec<(JobName, Option<Pause>)>> {
        let sql = "SELECT name, state FROM job_states WHERE paused_by = 'failure' LIMIT ?1";
        self.all(sql, params![limit], |row| {
            Ok((row.parse(0)?, row.json::<JobState>(1)?.pause()))
        })
    }

    /// Up to `limit` jobs whose next run is due from `from` until before `to`, the soonest first.
    pub fn next_runs(
        &mut self,
        from: Timestamp,
        to: Timestamp,
        limit: usize,
    ) -> Result<Vec<(JobName, Timestamp)>> {
        let sql = "SELECT name, next_run FROM job_states WHERE next_run >= ?1 AND next_run < ?2 ORDER BY next_run LIMIT ?3";
        self.all(sql, params![from, to, limit], name_and_time)
    }

    /// Up to `limit` runs that are in an unfinished `state`, the oldest first.
    pub fn oldest_runs(&mut self, state: RunState, limit: usize) -> Result<Vec<Run>> {
        let sql = "SELECT record, plan FROM runs WHERE state = ?1 AND state <> 'succeeded' \
            ORDER BY scheduled_at, job, number LIMIT ?2";
        let found = self.all(sql, params![state.as_str(), limit], run)?;
        self.whole(found)
    }

    /// Up to `limit` runs with a step that waits for approval, the oldest first.
    pub fn runs_awaiting_approval(&mut self, limit: usize) -> Result<Vec<Run>> {
        // Heartbeat jobs wait too, and could be many: the pattern spares reading their runs.
        let sql = "SELECT record, plan FROM runs WHERE state IN ('waiting', 'running') AND state <> 'succeeded' \
            AND record LIKE '%\"state\":\"waiting\",\"needs\":%' ORDER BY scheduled_at, job, number LIMIT ?1";
        let mut runs = self.all(sql, params![limit], run)?;
        runs.retain(|run| {
            run.steps
                .iter()
                .any(|step| step.state == tocsin_engine::StepState::Waiting)
        });
        Ok(runs)
    }

    /// Up to `limit` queued runs scheduled from `from` until before `to`. Backfills are never on time, and are left out.
    pub fn queued_runs(
        &mut self,
        from: Timestamp,
        to: Timestamp,
        limit: usize,
    ) -> Result<Vec<Run>> {
        let sql = "SELECT record, plan FROM runs WHERE state = 'queued' AND lane < 3 \
            AND scheduled_at >= ?1 AND scheduled_at < ?2 ORDER BY scheduled_at LIMIT ?3";
        self.all(sql, params![from, to, limit], run)
    }
}

impl Writer<'_> {
    /// Lists a job, under the words by which it is found.
    pub(crate) fn list_job(&mut self, name: &JobName, spec: &str, tags: &[String]) -> Result<()> {
        #[derive(Deserialize)]
        struct Described {
            description: Option<String>,
        }
        let described = serde_json::from_str::<Described>(spec).ok();
        let description = described
            .and_then(|spec| spec.description)
            .unwrap_or_default();
        let words = format!("{name} {} {description}", tags.join(" ")).to_lowercase();
        let sql = "INSERT INTO job_words (job, words) VALUES (?1, ?2) ON CONFLICT (job) DO UPDATE SET words = excluded.words";
        self.execute(sql, params![name, words.replace('\0', " ")])
            .map(drop)
    }

    pub(crate) fn unlist_job(&mut self, name: &JobName) -> Result<()> {
        self.execute("DELETE FROM job_words WHERE job = ?1", params![name])
            .map(drop)
    }
}
