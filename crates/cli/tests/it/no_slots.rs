//! A server that runs nothing itself.

use rustix::process::Signal;
use serde_json::json;

use crate::process::eventually;
use crate::server::{Server, folder_with};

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
