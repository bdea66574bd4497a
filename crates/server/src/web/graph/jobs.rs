//! The page that draws which jobs wait for which.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::Query;
use axum::response::Response;
use axum::routing::get;
use serde::Deserialize;
use tocsin_api::{JobGraph, LinkedJob, Standing, words};
use tocsin_engine::JobName;

use super::{Graph, Layout, Node, State};
use crate::site::Site;
use crate::web::job::given;
use crate::web::{Page, PageError, Visit};

/// A name is in a font of fixed width: see `graph.css`.
const CHARACTER_WIDTH: f64 = 8.0;
const LINE_HEIGHT: f64 = 17.0;
/// A box has room for so many characters in a line. The least is what its state needs.
const LINE_LENGTHS: (usize, usize) = (12, 24);
/// What a box has beside its name.
const FRAME: (f64, f64) = (24.0, 27.0);

pub(in crate::web) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/graph", get(show))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    job: String,
}

#[derive(Template)]
#[template(path = "job_graph.html")]
struct GraphPage {
    page: Page,
    around: Option<JobName>,
    graph: Graph,
    is_truncated: bool,
}

async fn show(
    Visit { page, view }: Visit,
    Query(asked): Query<Asked>,
) -> Result<Response, PageError> {
    let around: Option<JobName> = given(&asked.job).map(crate::web::run::named).transpose()?;
    let JobGraph { jobs, truncated } = view.graph(around.clone()).await?;
    let nodes = jobs.iter().map(|job| Node {
        is_chosen: around.as_ref() == Some(&job.name),
        ..node(job, &page.base)
    });
    let sizes = Vec::from_iter(jobs.iter().map(|job| size(&job.name)));
    let graph = Graph::new("job", nodes.collect(), |needs| {
        Layout::across(needs, &sizes)
    });
    Ok(page.clone().render(GraphPage {
        page,
        around,
        graph,
        is_truncated: truncated,
    }))
}

/// The state whose colour and shape a standing takes.
pub(in crate::web) fn look(standing: &Standing) -> &'static str {
    match standing {
        Standing::Failing => "failed",
        Standing::Late => "late",
        Standing::Running => "running",
        Standing::Paused | Standing::Maintenance => "paused",
        Standing::Waiting => "waiting",
        Standing::Absent | Standing::Disabled => "skipped",
        Standing::Ok => "succeeded",
    }
}

fn node(job: &LinkedJob, base: &str) -> Node {
    let verdict = &job.verdict;
    let facts = [
        words::listed(job.after.iter()).map(|names| format!("waits for {names}")),
        verdict.failing.as_ref().map(|it| it.summary.clone()),
        verdict.late.as_ref().map(|it| it.summary.clone()),
        (verdict.maintenance.as_ref()).map(|it| format!("under {}", it.name())),
    ];
    let account = |all, fact| format!("{all} · {fact}");
    Node {
        state: Some(State {
            look: look(&job.state),
            word: job.state.as_str(),
            link: format!("{base}/jobs/{}", job.name),
            is_unmet: !matches!(job.state, Standing::Ok | Standing::Running),
        }),
        account: Some(
            facts
                .into_iter()
                .flatten()
                .fold(job.name.to_string(), account),
        ),
        ..Node::new(&job.name, &job.after, String::new())
    }
}

/// The least box that shows the whole name.
fn size(name: &JobName) -> (f64, f64) {
    let length = name.as_str().len();
    let line = length.clamp(LINE_LENGTHS.0, LINE_LENGTHS.1);
    (
        FRAME.0 + line as f64 * CHARACTER_WIDTH,
        FRAME.1 + length.div_ceil(line) as f64 * LINE_HEIGHT,
    )
}
