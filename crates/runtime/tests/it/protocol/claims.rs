//! Taking attempts, being told to stop them, and leaving.

use serde_json::json;
use tocsin_engine::{Outcome, RunState};
use tocsin_runtime::service::{ErrorKind, ServiceError, change};

use super::site::{Remote, Site, answer, each, kind, wait};
use crate::world::name;

on_both!(
    the_pass_that_makes_an_attempt_ready_serves_a_waiting_poll,
    an_answer_that_was_lost_is_given_again,
    a_poll_whose_client_has_gone_takes_nothing,
    a_slot_is_held_until_its_result_is_stored,
    a_cancel_ends_a_waiting_poll_and_is_told_until_the_worker_knows,
    a_worker_that_leaves_loses_what_it_had_and_gives_back_what_it_never_got,
    a_draining_worker_is_given_nothing_more,
    a_revoked_token_ends_a_waiting_poll,
    an_id_belongs_to_its_token,
    a_registration_is_checked,
    a_rename_does_not_concern_the_worker,
    a_removed_jobs_attempt_is_still_reported,
    a_worker_that_knows_more_than_the_database_is_turned_away,
);

async fn the_pass_that_makes_an_attempt_ready_serves_a_waiting_poll(site: Site) {
    let worker = site.worker(1).await;
    site.define("job", json!({"handler": "work", "timeout": "1m"}))
        .await;
    let poll = worker.waiting(0).await;
    wait("12s").await;
    let trigger = change::Trigger(
        name("job"),
        super::site::typed(json!({"payload": [1]})),
        None,
    );
    site.apply(trigger).await;
    assert_eq!(site.run("job-1").attempts[0].node, "there");

    let answer = answer(poll).await;
    let start = &answer["start"][0];
    let times = ["number", "timeout", "stop_after", "kill_after"].map(|key| start[key].as_f64());
    assert_eq!(times, [1.0, 60.0, 288.0, 298.0].map(Some));
    assert_eq!(answer["held"].as_f64().map(f64::floor), Some(12.0));
    assert_eq!(start["run"]["payload"], json!([1]));
    assert_eq!(start["run"]["handler"], "work");

    worker
        .report(json!({"number": 1, "result": {"outcome": "succeeded", "output": 7}}))
        .await;
    assert_eq!(site.run("job-1").state(), RunState::Succeeded);
}

async fn an_answer_that_was_lost_is_given_again(site: Site) {
    let worker = site.worker(5).await;
    site.start_job("a", json!({})).await;
    let first = worker.poll(0).await;
    assert_eq!(worker.poll(0).await["start"], first["start"]);
    site.start_job("b", json!({})).await;
    assert_eq!(worker.take(0).await, json!(["a-1", "b-1"]));
    assert_eq!(worker.take(1).await, json!(["b-1"]));
    assert_eq!(worker.take(2).await, json!([]));
    assert_eq!(site.outcomes("a-1"), [None]);
}

async fn a_poll_whose_client_has_gone_takes_nothing(site: Site) {
    let worker = site.worker(1).await;
    let poll = worker.waiting(0).await;
    poll.abort();
    assert!(poll.await.is_err());
    site.start_job("a", json!({})).await;
    assert_eq!(site.run("a-1").state(), RunState::Queued);
    assert_eq!(worker.take(0).await, json!(["a-1"]));

    // Nor does one whose time is up.
    worker.end(1, "succeeded").await;
    assert_eq!(answer(worker.waiting(1).await).await["start"], json!([]));
    site.trigger("a").await;
    assert_eq!(site.run("a-2").state(), RunState::Queued);
}

async fn a_slot_is_held_until_its_result_is_stored(site: Site) {
    let worker = site.worker(2).await;
    for job in ["a", "b", "c"] {
        site.start_job(job, json!({})).await;
    }
    assert_eq!(worker.take(0).await, json!(["a-1", "b-1"]));
    let poll = worker.waiting(2).await;
    worker.end(2, "failed").await;
    assert_eq!(site.outcomes("c-1"), [None]);
    assert_eq!(each(&answer(poll).await["start"], "/number"), json!([3]));
}

async fn a_cancel_ends_a_waiting_poll_and_is_told_until_the_worker_knows(site: Site) {
    let worker = site.worker(2).await;
    site.start_job("a", json!({"overlap": "replace"})).await;
    worker.poll(0).await;
    let poll = worker.waiting(1).await;
    site.trigger("a").await;
    site.apply(change::Cancel("a-1".parse().expect("an id")))
        .await;
    let stop = json!([{"number": 1, "reason": "cancelled"}]);
    assert_eq!(answer(poll).await["stop"], stop);
    assert_eq!(worker.poll(1).await["stop"], stop);

    // The next run waits for as long as the worker has this one.
    let told = worker
        .try_poll(json!({"received": 1, "stopping": [1]}))
        .await;
    let told = told.expect("an answer");
    assert_eq!((&told["stop"], &told["start"]), (&json!([]), &json!([])));
    worker.end(1, "cancelled").await;
    assert_eq!(site.run("a-1").state(), RunState::Cancelled);
    assert_eq!(worker.take(1).await, json!(["a-2"]));
}

