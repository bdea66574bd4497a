//! Finding jobs by their words and tags.

use jiff::Timestamp;
use serde::Deserialize;
use sha2::{Digest, Sha256};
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
    /// A run of theirs has failed that is scheduled from the first instant until before the second.
    FailedBetween(Timestamp, Timestamp),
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
            JobsThat::AreLate(now) => push_late(&mut select, now, db.stranded(now)?),
            JobsThat::AwaitApproval => {
                select.push("SELECT job FROM runs WHERE", params![]);
                select.push(AWAITING_APPROVAL, params![]);
            }
            JobsThat::HaveRun(state) => select.push(
                "SELECT job FROM runs WHERE state = ? AND state <> 'succeeded'",
                params![state.as_str()],
            ),
            JobsThat::FailedBetween(from, to) => select.push(
                "SELECT job FROM runs WHERE state = 'failed' AND state <> 'succeeded' \
                 AND scheduled_at >= ? AND scheduled_at < ?",
                params![from, to],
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
        let select = match search {
            JobSearch {
                words,
                tag: None,
                only: None,
            } if words.is_empty() => Select::new("SELECT jobs FROM job_count"),
            _ => search.select(self, "count(*)")?,
        };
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

    /// Up to `limit` of the names that a search finds after `name`, in order.
    pub fn jobs_after(
        &mut self,
        search: &JobSearch,
        name: &str,
        limit: usize,
    ) -> Result<Vec<JobName>> {
        let mut select = search.select(self, "job")?;
        select.push("AND job > ? ORDER BY job LIMIT ?", params![name, limit]);
        self.select(&select, |row| row.parse(0))
    }

    /// How many names a search finds up to `name`, and up to `limit` of them, the last first.
    pub fn jobs_up_to(
        &mut self,
        search: &JobSearch,
        name: &str,
        limit: usize,
    ) -> Result<(usize, Vec<JobName>)> {
        let mut select = search.select(self, "count(*)")?;
        select.push("AND job <= ?", params![name]);
        let count = self.select(&select, |row| row.number::<usize>(0))?;
        let mut select = search.select(self, "job")?;
        select.push(
            "AND job <= ? ORDER BY job DESC LIMIT ?",
            params![name, limit],
        );
        Ok((
            count.into_iter().sum(),
            self.select(&select, |row| row.parse(0))?,
        ))
    }

    /// Up to `limit` of the names that a search finds, in an order of which every beginning is a fair sample.
    pub fn sample_jobs(&mut self, search: &JobSearch, limit: usize) -> Result<Vec<JobName>> {
        let mut select = search.select(self, "job")?;
        // Each lot is sorted as it is read, so the sample does not depend on the order of adding.
        select.push("AND lot >= 0 ORDER BY lot, job LIMIT ?", params![limit]);
        let mut names = self.select(&select, |row| row.parse::<JobName>(0))?;
        names.sort_by_cached_key(|name| Sha256::digest(name.as_str()));
        Ok(names)
    }
}

/// Which of 1,024 groups a job is in. Like names have like schedules, so the first names are no fair sample.
///
/// With so few, adding jobs touches few pages of the index.
pub(crate) fn lot(name: &JobName) -> u32 {
    let digest = Sha256::digest(name.as_str());
    u32::from_be_bytes([0, 0, digest[30], digest[31]]) % 1024
}

impl Writer<'_> {
    /// Lists jobs, under the words by which they are found.
    pub(crate) fn list_jobs(&mut self, jobs: &[(&JobName, &Definition)]) -> Result<()> {
        static ADD: Batch<3> = Batch::insert("job_words", "job TEXT, words TEXT, lot BIGINT")
            .with("ON CONFLICT (job) DO NOTHING");
        static CHANGE: Batch<2> = Batch::update("job_words", 1, "job TEXT, words TEXT");
        let rows = jobs.iter().map(|&(name, it)| (name, words(name, it)));
        let new = rows
            .clone()
            .map(|(name, words)| row![name, words, lot(name)]);
        let added = self.execute_batch(&ADD, new)?;
        self.jobs_gained += added.cast_signed();
        if added < jobs.len() as u64 {
            self.execute_batch(&CHANGE, rows.map(|(name, words)| row![name, words]))?;
        }
        Ok(())
    }

    pub(crate) fn unlist_jobs<'n>(
        &mut self,
        names: impl Iterator<Item = &'n JobName>,
    ) -> Result<()> {
        static UNLIST: Batch<1> = Batch::delete("job_words", "job TEXT");
        let lost = self.execute_batch(&UNLIST, names.map(|name| row![name]))?;
        self.jobs_gained -= lost.cast_signed();
        Ok(())
    }

    /// Ends a transaction. Only one that has added or removed jobs touches the count's row.
    pub(crate) fn store_job_count(&mut self) -> Result<()> {
        if self.jobs_gained != 0 {
            let sql = "UPDATE job_count SET jobs = jobs + ?1";
            self.execute(sql, params![self.jobs_gained])?;
        }
        Ok(())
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
