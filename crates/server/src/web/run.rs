//! A run's page: what became of it, its steps and attempts, and its log.

mod attempts;
mod awaited;
mod items;
mod step;

use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::{Path, Query};
use axum::response::Response;
use axum::routing::get;
use jiff::tz::TimeZone;
use serde::Deserialize;
use tocsin_api::words;
use tocsin_engine::{
    Attempt, InvalidId, Outcome, Run, RunState, Skip, SkipReason, StepName, StepState,
};
use tocsin_runtime::service::ShownStep;
use tocsin_runtime::service::log::Scope;
use tocsin_runtime::service::steps;
use tocsin_runtime::service::steps::chosen::Selection;

use self::attempts::Attempts;
use self::step::{Chosen, Output};
use super::graph::Graph;
use super::{Page, PageError, Visit};
use crate::problem::Problem;
use crate::site::Site;

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/runs/{id}", get(show))
}

/// The query, as it was typed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    attempt: Option<String>,
    step: Option<String>,
    item: Option<String>,
    /// The only state whose attempts are listed.
    only: String,
    page: String,
}

impl Asked {
    fn scope(&self, run: &Run) -> Result<Scope, Problem> {
        let number = |what: &str, text: &String, least| {
            let missing = || Problem::not_found(format!("run {} has no {what} {text}", run.id));
            text.parse()
                .ok()
                .filter(|&number: &u32| number >= least)
                .ok_or_else(missing)
        };
        let scope = match (&self.attempt, &self.step) {
            (Some(text), _) => Scope::Attempt(number("attempt", text, 1)?),
            (None, Some(name)) => {
                let item = self.item.as_ref().map(|text| number("item", text, 0));
                Scope::Step(steps::require(run, name)?.name.clone(), item.transpose()?)
            }
            (None, None) => Scope::All,
        };
        scope.check(run, false)?;
        Ok(scope)
    }
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    page: Page,
    run: Run,
    /// One sentence on what became of it.
    why: String,
    may_retry: bool,
    awaited: Vec<awaited::Row>,
    /// Whether the chosen step can run again, with all after it.
    may_rerun: bool,
    is_open_failure: bool,
    facts: Vec<(&'static str, String)>,
    payload: Option<String>,
    params: Vec<(String, String)>,
    graph: Option<Graph>,
    step: Option<Chosen>,
    /// The attempts that are listed.
    listed: Scope,
    only: String,
    attempts: Attempts,
    /// The attempts whose log is shown.
    shown: Scope,
    /// The address of that log.
    source: String,
}

async fn show(
    Visit { page, view }: Visit,
    Path(id): Path<String>,
    Query(asked): Query<Asked>,
) -> Result<Response, PageError> {
    let id = named(&id)?;
    let run = view.run(id).await?;
    let shown = asked.scope(&run)?;
    let listed = match shown {
        Scope::Attempt(number) => {
            let made = &run.attempts[number as usize - 1];
            (made.step.clone()).map_or(Scope::All, |step| Scope::Step(step, made.item))
        }
        _ => shown.clone(),
    };
    let account = view.account(run.clone()).await?;
    let zone = &account.zone;
    // An edit and a retry may have dropped the step of an old attempt.
    let is_chosen = |name: &StepName| matches!(&listed, Scope::Step(chosen, _) if chosen == name);
    let record = run.steps.iter().find(|step| is_chosen(&step.name));
    let number = asked.page.parse().unwrap_or(1);
    let selection = match listed {
        Scope::Step(_, Some(item)) => Selection::One(item),
        _ => Selection::Page {
            only: steps::items::state_named(&asked.only),
            number,
            size: items::ROWS,
        },
    };
    let step = match record {
        Some(record) => Some(Chosen::read(&view, &run, record, selection, zone).await?),
        None => None,
    };
    let is_defined = |step: &ShownStep| is_chosen(&step.name);
    let may_rerun = run.state().is_finished()
        && !account.is_removed
        && account.workflow.iter().flatten().any(is_defined);
    let graph = if run.steps.is_empty() {
        let to_come = account.workflow.filter(|_| !run.state().is_finished());
        to_come.as_deref().map(Graph::of_definition)
    } else {
        Some(Graph::of_run(&run, record.map(|step| &step.name), page.now))
    };

    let source = format!("{}/api/v1/runs/{}/log?{}", page.base, run.id, query(&shown));
    Ok(page.clone().render(RunPage {
        why: account.sentence,
        is_open_failure: account.is_open_failure,
        may_retry: !account.is_removed && run.can_be_retried(),
        awaited: (run
            .waiting_for
            .iter()
            .map(|it| awaited::Row::of(it, &run, zone)))
        .collect(),
        may_rerun,
        facts: facts(&run, zone),
        payload: run.payload.as_ref().map(|payload| format!("{payload:#}")),
        params: (run.params.as_deref().into_iter().flatten())
            .map(|(name, value)| (name.clone(), tocsin_engine::Param::text(value)))
            .collect(),
        attempts: Attempts::of(&run, &listed, &asked.only, number, zone, page.now),
        only: asked.only,
        source: source.trim_end_matches(['?', '&']).to_owned(),
        graph,
        step,
        listed,
        shown,
        page,
        run,
    }))
}

/// The start of a query that means `scope`, both here and in the API.
fn query(scope: &Scope) -> String {
    match scope {
        Scope::All => String::new(),
        Scope::Attempt(number) => format!("attempt={number}&"),
        Scope::Step(step, None) => format!("step={step}&"),
        Scope::Step(step, Some(item)) => format!("step={step}&item={item}&"),
    }
}

impl RunPage {
    fn place(&self) -> String {
        query(&self.listed)
    }

