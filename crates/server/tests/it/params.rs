//! Runs with parameters, and runs of one past occurrence.

use serde_json::{Value, json};

use crate::support::{Answer, HELD, Server, at, column};

/// It has occurrences at 05:00 in Tokyo, which is 20:00 UTC on the day before.
fn server_with(command: &str) -> Server {
    let server = Server::start();
    let params =
        json!({ "region": { "choices": ["north", "south"], "default": "north" }, "rows": 10 });
    let job = json!({ "schedule": "0 5 * * *", "timezone": "Asia/Tokyo", "command": command, "params": params });
    server.add("a", job);
    server
}

fn trigger(server: &Server, body: Value) -> Answer {
    server.send("POST", "/jobs/a/runs", body)
}

/// Triggers the job, and waits for the run to end in `state`.
fn ends(server: &Server, body: Value, state: &str) {
    server.await_state(trigger(server, body).is(201)["id"].as_str().unwrap(), state);
}

fn open_failures(server: &Server) -> u64 {
    server.get("/jobs/a").body["failing"]["open"]
        .as_u64()
        .unwrap_or(0)
}

#[test]
fn a_wrong_request_is_refused_before_anything_is_stored() {
    let server = server_with("true");
    server.add("hourly", json!({ "schedule": "0 * * * *" }));
    server.add(
        "manual",
        json!({ "params": { "id": { "type": "integer" } } }),
    );
    #[rustfmt::skip]
    let cases = [
        ("a/runs", json!({ "params": { "region": "east" } }), 422, "`north` or `south`"),
        ("a/runs", json!({ "params": { "rows": "many" } }), 422, "params/rows: expected a whole"),
        ("a/runs", json!({ "params": { "row": 1 } }), 422, "the job has `region`, `rows`"),
        ("a/backfill", json!({ "from": at("00:00"), "to": at("01:00"), "params": { "rows": 1.5 } }), 422, "whole"),
        ("manual/runs", json!({}), 422, "no default"),
        ("manual/runs", json!({ "occurrence": "2026-03-01" }), 409, "no occurrences"),
        ("a/runs", json!({ "occurrence": "2026-03-03" }), 422, "a past occurrence"),
        ("a/runs", json!({ "occurrence": at("05:00") }), 422, "the nearest are"),
        ("a/runs", json!({ "occurrence": "Monday" }), 422, "expected an instant"),
        ("a/runs", json!({ "occurrence": "2026-03-01", "payload": 1 }), 422, "no payload"),
        ("hourly/runs", json!({ "occurrence": "2026-03-01" }), 422, "several occurrences"),
    ];
    for (path, body, status, words) in cases {
        (server.send("POST", &format!("/jobs/{path}"), body)).refuses(status, words);
    }
    assert_eq!(server.get("/runs").is(200)["items"], json!([]));
}

#[test]
fn an_occurrence_that_is_asked_for_twice_runs_once_and_counts_as_done() {
    let server = server_with(HELD);
    server.post("/jobs/a/pause").is(200);
    let ask = || trigger(&server, json!({ "occurrence": "2026-03-01" })).is(201);
    let made = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(ask))
            .map(|it| it.join().unwrap())
    });
    assert!(made.iter().all(|run| run["id"] == "a-1"), "{made:?}");
    assert_eq!(made[0]["scheduled_at"], "2026-02-28T20:00:00Z");
    assert_eq!(made[0]["params"], json!({ "region": "north", "rows": 10 }));
    server.release();
    server.await_state("a-1", "succeeded");
    let range = json!({ "from": "2026-02-28T00:00:00Z", "to": "2026-02-28T23:00:00Z" });
    assert_eq!(
        server.send("POST", "/jobs/a/backfill", range).body["left_out"],
        1
    );
    assert_eq!(ask()["id"], "a-2");
}

#[test]
fn other_values_than_the_defaults_make_other_work() {
    let server = server_with("[ -e \"$TOCSIN_PARAM_REGION\" ]");
    let mend = |region: &str| std::fs::write(server.folder.path().join(region), "").unwrap();
    let day = |region| json!({ "occurrence": "2026-03-01", "params": { "region": region } });
    ends(&server, day("north"), "failed");
    ends(&server, day("south"), "failed");
    ends(
        &server,
        json!({ "params": { "region": "south" } }),
        "failed",
    );
    assert_eq!(open_failures(&server), 3);

    mend("south");
    ends(&server, day("south"), "succeeded");
    assert_eq!(open_failures(&server), 2);
    server
        .post("/runs/a-2/retry")
        .refuses(409, "a-4 is for the same occurrence");
    let preview = |params| {
        let range = json!({ "from": "2026-02-28T00:00:00Z", "to": at("00:00"), "params": params });
        column(
            &server
                .send("POST", "/jobs/a/backfill/preview", range)
                .is(200),
            "scheduled_at",
        )
    };
    let days = ["2026-02-28T20:00:00Z", "2026-03-01T20:00:00Z"];
    assert_eq!(preview(json!({ "rows": "10" })), json!(days));
    assert_eq!(preview(json!({ "region": "south" })), json!([days[1]]));

    mend("north");
    server.post("/runs/a-1/retry").is(200);
    server.await_state("a-1", "succeeded");
    ends(&server, json!({}), "succeeded");
    assert_eq!(open_failures(&server), 1);
    ends(
        &server,
        json!({ "params": { "region": "south" } }),
        "succeeded",
    );
    assert_eq!(open_failures(&server), 0);
}

#[test]
fn a_run_that_lacks_a_new_parameter_fails_before_its_command() {
    let server = Server::start();
    server.add("a", json!({ "command": "true" }));
    trigger(&server, json!({ "at": at("09:00") })).is(201);
    server
        .send(
            "PATCH",
            "/jobs/a",
            json!({ "params": { "id": { "type": "integer" } } }),
        )
        .is(200);
    server.set_clock("09:00");
    server.await_state("a-1", "failed");
    let error = server.get("/runs/a-1").body["attempts"][0]["error"].to_string();
    assert!(error.contains("no value for the parameter `id`"), "{error}");
}
