//! What is said of runs that wait, are forced, have other parameters, or are renamed.

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tocsin_config::{JobsFile, Source};

use crate::support::{Server, at, eventually};

/// With today's UTC times cut to `09:00:00`.
fn why(server: &Server, query: &str) -> String {
    let answer = server.get(&format!("/jobs/report/why?{query}")).is(200);
    let sentence = answer["sentence"].as_str().unwrap();
    sentence.replace("Mon 2026-03-02 ", "").replace(" UTC", "")
}

#[track_caller]
fn says(server: &Server, query: &str, words: &str) {
    let sentence = why(server, query);
    assert!(sentence.contains(words), "{sentence}");
}

fn deploy(server: &Server, upstream: &str) {
    let text = format!(
        "jobs.{upstream} = {{ schedule = '0 * * * *', command = 'test -e released' }}
        jobs.report = {{ after = ['{upstream}'], deadline = '30m', noop = true }}"
    );
    let (texts, now) = (
        vec![Source::inline("jobs", text)],
        at("08:30").parse().unwrap(),
    );
    let file = JobsFile::from_texts(texts, server.folder.path(), &TimeZone::UTC, now, false);
    let file = file.unwrap();
    server.act(move |pass| pass.load_file(&Default::default(), file).map(drop));
}

/// `report-1`, of 09:00, waits for `load-1`, which has failed. A retry succeeds after a release.
fn blocked() -> Server {
    let server = Server::start();
    deploy(&server, "load");
    server.set_clock("09:00");
    eventually(|| server.get("/runs/report-1").body["at_risk"]["job"] == "load");
    server.await_state("load-1", "failed");
    server
}

fn trigger(server: &Server, body: Value) {
    let answer = server.send("POST", "/jobs/report/runs", body);
    assert!(answer.status < 300, "{answer:?}");
    server.await_state(answer.body["id"].as_str().unwrap(), "succeeded");
}

#[test]
fn a_run_with_other_parameters_is_named_but_does_not_count() {
    let server = Server::start();
    let report = json!({"schedule": "0 5 * * *", "params": {"n": 1}});
    server.add("report", report);
    trigger(
        &server,
        json!({"occurrence": at("05:00"), "params": {"n": 2}}),
    );
    assert_eq!(
        why(&server, &format!("at={}", at("05:00"))),
        "Nothing was scheduled at 05:00:00, because the job was only added at 08:30:00; \
         report-1 has other parameters, and so does not count as the occurrence's run: \
         it started at 08:30:00 as report-1, and succeeded in 0ms."
    );
}

#[test]
fn a_wait_is_kept_and_told() {
    let server = blocked();
    server.set_clock("09:00:39");
    server.release();
    server.post("/runs/load-1/retry");
    server.await_state("report-1", "succeeded");
    assert_eq!(
        server.get("/runs/report-1").is(200)["waited"],
        json!({"job": "load", "since": at("09:00"), "until": at("09:00:39")})
    );
    let words = "started at 09:00:39 as report-1, and succeeded in 0ms; it waited 39s for load;";
    says(&server, "", words);
}

#[test]
fn force_is_kept_and_told() {
    let server = blocked();
    server.set_clock("09:05");
    trigger(&server, json!({"occurrence": at("09:00"), "force": true}));
    says(&server, "", "it waited 5m for load; it was forced");
    trigger(&server, json!({"occurrence": at("07:00"), "force": true}));
    assert_eq!(server.get("/runs/report-2").is(200)["forced"], true);
    let query = format!("at={}", at("07:00"));
    says(&server, &query, "succeeded in 0ms; it was forced");
}

#[test]
fn an_old_id_serves_every_request_and_why_has_the_new_name() {
    let server = blocked();
    deploy(&server, "ingest");
    eventually(|| why(&server, "").contains("for ingest-1 "));
    says(&server, "", "ingest has put its deadline");
    let post = |what: &str, body| server.send("POST", &format!("/runs/load-1/{what}"), body);
    post("cancel", json!({})).refuses(409, "run ingest-1 has already finished");
    post("approve", json!({})).refuses(409, "ingest-1");
    assert_eq!(post("ack", json!({})).is(200)["id"], "ingest-1");
    assert_eq!(post("retry", json!({"force": true})).body["id"], "ingest-1");
    (server.post("/runs/load-2/retry")).refuses(404, "there is no run load-2");
}

#[test]
fn the_maintenance_of_an_upstream_is_named() {
    let server = Server::start();
    server.add("load", json!({"schedule": "0 * * * *"}));
    server.add("clean", json!({"after": ["load"]}));
    server.add("report", json!({"after": ["clean"]}));
    (server.send("POST", "/maintenance", json!({"jobs": ["load"]}))).is(201);
    server.set_clock("09:00");
    server.await_state("report-1", "waiting");
    let end =
        "; load is under maintenance 1 until it is ended, and the wait does not run out meanwhile.";
    says(&server, &format!("at={}", at("09:00")), end);
}

#[test]
fn a_date_means_midnight_only_if_something_was_due_then() {
    let query = "at=2026-03-03T00:00:00Z&day=2026-03-03";
    for (schedule, words) in [
        ("0 5 * * *", "The occurrence at Tue 2026-03-03 05:00:00 is"),
        (
            "0 0,5 * * *",
            "The occurrence at Tue 2026-03-03 00:00:00 is",
        ),
        (
            "0 5,7 * * *",
            "next occurrence is at Tue 2026-03-03 07:00:00",
        ),
        ("0 5 * * FRI", "no occurrence at Tue 2026-03-03 00:00:00"),
    ] {
        let server = Server::start();
        server.add("report", json!({"schedule": schedule}));
        says(&server, query, words);
    }
}

#[test]
fn a_pause_is_told_once() {
    for pause in [json!({}), json!({"for": "2h"})] {
        let server = Server::start();
        server.add("report", json!({"schedule": "0 * * * *"}));
        server.send("POST", "/jobs/report/pause", pause).is(200);
        server.pass_to("09:00");
        let sentence = why(&server, "");
        assert_eq!(sentence.matches("paused since").count(), 1, "{sentence}");
    }
}

#[test]
fn the_retry_of_a_workflow_that_succeeded_asks_for_a_step() {
    let server = Server::start();
    server.add("report", json!({"steps": {"a": {"noop": true}}}));
    trigger(&server, json!({}));
    (server.post("/runs/report-1/retry")).refuses(409, "`tocsin retry report-1 --from STEP`");
}
