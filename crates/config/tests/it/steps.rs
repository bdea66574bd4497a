//! The `steps` table.

use std::time::Duration;

use serde_json::{Map, Value, json};
use tocsin_engine::{Work, Workflow};

use crate::job::resolve;

fn workflow(job: Value) -> Workflow {
    let resolved = resolve(job).expect("a valid job");
    resolved.job.workflow().expect("a workflow").clone()
}

#[test]
fn a_step_is_read_as_a_job_is_with_the_jobs_setting_for_defaults() {
    let steps = workflow(json!({
        "cwd": "work", "env": { "A": "1", "B": "2" }, "shell": "bash", "user": "etl", "timeout": "1h",
        "steps": {
            "z": { "command": "list", "env": { "B": "3" }, "retry": { "attempts": 2 }, "timeout": "5s" },
            "m": { "command": ["./each"], "cwd": "other", "user": "root", "for_each": "z" },
            "a": { "javascript": { "source": "1" } },
            "gate": { "approval": true, "needs": ["a"] },
        },
    }));
    let [z, m, a, gate] = steps.steps() else {
        panic!("{steps:?}")
    };
    let alone = |job| Work::Action(resolve(job).unwrap().job.action);
    let env = json!({ "A": "1", "B": "2" });
    assert_eq!(
        z.work,
        alone(
            json!({ "command": "list", "cwd": "work", "env": { "A": "1", "B": "3" }, "shell": "bash", "user": "etl" })
        )
    );
    assert_eq!(
        m.work,
        alone(json!({ "command": ["./each"], "cwd": "other", "env": env, "user": "root" }))
    );
    assert_eq!(
        a.work,
        alone(json!({ "javascript": { "source": "1" }, "cwd": "work", "env": env }))
    );
    assert_eq!((z.timeout, m.timeout), (Some(Duration::from_secs(5)), None));
    assert!(z.retry.is_some() && m.retry.is_none());
    assert_eq!(m.for_each.as_ref(), Some(&z.name));
    assert_eq!(
        (&gate.work, &gate.needs),
        (&Work::Approval, &vec![a.name.clone()])
    );
}

#[test]
fn a_step_may_refer_to_its_item_and_to_all_that_is_upstream() {
    let request = json!({ "url": "${BASE}/${item.id}", "body": { "all": "${inputs}", "n": "${inputs.a.rows.0}" } });
    workflow(json!({ "steps": {
        "a": { "command": "x" },
        "b": { "command": "x", "needs": ["a"] },
        "c": { "http": request, "for_each": "b" },
    } }));
    let faults = resolve(json!({ "command": "x", "env": { "A": "${item.id}" } })).unwrap_err();
    assert!(faults[0].message.contains("expected `${NAME}`"));
}

