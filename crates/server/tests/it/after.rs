//! Jobs that wait for jobs, through the API.

use serde_json::{Value, json};

use crate::support::{Server, at};

fn server() -> Server {
    let server = Server::start();
    server.add("load", json!({"schedule": "0 * * * *", "noop": true}));
    server.add("report", json!({"after": ["load"], "noop": true}));
    server
}

fn fault(server: &Server, name: &str, after: Value) -> Value {
    let job = json!({"after": after, "noop": true});
    server.send("PUT", &format!("/jobs/{name}"), job).is(422)["errors"][0].take()
}

#[test]
fn an_unknown_name_and_a_loop_are_located() {
    let server = server();
    let unknown = fault(&server, "other", json!(["report", {"job": "lode"}]));
    assert_eq!(
        [&unknown["pointer"], &unknown["help"]],
        ["/after/1/job", "did you mean `load`?"]
    );
    server.add("send", json!({"after": ["report"], "noop": true}));
    let looped = fault(&server, "load", json!(["send"]));
    let message = "these jobs wait for each other in a loop: `load` → `send` → `report` → `load`";
    assert_eq!(
        [&looped["pointer"], &looped["message"]],
        ["/after/0", message]
    );
}

#[test]
fn an_upstream_is_not_deleted_while_a_job_waits_for_it() {
    let server = server();
    let delete = |name: &str| server.send("DELETE", &format!("/jobs/{name}"), json!({}));
    delete("load").refuses(409, "job report waits for job load");
    delete("report").is(204);
    delete("load").is(204);
}

#[test]
fn a_follower_takes_an_edit_of_its_leader() {
    let server = server();
    server
        .send("PATCH", "/jobs/load", json!({"schedule": "30 11 * * *"}))
        .is(200);
    let report = server.get("/jobs/report").is(200);
    assert_eq!(report["next_run"], at("11:30"));
    assert_eq!(
        (&report["after"], report.get("schedule")),
        (&json!(["load"]), None)
    );
}

#[test]
fn why_explains_the_wait_and_the_skip_which_can_be_acknowledged() {
    let server = server();
    server.post("/jobs/load/pause").is(200);
    server.set_clock("09:00");
    server.await_state("report-1", "waiting");
    let why = || {
        let path = format!("/jobs/report/why?at={}", at("09:00"));
        server.get(&path).is(200)["sentence"].to_string()
    };
    let what = "for load at Mon 2026-03-02 09:00:00 UTC, which was skipped (paused)";
    let wait = format!(
        "is waiting as report-1 {what}; it will be skipped at Mon 2026-03-02 10:00:00 UTC; \
         to mend that, run `tocsin backfill load --from {0} --to {0}`",
        at("09:00")
    );
    crate::support::eventually(|| why().contains(&wait));
    server.set_clock("10:00");
    server.await_state("report-1", "skipped");
    assert!(
        why().contains(&format!("its time ran out while it waited {what}")),
        "{}",
        why()
    );
    let acknowledged = server.send("POST", "/runs/report-1/ack", json!({})).is(200);
    assert!(acknowledged["acknowledged"].is_object());
}
