//! `POST /events`.

use serde_json::{Value, json};

use crate::support::{Answer, Server, at, column};

fn server() -> Server {
    let server = Server::start();
    server.add("any", json!({"schedule": "on new file arrives"}));
    server.add(
        "ours",
        json!({"schedule": "on new file arrives success", "source": "sftp1"}),
    );
    server
}

#[test]
fn the_answer_lists_a_run_of_each_matching_job() {
    let server = server();
    let sent = json!({"type": "file_arrives", "source": "sftp1", "file": [47, 255], "user": "ann"});
    let answer = server.send("POST", "/events", sent.clone()).is(200);
    assert_eq!(column(&answer, "id"), json!(["any-1", "ours-1"]));
    assert_eq!(column(&answer, "trigger"), json!(["event", "event"]));

    let mut stored = sent;
    stored["outcome"] = "success".into();
    server.await_state("ours-1", "succeeded");
    assert_eq!(server.get("/runs/ours-1").is(200)["event"], stored);

    let unwanted = server.send("POST", "/events", json!({"type": "session_ends"}));
    assert_eq!(unwanted.is(200), json!({"items": [], "next_cursor": null}));
}

#[test]
fn a_key_makes_one_set_of_runs_for_each_source() {
    let server = server();
    let send = |source: &str, file: &str| {
        let event = json!({"type": "file_arrives", "source": source, "file": file});
        let request = server.request("POST", "/events").json(&event);
        Answer::to(request.header("Idempotency-Key", "upload-7"))
    };
    let first = send("sftp1", "a");
    assert!(!first.headers.contains_key("idempotency-replayed"));
    server.await_state("any-1", "succeeded");
    let repeat = send("sftp1", "a");
    assert_eq!(repeat.headers["idempotency-replayed"], "true");
    assert_eq!(repeat.is(200), first.is(200));
    send("sftp1", "b").refuses(422, "different event");
    assert_eq!(column(&send("sftp2", "a").is(200), "id"), json!(["any-2"]));
}

#[test]
fn a_bad_event_is_located_and_starts_nothing() {
    let server = server();
    let with = |key: &str, value: Value| {
        let mut event = json!({"type": "file_arrives"});
        event[key] = value;
        server.send("POST", "/events", event)
    };
    for (key, value, words) in [
        ("type", json!("file"), "`file_arrives`"),
        ("outcome", json!("ok"), "`success`"),
        ("path", json!("a"), "`file`"),
        ("file", json!(7), "a list of bytes"),
        ("file", json!([256]), "a list of bytes"),
        ("file", json!([97, 0]), "NUL"),
        ("file", json!("a\0"), "NUL"),
        ("file", json!(""), "leave it out"),
        ("file", json!("a".repeat(4097)), "at most 4096 bytes"),
        ("user", json!("a\0"), "NUL"),
        ("user", json!("é".repeat(128)), "at most 255 bytes"),
        ("source", json!("\0"), "NUL"),
        ("source", json!("a".repeat(256)), "at most 255 bytes"),
    ] {
        let problem = with(key, value).refuses(422, words);
        assert_eq!(problem["errors"][0]["pointer"], format!("/{key}"));
    }
    server.post("/events").refuses(422, "`type`");
    assert_eq!(server.get("/runs").is(200)["items"], json!([]));
    with("file", json!("a".repeat(4096))).is(200);
}

#[test]
fn why_says_what_a_job_waits_for_and_what_holds_an_event() {
    let server = server();
    let says = |query: &str, words: &str| {
        let why = server.get(&format!("/jobs/ours/why{query}")).is(200);
        assert!(why["sentence"].as_str().unwrap().contains(words), "{why}");
    };
    says("", "has not run yet; the job runs when a new file arrives");
    says("", "as told by `sftp1`");
    server.post("/jobs/ours/pause").is(200);
    server.set_clock("09:00");
    let event = json!({"type": "file_arrives", "source": "sftp1"});
    server.send("POST", "/events", event).is(200);
    says(
        &format!("?at={}", at("09:00")),
        "The event at Mon 2026-03-02 09:00:00 UTC is queued as ours-1, because the job has been paused",
    );
    says(&format!("?at={}", at("08:45")), "No event is recorded");
}

#[test]
fn every_schedule_of_a_list_takes_its_events_and_a_job_runs_once() {
    let server = Server::start();
    let list = [
        "0 * * * *",
        "on new file arrives success",
        "on new file arrives",
    ];
    server.add("job", json!({"schedule": list}));
    for (outcome, id) in [("success", "job-1"), ("failure", "job-2")] {
        let event = json!({"type": "file_arrives", "outcome": outcome});
        assert_eq!(
            column(&server.send("POST", "/events", event).is(200), "id"),
            json!([id])
        );
    }
}
