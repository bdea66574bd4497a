//! One server watches each folder.

use std::fs;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use super::harness::{Cluster, SHORT_LEASE, list, text};
use crate::process::eventually;
use crate::server::Server;

const NOTE: &str = r#"basename "$TOCSIN_FILE" >> loaded"#;

fn loader(extra: &str) -> String {
    format!(
        "[jobs.load]\nschedule = 'on new file arrives success'\nwatch = '*.csv'\n\
         settle = '200ms'\ncommand = '{NOTE}'\n{extra}"
    )
}

/// The names of the servers that watch for a job.
fn watchers(server: &Server, job: &str) -> Vec<String> {
    let nodes = server.nodes().into_iter();
    let watching = nodes.filter(|node| list(&node["watching"]).contains(&json!(job)));
    watching.map(|node| text(&node["name"]).into()).collect()
}

#[track_caller]
fn is_watched_by(server: &Server, job: &str, names: &[&str]) {
    eventually(&format!("{names:?} watch for {job}"), || {
        (watchers(server, job) == names).then_some(())
    });
}

/// Uploads the file with this number, and waits until it has been loaded and its run recorded.
#[track_caller]
fn upload(cluster: &Cluster, server: &Server, number: usize) {
    fs::write(cluster.path(&format!("{number}.csv")), "1,2").expect("the file is written");
    cluster.lines_in("loaded", number);
    eventually("its run has ended", || {
        let runs = server.runs("load");
        (runs.iter().all(|run| run["state"] == "succeeded")).then_some(())
    });
}

#[test]
fn a_folder_moves_when_its_server_dies_or_drains_and_no_file_runs_twice() {
    let slow = "[jobs.slow]\ncommand = ['sleep', '600']\nnodes = ['b']";
    let cluster = Cluster::new(&loader(slow)).with_lease(SHORT_LEASE);
    let a = cluster.serve("a");
    is_watched_by(&a, "load", &["a"]);
    let b = cluster.serve_with("b", &["--drain", "forever"]);
    upload(&cluster, &b, 1);
    assert_eq!(watchers(&b, "load"), ["a"]);

    a.stop(Signal::KILL);
    upload(&cluster, &b, 2);
    assert_eq!(watchers(&b, "load"), ["b"]);

    let c = cluster.serve("c");
    c.trigger_run("slow");
    c.run_in("slow", "running");
    b.process.signal(Signal::TERM);
    is_watched_by(&c, "load", &["c"]);
    upload(&cluster, &c, 3);
    assert_eq!(cluster.lines_in("loaded", 3), ["1.csv", "2.csv", "3.csv"]);
    assert_eq!(c.runs("load").len(), 3);
}

#[test]
fn a_frozen_watcher_that_resumes_announces_nothing_again() {
    let cluster = Cluster::new(&loader("")).with_lease(SHORT_LEASE);
    let a = cluster.serve("a");
    is_watched_by(&a, "load", &["a"]);
    let b = cluster.serve("b");
    a.process.signal(Signal::STOP);
    upload(&cluster, &b, 1);
    a.process.signal(Signal::CONT);
    eventually("a joins again", || b.node("a"));
    upload(&cluster, &b, 2);
    assert_eq!(watchers(&b, "load"), ["b"]);

    b.stop(Signal::TERM).0.exits(0);
    upload(&cluster, &a, 3);
    assert_eq!(cluster.lines_in("loaded", 3), ["1.csv", "2.csv", "3.csv"]);
}

#[test]
fn edits_through_one_server_reach_the_one_that_watches() {
    let cluster = Cluster::new("");
    let (a, _b, _c) = (cluster.serve("a"), cluster.serve("b"), cluster.serve("c"));
    let define = |watch: &str, label: &str| {
        let job = json!({
            "schedule": "on new file arrives success", "watch": watch, "settle": "200ms",
            "command": NOTE, "nodes": [label],
        });
        let (status, answer) = a.send(Method::PUT, "/jobs/load", Some(job));
        assert!(status < 300, "{answer}");
    };
    define("1.csv", "b");
    upload(&cluster, &a, 1);
    assert_eq!(watchers(&a, "load"), ["b"]);
    define("*.csv", "b");
    upload(&cluster, &a, 2);
    define("*.csv", "c");
    is_watched_by(&a, "load", &["c"]);
    upload(&cluster, &a, 3);
    assert_eq!(cluster.lines_in("loaded", 3), ["1.csv", "2.csv", "3.csv"]);

    assert_eq!(a.send(Method::DELETE, "/jobs/load", None).0, 204);
    assert_eq!(watchers(&a, "load"), [""; 0]);
}

#[test]
fn a_look_that_another_server_asks_for_reaches_the_one_that_watches() {
    let cluster = Cluster::new("");
    let (a, b) = (cluster.serve("a"), cluster.serve("b"));
    fs::write(cluster.path("1.csv"), "1,2").unwrap();
    let job = json!({
        "schedule": "on file polling continuously", "poll_interval": "1h", "watch": "*.csv",
        "settle": "100ms", "command": NOTE, "nodes": ["b"], "first_run": "now",
    });
    // The pass that makes a job also ticks it, so this look is asked for on `a`.
    assert_eq!(a.send(Method::PUT, "/jobs/send", Some(job)).0, 201);
    assert_eq!(b.run_in("send", "succeeded")["attempts"][0]["node"], "b");
    assert_eq!(cluster.lines_in("loaded", 1), ["1.csv"]);
}

#[test]
fn a_polling_job_goes_on_whichever_server_ticks_it() {
    let cluster = Cluster::new(
        "[jobs.send]\nschedule = 'on file polling continuously'\npoll_interval = '1s'\n\
         watch = '*.csv'\nsettle = '100ms'\nnoop = true",
    );
    fs::write(cluster.path("1.csv"), "1,2").unwrap();
    let servers = ["a", "b", "c"].map(|name| cluster.serve(name));
    eventually("six occurrences have run", || {
        let runs = servers[0].runs("send");
        let successes = runs.iter().filter(|run| run["state"] == "succeeded");
        (successes.count() >= 6).then_some(())
    });
    assert_eq!(watchers(&servers[0], "send").len(), 1);
}
