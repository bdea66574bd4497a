//! All jobs on one time axis, and the load that they make in each hour of the week.

mod load;

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::Router;
use axum::extract::Query;
use axum::response::Response;
use axum::routing::get;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use tocsin_api::words;
use tocsin_engine::{JobName, RunState, earlier, later};
use tocsin_runtime::service::activity::{Activity, BY_CONCERN, Period};
use tocsin_runtime::service::{BlockingView, JobSearch, JobsThat, ShownJob};
use url::form_urlencoded::Serializer;

use self::load::Load;
use super::charts::{percent, wall};
use super::{Page, PageError, Visit};
use crate::problem::{Problem, Result};
use crate::site::Site;

const ROWS: usize = 30;
const MAX_SAMPLED: usize = 2000;
const MAX_RECORDS_A_ROW: usize = 2000;

/// A stretch of time with the present in its middle.
struct Range {
    key: &'static str,
    name: &'static str,
    slots: u32,
    slot_seconds: i64,
    tick_seconds: i64,
    tick_format: &'static str,
}

#[rustfmt::skip]
static RANGES: [Range; 3] = [
    Range { key: "hours", name: "2 hours", slots: 120, slot_seconds: 60, tick_seconds: 1200, tick_format: "%H:%M" },
    Range { key: "days", name: "2 days", slots: 96, slot_seconds: 1800, tick_seconds: 43_200, tick_format: "%a %H:%M" },
    Range { key: "week", name: "Week", slots: 84, slot_seconds: 7200, tick_seconds: 86_400, tick_format: "%a %-d" },
];

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/timeline", get(show))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    range: Option<String>,
    tag: String,
    /// `failed`, or empty for everything.
    only: String,
    /// The rows start after this name.
    after: String,
}

#[derive(Template)]
#[template(path = "timeline.html")]
struct TimelinePage {
    page: Page,
    ranges: &'static [Range],
    chart: Chart,
}

struct Chart {
    range: &'static Range,
    tag: String,
    is_failures_only: bool,
    zone_name: String,
    /// Each label, after its place.
    ticks: Vec<(String, String)>,
    now_x: String,
    mark_width: String,
    slot_length: String,
    rows: Vec<Row>,
    /// How many jobs come before the rows, and how many there are in all.
    passed: usize,
    total: usize,
    /// The `after` of the neighbouring pages.
    previous: Option<String>,
    next: Option<String>,
    /// Left out where only failures are wanted.
    load: Option<Load>,
}

struct Row {
    name: JobName,
    /// Why its occurrences are skipped, if they are.
    hold: Option<&'static str>,
    summary: String,
    marks: Vec<Mark>,
    /// Each time under maintenance: its place, its width and its name.
    windows: Vec<[String; 3]>,
    /// The mark that Tab stops at: the newest run, or else the first to come.
    entry: usize,
    /// The width of the part whose records were too many to read.
    unread: Option<String>,
}

struct Mark {
    x: String,
    look: Look,
    number: Option<i64>,
    title: String,
}

/// How a mark is drawn in a row of 28 pixels. Each has its own place and height, so colour is never alone.
struct Look {
    class: String,
    name: &'static str,
    y: u8,
    height: u8,
}

impl Look {
    /// That of a run's state, or of what is still to come.
    fn of(state: Option<RunState>) -> Self {
        let (y, height) = match state {
            Some(RunState::Failed) => (2, 24),
            Some(RunState::Retrying) => (2, 18),
            Some(RunState::Waiting) => (2, 9),
            Some(RunState::Running) => (8, 18),
            Some(RunState::Queued) => (17, 9),
            Some(RunState::Succeeded) | None => (8, 12),
            Some(RunState::Cancelled) => (11, 6),
            Some(RunState::Skipped) => (13, 2),
        };
        Self {
            class: state.map_or("coming".into(), |state| format!("state-{state}")),
            name: state.map_or("to come", RunState::as_str),
            y,
            height,
        }
    }
}

async fn show(
    Visit { page, view }: Visit,
    Query(asked): Query<Asked>,
) -> Result<Response, PageError> {
    let (zone, now) = (page.zone.clone(), page.now);
    let chart = view
        .blocking(move |view| Chart::read(view, asked, &zone, now))
        .await?;
    Ok(page.clone().render(TimelinePage {
        page,
        ranges: &RANGES,
        chart,
    }))
}

