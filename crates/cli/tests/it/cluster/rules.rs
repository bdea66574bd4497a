//! Overlap rules and pools hold across servers.

use std::collections::HashSet;
use std::thread;

use super::harness::Cluster;
use super::witness::{EACH_SECOND, POOL, check_each_second, job};
use crate::process::eventually;

#[test]
fn each_overlap_rule_holds_while_three_servers_take_the_occurrences() {
    let with = |rule, script| job(rule, &format!("{EACH_SECOND}\noverlap = '{rule}'"), script);
    let jobs = [
        with("skip", "alone; sleep 1.3"),
        with("queue", "alone; sleep 2.3"),
        // It lingers after TERM, and its replacement has to wait for that.
        with("replace", "alone; trap 'sleep 0.3; exit' TERM; gate never"),
    ];
    let cluster = Cluster::new(&jobs.concat());
    // One place each, so the jobs are spread and any server may find one busy elsewhere.
    let servers = ["a", "b", "c"].map(|name| cluster.serve_with(name, &["--max-running", "1"]));

    for rule in ["skip", "queue", "replace"] {
        cluster.start(rule, 4);
        let runs = cluster.audit(&servers[0], rule);
        check_each_second(&runs);
        let (key, value) = match rule {
            "replace" => ("state", "cancelled"),
            _ => ("reason", "overlap"),
        };
        assert!(runs.iter().any(|run| run[key] == value), "{runs:#?}");
    }
    let used: HashSet<_> = (cluster.all_starts().into_iter().map(|start| start.server)).collect();
    assert_eq!(used.len(), 3);
}

#[test]
fn runs_that_may_overlap_spread_over_the_servers() {
    let cluster = Cluster::new(&job("wide", "overlap = 'allow'", "gate end"));
    let servers = ["a", "b", "c"].map(|name| cluster.serve_with(name, &["--max-running", "1"]));
    for _ in &servers {
        servers[0].trigger_run("wide");
    }
    let used: HashSet<_> = (1..=3).map(|n| cluster.start("wide", n).server).collect();
    assert_eq!(used.len(), 3);
}

#[test]
fn triggers_through_every_server_at_once_respect_a_pool_and_a_busy_job() {
    const EACH: usize = 10;
    let names = ["a", "b", "c"];
    let pooled = names.map(|name| {
        let keys = format!("pool = 'pair'\nnodes = ['{name}']\noverlap = 'allow'");
        job(name, &keys, "pooled; sleep 0.1")
    });
    let single = job("single", "", "alone; sleep 0.05");
    let cluster = Cluster::new(&[POOL, &pooled.concat(), &single].concat());
    let servers = names.map(|name| cluster.serve(name));

    thread::scope(|scope| {
        for (server, name) in servers.iter().zip(names) {
            scope.spawn(move || {
                for job in [name, "single"].repeat(EACH) {
                    server.trigger_run(job);
                }
            });
        }
    });

    for (job, count) in [("a", EACH), ("b", EACH), ("c", EACH), ("single", 3 * EACH)] {
        eventually(&format!("every run of {job} has succeeded"), || {
            let runs = servers[0].runs(job);
            (runs.iter().all(|run| run["state"] == "succeeded")).then_some(())
        });
        assert_eq!(cluster.audit(&servers[0], job).len(), count);
        assert_eq!(cluster.starts(job).len(), count);
    }
}
