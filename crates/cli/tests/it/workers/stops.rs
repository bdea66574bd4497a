//! The worker is told to stop, or one of its attempts is.

use rustix::process::Signal;

use super::harness::{Fleet, ON_WORKER, RETRIED, on_both_databases, working};
use crate::cluster::harness::attempts;
use crate::cluster::witness::job;
use crate::process::Running;
use crate::watchdog::lives;

#[test]
fn on_term_a_worker_finishes_its_attempts_and_leaves_new_ones_to_its_successor() {
    let jobs = job("long", RETRIED, "gate end; echo done") + &job("next", ON_WORKER, "true");
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let old = fleet.worker("old");
        let run = server.trigger_run("long");
        fleet.start("long", 1);
        let _new = fleet.worker("new");
        old.signal(Signal::TERM);
        old.shows("the servers give it nothing more");
        for _ in 0..3 {
            assert_eq!(attempts(&server.carry_out("next").run), ["new succeeded"]);
        }
        fleet.open("end");
        old.wait().exits(0);
        assert_eq!(server.ended(&run).log, "done\n");
        assert_eq!(
            attempts(&fleet.audit(&server, "long")[0]),
            ["old succeeded"]
        );
        assert_eq!(fleet.spools().len(), 1);
    });
}

#[test]
fn at_the_end_of_the_drain_attempts_are_stopped_and_marked_lost() {
    let script = "trap 'echo cleaned; exit 1' TERM; echo ready; gate never";
    on_both_databases(&job("job", ON_WORKER, script), |fleet| {
        let server = fleet.server();
        let worker = working(fleet.worker_command("w1").args(["--drain", "200ms"]));
        let run = server.trigger_run("job");
        server.has_output(&run, "ready");
        worker.signal(Signal::TERM);
        worker.wait().exits(0);
        assert!(server.ended(&run).is("lost", "").log.ends_with("cleaned\n"));
    });
}

#[test]
fn a_worker_that_stops_during_an_outage_says_where_its_results_wait() {
    let fleet = Fleet::sqlite(&job("job", RETRIED, "gate go; echo done"));
    let server = fleet.server();
    let worker = working(fleet.worker_command("w1").args(["--drain", "0s"]));
    let run = server.trigger_run("job");
    fleet.start("job", 1);
    server.stop(Signal::TERM);
    fleet.open("go");
    fleet.has_spooled("succeeded");
    worker.signal(Signal::TERM);
    let stopped = worker.wait().exits(1).says("no server has taken 1 result");
    stopped.says(&fleet.spools()[0].display().to_string());

    let _worker = Running::start(&mut fleet.worker_command("w1"));
    let server = fleet.server();
    assert_eq!(server.ended(&run).log, "done\n");
    assert_eq!(attempts(&fleet.audit(&server, "job")[0]), ["w1 succeeded"]);
}

#[test]
fn a_cancel_and_a_timeout_reach_the_command() {
    let jobs = job("job", ON_WORKER, "gate never")
        + &job(
            "slow",
            &format!("{ON_WORKER}\ntimeout = '200ms'"),
            "gate never",
        );
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let _worker = fleet.worker("w1");
        let run = server.trigger_run("job");
        let start = fleet.start("job", 1);
        server.client(&["cancel", &run]).exits(0);
        server.ended(&run).is("cancelled", "");
        assert!(!lives(start.pid));
        server.carry_out("slow").is("timed_out", "");
    });
}

#[test]
fn a_worker_whose_token_is_revoked_stops_its_commands_and_fails() {
    let jobs = job("job", ON_WORKER, "while :; do echo .; sleep 0.1; done");
    on_both_databases(&jobs, |fleet| {
        let server = fleet.server();
        let worker = fleet.worker("w1");
        let run = server.trigger_run("job");
        let start = fleet.start("job", 1);
        server.client(&["token", "revoke", "workers"]).exits(0);
        worker.wait().exits(1).says("refuses this worker's token");
        assert!(!lives(start.pid));
        let attempt = &server.ended(&run).run["attempts"][0];
        assert_eq!(attempt["outcome"], "lost");
        assert_eq!(attempt["error"], "its worker's token was revoked");
    });
}

#[test]
fn the_run_of_a_dead_worker_whose_token_is_revoked_is_late() {
    on_both_databases(&job("job", ON_WORKER, "gate never"), |fleet| {
        let server = fleet.server();
        let worker = fleet.worker("w1");
        let run = server.trigger_run("job");
        fleet.start("job", 1);
        worker.signal(Signal::KILL);
        worker.wait();
        server.client(&["token", "revoke", "workers"]).exits(0);
        let words = "its worker `w1` has had its token revoked";
        server.client(&["status"]).exits(1).prints(words);
        server.client(&["why", "job"]).prints(words);
        server.client(&["cancel", &run]);
        server
            .client(&["runs", &run])
            .prints(words)
            .prints("told to stop");
    });
}
