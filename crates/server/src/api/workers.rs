//! The routes of workers.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tocsin_api::workers::{
    AttemptReport, Leave, MAX_REPORT_ITEMS, RefusalCode, RefusedItem, Report, WorkerId,
};
use tocsin_engine::InexactNumber;
use tocsin_runtime::service::change;

use super::call::Call;
use super::json;
use crate::problem::{Problem, Result};

/// A longer report is read on a thread where that holds up no other request.
const LONGEST_READ_HERE: usize = 64 << 10;

/// A message about a value may quote all of it.
const MAX_DETAIL_BYTES: usize = 500;

pub(super) fn worker_id<R>(call: &Call<R>) -> Result<WorkerId> {
    call.subject.parse().map_err(Problem::bad_request)
}

pub(super) async fn register(mut call: Call<change::RegisterWorker>) -> Result<Response> {
    let change = change::RegisterWorker(worker_id(&call)?, call.take_body()?);
    json(call.apply(change).await?)
}

pub(super) async fn poll(mut call: Call<change::PollWork>) -> Result<Response> {
    let change = change::PollWork(worker_id(&call)?, call.take_body()?);
    json(call.hold(call.apply(change)).await?)
}

pub(super) async fn report(mut call: Call<change::ReportWork>) -> Result<Response> {
    let (id, body) = (worker_id(&call)?, std::mem::take(&mut call.raw_body));
    let (report, mut refused) =
        match body.len() {
            ..=LONGEST_READ_HERE => read_report(&body)?,
            _ => (tokio::task::spawn_blocking(move || read_report(&body)).await).map_err(
                |error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
            )??,
        };
    let mut answer = call.apply(change::ReportWork(id, report)).await?;
    answer.refused.append(&mut refused);
    json(answer)
}

pub(super) async fn adopt(mut call: Call<change::AdoptWorker>) -> Result<Response> {
    let change = change::AdoptWorker(worker_id(&call)?, call.take_body()?);
    call.apply(change).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn leave(call: Call<change::RemoveWorker>) -> Result<Response> {
    let received = call.parsed("received", "an attempt's number")?;
    call.apply(change::RemoveWorker(worker_id(&call)?, Leave { received }))
        .await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn watches(mut call: Call<change::RenewWatches>) -> Result<Response> {
    let change = change::RenewWatches(worker_id(&call)?, read_body(&mut call).await?);
    json(call.apply(change).await?)
}

pub(super) async fn files(mut call: Call<change::ReadWatchedFiles>) -> Result<Response> {
    let change = change::ReadWatchedFiles(worker_id(&call)?, read_body(&mut call).await?);
    json(call.apply(change).await?)
}

pub(super) async fn found(mut call: Call<change::ReportFinding>) -> Result<Response> {
    let change = change::ReportFinding(worker_id(&call)?, read_body(&mut call).await?);
    json(call.apply(change).await?)
}

/// Reads a body that may be as long as a report.
async fn read_body<R, T: DeserializeOwned + Send + 'static>(call: &mut Call<R>) -> Result<T> {
    let body = std::mem::take(&mut call.raw_body);
    let read = match body.len() {
        ..=LONGEST_READ_HERE => serde_json::from_slice(&body),
        _ => (tokio::task::spawn_blocking(move || serde_json::from_slice(&body)).await)
            .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?,
    };
    read.map_err(|error| {
        Problem::bad_request(shortened(format!("the body cannot be read: {error}")))
    })
}

/// Reads each item by itself, so that one that is faulty does not keep the others from being stored.
fn read_report(body: &[u8]) -> Result<(Report, Vec<RefusedItem>)> {
    #[derive(Deserialize)]
    struct Numbered {
        number: u64,
    }

    let items: Report<&RawValue> = serde_json::from_slice(body).map_err(|error| {
        Problem::bad_request(shortened(format!("the body is not a report: {error}")))
    })?;
    if items.attempts.len() > MAX_REPORT_ITEMS {
        let detail = format!("expected at most {MAX_REPORT_ITEMS} items in a report");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    let (mut attempts, mut refused) = (Vec::new(), Vec::new());
    for (index, text) in items.attempts.iter().map(|it| it.get()).enumerate() {
        match read_item(text) {
            Ok(item) => attempts.push(item),
            Err(detail) => {
                let Numbered { number } = serde_json::from_str(text).map_err(|_| {
                    let pointer = format!("/attempts/{index}/number");
                    Problem::invalid(&pointer, "expected an attempt's number")
                })?;
                refused.push(RefusedItem {
                    number,
                    code: RefusalCode::Invalid,
                    detail: shortened(detail),
                });
            }
        }
    }
    Ok((Report { attempts }, refused))
}

fn read_item(text: &str) -> Result<AttemptReport, String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Part<'a> {
        #[serde(borrow, alias = "value")]
        output: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Parts<'a> {
        #[serde(borrow)]
        result: Option<Part<'a>>,
        #[serde(borrow)]
        checkpoint: Option<Part<'a>>,
    }

    let mut reader = serde_json::Deserializer::from_str(text);
    let item: AttemptReport =
        serde_path_to_error::deserialize(&mut reader).map_err(|error| error.to_string())?;
    if item.checkpoint.is_some() || item.result.as_ref().is_some_and(|it| it.output.is_some()) {
        let parts: Parts<'_> = serde_json::from_str(text).map_err(|error| error.to_string())?;
        for (name, part) in [("output", parts.result), ("checkpoint", parts.checkpoint)] {
            if let Some(number) = part.and_then(|it| InexactNumber::find(it.output?.get())) {
                return Err(format!("the {name} has {number}"));
            }
        }
    }
    Ok(item)
}

fn shortened(mut detail: String) -> String {
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    detail
}
