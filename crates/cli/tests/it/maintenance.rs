//! Maintenance and timed pauses, through the client, the API, `simulate` and a real browser.

use std::fs;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use crate::browser::Browser;
use crate::server::{Server, folder_with};
use crate::support::tocsin;

const JOBS: &str = r#"
[jobs.load]
command = "true"
tags = ["db"]

[jobs.slow]
command = "until test -e done; do sleep 0.05; done"
tags = ["db"]

[jobs.report]
schedule = "0 5 * * *"
command = "true"
"#;

#[test]
fn a_maintenance_holds_a_trigger_through_a_restart_and_says_so() {
    let server = Server::start(JOBS);
    let start = ["maintenance", "start", "--tag", "DB", "--note", "new disks"];
    for _ in 0..2 {
        (server.client(&start).exits(0))
            .prints("maintenance 1 (new disks) holds tag db until `tocsin maintenance end 1`");
    }
    server.client(&["trigger", "load"]).exits(0);
    let server = server.restart(Signal::KILL);
    let held = "the job is under maintenance 1 (new disks) until it is ended";
    (server.client(&["why", "load"]).exits(0))
        .prints(&format!("is queued as load-1, because {held}"));
    (server.client(&["status"]).exits(0))
        .prints("All is well")
        .prints("maintenance 1 (new disks) holds");
    server
        .client(&["jobs"])
        .exits(0)
        .prints("under maintenance");
    assert!(server.metrics().contains("tocsin_active_maintenances 1"));
    assert_eq!(server.get("/jobs/report")["maintenance"], json!(null));

    server
        .client(&["trigger", "load", "--force", "--wait"])
        .exits(0);
    assert_eq!(server.get("/runs/load-1")["state"], "queued");
    for _ in 0..2 {
        (server.client(&["maintenance", "end", "1"]).exits(0)).prints("has ended");
    }
    crate::process::eventually("the run is let go", || {
        (server.get("/runs/load-1")["state"] == "succeeded").then_some(())
    });
    (server.client(&["maintenance", "list"]).exits(0)).says("no maintenance");
    (server.client(&["maintenance", "list", "--past"]).exits(0)).prints("new disks");
}

#[test]
fn wait_returns_when_the_running_attempts_have_ended() {
    let server = Server::start(JOBS);
    server.client(&["trigger", "slow"]).exits(0);
    server.run_in("slow", "running");
    std::thread::scope(|scope| {
        let waiting = scope
            .spawn(|| server.client(&["maintenance", "start", "--all", "--for", "1h", "--wait"]));
        crate::process::eventually("it has started", || {
            (server.get("/maintenance")["items"][0]["running"] == 1).then_some(())
        });
        assert!(!waiting.is_finished());
        fs::write(server.path("done"), "").expect("a file");
        waiting
            .join()
            .expect("the client")
            .exits(0)
            .prints("nothing is running");
    });
    assert_eq!(server.get("/runs/slow-1")["state"], "succeeded");
}

#[test]
fn a_request_that_would_cover_nothing_or_never_begin_is_refused() {
    let server = Server::start(JOBS);
    for (body, words) in [
        (json!({}), "say which jobs"),
        (json!({"tags": ["db", "bd"]}), "no job has the tag `bd`"),
        (json!({"jobs": ["lode"]}), "there is no job lode"),
        (json!({"all": true, "jobs": ["load"]}), "cannot go with"),
        (json!({"all": true, "for": "0s"}), "longer than zero"),
        (
            json!({"all": true, "until": "2020-01-01T00:00Z"}),
            "in the future",
        ),
        (
            json!({"all": true, "for": "1h", "until": "2999-01-01T00:00Z"}),
            "found both",
        ),
        (
            json!({"all": true, "note": "x".repeat(1001)}),
            "at most 1000 bytes",
        ),
    ] {
        let (status, answer) = server.send(Method::POST, "/maintenance", Some(body));
        assert!(status == 422 && answer.contains(words), "{status} {answer}");
    }
    assert_eq!(server.send(Method::POST, "/maintenance/9/end", None).0, 404);
    assert_eq!(server.get("/maintenance")["items"], json!([]));
}

