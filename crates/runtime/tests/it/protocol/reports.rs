//! Logs, checkpoints and results, and what is refused.

use serde_json::{Value, json};
use tocsin_engine::{Outcome, RunState};
use tocsin_runtime::Clock;

use super::site::{Site, wait};

on_both!(
    a_log_keeps_its_head_and_tail_however_its_pieces_are_repeated,
    output_that_the_worker_dropped_leaves_a_gap,
    the_highest_checkpoint_goes_to_the_next_attempt,
    checkpoints_count_toward_the_size_of_an_answer,
    a_refused_item_changes_nothing,
    absurd_values_are_brought_within_bounds,
    a_handlers_log_and_error_are_masked,
    a_large_report_is_taken_in_slices,
);

async fn a_log_keeps_its_head_and_tail_however_its_pieces_are_repeated(site: Site) {
    let (worker, mut rng) = (site.worker(1).await, fastrand::Rng::with_seed(18));
    for number in 1..=12 {
        let limit = rng.usize(1..80);
        site.start_job("a", json!({"keep": {"log_bytes": limit}}))
            .await;
        worker.poll(number - 1).await;
        let mut whole = String::new();
        for _ in 0..rng.usize(1..8) {
            let offset = rng.usize(..=whole.len());
            whole.extend((0..rng.usize(..30)).map(|_| rng.alphanumeric()));
            let cut = rng.usize(offset..=whole.len());
            let piece = |from, to| json!({"offset": from, "text": whole[from..to]});
            let item =
                json!({"number": number, "log": [piece(offset, cut), piece(cut, whole.len())]});
            let stale = json!({"number": number, "log": [piece(0, cut)]});
            let refused = worker.try_report(json!([item, stale, item])).await;
            assert_eq!(refused.expect("an answer"), json!([]));
        }
        worker.end(number, "succeeded").await;

        let is_kept = |at: usize| at < limit / 2 || at + limit.div_ceil(2) >= whole.len();
        let expected: Vec<_> = whole.char_indices().filter(|it| is_kept(it.0)).collect();
        let stored = site.log(&format!("a-{number}"));
        let stored = stored
            .iter()
            .flat_map(|(at, text)| (*at as usize..).zip(text.chars()));
        assert_eq!(Vec::from_iter(stored), expected, "log {number}");
    }
}

async fn output_that_the_worker_dropped_leaves_a_gap(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"keep": {"log_bytes": 8}})).await;
    worker.poll(0).await;
    let log = json!([{"offset": 0, "text": "head"}, {"offset": 1_u64 << 40, "base64": "dGFpbA=="}]);
    worker.report(json!({"number": 1, "log": log})).await;
    assert_eq!(
        site.log("a-1"),
        [(0, "head".into()), (1 << 40, "tail".into())]
    );
}

async fn the_highest_checkpoint_goes_to_the_next_attempt(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"retry": {"attempts": 2, "backoff": "1s"}}))
        .await;
    let first = worker.poll(0).await["start"][0]["run"].clone();
    for number in [1, 3, 2] {
        let checkpoint = json!({"number": number, "value": number});
        let progress = json!({"number": number, "message": number.to_string()});
        worker
            .report(json!({"number": 1, "checkpoint": checkpoint, "progress": progress}))
            .await;
    }
    assert_eq!(
        json!(site.run("a-1").attempts[0])["progress"]["message"],
        "3"
    );
    worker.end(1, "failed").await;
    wait("2s").await;
    let second = worker.poll(1).await["start"][0]["run"].clone();
    assert_eq!(
        (&first["checkpoint"], &second["checkpoint"]),
        (&Value::Null, &json!(3))
    );
    assert_eq!(first["idempotency_key"], second["idempotency_key"]);
}

async fn checkpoints_count_toward_the_size_of_an_answer(site: Site) {
    let retry = json!({"attempts": 2, "backoff": "1s"});
    site.define(
        "a",
        json!({"handler": "work", "max_running": 200, "retry": retry}),
    )
    .await;
    let (job, runs) = (
        crate::world::name("a"),
        super::site::typed(json!({"runs": vec![json!({}); 140]})),
    );
    site.apply(tocsin_runtime::service::change::TriggerMany(
        job, runs, None,
    ))
    .await;
    let worker = site.worker(200).await;
    let count = async |received| worker.take(received).await.as_array().map(Vec::len);
    assert_eq!(count(0).await, Some(140));
    let checkpoint = json!({"number": 1, "value": "x".repeat((64 << 10) - 2)});
    let fail = |number| json!({"number": number, "checkpoint": checkpoint, "result": {"outcome": "failed"}});
    let refused = worker.try_report((1..=140).map(fail).collect()).await;
    assert_eq!(refused.expect("an answer"), json!([]));
    super::site::wait("1m").await;
    // A pass loads only some of a job's retries.
    for _ in 0..20 {
        count(140).await;
    }
    assert_eq!([count(140).await, count(268).await], [Some(128), Some(12)]);
}

