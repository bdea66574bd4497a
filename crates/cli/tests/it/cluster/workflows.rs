//! One workflow's steps on several servers.

use std::collections::HashSet;
use std::fs;

use rustix::process::Signal;

use super::harness::{Cluster, SHORT_LEASE, attempts};
use super::witness::step;
use crate::process::eventually;

#[test]
fn steps_spread_over_the_servers_and_after_a_kill_only_the_lost_one_runs_again() {
    let branch = |name| {
        let script = format!("alone; gate {name}; echo '\"{name} done\"' > $TOCSIN_OUTPUT");
        step("flow", name, "needs = ['first']", &script)
    };
    let jobs = [
        "[jobs.flow]\non_lost = 'rerun'\n".into(),
        step("flow", "first", "", ""),
        ["x", "y", "z"].map(branch).concat(),
        step(
            "flow",
            "last",
            "needs = ['x', 'y', 'z']",
            "cp $TOCSIN_INPUTS inputs",
        ),
    ];
    let cluster = Cluster::new(&jobs.concat()).with_lease(SHORT_LEASE);
    let names = ["a", "b", "c"];
    let mut servers =
        Vec::from(names.map(|name| (name, cluster.serve_with(name, &["--max-running", "1"]))));
    servers[0].1.trigger_run("flow");
    let branches = [2, 3, 4].map(|number| cluster.start("flow", number));
    let used: HashSet<_> = branches.iter().map(|start| &start.server).collect();
    assert_eq!(used.len(), 3);

    let [finished, lost, untouched] = branches;
    cluster.open(finished.step.as_ref().unwrap());
    eventually("a branch has finished", || {
        let attempts = attempts(&servers[0].1.runs("flow")[0]);
        let succeeded = attempts.iter().filter(|one| one.ends_with("succeeded"));
        (succeeded.count() == 2).then_some(())
    });
    // The servers of a finished step and of a running one both die.
    for (_, server) in servers.extract_if(.., |(name, _)| *name != untouched.server) {
        server.stop(Signal::KILL);
    }
    let d = cluster.serve("d");
    let again = cluster.start("flow", 5);
    assert_eq!((&again.step, again.server.as_str()), (&lost.step, "d"));

    ["x", "y", "z"].iter().for_each(|name| cluster.open(name));
    d.run_in("flow", "succeeded");
    cluster.audit(&d, "flow");
    let starts = cluster.starts("flow");
    assert_eq!(starts.len(), 6, "{starts:#?}");
    assert_eq!(starts[5].step.as_deref(), Some("last"));
    let inputs = fs::read_to_string(cluster.path("inputs")).unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&inputs).unwrap(),
        serde_json::json!({"first": null, "x": "x done", "y": "y done", "z": "z done"})
    );
}
