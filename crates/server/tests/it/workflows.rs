//! Workflows, through the API and on the pages.

mod items;

use std::io::{Read, read_to_string};

use serde_json::{Value, json};

use crate::pages::Visitor;
use crate::support::{ADMIN, Answer, HELD, Server, eventually};

/// Adds the job `w`, and triggers `w-1`.
fn start(steps: Value) -> Server {
    let server = Server::start();
    server.add("w", json!({"steps": steps}));
    server.post("/jobs/w/runs").is(201);
    server
}

fn giving(output: &str) -> Value {
    json!({"command": "printf %s \"$OUT\" > \"$TOCSIN_OUTPUT\"", "env": {"OUT": output}})
}

fn why(server: &Server) -> String {
    let html = Visitor::with(server, ADMIN).gets("/runs/w-1", 200);
    let (_, rest) = html.split_once("class=\"verdict").unwrap();
    rest.split_once("</p>").unwrap().0.to_owned()
}

#[test]
fn steps_come_back_as_written_and_faults_in_them_are_located() {
    let server = Server::start();
    let steps = json!({"z": {"noop": true, "needs": ["a"]}, "a": {"approval": true}});
    let job = server.add("w", json!({"steps": steps}));
    assert_eq!(job["steps"].to_string(), steps.to_string());
    let patch = |steps| server.send("PATCH", "/jobs/w", json!({"steps": steps}));
    let problem = patch(json!({"a": null})).refuses(422, "unknown step `a`");
    assert_eq!(problem["errors"][0]["pointer"], "/steps/z/needs/0");
    patch(json!({"a": {"needs": ["z"]}})).refuses(422, "loop");
    Visitor::with(&server, ADMIN).sees(
        "/jobs/w",
        &["id=\"step-z\"", "z needs a", "class=\"line\""],
        &[],
    );
}

#[test]
fn an_operator_approves_one_step_at_a_time_and_is_recorded() {
    let server = start(json!({
        "legal": {"approval": true}, "money": {"approval": true, "timeout": "1h"},
        "go": {"noop": true, "needs": ["legal", "money"]},
    }));
    server.await_state("w-1", "waiting");
    let (viewer, operator) = (server.token("viewer"), server.token("operator"));
    let approve = |token: &str, body: Value| {
        let request = server.bare("POST", "/api/v1/runs/w-1/approve");
        Answer::to(request.bearer_auth(token).json(&body))
    };
    let said = why(&server);
    assert!(
        said.contains("<code>legal</code>, <code>money</code> wait for approval; time runs out at Mon 2026-03-02 09:30"),
        "{said}"
    );
    let visitor = Visitor::with(&server, &viewer);
    visitor.sees("/", &["Waiting for approval", "legal, money"], &[]);
    visitor.sees("/runs/w-1", &["step state-waiting"], &["/approve"]);
    Visitor::with(&server, &operator).sees("/runs/w-1", &["Approve legal", "Approve money"], &[]);

    approve(&viewer, json!({"step": "legal"})).refuses(403, "operator");
    approve(&operator, json!({})).refuses(409, "legal, money");
    approve(&operator, json!({"step": "go"})).refuses(409, "pending");
    approve(&operator, json!({"step": "lgeal"})).refuses(422, "no step");
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    approve(&operator, json!({"step": "legal", "value": deep})).refuses(422, "nested");
    server
        .get("/runs/w-1/outputs?step=legal")
        .refuses(409, "waiting");
    server
        .get("/runs/w-1/outputs?step=lgeal")
        .refuses(404, "did you mean `legal`?");
    server.get("/runs/w-1/output").refuses(409, "waiting");

    approve(&operator, json!({"step": "legal", "value": "<b>fine</b>"})).is(200);
    let run = server.post("/runs/w-1/approve").is(200);
    assert_eq!(run["steps"][0]["approval"]["by"], "operator");
    assert_eq!(run["steps"][1]["approval"]["by"], "the administrator");
    server.await_state("w-1", "succeeded");
    server.post("/runs/w-1/approve").refuses(409, "succeeded");
    let outputs = json!({"go": null, "legal": "<b>fine</b>", "money": null});
    assert_eq!(server.get("/runs/w-1/outputs").is(200), outputs);
    assert_eq!(server.get("/runs/w-1/output").is(200), outputs);
    visitor.sees(
        "/runs/w-1?step=legal",
        &["by operator", "fine"],
        &["<b>fine"],
    );
    visitor.sees("/", &[], &["Waiting for approval"]);
}

