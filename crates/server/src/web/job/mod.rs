//! A job's page: how it stands, what it did, and what it will do.

mod calendar;
mod files;
mod history;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::{Path, Query};
use axum::response::Response;
use axum::routing::get;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::Value;
use tocsin_api::{Failing, Origin, Why, words};
use tocsin_engine::{JobName, Lane, Run, RunState};
use tocsin_runtime::Error;
use tocsin_runtime::service::graph::Neighbours;
use tocsin_runtime::service::{BlockingView, RunFilter, ServiceError, ShownJob};

use self::calendar::Month;
use self::files::Files;
use self::history::Record;
use super::charts::{BARS, Chart, Moment};
use super::graph::Graph;
use super::params::Field;
use super::{Page, PageError, Visit};

use crate::problem::{Problem, Result};
use crate::site::Site;

const NEXT_OCCURRENCES: u64 = 6;
/// A longer queue is not counted to its end.
const MAX_QUEUED: usize = 10_000;
const FAILURES_LISTED: usize = 10;
const DEPENDENTS_LISTED: usize = 20;

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/jobs/{name}", get(show))
}

/// The query, as it was typed. Wall times are in the job's zone.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Asked {
    /// An instant to explain.
    at: String,
    month: String,
    /// The only day whose history is wanted.
    day: String,
    cursor: String,
    /// The only state whose files are wanted.
    files: String,
    files_cursor: String,
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage {
    page: Page,
    asked: Asked,
    job: Sheet,
    why: Why,
    neighbours: Neighbours,
    /// The answer to `at`, or what is wrong with it.
    answer: Option<Result<Why, String>>,
}

/// All that the page reads from the store and works out from the schedule.
struct Sheet {
    stored: ShownJob,
    zone: TimeZone,
    zone_name: String,
    /// Running if any run is, and otherwise the state of the newest that was not skipped.
    standing: Option<RunState>,
    description: Option<String>,
    sentence: String,
    warnings: Vec<String>,
    definition: Vec<(String, String)>,
    graph: Option<Graph>,
    fields: Vec<Field>,
    next: Vec<Coming>,
    month: Month,
    durations: Option<Chart>,
    memory: Option<Chart>,
    cpu_time: Option<Chart>,
    history: tocsin_api::Page<Record>,
    files: Files,
    failures: Vec<Failing>,
    /// How many runs are queued, in words, if any is.
    queued: Option<String>,
    /// Whether those are a backfill's, and there may be others.
    has_backfill: bool,
}

struct Coming {
    start: Moment,
    /// Unset for a point.
    closes: Option<String>,
    clock_change: Option<String>,
    /// What a maintenance will make of it.
    maintenance: Option<String>,
}

async fn show(
    Visit { page, view }: Visit,
    Path(name): Path<String>,
    Query(asked): Query<Asked>,
) -> Result<Response, PageError> {
    let name: JobName = super::run::named(&name)?;
    let (wanted, query, now) = (name.clone(), asked.clone(), page.now);
    let job = view
        .blocking(move |view| Sheet::read(view, wanted, &query, now))
        .await?;
    let why = view.why(name.clone(), None).await?;
    let neighbours = view.neighbours(name.clone(), DEPENDENTS_LISTED).await?;
    let answer = match given(&asked.at).map(|text| instant(text, &job.zone)) {
        None => None,
        Some(Err(fault)) => Some(Err(fault)),
        Some(Ok(at)) => match view.why(name, Some(at)).await {
            Err(ServiceError::Refused(_, fault)) => Some(Err(fault)),
            answer => Some(Ok(answer?)),
        },
    };
    Ok(page.clone().render(JobPage {
        page,
        asked,
        job,
        why,
        neighbours,
        answer,
    }))
}

impl JobPage {
    fn neighbour_lists(&self) -> [(&'static str, &[tocsin_api::LinkedJob]); 2] {
        [
            ("It waits for", &self.neighbours.upstreams),
            ("These wait for it", &self.neighbours.dependents),
        ]
    }

    /// The state of the newest run, where it cannot be taken for another verdict than the job's.
    fn latest_state(&self) -> Option<RunState> {
        let verdict = &self.why.verdict;
        let is_well = verdict.failing.is_none() && verdict.late.is_none();
        self.job.standing.filter(|&state| match state {
            RunState::Succeeded => is_well,
            _ => state != RunState::Failed,
        })
    }

    /// The state whose colour the opening sentence takes.
    fn mark(&self) -> &'static str {
        let verdict = &self.why.verdict;
        match self.why.run.as_ref().map(Run::state) {
            _ if verdict.failing.is_some() => "failed",
            _ if verdict.late.is_some() => "late",
            Some(state) if state != RunState::Failed => state.as_str(),
            _ => "skipped",
        }
    }
}

