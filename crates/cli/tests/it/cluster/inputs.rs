//! Tasks whose inputs cannot be read.

use serde_json::json;

use super::harness::{Cluster, attempts};
use crate::process::eventually;

#[test]
fn a_task_waits_for_its_inputs_and_holds_up_nothing_else() {
    let cluster = Cluster::new(
        r#"jobs.other.noop = true
        [jobs.etl.steps]
        list.javascript.source = "return [7]"
        ok = { needs = ["list"], approval = true }
        join = { needs = ["ok"], noop = true }
        last = { needs = ["join"], javascript.source = "return run.inputs.list" }"#,
    );
    let a = cluster.serve("a");
    let id = a.trigger_run("etl");
    a.run_in("etl", "waiting");
    // Reads of that one output fail, while writes go on.
    cluster.sql(
        "ALTER TABLE outputs RENAME TO kept; \
         CREATE VIEW outputs AS SELECT * FROM kept WHERE step <> 'list' OR 1 / item = 0",
    );
    a.post(&format!("/runs/{id}/approve"), json!({}));
    eventually("the task waits", || {
        (a.process.stderr().contains("cannot read its inputs")).then_some(())
    });
    a.trigger_run("other");
    a.run_in("other", "succeeded");

    cluster.sql("CREATE OR REPLACE VIEW outputs AS SELECT * FROM kept");
    assert_eq!(attempts(&a.run_in("etl", "succeeded")), ["a succeeded"; 3]);
    a.client(&["outputs", &id, "--step", "last"])
        .exits(0)
        .prints("7");
}
