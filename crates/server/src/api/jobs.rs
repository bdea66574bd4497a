//! The routes of jobs.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tocsin_api::JobView;
use tocsin_engine::JobName;
use tocsin_runtime::service::change::{self, Order};
use tocsin_runtime::service::define::{self, Edit, Expect};
use tocsin_runtime::service::{AdminView, JobFilter};

use super::call::Call;
use super::json;
use crate::problem::Result;

pub(super) async fn list(call: Call) -> Result<Response> {
    let filter = JobFilter {
        tag: call.text("tag"),
        origin: None,
        absent: call.flag("absent")?,
        after: call.cursor()?,
    };
    json(call.view()?.jobs(filter, call.limit()?).await?)
}

pub(super) async fn get(call: Call) -> Result<Response> {
    Ok(tagged(call.view()?.job(call.job_name()?).await?))
}

pub(super) async fn create(call: Call<change::Define>) -> Result<Response> {
    save(
        define::name_in(&call.body)?,
        Edit::Create,
        Expect::Nothing,
        call,
    )
    .await
}

pub(super) async fn draft(mut call: Call<AdminView>) -> Result<Response> {
    let request = call.take_body()?;
    json(call.view()?.draft(request).await?)
}

pub(super) async fn put(call: Call<change::Define>) -> Result<Response> {
    save(
        call.job_name()?,
        Edit::Replace,
        if_match(&call.headers),
        call,
    )
    .await
}

pub(super) async fn patch(call: Call<change::Define>) -> Result<Response> {
    save(call.job_name()?, Edit::Patch, if_match(&call.headers), call).await
}

pub(super) async fn delete(call: Call<change::Remove>) -> Result<Response> {
    call.apply(change::Remove(call.job_name()?, if_match(&call.headers)))
        .await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn forget(call: Call<change::Forget>) -> Result<Response> {
    let change = change::Forget(call.job_name()?);
    json(call.apply(change).await?)
}

pub(super) async fn graph(call: Call) -> Result<Response> {
    let around = call.parsed("job", "a job's name")?;
    json(call.view()?.graph(around).await?)
}

pub(super) async fn why(call: Call) -> Result<Response> {
    let day = call.parsed("day", "a date such as `2026-03-03`")?;
    json(
        call.view()?
            .why_on(call.job_name()?, call.instant("at")?, day)
            .await?,
    )
}

pub(super) async fn pause(mut call: Call<change::Pause>) -> Result<Response> {
    let change = change::Pause(call.job_name()?, call.take_body()?);
    call.apply(change).await.map(tagged)
}

pub(super) async fn control(call: Call<change::Control>, order: Order) -> Result<Response> {
    let change = change::Control(call.job_name()?, order);
    call.apply(change).await.map(tagged)
}

async fn save(
    name: JobName,
    edit: Edit,
    expect: Expect,
    mut call: Call<change::Define>,
) -> Result<Response> {
    let location = [(header::LOCATION, call.location("jobs", &name))];
    let spec = std::mem::take(&mut call.body);
    let defined = call.apply(change::Define(name, edit, spec, expect)).await?;
    let answer = tagged(defined.job);
    Ok(if defined.is_new {
        (StatusCode::CREATED, location, answer).into_response()
    } else {
        answer
    })
}

/// The tag stands for the definition alone, so that a job that runs often can still be edited.
fn tagged(job: JobView) -> Response {
    ([(header::ETAG, format!("\"{}\"", job.revision))], Json(job)).into_response()
}

fn if_match(headers: &HeaderMap) -> Expect {
    let values = headers.get_all(header::IF_MATCH).into_iter();
    let tags: Vec<&str> = values
        .flat_map(|value| value.to_str().unwrap_or_default().split(','))
        .map(str::trim)
        .collect();
    // A proxy that compresses an answer marks its tag as weak.
    let revision = |tag: &&str| tag.trim_start_matches("W/").trim_matches('"').parse().ok();
    match tags[..] {
        [] => Expect::Nothing,
        ["*"] => Expect::Exists,
        _ => Expect::OneOf(tags.iter().filter_map(revision).collect()),
    }
}
