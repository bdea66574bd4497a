//! Workers that go silent, and servers that go away.

use std::sync::atomic::Ordering;

use serde_json::json;
use tocsin_engine::{Outcome, RunState, earlier, later};
use tocsin_runtime::Clock;
use tocsin_runtime::service::{ErrorKind, change};
use tocsin_store::{LostWorker, Worker, WorkerFate};

use super::site::{Site, answer, kind, wait};
use crate::world::span;

on_both!(
    an_attempt_is_lost_only_after_its_own_lost_after,
    polls_renew_an_attempt_and_lengthen_its_allowance,
    an_attempt_that_never_expires_does_once_its_token_is_revoked,
    a_late_result_and_log_are_kept,
    a_late_result_gives_a_run_an_output_only_if_it_ends_the_run,
    an_attempt_that_was_lost_before_it_arrived_is_never_started,
    a_result_that_waited_out_an_outage_counts,
    a_silent_worker_is_given_its_time_again_after_an_outage,
    an_outage_strands_only_the_jobs_of_workers_that_were_lost_before,
    a_contact_from_before_the_clock_went_back_does_not_last_until_then,
    a_restored_database_forgets_its_workers,
    only_workers_without_a_slot_are_pruned,
);

const LOST: [Option<Outcome>; 1] = [Some(Outcome::Lost)];

async fn an_attempt_is_lost_only_after_its_own_lost_after(site: Site) {
    let worker = site.worker(5).await;
    wait("1m").await;
    site.start_job("short", json!({"lost_after": "10s"})).await;
    site.start_job("usual", json!({"on_lost": "rerun"})).await;
    site.start_job("never", json!({"lost_after": "forever"}))
        .await;
    let starts = worker.poll(0).await["start"].clone();
    let mut kills =
        Vec::from_iter((0..3).map(|at| starts[at]["kill_after"].as_f64().map(|it| it as u32)));
    kills.sort();
    assert_eq!(kills, [None, Some(9), Some(298)]);

    wait("10s").await;
    assert_eq!(site.outcomes("short-1"), [None]);
    wait("2s").await;
    assert_eq!(site.outcomes("short-1"), LOST);
    wait("288s").await;
    assert_eq!(site.outcomes("usual-1"), [None]);
    wait("2s").await;
    assert_eq!(site.outcomes("usual-1"), LOST);
    assert_eq!(site.outcomes("never-1"), [None]);
}

async fn polls_renew_an_attempt_and_lengthen_its_allowance(site: Site) {
    let worker = site.worker(5).await;
    site.start_job("short", json!({"lost_after": "100s"})).await;
    site.start_job("usual", json!({})).await;
    worker.poll(0).await;
    let until = later(site.clock.now(), span("10m"));
    let mut last = json!(null);
    while site.clock.now() < until {
        let before = site.clock.now();
        last = answer(worker.waiting(2).await).await;
        assert_eq!(before.duration_until(site.clock.now()).as_secs(), 22);
    }
    assert_eq!(site.outcomes("short-1"), [None]);
    assert_eq!(last["extend"].as_array().map(Vec::len), Some(1));
    let kill_after = last["extend"][0]["kill_after"].as_f64().expect("a number");
    assert!((540.0..600.0).contains(&kill_after), "{kill_after}");

    // The last contact was at the start of that poll.
    wait(&format!("{}s", kill_after as u32 - 21)).await;
    assert_eq!(site.outcomes("usual-1"), [None]);
    wait("5s").await;
    assert_eq!(site.outcomes("usual-1"), LOST);
}

async fn an_attempt_that_never_expires_does_once_its_token_is_revoked(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"lost_after": "forever"})).await;
    worker.poll(0).await;
    site.apply(change::RevokeToken(worker.caller.name().into()))
        .await;
    wait("5m").await;
    assert_eq!(site.outcomes("a-1"), [None]);
    wait("5s").await;
    assert_eq!(site.outcomes("a-1"), LOST);
}

async fn a_late_result_and_log_are_kept(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"lost_after": "10s"})).await;
    worker.poll(0).await;
    wait("20s").await;
    assert_eq!(site.run("a-1").state(), RunState::Failed);
    assert_eq!(
        worker.poll(1).await["stop"],
        json!([{"number": 1, "reason": "lost"}])
    );
    let checkpoint = json!([{"number": 1, "checkpoint": {"number": 1, "value": 1}}]);
    assert_eq!(
        worker.try_report(checkpoint).await.expect("an answer"),
        json!(["ended"])
    );

    let log = json!([{"offset": 0, "text": "done"}]);
    worker
        .report(json!({"number": 1, "log": log, "result": {"outcome": "succeeded"}}))
        .await;
    assert_eq!(site.run("a-1").state(), RunState::Succeeded);
    assert_eq!(site.log("a-1"), [(0, "done".into())]);
}

async fn a_late_result_gives_a_run_an_output_only_if_it_ends_the_run(site: Site) {
    let worker = site.worker(2).await;
    site.start_job("again", json!({"lost_after": "10s", "on_lost": "rerun"}))
        .await;
    site.start_job("once", json!({"lost_after": "10s"})).await;
    assert_eq!(worker.take(0).await, json!(["again-1", "once-1"]));
    wait("20s").await;
    assert_eq!(worker.take(2).await, json!(["again-1"]));
    for (number, output) in [(3, "second"), (1, "late"), (2, "late")] {
        let result = json!({"outcome": "succeeded", "output": output});
        worker
            .report(json!({"number": number, "result": result}))
            .await;
    }
    assert_eq!(site.outcomes("again-1"), [Some(Outcome::Succeeded); 2]);
    assert_eq!(site.output("again-1").await, "second");
    assert_eq!(site.output("once-1").await, "late");
}

