//! The server or its database is away.

use rustix::process::Signal;
use tocsin_testing::Postgres;

use super::harness::{Fleet, RETRIED, on_both_databases, own_address, working};
use crate::cluster::harness::{Cluster, attempts, sleep_until};
use crate::cluster::witness::job;
use crate::process::Running;
use crate::watchdog::{dies, lives};

fn numbers(last: u32) -> String {
    (1..=last).map(|it| format!("{it}\n")).collect()
}

#[test]
fn a_command_goes_on_through_restarts_of_the_only_server_and_keeps_its_whole_log() {
    let script = "seq 1000; gate TERM; seq 1001 2000; gate KILL; seq 2001 90000; gate end";
    on_both_databases(&job("long", RETRIED, script), |fleet| {
        let mut server = fleet.server();
        let worker = fleet.worker("w1");
        let run = server.trigger_run("long");
        server.has_output(&run, "\n1000\n");
        for (name, signal, last) in [("TERM", Signal::TERM, 2000), ("KILL", Signal::KILL, 90000)] {
            server.stop(signal);
            fleet.open(name);
            fleet.has_spooled(&format!("\n{last}\n"));
            server = fleet.server();
            server.has_output(&run, &format!("\n{last}\n"));
        }
        fleet.open("end");
        assert!(server.ended(&run).succeeds().log == numbers(90000));
        assert_eq!(attempts(&fleet.audit(&server, "long")[0]), ["w1 succeeded"]);
        worker.signal(Signal::TERM);
        worker.wait().exits(0);
        assert_eq!(fleet.spools().len(), 0);
    });
}

#[test]
fn a_flood_during_an_outage_leaves_a_small_spool_and_the_same_log_as_on_a_server() {
    let flood = "gate go; for part in 1 2 3 4 5 6; do seq 300000; sleep 0.25; done; echo over";
    let jobs = job("far", RETRIED, flood) + &job("near", "", flood);
    let fleet = Fleet::sqlite(&jobs);
    let server = fleet.server();
    let _worker = fleet.worker("w1");
    let run = server.trigger_run("far");
    fleet.start("far", 1);
    server.stop(Signal::KILL);
    fleet.open("go");
    fleet.has_spooled("succeeded");
    let files = std::fs::read_dir(&fleet.spools()[0]).unwrap().flatten();
    let bytes: u64 = files.map(|it| it.metadata().unwrap().len()).sum();
    assert!(bytes < 5 << 20, "{bytes}");
    let server = fleet.server();
    let (far, near) = (server.ended(&run).succeeds(), server.carry_out("near"));
    assert!(far.log.ends_with("over\n") && far.log == near.log);
}

/// `interrupt` takes the database away, and gives the means to bring it back.
fn outlasts_the_database<'a>(fleet: &Fleet, interrupt: impl FnOnce() -> Box<dyn FnOnce() + 'a>) {
    let server = fleet.server();
    let worker = fleet.worker("w1");
    let runs = ["long", "meanwhile"].map(|name| server.trigger_run(name));
    let (long, meanwhile) = (fleet.start("long", 1), fleet.start("meanwhile", 1));
    let resume = interrupt();
    fleet.open("outage");
    dies(meanwhile.pid);
    worker.shows("logs and results wait");
    fleet.has_spooled("succeeded");
    resume();
    server.has_health(200);
    assert_eq!(server.ended(&runs[1]).succeeds().log, "done\n");
    assert!(lives(long.pid));
    fleet.open("end");
    assert_eq!(server.ended(&runs[0]).succeeds().log, "during\nafter\n");
    for name in ["long", "meanwhile"] {
        assert_eq!(attempts(&fleet.audit(&server, name)[0]), ["w1 succeeded"]);
    }
}

fn through_an_outage() -> String {
    job(
        "long",
        RETRIED,
        "gate outage; echo during; gate end; echo after",
    ) + &job("meanwhile", RETRIED, "gate outage; echo done")
}

#[test]
fn attempts_go_on_while_postgresql_is_down() {
    let postgres = Postgres::start();
    let fleet = Fleet::on(Cluster::at(postgres.url(), &through_an_outage()));
    outlasts_the_database(&fleet, || {
        postgres.stop();
        Box::new(|| postgres.resume())
    });
}

#[test]
fn attempts_go_on_while_sqlite_cannot_be_written() {
    let fleet = Fleet::sqlite(&through_an_outage());
    outlasts_the_database(&fleet, || {
        let holder = rusqlite::Connection::open(fleet.path("tocsin.db")).unwrap();
        holder.execute_batch("BEGIN IMMEDIATE").unwrap();
        Box::new(move || drop(holder))
    });
}

#[test]
fn a_worker_waits_for_a_server_that_is_not_up_yet() {
    let fleet = Fleet::sqlite(&job("job", RETRIED, "echo done"));
    fleet.server().stop(Signal::TERM);
    let worker = Running::start(&mut fleet.worker_command("w1"));
    worker.shows("cannot reach");
    assert_eq!(fleet.server().carry_out("job").succeeds().log, "done\n");
}

#[test]
fn a_worker_turns_from_a_frozen_server_to_another_before_its_permit_lapses() {
    let keys = format!("{RETRIED}\nlost_after = '6s'");
    let cluster = Cluster::new(&job("long", &keys, "gate end; echo done"));
    let fleet = Fleet::on(cluster.with_lease(crate::cluster::harness::SHORT_LEASE));
    let (a, b) = (fleet.server(), fleet.server_at("b", own_address()));
    let urls = format!("http://{},{},{}", own_address(), a.url, b.url);
    let _worker = working(fleet.worker_command("w1").env("TOCSIN_URL", urls));
    let run = b.trigger_run("long");
    let start = fleet.start("long", 1);
    a.process.signal(Signal::STOP);
    sleep_until(jiff::Timestamp::now() + std::time::Duration::from_secs(7));
    assert!(lives(start.pid));
    fleet.open("end");
    assert_eq!(b.ended(&run).succeeds().log, "done\n");
    assert_eq!(attempts(&fleet.audit(&b, "long")[0]), ["w1 succeeded"]);
}
