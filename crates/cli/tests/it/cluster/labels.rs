//! Labels, the jobs that no server can take, and who is alive.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use super::harness::{Cluster, SHORT_LEASE, attempts, instant, sleep_until, text};
use super::pager::PAGER;
use crate::process::eventually;
use crate::server::Server;
use crate::support::tocsin;

const TRAIN: &str = "[jobs.train]\nnoop = true\nnodes = ['gpu']\n";
const LACK: &str = "no active server or worker has the label `gpu`";

#[test]
fn a_stranded_job_says_so_everywhere_and_alerts_once() {
    let cluster = Cluster::new(&format!("{PAGER}{TRAIN}")).with_lease(SHORT_LEASE);
    let (a, b) = (cluster.serve("a"), cluster.serve("b"));
    a.trigger_run("train");

    let job = b.get("/jobs/train");
    assert_eq!(job["stranded"], true);
    assert_eq!(job["warnings"], json!([LACK]));
    b.client(&["jobs"]).exits(0).prints("stranded").says(LACK);
    b.client(&["why", "train"]).prints("is queued").prints(LACK);
    for page in ["/", "/jobs/train", "/servers"] {
        let lack = "no active server or worker has the label <code>gpu</code>";
        assert!(b.page(page).contains(lack), "{page}");
    }
    assert!(b.metrics().contains("tocsin_stranded_jobs 1"));
    assert_eq!(a.alerts_of("stranded"), [""; 0], "a server may yet come");
    a.alerted("stranded");

    let _gpu = cluster.serve("gpu");
    assert_eq!(attempts(&a.run_in("train", "succeeded")), ["gpu succeeded"]);
    assert_eq!(a.get("/jobs/train")["stranded"], false);
    let recoveries = a.alerted("placeable");
    assert_eq!(recoveries, ["train no longer waits for a server"]);
    let troubles = a.alerts_of("stranded");
    assert_eq!(troubles, [format!("train cannot run: {LACK}")]);
}

#[test]
fn a_restart_of_the_only_server_that_fits_raises_no_alert() {
    let cluster = Cluster::new(&format!("{PAGER}{TRAIN}")).with_lease(SHORT_LEASE);
    let (gpu, a) = (cluster.serve("gpu"), cluster.serve("a"));
    gpu.stop(Signal::TERM).0.exits(0);
    let stopped = Timestamp::now();
    assert_eq!(a.get("/jobs/train")["stranded"], true);
    sleep_until(stopped + SHORT_LEASE);
    let _gpu = cluster.serve("gpu");
    sleep_until(stopped + SHORT_LEASE * 5);
    assert_eq!(a.get("/alerts")["items"], json!([]));
}

#[test]
fn on_sqlite_a_stranded_job_alerts_at_once_and_an_edit_or_a_label_mends_it() {
    let server = Server::start(&format!("{PAGER}{TRAIN}"));
    server.trigger_run("train");
    assert_eq!(server.alerted("stranded").len(), 1);

    let define = |job| server.send(Method::PUT, "/jobs/render", Some(job)).0;
    assert_eq!(define(json!({"noop": true, "nodes": ["big", "gpu"]})), 201);
    let second = eventually("the new job alerts", || {
        server.alerts_of("stranded").get(1).cloned()
    });
    assert_eq!(
        second,
        "render cannot run: no active server or worker has all the labels `big`, `gpu`"
    );
    assert_eq!(define(json!({"noop": true})), 200);
    assert_eq!(
        server.alerted("placeable"),
        ["render no longer waits for a server"]
    );

    let folder = server.stop(Signal::TERM).1;
    let server = Server::start_in(folder, |serve| _ = serve.args(["--label", "gpu"]));
    server.run_in("train", "succeeded");
    eventually("the other job recovers", || {
        (server.alerts_of("placeable").len() == 2).then_some(())
    });
    assert_eq!(server.alerts_of("stranded").len(), 2);
}

#[test]
fn a_disabled_job_needs_no_server() {
    let jobs = format!("{PAGER}{TRAIN}[jobs.off]\nnoop = true\nnodes = ['a']\nenabled = false");
    let server = Server::start(&jobs);
    assert_eq!(
        server.alerted("stranded"),
        [format!("train cannot run: {LACK}")]
    );
}

#[test]
fn a_bad_label_is_refused() {
    tocsin(&["serve", "--db", ":memory:", "--label", "gpu,big"])
        .exits(2)
        .says("expected a label of 1 to 64");
    tocsin(&["serve", "--db", ":memory:", "--label", "handler:pay"])
        .exits(2)
        .says("reserved");
}

#[test]
fn a_bad_name_for_a_server_is_refused() {
    for name in ["", " ", "a\nb", &"x".repeat(256)] {
        tocsin(&["serve", "--db", ":memory:", "--node", name])
            .exits(2)
            .says("expected a name of 1 to 255 bytes");
    }
}

