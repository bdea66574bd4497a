//! The routes that concern no job.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::call::Call;
use super::openapi::document;
use crate::ops::{alerts, metrics, nodes, preview, status, tokens};
use crate::problem::Result;

pub(super) async fn preview(mut call: Call) -> Result<Response> {
    let request = call.take_body()?;
    Ok(Json(preview::preview(&call.service, request).await?).into_response())
}

pub(super) async fn nodes(call: Call) -> Result<Response> {
    let after = call.cursor()?.unwrap_or_default();
    Ok(Json(nodes::list(&call.service, after, call.limit()?).await?).into_response())
}

pub(super) async fn alerts(call: Call) -> Result<Response> {
    let (notifier, before) = (call.text("notifier"), call.cursor()?);
    Ok(Json(alerts::list(&call.service, notifier, before, call.limit()?).await?).into_response())
}

pub(super) async fn test_notifier(call: Call) -> Result<Response> {
    Ok(Json(alerts::test(&call.service, call.subject).await?).into_response())
}

pub(super) async fn tokens(call: Call) -> Result<Response> {
    let after = call.cursor()?.unwrap_or_default();
    Ok(Json(tokens::list(&call.service, after, call.limit()?).await?).into_response())
}

pub(super) async fn create_token(mut call: Call) -> Result<Response> {
    let request = call.take_body()?;
    Ok((
        StatusCode::CREATED,
        Json(tokens::create(&call.service, request).await?),
    )
        .into_response())
}

pub(super) async fn revoke_token(call: Call) -> Result<Response> {
    tokens::revoke(&call.service, call.subject).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn openapi(call: Call) -> Result<Response> {
    Ok(Json(document(call.service.prefix())).into_response())
}

pub(super) async fn metrics(call: Call) -> Result<Response> {
    let text = metrics::expose(&call.service).await?;
    Ok(([(header::CONTENT_TYPE, metrics::MEDIA_TYPE)], text).into_response())
}

pub(super) async fn health(call: Call) -> Result<Response> {
    status::health(&call.service).await?;
    Ok(Json(json!({"status": "ok"})).into_response())
}
