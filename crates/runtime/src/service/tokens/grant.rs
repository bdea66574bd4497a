//! Checking what a new token lets its workers take.

use std::collections::BTreeSet;

use tocsin_api::{Grant, NewToken, Role};
use tocsin_config::{parse_handler_glob, parse_label};
use tocsin_engine::Action;

use crate::file::program;
use crate::service::{Result, ServiceError};

/// The grant is read at each of a worker's requests.
const MAX_COUNT: usize = 64;

pub(super) fn of(request: &NewToken) -> Result<Grant> {
    let given = [
        ("/labels", "labels", !request.labels.is_empty()),
        ("/default", "`default`", request.default),
        ("/handlers", "handlers", !request.handlers.is_empty()),
    ];
    match (request.role, given.into_iter().find(|it| it.2)) {
        (Role::Worker, None) => Err(ServiceError::invalid(
            "/role",
            "a worker with this token could take no job; give it a label, a handler, or `default` for the jobs that name no label",
        )),
        (Role::Worker, Some(_)) | (_, None) => Ok(Grant {
            labels: each("labels", &request.labels, label)?,
            default: request.default,
            handlers: each("handlers", &request.handlers, parse_handler_glob)?,
        }),
        (role, Some((pointer, what, _))) => Err(ServiceError::invalid(
            pointer,
            format!("expected the role worker in a token with {what}, found {role}"),
        )),
    }
}

fn each(
    key: &str,
    texts: &[String],
    parse: fn(&str) -> Result<String, String>,
) -> Result<BTreeSet<String>> {
    if texts.len() > MAX_COUNT {
        let message = format!("expected at most {MAX_COUNT} {key}, found {}", texts.len());
        return Err(ServiceError::invalid(&format!("/{key}"), message));
    }
    let parsed = texts.iter().enumerate().map(|(at, text)| {
        parse(text).map_err(|message| ServiceError::invalid(&format!("/{key}/{at}"), message))
    });
    parsed.collect()
}

/// Placement knows handlers and programs as labels, so such a label would get a worker their jobs.
fn label(text: &str) -> Result<String, String> {
    let reserved = [Action::HANDLER_LABEL, program::LABEL];
    match reserved.iter().find(|prefix| text.starts_with(*prefix)) {
        Some(prefix) => Err(format!(
            "labels that start with `{prefix}` are reserved, found {text:?}; a token lists its handlers apart from its labels"
        )),
        None => parse_label(text),
    }
}
