//! What a backfill would run, with the button that runs it.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query};
use axum::response::Response;
use axum::routing::get;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use tocsin_api::{Backfill, Plan, words};
use tocsin_engine::JobName;
use tocsin_runtime::service::ServiceError;

use super::job::{given, instant};
use super::params::{self, Field};
use super::{Page, PageError, Visit};
use crate::problem::{Problem, Result};
use crate::site::Site;

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/jobs/{name}/backfill", get(show))
}

/// The form, as it was filled in. Wall times are in the job's zone.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    from: String,
    to: String,
    force: Option<String>,
    /// The parameters' fields.
    #[serde(flatten)]
    others: std::collections::BTreeMap<String, String>,
}

impl Asked {
    fn request(&self, zone: &TimeZone, now: Timestamp) -> Result<Backfill, ServiceError> {
        let read =
            |pointer, text| instant(text, zone).map_err(|it| ServiceError::invalid(pointer, it));
        Ok(Backfill {
            from: read("/from", self.from.trim())?,
            to: given(&self.to).map_or(Ok(now), |text| read("/to", text))?,
            force: self.force.is_some(),
            params: params::typed(&self.others),
            plan: None,
        })
    }
}

#[derive(Template)]
#[template(path = "backfill.html")]
struct BackfillPage {
    page: Page,
    name: JobName,
    zone: TimeZone,
    zone_name: String,
    asked: Asked,
    fields: Vec<Field>,
    /// The plan, or why there is none. Unset until a range is given.
    preview: Option<Result<Plan, String>>,
    /// The job's `start` and `until`, where they cut the range.
    cut: (bool, bool),
}

async fn show(
    Visit { page, view }: Visit,
    Path(name): Path<String>,
    query: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, PageError> {
    let refusal = |_| Problem::bad_request("expected each field of the form once at most");
    let Query(asked) = query.map_err(refusal)?;
    let name: JobName = super::run::named(&name)?;
    let job = view.shown_job(name.clone()).await?;
    let (zone, mut cut) = (job.zone()?, (false, false));
    let plan = match given(&asked.from).map(|_| asked.request(&zone, page.now)) {
        Some(Ok(request)) => {
            let (start, until) = job.bounds();
            cut = (
                start.is_some_and(|start| request.from < start),
                until.is_some_and(|end| request.to.min(page.now) > end),
            );
            Some(
                view.preview_backfill(name.clone(), request, Some(zone.clone()))
                    .await,
            )
        }
        Some(Err(fault)) => Some(Err(fault)),
        None => None,
    };
    let preview = match plan {
        Some(Err(failure @ ServiceError::Store(_))) => return Err(failure.into()),
        plan => plan.map(|plan| plan.map_err(|refusal| refusal.to_string())),
    };
    Ok(page.clone().render(BackfillPage {
        page,
        name,
        zone_name: words::zone_name(&zone),
        zone,
        fields: Field::all(job.params(), &params::typed(&asked.others)),
        asked,
        preview,
        cut,
    }))
}

impl BackfillPage {
    /// The values that were previewed, as JSON.
    fn params(&self) -> serde_json::Value {
        params::typed(&self.asked.others).into()
    }

    fn time(&self, at: &Timestamp) -> String {
        words::instant(*at, &self.zone)
    }

    fn forced(&self) -> usize {
        let runs = self.preview.iter().flatten().flat_map(|plan| &plan.runs);
        runs.filter(|run| run.forced).count()
    }
}