impl Chart {
    fn read(view: &BlockingView, asked: Asked, zone: &TimeZone, now: Timestamp) -> Result<Self> {
        let key = asked.range.as_deref().unwrap_or("days");
        let range = RANGES
            .iter()
            .find(|range| range.key == key)
            .ok_or_else(|| {
                Problem::bad_request(format!(
                    "expected a range of `hours`, `days` or `week`, found `{key}`"
                ))
            })?;
        let tag = asked.tag.trim();
        let is_failures_only = match asked.only.as_str() {
            "" => false,
            "failed" => true,
            other => {
                return Err(Problem::bad_request(format!(
                    "expected `only=failed`, found `only={other}`"
                )));
            }
        };
        let axis = Axis::around(now, range, zone);
        let failed = JobsThat::FailedBetween(axis.edges[0], axis.edges[range.slots as usize]);
        let search = JobSearch {
            tag: (!tag.is_empty()).then(|| tag.to_owned()),
            only: is_failures_only.then_some(failed),
            ..JobSearch::default()
        };
        // No name has a NUL, and PostgreSQL takes no text with one.
        let after = asked.after.split('\0').next().unwrap_or_default();
        let names = view.names(&search, after, ROWS)?;
        let mut rows = Vec::new();
        for name in &names.shown {
            if let Some(stored) = view.job(name)? {
                let activity = if is_failures_only {
                    view.failed_activity(&stored, &axis.edges, MAX_RECORDS_A_ROW)?
                } else {
                    view.activity(&stored, &axis.edges, now, MAX_RECORDS_A_ROW)?
                };
                rows.push(axis.row(stored, &activity, now));
            }
        }
        Ok(Self {
            range,
            tag: tag.to_owned(),
            is_failures_only,
            zone_name: words::zone_name(zone),
            ticks: axis.ticks(),
            now_x: axis.x(now),
            mark_width: percent(0.7, range.slots.into()),
            slot_length: words::between(axis.edges[0], axis.edges[1]),
            rows,
            passed: names.passed,
            total: names.total,
            previous: (names.passed > 0).then(|| {
                names
                    .previous_after
                    .as_ref()
                    .map_or_else(String::new, JobName::to_string)
            }),
            next: (names.shown.last())
                .filter(|_| names.passed + ROWS < names.total)
                .map(JobName::to_string),
            load: (!is_failures_only)
                .then(|| Load::of(view, view.sample(&search, MAX_SAMPLED)?, zone, now))
                .transpose()?,
        })
    }

    /// Every look that a mark can have, the worst first.
    fn legend(&self) -> Vec<Look> {
        let states = BY_CONCERN.map(Some).into_iter().chain([None]);
        let shown = states.filter(|&it| !self.is_failures_only || it == Some(RunState::Failed));
        shown.map(Look::of).collect()
    }

    /// The query of this chart's first page, with `key` set to `value`.
    fn with(&self, key: &str, value: &str) -> String {
        let only = if self.is_failures_only { "failed" } else { "" };
        let kept = [
            ("range", self.range.key),
            ("tag", &self.tag),
            ("only", only),
        ];
        let kept = kept.into_iter().filter(|&(name, _)| name != key);
        let pairs = kept.chain([(key, value)]).filter(|(_, it)| !it.is_empty());
        format!(
            "?{}",
            Serializer::new(String::new()).extend_pairs(pairs).finish()
        )
    }
}

struct Axis<'a> {
    range: &'static Range,
    zone: &'a TimeZone,
    edges: Vec<Timestamp>,
}

impl<'a> Axis<'a> {
    fn around(now: Timestamp, range: &'static Range, zone: &'a TimeZone) -> Self {
        let slot = Duration::from_secs(range.slot_seconds.unsigned_abs());
        let middle = round_down(now, zone, range.slot_seconds);
        let from = earlier(middle, slot * (range.slots / 2));
        let edges = (0..=range.slots).map(|place| later(from, slot * place));
        Self {
            range,
            zone,
            edges: edges.collect(),
        }
    }

    fn x(&self, at: Timestamp) -> String {
        let whole = self.range.slot_seconds * i64::from(self.range.slots);
        percent(self.edges[0].duration_until(at).as_secs_f64(), whole as f64)
    }

    fn ticks(&self) -> Vec<(String, String)> {
        // Labels at the very ends would be cut off.
        let inner = self.edges[4..self.edges.len() - 4].iter();
        let ticks = inner.filter(|&&at| {
            wall_seconds(at, self.zone).rem_euclid(self.range.tick_seconds)
                < self.range.slot_seconds
        });
        let label = |&at| (self.x(at), wall(at, self.zone, self.range.tick_format));
        ticks.map(label).collect()
    }

    fn row(&self, stored: ShownJob, activity: &Activity, now: Timestamp) -> Row {
        let slots = activity.slots.iter().zip(&self.edges);
        let marks = slots.filter_map(|(slot, &start)| {
            let worst = slot.worst();
            (worst.is_some() || slot.coming > 0).then(|| Mark {
                x: self.x(start),
                look: Look::of(worst.map(|(state, _)| state)),
                number: worst.map(|(_, number)| number),
                title: format!("{}: {}", wall(start, self.zone, "%a %H:%M"), slot.summary()),
            })
        });
        let marks: Vec<_> = marks.collect();
        let disabled = (!stored.is_enabled()).then_some("disabled");
        let (from, to) = (self.edges[0], self.edges[self.edges.len() - 1]);
        let periods = stored.maintenance(from, to);
        let is_held = periods.iter().any(|it| (it.start..it.end).contains(&now));
        let window = |it: Period| {
            let length = it.start.duration_until(it.end.min(to)).unsigned_abs();
            [self.x(it.start), self.x(later(from, length)), it.name]
        };
        Row {
            hold: (disabled.or(stored.state().pause().map(|_| "paused")))
                .or(is_held.then_some("maintenance")),
            windows: periods.into_iter().map(window).collect(),
            name: stored.name().clone(),
            summary: activity.total().summary(),
            entry: marks
                .iter()
                .rposition(|mark| mark.number.is_some())
                .unwrap_or(0),
            marks,
            unread: activity.cut_at.map(|at| self.x(at)),
        }
    }
}

fn wall_seconds(at: Timestamp, zone: &TimeZone) -> i64 {
    at.as_second() + i64::from(zone.to_offset(at).seconds())
}

/// The last instant by `at` whose wall time is a multiple of `seconds`.
fn round_down(at: Timestamp, zone: &TimeZone, seconds: i64) -> Timestamp {
    let excess = wall_seconds(at, zone).rem_euclid(seconds);
    Timestamp::from_second(at.as_second() - excess).unwrap_or(at)
}
