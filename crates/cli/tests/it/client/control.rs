//! The commands that change something.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;

use super::{JOBS, each, in_background, json};
use crate::server::Server;

#[test]
fn a_trigger_carries_its_payload_and_a_key_makes_it_safe_to_repeat() {
    let server = Server::start(JOBS);
    let line = r#"trigger report --payload {"day":1} --idempotency-key once --wait"#;
    let run = json(&server, line);
    assert_eq!(run["state"], "succeeded");
    assert_eq!(json(&server, line), run);
    server
        .client(&["logs", "report"])
        .exits(0)
        .prints(r#"{"day":1}"#);
    server
        .client(&["trigger", "report", "--payload", "{day"])
        .exits(2)
        .says("expected JSON");
    assert_eq!(server.runs("report").len(), 1);
}

#[test]
fn a_batch_is_read_from_lines_and_its_faults_name_theirs() {
    let (server, folder) = (Server::start(JOBS), tempfile::tempdir().expect("a folder"));
    let file = folder.path().join("runs.jsonl");
    let trigger = |lines: &str| {
        fs::write(&file, lines).expect("the file is written");
        server.client(&["trigger", "report", "--batch", &file.to_string_lossy()])
    };
    for (lines, words) in [
        (
            "{}\n\n{\"delay\": \"5\"}",
            "runs.jsonl:3: delay: expected a duration",
        ),
        ("{}\n{\"day\": 1}", "runs.jsonl:2: unknown field `day`"),
        ("[]", "runs.jsonl:1: expected an object"),
        ("\n", "expected 1 to 1000 runs, found 0"),
    ] {
        trigger(lines).exits(2).says(words);
    }
    trigger("{\"payload\": 1}\n{\"priority\": 2}\n")
        .exits(0)
        .prints("report-1\nreport-2\n");
    assert_eq!(
        json(&server, "trigger report --priority -4")["priority"],
        -4
    );
}

#[test]
fn a_trigger_can_be_for_later() {
    let server = Server::start(JOBS);
    let args = [
        "trigger",
        "report",
        "--at",
        "2999-01-01 09:00",
        "--tz",
        "Asia/Tokyo",
    ];
    server
        .client(&args)
        .exits(0)
        .prints("report-1 is queued for Tue 2999-01-01 09:00:00 JST");
    assert_eq!(
        server.get("/runs/report-1")["scheduled_at"],
        "2999-01-01T00:00:00Z"
    );

    let before = Timestamp::now();
    let run = json(&server, "trigger report --delay 400d");
    let at: Timestamp = run["scheduled_at"].as_str().unwrap().parse().unwrap();
    let asked_at = at - SignedDuration::from_hours(400 * 24);
    assert!((before - SignedDuration::from_secs(1)..=Timestamp::now()).contains(&asked_at));
    server
        .client(&["trigger", "report", "--at", "now", "--delay", "1s"])
        .exits(2);
}

#[test]
fn waiting_exits_as_the_run_ends_and_a_failed_run_can_be_retried() {
    let server = Server::start(JOBS);
    let failed = server.client(&["trigger", "flaky", "--wait"]).exits(1);
    failed
        .prints("flaky-1 failed: 2 attempts; it exited with status 3")
        .says("tocsin logs flaky-1");
    fs::write(server.path("mended"), "").unwrap();
    server
        .client(&["retry", "flaky-1", "--wait"])
        .exits(0)
        .prints("flaky-1 succeeded");
    server
        .client(&["retry", "flaky-1"])
        .exits(1)
        .says("only a failed or cancelled run");
}

#[test]
fn a_cancelled_run_stops_and_fails_whoever_waits_for_it() {
    let server = Server::start(JOBS);
    let waiter = in_background(&server, &["trigger", "gated", "--wait", "--json"]);
    server.run_in("gated", "running");
    server
        .client(&["trigger", "gated"])
        .exits(0)
        .prints("gated-2 is queued");
    server
        .client(&["cancel", "gated-2"])
        .exits(0)
        .prints("gated-2 is cancelled");
    server.client(&["cancel", "gated-1"]).exits(0);
    assert_eq!(waiter.wait().exits(1).json()["state"], "cancelled");
    server
        .client(&["cancel", "gated-1"])
        .exits(1)
        .says("already finished");
}

#[test]
fn a_job_is_paused_resumed_and_reset() {
    let server = Server::start(JOBS);
    assert_eq!(
        server.client(&["pause", "report"]).exits(0).stdout,
        "report is paused\n"
    );
    assert_eq!(server.get("/jobs/report")["paused"], true);
    server
        .client(&["jobs", "report"])
        .exits(0)
        .prints("by operator");
    server
        .client(&["resume", "report"])
        .exits(0)
        .prints("report is active; its next run is");
    assert_eq!(json(&server, "reset report")["paused"], false);
}

#[test]
fn a_backfill_repeats_a_success_only_by_force() {
    let server = Server::start(JOBS);
    let line = "backfill report --from 2019-06-01 --to 2020-06-01";
    assert_eq!(
        each(&json(&server, line), "scheduled_at"),
        ["2020-01-01T10:00:00Z"]
    );
    server.run_in("report", "succeeded");
    let again: Vec<_> = line.split(' ').collect();
    server
        .client(&again)
        .exits(0)
        .says("left out 1")
        .says("--force");
    assert_eq!(
        each(&json(&server, &format!("{line} --force")), "trigger"),
        ["backfill"]
    );
    server
        .client(&[
            "backfill",
            "report",
            "--from",
            "2021-01-01",
            "--to",
            "2020-01-01",
        ])
        .exits(2);
}

#[test]
fn a_removed_jobs_history_can_still_be_read() {
    let server = Server::start(JOBS);
    server.client(&["trigger", "report", "--wait"]).exits(0);
    let (_, folder) = server.stop(Signal::TERM);
    fs::write(
        folder.path().join("jobs.toml"),
        "[jobs.other]\ncommand = 'true'\n",
    )
    .unwrap();
    let server = Server::start_in(folder, |_| {});
    assert_eq!(each(&json(&server, "runs report"), "id"), ["report-1"]);
    server
        .client(&["logs", "report"])
        .exits(0)
        .prints("report for");
}
