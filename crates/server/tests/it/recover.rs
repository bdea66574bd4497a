//! Mending a period after an incident.

use serde_json::{Value, json};

use crate::support::{Answer, Server, at, eventually};

/// It logs its run, and fails while the folder has a file `broken-JOB`.
const LOGGED: &str =
    r#"[ ! -e "broken-$TOCSIN_JOB" ] && echo "$TOCSIN_JOB $TOCSIN_SCHEDULED_AT" >> done"#;

fn set_broken(server: &Server, job: &str, is_broken: bool) {
    let path = server.folder.path().join(format!("broken-{job}"));
    match is_broken {
        true => std::fs::write(path, "").unwrap(),
        false => std::fs::remove_file(path).unwrap(),
    }
}

fn add(server: &Server, name: &str, mut job: Value) {
    job["command"] = LOGGED.into();
    server.add(name, job);
}

fn period(from: &str, to: &str) -> Value {
    json!({ "from": at(from), "to": at(to) })
}

fn preview(server: &Server, period: &Value) -> Value {
    (server.send("POST", "/recover/preview", period.clone())).is(200)
}

fn apply(server: &Server, period: &Value) -> Value {
    server.send("POST", "/recover", period.clone()).is(200)
}

fn name(work: &Value) -> String {
    let time = work["scheduled_at"].as_str().unwrap();
    format!("{} {}", work["job"].as_str().unwrap(), &time[11..16])
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn reruns(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["action"].as_str().unwrap(), name(it));
    each(&report["reruns"]).map(line).collect()
}

/// Each item as `CAUSE JOB TIME`, with what it blocked.
fn undone(report: &Value) -> Vec<String> {
    let lines = each(&report["causes"]).flat_map(|group| {
        each(&group["items"]).map(|item| {
            let blocked = each(&item["blocked"]).map(|it| format!(" < {}", name(it)));
            let cause = group["cause"].as_str().unwrap();
            format!("{cause} {}{}", name(item), String::from_iter(blocked))
        })
    });
    lines.collect()
}

/// The successes so far as `JOB TIME`, once there are `count`.
fn done(server: &Server, count: usize) -> Vec<String> {
    let read = || std::fs::read_to_string(server.folder.path().join("done")).unwrap_or_default();
    eventually(|| read().lines().count() >= count);
    server.settle();
    let short = |line: &str| line.replace("2026-03-02T", "").replace(":00Z", "");
    read().lines().map(short).collect()
}

#[test]
fn a_bad_night_is_mended_in_order_and_only_once() {
    let server = Server::start();
    add(&server, "load", json!({ "schedule": "0 * * * *" }));
    add(
        &server,
        "report",
        json!({ "schedule": "30 13 * * *", "after": [{ "job": "load", "wait": "10m" }] }),
    );
    add(
        &server,
        "mail",
        json!({ "schedule": "45 13 * * *", "after": ["report"], "tags": ["Out"] }),
    );
    server.pass_to("09:00");
    set_broken(&server, "load", true);
    server.pass_to("10:00");
    set_broken(&server, "load", false);
    server.pass_to("12:00");
    server.pass_to("13:00");
    server.pass_to("13:30");
    server.await_state("report-1", "waiting");
    server.pass_to("13:45");
    server.await_state("report-1", "skipped");
    server.await_state("mail-1", "waiting");

    let night = period("08:30", "14:00");
    let report = preview(&server, &night);
    let lost = [
        "failed load 10:00 < report 13:30",
        "missed load 11:00 < report 13:30",
        "upstream report 13:30 < mail 13:45",
        "waiting mail 13:45",
    ];
    assert_eq!(undone(&report), lost);
    let plan = [
        "retry load 10:00",
        "backfill load 11:00",
        "retry report 13:30",
    ];
    assert_eq!(reruns(&report), plan);
    assert_eq!(
        report["causes"][0]["items"][0]["detail"],
        "it exited with status 1"
    );
    // Only `load` has a history to go by.
    assert_eq!(report["reruns"][0]["ends_at"], at("13:45"));
    assert_eq!(report["ends_at"], Value::Null);

    let mut tagged = period("13:45", "13:45");
    tagged["tag"] = "out".into();
    assert_eq!(reruns(&preview(&server, &tagged)), plan);
    let early = preview(&server, &period("10:00", "10:30"));
    assert_eq!(
        (undone(&early), reruns(&early)),
        (vec![lost[0].into(), lost[2].into()], vec![plan[0].into()])
    );
    assert_eq!(
        early["causes"][1]["items"][0]["left"],
        "it is outside the period or the tag; widen them, or use `tocsin retry report-1`"
    );
    assert!(undone(&preview(&server, &period("09:00", "09:30"))).is_empty());

    let viewer = server
        .bare("POST", "/api/v1/recover")
        .bearer_auth(server.token("viewer"));
    Answer::to(viewer.json(&night)).is(403);
    let queued = std::thread::scope(|scope| {
        let requests = [(); 3].map(|()| scope.spawn(|| apply(&server, &night)));
        requests.map(|it| it.join().unwrap()["queued"].as_u64().unwrap())
    });
    assert_eq!(queued.iter().sum::<u64>(), 3);
    let mended = ["load 10:00", "load 11:00", "report 13:30", "mail 13:45"];
    assert_eq!(done(&server, 7)[3..], mended);
    let again = apply(&server, &night);
    assert_eq!(
        (&again["causes"], &again["queued"]),
        (&json!([]), &json!(0))
    );
}

