//! Conditions and exit codes, through a real server and through `simulate`.

use std::fs;

use reqwest::Method;
use serde_json::json;

use crate::jobs_file::beside;
use crate::process::eventually;
use crate::server::Server;

const REPORT: &str = r#"
[jobs.report]
schedule = "0 5 1 1 *"
params.region = "north"

[jobs.report.steps]
count = { command = 'cat rows > "$TOCSIN_OUTPUT"' }
probe = { command = "exit 4", allow_failure = true, exit_codes = { fatal = [4] }, retry = { attempts = 3 } }
send = { needs = ["count"], when = "inputs.count.rows > 0", command = "echo sent" }
south = { when = "params.region == 'south' && run.job == 'report'", noop = true }
tidy = { needs = ["send", "probe"], run_if = "always", env = { P = "${run.steps.probe.state}" }, command = 'echo "$P $(cat "$TOCSIN_INPUTS")"' }
seen = { needs = ["tidy"], javascript = { source = "return run.steps.send.state + run.steps.tidy.state" } }
"#;

#[test]
fn a_skipped_step_is_explained_and_runs_again_from_a_step() {
    let server = Server::start(REPORT);
    let client = |line: &str| server.client(&Vec::from_iter(line.split(' ')));
    fs::write(server.path("rows"), r#"{"rows": 0}"#).expect("a file");
    let reason = "`inputs.count.rows > 0` was false";
    (client("trigger report --wait").exits(0))
        .prints("skipped send, south; allowed to fail: probe")
        .prints("it exited with status 4, which is fatal; its failure is allowed")
        .prints(reason);
    client("why report")
        .exits(0)
        .prints(&format!("step `send` was skipped, because {reason}"));
    assert_eq!(
        client("logs report-1 --step tidy").exits(0).stdout,
        "failed {\"count\":{\"rows\":0},\"probe\":null,\"send\":null}\n"
    );
    let outputs = server.get("/runs/report-1/outputs");
    assert_eq!(
        (outputs.get("send"), &outputs["seen"]),
        (Some(&json!(null)), &json!("skippedsucceeded"))
    );
    let page = server.page("/runs/report-1?step=send");
    for part in ["when: false", "Skipped because", r#"{"from": "send"}"#] {
        assert!(page.contains(part), "no {part} in {page}");
    }

    let typo = Some(json!({ "from": "cuont" }));
    let (status, problem) = server.send(Method::POST, "/runs/report-1/retry", typo);
    assert!(
        status == 422 && problem.contains("did you mean `count`?"),
        "{status} {problem}"
    );
    fs::write(server.path("rows"), r#"{"rows": 2}"#).expect("a file");
    client("retry report-1 --from count --wait")
        .exits(0)
        .says("resumes at count");
    assert_eq!(
        client("logs report-1 --step send").exits(0).stdout,
        "sent\n"
    );
    assert_eq!(client("logs report-1 --step probe").exits(0).stdout, "");
}

#[test]
fn a_second_cancel_stops_the_clean_up() {
    let server = Server::start(
        "[jobs.w.steps]\nwork.command = 'sleep 600'\n\
         tidy = { needs = ['work'], run_if = 'always', command = 'sleep 600' }",
    );
    let state_of = |step: usize| server.get("/runs/w-1")["steps"][step]["state"].clone();
    server.client(&["trigger", "w"]).exits(0);
    eventually("it works", || (state_of(0) == "running").then_some(()));
    server
        .client(&["cancel", "w-1"])
        .exits(0)
        .prints("`always` steps still run");
    eventually("it tidies", || (state_of(1) == "running").then_some(()));
    assert!(server.page("/runs/w-1").contains("Cancel the clean-up"));
    server
        .client(&["cancel", "w-1"])
        .exits(0)
        .prints("and so are its `always` steps");
    assert_eq!(
        server.run_in("w", "cancelled")["steps"][1]["state"],
        "cancelled"
    );
}

#[test]
fn a_job_with_nothing_to_do_is_skipped_and_is_not_failing() {
    let server = Server::start(
        "[jobs.a]\ncommand = 'echo none; exit 3'\nexit_codes.skip = [3]\nretry.attempts = 3\n\
         [jobs.b]\ncommand = 'exit 24'\nexit_codes.success = [0, 24]",
    );
    server
        .client(&["trigger", "a", "--wait"])
        .exits(0)
        .prints("a-1 skipped: condition");
    server
        .client(&["trigger", "b", "--wait"])
        .exits(0)
        .prints("b-1 succeeded");
    assert_eq!(server.client(&["logs", "a-1"]).exits(0).stdout, "none\n");
    server
        .client(&["why", "a"])
        .exits(0)
        .prints("nothing to do");
    server.client(&["status"]).exits(0);
}

#[test]
fn simulate_says_what_it_assumes() {
    let simulate = |more: &str| {
        let line = format!("simulate jobs.toml --from 2030-01-01 --to 2030-01-02 {more}");
        beside(REPORT, &Vec::from_iter(line.split_whitespace()))
    };
    let assumed = simulate("")
        .exits(0)
        .says("`report/send` is taken to be true");
    let assumed = assumed.prints("run.job == 'report'` was false");
    assert!(!assumed.stdout.contains("rows > 0"));
    let skipped = simulate("--skip report/send --fail report/probe").exits(0);
    assert_eq!(
        skipped
            .prints("rows > 0` was false")
            .prints("1 succeeded")
            .stderr,
        ""
    );
    simulate("--skip report/count")
        .exits(2)
        .says("has no `when`");
}

#[test]
fn having_nothing_to_do_holds_up_no_other_job_and_misses_no_deadline() {
    let jobs = "[jobs.load]\nschedule = '0 5 * * *'\ncommand = 'true'\nexit_codes.skip = [3]\n\
        deadline = '1h'\n[jobs.report]\nafter = ['load']\nnoop = true";
    let line = "simulate jobs.toml --from 2030-01-01 --to 2030-01-01 --skip load --json";
    let runs = beside(jobs, &Vec::from_iter(line.split(' ')))
        .exits(0)
        .json();
    let (load, report) = (&runs[0], &runs[1]);
    assert_eq!(
        (&load["reason"], load.get("missed_deadline")),
        (&json!("condition"), None)
    );
    assert_eq!(report["state"], "succeeded");
}
