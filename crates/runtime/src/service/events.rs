//! Taking events from other systems, once however often they are sent.

use serde::Deserialize;
use serde_json::{Value, json};
use tocsin_api::{NewEvent, Page};
use tocsin_engine::{Event, OsText};
use tocsin_schedule::EventOutcome;

use super::once::{Once, once};
use crate::handle::Scope;
use crate::service::{Result, Service, ServiceError};

const MAX_NAME_BYTES: usize = 255;
/// Linux's longest path.
const MAX_FILE_BYTES: usize = 4096;

fn checked(event: NewEvent) -> Result<Event> {
    let file = event.file.map(OsText::deserialize).transpose();
    let file = file.map_err(|_| {
        ServiceError::invalid(
            "/file",
            "expected a string, or a list of bytes from 1 to 255",
        )
    })?;
    if let Some(file) = &file {
        check("/file", file.as_os_str().as_encoded_bytes(), MAX_FILE_BYTES)?;
    }
    for (pointer, name) in [("/source", &event.source), ("/user", &event.user)] {
        if let Some(name) = name {
            check(pointer, name.as_bytes(), MAX_NAME_BYTES)?;
        }
    }
    Ok(Event {
        kind: event.kind,
        outcome: event.outcome.unwrap_or(EventOutcome::Success),
        source: event.source,
        file,
        user: event.user,
    })
}

fn check(pointer: &str, text: &[u8], most: usize) -> Result<()> {
    let message = if text.is_empty() {
        "expected some text, found none; leave it out if it is unknown".into()
    } else if text.len() > most {
        format!("expected at most {most} bytes, found {}", text.len())
    } else if let Some(at) = text.iter().position(|&byte| byte == 0) {
        format!(
            "expected no NUL, which an environment variable cannot hold, found one at byte {at}"
        )
    } else {
        return Ok(());
    };
    Err(ServiceError::invalid(pointer, message))
}

/// Answers with the list of the runs that the event made, once they are on disk.
///
/// A repeat gets the runs as they were then, since its token may have no right to read what became of them.
pub(crate) async fn announce(
    service: &Service,
    request: NewEvent,
    key: Option<String>,
) -> Result<Once<Value>> {
    let event = checked(request)?;
    let scope = format!("events/{}", event.source.as_deref().unwrap_or_default());
    let request = serde_json::to_value(&event)?;
    let refusal =
        |_: &Value| "this Idempotency-Key came with a different event; use a new key".into();
    once(
        service,
        Scope::Subscribers,
        scope,
        key,
        request,
        refusal,
        move |pass| {
            let runs = pass.announce(&event)?;
            if runs.is_empty() {
                tracing::info!(event = %json!(event), "no job waits for this event");
            }
            Ok(json!(Page::whole(runs)))
        },
    )
    .await
}
