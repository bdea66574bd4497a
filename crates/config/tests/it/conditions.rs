//! `when`, `run_if`, `max_parallel` and `exit_codes`.

use serde_json::{Value, json};
use tocsin_engine::{Action, Outcome};

use crate::job::resolve;

fn with_step(step: Value) -> Value {
    json!({
        "params": {
            "region": { "choices": ["north", "south"], "default": "north" },
            "dry": false, "rows": 1, "day": "2026-03-02", "note": "",
        },
        "steps": {
            "count": { "command": "x" },
            "get-rows": { "command": "x", "needs": ["count"] },
            "aside": { "command": "x" },
            "it": step,
        },
    })
}

fn with_when(when: &str) -> Value {
    with_step(json!({ "noop": true, "needs": ["get-rows"], "when": when }))
}

#[test]
fn a_when_gets_the_outputs_that_it_names() {
    for (when, inputs) in [
        (
            "params.region == 'north' && run.payload.a.b && run.date > '2026'",
            json!([]),
        ),
        (
            "params.day == '2026-03-03' && params.note != '' && run.trigger == 'manual' && run.payload.date == 'x'",
            json!([]),
        ),
        (
            "!params.dry && has(params.note) && params.rows in [1, 2.5] && run.payload && run.file != null",
            json!([]),
        ),
        (
            "inputs['get-rows'].n > inputs.count.n + inputs.count.m",
            json!(["count", "get-rows"]),
        ),
        (
            "run.steps.count.state != 'failed' && inputs.exists(it, it == 'count')",
            json!(null),
        ),
    ] {
        let job = resolve(with_when(when)).expect(when).job;
        let step = job.workflow().and_then(|it| it.steps().last());
        assert_eq!(
            json!(step.and_then(|it| it.when.as_ref()).expect("a when").inputs),
            inputs
        );
    }
}

#[test]
fn a_when_that_names_what_it_cannot_see_is_a_located_error() {
    for (when, marked, words) in [
        ("input.count > 0", "input", "did you mean `inputs`?"),
        ("inputs.cuont.rows > 0", "cuont", "did you mean `count`?"),
        ("has(inputs.aside)", "aside", "does not come before `it`"),
        (
            "run.steps.it.state == 'failed'",
            "it",
            "does not come before",
        ),
        ("inputs.get-rows.n > 0", "get", "`inputs['get-rows']`"),
        ("item > 0", "item", "before `for_each`"),
        (
            "params.regoin == 'north'",
            "regoin",
            "did you mean `region`?",
        ),
        ("params.region == 'nroth'", "nroth", "did you mean `north`?"),
        ("params.dry == 'true'", "true", "without quotes"),
        ("params.rows != '1'", "1", "without quotes"),
        ("params.day == '2026-3-2'", "2026-3-2", "expected a date"),
        ("run.date == 'MON'", "MON", "expected a date"),
        (
            "run.trigger == 'scheduled'",
            "scheduled",
            "did you mean `schedule`?",
        ),
        ("params.region", "region", "expected true or false"),
        ("params.dry && !params.rows", "rows", "is a number"),
        ("params.rows > '3'", "rows", "without quotes"),
        ("params.rows in ['3', '4']", "rows", "without quotes"),
        ("params.note == 3", "note", "is a string"),
        ("1 == params.dry", "dry", "by itself"),
        (
            "run.steps.count.state || params.dry",
            "state",
            "is a string",
        ),
        ("run.dat == ''", "dat", "did you mean `date`?"),
        ("run.date.year == 1", "year", "has no keys"),
        ("run.steps.count == 'failed'", "count", "add `.state`"),
        ("run.steps.count.status == 'failed'", "status", "`state`"),
        (
            "'faild' == run.steps.count.state",
            "faild",
            "did you mean `failed`?",
        ),
        ("lenght(inputs.count) > 0", "lenght", "unknown function"),
        ("inputs.count = 1", "=", "compare with `==`"),
    ] {
        let faults = resolve(with_when(when)).expect_err(when);
        let [fault] = &faults[..] else {
            panic!("{faults:?}")
        };
        assert_eq!(fault.pointer(), "/steps/it/when");
        assert_eq!(&when[fault.span.clone().expect("a span")], marked);
        let said = format!("{} {:?}", fault.message, fault.help);
        assert!(said.contains(words), "{when}: {said}");
    }
}

#[test]
fn keys_that_can_have_no_effect_are_refused() {
    let codes = |codes: Value| json!({ "command": "x", "exit_codes": codes });
    for (step, pointer) in [
        (json!({ "noop": true, "max_parallel": 2 }), "max_parallel"),
        (
            json!({ "noop": true, "for_each": "count", "max_parallel": 0 }),
            "max_parallel",
        ),
        (json!({ "noop": true, "run_if": "failed" }), "run_if"),
        (
            json!({ "noop": true, "exit_codes": { "skip": [1] } }),
            "exit_codes",
        ),
        (
            json!({ "command": "x", "env": { "A": "${run.steps.aside.state}" } }),
            "env/A",
        ),
        (
            codes(json!({ "skip": [3], "fatal": [4, 3] })),
            "exit_codes/fatal/1",
        ),
        (codes(json!({ "skip": [256] })), "exit_codes/skip/0"),
        (codes(json!({ "skip": [0] })), "exit_codes"),
    ] {
        let faults = resolve(with_step(step)).expect_err(pointer);
        let pointers = Vec::from_iter(faults.iter().map(|it| it.pointer()));
        assert_eq!(pointers, [format!("/steps/it/{pointer}")]);
    }
}

#[test]
fn each_exit_status_has_the_meaning_of_its_list() {
    let codes = json!({ "success": [1, 24], "skip": [3], "fatal": [64] });
    let job = resolve(json!({ "command": "x", "exit_codes": codes })).expect("a job");
    let Action::Command(command) = job.job.action else {
        panic!("no command")
    };
    let meaning = |code| match command.ending(code) {
        it if it.is_skip => "skip",
        it if it.outcome == Outcome::Succeeded => "success",
        it if it.is_permanent => "fatal",
        _ => "failure",
    };
    assert_eq!(
        [0, 1, 2, 3, 24, 64].map(meaning),
        ["failure", "success", "failure", "skip", "success", "fatal"]
    );
}
