//! A request that has been let in and read.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequestParts, Query, RawPathParams, Request};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use futures_util::StreamExt;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;
use tocsin_engine::{InexactNumber, InvalidId, JobName, RunId};
use tocsin_runtime::service::change::Request as Change;
use tocsin_runtime::service::{AdminView, Caller, View};

use super::json;
use super::route::{API, Place, Route};
use crate::connections::Connection;
use crate::problem::{Problem, Result};
use crate::site::Site;
use crate::uploads::Upload;

const MAX_BODY_BYTES: usize = 1 << 20;
/// Most clients read no answer before they have sent everything, so this much is taken and dropped.
const MAX_DROPPED_BYTES: usize = 16 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

/// `R` is the change or the view that its handler may use. The route takes its role from that.
pub(super) struct Call<R = View> {
    pub(super) site: Arc<Site>,
    /// Unset on a route that is open to all.
    caller: Option<Caller>,
    uses: PhantomData<fn(R)>,
    pub(super) headers: HeaderMap,
    /// The path's `{name}` or `{id}`.
    pub(super) subject: String,
    pub(super) body: Map<String, Value>,
    /// In place of `body`, on a route that reads that itself.
    pub(super) raw_body: Vec<u8>,
    /// Counts that, and what is made of it, until the request is answered.
    _upload: Option<Upload>,
    query: HashMap<String, String>,
    connection: Option<Connection>,
}

impl Call {
    pub(super) fn view(&self) -> Result<View> {
        Ok(self.site.service.view(self.caller()?)?)
    }
}

impl Call<AdminView> {
    pub(super) fn view(&self) -> Result<AdminView> {
        Ok(self.site.service.view(self.caller()?)?.admin()?)
    }
}

impl<R: Change> Call<R> {
    pub(super) async fn apply(&self, change: R) -> Result<R::Answer> {
        Ok(self.site.service.apply(self.caller()?, change).await?)
    }
}

impl<R: Change<Answer: Serialize>> Call<R> {
    /// Answers with the change that is made of the path's job and the body.
    pub(super) async fn on_job<B: DeserializeOwned>(
        mut self,
        make: fn(JobName, B) -> R,
    ) -> Result<Response> {
        let change = make(self.job_name()?, self.take_body()?);
        json(self.apply(change).await?)
    }

    /// The same for the path's run.
    pub(super) async fn on_run<B: DeserializeOwned>(
        mut self,
        make: fn(RunId, B) -> R,
    ) -> Result<Response> {
        let change = make(self.run_id()?, self.take_body()?);
        json(self.apply(change).await?)
    }
}

impl<R> Call<R> {
    pub(super) async fn read(
        route: &Route,
        site: Arc<Site>,
        caller: Option<Caller>,
        request: Request,
    ) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let path = RawPathParams::from_request_parts(&mut parts, &()).await;
        let path = path.map_err(|_| Problem::bad_request("expected a path in UTF-8"))?;
        let subject = path.iter().next().map(|(_, value)| value.to_owned());
        let query = query(route, &parts.uri)?;
        let mut upload = None;
        // Nobody without a token makes the server hold a body.
        let (body, raw_body) = match (&caller, route.raw_body) {
            (None, _) => Default::default(),
            (Some(caller), Some(most)) => {
                let upload = upload.insert(site.uploads.begin(caller.name()));
                (Map::new(), bytes(body, most, Some(upload)).await?)
            }
            (Some(_), None) => (
                object(&bytes(body, MAX_BODY_BYTES, None).await?)?,
                Vec::new(),
            ),
        };
        if let Some(key) = body.keys().next().filter(|_| route.body.is_none()) {
            return Err(Problem::invalid(
                &pointer_step(key),
                format!("unknown key `{key}`: this route takes no body"),
            ));
        }
        Ok(Self {
            site,
            caller,
            uses: PhantomData,
            headers: parts.headers,
            subject: subject.unwrap_or_default(),
            body,
            raw_body,
            _upload: upload,
            query,
            connection: parts.extensions.remove(),
        })
    }

    /// Waits for an answer that may be long in coming, without holding up other clients or a shutdown.
    pub(super) async fn hold<T>(&self, answer: impl Future<Output = Result<T>>) -> Result<T> {
        self.connection.iter().for_each(Connection::begin_to_wait);
        let mut closing = self.site.closing.clone();
        tokio::select! {
            biased;
            answer = answer => answer,
            _ = closing.wait_for(|&closing| closing) => {
                Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down"))
            }
        }
    }

    fn caller(&self) -> Result<&Caller> {
        self.caller.as_ref().ok_or_else(super::no_token)
    }

    pub(super) fn job_name(&self) -> Result<JobName> {
        self.subject
            .parse()
            .map_err(|rule| self.no_such("job", rule))
    }

    pub(super) fn run_id(&self) -> Result<RunId> {
        self.subject
            .parse()
            .map_err(|rule| self.no_such("run", rule))
    }

    fn no_such(&self, thing: &str, rule: InvalidId) -> Problem {
        Problem::not_found(format!(
            "there is no {thing} `{}`: {rule}",
            self.subject.escape_debug()
        ))
    }

    /// The body as one of the request types.
    pub(super) fn take_body<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_path_to_error::deserialize(Value::Object(std::mem::take(&mut self.body))).map_err(
            |error| {
                let steps = error.path().iter().map(|segment| match segment {
                    Segment::Seq { index } => format!("/{index}"),
                    Segment::Map { key } => pointer_step(key),
                    Segment::Enum { .. } | Segment::Unknown => String::new(),
                });
                Problem::invalid(&steps.collect::<String>(), error.inner().to_string())
            },
        )
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.query.get(name).cloned()
    }

    /// A query parameter, which `read` turns down unless it is what is `expected`.
    pub(super) fn parameter<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let refuse = |text: &str| {
            Problem::bad_request(format!(
                "{name}: expected {expected}, found `{}`",
                text.escape_debug()
            ))
        };
        self.query
            .get(name)
            .map(|text| read(text).ok_or_else(|| refuse(text)))
            .transpose()
    }

    pub(super) fn instant(&self, name: &str) -> Result<Option<Timestamp>> {
        self.parameter(name, "an instant such as `2026-03-03T10:00:00Z`", |text| {
            // An offset's `+` arrives as a space unless it was escaped.
            text.parse()
                .ok()
                .or_else(|| text.replace(' ', "+").parse().ok())
        })
    }

    pub(super) fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        self.parameter(name, expected, |text| text.parse().ok())
    }

    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.parsed(name, "`true` or `false`")?.unwrap_or(false))
    }

    /// The parameter `state`, which names one of `all`.
    pub(super) fn state<T: Copy + ToString>(&self, all: &[T]) -> Result<Option<T>> {
        let words = Vec::from_iter(all.iter().map(T::to_string));
        self.parameter("state", &format!("one of {}", words.join(", ")), |text| {
            words.iter().position(|word| word == text).map(|at| all[at])
        })
    }

    pub(super) fn cursor<T: FromStr>(&self) -> Result<Option<T>> {
        self.parsed("cursor", "the `next_cursor` of an earlier page")
    }

    pub(super) fn limit(&self) -> Result<usize> {
        let read = |text: &str| {
            text.parse()
                .ok()
                .filter(|limit| (1..=MAX_LIMIT).contains(limit))
        };
        Ok(self
            .parameter("limit", &format!("a number from 1 to {MAX_LIMIT}"), read)?
            .unwrap_or(DEFAULT_LIMIT))
    }

    /// Where users find a resource, for a `Location` header.
    pub(super) fn location(&self, collection: &str, name: &impl std::fmt::Display) -> String {
        format!("{}{API}/{collection}/{name}", self.site.prefix())
    }
}

fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn query(route: &Route, uri: &Uri) -> Result<HashMap<String, String>> {
    let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(uri)
        .map_err(|error| Problem::bad_request(error.body_text()))?;
    let known = route
        .parameters
        .iter()
        .filter(|parameter| parameter.place == Place::Query);
    let known: Vec<&str> = known.map(|parameter| parameter.name).collect();
    let mut query = HashMap::new();
    for (name, value) in pairs {
        if !known.contains(&name.as_str()) {
            let takes = if known.is_empty() {
                "none".into()
            } else {
                format!("`{}`", known.join("`, `"))
            };
            let name = name.escape_debug();
            return Err(Problem::bad_request(format!(
                "unknown query parameter `{name}`; this route takes {takes}"
            )));
        }
        if query.insert(name.clone(), value).is_some() {
            return Err(Problem::bad_request(format!(
                "the query parameter `{name}` is given twice"
            )));
        }
    }
    Ok(query)
}

async fn bytes(body: Body, most: usize, mut upload: Option<&mut Upload>) -> Result<Vec<u8>> {
    let read = async {
        let (mut chunks, mut bytes, mut length) = (body.into_data_stream(), Some(Vec::new()), 0);
        while length <= MAX_DROPPED_BYTES
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|error| {
                Problem::bad_request(format!("the body cannot be read: {error}"))
            })?;
            length += chunk.len();
            if let Some(kept) = bytes.as_mut().filter(|_| length <= most) {
                match upload.as_mut().is_none_or(|it| it.grow_to(length)) {
                    true => kept.extend_from_slice(&chunk),
                    false => bytes = None,
                }
            }
        }
        if length > most {
            let detail = format!("expected a body of at most {} MiB", most >> 20);
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        bytes.ok_or_else(|| {
            let detail = "this token has too many long requests under way; send it again";
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
        })
    };
    tokio::time::timeout(BODY_TIMEOUT, read)
        .await
        .map_err(|_| {
            let detail = format!(
                "expected the whole body within {} seconds",
                BODY_TIMEOUT.as_secs()
            );
            Problem::new(StatusCode::REQUEST_TIMEOUT, detail)
        })?
}

/// Reads JSON whatever the `Content-Type` says, since `curl -d` calls it a form. No body is `{}`.
fn object(bytes: &[u8]) -> Result<Map<String, Value>> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        return Err(Problem::bad_request("expected a body in UTF-8"));
    }
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    match serde_json::from_str(&text) {
        Ok(Value::Object(object)) => InexactNumber::find(&text).map_or(Ok(object), |number| {
            Err(Problem::invalid("", format!("the request has {number}")))
        }),
        Ok(_) => Err(Problem::invalid("", "expected a JSON object")),
        Err(error) => Err(Problem::bad_request(format!(
            "the body is not JSON: {error}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;
    use crate::uploads::Uploads;

    #[tokio::test]
    async fn a_token_holds_only_so_many_long_bodies() {
        const LONG: usize = 8 << 20;
        let uploads = Uploads::default();
        let send = async |token: &str, length: usize| {
            let mut upload = uploads.begin(token);
            match bytes(vec![0_u8; length].into(), LONG, Some(&mut upload)).await {
                Ok(_) => Ok(upload),
                Err(problem) => Err(problem.into_response().status()),
            }
        };
        let mut held = Vec::new();
        for _ in 0..8 {
            held.push(send("a", LONG).await.expect("room"));
        }
        assert_eq!(
            send("a", LONG).await.err(),
            Some(StatusCode::SERVICE_UNAVAILABLE)
        );
        assert!(send("a", 1000).await.is_ok() && send("b", LONG).await.is_ok());
        held.pop();
        assert!(send("a", LONG).await.is_ok());
    }
}
