//! `max_running`, priorities, and many triggers in one request.

use serde_json::{Value, json};

use crate::support::{Answer, HELD, Server, at, column};

const BATCH: &str = "/jobs/a/runs/batch";

#[test]
fn a_batch_is_made_once_for_its_key() {
    let server = Server::start();
    server.add("a", json!({"max_running": 2}));
    let send = |path, body: Value| {
        let request = server.request("POST", path).header("idempotency-key", "k");
        Answer::to(request.json(&body))
    };
    let runs = json!({"runs": [{"payload": 1, "delay": "1h"}, {"priority": -3, "delay": "2h"}]});
    for is_repeat in [false, true] {
        let answer = send(BATCH, runs.clone());
        assert_eq!(
            answer.headers.contains_key("idempotency-replayed"),
            is_repeat
        );
        assert_eq!(answer.is(201), json!({"ids": ["a-1", "a-2"]}));
    }
    send(BATCH, json!({"runs": [{}]})).refuses(422, "from a-1 with a different body");
    assert_eq!(send("/jobs/a/runs", json!({})).is(201)["id"], "a-3");
    let [first, second] = ["/runs/a-1", "/runs/a-2"].map(|path| server.get(path).is(200));
    assert_eq!(
        (&first["payload"], first.get("priority")),
        (&json!(1), None)
    );
    assert_eq!(second["priority"], -3);
    assert_eq!(second["scheduled_at"], at("10:30"));
}

#[test]
fn a_batch_with_a_fault_makes_no_run() {
    let server = Server::start();
    server.add("a", json!({"params": {"rows": 1}}));
    for (runs, pointers) in [
        (json!([]), json!(["/runs"])),
        (vec![json!({}); 1001].into(), json!(["/runs"])),
        (
            json!([{}, {"priority": 1_u64 << 31}]),
            json!(["/runs/1/priority"]),
        ),
        (
            json!([{"delay": "5"}, {}, {"force": true}]),
            json!(["/runs/0/delay", "/runs/2/force"]),
        ),
        (
            json!([{"occurrence": "2026-01-01"}]),
            json!(["/runs/0/occurrence"]),
        ),
        (
            json!([{}, {"at": at("07:00")}, {"params": {"rows": "many"}}]),
            json!(["/runs/1/at", "/runs/2/params/rows"]),
        ),
    ] {
        let problem = server.send("POST", BATCH, json!({"runs": runs})).is(422);
        let errors = json!({"items": problem["errors"]});
        assert_eq!(column(&errors, "pointer"), pointers);
    }
    assert_eq!(server.get("/runs").is(200)["items"], json!([]));
    let full = json!({"runs": vec![json!({"delay": "1h"}); 1000]});
    assert_eq!(
        server.send("POST", BATCH, full).is(201)["ids"][999],
        "a-1000"
    );
}

#[test]
fn a_queued_run_is_told_of_the_limit() {
    let server = Server::start();
    let job = json!({"name": "a", "max_running": 1, "overlap": "skip", "noop": true});
    server
        .send("POST", "/jobs", job)
        .refuses(422, "can only be `allow`");
    server.add("a", json!({"max_running": 1, "command": HELD}));
    server
        .send("POST", BATCH, json!({"runs": [{}, {}]}))
        .is(201);
    let why = server.get("/jobs/a/why").is(200)["sentence"].to_string();
    let words = "behind a-1, which is running; the job is at its limit, `max_running = 1`";
    assert!(why.contains(words), "{why}");
}

#[test]
fn why_counts_a_queue_that_the_newest_run_is_not_in() {
    let server = Server::start();
    server.add("a", json!({"max_running": 5, "command": HELD}));
    let mut runs = vec![json!({}); 300];
    runs[299] = json!({"priority": 1});
    server.send("POST", BATCH, json!({"runs": runs})).is(201);
    let why = server.get("/jobs/a/why").is(200)["sentence"].to_string();
    assert!(why.contains("295 runs wait: a-5 is queued"), "{why}");
    assert!(why.contains("at its limit, `max_running = 5`"), "{why}");
}
