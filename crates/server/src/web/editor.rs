//! The page that adds or changes a job. Its script saves through the REST API.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::get;
use tocsin_engine::JobName;
use tocsin_schedule::Dialect;
use tocsin_store::Origin;

use super::{Page, PageError};
use crate::ops::jobs;
use crate::problem::Problem;
use crate::service::Service;

/// In the order of Cleo's week, within which a range does not wrap.
const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/new", get(new))
        .route("/jobs/{name}/edit", get(edit))
}

#[derive(Template)]
#[template(path = "editor.html")]
struct Editor {
    page: Page,
    job: Option<Existing>,
}

struct Existing {
    name: JobName,
    revision: i64,
    origin: Origin,
    /// The job's table as it was written.
    json: String,
}

impl Editor {
    fn name_in_file(&self) -> Option<&str> {
        let job = self.job.as_ref()?;
        (job.origin == Origin::File).then(|| job.name.as_str())
    }

    fn may_save(&self) -> bool {
        self.page.may_define() && self.name_in_file().is_none()
    }

    fn title(&self) -> String {
        match &self.job {
            None => "New job".into(),
            Some(job) if self.may_save() => format!("Edit {}", job.name),
            Some(job) => format!("Definition of {}", job.name),
        }
    }
}

async fn new(page: Page) -> Response {
    render(page, None)
}

async fn edit(
    page: Page,
    State(service): State<Arc<Service>>,
    Path(name): Path<String>,
) -> Result<Response, PageError> {
    let name: JobName = name
        .parse()
        .map_err(|rule| Problem::not_found(format!("there is no such job: {rule}")))?;
    let stored = service.read(move |db| jobs::require(db, &name)).await?;
    let job = Existing {
        name: stored.name,
        revision: stored.revision,
        origin: stored.definition.origin,
        json: stored.definition.spec,
    };
    Ok(render(page, Some(job)))
}

fn render(page: Page, job: Option<Existing>) -> Response {
    page.clone().render(Editor { page, job })
}
