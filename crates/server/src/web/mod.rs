//! The web pages. They only read: whatever changes something calls the REST API from the browser.

mod assets;
mod backfill;
mod charts;
mod editor;
mod filters;
mod graph;
mod job;
mod layout;
mod maintenance;
mod overview;
mod params;
mod run;
mod security;
mod servers;
mod session;
mod tags;
mod timeline;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::get;

use crate::site::Site;
use filters::{prose, quoted};
pub(crate) use layout::not_found;
use layout::{Page, PageError, Visit};
pub(crate) use session::api_caller;

/// Answers both with and without the public prefix, as the API does.
pub(crate) fn router(site: &Arc<Site>) -> Router<Arc<Site>> {
    let pages = pages(site);
    match site.prefix() {
        "" => pages,
        prefix => {
            let home = format!("{prefix}/");
            let to_home = Redirect::to(&home);
            pages
                .clone()
                .nest(&home, pages)
                .route(prefix, get(|| async { to_home }))
        }
    }
}

fn pages(site: &Arc<Site>) -> Router<Arc<Site>> {
    Router::new()
        .merge(assets::routes())
        .merge(backfill::routes())
        .merge(editor::routes())
        .merge(graph::jobs::routes())
        .merge(overview::routes())
        .merge(session::routes())
        .merge(job::routes())
        .merge(maintenance::routes())
        .merge(run::routes())
        .merge(servers::routes())
        .merge(tags::routes())
        .merge(timeline::routes())
        .layer(from_fn_with_state(site.clone(), layout::frame))
}
