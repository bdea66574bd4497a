//! `/metrics`, checked against what ran.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::{ADMIN, Answer, HELD, Server, at, eventually};

fn scrape(server: &Server) -> BTreeMap<String, f64> {
    let answer = Answer::to(server.bare("GET", "/metrics").bearer_auth(ADMIN));
    let kind = answer.headers["content-type"].to_str().unwrap();
    assert!(kind.starts_with("application/openmetrics-text"));
    let body = answer.is(200);
    let text = body.as_str().unwrap().strip_suffix("# EOF\n").unwrap();
    let sample = |line: &str| {
        let (series, value) = line
            .strip_prefix("tocsin_")
            .unwrap()
            .rsplit_once(' ')
            .unwrap();
        (series.replace('"', ""), value.parse().unwrap())
    };
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(sample)
        .collect()
}

#[track_caller]
fn shows(server: &Server, expected: &[(&str, f64)]) {
    let found = scrape(server);
    for (series, value) in expected {
        assert_eq!(found.get(*series), Some(value), "{series} in {found:#?}");
    }
}

#[test]
fn counters_and_histograms_match_what_ran() {
    let server = Server::start();
    shows(&server, &[("runs_total{outcome=failed}", 0.0)]);
    server.add("good", json!({"schedule": "*/10 * * * *"}));
    server.add("bad", json!({"schedule": "0 9 * * *", "command": "exit 1"}));
    server.pass_to("09:00:03");
    let ended: jiff::Timestamp = at("09:00:03").parse().unwrap();
    shows(
        &server,
        &[
            ("runs_total{outcome=succeeded}", 1.0),
            ("runs_total{outcome=failed}", 1.0),
            ("attempts_total{outcome=failed}", 1.0),
            ("skips_total{reason=missed}", 2.0),
            ("lateness_seconds_sum", 6.0),
            ("lateness_seconds_bucket{le=1.0}", 0.0),
            ("lateness_seconds_bucket{le=5.0}", 2.0),
            (
                "job_last_success_timestamp_seconds{job_name=good}",
                ended.as_second() as f64,
            ),
            ("job_last_success_timestamp_seconds{job_name=bad}", 0.0),
            ("job_consecutive_failures{job_name=bad}", 1.0),
            ("scheduler_state{state=working}", 1.0),
            ("scheduler_lag_seconds", 0.0),
            ("database_up", 1.0),
        ],
    );
}

#[test]
fn gauges_show_queues_and_pools() {
    let server = Server::start();
    for name in ["first", "second"] {
        server.add(name, json!({"command": HELD, "pool": "narrow"}));
        server.post(&format!("/jobs/{name}/runs")).is(201);
    }
    eventually(|| scrape(&server)["lateness_seconds_count"] > 0.0);
    server.set_clock("08:30:20");
    shows(
        &server,
        &[
            ("unfinished_runs{state=queued}", 1.0),
            ("running_attempts", 1.0),
            ("queue_wait_seconds", 20.0),
            ("pool_size{pool=narrow}", 1.0),
            ("pool_running{pool=narrow}", 1.0),
        ],
    );
    server.release();
    server.await_state("second-1", "succeeded");
    shows(
        &server,
        &[
            ("attempt_duration_seconds_sum", 20.0),
            ("attempt_duration_seconds_count", 2.0),
            ("lateness_seconds_sum", 20.0),
            ("running_attempts", 0.0),
        ],
    );
}

#[test]
fn a_job_adds_one_series_and_takes_it_away() {
    let server = Server::start();
    let before = scrape(&server).len();
    server.add("job", json!({"schedule": "0 9 * * *"}));
    server.pass_to("09:00");
    assert_eq!(scrape(&server).len(), before + 1);
    server.send("DELETE", "/jobs/job", json!({})).is(204);
    assert_eq!(scrape(&server).len(), before);
}