impl Sheet {
    fn read(view: &BlockingView, name: JobName, asked: &Asked, now: Timestamp) -> Result<Self> {
        let unknown = || ServiceError::from(Error::UnknownJob(name.clone()));
        let stored = view.job(&name)?.ok_or_else(unknown)?;
        let zone = stored.zone()?;
        let day = parameter(&asked.day, "a day such as `2026-03-02`", |text| {
            text.parse::<Date>().ok()
        })?;
        let month = parameter(&asked.month, "a month such as `2026-03`", |text| {
            format!("{text}-01").parse::<Date>().ok()
        })?;
        let cursor = parameter(&asked.cursor, "a place in the history", |text| {
            text.parse().ok()
        })?;
        let month = month.or(day).unwrap_or(zone.to_datetime(now).date());
        let past = stored.past(now);
        // Neighbouring skips share a record, so about every other one is a run.
        let recent = view.runs(&past, 2 * BARS)?;
        let mut states = recent.iter().map(Run::state);
        let running = RunFilter {
            state: Some(RunState::Running),
            ..past
        };
        let running = view.runs(&running, 1)?;
        let mut spec = stored.spec()?;
        let count_from = |lane| view.count_queued(&name, lane, MAX_QUEUED + 1);
        let backfilled = count_from(Lane::Backfill)?;
        Ok(Self {
            zone_name: words::zone_name(&zone),
            standing: running
                .first()
                .map(Run::state)
                .or_else(|| states.find(|&state| state != RunState::Skipped)),
            description: spec.remove("description").map(written),
            sentence: stored.sentence(),
            warnings: view.warnings(&stored)?,
            definition: (spec.into_iter().map(|(key, value)| (key, written(value)))).collect(),
            graph: stored.steps().as_deref().map(Graph::of_definition),
            fields: Field::all(stored.params(), &tocsin_engine::Params::new()),
            next: coming(&stored, &zone, now),
            month: Month::of(view, &stored, &zone, month, now)?,
            durations: Chart::of_durations(&recent, now),
            memory: Chart::of_memory(&recent),
            cpu_time: Chart::of_cpu_time(&recent),
            history: history::read(view, &name, &zone, day, cursor, now)?,
            failures: view.failures(&name, FAILURES_LISTED)?,
            files: Files::read(view, &name, &asked.files, &asked.files_cursor)?,
            has_backfill: backfilled > 0,
            queued: match if backfilled > 0 {
                backfilled
            } else {
                count_from(Lane::Active)?
            } {
                0 => None,
                count @ ..=MAX_QUEUED => Some(words::counted(count as u64, "queued run")),
                _ => Some(format!("over {MAX_QUEUED} queued runs")),
            },
            stored,
            zone,
        })
    }

    /// Whether a run can be made only with a value for some parameter.
    fn needs_params(&self) -> bool {
        self.fields.iter().any(|field| field.value.is_none())
    }

    /// Absent or removed.
    fn is_removed(&self) -> bool {
        !self.stored.state().is_defined()
    }

    fn is_absent(&self) -> bool {
        self.stored.state().absence().is_some()
    }

    fn is_from_file(&self) -> bool {
        self.stored.origin() == Origin::File
    }
}

fn coming(job: &ShownJob, zone: &TimeZone, now: Timestamp) -> Vec<Coming> {
    let schedule = job.schedule();
    let next = job.next(now, NEXT_OCCURRENCES).into_iter();
    let coming = next.map(|found| Coming {
        start: Moment::new(found.start, zone),
        maintenance: (job.maintenance(found.start, found.start).pop()).map(|it| it.fate()),
        closes: (!found.is_point()).then(|| match found.end {
            Some(end) => format!("open for {}", words::between(found.start, end)),
            None => "stays open".into(),
        }),
        clock_change: schedule
            .and_then(|schedule| schedule.clock_change_at(found))
            .map(|change| change.to_string()),
    });
    coming.collect()
}

/// A string as it is, and anything else as JSON.
fn written(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Object(_) => format!("{value:#}"),
        _ => value.to_string(),
    }
}

pub(super) fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn parameter<T>(text: &str, expected: &str, read: fn(&str) -> Option<T>) -> Result<Option<T>> {
    let refusal = || Problem::bad_request(format!("expected {expected}, found `{text}`"));
    let read = given(text).map(|text| read(text).ok_or_else(refusal));
    read.transpose()
}

/// Reads an instant, or a wall time in `zone`.
pub(super) fn instant(text: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    let wall = |_| zone.to_timestamp(text.parse::<DateTime>()?);
    let at: Result<_, jiff::Error> = text.parse().or_else(wall);
    at.map_err(|_| format!("expected a time such as `2026-03-02T10:00`, found `{text}`"))
}
