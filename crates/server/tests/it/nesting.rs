//! One limit on how deep users' values nest.

use serde_json::{Value, json};

use crate::pages::Visitor;
use crate::support::{ADMIN, Answer, Server};

pub(crate) fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

pub(crate) fn request(depth: usize) -> Value {
    json!({"http": {"url": "http://127.0.0.1:1/", "body": nested(depth)}})
}

#[test]
fn a_body_past_the_limit_is_refused_where_it_stands() {
    let server = Server::start();
    let in_step = |depth| json!({"steps": {"a": request(depth)}});
    for (job, pointer) in [
        (request(65), "/http/body"),
        (request(125), "/http/body"),
        (in_step(65), "/steps/a/http/body"),
    ] {
        let problem = server
            .send("PUT", "/jobs/deep", job)
            .refuses(422, "nested at most 64 deep");
        assert_eq!(problem["errors"][0]["pointer"], pointer);
    }
    let text = format!("{{\"http\": {}", "[".repeat(100_000));
    Answer::to(server.request("PUT", "/jobs/deep").body(text)).refuses(400, "line 1 column");

    server.send("PUT", "/jobs/deep", in_step(64)).is(201);
    let listed = server.get("/jobs").is(200);
    assert_eq!(listed["items"][0]["steps"], in_step(64)["steps"]);
    for path in ["/", "/jobs/deep", "/jobs/deep/edit"] {
        Visitor::with(&server, ADMIN).sees(path, &["deep"], &[]);
    }
}

#[test]
fn dotted_keys_in_toml_count_as_levels() {
    let server = Server::start();
    for tables in [2, 10] {
        let key = ["k"; 40].join(".");
        let body = (0..tables).fold("1".to_owned(), |inner, _| format!("{{ {key} = {inner} }}"));
        let toml = format!("[jobs.deep]\nhttp.url = 'http://127.0.0.1:1/'\nhttp.body = {body}");
        let draft = server
            .send("POST", "/drafts", json!({"toml": toml}))
            .is(200);
        let error = &draft["errors"][0];
        assert!(error["message"].as_str().unwrap().contains("64"), "{draft}");
        assert_eq!(error["place"]["line"], 3);
    }
}

#[test]
fn an_output_past_the_limit_fails_its_own_task() {
    let server = Server::start();
    for (name, depth, state) in [("fits", 64, "succeeded"), ("deep", 65, "failed")] {
        let command = format!("echo '{}' > \"$TOCSIN_OUTPUT\"", nested(depth));
        server.add(name, json!({"steps": {"a": {"command": command}}}));
        server.post(&format!("/jobs/{name}/runs")).is(201);
        server.await_state(&format!("{name}-1"), state);
    }
    assert_eq!(server.get("/runs/fits-1/outputs").is(200)["a"], nested(64));
    assert_eq!(
        server.get("/runs/deep-1").is(200)["attempts"][0]["error"],
        "its output cannot be stored: expected JSON nested at most 64 deep, found 65"
    );
}
