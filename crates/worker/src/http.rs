//! The HTTP action.

pub(crate) mod body;
mod client;

use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_TYPE, DATE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use tocsin_engine::{Action, Assignment, Ending, Http, InexactNumber, Outcome, Workflow, template};
use tokio::time::Instant;

pub(crate) use self::client::{Client, Request, describe};
use crate::log::Log;
use crate::secrets::{self, Markup, Secrets};
use crate::stop::reading_files;
use crate::{Context, Runner, Sink, idempotency_key, task};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(1);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);
const MAX_LOGGED_BYTES: usize = 64 << 10;

impl Runner for Client {
    type Action = Http;

    fn select<'a>(&self, action: &'a Action) -> Option<&'a Http> {
        match action {
            Action::Http(request) => Some(request),
            _ => None,
        }
    }

    async fn run(&self, action: &Http, context: Context<'_>) -> Ending {
        let Context {
            assignment,
            sink,
            mut stop,
            ..
        } = context;
        let timeout = assignment.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let began = Instant::now();
        let secrets = tokio::select! {
            biased;
            ending = stop.interrupted(began, Some(timeout)) => return reading_files(ending, assignment),
            secrets = Secrets::of(assignment) => secrets,
        };
        tokio::select! {
            biased;
            ending = stop.interrupted(began, Some(timeout)) => ending,
            result = async { exchange(self, action, assignment, secrets?, sink).await } => {
                result.unwrap_or_else(|cause| Ending::because(Outcome::Failed, cause))
            }
        }
    }
}

async fn exchange(
    client: &Client,
    action: &Http,
    assignment: &Assignment,
    mut secrets: Secrets,
    sink: Option<Sink<'_>>,
) -> Result<Ending, String> {
    let request = request(action, assignment, &mut secrets);
    let mask = secrets.web_mask();
    let request = request.map_err(|cause| mask.text(&cause))?;
    let mut log = Log::new(sink, mask.clone());
    // As it was written: parsing changes a URL in more ways than a mask can know.
    log.write(format!("{} {}\n", action.method, action.url).as_bytes());

    let is_listed = |status: StatusCode| action.expect.contains(&status.as_u16());
    let response = client.send(request, |status| !is_listed(status)).await;
    let response = response.map_err(|cause| mask.text(&cause))?;
    let status = response.status();
    log.write(format!("{status}\n").as_bytes());
    let retry_after = retry_after(response.headers(), SystemTime::now());
    // One byte past the limit shows that it was passed.
    let wanted = assignment
        .task
        .as_ref()
        .map_or(0, |_| Workflow::MAX_OUTPUT_BYTES + 1);
    let body = log_body(response, &mut log, wanted).await;

    let cause = if is_listed(status) || (action.expect.is_empty() && status.is_success()) {
        match body {
            Ok(body) => {
                let ending = Ending::new(Outcome::Succeeded);
                return Ok(match assignment.task {
                    Some(_) => task::with_output(ending, output_of(body), &mask),
                    None => ending,
                });
            }
            Err(cause) => mask.text(&cause),
        }
    } else if action.expect.is_empty() {
        format!("expected a 2xx status, found {status}")
    } else {
        let listed: Vec<_> = action.expect.iter().map(u16::to_string).collect();
        format!("expected status {}, found {status}", listed.join(" or "))
    };
    let mut ending = Ending::because(Outcome::Failed, cause);
    ending.retry_after = retry_after;
    Ok(ending)
}

/// A body as a step's output. One that is not JSON is a string.
fn output_of(body: Result<String, String>) -> Result<Value, task::NoOutput> {
    // The request has done its work, so only a step that reads this output is to fail.
    let text = body.map_err(task::NoOutput::NotKept)?;
    task::check_size("the answer's body", text.len())?;
    let Ok(value) = task::parse(&text) else {
        return Ok(text.into());
    };
    let Some(number) = InexactNumber::find(&text) else {
        return Ok(value);
    };
    let cause = format!("the answer's body has {number}");
    // Long decimals are common in answers that no step reads, and the job cannot change them.
    Err(match number.is_integer() {
        true => task::NoOutput::Refused(cause),
        false => task::NoOutput::NotKept(cause),
    })
}

