//! The routes of maintenance.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tocsin_runtime::service::change;

use super::call::Call;
use super::json;
use crate::problem::Result;

pub(super) async fn list(call: Call) -> Result<Response> {
    let (past, before) = (call.flag("past")?, call.cursor()?);
    json(
        call.view()?
            .maintenances(past, before, call.limit()?)
            .await?,
    )
}

pub(super) async fn get(call: Call) -> Result<Response> {
    json(call.view()?.maintenance(call.subject.clone()).await?)
}

pub(super) async fn start(mut call: Call<change::StartMaintenance>) -> Result<Response> {
    let request = call.take_body()?;
    let started = call.apply(change::StartMaintenance(request)).await?;
    let location = [(
        header::LOCATION,
        call.location("maintenance", &started.answer.id),
    )];
    let status = match started.is_repeat {
        true => StatusCode::OK,
        false => StatusCode::CREATED,
    };
    Ok((status, location, Json(started.answer)).into_response())
}

pub(super) async fn end(call: Call<change::EndMaintenance>) -> Result<Response> {
    json(
        call.apply(change::EndMaintenance(call.subject.clone()))
            .await?,
    )
}
