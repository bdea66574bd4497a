//! All jobs on one time axis, and the load that they make in each hour of the week.

mod load;
mod roster;

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use tocsin_engine::{JobName, earlier, later};
use tocsin_store::{Store, StoredJob};

use self::load::Load;
use self::roster::Roster;
use super::charts::{percent, wall};
use super::{Page, PageError};
use crate::ops::activity::Activity;
use crate::ops::words;
use crate::problem::{Problem, Result};
use crate::service::{Service, blocking};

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

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new().route("/timeline", get(show))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    range: Option<String>,
    tag: String,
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
    load: Load,
}

struct Row {
    name: JobName,
    is_held: bool,
    summary: String,
    marks: Vec<Mark>,
    /// The width of the part whose records were too many to read.
    unread: Option<String>,
}

struct Mark {
    x: String,
    /// A run's state, or `coming`.
    kind: &'static str,
    number: Option<i64>,
    title: String,
}

async fn show(
    State(service): State<Arc<Service>>,
    page: Page,
    Query(asked): Query<Asked>,
) -> Result<Response, PageError> {
    let (store, zone, now) = (service.handle.store().clone(), page.zone.clone(), page.now);
    let chart = blocking(move || Chart::read(&store, asked, &zone, now)).await?;
    Ok(page.clone().render(TimelinePage {
        page,
        ranges: &RANGES,
        chart,
    }))
}

impl Chart {
    fn read(store: &Store, asked: Asked, zone: &TimeZone, now: Timestamp) -> Result<Self> {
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
        let roster = Roster::read(store, tag, &asked.after)?;
        let axis = Axis::around(now, range, zone);
        let mut rows = Vec::new();
        for name in &roster.shown {
            if let Some(stored) = store.read(|db| db.job(name))? {
                rows.push(axis.row(store, stored, now)?);
            }
        }
        Ok(Self {
            range,
            tag: tag.to_owned(),
            zone_name: words::zone_name(zone),
            ticks: axis.ticks(),
            now_x: axis.x(now),
            mark_width: percent(0.7, range.slots.into()),
            slot_length: words::between(axis.edges[0], axis.edges[1]),
            rows,
            passed: roster.passed,
            total: roster.total,
            previous: roster.previous(),
            next: roster.next(),
            load: Load::of(store, roster.into_sample(), zone, now)?,
        })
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

    fn row(&self, store: &Store, stored: StoredJob, now: Timestamp) -> Result<Row> {
        let activity = Activity::of(store, &stored, &self.edges, now, MAX_RECORDS_A_ROW)?;
        let slots = activity.slots.iter().zip(&self.edges);
        let marks = slots.filter_map(|(slot, &start)| {
            let worst = slot.worst();
            (worst.is_some() || slot.coming > 0).then(|| Mark {
                x: self.x(start),
                kind: worst.map_or("coming", |(state, _)| state.as_str()),
                number: worst.map(|(_, number)| number),
                title: format!("{}: {}", wall(start, self.zone, "%a %H:%M"), slot.summary()),
            })
        });
        Ok(Row {
            is_held: stored.state.pause().is_some() || !stored.definition.job.enabled,
            name: stored.name,
            summary: activity.total().summary(),
            marks: marks.collect(),
            unread: activity.cut_at.map(|at| self.x(at)),
        })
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
