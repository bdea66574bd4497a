//! What is said of a run whose worker is silent, revoked, or slow to stop.

use serde_json::{Value, json};

use crate::nodes::{Worker, prepare};
use crate::support::{Answer, Server, eventually};

/// A worker `a` that runs `pay-1`.
fn busy<'a>(server: &'a Server, token: &'a str) -> Worker<'a> {
    let worker = Worker::start(server, token, "a", 1);
    server.post("/jobs/pay/runs").is(201);
    eventually(|| worker.poll()["start"] != json!([]));
    worker
}

fn why_says(server: &Server, words: &str) {
    let why = server.get("/jobs/pay/why").is(200)["sentence"].to_string();
    assert!(why.contains(words), "{why}");
}

fn end(server: &Server, worker: &Worker<'_>, outcome: &str) -> Value {
    let items = json!({"attempts": [{"number": 1, "result": {"outcome": outcome}}]});
    worker.send("POST", "/report", items).is(200);
    server.get("/runs/pay-1").is(200)
}

#[test]
fn a_revoked_token_may_only_make_its_own_worker_leave() {
    let server = Server::start();
    let token = prepare(&server);
    let worker = busy(&server, &token);
    let other = json!({"name": "other", "role": "worker", "handlers": ["pay"]});
    let other = server.send("POST", "/tokens", other).is(201);
    let other = Worker::start(&server, other["token"].as_str().unwrap(), "b", 1);
    server.send("DELETE", "/tokens/billing", json!({})).is(204);

    let late = &server.get("/status").body["late"][0];
    assert_eq!([&late["cause"], &late["run"]], ["silent_worker", "pay-1"]);
    why_says(&server, "its worker `a` has had its token revoked");

    let keys = json!({"name": "a", "max_running": 1});
    worker.send("PUT", "", keys).refuses(401, "revoked");
    for route in ["/poll", "/report"] {
        worker
            .send("POST", route, json!({}))
            .refuses(401, "revoked");
    }
    Answer::to(server.bare("DELETE", &worker.path).bearer_auth("wrong")).refuses(401, "");
    Answer::to(server.bare("DELETE", &other.path).bearer_auth(&token)).is(204);
    other.poll();
    assert_eq!(server.get("/runs/pay-1").is(200)["state"], "running");

    for _ in 0..2 {
        worker.send("DELETE", "?received=1", json!({})).is(204);
    }
    let run = server.get("/runs/pay-1").is(200);
    let attempt = &run["attempts"][0];
    assert_eq!(attempt["outcome"], "lost");
    assert_eq!(attempt["error"], "its worker's token was revoked");
    assert_eq!(run.get("silent_worker"), None);
}

#[test]
fn a_run_is_late_while_its_worker_is_silent() {
    let server = Server::start();
    let token = prepare(&server);
    let worker = busy(&server, &token);
    assert_eq!(server.get("/status").body["ok"], true);
    server.set_clock("08:32");
    Worker::start(&server, &token, "b", 1);

    let words = "its worker `a` has been silent for 1m 59s, so the attempt counts as lost in 3m 1s";
    let status = server.get("/status").body;
    assert_eq!(status["summary"], "1 job is late");
    assert_eq!(
        status["late"][0]["summary"],
        format!("pay-1 is running, but {words}")
    );
    why_says(&server, words);
    let listed = server.get("/runs").is(200);
    assert_eq!(listed["items"][0]["silent_worker"]["name"], "a");

    worker.poll();
    assert_eq!(server.get("/status").body["ok"], true);
    assert_eq!(server.get("/runs/pay-1").is(200).get("silent_worker"), None);
}

#[test]
fn a_result_without_a_reason_is_given_one() {
    for (outcome, reason) in [
        (
            "timed_out",
            json!("it ran for longer than its timeout of 1m 30s"),
        ),
        ("cancelled", json!("its worker cancelled it")),
        ("lost", json!("its worker gave it up")),
        ("succeeded", json!(null)),
    ] {
        let server = Server::start();
        let token = prepare(&server);
        let job = json!({"handler": "pay", "timeout": "90s"});
        server.send("PUT", "/jobs/pay", job).is(200);
        let run = end(&server, &busy(&server, &token), outcome);
        assert_eq!(run["attempts"][0]["error"], reason);
    }
}

#[test]
fn a_run_does_not_wait_for_a_slot_that_is_free() {
    let server = Server::start();
    let token = prepare(&server);
    Worker::start(&server, &token, "a", 1);
    server.post("/jobs/pay/runs").is(201);
    server.set_clock("08:30:20");
    why_says(
        &server,
        "waiting for the worker `a`, which has not asked for work for 20s",
    );
}

#[test]
fn a_cancel_shows_until_the_handler_has_returned() {
    let server = Server::start();
    let token = prepare(&server);
    let worker = busy(&server, &token);
    assert_eq!(server.get("/runs/pay-1").is(200).get("stopping"), None);
    assert_eq!(server.post("/runs/pay-1/cancel").body["stopping"], true);
    assert_eq!(server.get("/runs").is(200)["items"][0]["stopping"], true);
    why_says(&server, "it has been told to stop, and has not ended yet");

    let run = end(&server, &worker, "cancelled");
    assert_eq!(run.get("stopping"), None);
    assert_eq!(run["attempts"][0]["error"], "it was told to stop");
}
