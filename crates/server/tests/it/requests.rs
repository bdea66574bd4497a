//! What all routes share, and those that concern no job.

use serde_json::{Value, json};
use tocsin_server::PublicUrl;

use crate::support::{ADMIN, Answer, HELD, Server, at, column};

#[test]
fn every_error_is_a_problem_document() {
    let server = Server::start();
    let post = |body: Vec<u8>| Answer::to(server.request("POST", "/jobs").body(body));
    server.get("/nothing").refuses(404, "no route");
    Answer::to(server.bare("GET", "/api/v2/jobs")).refuses(404, "no route");
    let page = Answer::to(server.bare("GET", "/nothing")).is(404);
    assert!(page.as_str().unwrap().starts_with("<!doctype html>"));
    let wrong_method = server.send("DELETE", "/runs", json!({}));
    assert_eq!(wrong_method.headers["allow"], "GET,HEAD");
    wrong_method.refuses(405, "DELETE");
    server.get("/jobs/%FF").refuses(400, "UTF-8");
    server.get("/jobs/a%20b").refuses(404, "letters");
    server.get("/runs/report").refuses(404, "report-12");
    server.get("/runs?limit=1001").refuses(400, "1 to 1000");
    server.get("/runs?limit=0").refuses(400, "1 to 1000");
    server.get("/runs?limit=1&limit=2").refuses(400, "twice");
    server.get("/runs?state=done").refuses(400, "succeeded");
    server.get("/runs?cursor=x").refuses(400, "next_cursor");
    server
        .send("POST", "/jobs/x/resume", json!({"until": 1}))
        .refuses(422, "`until`");
    post(b"{\"name\":".into()).refuses(400, "line 1");
    post(b"[]".into()).refuses(422, "object");
    post(b"{\"name\":\"\xff\"}".into()).refuses(400, "UTF-8");
    post(vec![b'['; 100_000]).refuses(400, "recursion");
}

#[test]
fn a_body_may_have_one_mebibyte_and_a_byte_order_mark() {
    let server = Server::start();
    let post = |body: Vec<u8>| Answer::to(server.request("POST", "/schedules/preview").body(body));
    let text = "\u{feff}{\"schedule\": \"0 9 * * *\"}";
    let mut body = text.as_bytes().to_vec();
    body.resize(1 << 20, b' ');
    let plain = post(body.clone()).is(200);
    assert_eq!(
        post(text.encode_utf16().flat_map(u16::to_le_bytes).collect()).is(200),
        plain
    );
    body.push(b' ');
    post(body).refuses(413, "1 MiB");
}

#[test]
fn routes_answer_with_and_without_the_public_prefix() {
    let server = Server::behind(Some("https://example.org/ops/tocsin/"));
    for prefix in ["", "/ops/tocsin"] {
        Answer::to(server.bare("GET", &format!("{prefix}/healthz"))).is(200);
        let jobs = || server.bare("GET", &format!("{prefix}/api/v1/jobs"));
        Answer::to(jobs()).refuses(401, "Bearer");
        Answer::to(jobs().bearer_auth(ADMIN)).is(200);
    }
    let made = server.send("POST", "/jobs", json!({"name": "a", "noop": true}));
    assert_eq!(made.headers["location"], "/ops/tocsin/api/v1/jobs/a");
    assert_eq!(
        server.get("/openapi.json").is(200)["servers"][0]["url"],
        "/ops/tocsin"
    );
    for bad in [
        "example.org",
        "ftp://example.org",
        "http://a/{b}",
        "http://a/:b",
        "http://a//b",
        "http://a/?b",
        "",
    ] {
        assert!(bad.parse::<PublicUrl>().is_err(), "{bad}");
    }
}

