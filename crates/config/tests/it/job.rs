//! A job's table as JSON, as the API gives it.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tocsin_config::{Fault, JobContext, ResolvedJob, resolve_job};
use tocsin_engine::{Action, Job};

#[track_caller]
pub(crate) fn assert_one_fault(result: Result<ResolvedJob, Vec<Fault>>, pointer: &str, part: &str) {
    let faults = result.expect_err("a fault");
    assert_eq!(faults.len(), 1, "{faults:?}");
    assert_eq!(faults[0].pointer(), pointer);
    assert!(faults[0].message.contains(part), "{faults:?}");
}

pub(crate) fn resolve(spec: Value) -> Result<ResolvedJob, Vec<Fault>> {
    let context = JobContext {
        name: "a".into(),
        base_dir: "/etc/tocsin".into(),
        host_zone: TimeZone::UTC,
        zone: None,
        now: "2026-03-02T00:00Z".parse().expect("an instant"),
        refuse_past: true,
    };
    resolve_job(spec, &context)
}

#[test]
fn left_out_keys_take_the_engines_defaults() {
    let resolved = resolve(json!({ "noop": true, "timeout": null })).unwrap();
    assert_eq!(resolved.job, Job::new(Action::Noop));
}

#[test]
fn a_label_is_one_short_word() {
    for label in [
        json!(""),
        json!("a,b"),
        json!("a b"),
        json!("x".repeat(65)),
        json!(7),
    ] {
        let faults = resolve(json!({ "noop": true, "nodes": ["gpu", label] })).unwrap_err();
        assert_eq!(faults[0].pointer(), "/nodes/1");
        assert!(faults[0].message.starts_with("expected a label of 1 to 64"));
    }
}

#[test]
fn every_key_reaches_the_job() {
    let spec = json!({
        "description": "All of it", "schedule": ["0 0 9 * * *", "0 0 17 * * *"], "dialect": "cassiopeia",
        "timezone": "Asia/Tokyo", "dst_gap": "skip", "dst_fold": "last", "poll_interval": "9s",
        "command": ["./go.sh", "./as-is"], "cwd": "work", "env": { "A": "${SECRET} $${x" },
        "env_file": "./.env", "stdin": "hi", "user": "nobody", "timeout": "1m", "jitter": "2s",
        "retry": { "attempts": 3, "factor": 2, "max_backoff": "1h" }, "on_lost": "rerun",
        "overlap": "replace", "catch_up": "all", "catch_up_window": "1h", "catch_up_limit": 5,
        "on_failure": "pause", "first_run": "now", "repeat": 7, "start": "2026-04-01", "until": "2026-04-30",
        "pool": "db", "priority": -2, "nodes": ["zone=b", "gpu", "gpu"], "tags": ["a"], "enabled": false,
        "keep": { "runs": 50, "age": "1d", "log_bytes": 10 },
    });
    let resolved = resolve(spec.clone()).unwrap();
    assert_eq!(resolved.spec, spec);
    let secs = |seconds| json!(Duration::from_secs(seconds));
    let member = |text| json!({ "text": text, "dialect": "cassiopeia", "zone": "Asia/Tokyo", "dst_gap": "skip", "dst_fold": "last", "poll_interval": "9s" });
    let expected = json!({
        "schedule": [member("0 0 9 * * *"), member("0 0 17 * * *")],
        "action": { "command": {
            "program": { "name": "/etc/tocsin/work/go.sh", "args": ["./as-is"] },
            "cwd": "/etc/tocsin/work", "env": { "A": "${SECRET} $${x" }, "stdin": "hi", "user": "nobody",
        } },
        "paths": { "cwd": "work", "code": "work/./go.sh", "env_file": ["./.env"] },
        "env_file": "/etc/tocsin/.env", "timeout": secs(60), "jitter": secs(2),
        "retry": { "backoff": { "attempts": 3, "backoff": secs(5), "factor": 2.0, "max_backoff": secs(3600) } },
        "on_lost": "rerun", "overlap": "replace", "catch_up": { "all": { "window": secs(3600), "limit": 5 } },
        "on_failure": "pause", "first_run": "now", "repeat": 7,
        "start": "2026-03-31T15:00:00Z", "until": "2026-04-30T14:59:59.999999999Z",
        "pool": "db", "priority": -2, "nodes": ["gpu", "zone=b"], "tags": ["a"], "enabled": false,
        "keep": { "runs": 50, "age": secs(86_400), "log_bytes": 10 },
    });
    assert_eq!(resolved.job, serde_json::from_value(expected).unwrap());
}