async fn a_worker_that_leaves_loses_what_it_had_and_gives_back_what_it_never_got(site: Site) {
    let worker = site.worker(2).await;
    site.start_job("a", json!({})).await;
    site.start_job("b", json!({"retry": {"attempts": 2, "backoff": "1s"}}))
        .await;
    assert_eq!(worker.take(0).await, json!(["a-1", "b-1"]));
    worker.leave(Some(1)).await;
    worker.leave(Some(0)).await;
    assert_eq!(site.run("a-1").state(), RunState::Failed);
    let unknown = Some(ErrorKind::UnknownWorker);
    assert_eq!(kind(worker.try_poll(json!({})).await), unknown);
    assert_eq!(kind(worker.try_report(json!([])).await), unknown);
    assert_eq!(kind(worker.register().await), unknown);

    let other = site.worker(2).await;
    for number in 1..=2 {
        assert_eq!(other.take(number - 1).await, json!(["b-1"]));
        other.end(number, "failed").await;
        wait("2s").await;
    }
    let expected = [Outcome::Lost, Outcome::Failed, Outcome::Failed];
    assert_eq!(site.outcomes("b-1"), expected.map(Some));
    assert_eq!(site.run("b-1").state(), RunState::Failed);
}

async fn a_draining_worker_is_given_nothing_more(site: Site) {
    let mut worker = site.worker(2).await;
    let poll = worker.waiting(0).await;
    for draining in [true, false] {
        worker.registration["draining"] = draining.into();
        worker.register().await.expect("it registers");
    }
    site.start_job("a", json!({})).await;
    assert_eq!(answer(poll).await["start"], json!([]));
    assert_eq!(worker.take(0).await, json!([]));
}

async fn a_revoked_token_ends_a_waiting_poll(site: Site) {
    let worker = site.worker(2).await;
    site.start_job("a", json!({"lost_after": "1m"})).await;
    worker.poll(0).await;
    let poll = worker.waiting(1).await;
    site.apply(change::RevokeToken(worker.caller.name().into()))
        .await;
    site.start_job("b", json!({})).await;
    let revoked = Some(ErrorKind::Unauthenticated);
    assert_eq!(kind(poll.await.expect("no panic")), revoked);
    assert_eq!(kind(worker.try_report(json!([])).await), revoked);

    // Nothing shows that its attempt has stopped, until its time is up.
    assert_eq!(site.outcomes("a-1"), [None]);
    wait("2m").await;
    assert_eq!(site.outcomes("a-1"), [Some(Outcome::Lost)]);
    assert_eq!(site.run("b-1").state(), RunState::Queued);
}

async fn an_id_belongs_to_its_token(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({})).await;
    worker.poll(0).await;
    let other = Remote {
        id: worker.id.clone(),
        ..site.worker(1).await
    };
    let result = json!([{"number": 1, "result": {"outcome": "failed"}}]);
    assert_eq!(
        kind(other.try_report(result.clone()).await),
        Some(ErrorKind::UnknownWorker)
    );
    other.leave(None).await;
    other.register().await.expect("it registers");
    assert_eq!(
        other.try_report(result).await.expect("an answer"),
        json!(["unknown_attempt"])
    );
    assert_eq!(other.take(0).await, json!([]));
    assert_eq!(site.outcomes("a-1"), [None]);
}

async fn a_registration_is_checked(site: Site) {
    let worker = site
        .worker_with(json!({"handlers": ["bill-*"]}), json!({"max_running": 1}))
        .await;
    let with = |key: &str, value| {
        let mut worker = worker.clone();
        worker.registration[key] = value;
        async move { worker.register().await }
    };
    let refused = with("handlers", json!(["bill-x", "pay"]))
        .await
        .expect_err("a refusal");
    assert!(
        refused.to_string().contains("the handler pay;"),
        "{refused}"
    );
    for (key, value) in [
        ("name", json!("a\0b")),
        ("version", json!("v".repeat(256))),
        ("max_running", json!(0)),
        ("max_running", json!(10_001)),
        ("allow", json!(["[a]"])),
        ("reads", json!(["a b"])),
    ] {
        let answer = with(key, value).await;
        assert!(
            matches!(answer, Err(ServiceError::Invalid(faults)) if faults[0].pointer[1..] == *key),
            "{key}"
        );
    }
}

async fn a_rename_does_not_concern_the_worker(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("old", json!({})).await;
    worker.poll(0).await;
    let rename = site
        .handle
        .act(|pass| Ok(pass.db().rename_all(&[(&name("old"), &name("new"))])?));
    rename.await.expect("it is renamed");
    site.define("new", json!({"handler": "work"})).await;
    let log = json!([{"offset": 0, "text": "said"}]);
    worker
        .report(json!({"number": 1, "log": log, "result": {"outcome": "succeeded"}}))
        .await;
    assert_eq!(site.run("new-1").state(), RunState::Succeeded);
    assert_eq!(site.log("new-1"), [(0, "said".into())]);
    site.trigger("new").await;
    assert_eq!(worker.take(1).await, json!(["new-2"]));
}

async fn a_removed_jobs_attempt_is_still_reported(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({})).await;
    worker.poll(0).await;
    let expect = tocsin_runtime::service::define::Expect::Nothing;
    site.apply(change::Remove(name("a"), expect)).await;
    worker.end(1, "succeeded").await;
    assert_eq!(site.outcomes("a-1"), [Some(Outcome::Succeeded)]);
}

async fn a_worker_that_knows_more_than_the_database_is_turned_away(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({})).await;
    let poll = worker.try_poll(json!({"received": u64::MAX})).await;
    assert_eq!(kind(poll), Some(ErrorKind::UnknownWorker));
    assert_eq!(site.run("a-1").state(), RunState::Queued);
}
