//! `examples/nightly`, through a bad night on a clock that libfaketime moves.

use std::fs;
use std::process::Command;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::eventually;
use crate::server::Server;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/nightly");

/// London is on UTC then.
const DAY: &str = "2026-03-03";

fn at(time: &str) -> String {
    format!("{DAY}T{time}:00Z")
}

/// The server reads the file at any moment, so it is replaced in one step.
fn set_clock(folder: &TempDir, time: &str) {
    let wanted: Timestamp = at(time).parse().expect("an instant");
    let seconds = wanted.as_second() - Timestamp::now().as_second();
    let draft = folder.path().join("offset.new");
    fs::write(&draft, format!("{seconds:+}")).expect("the offset is written");
    fs::rename(draft, folder.path().join("offset")).expect("the offset is replaced");
}

fn serve_example(time: &str) -> Server {
    let folder = TempDir::new().expect("a folder");
    for name in ["jobs.toml", "load.sh", "count.sh", "send.sh"] {
        fs::copy(format!("{EXAMPLE}/{name}"), folder.path().join(name)).expect("a copy");
    }
    set_clock(&folder, time);
    let offset = folder.path().join("offset");
    let library = Command::new("faketime")
        .args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])
        .output()
        .expect("faketime is installed; Debian's package has that name");
    Server::start_in(folder, |serve| {
        serve
            .env(
                "LD_PRELOAD",
                String::from_utf8_lossy(&library.stdout).trim(),
            )
            .env("FAKETIME_TIMESTAMP_FILE", &offset)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    })
}

/// Waits until a run of `job` for the occurrence at `time` is in `state`.
#[track_caller]
fn run_of(server: &Server, job: &str, time: &str, state: &str) -> Value {
    eventually(&format!("{job} of {time} is {state}"), || {
        let mut runs = server.runs(job).into_iter();
        runs.find(|run| run["scheduled_at"] == at(time) && run["state"] == state)
    })
}

fn load_at(server: &Server, time: &str, state: &str) {
    set_clock(&server.folder, time);
    run_of(server, "load", time, state);
}

/// What the example's notifier has written of one kind.
fn told(server: &Server, kind: &str) -> Vec<String> {
    let log = fs::read_to_string(server.path("alerts.log")).unwrap_or_default();
    let lines = log
        .lines()
        .filter_map(|line| line.strip_prefix(&format!("{kind}: ")));
    lines.map(Into::into).collect()
}

#[track_caller]
fn alert(server: &Server, kind: &str) -> String {
    eventually(&format!("{kind} is told"), || told(server, kind).pop())
}

fn instant(value: &Value) -> Timestamp {
    serde_json::from_value(value.clone()).expect("an instant")
}

fn step_states(run: &Value) -> Vec<&Value> {
    let steps = run["steps"].as_array().expect("steps");
    steps.iter().map(|step| &step["state"]).collect()
}

#[test]
fn one_load_fails_the_report_waits_and_is_late_and_recover_mends_it_all() {
    let server = serve_example("02:30");
    load_at(&server, "03:00", "succeeded");
    fs::write(server.path("source-is-down"), "").expect("the file is made");
    load_at(&server, "04:00", "retrying");
    set_clock(&server.folder, "04:02");
    run_of(&server, "load", "04:00", "failed");
    assert!(alert(&server, "failed").starts_with("load failed"));
    fs::remove_file(server.path("source-is-down")).expect("the file is removed");

    load_at(&server, "05:00", "succeeded");
    let waiting = run_of(&server, "report", "05:00", "waiting");
    assert_eq!(waiting["deadline_at"], at("07:00"));
    assert_eq!(waiting["waiting_for"][0]["job"], "load");
    server
        .client(&["why", "report"])
        .exits(0)
        .prints("load")
        .prints("04:00");
    let warning = alert(&server, "deadline_at_risk");
    assert!(
        warning.starts_with("report ") && warning.contains("load"),
        "{warning}"
    );

    load_at(&server, "06:00", "succeeded");
    assert_eq!(server.runs("report")[0]["missed_deadline"], Value::Null);
    load_at(&server, "07:00", "succeeded");
    assert!(alert(&server, "deadline").ends_with("07:00:00 GMT: report-1 is still waiting"));
    let status = server.client(&["status", "--json"]).exits(1).json();
    assert_eq!(status["late"][0]["cause"], "deadline");
    server
        .client(&["runs", "report"])
        .exits(0)
        .prints("missed its deadline");
    assert!(server.page("/runs/report-1").contains("GMT, missed"));
    assert!(server.page("/").contains("missed its deadline"));
    assert!(!server.path("outbox").exists());

    let (from, to) = (at("00:00"), at("07:00"));
    let plan = ["recover", "--from", &from, "--to", &to];
    let apply = [&plan[..], &["--apply"]].concat();
    server
        .client(&plan)
        .exits(0)
        .prints("load")
        .prints("report");
    assert_eq!(server.runs("load").len(), 5);
    server.client(&apply).exits(0);
    let report = run_of(&server, "report", "05:00", "succeeded");
    let load = run_of(&server, "load", "04:00", "succeeded");
    let loaded = load["attempts"]
        .as_array()
        .and_then(|it| it.last())
        .expect("an attempt");
    assert!(instant(&loaded["ended_at"]) <= instant(&report["attempts"][0]["started_at"]));
    assert_eq!(report["missed_deadline"], true);
    assert_eq!(step_states(&report), ["succeeded"; 3]);
    let sent = fs::read_to_string(server.path(&format!("outbox/{DAY}-north.csv")));
    let orders = ["03:00", "04:00", "05:00"].map(|time| format!("north,{}\n", at(time)));
    assert_eq!(sent.expect("a report"), orders.concat());
    assert_eq!(
        fs::read_dir(server.path("work")).expect("a folder").count(),
        0
    );
    server.client(&["status"]).exits(0);

    let all = || [server.runs("load"), server.runs("report")];
    let mended = all();
    server.client(&apply).exits(0);
    assert_eq!(all(), mended);
    assert_eq!(mended[1].len(), 1);
    for kind in ["deadline_at_risk", "deadline"] {
        assert_eq!(told(&server, kind).len(), 1, "{kind}");
    }
}

#[test]
fn a_report_without_orders_is_not_sent_and_the_readmes_commands_send_one() {
    let server = serve_example("09:30");
    let report = [
        "trigger",
        "report",
        "--occurrence",
        DAY,
        "--param",
        "region=south",
        "--force",
        "--wait",
    ];
    server.client(&report).exits(0);
    let empty = server.runs("report").remove(0);
    assert_eq!(empty["params"], json!({ "region": "south" }));
    assert_eq!(step_states(&empty), ["succeeded", "skipped", "succeeded"]);

    server
        .client(&[
            "backfill",
            "load",
            "--from",
            &at("04:00"),
            "--to",
            &at("05:00"),
        ])
        .exits(0);
    run_of(&server, "load", "05:00", "succeeded");
    server.client(&report).exits(0);
    let sent = fs::read_to_string(server.path(&format!("outbox/{DAY}-south.csv")));
    assert_eq!(sent.expect("a report").lines().count(), 2);
}