    fn item(&self) -> Option<u32> {
        match self.listed {
            Scope::Step(_, item) => item,
            _ => None,
        }
    }

    fn is_only(&self, state: &str) -> bool {
        self.only == state
    }

    fn is_one_attempt(&self) -> bool {
        matches!(self.shown, Scope::Attempt(_))
    }

    fn waiting(&self) -> Vec<&StepName> {
        let waiting = words::in_state(&self.run, StepState::Waiting);
        waiting.map(|step| &step.name).collect()
    }

    fn has_log(&self) -> bool {
        let is_approval = |step: &Chosen| step.record.approval.is_some();
        let has_started = self.run.state() != RunState::Skipped || self.run.had_nothing_to_do();
        has_started && !self.step.as_ref().is_some_and(is_approval)
    }

    fn log_title(&self) -> String {
        match &self.shown {
            Scope::All => "Log".into(),
            Scope::Attempt(number) => format!("Log of attempt {number}"),
            Scope::Step(step, None) => format!("Log of {step}"),
            Scope::Step(step, Some(item)) => format!("Log of {step}[{item}]"),
        }
    }
}

fn facts(run: &Run, zone: &TimeZone) -> Vec<(&'static str, String)> {
    let event = run.event.as_deref();
    let file = run.file.as_ref().or(event.and_then(|it| it.file.as_ref()));
    known([
        ("Trigger", Some(run.trigger.to_string())),
        (
            "Priority",
            (run.priority != 0).then(|| run.priority.to_string()),
        ),
        ("Scheduled", Some(words::instant(run.scheduled_at, zone))),
        ("Due", run.due_at.map(|due| words::instant(due, zone))),
        (
            "Deadline",
            run.deadline_at.map(|at| {
                let missed = if run.missed_deadline { ", missed" } else { "" };
                words::instant(at, zone) + missed
            }),
        ),
        (
            "Warning",
            (run.at_risk.as_ref().zip(words::risk(run, zone)))
                .map(|(it, why)| format!("{}: it {why}", words::instant(it.since, zone))),
        ),
        (
            "Event",
            event.map(|it| format!("{} with {}", it.kind, it.outcome)),
        ),
        ("Source", event.and_then(|it| it.source.clone())),
        ("User", event.and_then(|it| it.user.clone())),
        ("File", file.map(ToString::to_string)),
    ])
}

fn known<const N: usize>(
    facts: [(&'static str, Option<String>); N],
) -> Vec<(&'static str, String)> {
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
    let word = match attempt.outcome? {
        Outcome::Succeeded if attempt.is_condition || attempt.is_skip => None,
        Outcome::Succeeded => return None,
        Outcome::TimedOut => Some("timed out".to_owned()),
        Outcome::Lost => Some("lost".to_owned()),
        Outcome::Failed | Outcome::Cancelled => None,
    };
    let parts = word.into_iter().chain(words::cause(attempt));
    parts.reduce(|word, cause| format!("{word}: {cause}"))
}

/// Why occurrences were skipped, and how many.
pub(super) fn skipped(skip: Skip, zone: &TimeZone) -> String {
    let reason = match skip.reason {
        SkipReason::Overlap => "overlap: the job was still busy",
        SkipReason::Missed => "missed: nothing was scheduling",
        SkipReason::Restored => {
            "restored: the database is from a backup, and it may have run since"
        }
        SkipReason::Paused => "paused: the job was paused or disabled",
        SkipReason::Maintenance => "maintenance: nothing of the job was to start",
        SkipReason::Absent => "absent: the job was out of its file",
        SkipReason::Condition => "condition: there was nothing to do",
        SkipReason::Holiday => "holiday: it fell on a day off",
        SkipReason::Upstream => "upstream: the jobs that it waited for did not come in time",
        SkipReason::Superseded => "superseded: its file changed before it started",
        SkipReason::NoFiles => "no files: none had settled",
    };
    let last = words::instant(skip.last_scheduled_at, zone);
    match skip.count {
        1 => reason.into(),
        count => format!("{reason} ({count} occurrences, until {last})"),
    }
}
