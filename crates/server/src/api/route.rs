//! All that is said about one route, for the router and the OpenAPI document alike.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use futures_util::future::BoxFuture;
use tocsin_api::Role;
use tocsin_runtime::service::{Caller, Restricted};

use super::call::Call;
use super::shape::Shape;
use crate::problem::Result;
use crate::site::Site;

pub(super) const API: &str = "/api/v1";

type Handler = Box<
    dyn Fn(
            &'static Route,
            Arc<Site>,
            Option<Caller>,
            Request,
        ) -> BoxFuture<'static, Result<Response>>
        + Send
        + Sync,
>;

pub(super) struct Route {
    pub(super) method: Method,
    pub(super) path: String,
    /// The least role; unset where no token is needed.
    pub(super) role: Option<Role>,
    /// Whether the revoked token of a worker is good for it too.
    pub(super) is_for_leaving: bool,
    /// OpenAPI's `operationId`, which becomes a function's name in generated clients.
    pub(super) id: &'static str,
    pub(super) summary: &'static str,
    pub(super) parameters: Vec<Parameter>,
    pub(super) body: Option<Shape>,
    pub(super) needs_body: bool,
    /// Set if its handler reads the body itself: the most bytes that this may have.
    pub(super) raw_body: Option<usize>,
    pub(super) answers: Vec<(StatusCode, Option<Shape>)>,
    pub(super) handler: Handler,
}

/// A query parameter or a header.
#[derive(Clone, Copy)]
pub(super) struct Parameter {
    pub(super) place: Place,
    pub(super) name: &'static str,
    /// A JSON Schema type.
    pub(super) kind: &'static str,
    pub(super) meaning: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    Query,
    Header,
}

impl Route {
    /// A route under the API's prefix. It needs the role that the service asks of its handler's `R`.
    pub(super) fn new<
        R: Restricted + 'static,
        F: Future<Output = Result<Response>> + Send + 'static,
    >(
        method: Method,
        path: &str,
        id: &'static str,
        summary: &'static str,
        handler: fn(Call<R>) -> F,
    ) -> Self {
        Self {
            method,
            path: format!("{API}{path}"),
            role: Some(R::ROLE),
            is_for_leaving: false,
            id,
            summary,
            parameters: Vec::new(),
            body: None,
            needs_body: false,
            raw_body: None,
            answers: Vec::new(),
            handler: Box::new(move |route, site, caller, request| {
                Box::pin(
                    async move { handler(Call::read(route, site, caller, request).await?).await },
                )
            }),
        }
    }

    /// Takes the route out from under the prefix.
    pub(super) fn at_root(mut self) -> Self {
        self.path.drain(..API.len());
        self
    }

    /// Takes the route out from under the prefix, and lets anyone use it.
    pub(super) fn open_to_all(self) -> Self {
        Self {
            role: None,
            ..self.at_root()
        }
    }

    pub(super) fn for_leaving(mut self) -> Self {
        self.is_for_leaving = true;
        self
    }

    pub(super) fn query(
        self,
        name: &'static str,
        kind: &'static str,
        meaning: &'static str,
    ) -> Self {
        self.with(Parameter {
            place: Place::Query,
            name,
            kind,
            meaning,
        })
    }

    pub(super) fn header(self, name: &'static str, meaning: &'static str) -> Self {
        self.with(Parameter {
            place: Place::Header,
            name,
            kind: "string",
            meaning,
        })
    }

    pub(super) fn if_match(self) -> Self {
        self.header(
            "If-Match",
            "The job's `ETag` as it was read. If it has changed since, the answer is 412.",
        )
    }

    pub(super) fn takes(self, body: Shape) -> Self {
        Self {
            needs_body: true,
            ..self.may_take(body)
        }
    }

    pub(super) fn takes_raw(self, body: Shape, most: usize) -> Self {
        Self {
            raw_body: Some(most),
            ..self.takes(body)
        }
    }

    pub(super) fn may_take(self, body: Shape) -> Self {
        Self {
            body: Some(body),
            ..self
        }
    }

    pub(super) fn gives(self, answer: Shape) -> Self {
        self.answers(StatusCode::OK, Some(answer))
    }

    pub(super) fn creates(self, answer: Shape) -> Self {
        self.answers(StatusCode::CREATED, Some(answer))
    }

    pub(super) fn gives_nothing(self) -> Self {
        self.answers(StatusCode::NO_CONTENT, None)
    }

    pub(super) fn lists(self, page: Shape) -> Self {
        self.query(
            "limit",
            "integer",
            "How many to list: 1 to 1,000, and 100 if not given.",
        )
        .query("cursor", "string", "The `next_cursor` of the page before.")
        .gives(page)
    }

    fn with(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }

    fn answers(mut self, status: StatusCode, shape: Option<Shape>) -> Self {
        self.answers.push((status, shape));
        self
    }
}
