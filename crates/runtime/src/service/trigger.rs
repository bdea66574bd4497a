//! Running a job on request, once however often the request is sent.

pub(super) mod batch;
mod occurrence;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tocsin_api::NewRun;
use tocsin_engine::{
    JobName, Machine, ON_TIME, Refusal, ResolvedParams, Run, RunId, TooDeep, earlier, later,
};

use super::once::{Once, once};
use crate::Error;
use crate::service::{Result, Service, ServiceError, params};

/// Linux allows one environment variable 128 KiB.
const MAX_PAYLOAD_BYTES: usize = 64 * 1024;

pub(crate) async fn trigger(
    service: &Service,
    name: JobName,
    request: NewRun,
    key: Option<String>,
) -> Result<Once<Run>> {
    let delay = check(&request)?;
    let occurrence = match request.occurrence.clone() {
        Some(_) if request.at.is_some() || delay.is_some() || request.payload.is_some() => {
            let message = "an occurrence has its own time and no payload; leave out `at`, `delay` and `payload`";
            return Err(ServiceError::invalid("/occurrence", message));
        }
        Some(text) => Some(occurrence::find(service, name.clone(), text).await?),
        None => None,
    };
    let was_queued = Arc::new(AtomicBool::new(false));
    let finds_queued = was_queued.clone();
    let (scope, body) = (
        tocsin_store::Receipt::scope_of(&name),
        serde_json::to_value(&request)?,
    );
    let refusal = |run: &Run| {
        format!(
            "this Idempotency-Key made run {} from a different body; use a new key",
            run.id
        )
    };
    let mut triggered = once(
        service,
        name.clone().into(),
        scope,
        key,
        body,
        refusal,
        move |pass| {
            let params = params::resolve(pass.defined_job(&name)?.job(), &request.params)?;
            let id = if let Some(occurrence) = occurrence {
                let (id, is_new) =
                    occurrence::queue(pass, &name, occurrence, &params, request.force)?;
                finds_queued.store(!is_new, Ordering::Relaxed);
                if let Some(priority) = request.priority.filter(|_| is_new) {
                    pass.job_of(&id)?.give_priority(&id, priority);
                }
                id
            } else {
                let at = due_at(&request, delay, pass.now())?;
                enqueue(pass.defined_job(&name)?, at, request, &params)
            };
            let run = pass.job_of(&id)?.run(id.number).cloned();
            Ok(run.ok_or(Error::Refused(Refusal::UnknownRun(id)))?)
        },
    )
    .await?;
    if triggered.is_repeat {
        let id = triggered.answer.id.clone();
        let present = service.read(move |db| Ok(db.run_once_called(&id)?)).await?;
        triggered.answer = present.unwrap_or(triggered.answer);
    }
    triggered.is_repeat |= was_queued.load(Ordering::Relaxed);
    Ok(triggered)
}

/// Checks what needs neither the job nor the time, and gives the delay.
fn check(request: &NewRun) -> Result<Option<Duration>> {
    request.payload.iter().try_for_each(check_payload)?;
    let delay = match (&request.at, &request.delay) {
        (Some(_), Some(_)) => {
            return Err(ServiceError::invalid(
                "/delay",
                "expected `at` or `delay`, found both",
            ));
        }
        (_, delay) => delay
            .as_deref()
            .map(tocsin_config::parse_duration)
            .transpose(),
    };
    delay.map_err(|_| {
        ServiceError::invalid(
            "/delay",
            "expected a duration of up to 1000 years, such as `500ms`, `90s` or `1h 30m`",
        )
    })
}

/// When the run is wanted, unless that is at once.
fn due_at(request: &NewRun, delay: Option<Duration>, now: Timestamp) -> Result<Option<Timestamp>> {
    // A mistyped date must not run the job at once, but a caller's clock may be a little slow.
    if let Some(at) = request.at.filter(|&at| at < earlier(now, ON_TIME)) {
        let message =
            format!("expected a time after {now}, found {at}; backfill runs past occurrences");
        return Err(ServiceError::invalid("/at", message));
    }
    Ok(request.at.or(delay.map(|delay| later(now, delay))))
}

fn enqueue(
    machine: &mut Machine,
    at: Option<Timestamp>,
    request: NewRun,
    params: &ResolvedParams,
) -> RunId {
    let id = machine.trigger(at, request.payload);
    machine.give_params(&id, params);
    machine.give_priority(&id, request.priority.unwrap_or_default());
    if request.force {
        machine.force(&id);
    }
    id
}

fn check_payload(payload: &Value) -> Result<()> {
    check_depth("/payload", payload)?;
    let bytes = payload.to_string().len();
    if bytes > MAX_PAYLOAD_BYTES {
        let message = format!(
            "expected at most {} KiB of JSON, which fits an environment variable, found {bytes} bytes",
            MAX_PAYLOAD_BYTES / 1024
        );
        return Err(ServiceError::invalid("/payload", message));
    }
    Ok(())
}

pub(super) fn check_depth(pointer: &str, value: &Value) -> Result<()> {
    TooDeep::check(value).map_err(|error| ServiceError::invalid(pointer, error.to_string()))
}