#[test]
fn a_pause_has_an_end_and_a_note() {
    let server = Server::start(JOBS);
    let pause = ["pause", "report", "--for", "2h", "--note", "audit"];
    server
        .client(&pause)
        .exits(0)
        .prints("report is paused until ");
    server
        .client(&["jobs", "report"])
        .exits(0)
        .prints(": audit");
    server
        .client(&["why", "report"])
        .exits(0)
        .prints(", until ")
        .prints("(audit)");
    server.client(&["pause", "report", "--for", "1ms"]).exits(0);
    crate::process::eventually("it resumes", || {
        (server.get("/jobs/report")["paused"] == false).then_some(())
    });
}

const WEEKLY: &str = r#"
timezone = "UTC"

[maintenance.weekly]
schedule = "0 4 * * SUN"
duration = "2h"
jobs = ["report"]
note = "backup"

[jobs.report]
schedule = "0 5 * * *"
command = "true"
"#;

#[test]
fn simulate_follows_a_recurring_window() {
    let folder = folder_with(WEEKLY);
    let path = folder.path().join("jobs.toml");
    let path = path.to_str().expect("a path");
    let runs = tocsin(&[
        "simulate",
        path,
        "--from",
        "2030-03-02T00:00Z",
        "--to",
        "2030-03-05T00:00Z",
        "--json",
    ]);
    let runs = runs.exits(0).json();
    let fates = Vec::from_iter(
        (0..3).map(|day| json!([runs[day]["state"], runs[day]["reason"], runs[day]["note"]])),
    );
    let done = json!(["succeeded", null, null]);
    assert_eq!(
        fates,
        [
            done.clone(),
            json!(["skipped", "maintenance", "backup"]),
            done
        ]
    );
}

#[test]
fn what_is_to_come_shows_the_windows() {
    let server = Server::start(&WEEKLY.replace("0 4 * * SUN", "0 4 * * *"));
    let fate = "will be skipped, because it falls in maintenance weekly (backup)";
    let next = server.get("/jobs/report")["next_run"]
        .as_str()
        .expect("a time")
        .to_owned();
    server
        .client(&["why", "report", "--at", &next])
        .exits(0)
        .prints(fate);
    assert!(
        server
            .page("/jobs/report")
            .contains("skipped for maintenance weekly (backup)")
    );
    let timeline = server.page("/timeline");
    assert!(
        timeline.contains("class=\"window\"") && timeline.contains("report: nothing in this range")
    );
    let draft = json!({"name": "new", "job": {"schedule": "0 5 * * *", "command": "true"}});
    assert_eq!(
        server.post("/drafts", draft.clone())["outlook"]["next"]
            .as_array()
            .map(Vec::len),
        Some(5)
    );
    server.post("/maintenance", json!({"all": true, "rule": "defer"}));
    assert_eq!(server.post("/drafts", draft)["outlook"]["next"], json!([]));
}

#[test]
fn the_pages_start_show_and_end_a_maintenance() {
    let server = Server::start(JOBS);
    let browser = Browser::as_admin(&server.url);
    browser.click("//nav//a[.='Maintenance']");
    browser.arrives_at("/maintenance");
    browser.fill("[name=tags]", "bd");
    browser.press("Start maintenance");
    browser.shows("#start .problem", "no job has the tag bd");
    browser.until("!document.querySelector('[aria-busy]')");
    browser.fill("[name=tags]", "db");
    browser.fill("[name=for]", "2h");
    browser.fill("[name=note]", "<b>disks</b>");
    browser.press("Start maintenance");
    browser.shows("#maintenance-1", "<b>disks</b>");

    browser.open("/");
    browser.shows("#verdict", "Maintenance 1 holds tag db (<b>disks</b>)");
    browser.open("/jobs/load");
    browser.shows(
        "#under-maintenance",
        "Under maintenance 1 (<b>disks</b>) until",
    );
    browser.press("Run now");
    browser.shows("#job-status", "is queued as load-1");
    browser.click("#under-maintenance a");
    browser.press("End");
    browser.shows("#present", "No job is under maintenance");
    browser.shows("#past", "<b>disks</b>");
    server.run_in("load", "succeeded");

    browser.open("/jobs/report");
    browser.click("#timed-pause summary");
    browser.fill("#timed-pause [name=for]", "1h");
    browser.click("#timed-pause button");
    browser.shows("#job-next", "resumes by itself");
    browser.has_no_errors_but(&[422]);
}
