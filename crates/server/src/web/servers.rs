//! The servers and workers, and the jobs that none of them can take.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::response::Response;
use axum::routing::get;
use tocsin_api::{NodeView, words};
use tocsin_engine::JobName;
use tocsin_runtime::service::nodes::Cluster;
use tocsin_runtime::service::overview::MAX_ENTRIES;

use super::{Page, PageError, Visit};
use crate::site::Site;

/// A server's watched jobs are named up to this many.
const MAX_WATCHED: usize = 5;

/// And so are a worker's handlers.
const MAX_HANDLERS: usize = 20;

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/servers", get(show))
}

#[derive(Template)]
#[template(path = "servers.html")]
struct Servers {
    page: Page,
    servers: Vec<NodeView>,
    workers: Vec<NodeView>,
    stranded: Vec<(JobName, String)>,
    /// Why this server starts nothing. Its record cannot say so if it cannot write.
    fault: Option<String>,
}

async fn show(Visit { page, view }: Visit) -> Result<Response, PageError> {
    let Cluster {
        servers,
        workers,
        stranded,
        fault,
    } = view.cluster(MAX_ENTRIES).await?;
    Ok(page.clone().render(Servers {
        page,
        servers,
        workers,
        stranded,
        fault,
    }))
}

impl Servers {
    fn lease(&self, server: &NodeView) -> String {
        match server.lease_until {
            Some(until) => format!("{} left", words::between(self.page.now.min(until), until)),
            None => "holds the file".into(),
        }
    }
}
