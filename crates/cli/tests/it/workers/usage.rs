//! Limits, usage and progress, from a worker to the command line and the pages.

use reqwest::Method;
use serde_json::{Value, json};

use super::harness::{Fleet, ON_WORKER, on_both_databases};
use crate::cluster::harness::text;
use crate::process::eventually;

#[test]
fn a_worker_keeps_a_commands_limits_and_reports_what_it_has_used() {
    let jobs = format!(
        "[jobs.job]\n{ON_WORKER}\nlimits = {{ memory = '100MiB', open_files = 77 }}\nnice = 19\numask = '057'\n\
         command = 'echo $(nice) $(umask) $(ulimit -n); dd if=/dev/zero bs=120M count=1 | sleep 600'"
    );
    let fleet = Fleet::sqlite(&jobs);
    let (server, _worker) = (fleet.server(), fleet.worker("one"));
    let done = server.carry_out("job");
    assert!(done.log.starts_with("19 0057 77\n"), "{}", done.log);
    let attempt = &done.run["attempts"][0];
    assert_eq!(
        attempt["error"],
        "it used more than its `limits.memory` of 100 MiB"
    );
    assert!(attempt["usage"]["peak_memory"].as_u64() > Some(100 << 20));
}

#[test]
fn the_progress_with_the_highest_number_is_shown_as_text() {
    on_both_databases("[jobs.job]\nhandler = 'job'", |fleet| {
        let server = fleet.server();
        let token = json!({ "name": "app", "role": "worker", "handlers": ["job"] });
        let token = server.post("/tokens", token);
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .build()
            .unwrap();
        let ask = |method, route: &str, body: Value| -> Value {
            let url = format!("{}/api/v1/workers/0123456789abcdef{route}", server.url);
            let request = http.request(method, url).bearer_auth(text(&token["token"]));
            let answer = request.json(&body).send().unwrap();
            answer.error_for_status().unwrap().json().unwrap()
        };
        let worker = json!({ "name": "app", "version": "1", "client": "test", "max_running": 1, "handlers": ["job"] });
        ask(Method::PUT, "", worker);
        let id = server.trigger_run("job");
        eventually("the attempt is given", || {
            let polled = ask(Method::POST, "/poll", json!({ "received": 0, "wait": 1 }));
            (polled["start"][0]["number"] == 1).then_some(())
        });
        let report = |key: &str, news: Value| {
            let items = json!({ "attempts": [{ "number": 1, key: news }] });
            assert_eq!(ask(Method::POST, "/report", items)["refused"], json!([]));
        };
        report(
            "progress",
            json!({ "number": 2, "fraction": 0.29, "message": "<b>rows" }),
        );
        report("progress", json!({ "number": 1, "fraction": 0.1 }));
        for subject in ["job", &id] {
            server
                .client(&["runs", subject])
                .exits(0)
                .prints("29%: <b>rows");
        }
        let page = server.page(&format!("/runs/{id}"));
        assert!(page.contains("<progress value=\"0.29\"") && page.contains("29%: &#60;b&#62;rows"));

        report("result", json!({ "outcome": "failed", "error": "no more" }));
        let kept = server.get(&format!("/runs/{id}"))["attempts"][0]["progress"].clone();
        assert_eq!(kept, json!({ "fraction": 0.29, "message": "<b>rows" }));
        let described = server.client(&["runs", &id]).exits(0);
        described.prints("no more; last progress 29%");
    });
}
