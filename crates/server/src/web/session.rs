//! Signing in and out, and the cookie that stands for a session.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::extract::rejection::{FormRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tocsin_runtime::service::{Caller, ServiceError, change, sessions};
use tokio::sync::Semaphore;

use super::security::{local_path, require_same_origin};
use super::{Page, PageError};
use crate::problem::{Problem, Result};
use crate::site::Site;

const COOKIE: &str = "tocsin_session";
const MAX_FORM_BYTES: usize = 16 << 10;
/// A browser sends one for each server on this host.
const MAX_COOKIES: usize = 8;

/// Signing out waits this long for the database.
const SIGN_OUT_TIMEOUT: Duration = Duration::from_secs(2);
const TRY_EVERY: Duration = Duration::from_secs(1);

/// Anyone can ask to sign out, so only this many requests wait for a failing database.
static WAITING: Semaphore = Semaphore::const_new(64);

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/sign-in", get(show).post(sign_in))
        .route("/sign-out", post(sign_out))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
}

/// Browsers share a host's cookies among its ports, so each address has a name of its own.
fn cookie_name(site: &Site, headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|it| it.to_str().ok());
    let address = (site.public_url()).map_or(host.unwrap_or_default().into(), ToString::to_string);
    format!("{COOKIE}_{}", hex::encode(&Sha256::digest(address)[..4]))
}

/// This address's own comes first. Another's counts too, since that server may share the database.
fn secrets<'h>(site: &Site, headers: &'h HeaderMap) -> Vec<&'h str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    // Another program's cookie on the same host may hold any bytes.
    let mut cookies: Vec<_> = lines
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .filter(|(name, _)| name.starts_with(COOKIE))
        .collect();
    let own = cookie_name(site, headers);
    cookies.sort_by_key(|(name, _)| *name != own);
    let secrets = cookies.into_iter().map(|(_, secret)| secret);
    secrets.take(MAX_COOKIES).collect()
}

/// Whoever is signed in.
pub(super) async fn caller(
    site: &Site,
    headers: &HeaderMap,
) -> Result<Option<Caller>, ServiceError> {
    for secret in secrets(site, headers) {
        if let Some(caller) = site.service.caller_of_session(secret).await? {
            return Ok(Some(caller));
        }
    }
    Ok(None)
}

/// Whoever is signed in, for a call to the API. A change must come from one of the pages.
pub(crate) async fn api_caller(
    site: &Site,
    method: &Method,
    headers: &HeaderMap,
) -> Result<Option<Caller>> {
    let caller = caller(site, headers).await?;
    if caller.is_some() && !method.is_safe() {
        require_same_origin(site, headers)?;
        if headers
            .get("x-requested-with")
            .is_none_or(|value| value != "tocsin")
        {
            let detail = "expected the header `X-Requested-With: tocsin` beside a session's cookie";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
    }
    Ok(caller)
}

/// Sets the cookie, and leads to `path`. It is `Lax`, so that a link in an alert opens signed in.
fn leave(site: &Site, headers: &HeaderMap, path: &str, secret: &str, seconds: i64) -> Response {
    let base = site.prefix();
    let scope = if base.is_empty() { "/" } else { base };
    let secure = if site.is_https() { "; Secure" } else { "" };
    let name = cookie_name(site, headers);
    let cookie =
        format!("{name}={secret}; Path={scope}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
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

fn form(site: &Site, next: &str, problem: Option<String>) -> Response {
    let page = Page::signed_out(site);
    page.render(SignIn {
        page: page.clone(),
        next: local_path(next).to_owned(),
        problem,
    })
}

async fn show(
    State(site): State<Arc<Site>>,
    query: Result<Query<Fields>, QueryRejection>,
) -> Response {
    form(&site, &query.unwrap_or_default().next, None)
}

async fn sign_in(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    fields: Result<Form<Fields>, FormRejection>,
) -> Response {
    let Form(fields) = fields.unwrap_or_default();
    let begin = async {
        require_same_origin(&site, &headers)?;
        let caller = site.service.caller_of_token(&fields.token).await?;
        Ok::<_, Problem>(site.service.apply(&caller, change::SignIn()).await?)
    };
    match begin.await {
        Ok(secret) => leave(
            &site,
            &headers,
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
            (status, form(&site, &fields.next, Some(detail))).into_response()
        }
    }
}

async fn sign_out(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
) -> Result<Response, PageError> {
    require_same_origin(&site, &headers)?;
    let secrets = secrets(&site, &headers).into_iter().map(Into::into);
    end_all(site.clone(), secrets.collect()).await;
    Ok(leave(&site, &headers, "/sign-in", "", 0))
}

/// Ends those of the sessions that are this database's: now, or else as soon as it works again.
async fn end_all(site: Arc<Site>, secrets: Vec<String>) {
    let ending = tokio::spawn(async move {
        let may_wait = WAITING.try_acquire();
        for secret in secrets {
            while end(&site, &secret).await.is_err() && may_wait.is_ok() {
                tokio::time::sleep(TRY_EVERY).await;
            }
        }
    });
    let _ = tokio::time::timeout(SIGN_OUT_TIMEOUT, ending).await;
}

async fn end(site: &Site, secret: &str) -> Result<(), ServiceError> {
    match site.service.caller_of_session(secret).await? {
        Some(caller) => {
            site.service
                .apply(&caller, change::SignOut(secret.into()))
                .await
        }
        None => Ok(()),
    }
}