#[test]
fn each_fault_is_one_error_at_its_pointer() {
    for (key, value, pointer, message) in [
        ("a/b", json!(1), "/a~1b", "unknown key"),
        (
            "overlap",
            json!("qeue"),
            "/overlap",
            "`skip`, `queue`, `allow` or `replace`",
        ),
        ("timeout", json!(30), "/timeout", "a duration in quotes"),
        ("timeout", json!("0s"), "/timeout", "longer than zero"),
        ("repeat", json!(0), "/repeat", "from 1 to"),
        ("command", Value::Null, "", "no action"),
        ("command", json!([]), "/command", "an empty list"),
        ("command", json!(" "), "/command", "found nothing"),
        (
            "command",
            json!(["sleep", 1]),
            "/command/1",
            "expected a string",
        ),
        ("command", json!("a\0"), "/command", "NUL"),
        ("shell", json!("bash"), "/shell", "applies only with"),
        ("noop", json!(true), "/noop", "one action"),
        ("env", json!({ "A": "${1}" }), "/env/A", "`${NAME}`"),
        ("env", json!({ "A": "${B" }), "/env/A", "`${NAME}`"),
        ("env", json!({ "A=": "" }), "/env/A=", "without `=`"),
        ("retry", json!({}), "/retry", "neither"),
        (
            "retry",
            json!({ "attempts": 2, "factor": 0.5 }),
            "/retry/factor",
            "at least 1",
        ),
        (
            "retry",
            json!({ "attempts": 2, "at": "end" }),
            "/retry/at",
            "applies only with",
        ),
        (
            "retry",
            json!({ "schedule": "0 0 30 2 *" }),
            "/retry/schedule",
            "never fires",
        ),
        (
            "schedule",
            json!(["@daily", "0 0 30 2 *"]),
            "/schedule/1",
            "never fires",
        ),
        (
            "schedule",
            json!("on 2001/01/01 @08:00"),
            "/schedule",
            "in the future",
        ),
        (
            "schedule",
            json!("on file polling for UTC Mo @09:00"),
            "/schedule",
            "`on file polling`",
        ),
        (
            "timezone",
            json!("Asia/Tokio"),
            "/timezone",
            "unknown time zone",
        ),
        ("start", json!("soon"), "/start", "expected a date"),
        ("until", json!("9999-12-31"), "/until", "before 9999"),
    ] {
        let mut spec = json!({ "command": ["true"] });
        spec[key] = value;
        assert_one_fault(resolve(spec), pointer, message);
    }
}

#[test]
fn only_retries_without_a_bound_are_warned_of() {
    let interval = r#"<interval interval="00:15"/>"#;
    let counted = format!(r#"<count count="3">{interval}</count>"#);
    for (schedule, retry, warnings) in [
        ("@daily", interval, 1),
        ("@daily", "every 5m", 1),
        ("@daily", &counted, 0),
        (r#"<time from="10:00" to="17:00"/>"#, interval, 0),
    ] {
        let spec = json!({ "noop": true, "schedule": schedule, "retry": { "schedule": retry } });
        assert_eq!(
            resolve(spec).unwrap().warnings.len(),
            warnings,
            "{schedule} {retry}"
        );
    }
}

#[test]
fn a_deadline_is_a_duration_or_a_time_of_day_in_the_jobs_zone() {
    let start = "2026-07-01T05:00+02".parse().unwrap();
    for (written, expected) in [
        ("90m", "2026-07-01T06:30+02"),
        ("7:00", "2026-07-01T07:00+02"),
        ("04:59:30", "2026-07-02T04:59:30+02"),
    ] {
        let spec = json!({ "noop": true, "timezone": "Europe/Paris", "deadline": written });
        let deadline = resolve(spec).unwrap().job.deadline.unwrap();
        assert_eq!(deadline.of(start), expected.parse().unwrap());
    }
    for wrong in [
        json!("0s"),
        json!("24:00"),
        json!("07:00Z"),
        json!("7"),
        json!(7),
    ] {
        let spec = json!({ "noop": true, "deadline": wrong });
        assert_one_fault(resolve(spec), "/deadline", "or a time of day");
    }
    let spec = json!({ "schedule": "@daily", "heartbeat": { "grace": "1h" }, "deadline": "2h" });
    assert_one_fault(resolve(spec), "/deadline", "not `heartbeat`");
}
