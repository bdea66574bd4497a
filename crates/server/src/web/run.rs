//! A run's page: what became of it, its attempts, and its log.

use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::get;
use jiff::tz::TimeZone;
use serde::Deserialize;
use tocsin_engine::{Attempt, InvalidId, Outcome, Run, RunState, Skip, SkipReason};

use super::charts::{Moment, length, took};
use super::{Page, PageError};
use crate::ops::{runs, why, words};
use crate::problem::Problem;
use crate::service::Service;

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new().route("/runs/{id}", get(show))
}

#[derive(Deserialize)]
struct Asked {
    attempt: Option<String>,
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    page: Page,
    run: Run,
    /// One sentence on what became of it.
    why: String,
    may_retry: bool,
    facts: Vec<(&'static str, String)>,
    payload: Option<String>,
    attempts: Vec<AttemptRow>,
    /// The attempt whose log is shown; all of them if unset.
    shown: Option<usize>,
    /// The address of that log.
    source: String,
}

struct AttemptRow {
    number: usize,
    state: &'static str,
    started: Moment,
    took: String,
    node: String,
    ending: String,
}

async fn show(
    State(service): State<Arc<Service>>,
    page: Page,
    Path(id): Path<String>,
    Query(asked): Query<Asked>,
) -> Result<Response, PageError> {
    let id = named(&id)?;
    let run = runs::get(&service, id).await?;
    let shown = asked.attempt.map(|text| {
        let is_made = |number: &usize| (1..=run.attempts.len()).contains(number);
        let missing = || Problem::not_found(format!("run {} has no attempt {text}", run.id));
        text.parse().ok().filter(is_made).ok_or_else(missing)
    });
    let shown = shown.transpose()?;
    let account = why::of_run(&service, run.clone()).await?;
    let attempts = (1..).zip(&run.attempts).map(|(number, made)| AttemptRow {
        number,
        state: match made.outcome {
            None => "running",
            Some(Outcome::TimedOut | Outcome::Lost) => "failed",
            Some(outcome) => outcome.as_str(),
        },
        started: Moment::new(made.started_at, &account.zone),
        took: length(took(made, page.now)),
        node: made.node.clone(),
        ending: ending(made).unwrap_or_default(),
    });
    let attempts = attempts.collect();
    let query = shown.map_or_else(String::new, |number| format!("?attempt={number}"));
    let source = format!("{}/api/v1/runs/{}/log{query}", page.base, run.id);
    Ok(page.clone().render(RunPage {
        page,
        why: account.sentence,
        may_retry: !account.is_removed
            && matches!(run.state(), RunState::Failed | RunState::Cancelled),
        facts: facts(&run, &account.zone),
        payload: run.payload.as_ref().map(|payload| format!("{payload:#}")),
        attempts,
        shown,
        source,
        run,
    }))
}

fn facts(run: &Run, zone: &TimeZone) -> Vec<(&'static str, String)> {
    let event = run.event.as_deref();
    let file = run.file.as_ref().or(event.and_then(|it| it.file.as_ref()));
    let facts = [
        ("Trigger", Some(run.trigger.to_string())),
        ("Scheduled", Some(words::instant(run.scheduled_at, zone))),
        ("Due", run.due_at.map(|due| words::instant(due, zone))),
        (
            "Event",
            event.map(|it| format!("{} with {}", it.kind, it.outcome)),
        ),
        ("Source", event.and_then(|it| it.source.clone())),
        ("User", event.and_then(|it| it.user.clone())),
        ("File", file.map(ToString::to_string)),
    ];
    let known = |(name, value): (_, Option<_>)| Some((name, value?));
    facts.into_iter().filter_map(known).collect()
}

/// Reads the name or id in a page's path.
pub(super) fn named<T: FromStr<Err = InvalidId>>(text: &str) -> Result<T, Problem> {
    text.parse()
        .map_err(|error: InvalidId| Problem::not_found(error.to_string()))
}

/// What went wrong in an attempt, if anything did.
pub(super) fn ending(attempt: &Attempt) -> Option<String> {
    let cause = match attempt.outcome? {
        Outcome::Succeeded => return None,
        Outcome::TimedOut => Some("timed out".to_owned()),
        Outcome::Lost => Some("lost".to_owned()),
        _ => attempt.exit_code.map(|code| format!("exit code {code}")),
    };
    let parts = cause.into_iter().chain(attempt.error.clone());
    parts.reduce(|cause, error| format!("{cause}: {error}"))
}

/// Why occurrences were skipped, and how many.
pub(super) fn skipped(skip: Skip, zone: &TimeZone) -> String {
    let reason = match skip.reason {
        SkipReason::Overlap => "overlap: the job was still busy",
        SkipReason::Missed => "missed: nothing was scheduling",
        SkipReason::Paused => "paused: the job was paused or disabled",
        SkipReason::Holiday => "holiday: it fell on a day off",
        SkipReason::NoFiles => "no files: none had settled",
    };
    let last = words::instant(skip.last_scheduled_at, zone);
    match skip.count {
        1 => reason.into(),
        count => format!("{reason} ({count} occurrences, until {last})"),
    }
}
