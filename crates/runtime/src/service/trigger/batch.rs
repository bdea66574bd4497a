//! Many triggers of one job in one transaction.

use tocsin_api::{NewRun, NewRuns, Triggered};
use tocsin_engine::JobName;
use tocsin_store::Receipt;

use super::{check, due_at, enqueue};
use crate::Pass;
use crate::service::once::{Once, once};
use crate::service::{Result, Service, ServiceError, params};

/// One mistake is often made in every run.
const MAX_FAULTS: usize = 20;

pub(crate) async fn trigger(
    service: &Service,
    name: JobName,
    request: NewRuns,
    key: Option<String>,
) -> Result<Once<Triggered>> {
    let (count, most) = (request.runs.len(), NewRuns::MAX_RUNS);
    if !(1..=most).contains(&count) {
        let message = format!("expected 1 to {most} runs, found {count}");
        return Err(ServiceError::invalid("/runs", message));
    }
    let delays = of_each(request.runs.iter().map(|run| {
        check_plain(run)?;
        check(run)
    }))?;
    let body = serde_json::to_value(&request)?;
    let bytes = body.to_string().len();
    if bytes > NewRuns::MAX_BYTES {
        let most = NewRuns::MAX_BYTES >> 20;
        let message = format!("expected at most {most} MiB of JSON, found {bytes} bytes");
        return Err(ServiceError::invalid("/runs", message));
    }

    let (touches, scope) = (name.clone().into(), Receipt::scope_of(&name));
    // No key has a line break, so a single trigger's answer is never taken for a batch's.
    let key = key.map(|key| format!("batch\n{key}"));
    let refusal = |made: &Triggered| {
        let first = made
            .ids
            .first()
            .map(ToString::to_string)
            .unwrap_or_default();
        format!(
            "this Idempotency-Key made the runs from {first} with a different body; use a new key"
        )
    };
    let work = move |pass: &mut Pass<'_, '_>| {
        let now = pass.now();
        let machine = pass.defined_job(&name)?;
        let settled = of_each(request.runs.iter().zip(delays).map(|(run, delay)| {
            let params = params::resolve(machine.job(), &run.params)?;
            Ok((due_at(run, delay, now)?, params))
        }))?;
        let runs = request.runs.into_iter().zip(settled);
        let ids = runs.map(|(run, (at, params))| enqueue(machine, at, run, &params));
        Ok(Triggered { ids: ids.collect() })
    };
    // A batch fills a pass. Were many in line, every other request would wait for them all.
    let _turn = service.batch_turn.lock().await;
    once(service, touches, scope, key, body, refusal, work).await
}

/// Forced runs come with every claim of their job, and an occurrence takes a search of its history.
fn check_plain(run: &NewRun) -> Result<()> {
    let key = match run {
        NewRun { force: true, .. } => "force",
        _ if run.occurrence.is_some() => "occurrence",
        _ => return Ok(()),
    };
    let message = format!("`{key}` is for a single trigger, and not for a batch");
    Err(ServiceError::invalid(&format!("/{key}"), message))
}

/// What each run comes to, or else the first faults, each with its run's index.
fn of_each<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut faults) = (Vec::new(), Vec::new());
    for (index, result) in results.enumerate() {
        match result {
            Ok(value) => values.push(value),
            Err(ServiceError::Invalid(found)) => {
                faults.extend(found.into_iter().map(|mut fault| {
                    fault.pointer.insert_str(0, &format!("/runs/{index}"));
                    fault
                }))
            }
            Err(error) => return Err(error),
        }
        if faults.len() >= MAX_FAULTS {
            break;
        }
    }
    match faults.is_empty() {
        true => Ok(values),
        false => Err(ServiceError::Invalid(faults)),
    }
}