#[test]
fn health_fails_while_draining_and_once_stopped() {
    let server = Server::start();
    let health = || Answer::to(server.bare("GET", "/healthz"));
    server.add("slow", json!({"command": HELD}));
    server.post("/jobs/slow/runs").is(201);
    health().is(200);
    server.handle.drain();
    health().refuses(503, "draining");
    server.release();
    crate::support::eventually(|| health().body["detail"] == "the scheduler has stopped");
    server.post("/jobs/slow/runs").refuses(503, "stopped");
}

#[test]
fn a_preview_explains_a_schedule() {
    let server = Server::start();
    let preview = |request| server.send("POST", "/schedules/preview", request);
    let answer =
        preview(json!({"schedule": "0 10 * * MON-FRI", "timezone": "Europe/Berlin", "count": 1}))
            .is(200);
    assert_eq!(answer["sentence"], "At 10:00 on Monday to Friday");
    assert_eq!(answer["zone"], "Europe/Berlin");
    assert_eq!(
        answer["next"],
        json!([{"start": at("09:00"), "end": at("09:00")}])
    );

    let never = preview(json!({"schedule": "0 0 30 2 *"})).is(200);
    assert_eq!(never["next"], json!([]));
    assert!(never["warnings"].to_string().contains("never fires"));

    let uneven = preview(json!({"schedule": "0 */7 * * *"})).is(200);
    assert_eq!(uneven["warnings"][0]["span"], json!({"start": 2, "end": 5}));

    let bad = preview(json!({"schedule": ["0 9 * * *", "0 25 * * *"]})).refuses(422, "schedule/1");
    assert_eq!(bad["span"], json!({"start": 2, "end": 4}));
    preview(json!({"schedule": "0 9 * * *", "timezone": "Asia/Tokio"})).refuses(422, "Asia/Tokyo");
    preview(json!({"schedule": "0 9 * * *", "count": 1001})).refuses(422, "1000");
    preview(json!({"schedule": "0 9 * * *", "zone": "UTC"})).refuses(422, "`zone`");
}

/// Checks that `value` has the keys that `schema` requires, and none that it does not describe.
fn check_keys(document: &Value, schema: &Value, value: &Value) {
    if let Some(reference) = schema["$ref"].as_str() {
        return check_keys(document, document.pointer(&reference[1..]).unwrap(), value);
    }
    match value {
        Value::Object(_) if schema["anyOf"].is_array() => {
            check_keys(document, &schema["anyOf"][0], value)
        }
        Value::Object(table) => {
            for key in schema["required"].as_array().into_iter().flatten() {
                assert!(
                    table.contains_key(key.as_str().unwrap()),
                    "{key} is missing from {value}"
                );
            }
            for (key, value) in table {
                let named = schema["properties"].get(key);
                let described = named.unwrap_or(&schema["additionalProperties"]);
                assert!(described.is_object(), "{key} is not in {schema}");
                check_keys(document, described, value);
            }
        }
        Value::Array(items) => items
            .iter()
            .for_each(|item| check_keys(document, &schema["items"], item)),
        _ => {}
    }
}

