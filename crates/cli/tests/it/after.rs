//! Jobs that wait for jobs, with real commands.

use serde_json::json;

use crate::browser::Browser;
use crate::server::{Server, folder_with};
use crate::support::command;

const JOBS: &str = r#"
timezone = "UTC"

[jobs.load]
schedule = "0 3 1 1 *"
command = "[ -e mended ]"

[jobs.report]
after = [{ job = "load", wait = "1h" }]
command = "echo reported"
"#;

#[test]
fn the_buttons_on_a_blocked_runs_page_mend_its_upstream() {
    let server = Server::start(JOBS);
    server
        .client(&["trigger", "report", "--occurrence", "2020-01-01"])
        .exits(0);
    let browser = Browser::as_admin(&server.url);
    browser.open("/runs/report-1");
    browser.shows("#awaited", "is from before load was added");

    browser.press("Backfill load");
    browser.shows(
        "#awaited",
        "load-1 (Wed 2020-01-01 03:00:00 UTC) has failed",
    );
    std::fs::write(server.path("mended"), "").unwrap();
    browser.press("Retry load-1");
    browser.shows("#run-status", "succeeded");
    browser.shows("#log", "reported");
    browser.until("!document.querySelector('#awaited')");
    assert_eq!(server.runs("load").len(), 1);
    browser.has_no_errors_but(&[]);
}

#[test]
fn the_editor_takes_names_in_its_form_and_keeps_tables_whole() {
    let server = Server::start(JOBS);
    server.post("/jobs", json!({"name": "send", "command": "true"}));
    let browser = Browser::as_admin(&server.url);
    browser.open("/jobs/send/edit");
    browser.fill("#after", "report, load");
    browser.press("Save");
    browser.arrives_at("/jobs/send");
    assert_eq!(server.get("/jobs/send")["after"], json!(["report", "load"]));

    let after = json!(["report", {"job": "load", "match": "latest"}]);
    server.post(
        "/jobs",
        json!({"name": "sum", "after": after, "command": "true"}),
    );
    browser.open("/jobs/sum/edit");
    browser.fill("#description", "edited");
    browser.press("Save");
    browser.arrives_at("/jobs/sum");
    assert_eq!(server.get("/jobs/sum")["after"], after);
    browser.has_no_errors_but(&[]);
}

#[test]
fn simulate_shows_the_wait_and_the_skip() {
    let folder = folder_with(JOBS);
    let simulate = |more: &[&str]| {
        let period = [
            "--from",
            "2030-01-01T03:00Z",
            "--to",
            "2030-01-02",
            "--tz",
            "UTC",
        ];
        let mut command = command(&["simulate", "jobs.toml"]);
        let output = command
            .args(period)
            .args(more)
            .current_dir(folder.path())
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let slow = simulate(&["--takes", "load=20m"]);
    let report = slow
        .lines()
        .find(|line| line.contains("report"))
        .expect(&slow);
    assert!(
        report.contains("03:20") && report.contains("succeeded"),
        "{slow}"
    );
    let failed = simulate(&["--fail", "load"]);
    assert!(
        failed.contains("waited for load-1") && failed.contains("upstream"),
        "{failed}"
    );
}