#[test]
fn every_server_lists_who_is_alive() {
    let cluster = Cluster::new("[jobs.slow]\ncommand = ['sleep', '600']\nnodes = ['b']");
    let a = cluster.serve("a");
    let b = cluster.serve_with("b", &["--label", "zone=eu", "--drain", "forever"]);
    a.trigger_run("slow");
    a.run_in("slow", "running");
    b.process.signal(Signal::TERM);
    let node = eventually("b drains", || {
        a.node("b").filter(|node| node["draining"] == true)
    });
    assert_eq!(node["labels"], json!(["b", "zone=eu"]));
    assert_eq!(node["running"], 1);
    assert_eq!(node["version"], env!("CARGO_PKG_VERSION"));
    assert!(instant(&node["lease_until"]) > Timestamp::now() + Duration::from_secs(60));
    assert_eq!(a.get("/jobs/slow")["stranded"], true);

    let table = a.client(&["nodes"]).exits(0).stdout;
    let rows: Vec<Vec<&str>> = (table.lines().skip(1))
        .map(|row| row.split_whitespace().take(4).collect())
        .collect();
    assert_eq!(
        rows,
        [
            ["a", "active", "a", "0"],
            ["b", "draining", "b,zone=eu", "1"]
        ]
    );
    let page = b.page("/servers");
    assert!(
        page.contains("zone=eu") && page.contains("draining"),
        "{page}"
    );
}

#[test]
fn servers_of_one_name_are_all_listed_a_page_at_a_time() {
    let cluster = Cluster::new("");
    let (a, _twin) = (cluster.serve("a"), cluster.serve("a"));
    let first = a.get("/nodes?limit=1");
    let second = a.get(&format!("/nodes?cursor={}", text(&first["next_cursor"])));
    assert_eq!(second["items"][0]["name"], "a");
    assert_ne!(second["items"][0]["id"], first["items"][0]["id"]);
}

#[test]
fn an_idle_server_that_dies_is_reported_once_and_so_is_its_return() {
    let cluster = Cluster::new(PAGER).with_lease(SHORT_LEASE);
    let (a, _b, c) = (cluster.serve("a"), cluster.serve("b"), cluster.serve("c"));
    c.stop(Signal::KILL);
    a.alerted("server_lost");
    let _c = cluster.serve("c");
    assert_eq!(a.alerted("server_back"), ["the server c is back"]);
    assert_eq!(
        a.alerts_of("server_lost"),
        ["the server c is lost: its lease ran out"]
    );
}

#[test]
fn each_start_of_a_server_that_fits_runs_a_reboot_job() {
    let cluster = Cluster::new(
        "[jobs.anywhere]\nschedule = '@reboot'\nnoop = true\n\
         [jobs.on-b]\nschedule = '@reboot'\nnoop = true\nnodes = ['b']",
    );
    let a = cluster.serve("a");
    a.run_in("anywhere", "succeeded");
    assert_eq!(a.runs("on-b").len(), 0);
    let _b = cluster.serve("b");
    assert_eq!(attempts(&a.run_in("on-b", "succeeded")), ["b succeeded"]);
    assert_eq!(a.runs("anywhere").len(), 2);
}

#[test]
fn another_server_delivers_the_alerts_of_one_that_died() {
    let cluster = Cluster::new(
        r#"notify = ["pager"]
        [notifiers.pager]
        command = '[ "$SERVER" = b ] && echo "$TOCSIN_ALERT_KIND $TOCSIN_JOB" >> pages'
        [jobs.broken]
        command = "exit 1"
        nodes = ["a"]"#,
    );
    let a = cluster.serve("a");
    a.trigger_run("broken");
    // Between two tries, so that no claim has to run out.
    eventually("the second try is recorded", || {
        let alert = &a.get("/alerts")["items"][0];
        let is_free = cluster.sql("SELECT leased_until FROM notifiers") == [["0"]];
        (alert["tries"].as_u64() >= Some(2) && is_free).then_some(())
    });
    a.stop(Signal::KILL);
    let _b = cluster.serve("b");
    assert_eq!(cluster.lines_in("pages", 1), ["failed broken"]);
}

#[test]
fn a_run_that_is_under_way_keeps_its_labels_through_an_edit() {
    let cluster = Cluster::new(PAGER).with_lease(SHORT_LEASE);
    let a = cluster.serve("a");
    let define = |label: &str| {
        let steps = json!({"ok": {"approval": true}, "work": {"needs": ["ok"], "noop": true}});
        let job = json!({"nodes": [label], "steps": steps, "overlap": "queue"});
        assert!(a.send(Method::PUT, "/jobs/train", Some(job)).0 < 300);
    };
    define("gpu");
    let gpu = cluster.serve("gpu");
    let old = a.trigger_run("train");
    a.run_in("train", "waiting");
    define("a");
    gpu.stop(Signal::TERM).0.exits(0);
    a.post(&format!("/runs/{old}/approve"), json!({}));
    assert_eq!(a.get("/jobs/train")["warnings"], json!([LACK]));
    assert_eq!(a.alerted("stranded"), [format!("train cannot run: {LACK}")]);

    let _gpu = cluster.serve("gpu");
    assert_eq!(attempts(&a.run_in("train", "succeeded")), ["gpu succeeded"]);
    a.alerted("placeable");
    let new = a.trigger_run("train");
    a.run_in("train", "waiting");
    a.post(&format!("/runs/{new}/approve"), json!({}));
    let run = eventually("the new run succeeds", || {
        Some(a.get(&format!("/runs/{new}"))).filter(|run| run["state"] == "succeeded")
    });
    assert_eq!(attempts(&run), ["a succeeded"]);
}
