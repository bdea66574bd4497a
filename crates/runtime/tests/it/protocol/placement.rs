//! Which jobs go to which workers, and in what order.

use std::num::NonZeroU32;

use serde_json::{Value, json};
use tocsin_engine::RunState;
use tocsin_runtime::service::change;

use super::site::{Remote, Site, answer, each, typed};

on_both!(
    a_worker_takes_only_what_its_token_and_its_abilities_allow,
    jobs_that_a_worker_cannot_take_do_not_hide_those_behind_them,
    a_pool_and_priorities_hold_across_the_server_and_workers,
    jobs_share_a_workers_slots_and_workers_share_a_job,
    maintenance_holds_a_workers_jobs,
    a_workers_start_runs_the_reboot_jobs_that_ask_for_it_once,
    a_workflows_handlers_get_their_inputs_and_the_server_does_the_rest,
    idle_workers_add_nothing_to_a_pass,
);

fn native(allow: &Value) -> Value {
    let reads = Vec::from_iter(tocsin_engine::portable::features());
    json!({"max_running": 50, "runs": ["command", "noop"], "reads": reads, "allow": allow})
}

/// The runs of the assignments that a first poll is given, sorted.
async fn assigned(worker: &Remote) -> Vec<String> {
    let mut runs: Vec<String> = typed(each(&worker.poll(0).await["start"], "/assignment/id/run"));
    runs.sort();
    runs
}

async fn a_worker_takes_only_what_its_token_and_its_abilities_allow(site: Site) {
    for (job, spec) in [
        ("db", json!({"command": "true", "nodes": ["db"]})),
        ("both", json!({"command": "true", "nodes": ["db", "eu"]})),
        (
            "request",
            json!({"http": {"url": "http://127.0.0.1:1/"}, "nodes": ["db"]}),
        ),
        ("nothing", json!({"noop": true, "nodes": ["db"]})),
        ("handled", json!({"handler": "work", "nodes": ["db"]})),
    ] {
        site.define(job, spec).await;
        site.trigger(job).await;
    }
    assert_eq!(site.worker(9).await.take(0).await, json!([]));
    let token = json!({"labels": ["db"], "handlers": ["work"]});
    let handlers = json!({"max_running": 9, "handlers": ["work"], "runs": ["command"]});
    assert_eq!(
        site.worker_with(token.clone(), handlers)
            .await
            .take(0)
            .await,
        json!(["handled-1"])
    );
    let labelled = site.worker_with(token, native(&Value::Null)).await;
    assert_eq!(assigned(&labelled).await, ["db-1", "nothing-1"]);

    // A job without labels stays on the server, unless a worker's token is for such jobs.
    site.define("plain", json!({"noop": true})).await;
    let _poll = labelled.waiting(2).await;
    site.trigger("plain").await;
    assert_eq!(site.run("plain-1").attempts[0].node, "here");
    site.define("plainer", json!({"noop": true})).await;
    let default = site
        .worker_with(json!({"default": true}), native(&Value::Null))
        .await;
    let _poll = default.waiting(0).await;
    site.trigger("plainer").await;
    assert_eq!(site.run("plainer-1").attempts[0].node, "there");
}

async fn jobs_that_a_worker_cannot_take_do_not_hide_those_behind_them(site: Site) {
    let spec = json!({"command": "true", "nodes": ["db"]});
    let mut newer = spec.clone();
    newer["nice"] = 5.into();
    let jobs = (0..8).flat_map(|at| [(format!("my-{at}"), &spec), (format!("my_new{at}"), &newer)]);
    for (job, spec) in jobs.chain([("My_x".into(), &spec), ("my_x".into(), &spec)]) {
        site.define(&job, spec.clone()).await;
        site.trigger(&job).await;
        super::site::wait("1s").await;
    }
    let mut older = native(&json!(["other", "m?_*"]));
    older["max_running"] = 1.into();
    let reads = tocsin_engine::portable::features().filter(|&it| it != "nice");
    older["reads"] = reads.collect();
    let worker = site.worker_with(json!({"labels": ["db"]}), older).await;
    assert_eq!(assigned(&worker).await, ["my_x-1"]);
}

async fn a_pool_and_priorities_hold_across_the_server_and_workers(site: Site) {
    let pools = [("narrow".to_owned(), NonZeroU32::MIN)].into();
    site.handle
        .store()
        .write(|db| db.set_pools(&pools))
        .expect("a pool");
    let worker = site.worker(5).await;
    site.start_job("first", json!({"pool": "narrow"})).await;
    worker.poll(0).await;
    site.start_job("low", json!({"pool": "narrow", "priority": 1}))
        .await;
    site.define(
        "middle",
        json!({"noop": true, "pool": "narrow", "priority": 2}),
    )
    .await;
    site.trigger("middle").await;
    site.start_job("high", json!({"pool": "narrow", "priority": 3}))
        .await;

    let poll = worker.waiting(1).await;
    worker.end(1, "succeeded").await;
    assert_eq!(
        each(&answer(poll).await["start"], "/run/id"),
        json!(["high-1"])
    );
    assert_eq!(site.run("middle-1").state(), RunState::Queued);
    let poll = worker.waiting(2).await;
    worker.end(2, "succeeded").await;
    assert_eq!(
        each(&answer(poll).await["start"], "/run/id"),
        json!(["low-1"])
    );
    assert_eq!(site.run("middle-1").state(), RunState::Succeeded);
}

