//! `params`, and references to a run's data.

use serde_json::{Value, json};

use crate::job::resolve;

fn with_params(params: Value) -> Value {
    json!({ "noop": true, "params": params })
}

#[test]
fn a_default_or_the_choices_give_the_type() {
    let job = with_params(json!({
        "name": "x", "rows": 3, "rate": 0.5, "dry": false, "day": "2026-03-02",
        "size": { "choices": [1, 1.5] },
        "since": { "default": "2026-03-02", "choices": ["2026-03-02", "ever"] },
        "note": {},
    }));
    let params = resolve(job).unwrap().job.params;
    let kinds = Vec::from_iter(params.iter().map(|it| it.kind.as_str())).join(" ");
    assert_eq!(
        kinds,
        "string integer number boolean date number string string"
    );
}

#[test]
fn each_fault_is_reported_once_and_in_its_place() {
    let url = |url: &str| {
        let headers = json!({ "Authorization": "Bearer ${TOKEN}" });
        json!({ "params": { "to": "a" }, "http": { "url": url, "headers": headers } })
    };
    let env = |text: &str| json!({ "params": { "to": "a" }, "command": "x", "env": { "A": text } });
    #[rustfmt::skip]
    let cases = [
        (with_params(json!({ "a": 1, "A": 2 })), "/params/A", "both be TOCSIN_PARAM_A"),
        (with_params(json!({ "dry-run": true })), "/params/dry-run", "letters, digits"),
        (with_params(json!({ "a": [1] })), "/params/a", "found a list"),
        (with_params(json!({ "a": "x\ny" })), "/params/a", "line breaks"),
        (with_params(json!({ "a": u64::MAX })), "/params/a", "64 bits"),
        (with_params(json!({ "a": "x".repeat(9000) })), "/params", "8 KiB"),
        (with_params(json!({ "a": { "type": "date", "default": "soon" } })), "/params/a/default", "a date"),
        (with_params(json!({ "a": { "choices": ["x", "y"], "default": "z" } })), "/params/a/default", "`x` or `y`"),
        (with_params(json!({ "a": { "choices": [1, "y"] } })), "/params/a/choices/1", "whole number"),
        (with_params(json!({ "a": { "choices": [] } })), "/params/a/choices", "at least one"),
        (json!({ "noop": true, "schedule": "@daily", "params": { "a": {} } }), "/params/a", "no `default`"),
        (env("${params.too}"), "/env/A", "no parameter `too`"),
        (env("${params.to.x}"), "/env/A", "has no keys"),
        (env("${run.day}"), "/env/A", "a run has no `day`"),
        (env("${run.file}"), "/env/A", "has a file"),
        (env("${run.previous_at}"), "/env/A", "without a schedule"),
        (env("${TOCSIN_PARAM_TO}"), "/env/A", "only for a command"),
        (url("https://example.org/${TOCSIN_SCHEDULED_AT}"), "/http/url", "only for a command"),
        (url("${params.to}/x"), "/http/url", "choose the host"),
        (url("https://example.org${params.to}"), "/http/url", "choose the host"),
        (url("${BASE}${run.payload.path}"), "/http/url", "choose the host"),
        (json!({ "params": { "to": "a" }, "command": "echo ${params.to}" }), "/command", "not expanded"),
        (json!({ "steps": { "a": { "http": { "url": "http://a/", "body": ["${params.x}"] } } } }), "/steps/a/http/body/0", "no parameter"),
    ];
    for (job, pointer, message) in cases {
        let faults = resolve(job.clone()).unwrap_err();
        assert_eq!(faults.len(), 1, "{job}: {faults:?}");
        assert_eq!(faults[0].pointer(), pointer, "{job}");
        assert!(faults[0].message.contains(message), "{job}: {faults:?}");
    }
    for sound in [
        url("${BASE}/${params.to}?on=${run.date}"),
        url("https://example.org?${run.payload.a.0}"),
        json!({ "http": { "url": "${run.payload.callback}" } }),
        json!({ "command": "x", "env": { "TOCSIN_FILE": "${TOCSIN_FILE}", "A": "$${params.x}" } }),
    ] {
        assert_eq!(resolve(sound).unwrap().warnings, []);
    }
}