#[test]
fn each_fault_is_reported_once_and_in_its_place() {
    let with = |step: Value| json!({ "steps": { "fetch": { "command": "x" }, "join": { "noop": true }, "b": step } });
    let command = |key: &str, value: Value| with(json!({ "command": "x", key: value }));
    let env = |text: &str| command("env", json!({ "A": text }));
    let many: Map<_, _> = (0..=Workflow::MAX_STEPS)
        .map(|n| (n.to_string(), json!(1)))
        .collect();
    let ring = json!({ "steps": {
        "a": { "noop": true, "needs": ["b"] }, "b": { "noop": true, "needs": ["a"] },
    } });
    for (job, pointer, words) in [
        (json!({ "steps": {} }), "/steps", "step"),
        (json!({ "steps": [] }), "/steps", "a table of steps"),
        (json!({ "steps": many }), "/steps", "1001"),
        (
            json!({ "steps": { "a.b": { "noop": true } } }),
            "/steps/a.b",
            "a step's name",
        ),
        (
            json!({ "command": "x", "steps": {} }),
            "/steps",
            "one action",
        ),
        (
            json!({ "stdin": "x", "steps": { "a": { "noop": true } } }),
            "/stdin",
            "give it to a step",
        ),
        (ring, "/steps/", "`a` needs `b` needs `a`"),
        (with(json!("x")), "/steps/b", "a table for a step"),
        (
            with(json!({ "approval": false })),
            "/steps/b",
            "the step has no action",
        ),
        (
            command("approval", json!(true)),
            "/steps/b/approval",
            "one action",
        ),
        (
            command("needs", json!(["join", "fecth"])),
            "/steps/b/needs/1",
            "did you mean `fetch`?",
        ),
        (
            command("needs", json!(["zzz"])),
            "/steps/b/needs/0",
            "are `b`, `fetch`, `join`",
        ),
        (
            command("needs", json!(["b"])),
            "/steps/b/needs/0",
            "`b` needs `b`",
        ),
        (command("needs", json!("fetch")), "/steps/b/needs", "a list"),
        (
            command("for_each", json!("fecth")),
            "/steps/b/for_each",
            "did you mean `fetch`?",
        ),
        (
            command("for_each", json!([1, 2])),
            "/steps/b/for_each",
            "a string",
        ),
        (
            command("for_each", json!("join")),
            "/steps/b/for_each",
            "join",
        ),
        (
            command("pool", json!("p")),
            "/steps/b/pool",
            "unknown key `pool` in a step",
        ),
        (command("steps", json!({})), "/steps/b/steps", "unknown key"),
        (command("retry", json!({})), "/steps/b/retry", "neither"),
        (
            with(json!({ "approval": true, "for_each": "fetch" })),
            "/steps/b/for_each",
            "approval",
        ),
        (
            with(json!({ "approval": true, "retry": { "attempts": 2 } })),
            "/steps/b/retry",
            "approval",
        ),
        (
            with(json!({ "approval": true, "cwd": "x" })),
            "/steps/b/cwd",
            "applies only",
        ),
        (
            env("${item}"),
            "/steps/b/env/A",
            "only a step with `for_each`",
        ),
        (
            env("${inputs.fecth}"),
            "/steps/b/env/A",
            "did you mean `fetch`?",
        ),
        (
            env("${inputs.fetch.n}"),
            "/steps/b/env/A",
            "does not come before `b`",
        ),
        (env("${inputs..n}"), "/steps/b/env/A", "expected `${NAME}`"),
    ] {
        let faults = resolve(job).unwrap_err();
        let [fault] = &faults[..] else {
            panic!("{pointer}: {faults:?}")
        };
        let said = format!("{} {}", fault.message, fault.help.as_deref().unwrap_or(""));
        let place = fault.pointer();
        let is_there = place == pointer || (pointer.ends_with('/') && place.ends_with("/needs/0"));
        assert!(is_there && said.contains(words), "{pointer}: {fault:?}");
    }
}

#[test]
fn a_steps_endless_retries_are_warned_of() {
    let step = json!({ "command": "x", "retry": { "schedule": "every 1m" } });
    let warnings = resolve(json!({ "steps": { "a": step } })).unwrap().warnings;
    assert_eq!(warnings[0].pointer(), "/steps/a/retry/schedule");
}

#[test]
fn no_script_is_compiled_in_a_job_with_too_many_steps() {
    let compiled = |steps: usize| {
        let step = |n: usize| (n.to_string(), json!({ "javascript": { "source": "1" } }));
        let job = json!({ "steps": Map::from_iter((0..steps).map(step)) });
        let count = std::cell::Cell::new(0);
        tocsin_config::script_errors(&job, "/".as_ref(), false, &|_, _| {
            count.set(count.get() + 1);
            None
        });
        count.get()
    };
    assert_eq!(compiled(Workflow::MAX_STEPS), Workflow::MAX_STEPS);
    assert_eq!(compiled(Workflow::MAX_STEPS + 1), 0);
}
