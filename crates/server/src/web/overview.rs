//! The first page: a verdict, what needs a look, and every job.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use jiff::Timestamp;
use serde::Deserialize;
use tocsin_engine::JobName;
use tocsin_runtime::Health;
use tocsin_schedule::Schedule;
use tocsin_store::{JobSearch, Reader, RunMark, StoredJob};
use url::form_urlencoded::Serializer;

use super::{Page, PageError};
use crate::ops::standing::{Entry, MAX_ENTRIES, Standing};
use crate::ops::words;
use crate::problem::{Problem, Result};
use crate::service::Service;

const JOBS_PER_PAGE: usize = 50;
const MARKS: usize = 12;
const FIRST_ENTRIES: usize = 5;
const MAX_TAGS: usize = 30;
const MAX_SEARCH_CHARS: usize = 100;

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new().route("/", get(show))
}

/// The page's query.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct View {
    q: String,
    tag: String,
    only: String,
    /// The list that is shown at length.
    more: String,
    page: usize,
}

impl View {
    fn search(&self) -> Result<JobSearch> {
        if self.q.chars().count() > MAX_SEARCH_CHARS {
            return Err(Problem::bad_request(format!(
                "expected a search of at most {MAX_SEARCH_CHARS} characters"
            )));
        }
        Ok(JobSearch {
            words: self.q.split_whitespace().map(str::to_owned).collect(),
            tag: Some(self.tag.clone()).filter(|tag| !tag.is_empty()),
            failing: self.only == "failing",
            paused: self.only == "paused",
        })
    }

    /// The address of the first page of this view, with `key` set to `value`.
    fn with(&self, key: &str, value: impl ToString) -> String {
        let value = value.to_string();
        let kept = [("q", &self.q), ("tag", &self.tag), ("only", &self.only)];
        let pairs = kept
            .into_iter()
            .filter(|&(name, _)| name != key)
            .chain([(key, &value)]);
        let mut query = Serializer::new(String::new());
        format!(
            "?{}",
            query
                .extend_pairs(pairs.filter(|(_, value)| !value.is_empty()))
                .finish()
        )
    }
}

/// What an operator reads first.
struct Verdict {
    state: &'static str,
    headline: String,
    /// Empty where the lists say the rest.
    detail: String,
}

impl Verdict {
    fn of(health: Health, standing: &Standing) -> Self {
        let jobs_are = |count: usize, shown: String| {
            if count == 1 {
                "1 job is".to_owned()
            } else {
                format!("{shown} jobs are")
            }
        };
        let (failing, late) = (standing.failing_jobs, standing.late.len());
        let (state, headline, detail) = match health {
            Health::Working if failing > 0 => {
                let also = if late > 0 {
                    format!(", {} late", tally(late))
                } else {
                    String::new()
                };
                (
                    "failed",
                    format!("{} failing{also}", jobs_are(failing, failing.to_string())),
                    String::new(),
                )
            }
            Health::Working if late > 0 => (
                "late",
                format!("{} late", jobs_are(late, tally(late))),
                String::new(),
            ),
            Health::Working if !standing.refused_files.is_empty() => {
                ("late", "The jobs file was refused".into(), String::new())
            }
            Health::Working => ("succeeded", "All is well".into(), String::new()),
            Health::Failing(reason) => (
                "failed",
                "The database is failing".into(),
                format!("Nothing starts until it works again: {reason}"),
            ),
            Health::Draining => (
                "paused",
                "The server is shutting down".into(),
                "It starts nothing new, and its running attempts may finish.".into(),
            ),
            _ => (
                "failed",
                "The scheduler has stopped".into(),
                "Nothing starts. The server's log says why.".into(),
            ),
        };
        Self {
            state,
            headline,
            detail,
        }
    }
}

/// The length of a list that is not read to its end.
fn tally(length: usize) -> String {
    if length > MAX_ENTRIES {
        format!("{MAX_ENTRIES}+")
    } else {
        length.to_string()
    }
}

struct List {
    id: &'static str,
    title: &'static str,
    count: String,
    /// Stands in for no entries. Without it, an empty list is left out.
    if_empty: &'static str,
    entries: Vec<Entry>,
    has_more: bool,
}

