//! The maintenances, and the form that starts one.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::Query;
use axum::response::Response;
use axum::routing::get;
use serde::Deserialize;
use tocsin_api::{MaintenanceState, MaintenanceView};

use super::{Page, PageError, Visit};
use crate::site::Site;

const MAX_LISTED: usize = 1000;
const PAST_LISTED: usize = 20;

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/maintenance", get(show))
}

/// What the form starts with.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    job: String,
}

#[derive(Template)]
#[template(path = "maintenance.html")]
struct MaintenancePage {
    page: Page,
    asked: Asked,
    /// The active ones first.
    present: Vec<MaintenanceView>,
    past: Vec<MaintenanceView>,
}

async fn show(
    Visit { page, view }: Visit,
    Query(asked): Query<Asked>,
) -> Result<Response, PageError> {
    let mut present = view.maintenances(false, None, MAX_LISTED).await?.items;
    present.sort_by_key(|it| (it.state, it.since));
    let past = view.maintenances(true, None, PAST_LISTED).await?.items;
    Ok(page.clone().render(MaintenancePage {
        page,
        asked,
        present,
        past,
    }))
}