async fn an_attempt_that_was_lost_before_it_arrived_is_never_started(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"lost_after": "10s", "on_lost": "rerun"}))
        .await;
    worker.poll(0).await;
    wait("20s").await;
    let start = worker.poll(0).await["start"].clone();
    assert_eq!(start.as_array().map(Vec::len), Some(1));
    assert_eq!(
        (&start[0]["number"], &start[0]["run"]["attempt"]),
        (&json!(2), &json!(2))
    );
    assert_eq!(answer(worker.waiting(2).await).await["stop"], json!([]));
}

async fn a_result_that_waited_out_an_outage_counts(site: Site) {
    let mut worker = site.worker(1).await;
    site.start_job("a", json!({"lost_after": "2s", "on_lost": "rerun"}))
        .await;
    worker.poll(0).await;
    let site = site.restart("1h", |_| {}).await;
    worker.service = site.service.clone();
    wait("14s").await;
    worker.end(1, "succeeded").await;
    assert_eq!(site.outcomes("a-1"), [Some(Outcome::Succeeded)]);
}

async fn a_silent_worker_is_given_its_time_again_after_an_outage(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"lost_after": "1m"})).await;
    worker.poll(0).await;
    let site = site.restart("1h", |_| {}).await;
    wait("1m").await;
    assert_eq!(site.outcomes("a-1"), [None]);
    wait("5s").await;
    assert_eq!(site.outcomes("a-1"), LOST);
}

async fn an_outage_strands_only_the_jobs_of_workers_that_were_lost_before(site: Site) {
    site.worker(1).await;
    site.define("a", json!({"handler": "work"})).await;
    let site = site.restart("1h", |_| {}).await;
    let store = site.handle.store();
    // PostgreSQL times a server's start by its own clock.
    let start = store.read(|db| db.nodes()).expect("servers")[0].started_at;
    let contact_at = earlier(start, span("1h"));
    store
        .write(|db| db.set_contacts_back(contact_at))
        .expect("a change");
    let late = |after| {
        let jobs = store.read(|db| db.late_jobs(later(start, span(after)), 9));
        jobs.expect("the late jobs").0
    };
    assert_eq!([late("50s"), late("2m")], [0, 1]);

    let id = store.read(|db| db.workers()).expect("workers")[0].id;
    let lost = LostWorker {
        name: "there".into(),
        contact_at,
        fate: WorkerFate::Lost,
    };
    store
        .write(|db| db.set_lost_worker(id, Some(&lost)))
        .expect("a change");
    assert_eq!(late("50s"), 1);
}

async fn a_contact_from_before_the_clock_went_back_does_not_last_until_then(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"lost_after": "1m"})).await;
    worker.poll(0).await;
    site.clock.offset.store(-86_400, Ordering::Relaxed);
    let site = site.restart("1s", |_| {}).await;
    wait("1m").await;
    assert_eq!(site.outcomes("a-1"), [None]);
    wait("65s").await;
    assert_eq!(site.outcomes("a-1"), LOST);
}

async fn a_restored_database_forgets_its_workers(site: Site) {
    let mut worker = site.worker(1).await;
    site.start_job("a", json!({"on_lost": "rerun"})).await;
    worker.poll(0).await;
    let now = site.clock.now();
    let mark =
        |store: &tocsin_store::Store| store.write(|db| db.mark_as_backup(now)).expect("a mark");
    let site = site.restart("1m", mark).await;
    worker.service = site.service.clone();
    assert_eq!(site.run("a-1").state(), RunState::Failed);
    let unknown = Some(ErrorKind::UnknownWorker);
    assert_eq!(kind(worker.try_poll(json!({"received": 1})).await), unknown);

    // Its registration may be repeated, and must not start its numbers again.
    worker.register().await.expect("it registers");
    site.trigger("a").await;
    assert_eq!(kind(worker.try_poll(json!({"received": 1})).await), unknown);
    assert_eq!(site.run("a-2").state(), RunState::Queued);
}

async fn only_workers_without_a_slot_are_pruned(site: Site) {
    let (busy, idle, gone) = (
        site.worker(1).await,
        site.worker(1).await,
        site.worker(1).await,
    );
    site.start_job("a", json!({"lost_after": "forever"})).await;
    busy.poll(0).await;
    gone.leave(None).await;
    let (store, now) = (site.handle.store(), site.clock.now());
    let prune = |after| {
        store
            .write(|db| db.prune_workers(later(now, after)))
            .expect("it prunes")
    };
    prune(span("2h"));
    gone.register().await.expect("its id is free again");
    assert_eq!(store.read(|db| db.workers()).expect("workers").len(), 3);
    prune(Worker::KEPT + span("1h"));
    assert_eq!(
        kind(idle.try_poll(json!({})).await),
        Some(ErrorKind::UnknownWorker)
    );
    busy.end(1, "succeeded").await;
}