async fn jobs_share_a_workers_slots_and_workers_share_a_job(site: Site) {
    for job in ["a", "b"] {
        site.define(job, json!({"handler": "work", "overlap": "allow"}))
            .await;
        for _ in 0..4 {
            site.trigger(job).await;
        }
    }
    let busy = site.worker(8).await;
    assert_eq!(
        busy.take(0).await.as_array().map(|it| it[..4].to_vec()),
        Some(["a-1", "b-1", "a-2", "b-2"].map(Value::from).into())
    );

    busy.end(1, "succeeded").await;
    let idle = site.worker(8).await;
    let (_busy, idle) = (busy.waiting(8).await, idle.waiting(0).await);
    site.trigger("a").await;
    assert_eq!(
        each(&answer(idle).await["start"], "/run/id"),
        json!(["a-5"])
    );
}

async fn a_workers_start_runs_the_reboot_jobs_that_ask_for_it_once(site: Site) {
    for (job, nodes) in [
        ("own", json!(["db"])),
        ("other", json!(["gpu"])),
        ("plain", json!([])),
    ] {
        let spec =
            json!({"schedule": "@reboot", "command": "true", "nodes": nodes, "overlap": "allow"});
        site.define(job, spec).await;
    }
    let token = json!({"labels": ["db"], "default": true});
    for expected in ["own-1", "own-2"] {
        let worker = site.worker_with(token.clone(), native(&Value::Null)).await;
        worker.register().await.expect("it may be repeated");
        assert_eq!(assigned(&worker).await, [expected]);
    }
    for job in ["other", "plain"] {
        let stored = site
            .handle
            .store()
            .read(|db| db.job(&crate::world::name(job)));
        assert_eq!(
            stored.expect("a read").expect("a job").state.last_number(),
            0
        );
    }
}

async fn maintenance_holds_a_workers_jobs(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({})).await;
    let hold = json!({"jobs": ["a"], "for": "1h", "note": "a test"});
    site.apply(change::StartMaintenance(typed(hold))).await;
    let poll = worker.waiting(0).await;
    site.apply(change::EndMaintenance("1".into())).await;
    assert_eq!(
        each(&answer(poll).await["start"], "/run/id"),
        json!(["a-1"])
    );
}

async fn a_workflows_handlers_get_their_inputs_and_the_server_does_the_rest(site: Site) {
    let steps = json!({
        "list": {"handler": "work"},
        "join": {"noop": true, "needs": ["list"]},
        "each": {"handler": "work", "needs": ["join"], "for_each": "list", "when": "size(inputs.list) == 2"},
    });
    site.define("flow", json!({"steps": steps})).await;
    site.trigger("flow").await;
    let worker = site.worker(2).await;
    assert_eq!(worker.poll(0).await["start"][0]["run"]["step"], "list");
    worker
        .report(json!({"number": 1, "result": {"outcome": "succeeded", "output": ["x", "y"]}}))
        .await;

    // The `when` has a thread of its own, which the clock does not wait for.
    let starts = loop {
        let starts = worker.poll(1).await["start"].clone();
        assert!(!site.run("flow-1").state().is_finished());
        if starts != json!([]) {
            break starts;
        }
    };
    assert_eq!(each(&starts, "/run/item"), json!(["x", "y"]));
    assert_eq!(each(&starts, "/run/item_index"), json!([0, 1]));
    assert_eq!(starts[1]["run"]["inputs"]["list"], "y");
    worker.end(2, "succeeded").await;
    worker.end(3, "succeeded").await;
    let run = site.run("flow-1");
    assert_eq!(run.state(), RunState::Succeeded);
    assert_eq!(
        each(&json!(run.attempts), "/node"),
        json!(["there", "here", "here", "there", "there"])
    );
}

async fn idle_workers_add_nothing_to_a_pass(site: Site) {
    site.define("a", json!({"noop": true})).await;
    let mut polls = Vec::new();
    let mut costs = Vec::new();
    for count in [1, 20] {
        for _ in 0..count {
            polls.push(site.worker(1).await.waiting(0).await);
        }
        // On PostgreSQL, a pass that follows a renewal looks at more.
        let mut least = u64::MAX;
        for _ in 0..5 {
            site.handle.store().take_largest_write();
            assert!(site.handle.probe().await);
            let work = site.handle.store().take_largest_write();
            least = least.min(work.statements + work.rows_read + work.rows_written);
        }
        costs.push(least);
    }
    assert_eq!(costs[0], costs[1]);
}
