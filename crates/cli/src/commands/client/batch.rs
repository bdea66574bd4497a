//! `tocsin trigger --batch`: a run for each line of a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use reqwest::header::HeaderValue;
use tocsin_api::{NewRun, NewRuns, Triggered};
use tocsin_config::Diagnostic;
use tocsin_engine::JobName;

use super::session::Session;
use crate::client::Answer;
use crate::failure::Failure;

pub(super) fn trigger(
    session: &Session,
    job: &JobName,
    file: &Path,
    key: Option<HeaderValue>,
) -> Result<(), Failure> {
    let is_stdin = file == Path::new("-");
    let source = match is_stdin {
        true => "stdin".into(),
        false => file.display().to_string(),
    };
    let text = match is_stdin {
        true => read(io::stdin()),
        false => File::open(file).and_then(read),
    };
    let text = text.map_err(|error| refusal(format!("cannot read {source}: {error}")))?;
    let lines = (1..).zip(text.lines());
    let lines: Vec<(usize, &str)> = lines.filter(|(_, line)| !line.trim().is_empty()).collect();
    let (count, most) = (lines.len(), NewRuns::MAX_RUNS);
    if !(1..=most).contains(&count) {
        return Err(refusal(format!(
            "{source}: expected 1 to {most} runs, found {count}"
        )));
    }
    let runs = lines.iter().map(|&(number, line)| {
        run(line).map_err(|cause| refusal(format!("{source}:{number}: {cause}")))
    });
    let body = NewRuns {
        runs: runs.collect::<Result<_, _>>()?,
    };

    let path = ["jobs", job.as_str(), "runs", "batch"];
    let made = session.client.post_once(&path, &body, key);
    let made: Answer<Triggered> = made.map_err(|error| {
        // The server counts runs from 0, and knows nothing of blank lines.
        let located = error.detail().strip_prefix("runs/").and_then(|rest| {
            let (index, rest) = rest.split_once('/')?;
            let (number, _) = lines.get(index.parse::<usize>().ok()?)?;
            Some(refusal(format!("{source}:{number}: {rest}")))
        });
        located.unwrap_or_else(|| session.suggest_job(job.as_str(), error).into())
    })?;
    session.show(&made, |out| {
        made.ids.iter().try_for_each(|id| writeln!(out, "{id}"))
    })
}

fn read(input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    (input.take(NewRuns::MAX_BYTES as u64 + 1)).read_to_end(&mut bytes)?;
    if bytes.len() > NewRuns::MAX_BYTES {
        let most = NewRuns::MAX_BYTES >> 20;
        return Err(io::Error::other(format!("expected at most {most} MiB")));
    }
    String::from_utf8(bytes).map_err(io::Error::other)
}

fn run(line: &str) -> Result<NewRun, String> {
    match super::trigger::payload(line)? {
        object @ serde_json::Value::Object(_) => {
            serde_json::from_value(object).map_err(|error| error.to_string())
        }
        _ => Err(r#"expected an object, such as {"payload": 7}"#.into()),
    }
}

fn refusal(message: String) -> Failure {
    Failure::BadInput(Diagnostic::error(message).with_help("no run was queued"))
}
