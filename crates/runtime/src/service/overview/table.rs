//! The table of jobs, a page at a time.

use crate::verdict::job_verdict;
use jiff::Timestamp;
use tocsin_api::JobVerdict;
use tocsin_engine::JobName;
use tocsin_store::{JobSearch, Reader, RunMark, StoredJob, fold_tag};

use crate::service::{Result, jobs};

const JOBS_PER_PAGE: usize = 50;
const MARKS: usize = 12;
const MAX_TAGS: usize = 30;

/// One job.
pub struct Row {
    /// Its name.
    pub name: JobName,
    /// Empty if it has none.
    pub description: String,
    /// Its tags.
    pub tags: Vec<String>,
    /// When it runs, in English.
    pub sentence: String,
    /// Oldest first.
    pub marks: Vec<RunMark>,
    /// When it is next due.
    pub next_run: Option<Timestamp>,
    /// Whether it is paused.
    pub paused: bool,
    /// Whether its definition lets it run.
    pub enabled: bool,
    /// Whether it is failing or late.
    pub verdict: JobVerdict,
}

impl Row {
    fn new(stored: StoredJob, mut marks: Vec<RunMark>, verdict: JobVerdict) -> Result<Self> {
        let job = &stored.definition.job;
        let spec = jobs::spec(&stored, jobs::Secrets::Hidden)?;
        let description = spec.get("description").and_then(|text| text.as_str());
        marks.reverse();
        Ok(Self {
            description: description.unwrap_or_default().to_owned(),
            tags: job.tags.clone(),
            sentence: jobs::stored_sentence(&stored),
            marks,
            next_run: stored.state.expected_run(job),
            paused: stored.state.pause().is_some(),
            enabled: job.enabled,
            verdict,
            name: stored.name,
        })
    }
}

/// One page of the jobs that a search finds.
pub struct Table {
    /// How many jobs the search finds.
    pub found: usize,
    /// The page's, from 1.
    pub number: usize,
    /// How many there are.
    pub pages: usize,
    /// The jobs on the page.
    pub rows: Vec<Row>,
    /// The first tags and the one that is searched for, each with whether it is that one.
    pub tags: Vec<(String, bool)>,
    /// Whether `tags` leaves any out.
    pub has_more_tags: bool,
}

impl Table {
    pub(super) fn read(
        db: &mut Reader<'_>,
        search: &JobSearch,
        number: usize,
        now: Timestamp,
    ) -> Result<Self> {
        let found = db.count_jobs(search)?;
        let pages = found.div_ceil(JOBS_PER_PAGE).max(1);
        let number = number.clamp(1, pages);
        let mut rows = Vec::new();
        for name in db.search_jobs(search, (number - 1) * JOBS_PER_PAGE, JOBS_PER_PAGE)? {
            let marks = db.run_marks(&name, Timestamp::MIN, Timestamp::MAX, MARKS)?;
            if let Some(stored) = db.listed_job(&name)? {
                let verdict = job_verdict(db, &stored, now)?;
                rows.push(Row::new(stored, marks, verdict)?);
            }
        }
        let in_use = db.first_tags(MAX_TAGS + 1)?;
        let chosen = search.tag.as_deref().map(fold_tag);
        let marked = |tag: &String| (tag.clone(), Some(fold_tag(tag)) == chosen);
        let first = in_use.iter().take(MAX_TAGS);
        let mut tags: Vec<_> = first.map(marked).collect();
        if !tags.iter().any(|&(_, is_chosen)| is_chosen) {
            tags.extend(search.tag.as_ref().map(marked));
        }
        Ok(Self {
            found,
            number,
            pages,
            rows,
            tags,
            has_more_tags: in_use.len() > MAX_TAGS,
        })
    }
}
