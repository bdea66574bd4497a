//! `watch`, `settle` and `source`.

use std::time::Duration;

use serde_json::{Value, json};
use tocsin_config::{Fault, ResolvedJob};

use crate::job::assert_one_fault;

const POLLS: &str = "on file polling continuously";
const ARRIVES: &str = "on new file arrives";

fn resolve(mut spec: Value) -> Result<ResolvedJob, Vec<Fault>> {
    spec["noop"] = true.into();
    crate::job::resolve(spec)
}

#[test]
fn the_keys_reach_the_job() {
    let job = resolve(json!({ "schedule": POLLS, "watch": "./out/*.edi" }))
        .unwrap()
        .job;
    assert_eq!(job.gate().unwrap().settle, Duration::from_secs(2));
    assert_eq!(
        job.gate().unwrap().pattern().unwrap().folder.to_str(),
        Some("/etc/tocsin/out")
    );
    let job = resolve(json!({ "schedule": ["@daily", ARRIVES], "watch": "/in/x", "settle": "0s" }))
        .unwrap()
        .job;
    assert_eq!(job.inbox().unwrap().settle, Duration::ZERO);
    assert_eq!(
        job.inbox().unwrap().pattern().unwrap().folder.to_str(),
        Some("/in")
    );
    let job = resolve(json!({ "schedule": ARRIVES, "source": "sftp1" }))
        .unwrap()
        .job;
    assert_eq!((job.watch, job.source), (None, Some("sftp1".into())));
}

#[test]
fn keys_and_schedules_that_do_not_fit_are_refused() {
    for (spec, pointer, message) in [
        (json!({ "schedule": POLLS }), "/schedule", "needs `watch`"),
        (
            json!({ "schedule": [POLLS, "@daily"], "watch": "*" }),
            "/schedule",
            "in every schedule",
        ),
        (
            json!({ "schedule": "@daily", "watch": "*" }),
            "/watch",
            "applies only",
        ),
        (json!({ "watch": "*" }), "/watch", "applies only"),
        (
            json!({ "schedule": "on file polling Xy", "watch": "*" }),
            "/schedule",
            "expected",
        ),
        (
            json!({ "schedule": ARRIVES, "settle": "1s" }),
            "/settle",
            "only with `watch`",
        ),
        (
            json!({ "schedule": "@daily", "source": "a" }),
            "/source",
            "events",
        ),
        (
            json!({ "retry": { "schedule": POLLS } }),
            "/retry/schedule",
            "file polling",
        ),
    ] {
        assert_one_fault(resolve(spec), pointer, message);
    }
}

#[test]
fn a_bad_glob_is_located() {
    let long = "?".repeat(5000);
    for (glob, part) in [
        ("in/[a-z/*.edi", "[a-z"),
        ("in/*.{a,b", "*.{a,b"),
        ("é/[z-a]", "[z-a]"),
        ("in/**.edi", "**.edi"),
        ("in/", "in/"),
        (&long, &long),
    ] {
        let faults = resolve(json!({ "schedule": POLLS, "watch": glob })).unwrap_err();
        assert_eq!(faults[0].pointer(), "/watch");
        assert_eq!(&glob[faults[0].span.clone().unwrap()], part);
    }
}

#[test]
fn braces_of_any_depth_are_read_or_refused() {
    let nested = |depth: usize| {
        let glob = format!("in/{}c{}", "{a,b*".repeat(depth), "}".repeat(depth));
        let resolved = resolve(json!({ "schedule": POLLS, "watch": glob }));
        (glob, resolved)
    };
    assert!(nested(64).1.is_ok());
    // Past 100 the glob is refused, and a little before that only its regex is.
    for depth in [84, 100, 101, 600] {
        let (glob, resolved) = nested(depth);
        let fault = &resolved.unwrap_err()[0];
        assert_eq!(
            fault.message,
            "expected a glob, found braces that nest too deeply"
        );
        assert_eq!(fault.span, Some("in/".len()..glob.len()));
    }
}
