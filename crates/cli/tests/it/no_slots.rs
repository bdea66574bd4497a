//! A server that runs nothing itself.

use rustix::process::Signal;
use serde_json::json;

use crate::process::eventually;
use crate::server::{Server, folder_with};
use crate::support::command;
use crate::workers::harness::working;

const JOBS: &str = r#"
notify = ["pager"]
notifiers.pager.command = 'echo "$TOCSIN_ALERT_KIND $TOCSIN_JOB" >> pages'

[jobs.boot]
schedule = "@reboot"
command = "true"

[jobs.beat]
schedule = "@yearly"
heartbeat.grace = "1h"
"#;

const LACK: &str = "no active server or worker takes jobs without labels";

#[test]
fn it_schedules_and_alerts_and_says_what_its_jobs_wait_for() {
    let server = Server::start_in(folder_with(JOBS), |serve| {
        serve.args(["--max-running", "0", "--lease", "1s"]);
    });
    server
        .client(&["runs"])
        .exits(0)
        .prints("queued")
        .prints(LACK);
    server.client(&["why", "boot"]).exits(0).prints(LACK);
    let late = &server.get("/jobs/boot")["late"];
    assert_eq!(late["cause"], "stranded");
    assert_eq!(server.get("/jobs/beat")["stranded"], false);
    server.client(&["heartbeat", "beat"]).exits(0);
    server.client(&["nodes"]).exits(0).prints("0/0");
    assert!(server.page("/servers").contains("runs nothing"));
    assert_eq!(server.health(), 200);
    let pages = |server: &Server, expected: &str| {
        eventually(expected, || {
            (std::fs::read_to_string(server.path("pages")).ok()? == expected).then_some(())
        });
    };
    pages(&server, "stranded boot\n");
    assert_eq!(server.runs("boot")[0]["attempts"], json!([]));

    let server = server.restart(Signal::TERM);
    server.run_in("boot", "succeeded");
    pages(&server, "stranded boot\nplaceable boot\n");
}

#[test]
fn a_default_worker_runs_its_jobs_and_is_listed_beside_it() {
    let server = Server::start_in(folder_with(JOBS), |serve| {
        serve.args(["--max-running", "0"]);
    });
    let create = |flags: &str| {
        let line = format!("token create local {flags}");
        server.client(&Vec::from_iter(line.split(' ')))
    };
    create("--role worker").exits(2).says("could take no job");
    create("--role operator --label db")
        .exits(2)
        .says("expected the role worker");
    let token = create("--role worker --default --label db --handler pay-*")
        .exits(0)
        .stdout;
    (server.client(&["token", "list"]).exits(0))
        .prints("worker for label db, jobs without labels, handler pay-*");

    let mut worker = command(&["worker", "--node", "beside", "--max-running", "3"]);
    worker
        .env("TOCSIN_URL", &server.url)
        .env("TOCSIN_TOKEN", token.trim());
    let worker = working(worker.env("XDG_STATE_HOME", server.path("worker")));
    assert_eq!(
        server.run_in("boot", "succeeded")["attempts"][0]["node"],
        "beside"
    );
    server.client(&["status"]).exits(0).prints("All is well");
    let nodes = server
        .client(&["nodes"])
        .exits(0)
        .prints("LAST CONTACT")
        .stdout;
    let row = nodes.lines().last().unwrap().split_whitespace().take(5);
    assert_eq!(
        Vec::from_iter(row),
        ["beside", "active", "db,(default)", "-", "0/3"]
    );

    worker.signal(Signal::TERM);
    worker.wait().exits(0);
    assert!(!server.client(&["nodes"]).stdout.contains("WORKER"));
    assert_eq!(server.get("/jobs/boot")["stranded"], true);
    assert!(!server.process.stderr().contains("cannot run"));
}