async fn a_refused_item_changes_nothing(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({})).await;
    worker.poll(0).await;
    let deep = (0..65).fold(json!(1), |inner, _| json!([inner]));
    let success = |output| json!({"outcome": "succeeded", "output": output});
    let gaps = Value::from_iter((0..65).map(|at| json!({"offset": at * 2, "text": "x"})));
    for (code, key, value) in [
        ("unknown_attempt", "number", json!(0)),
        ("unknown_attempt", "number", json!(u64::MAX)),
        ("too_large", "result", success(json!("x".repeat(1 << 20)))),
        ("too_large", "result", success(deep)),
        (
            "too_large",
            "checkpoint",
            json!({"number": 1, "value": "x".repeat(64 << 10)}),
        ),
        ("too_large", "log", gaps),
        ("invalid", "log", json!([{"offset": u64::MAX, "text": "x"}])),
        ("invalid", "log", json!([{"offset": 0, "base64": "!"}])),
        ("invalid", "log", json!([{"offset": 0}])),
    ] {
        let mut item = json!({"number": 1, "log": [{"offset": 0, "text": "x"}], "result": {"outcome": "failed"}});
        item[key] = value;
        assert_eq!(
            worker.try_report(json!([item])).await.expect("an answer"),
            json!([code]),
            "{key}"
        );
    }
    assert_eq!(
        (site.outcomes("a-1"), site.log("a-1")),
        (vec![None], vec![])
    );

    let result = |outcome| json!({"number": 1, "result": {"outcome": outcome}});
    let refused = worker
        .try_report(json!([result("succeeded"), result("failed")]))
        .await;
    assert_eq!(refused.expect("an answer"), json!(["ended"]));
    assert_eq!(site.run("a-1").state(), RunState::Succeeded);
}

async fn absurd_values_are_brought_within_bounds(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({"retry": {"attempts": 2, "backoff": "1s"}}))
        .await;
    worker.poll(0).await;
    let given_at = site.run("a-1").attempts[0].started_at;
    wait("5s").await;
    let failure = |retry_after: f64| {
        json!({
            "outcome": "failed", "error": "\0é".repeat(1000), "ended_at": "9999-01-01T00:00:00Z",
            "retry_after": retry_after, "skip": true, "output": 1, "exit_code": i32::MIN,
        })
    };
    worker
        .report(json!({
            "number": 1, "started_at": "0001-01-01T00:00:00Z", "result": failure(0.0),
            "checkpoint": {"number": u64::MAX, "value": "\0"},
            "progress": {"number": u64::MAX, "fraction": 1e300, "message": "\0"},
            "stragglers": [{"name": "\0", "pid": -1}],
        }))
        .await;
    let attempt = site.run("a-1").attempts[0].clone();
    assert_eq!(
        (attempt.started_at, attempt.ended_at),
        (given_at, Some(site.clock.now()))
    );
    assert_eq!(attempt.error.map(|it| it.len()), Some(1000));
    assert!(!attempt.is_skip);

    wait("2s").await;
    assert_eq!(worker.poll(1).await["start"][0]["run"]["checkpoint"], "\0");
    worker
        .report(json!({"number": 2, "result": failure(1e18)}))
        .await;
    assert_eq!(site.outcomes("a-1"), [Some(Outcome::Failed); 2]);
}

async fn a_handlers_log_and_error_are_masked(site: Site) {
    site.define(
        "other",
        json!({"command": "true", "secrets": ["CARGO_MANIFEST_DIR"]}),
    )
    .await;
    let secret = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    let worker = site.worker(1).await;
    site.start_job("a", json!({})).await;
    worker.poll(0).await;
    let line = format!("found {secret}\n");
    let first = json!({"offset": 0, "text": line});
    worker.report(json!({"number": 1, "log": [first]})).await;
    let log = json!([first, {"offset": line.len(), "text": "end\n"}]);
    worker
        .report(json!({"number": 1, "log": log, "result": {"outcome": "failed", "error": line}}))
        .await;
    assert_eq!(site.log("a-1"), [(0, "found ***\nend\n".into())]);
    assert_eq!(
        site.run("a-1").attempts[0].error.as_deref(),
        Some("found ***\n")
    );
}

async fn a_large_report_is_taken_in_slices(site: Site) {
    let worker = site.worker(1).await;
    site.start_job("a", json!({})).await;
    worker.poll(0).await;
    let items = (0..1000).map(|at| json!({"number": 1, "log": [{"offset": at, "text": "x"}]}));
    site.handle.store().take_largest_write();
    assert_eq!(
        worker.try_report(items.collect()).await.expect("an answer"),
        json!([])
    );
    let largest = site.handle.store().take_largest_write();
    assert!(largest.statements < 1000, "{largest:?}");
    assert_eq!(site.log("a-1"), [(0, "x".repeat(1000))]);
}
