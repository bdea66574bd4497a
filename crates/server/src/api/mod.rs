//! The REST API: a router made from the table of routes.

mod call;

mod files;
mod jobs;
mod maintenance;
mod openapi;
mod route;
mod routes;
mod runs;

mod server;
mod shape;
mod workers;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};

use crate::problem::{Problem, Result};
use crate::site::Site;
use crate::web;
use route::{API, Route};
use tocsin_api::Role;
use tocsin_runtime::service::{Caller, Restricted, View};

/// Answers both with and without the public prefix, since some proxies strip it and some do not.
pub(crate) fn router(site: &Arc<Site>) -> Router {
    let mut prefixes = vec!["", site.prefix()];
    prefixes.dedup();
    let mut router = web::router(site);
    for prefix in prefixes {
        for route in routes::ALL.iter() {
            let method =
                MethodFilter::try_from(route.method.clone()).expect("routes have standard methods");
            let handler = move |State(site), request| async move {
                finish(dispatch(route, site, request).await)
            };
            router = router.route(&format!("{prefix}{}", route.path), on(method, handler));
        }
    }
    router
        .fallback(|State(site), request| no_route(site, request, StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(|State(site), request| {
            no_route(site, request, StatusCode::METHOD_NOT_ALLOWED)
        })
        .with_state(site.clone())
}

async fn dispatch(route: &'static Route, site: Arc<Site>, request: Request) -> Result<Response> {
    let caller = match route.role {
        Some(needed) => Some(
            match authorize(&site, request.method(), request.headers(), needed).await {
                Err(problem) if route.is_for_leaving => {
                    let Some(secret) = bearer(request.headers()) else {
                        return Err(problem);
                    };
                    site.service
                        .caller_that_leaves(secret)
                        .await?
                        .ok_or(problem)?
                }
                caller => caller?,
            },
        ),
        None => None,
    };
    (route.handler)(route, site, caller, request).await
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers
        .get(header::AUTHORIZATION)
        .and_then(|value| std::str::from_utf8(value.as_bytes()).ok()?.split_once(' '))
        .filter(|(scheme, secret)| {
            scheme.eq_ignore_ascii_case("bearer") && !secret.trim().is_empty()
        })
        .map(|(_, secret)| secret)
}

/// Whoever holds the request's token or, if it has none, its session.
async fn identify(site: &Site, method: &Method, headers: &HeaderMap) -> Result<Caller> {
    let secret = bearer(headers);
    if secret.is_none()
        && let Some(caller) = web::api_caller(site, method, headers).await?
    {
        return Ok(caller);
    }
    let secret = secret.ok_or_else(no_token)?;
    Ok(site.service.caller_of_token(secret).await?)
}

fn no_token() -> Problem {
    Problem::new(
        StatusCode::UNAUTHORIZED,
        "expected the header `Authorization: Bearer TOKEN`",
    )
}

/// Asks early what the service will ask, so that nothing is read for a caller who would be refused.
async fn authorize(
    site: &Site,
    method: &Method,
    headers: &HeaderMap,
    needed: Role,
) -> Result<Caller> {
    let caller = identify(site, method, headers).await?;
    caller.require(needed)?;
    Ok(caller)
}

/// A worker takes a 403 for a revoked token, so one of a later release gets its 404.
async fn may_learn_of_routes(site: &Site, method: &Method, headers: &HeaderMap) -> Result<()> {
    let caller = identify(site, method, headers).await?;
    match caller.role() {
        Role::Worker => Ok(()),
        _ => Ok(caller.require(View::ROLE)?),
    }
}

async fn no_route(site: Arc<Site>, request: Request, status: StatusCode) -> Response {
    let (request, _) = request.into_parts();
    let path = request.uri.path();
    let inner = path.strip_prefix(site.prefix()).unwrap_or(path);
    if (path.starts_with(API) || inner.starts_with(API))
        && let Err(problem) = may_learn_of_routes(&site, &request.method, &request.headers).await
    {
        return finish(Err(problem));
    }
    let accept = request.headers.get(header::ACCEPT);
    let is_browser = accept.is_some_and(|types| types.as_bytes().starts_with(b"text/html"));
    let is_api = [path, inner]
        .iter()
        .any(|it| it.split('/').nth(1) == Some("api"));
    if !is_api && (status == StatusCode::NOT_FOUND || is_browser) {
        return web::not_found(&site, &request.headers, status).await;
    }
    let detail = format!(
        "there is no route {} {path}; {}{API}/openapi.json lists them",
        request.method,
        site.prefix()
    );
    finish(Err(Problem::new(status, detail)))
}

fn json(answer: impl serde::Serialize) -> Result<Response> {
    Ok(axum::Json(answer).into_response())
}

/// Answers hold tokens and whatever a job prints, so they are neither cached nor taken for a page.
fn finish(answer: Result<Response>) -> Response {
    let mut response = answer.into_response();
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}
