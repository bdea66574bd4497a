//! The database's format: made once, and respected when it is newer.

use jiff::Timestamp;

use super::harness::{Cluster, SHORT_LEASE, listening, sleep_until};
use super::witness::{EACH_SECOND, job};
use crate::process::Running;
use crate::watchdog::lives;

#[test]
fn servers_that_start_at_once_on_an_empty_database_all_join_and_define_each_job_once() {
    let cluster = Cluster::new(&job(
        "first",
        "schedule = 'every 1h'\nfirst_run = 'now'",
        "",
    ));
    let servers = ["a", "b", "c", "d", "e"]
        .map(|name| Running::start(&mut cluster.command(name)))
        .map(listening);

    for server in &servers {
        assert_eq!(server.health(), 200);
        assert_eq!(server.nodes().len(), servers.len());
        server.run_in("first", "succeeded");
    }
    assert_eq!(cluster.audit(&servers[0], "first").len(), 1);
    assert_eq!(cluster.starts("first").len(), 1);
    assert_eq!(cluster.sql("SELECT revision FROM job_states"), [["1"]]);
}

#[test]
fn a_server_that_finds_a_newer_format_drains_and_is_not_let_back_in() {
    let jobs = job("long", "", "gate end; touch finished") + &job("tick", EACH_SECOND, "");
    let cluster = Cluster::new(&jobs).with_lease(SHORT_LEASE);
    let old = cluster.serve_with("old", &["--drain", "forever"]);
    old.trigger_run("long");
    let long = cluster.start("long", 1);

    cluster.sql("INSERT INTO tocsin_format VALUES (999)");
    old.has_health(503);
    let noticed_at = Timestamp::now();
    sleep_until(noticed_at + SHORT_LEASE);
    assert!(lives(long.pid));
    cluster.open("end");
    old.process.wait().says("newer");

    assert!(cluster.path("finished").exists());
    assert_eq!(
        cluster.sql("SELECT state FROM runs WHERE job = 'long'"),
        [["succeeded"]]
    );
    let ticks = cluster.starts("tick");
    assert!(ticks.iter().all(|tick| tick.scheduled_at < noticed_at));
    let again = Running::start(&mut cluster.command("old"));
    again.wait().exits(1).says("newer Tocsin");
}
