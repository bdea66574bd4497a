//! Running a job on request, once however often the request is sent.

mod occurrence;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use serde_json::Value;
use tocsin_api::NewRun;
use tocsin_engine::{
    JobName, ON_TIME, Refusal, ResolvedParams, Run, RunId, TooDeep, earlier, later,
};

use super::once::{Once, once};
use crate::service::{Result, Service, ServiceError, params};
use crate::{Error, Pass};

/// Linux allows one environment variable 128 KiB.
const MAX_PAYLOAD_BYTES: usize = 64 * 1024;

pub(crate) async fn trigger(
    service: &Service,
    name: JobName,
    request: NewRun,
    key: Option<String>,
) -> Result<Once<Run>> {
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
    let delay = delay.map_err(|_| {
        ServiceError::invalid(
            "/delay",
            "expected a duration of up to 1000 years, such as `500ms`, `90s` or `1h 30m`",
        )
    })?;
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
                id
            } else {
                let at = request.at.or(delay.map(|delay| later(pass.now(), delay)));
                enqueue(pass, &name, at, request, &params)?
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

fn enqueue(
    pass: &mut Pass<'_, '_>,
    name: &JobName,
    at: Option<Timestamp>,
    request: NewRun,
    params: &ResolvedParams,
) -> Result<RunId> {
    let now = pass.now();
    let machine = pass.defined_job(name)?;
    // A mistyped date must not run the job at once, but a caller's clock may be a little slow.
    if let Some(at) = at.filter(|&at| at < earlier(now, ON_TIME)) {
        let message =
            format!("expected a time after {now}, found {at}; backfill runs past occurrences");
        return Err(ServiceError::invalid("/at", message));
    }
    let id = machine.trigger(at, request.payload);
    machine.give_params(&id, params);
    if request.force {
        machine.force(&id);
    }
    Ok(id)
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