#[test]
fn answers_have_the_keys_that_the_openapi_document_gives() {
    let server = Server::start();
    server.add("a", json!({"schedule": "0 * * * *"}));
    server.token("viewer");
    server.pass_to("12:00");
    server.post("/jobs/a/pause").is(200);
    let steps = json!({"gate": {"approval": true}, "each": {"noop": true, "for_each": "gate"}});
    server.add("flow", json!({"steps": steps}));
    server.post("/jobs/flow/runs").is(201);
    server
        .send("POST", "/runs/flow-1/approve", json!({"value": [1]}))
        .is(200);
    server.await_state("flow-1", "succeeded");
    assert_eq!(
        column(&server.get("/nodes").is(200), "name"),
        json!(["here"])
    );
    let document = server.get("/openapi.json").is(200);
    assert_eq!(document["openapi"], "3.1.0");
    for (method, pattern, body) in [
        ("get", "/jobs", json!({})),
        ("get", "/jobs/{name}/why", json!({})),
        ("get", "/runs", json!({})),
        ("get", "/nodes", json!({})),
        ("get", "/tokens", json!({})),
        ("post", "/maintenance", json!({"all": true, "for": "1h"})),
        ("get", "/maintenance", json!({})),
        ("get", "/graph", json!({})),
        ("get", "/status", json!({})),
        (
            "post",
            "/drafts",
            json!({"toml": "[jobs.b]\nschedule = '0 9 * * *'\nbogus = 1"}),
        ),
        (
            "post",
            "/jobs/{name}/backfill/preview",
            json!({"from": at("09:00"), "to": at("10:00")}),
        ),
        ("post", "/jobs/{name}/cancel-queued", json!({})),
        ("post", "/jobs/{name}/ack", json!({})),
        ("post", "/jobs/{name}/runs", json!({"payload": 1})),
        (
            "post",
            "/jobs/{name}/backfill",
            json!({"from": at("09:00"), "to": at("10:00")}),
        ),
        (
            "post",
            "/schedules/preview",
            json!({"schedule": "0 0 30 2 *"}),
        ),
        ("post", "/tokens", json!({"name": "b", "role": "admin"})),
        ("post", "/tokens", json!({"name": 1})),
    ] {
        let answer = server.send(method, &pattern.replace("{name}", "a"), body);
        let responses = &document["paths"][format!("/api/v1{pattern}")][method]["responses"];
        let response = responses
            .get(answer.status.to_string())
            .unwrap_or(&responses["default"]);
        let media_type = answer.headers["content-type"].to_str().unwrap();
        check_keys(
            &document,
            &response["content"][media_type]["schema"],
            &answer.body,
        );
    }
}

/// Generated clients name their types after these.
#[test]
fn the_openapi_document_keeps_its_names_and_defines_what_it_refers_to() {
    let document = Server::start().get("/openapi.json").is(200);
    let schemas = &document["components"]["schemas"];
    let names = "Job JobPage Forgotten JobPatch NewDraft Draft Run RunPage NewRun NewApproval \
        Outputs File FilePage FileRetry JobAck RunAck Acknowledged RunRetry Status Failing Late \
        Event Heartbeat Metrics Backfill Backfilled BackfillPlan CancelQueued Cancelled Item \
        ItemPage Log Why PreviewRequest Preview Node NodePage Alert AlertPage NewToken Token \
        TokenPage Health OpenApi Fault Problem";
    let text = document.to_string();
    let referred = text.split("#/components/schemas/").skip(1);
    let referred = referred.map(|rest| rest.split('"').next().unwrap());
    for name in names.split(' ').chain(referred) {
        assert!(schemas[name].is_object(), "{name} is not defined");
        assert!(!name.ends_with('2'), "two types share the name of {name}");
    }
    assert!(!text.contains("[`"), "a description has a Rust link");
    assert_eq!(
        schemas["Token"]["required"],
        json!(["name", "role", "created_at"])
    );
    assert_eq!(schemas["Job"]["properties"]["paused"]["readOnly"], true);
    let added = schemas["Job"]["properties"].as_object().unwrap().iter();
    let added = added.filter(|(_, schema)| schema["readOnly"] == true);
    assert_eq!(
        Vec::from_iter(added.map(|(key, _)| key)),
        tocsin_api::READ_ONLY
    );
}

#[test]
fn an_answer_is_read_whatever_keys_a_newer_server_adds() {
    let server = Server::start();
    server.add("a", json!({"command": "exit 3"}));
    server.post("/jobs/a/runs").is(201);
    server.await_state("a-1", "failed");
    let sent = server.get("/jobs/a").is(200);
    let mut newer = sent.clone();
    for part in ["/last_run", "/last_run/attempts/0", "/failing"] {
        newer.pointer_mut(part).unwrap()["novelty"] = json!([1]);
    }
    let read: tocsin_api::JobView = serde_json::from_value(newer).unwrap();
    assert_eq!(json!(read), sent);
}
