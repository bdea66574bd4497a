//! The worker is killed, frozen or cut off.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use super::harness::{Fleet, ON_WORKER, RETRIED, new_token, on_both_databases, working};
use super::meddler::meddler;
use crate::cluster::harness::{attempts, text};
use crate::cluster::witness::job;
use crate::process::eventually;
use crate::site::Request;
use crate::watchdog::{dies, lives, watchdog_of};

/// Its first attempt never ends by itself.
const HANGS_ONCE: &str = "alone; echo begun; [ $TOCSIN_ATTEMPT != 1 ] || gate never";

fn rerun(lost_after: &str) -> String {
    format!("{ON_WORKER}\non_lost = 'rerun'\nlost_after = '{lost_after}'")
}

#[test]
fn a_killed_workers_commands_end_and_its_next_start_has_them_marked_lost_at_once() {
    on_both_databases(&job("job", &rerun("1h"), HANGS_ONCE), |fleet| {
        let server = fleet.server();
        let worker = fleet.worker("w1");
        let run = server.trigger_run("job");
        let start = fleet.start("job", 1);
        worker.signal(Signal::KILL);
        dies(start.pid);
        let _worker = fleet.worker("w1");
        server.ended(&run).succeeds();
        let runs = fleet.audit(&server, "job");
        assert_eq!(attempts(&runs[0]), ["w1 lost", "w1 succeeded"]);
        eventually("its spool is gone", || {
            (fleet.spools().len() == 1).then_some(())
        });
    });
}

#[test]
fn a_worker_beside_one_that_dies_with_its_watchdog_ends_its_commands_and_reports_them() {
    on_both_databases(&job("job", &rerun("1h"), HANGS_ONCE), |fleet| {
        let server = fleet.server();
        let old = fleet.worker("old");
        let run = server.trigger_run("job");
        server.has_output(&run, "begun");
        let _new = fleet.worker("new");
        let watchdog = watchdog_of(old.pid());
        old.signal(Signal::STOP);
        kill_process(watchdog, Signal::KILL).unwrap();
        old.signal(Signal::KILL);
        server.ended(&run).succeeds();
        let runs = fleet.audit(&server, "job");
        assert_eq!(attempts(&runs[0]), ["old lost", "new succeeded"]);
    });
}

#[test]
fn results_and_logs_outlast_both_the_server_and_the_worker() {
    let jobs = job("done", RETRIED, "echo before; gate go; echo after")
        + &job("cut", ON_WORKER, "gate go; echo so far; gate never");
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let worker = fleet.worker("w1");
        let [done, cut] = ["done", "cut"].map(|name| server.trigger_run(name));
        server.has_output(&done, "before");
        fleet.start("cut", 1);
        let other = json!({ "name": "other", "role": "worker", "labels": ["other"] });
        let other = server.post("/tokens", other);
        let other_token = text(&other["token"]);
        server.stop(Signal::KILL);
        fleet.open("go");
        fleet.has_spooled("succeeded");
        fleet.has_spooled("so far");
        worker.signal(Signal::KILL);
        worker.wait();
        let spool = fleet.spools().remove(0);
        let files = fs::read_dir(&spool).unwrap().map(|it| it.unwrap().path());
        for path in files.chain([spool.clone()]) {
            let mode = fs::metadata(&path).unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0, "{path:?}");
        }

        let server = fleet.server();
        let stranger = working(fleet.worker_command("w2").env("TOCSIN_TOKEN", other_token));
        stranger.shows("is left for a worker whose token has all");
        let _worker = fleet.worker("w1");
        assert_eq!(server.ended(&done).succeeds().log, "before\nafter\n");
        assert_eq!(attempts(&fleet.audit(&server, "done")[0]), ["w1 succeeded"]);
        assert_eq!(server.ended(&cut).is("lost", "").log, "so far\n");
    });
}

#[test]
fn a_result_outlasts_the_replacement_of_its_workers_token() {
    let jobs = job("done", RETRIED, "gate go; echo done") + &job("cut", &rerun("1h"), HANGS_ONCE);
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let gate = meddler(fleet, |it, _| !it.target.ends_with("/report"), |_, _| true);
        let worker = working(fleet.worker_command("w1").env("TOCSIN_URL", &gate.url));
        let [done, cut] = ["done", "cut"].map(|name| server.trigger_run(name));
        fleet.start("done", 1);
        fleet.start("cut", 1);
        fleet.open("go");
        fleet.has_spooled("succeeded");
        server.client(&["token", "revoke", "workers"]).exits(0);
        worker.wait().exits(1).says("refuses this worker's token");

        let token = new_token(&server, "workers");
        let _worker = working(fleet.worker_command("w2").env("TOCSIN_TOKEN", token));
        assert_eq!(server.ended(&done).succeeds().log, "done\n");
        assert_eq!(attempts(&fleet.audit(&server, "done")[0]), ["w1 succeeded"]);
        assert_eq!(
            attempts(&server.ended(&cut).run),
            ["w1 lost", "w2 succeeded"]
        );
    });
}

