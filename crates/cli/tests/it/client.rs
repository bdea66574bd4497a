//! The client commands, against a real server.

mod access;
mod control;
mod reading;

use serde_json::Value;

use crate::process::Running;
use crate::server::{Server, TOKEN};
use crate::support::command;

const JOBS: &str = r#"
[jobs.report]
schedule = "0 10 1 1 *"
timezone = "UTC"
tags = ["finance"]
description = "yearly \u001b[31mfigures"
command = 'echo "report for $TOCSIN_SCHEDULED_AT $TOCSIN_PAYLOAD"'

[jobs.flaky]
retry = { attempts = 2, backoff = "1ms" }
command = 'echo "try $TOCSIN_ATTEMPT"; test -e mended || exit 3'

[jobs.gated]
command = 'printf waiting; until test -e open; do sleep 0.02; done; echo " through"'
"#;

/// What `line`, split at spaces, prints with `--json`.
#[track_caller]
fn json(server: &Server, line: &str) -> Value {
    let args: Vec<_> = line.split(' ').chain(["--json"]).collect();
    server.client(&args).exits(0).json()
}

/// The text under `key` in each item of a list.
fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    let items = list.as_array().expect("a list").iter();
    items
        .map(|item| item[key].as_str().expect("text"))
        .collect()
}

fn in_background(server: &Server, args: &[&str]) -> Running {
    Running::start(
        command(args).envs([("TOCSIN_URL", server.url.as_str()), ("TOCSIN_TOKEN", TOKEN)]),
    )
}
