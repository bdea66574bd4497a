//! A request to the rest of the API, which unlike a worker's may not be safe to repeat.

use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tocsin_api::ProblemDetails;

use super::{Failure, Servers};

const TIMEOUT: Duration = Duration::from_mins(1);

/// A request for the route whose segments under `/api/v1` are its path.
pub struct Request<'a> {
    method: Method,
    path: &'a [&'a str],
    query: Vec<(&'a str, String)>,
    body: Vec<u8>,
    key: Option<String>,
}

/// Why a [`Request`] has no answer to read.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    /// A server has refused it, with this status.
    #[error("{1}")]
    Refused(u16, String),
    /// No server has taken it, or repeating it is safe.
    #[error("{0}")]
    Unanswered(String),
    /// A server may have carried it out.
    #[error("{0}; the request may have been carried out")]
    InDoubt(String),
}

impl<'a> Request<'a> {
    fn new(method: Method, path: &'a [&'a str], body: Vec<u8>) -> Self {
        let (query, key) = (Vec::new(), None);
        Self {
            method,
            path,
            query,
            body,
            key,
        }
    }

    /// A read.
    pub fn get(path: &'a [&'a str], query: Vec<(&'a str, String)>) -> Self {
        Self {
            query,
            ..Self::new(Method::GET, path, Vec::new())
        }
    }

    /// A replacement, which is safe to repeat.
    pub fn put(path: &'a [&'a str], body: &impl Serialize) -> Self {
        Self::new(Method::PUT, path, super::json(body).into())
    }

    /// A change, which is safe to repeat only with an idempotency `key`.
    pub fn post(path: &'a [&'a str], body: &impl Serialize, key: Option<String>) -> Self {
        Self {
            key,
            ..Self::new(Method::POST, path, super::json(body).into())
        }
    }

    /// A change that takes no body, and is not safe to repeat.
    pub fn order(path: &'a [&'a str]) -> Self {
        Self::new(Method::POST, path, Vec::new())
    }
}

impl Servers {
    /// Asks each server in turn, for as long as that cannot carry the request out twice.
    pub async fn request<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
    ) -> Result<T, RequestError> {
        let may_repeat = request.method != Method::POST || request.key.is_some();
        let first = self.0.current.load(Ordering::Relaxed);
        let mut causes = Vec::new();
        for index in (0..self.count()).map(|turn| (first + turn) % self.count()) {
            match self.request_at(index, &request).await {
                Err(RequestError::Unanswered(cause)) => causes.push(cause),
                Err(RequestError::InDoubt(cause)) if may_repeat => causes.push(cause),
                Err(in_doubt @ RequestError::InDoubt(_)) => {
                    // The next request does not begin with a server that fails.
                    self.settle_on((index + 1) % self.count());
                    return Err(in_doubt);
                }
                answer => {
                    self.settle_on(index);
                    return answer;
                }
            }
        }
        Err(RequestError::Unanswered(causes.join("; ")))
    }

    async fn request_at<T: DeserializeOwned>(
        &self,
        index: usize,
        request: &Request<'_>,
    ) -> Result<T, RequestError> {
        let (address, client) = &self.0.all[index];
        let mut sent = (client.request(request.method.clone(), address.route(request.path)))
            .header(AUTHORIZATION, &self.0.authorization)
            .query(&request.query)
            .timeout(TIMEOUT);
        if !request.body.is_empty() {
            sent = (sent.header(CONTENT_TYPE, "application/json")).body(request.body.clone());
        }
        if let Some(key) = &request.key {
            let key = HeaderValue::from_bytes(key.as_bytes()).map_err(|_| {
                RequestError::Refused(400, "the idempotency key does not fit in a header".into())
            })?;
            sent = sent.header("Idempotency-Key", key);
        }
        let broken = |error: reqwest::Error| {
            let cause = Failure::of_transport(address, &error);
            match error.is_connect() {
                true => RequestError::Unanswered(format!("cannot reach {cause}")),
                false => RequestError::InDoubt(format!("no answer from {cause}")),
            }
        };
        let response = sent.send().await.map_err(broken)?;
        let (status, text) = (response.status(), response.text().await.map_err(broken)?);
        if status.is_success() {
            return tocsin_engine::read_json(&text).map_err(|error| {
                RequestError::InDoubt(format!(
                    "the answer from {address} is not Tocsin's: {error}"
                ))
            });
        }
        let detail = serde_json::from_str(&text).ok().map(describe);
        let foreign = || format!("{address} answers {status}");
        Err(match detail {
            detail if status.is_server_error() => {
                RequestError::InDoubt(detail.map_or_else(foreign, |it| format!("{address}: {it}")))
            }
            Some(detail) => RequestError::Refused(status.as_u16(), detail),
            None if status == StatusCode::PAYLOAD_TOO_LARGE => {
                RequestError::Refused(status.as_u16(), foreign())
            }
            None => RequestError::Unanswered(foreign() + "; check the address and any path prefix"),
        })
    }
}

/// A line for each fault, with its place and its likely fix.
fn describe(problem: ProblemDetails) -> String {
    let lines = problem.errors.into_iter().map(|fault| {
        let place = fault.pointer.strip_prefix('/').map(|it| format!("{it}: "));
        let help = fault.help.map(|it| format!("; {it}"));
        [place, Some(fault.message), help]
            .into_iter()
            .flatten()
            .collect::<String>()
    });
    (lines.reduce(|all, line| format!("{all}\n{line}"))).unwrap_or(problem.detail)
}
