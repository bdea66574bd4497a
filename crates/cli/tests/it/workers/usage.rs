//! Limits, usage and progress, from a worker to the command line and the pages.

use serde_json::json;

use super::by_hand::ByHand;
use super::harness::{Fleet, ON_WORKER, on_both_databases};

#[test]
fn a_worker_keeps_a_commands_limits_and_reports_what_it_has_used() {
    let jobs = format!(
        "[jobs.job]\n{ON_WORKER}\nlimits = {{ memory = '100MiB', open_files = 77 }}\nnice = 19\numask = '057'\n\
         command = 'echo $(nice) $(umask) $(ulimit -n); dd if=/dev/zero bs=120M count=1 | sleep 600'"
    );
    let fleet = Fleet::sqlite(&jobs);
    let (server, _worker) = (fleet.server(), fleet.worker("one"));
    let done = server.carry_out("job");
    assert!(done.log.starts_with("19 0057 77\n"), "{}", done.log);
    let attempt = &done.run["attempts"][0];
    assert_eq!(
        attempt["error"],
        "it used more than its `limits.memory` of 100 MiB"
    );
    assert!(attempt["usage"]["peak_memory"].as_u64() > Some(100 << 20));
}

#[test]
fn the_progress_with_the_highest_number_is_shown_as_text() {
    on_both_databases("[jobs.job]\nhandler = 'job'", |fleet| {
        let server = fleet.server();
        let worker = ByHand::register(&server);
        let id = server.trigger_run("job");
        worker.await_attempt();
        worker.report(
            "progress",
            json!({ "number": 2, "fraction": 0.29, "message": "<b>rows" }),
        );
        worker.report("progress", json!({ "number": 1, "fraction": 0.1 }));
        for subject in ["job", &id] {
            server
                .client(&["runs", subject])
                .exits(0)
                .prints("29%: <b>rows");
        }
        let page = server.page(&format!("/runs/{id}"));
        assert!(page.contains("<progress value=\"0.29\"") && page.contains("29%: &#60;b&#62;rows"));

        worker.report("result", json!({ "outcome": "failed", "error": "no more" }));
        let kept = server.get(&format!("/runs/{id}"))["attempts"][0]["progress"].clone();
        assert_eq!(kept, json!({ "fraction": 0.29, "message": "<b>rows" }));
        let described = server.client(&["runs", &id]).exits(0);
        described.prints("no more; last progress 29%");
    });
}