fn request(
    action: &Http,
    assignment: &Assignment,
    secrets: &mut Secrets,
) -> Result<Request, String> {
    let url = secrets
        .expand_url(&action.url)
        .map_err(|error| format!("in `http.url`: {error}"))?;
    let mut request = Request::new(&action.method, &url)?;
    for (name, written) in &action.headers {
        let value = secrets
            .expand(written)
            .map_err(|error| format!("in `http.headers.{name}`: {error}"))?;
        request.add_header(name, &value)?;
    }
    if !request.headers.contains_key("idempotency-key") {
        request.add_header("idempotency-key", &idempotency_key(assignment))?;
    }
    if let Some(mut body) = action.body.clone() {
        let content_type = request.headers.get(CONTENT_TYPE);
        let markup = content_type.and_then(|it| Markup::of(it.to_str().ok()?));
        let has_run_data = |text: &str| template::references(text).any(|it| it.is_about_run());
        let expanded = match (&mut body, markup) {
            (Value::String(text), Some(markup)) if has_run_data(text) => {
                secrets.expand_body(text, markup).map(|it| *text = it)
            }
            (body, _) => expand_strings(body, secrets),
        };
        expanded.map_err(|error| format!("in `http.body`: {error}"))?;
        let (text, media_type) = match body {
            Value::String(text) => (text, "text/plain; charset=utf-8"),
            json => (json.to_string(), "application/json"),
        };
        request
            .headers
            .entry(CONTENT_TYPE)
            .or_insert(HeaderValue::from_static(media_type));
        request.body = Some(text.into());
    }
    Ok(request)
}

/// Expanding before the JSON is written keeps a value's quotes inside its string.
fn expand_strings(value: &mut Value, secrets: &mut Secrets) -> Result<(), secrets::Error> {
    match value {
        Value::String(text) => secrets.expand_json(text).map(|expanded| *value = expanded),
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| expand_strings(item, secrets)),
        Value::Object(table) => table
            .values_mut()
            .try_for_each(|item| expand_strings(item, secrets)),
        _ => Ok(()),
    }
}

/// Reads to the end even past what is logged, since hanging up may abort the other side's work.
///
/// Returns at least the first `wanted` bytes of its text, or why it has none.
async fn log_body(
    mut response: Response,
    log: &mut Log<'_>,
    wanted: usize,
) -> Result<Result<String, String>, String> {
    let mut reader = body::Reader::new(response.headers_mut());
    let mut decoder = body::Text::new(response.headers());
    let compressed = body::still_compressed(response.headers());
    let mut kept = String::new();
    let (mut size, mut fits, mut ends_line, mut is_last) = (0, true, true, false);
    while !is_last {
        let chunk = reader.next_chunk(&mut response).await?;
        is_last = chunk.is_none();
        let bytes = chunk.as_ref().map_or(&[][..], AsRef::as_ref);
        size += bytes.len() as u64;
        if compressed.is_some() || (!fits && kept.len() >= wanted) {
            continue;
        }
        let text = decoder.push(bytes, is_last);
        if kept.len() < wanted {
            kept += &text;
        }
        fits = fits && log.write_up_to(MAX_LOGGED_BYTES, text.as_bytes());
        ends_line = text.chars().next_back().map_or(ends_line, |c| c == '\n');
    }
    let compressed = compressed.filter(|_| size > 0);
    if let Some(cause) = &compressed {
        log.write(format!("[{cause}]\n").as_bytes());
    } else if !fits {
        log.cut();
        log.write(format!("\n[the body is cut here; it had {size} bytes]\n").as_bytes());
    } else if !ends_line {
        log.write(b"\n");
    }
    log.finish();
    Ok(compressed.or_else(|| decoder.fault()).map_or(Ok(kept), Err))
}

pub(crate) fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name| {
        headers
            .get(name)?
            .to_str()
            .ok()
            .filter(|text| !text.is_empty())
    };
    let date = |text| httpdate::parse_http_date(text).ok();
    let asked = text(RETRY_AFTER)?;
    let wait = if asked.bytes().all(|byte| byte.is_ascii_digit()) {
        asked.parse().map_or(Duration::MAX, Duration::from_secs)
    } else {
        // The date is by the other side's clock, which may differ from ours.
        let sent = text(DATE).and_then(date).unwrap_or(now);
        date(asked)?.duration_since(sent).unwrap_or_default()
    };
    Some(wait.min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_capped() {
        let now = httpdate::parse_http_date("Mon, 02 Mar 2026 09:00:00 GMT").unwrap();
        for (asked, sent, seconds) in [
            ("120", "", Some(120)),
            ("86400", "", Some(3600)),
            ("99999999999999999999999", "", Some(3600)),
            ("Mon, 02 Mar 2026 09:00:30 GMT", "", Some(30)),
            (
                "Mon, 02 Mar 2026 08:00:30 GMT",
                "Mon, 02 Mar 2026 08:00:00 GMT",
                Some(30),
            ),
            ("Mon, 02 Mar 2026 08:00:30 GMT", "", Some(0)),
            ("Tue, 03 Mar 2026 09:00:00 GMT", "", Some(3600)),
            ("-1", "", None),
            ("", "", None),
        ] {
            let pairs = [(RETRY_AFTER, asked), (DATE, sent)];
            let headers =
                HeaderMap::from_iter(pairs.map(|(name, text)| (name, text.parse().unwrap())));
            assert_eq!(
                retry_after(&headers, now),
                seconds.map(Duration::from_secs),
                "{asked}"
            );
        }
    }
}