#[test]
fn what_was_left_out_on_purpose_is_rerun_only_for_a_run_that_waits() {
    let server = Server::start();
    for job in ["load", "other"] {
        add(&server, job, json!({ "schedule": "0 9,10 * * *" }));
        set_broken(&server, job, true);
    }
    add(
        &server,
        "report",
        json!({ "schedule": "0 12 * * *", "after": ["load"] }),
    );
    server.pass_to("09:00");
    for job in ["load", "other"] {
        set_broken(&server, job, false);
        server.post(&format!("/runs/{job}-1/ack")).is(200);
        server.post(&format!("/jobs/{job}/pause")).is(200);
    }
    server.pass_to("10:00");
    let morning = period("09:00", "11:00");
    let report = preview(&server, &morning);
    assert_eq!(undone(&report), ["failed load 09:00", "failed other 09:00"]);
    assert!(reruns(&report).is_empty());

    server.pass_to("12:00");
    server.await_state("report-1", "waiting");
    assert_eq!(
        reruns(&apply(&server, &morning)),
        ["retry load 09:00", "backfill load 10:00"]
    );
    assert_eq!(
        done(&server, 3),
        ["load 09:00", "load 10:00", "report 12:00"]
    );
}

#[test]
fn a_forced_run_that_failed_waits_for_its_upstream_when_it_is_rerun() {
    let server = Server::start();
    let held =
        format!("[ -e broken-load ] || until [ -e released ]; do sleep 0.05; done; {LOGGED}");
    server.add("load", json!({ "schedule": "0 9 * * *", "command": held }));
    let steps = json!({ "one": { "command": "echo one >> done" }, "two": { "needs": ["one"], "command": LOGGED } });
    server.add(
        "report",
        json!({ "schedule": "0 10 * * *", "after": ["load"], "steps": steps }),
    );
    set_broken(&server, "load", true);
    set_broken(&server, "report", true);
    server.pass_to("09:00");
    server.pass_to("10:00");
    server.await_state("report-1", "waiting");
    let forced = json!({ "occurrence": "2026-03-02", "force": true });
    assert_eq!(
        server.send("POST", "/jobs/report/runs", forced).is(201)["id"],
        "report-1"
    );
    server.await_state("report-1", "failed");

    set_broken(&server, "load", false);
    set_broken(&server, "report", false);
    assert_eq!(apply(&server, &period("09:00", "10:00"))["queued"], 2);
    server.await_state("report-1", "waiting");
    server.release();
    assert_eq!(done(&server, 3), ["one", "load 09:00", "report 10:00"]);
}

#[test]
fn failed_files_events_and_payloads_are_retried() {
    let server = Server::start();
    add(&server, "a", json!({ "schedule": "on new file arrives" }));
    set_broken(&server, "a", true);
    let event = json!({ "type": "file_arrives", "outcome": "success", "file": "/in/one.csv" });
    server.send("POST", "/events", event).is(200);
    server
        .send("POST", "/jobs/a/runs", json!({ "payload": 1 }))
        .is(201);
    server.post("/jobs/a/runs").is(201);
    server.await_state("a-3", "failed");
    server.await_state("a-1", "failed");
    set_broken(&server, "a", false);
    // This mends the plain trigger alone.
    server.post("/jobs/a/runs").is(201);
    server.await_state("a-4", "succeeded");

    let report = apply(&server, &period("08:00", "09:00"));
    assert!(
        each(&report["reruns"])
            .map(|it| &it["run"])
            .eq(["a-1", "a-2"]),
        "{report}"
    );
    done(&server, 3);
    assert_eq!(server.get("/jobs/a").is(200)["failing"], Value::Null);
}

