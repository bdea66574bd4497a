//! Finding jobs by their words and tags.

use jiff::Timestamp;
use serde::Deserialize;
use tocsin_engine::{Definition, JobName, RunState};

use crate::batch::{Batch, row};
use crate::driver::{Select, params};
use crate::overview::{AWAITING_APPROVAL, push_late};
use crate::{Reader, Result, Writer};

/// Which jobs to find. Removed jobs are never found.
#[derive(Clone, Debug, Default)]
pub struct JobSearch {
    /// Each of these must be part of the name, the description or a tag, in either case.
    pub words: Vec<String>,
    /// Only those with this tag.
    pub tag: Option<String>,
    /// Only those in this state.
    pub only: Option<JobsThat>,
}

/// A state that jobs are chosen by. A job can be in several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobsThat {
    /// They have an open failure.
    AreFailing,
    /// Their work is not being done, as of this instant.
    AreLate(Timestamp),
    /// A step of theirs waits for approval.
    AwaitApproval,
    /// They have an unfinished run in this state.
    HaveRun(RunState),
    /// Someone, or a failure, has paused them.
    ArePaused,
    /// Their definition says so.
    AreDisabled,
}

/// A pattern for `LIKE ? ESCAPE '!'` that finds `part` anywhere.
pub(crate) fn containing(part: &str) -> String {
    let plain = part
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    format!("%{plain}%")
}

impl JobSearch {
    fn select(&self, db: &mut Reader<'_>, columns: &str) -> Result<Select<'_>> {
        let mut select = Select::new(&format!("SELECT {columns} FROM job_words WHERE TRUE"));
        for word in &self.words {
            let pattern = containing(&word.to_lowercase());
            select.push("AND words LIKE ? ESCAPE '!'", params![pattern]);
        }
        if let Some(tag) = &self.tag {
            select.push(
                "AND job IN (SELECT job FROM job_tags WHERE tag = ?)",
                params![crate::fold_tag(tag)],
            );
        }
        let Some(only) = self.only else {
            return Ok(select);
        };
        select.push("AND job IN (", params![]);
        match only {
            JobsThat::AreFailing => select.push(
                "SELECT name FROM job_states WHERE open_failures > 0",
                params![],
            ),
            JobsThat::AreLate(now) => push_late(&mut select, now, db.stranded()?),
            JobsThat::AwaitApproval => {
                select.push("SELECT job FROM runs WHERE", params![]);
                select.push(AWAITING_APPROVAL, params![]);
            }
            JobsThat::HaveRun(state) => select.push(
                "SELECT job FROM runs WHERE state = ? AND state <> 'succeeded'",
                params![state.as_str()],
            ),
            JobsThat::ArePaused => select.push(
                "SELECT name FROM job_states WHERE paused_by IS NOT NULL",
                params![],
            ),
            JobsThat::AreDisabled => {
                select.push("SELECT name FROM job_states WHERE disabled = 1", params![])
            }
        }
        select.push(")", params![]);
        Ok(select)
    }
}

impl Reader<'_> {
    /// How many jobs a search finds.
    pub fn count_jobs(&mut self, search: &JobSearch) -> Result<usize> {
        let select = search.select(self, "count(*)")?;
        let counts = self.select(&select, |row| row.number::<usize>(0))?;
        Ok(counts.into_iter().sum())
    }

    /// Up to `limit` of the names that a search finds, in order, after the first `skip`.
    pub fn search_jobs(
        &mut self,
        search: &JobSearch,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<JobName>> {
        let mut select = search.select(self, "job")?;
        select.push("ORDER BY job LIMIT ? OFFSET ?", params![limit, skip]);
        self.select(&select, |row| row.parse(0))
    }

    /// Hands `each` every name that a search finds, in order, and holds none of them.
    pub fn each_job(&mut self, search: &JobSearch, mut each: impl FnMut(JobName)) -> Result<()> {
        let mut select = search.select(self, "job")?;
        select.push("ORDER BY job", params![]);
        self.select(&select, |row| row.parse(0).map(&mut each))
            .map(drop)
    }
}

impl Writer<'_> {
    /// Lists jobs, under the words by which they are found.
    pub(crate) fn list_jobs(&mut self, jobs: &[(&JobName, &Definition)]) -> Result<()> {
        static LIST: Batch<2> = Batch::insert("job_words", "job TEXT, words TEXT")
            .with("ON CONFLICT (job) DO UPDATE SET words = excluded.words");
        let rows = jobs.iter().map(|&(name, it)| row![name, words(name, it)]);
        self.execute_batch(&LIST, rows).map(drop)
    }

    pub(crate) fn unlist_jobs<'n>(
        &mut self,
        names: impl Iterator<Item = &'n JobName>,
    ) -> Result<()> {
        static UNLIST: Batch<1> = Batch::delete("job_words", "job TEXT");
        self.for_jobs(&UNLIST, names)
    }
}

fn words(name: &JobName, definition: &Definition) -> String {
    #[derive(Deserialize)]
    struct Described {
        description: Option<String>,
    }
    let described = serde_json::from_str::<Described>(&definition.spec).ok();
    let description = described
        .and_then(|spec| spec.description)
        .unwrap_or_default();
    let words = format!("{name} {} {description}", definition.job.tags.join(" "));
    words.to_lowercase().replace('\0', " ")
}