#[test]
fn a_worker_is_not_adopted_without_its_key() {
    let fleet = Fleet::sqlite(&job("job", ON_WORKER, "gate never"));
    let server = fleet.server();
    let worker = fleet.worker("w1");
    let run = server.trigger_run("job");
    fleet.start("job", 1);
    worker.signal(Signal::KILL);
    worker.wait();
    let spoil = |_: &Request, message: &mut Value| {
        message
            .get_mut("key")
            .into_iter()
            .for_each(|it| *it = json!("0".repeat(32)));
        true
    };
    let (site, token) = (
        meddler(&fleet, spoil, |_, _| true),
        new_token(&server, "new"),
    );
    let mut successor = fleet.worker_command("w2");
    successor.env("TOCSIN_TOKEN", token);
    working(successor.env("TOCSIN_URL", &site.url)).shows("is left for a worker");
    assert_eq!(server.runs("job")[0]["state"], "running");
    let _successor = working(successor.env("TOCSIN_URL", fleet.server_url()));
    server.ended(&run).is("lost", "");
}

#[test]
fn a_frozen_workers_command_is_gone_before_its_attempt_is_lost_and_runs_again() {
    on_both_databases(&job("job", &rerun("3s"), HANGS_ONCE), |fleet| {
        let server = fleet.server();
        let frozen = fleet.worker("frozen");
        let run = server.trigger_run("job");
        let start = fleet.start("job", 1);
        frozen.signal(Signal::STOP);
        let other = fleet.worker("other");
        eventually("the attempt is lost", || {
            (attempts(&server.runs("job")[0])[0] == "frozen lost").then_some(())
        });
        assert!(!lives(start.pid));
        server.ended(&run).succeeds();

        frozen.signal(Signal::CONT);
        frozen.shows("out of contact");
        for worker in [frozen, other] {
            worker.signal(Signal::TERM);
            worker.wait().exits(0);
        }
        let runs = fleet.audit(&server, "job");
        assert_eq!(attempts(&runs[0]).last().unwrap(), "other succeeded");
        assert_eq!(fleet.starts("job").len(), 2);
    });
}

#[test]
fn a_worker_that_is_cut_off_ends_its_attempt_and_a_late_result_is_kept() {
    let keys = format!("{ON_WORKER}\nlost_after = '3s'");
    let jobs = job("endless", &keys, "gate never") + &job("brief", &keys, "gate go; echo done");
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let is_cut = Arc::new(AtomicBool::new(false));
        let cut = is_cut.clone();
        let gate = meddler(fleet, move |_, _| !cut.load(Ordering::SeqCst), |_, _| true);
        let _worker = working(fleet.worker_command("w1").env("TOCSIN_URL", &gate.url));
        let [endless, brief] = ["endless", "brief"].map(|name| server.trigger_run(name));
        let start = fleet.start("endless", 1);
        fleet.start("brief", 1);
        is_cut.store(true, Ordering::SeqCst);
        fleet.open("go");
        server.ended(&endless).is("lost", "");
        assert!(!lives(start.pid));
        server.ended(&brief).is("lost", "");

        is_cut.store(false, Ordering::SeqCst);
        server.has_output(&brief, "done\n");
        eventually("the result is in the record", || {
            (server.runs("brief")[0]["attempts"][0]["exit_code"] == json!(0)).then_some(())
        });
        assert_eq!(fleet.all_starts().len(), 2);
    });
}

#[test]
fn a_spool_that_cannot_be_written_loses_nothing_while_the_worker_lives() {
    let fleet = Fleet::sqlite(&job("job", RETRIED, "gate go; seq 50000"));
    let server = fleet.server();
    let worker = fleet.worker("w1");
    let run = server.trigger_run("job");
    fleet.start("job", 1);
    let mut limit = std::process::Command::new("prlimit");
    limit.args(["--fsize=8192", "--pid", &worker.pid().to_string()]);
    crate::support::finish(&mut limit).exits(0);
    server.stop(Signal::KILL);
    fleet.open("go");
    worker.shows("it waits in memory");
    fleet.has_spooled("succeeded");
    assert_eq!(
        fleet.server().ended(&run).succeeds().log.lines().count(),
        50000
    );
}