impl List {
    fn new(
        id: &'static str,
        title: &'static str,
        if_empty: &'static str,
        mut entries: Vec<Entry>,
        view: &View,
    ) -> Self {
        let (length, is_long) = (entries.len(), view.more == id);
        entries.truncate(if is_long { MAX_ENTRIES } else { FIRST_ENTRIES });
        Self {
            id,
            title,
            count: tally(length),
            if_empty,
            has_more: !is_long && length > entries.len(),
            entries,
        }
    }
}

struct Row {
    name: JobName,
    description: String,
    tags: Vec<String>,
    sentence: String,
    /// Oldest first.
    marks: Vec<RunMark>,
    next_run: Option<Timestamp>,
    paused: bool,
    enabled: bool,
}

impl Row {
    fn new(stored: StoredJob, mut marks: Vec<RunMark>) -> Result<Self> {
        let job = &stored.definition.job;
        let spec: serde_json::Value = serde_json::from_str(&stored.definition.spec)?;
        marks.reverse();
        Ok(Self {
            description: spec["description"].as_str().unwrap_or_default().to_owned(),
            tags: job.tags.clone(),
            sentence: job
                .schedule
                .as_ref()
                .map_or_else(|| "Only when triggered".into(), Schedule::describe),
            marks,
            next_run: stored.state.next_run(job),
            paused: stored.state.pause().is_some(),
            enabled: job.enabled,
            name: stored.name,
        })
    }
}

/// One page of the jobs that a search finds.
struct Table {
    found: usize,
    number: usize,
    pages: usize,
    rows: Vec<Row>,
    tags: Vec<String>,
}

impl Table {
    fn read(db: &mut Reader<'_>, search: &JobSearch, number: usize) -> Result<Self> {
        let found = db.count_jobs(search)?;
        let pages = found.div_ceil(JOBS_PER_PAGE).max(1);
        let number = number.clamp(1, pages);
        let mut rows = Vec::new();
        for name in db.search_jobs(search, (number - 1) * JOBS_PER_PAGE, JOBS_PER_PAGE)? {
            let marks = db.run_marks(&name, Timestamp::MIN, Timestamp::MAX, MARKS)?;
            rows.extend(
                db.job(&name)?
                    .map(|stored| Row::new(stored, marks))
                    .transpose()?,
            );
        }
        let mut tags = db.tags_in_use(MAX_TAGS)?;
        tags.extend(search.tag.clone().filter(|tag| !tags.contains(tag)));
        Ok(Self {
            found,
            number,
            pages,
            rows,
            tags,
        })
    }
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    page: Page,
    view: View,
    verdict: Verdict,
    jobs: usize,
    failing: usize,
    paused: usize,
    refused_files: Vec<String>,
    lists: [List; 5],
    table: Table,
}

async fn show(
    page: Page,
    State(service): State<Arc<Service>>,
    query: Result<Query<View>, QueryRejection>,
) -> Result<Response, PageError> {
    let Query(view) = query.map_err(|error| Problem::bad_request(error.body_text()))?;
    let (search, number, now) = (view.search()?, view.page, page.now);
    let read =
        service.read(move |db| Ok((Standing::read(db, now)?, Table::read(db, &search, number)?)));
    let (standing, table) = read.await?;
    let verdict = Verdict::of(service.handle.health(), &standing);
    let lists = [
        List {
            count: standing.failing_jobs.to_string(),
            ..List::new("failing", "Failing", "", standing.failing, &view)
        },
        List::new("late", "Late", "", standing.late, &view),
        List::new(
            "approvals",
            "Waiting for approval",
            "",
            standing.approvals,
            &view,
        ),
        List::new(
            "running",
            "Running",
            "Nothing is running.",
            standing.running,
            &view,
        ),
        List {
            count: String::new(),
            ..List::new(
                "next",
                "Next",
                "Nothing is scheduled.",
                standing.next,
                &view,
            )
        },
    ];
    Ok(page.render(Overview {
        page: page.clone(),
        view,
        verdict,
        jobs: standing.jobs,
        failing: standing.failing_jobs,
        paused: standing.paused_jobs,
        refused_files: standing.refused_files,
        lists,
        table,
    }))
}

impl Overview {
    fn job_count(&self) -> String {
        words::count(self.jobs as u64, "job")
    }
}
