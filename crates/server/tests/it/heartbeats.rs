//! Reports from jobs that run elsewhere.

use serde_json::{Value, json};

use crate::support::{Answer, Server, at};

fn server() -> Server {
    let server = Server::start();
    for name in ["backup", "other"] {
        let job = json!({"name": name, "schedule": "0 * * * *", "heartbeat": {"grace": "10m"}});
        server.send("POST", "/jobs", job).is(201);
    }
    server
}

fn why(server: &Server) -> Value {
    server.get("/jobs/backup/why").is(200)["sentence"].take()
}

#[test]
fn a_run_waits_for_its_report_and_why_says_so() {
    let server = server();
    server.set_clock("09:00");
    assert_eq!(
        server.get("/runs/backup-1").is(200)["deadline"],
        at("09:10")
    );
    let first = "The occurrence at Mon 2026-03-02 09:00:00 UTC";
    let next = "the next report is due at Mon 2026-03-02 10:00:00 UTC.";
    assert_eq!(
        why(&server),
        format!(
            "{first} is waiting as backup-1 for a report, until Mon 2026-03-02 09:10:00 UTC; {next}"
        )
    );
    server.set_clock("09:02");
    let run = server.post("/jobs/backup/heartbeat").is(200);
    assert_eq!(run["state"], "succeeded");
    assert_eq!(server.post("/jobs/backup/heartbeat").is(200), run);
    assert_eq!(
        why(&server),
        format!("{first} succeeded as backup-1: its report came 2m later; {next}")
    );
}

#[test]
fn a_failure_keeps_the_end_of_its_message() {
    let server = server();
    let report = json!({"outcome": "failure", "message": "é".repeat(5000) + " disk full"});
    let run = server
        .send("POST", "/jobs/backup/heartbeat", report)
        .is(200);
    let error = run["attempts"][0]["error"].as_str().unwrap();
    assert!(error.starts_with("the sender reported a failure: …é"));
    assert!(error.ends_with("disk full") && error.len() < 4200);
    assert!(
        why(&server)
            .as_str()
            .unwrap()
            .starts_with("The extra report at")
    );
}

#[test]
fn a_token_can_be_good_for_one_job() {
    let server = server();
    let make = |role, job| {
        server.send(
            "POST",
            "/tokens",
            json!({"name": "nas", "role": role, "job": job}),
        )
    };
    make("operator", "backup").refuses(422, "role heartbeat");
    make("heartbeat", "bakup").refuses(422, "no job bakup");
    let made = make("heartbeat", "backup").is(201);
    let send = |job| {
        let request = server.bare("POST", &format!("/api/v1/jobs/{job}/heartbeat"));
        Answer::to(request.bearer_auth(made["token"].as_str().unwrap()))
    };
    send("backup").is(200);
    send("other").refuses(403, "only for job backup");
    send("none").refuses(403, "only for job backup");
    assert_eq!(server.get("/tokens").is(200)["items"][0]["job"], "backup");
}

#[test]
fn what_makes_no_sense_is_refused() {
    let server = server();
    server.add("local", json!({}));
    server
        .post("/jobs/local/heartbeat")
        .refuses(409, "takes no heartbeats");
    server.post("/jobs/none/heartbeat").refuses(404, "no job");
    let report = json!({"outcome": "fine"});
    server
        .send("POST", "/jobs/backup/heartbeat", report)
        .refuses(422, "`failure`");
    let range = json!({"from": at("06:00"), "to": at("08:00")});
    server
        .send("POST", "/jobs/backup/backfill", range)
        .refuses(409, "elsewhere");
    for (patch, words) in [
        (json!({"schedule": null}), "needs `schedule`"),
        (json!({"heartbeat": {"grace": null}}), "needs `grace`"),
        (json!({"command": "true"}), "one action"),
        (json!({"jitter": "1s"}), "`jitter` applies only"),
    ] {
        server
            .send("PATCH", "/jobs/backup", patch)
            .refuses(422, words);
    }
}