#[test]
fn a_long_outage_is_queued_in_slices_up_to_a_limit() {
    let server = Server::start();
    server.add("a", json!({ "schedule": "* * * * *" }));
    server.pass_to("10:31");
    let outage = period("08:41", "10:40");
    assert_eq!(apply(&server, &outage)["queued"], 110);
    eventually(|| server.get("/runs?state=queued").is(200)["items"] == json!([]));
    server.settle();
    assert_eq!(apply(&server, &outage)["queued"], 0);

    server.add("b", json!({ "schedule": "* * * * * *" }));
    server.pass_to("14:00");
    eventually(|| server.get("/jobs/b").is(200)["last_success"].is_string());
    (server.send("POST", "/recover", period("10:00", "14:00"))).refuses(422, "at most 10000");
    (server.send("POST", "/recover", period("11:00", "10:00"))).refuses(422, "at or after");
}

#[test]
fn a_failure_whose_mending_success_was_pruned_is_not_repeated() {
    let server = Server::start();
    add(
        &server,
        "a",
        json!({ "schedule": "* 5 * * *", "keep": { "runs": 20 } }),
    );
    set_broken(&server, "a", true);
    (server.send("POST", "/jobs/a/runs", json!({ "occurrence": at("05:00") }))).is(201);
    server.await_state("a-1", "failed");
    set_broken(&server, "a", false);
    let hour = period("05:00", "05:29");
    server
        .send("POST", "/jobs/a/backfill", hour.clone())
        .is(200);
    done(&server, 30);

    let report = apply(&server, &hour);
    assert_eq!(undone(&report), ["failed a 05:00"]);
    assert_eq!(
        (&report["queued"], &report["pruned"]),
        (&json!(0), &json!(["a"]))
    );
}

#[test]
fn a_wait_in_vain_whose_mending_success_was_pruned_is_not_repeated() {
    let server = Server::start();
    add(&server, "load", json!({ "schedule": "0 9 * * *" }));
    let after = json!([{ "job": "load", "wait": "10s" }]);
    let job = json!({ "schedule": "* 9 * * *", "after": after, "keep": { "runs": 20 } });
    add(&server, "a", job);
    set_broken(&server, "load", true);
    server.pass_to("09:00");
    server.await_state("a-1", "waiting");
    server.pass_to("09:00:30");
    server.await_state("a-1", "skipped");
    set_broken(&server, "load", false);
    server.post("/jobs/a/pause").is(200);
    server.pass_to("10:30");
    (server.send("POST", "/jobs/load/backfill", period("09:00", "09:00"))).is(200);
    done(&server, 1);
    (server.send("POST", "/jobs/a/backfill", period("09:00", "09:29"))).is(200);
    done(&server, 31);

    let first = period("09:00", "09:00");
    assert_eq!(apply(&server, &first)["queued"], 0);
    (server.send("POST", "/jobs/a/backfill", first)).refuses(409, "pruned");
    server.post("/runs/a-1/retry").refuses(409, "pruned");
}

#[test]
fn skips_under_an_earlier_schedule_are_listed_with_a_command_until_that_has_run() {
    let server = Server::start();
    add(&server, "a", json!({ "schedule": "0 * * * *" }));
    server.pass_to("12:00");
    done(&server, 1);
    let morning = period("08:30", "12:00");
    let left_under = |schedule: &str| {
        (server.send("PATCH", "/jobs/a", json!({ "schedule": schedule }))).is(200);
        let report = preview(&server, &morning);
        assert_eq!(undone(&report), ["missed a 09:00"]);
        assert!(reruns(&report).is_empty());
        report["causes"][0]["items"][0]["left"].to_string()
    };
    assert!(left_under("0 20 * * *").contains("`tocsin trigger a`"));
    let command = format!(
        "`tocsin backfill a --from {} --to {}`",
        at("09:30"),
        at("11:00")
    );
    assert!(left_under("30 * * * *").contains(&command));

    (server.send("POST", "/jobs/a/backfill", period("09:30", "11:00"))).is(200);
    assert_eq!(done(&server, 3)[1..], ["a 09:30", "a 10:30"]);
    assert!(undone(&preview(&server, &morning)).is_empty());
}

#[test]
fn a_skip_that_a_run_waits_for_is_mended_though_its_record_was_pruned() {
    let server = Server::start();
    add(
        &server,
        "load",
        json!({ "schedule": "0 9,10 * * *", "keep": { "runs": 20 } }),
    );
    add(
        &server,
        "report",
        json!({ "schedule": "0 11 * * *", "after": ["load"] }),
    );
    server.pass_to("10:00");
    done(&server, 1);
    for count in 2..=22 {
        server.post("/jobs/load/runs").is(201);
        done(&server, count);
    }
    server.pass_to("11:00");
    server.await_state("report-1", "waiting");
    server.get("/runs/load-1").is(404);

    let report = apply(&server, &period("09:00", "11:00"));
    assert_eq!(undone(&report)[0], "missed load 09:00 < report 11:00");
    assert_eq!(reruns(&report), ["backfill load 09:00"]);
    assert_eq!(done(&server, 24)[22..], ["load 09:00", "report 11:00"]);
}
