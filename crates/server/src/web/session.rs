//! Signing in and out, and the cookie that stands for a session.

use std::sync::Arc;

use askama::Template;
use axum::extract::rejection::{FormRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use super::security::{local_path, require_same_origin};
use super::{Page, PageError};
use crate::PublicUrl;
use crate::ops::sessions::{self, Holder};
use crate::problem::{Problem, Result};
use crate::service::Service;

const COOKIE: &str = "tocsin_session";
const MAX_FORM_BYTES: usize = 16 << 10;
/// A browser sends one for each path that has a server on this host.
const MAX_COOKIES: usize = 4;

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/sign-in", get(show).post(sign_in))
        .route("/sign-out", post(sign_out))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
}

fn secrets(headers: &HeaderMap) -> Vec<&str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    // Another program's cookie on the same host may hold any bytes.
    lines
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
        .filter_map(|pair| {
            str::from_utf8(pair)
                .ok()?
                .trim()
                .strip_prefix(COOKIE)?
                .strip_prefix('=')
        })
        .take(MAX_COOKIES)
        .collect()
}

/// Whoever is signed in.
pub(super) async fn holder(service: &Service, headers: &HeaderMap) -> Result<Option<Holder>> {
    for secret in secrets(headers) {
        if let Some(holder) = sessions::holder(service, secret).await? {
            return Ok(Some(holder));
        }
    }
    Ok(None)
}

/// Whoever is signed in, for a call to the API. A change must come from one of the pages.
pub(crate) async fn api_holder(
    service: &Service,
    method: &Method,
    headers: &HeaderMap,
) -> Result<Option<Holder>> {
    let holder = holder(service, headers).await?;
    if holder.is_some() && !method.is_safe() {
        require_same_origin(service, headers)?;
        if headers
            .get("x-requested-with")
            .is_none_or(|value| value != "tocsin")
        {
            let detail = "expected the header `X-Requested-With: tocsin` beside a session's cookie";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
    }
    Ok(holder)
}

/// Sets the cookie, and leads to `path`. It is `Lax`, so that a link in an alert opens signed in.
fn leave(service: &Service, path: &str, secret: &str, seconds: i64) -> Response {
    let base = service.prefix();
    let scope = if base.is_empty() { "/" } else { base };
    let is_https = service.public_url().is_some_and(PublicUrl::is_https);
    let secure = if is_https { "; Secure" } else { "" };
    let cookie = format!(
        "{COOKIE}={secret}; Path={scope}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
    );
    (
        [(header::SET_COOKIE, cookie)],
        Redirect::to(&format!("{base}{path}")),
    )
        .into_response()
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    page: Page,
    next: String,
    problem: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    token: String,
    next: String,
}

fn form(service: &Service, next: &str, problem: Option<String>) -> Response {
    let page = Page::signed_out(service);
    page.render(SignIn {
        page: page.clone(),
        next: local_path(next).to_owned(),
        problem,
    })
}

async fn show(
    State(service): State<Arc<Service>>,
    query: Result<Query<Fields>, QueryRejection>,
) -> Response {
    form(&service, &query.unwrap_or_default().next, None)
}

async fn sign_in(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    fields: Result<Form<Fields>, FormRejection>,
) -> Response {
    let Form(fields) = fields.unwrap_or_default();
    let begin = async {
        require_same_origin(&service, &headers)?;
        sessions::begin(&service, &fields.token).await
    };
    match begin.await {
        Ok(secret) => leave(
            &service,
            local_path(&fields.next),
            &secret,
            sessions::LIFETIME.as_secs(),
        ),
        Err(problem) => {
            let PageError { status, detail } = problem.into();
            // A 401 must name a scheme for the browser's own dialogue, and a form is none.
            let status = if status == StatusCode::UNAUTHORIZED {
                StatusCode::FORBIDDEN
            } else {
                status
            };
            (status, form(&service, &fields.next, Some(detail))).into_response()
        }
    }
}

async fn sign_out(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
) -> Result<Response, PageError> {
    require_same_origin(&service, &headers)?;
    for secret in secrets(&headers) {
        if sessions::holder(&service, secret).await?.is_some() {
            sessions::end(&service, secret).await?;
        }
    }
    Ok(leave(&service, "/sign-in", "", 0))
}
