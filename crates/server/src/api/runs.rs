//! The routes of runs and their logs.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Serialize;
use tocsin_engine::{RunState, StepName};
use tocsin_runtime::service::log::{Cursor, LogReader, Piece, Scope};
use tocsin_runtime::service::once::Once;
use tocsin_runtime::service::steps::items::{self, ItemFilter};
use tocsin_runtime::service::{RunFilter, View, change};

use super::call::Call;
use super::json;
use crate::problem::{Problem, Result};
use crate::site::Site;

/// A log in pieces, each with the cursor that follows it.
const FRAMES: &str = "application/vnd.tocsin.log";

const MAX_KEY_BYTES: usize = 255;
const LOG_POLL: Duration = Duration::from_millis(200);

pub(super) async fn trigger(mut call: Call<change::Trigger>) -> Result<Response> {
    let (name, key, request) = (
        call.job_name()?,
        idempotency_key(&call.headers)?,
        call.take_body()?,
    );
    let made = call.apply(change::Trigger(name, request, key)).await?;
    let location = [(header::LOCATION, call.location("runs", &made.answer.id))];
    Ok((StatusCode::CREATED, location, replayable(made)).into_response())
}

pub(super) async fn trigger_many(mut call: Call<change::TriggerMany>) -> Result<Response> {
    let (name, key) = (call.job_name()?, idempotency_key(&call.headers)?);
    let change = change::TriggerMany(name, call.take_body()?, key);
    Ok((StatusCode::CREATED, replayable(call.apply(change).await?)).into_response())
}

pub(super) async fn announce(mut call: Call<change::Announce>) -> Result<Response> {
    let (key, request) = (idempotency_key(&call.headers)?, call.take_body()?);
    Ok(replayable(
        call.apply(change::Announce(request, key)).await?,
    ))
}

