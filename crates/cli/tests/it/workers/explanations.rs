//! What people are told when work waits for a worker, or has been done by one.

use rustix::process::Signal;
use serde_json::json;

use super::by_hand::ByHand;
use super::harness::Fleet;
use crate::cluster::harness::text;
use crate::process::eventually;
use crate::support::finish;

#[test]
fn a_token_for_handlers_alone_is_refused() {
    let fleet = Fleet::sqlite("");
    let server = fleet.server();
    let wanted = json!({ "name": "app", "role": "worker", "handlers": ["*"] });
    let made = server.post("/tokens", wanted);
    let mut worker = fleet.worker_command("w1");
    worker.env("TOCSIN_TOKEN", text(&made["token"]));
    finish(&mut worker).exits(1).says("allows only handlers");
}

#[test]
fn a_workflow_for_two_kinds_of_worker_is_told_to_split() {
    let fleet = Fleet::sqlite(
        "[jobs.flow]\nnodes = ['w']\nsteps.dump.command = 'true'\nsteps.send.handler = 'mail'
        [jobs.plain]\nnodes = ['w']\nhandler = 'mail'",
    );
    let server = fleet.server();
    let why = |job| server.client(&["why", job]).exits(0);
    why("flow").prints("two jobs, joined by `after`");
    let plain = why("plain").prints("the handler `mail`").stdout;
    assert!(!plain.contains("workflow"), "{plain}");
}

#[test]
fn a_retry_whose_worker_has_left_is_overdue_and_stranded() {
    let fleet = Fleet::sqlite(
        "[jobs.job]\nnodes = ['w']\ncommand = 'until [ -e go ]; do sleep 0.05; done; false'
        retry = { attempts = 2, backoff = '1s' }",
    );
    let server = fleet.server();
    let worker = fleet.worker("w1");
    let run = format!("/runs/{}", server.trigger_run("job"));
    eventually("it runs", || {
        (server.get(&run)["state"] == "running").then_some(())
    });
    worker.signal(Signal::TERM);
    eventually("it is stranded", || {
        (server.get("/jobs/job")["stranded"] == true).then_some(())
    });
    std::fs::write(fleet.path("go"), "").unwrap();
    worker.wait().exits(0);
    let why = eventually("the retry is due", || {
        Some(server.client(&["why", "job"]).stdout).filter(|it| it.contains("has been due since"))
    });
    assert_eq!(why.matches("has the label `w`").count(), 1);
    server.client(&["runs"]).prints("next attempt fell due");
}

#[test]
fn outputs_prints_what_a_handler_returned() {
    let fleet = Fleet::sqlite("[jobs.job]\nhandler = 'job'");
    let server = fleet.server();
    let worker = ByHand::register(&server);
    let id = server.trigger_run("job");
    worker.await_attempt();
    server
        .client(&["outputs", &id])
        .says("its state is running");
    worker.report("result", json!({ "outcome": "succeeded", "output": [7] }));
    assert_eq!(server.client(&["outputs", &id]).exits(0).json(), json!([7]));
}
