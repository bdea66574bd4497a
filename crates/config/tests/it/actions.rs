//! The `http` and `javascript` tables.

use serde_json::{Value, json};
use tocsin_engine::{Action, Code, Http, JavaScript};

use crate::job::resolve;

#[test]
fn a_request_with_a_body_is_a_post() {
    let mut expected = Http::new("${BASE}/x");
    (expected.method, expected.body, expected.expect) =
        ("POST".into(), Some("hi".into()), vec![201]);
    let resolved = resolve(json!({ "http": { "url": "${BASE}/x", "body": "hi", "expect": 201 } }));
    assert_eq!(resolved.unwrap().job.action, Action::Http(expected));
}

#[test]
fn a_scripts_file_is_beside_the_jobs_file_whatever_its_cwd() {
    let mut expected = JavaScript::new(Code::File("/etc/tocsin/a.js".into()), "/etc/tocsin/work");
    expected.memory = 1 << 30;
    let resolved =
        resolve(json!({ "javascript": { "file": "a.js", "memory": "1 GiB" }, "cwd": "work" }));
    assert_eq!(resolved.unwrap().job.action, Action::JavaScript(expected));
}

#[test]
fn each_fault_is_reported_once_and_in_its_place() {
    let http = |key: &str, value: Value| {
        let mut job = json!({ "http": { "url": "https://example.org" } });
        job["http"][key] = value;
        job
    };
    let script = json!({ "source": "1" });
    for (job, pointer, message) in [
        (http("url", Value::Null), "/http", "no `url`"),
        (
            http("url", json!("example.org")),
            "/http/url",
            "starts with `http://`",
        ),
        (http("url", json!("http://a:b")), "/http/url", "port"),
        (http("method", json!("GET IT")), "/http/method", "a method"),
        (
            http("headers", json!({ "A:": "1" })),
            "/http/headers/A:",
            "header's name",
        ),
        (
            http("headers", json!({ "A": "1\n" })),
            "/http/headers/A",
            "line break",
        ),
        (
            http("headers", json!({ "A": "1", "a": "2" })),
            "/http/headers/a",
            "twice",
        ),
        (
            http("headers", json!({ "Content-Length": "1" })),
            "/http/headers/Content-Length",
            "cannot be set",
        ),
        (
            http("body", json!({ "a": ["${"] })),
            "/http/body/a/0",
            "`${NAME}`",
        ),
        (
            http("expect", json!([200, 20])),
            "/http/expect/1",
            "200 to 599",
        ),
        (
            json!({ "http": { "url": "${U}" }, "env": {} }),
            "/env",
            "applies only with",
        ),
        (json!({ "javascript": {} }), "/javascript", "neither"),
        (json!({ "command": "a", "umask": 27 }), "/umask", "octal"),
        (json!({ "command": "a", "umask": "028" }), "/umask", "octal"),
        (
            json!({ "command": "a", "umask": "1027" }),
            "/umask",
            "octal",
        ),
        (json!({ "command": "a", "nice": 20 }), "/nice", "-20 to 19"),
        (
            json!({ "command": "a", "limits": { "memory": 512 } }),
            "/limits/memory",
            "1MiB",
        ),
        (
            json!({ "command": "a", "limits": { "cpu_time": "0s" } }),
            "/limits/cpu_time",
            "zero",
        ),
        (
            json!({ "handler": "a", "limits": {} }),
            "/limits",
            "applies only with",
        ),
        (
            json!({ "javascript": { "file": "a", "source": "1" } }),
            "/javascript",
            "both",
        ),
        (
            json!({ "javascript": { "file": "a", "memory": 64 } }),
            "/javascript/memory",
            "4MiB",
        ),
        (
            json!({ "javascript": script, "user": "x" }),
            "/user",
            "applies only with",
        ),
        (
            json!({ "javascript": script, "command": "x" }),
            "/javascript",
            "one action",
        ),
        (
            json!({ "javascript": script, "schedule": "on file polling continuously", "watch": "*" }),
            "/schedule",
            "cannot start a `javascript`",
        ),
        (
            json!({ "command": "x", "schedule": "on user session ends" }),
            "/schedule",
            "only a `javascript`",
        ),
        (
            json!({ "command": "x", "schedule": ["on new file arrives", "on user session ends"] }),
            "/schedule",
            "only a `javascript`",
        ),
    ] {
        let faults = resolve(job).unwrap_err();
        let [fault] = &faults[..] else {
            panic!("{faults:#?}")
        };
        assert!(
            fault.pointer() == pointer && fault.message.contains(message),
            "{fault:#?}"
        );
    }
    resolve(json!({ "javascript": script, "schedule": "on user session ends" })).unwrap();
}

#[test]
fn a_job_needs_a_label_for_each_handler_besides_its_nodes() {
    let job = resolve(json!({ "handler": "report" })).unwrap().job;
    assert_eq!(job.action, Action::Handler("report".into()));
    assert_eq!(Vec::from_iter(&*job.labels()), ["handler:report"]);

    let steps =
        json!({ "a": { "handler": "x" }, "b": { "handler": "y" }, "c": { "handler": "x" } });
    let job = resolve(json!({ "steps": steps, "nodes": ["gpu"] }))
        .unwrap()
        .job;
    assert_eq!(
        Vec::from_iter(&*job.labels()),
        ["gpu", "handler:x", "handler:y"]
    );
    assert_eq!(Vec::from_iter(&job.nodes), ["gpu"]);
}

#[test]
fn a_handler_must_fit_in_a_label_and_takes_no_keys_of_a_command() {
    resolve(json!({ "handler": "x".repeat(56) })).unwrap();
    let many = (0..33).map(|n| (format!("s{n}"), json!({ "handler": format!("h{n}") })));
    for (job, pointer) in [
        (json!({ "handler": "x".repeat(57) }), "/handler"),
        (json!({ "handler": "two words" }), "/handler"),
        (json!({ "handler": "x", "command": "y" }), "/handler"),
        (json!({ "handler": "x", "cwd": "y" }), "/cwd"),
        (json!({ "steps": Value::from_iter(many) }), "/steps"),
    ] {
        assert_eq!(resolve(job).unwrap_err()[0].pointer(), pointer);
    }
}