fn replayable(made: Once<impl Serialize>) -> Response {
    let replayed = made.is_repeat.then_some([("idempotency-replayed", "true")]);
    (replayed, Json(made.answer)).into_response()
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let Some(value) = headers.get("idempotency-key") else {
        return Ok(None);
    };
    match value.to_str() {
        Ok(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(Some(key.to_owned())),
        _ => Err(Problem::bad_request(format!(
            "expected an Idempotency-Key of 1 to {MAX_KEY_BYTES} ASCII characters"
        ))),
    }
}

pub(super) async fn preview_backfill(mut call: Call) -> Result<Response> {
    let (name, request) = (call.job_name()?, call.take_body()?);
    json(call.view()?.preview_backfill(name, request, None).await?)
}

pub(super) async fn recover(mut call: Call<change::Recover>) -> Result<Response> {
    let request = call.take_body()?;
    json(call.apply(change::Recover(request)).await?)
}

pub(super) async fn preview_recovery(mut call: Call) -> Result<Response> {
    let request = call.take_body()?;
    json(call.view()?.preview_recovery(request).await?)
}

pub(super) async fn list(call: Call) -> Result<Response> {
    let filter = RunFilter {
        job: call.parsed("job", "a job's name")?,
        state: call.state(RunState::ALL)?,
        tag: call.text("tag"),
        from: call.instant("from")?,
        to: call.instant("to")?,
        after: call.cursor()?,
    };
    json(call.view()?.runs(filter, call.limit()?).await?)
}

pub(super) async fn get(call: Call) -> Result<Response> {
    json(call.view()?.run(call.run_id()?).await?)
}

pub(super) async fn cancel(call: Call<change::Cancel>) -> Result<Response> {
    let change = change::Cancel(call.run_id()?);
    json(call.apply(change).await?)
}

pub(super) async fn output(call: Call) -> Result<Response> {
    let id = call.run_id()?;
    json(call.view()?.output(id).await?)
}

pub(super) async fn outputs(call: Call) -> Result<Response> {
    let (id, only) = (call.run_id()?, step(&call)?);
    json(call.view()?.outputs(id, only).await?)
}

pub(super) async fn items(call: Call) -> Result<Response> {
    let missing = || Problem::bad_request("expected `step`, the name of a step with `for_each`");
    let filter = ItemFilter {
        step: step(&call)?.ok_or_else(missing)?,
        item: item(&call)?,
        state: call.state(&items::STATES)?,
        after: call.cursor()?,
    };
    let page = call
        .view()?
        .items(call.run_id()?, filter, call.limit()?)
        .await?;
    json(page)
}

fn item(call: &Call) -> Result<Option<u32>> {
    call.parsed("item", "a number from 0")
}

fn step(call: &Call) -> Result<Option<StepName>> {
    call.parsed("step", "a step's name")
}

fn scope(call: &Call) -> Result<Scope> {
    let attempt = call.parameter("attempt", "a number from 1", |text| {
        text.parse().ok().filter(|&number| number > 0)
    })?;
    match (attempt, step(call)?, item(call)?) {
        (None, None, None) => Ok(Scope::All),
        (Some(number), None, None) => Ok(Scope::Attempt(number)),
        (None, Some(step), item) => Ok(Scope::Step(step, item)),
        (_, None, Some(_)) => Err(Problem::bad_request("`item` needs `step`")),
        (Some(_), Some(_), _) => Err(Problem::bad_request(
            "expected `attempt` or `step`, found both: attempts are counted through the whole run",
        )),
    }
}

pub(super) async fn log(call: Call) -> Result<Response> {
    let polls = call.flag("poll")?;
    let (scope, follows) = (scope(&call)?, call.flag("follow")? || polls);
    let from = call.parameter("cursor", "the cursor of a frame", Cursor::parse)?;
    let from = from.unwrap_or_default();
    let view = call.view()?;
    let reader = view.open_log(call.run_id()?, scope, follows, from).await?;
    let reader = reader.with_dividers(call.flag("dividers")?);
    if polls {
        return Ok(polled(view.read_log(reader).await?));
    }
    let is_framed = (call.headers.get(header::ACCEPT)).is_some_and(|accept| accept == FRAMES);
    let follower = Arc::new((call.site, view));
    let pieces = stream::try_unfold(Some((reader, true)), move |state| {
        let follower = follower.clone();
        async move {
            let Some((reader, is_behind)) = state else {
                return Ok(None);
            };
            // An error breaks the stream off, so that the client does not take it for the whole log.
            let piece = next_piece(&follower.0, &follower.1, reader, is_behind)
                .await
                .ok_or(io::ErrorKind::Interrupted)?;
            // A quiet log sends nothing, once it has shown that it can be read.
            let is_news = is_behind || !piece.bytes.is_empty() || piece.rest.is_none();
            Ok::<_, io::Error>(Some((
                if is_framed && is_news {
                    frame(&piece)
                } else {
                    piece.bytes
                },
                piece.rest.map(|rest| (rest, piece.is_behind)),
            )))
        }
    });
    let headers = [
        (
            "content-type",
            if is_framed {
                FRAMES
            } else {
                "text/plain; charset=utf-8"
            },
        ),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}

/// One piece, for a client that follows a log and holds no connection.
fn polled(piece: Piece) -> Response {
    let state = match (&piece.rest, piece.is_behind) {
        (None, _) => "complete",
        (Some(_), true) => "behind",
        (Some(_), false) => "open",
    };
    let cursor = piece.cursor.to_string();
    let headers = [
        ("content-type", "text/plain; charset=utf-8"),
        ("log-cursor", &cursor),
        ("log-state", state),
    ];
    (headers, piece.bytes).into_response()
}

fn frame(piece: &Piece) -> Vec<u8> {
    let cursor = (piece.rest.as_ref()).map_or("end".into(), |_| piece.cursor.to_string());
    let head = format!("{} {cursor}\n", piece.bytes.len());
    [head.as_bytes(), &piece.bytes].concat()
}

/// `None` if the server is closing, the token has been revoked, or the log can no longer be read.
async fn next_piece(site: &Site, view: &View, reader: LogReader, is_behind: bool) -> Option<Piece> {
    if !is_behind {
        if site.is_closing() {
            // One last look, since a drain ends just after the last run has.
            return view
                .read_log(reader)
                .await
                .ok()
                .filter(|piece| piece.rest.is_none() || piece.is_behind);
        }
        tokio::time::sleep(LOG_POLL).await;
        view.check_token().await.ok()?;
    }
    view.read_log(reader).await.ok()
}