#[test]
fn an_approval_beside_a_running_step_is_on_the_overview() {
    let server = start(json!({"slow": {"command": HELD}, "gate": {"approval": true}}));
    eventually(|| server.get("/runs/w-1").body["steps"][0]["state"] == "running");
    Visitor::with(&server, ADMIN).sees("/", &["Waiting for approval", "running slow"], &[]);
    server.post("/runs/w-1/approve").is(200);
    server
        .post("/runs/w-1/approve")
        .refuses(409, "no step of run w-1 is waiting");
}

#[test]
fn a_followed_log_has_every_line_of_parallel_steps_under_its_name() {
    let server = start(json!({
        "slow": {"command": "printf 'half '; touch begun; until [ -e released ]; do sleep 0.05; done; echo whole"},
        "quick": {"command": "until [ -e begun ]; do sleep 0.05; done; printf done"},
        "last": {"command": "echo end", "needs": ["slow", "quick"]},
    }));
    let follow = |query: &str| {
        let path = format!("/runs/w-1/log?follow=true{query}");
        server.request("GET", &path).send().unwrap()
    };
    let (mut all, last) = (follow(""), follow("&step=last"));
    assert_eq!(follow("&step=quick").text().unwrap(), "done");
    let mut first = [0; 18];
    all.read_exact(&mut first).unwrap();
    assert_eq!(&first, b"==> quick <==\ndone");
    server.release();
    let rest = "\n\n==> slow <==\nhalf whole\n\n==> last <==\nend\n";
    assert_eq!(read_to_string(all).unwrap(), rest);
    assert_eq!(last.text().unwrap(), "end\n");

    server
        .get("/runs/w-1/log?step=lats")
        .refuses(404, "did you mean `last`?");
    server
        .get("/runs/w-1/log?step=last&item=0")
        .refuses(404, "no `for_each`");
    server
        .get("/runs/w-1/log?item=0")
        .refuses(400, "needs `step`");
    server
        .get("/runs/w-1/log?step=last&attempt=1")
        .refuses(400, "both");
}

#[test]
fn a_failed_item_is_named_and_can_be_found() {
    let server = start(json!({
        "list": giving(&json!(Vec::from_iter(0..45)).to_string()),
        "each": {"for_each": "list", "command": "echo item $TOCSIN_ITEM; [ $TOCSIN_ITEM != 31 ] || exit 3"},
        "after": {"noop": true, "needs": ["each"]},
    }));
    server.await_state("w-1", "failed");
    let said = why(&server);
    assert!(
        said.contains(
            "step <code>each</code> failed for 1 of 45 items, of which item 31 failed (it exited with status 3)"
        ),
        "{said}"
    );
    assert_eq!(
        server.get("/runs/w-1/log?step=each&item=31").is(200),
        "item 31\n"
    );
    server
        .get("/runs/w-1/log?step=each&item=45")
        .refuses(404, "45 items");
    let log = server.get("/runs/w-1/log?step=each").is(200);
    let parts: Vec<_> = (0..45)
        .map(|n| format!("==> each[{n}] <==\nitem {n}\n"))
        .collect();
    assert_eq!(log, parts.join("\n"));

    let visitor = Visitor::with(&server, ADMIN);
    visitor.sees(
        "/",
        &["failed at step each, in 1 of 45 items: it exited with status 3"],
        &[],
    );
    visitor.sees("/jobs/w", &["failed at each"], &["46 attempts"]);
    let graph = [
        "step state-skipped",
        "<progress value=\"44\" max=\"45\"",
        "page 1 of 2",
    ];
    visitor.sees("/runs/w-1?step=each", &graph, &["each[31]"]);
    visitor.sees(
        "/runs/w-1?step=each&only=failed",
        &["each[31]"],
        &["each[30]"],
    );
    visitor.sees("/runs/w-1?attempt=33", &["each, item 31"], &["each[30]"]);
    for query in ["step=none", "step=each&item=45", "step=each&item=x"] {
        visitor.gets(&format!("/runs/w-1?{query}"), 404);
    }
}

#[test]
fn a_log_of_more_attempts_than_one_piece_holds_is_whole() {
    let server = start(json!({
        "list": giving(&json!(vec![0; 510]).to_string()),
        "each": {"for_each": "list", "noop": true},
        "after": {"command": "echo end", "needs": ["each"]},
    }));
    for query in ["?follow=true", ""] {
        let log = server.get(&format!("/runs/w-1/log{query}")).is(200);
        assert_eq!(log, "==> after <==\nend\n");
    }
}
