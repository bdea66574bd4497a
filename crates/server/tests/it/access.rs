//! Tokens and roles, on every route.

use serde_json::{Value, json};

use crate::support::{Answer, Server, column};

const ROLES: [&str; 6] = [
    "viewer",
    "operator",
    "admin",
    "events",
    "heartbeat",
    "worker",
];

/// The roles that may use a route, as the manual promises them, the least first.
fn allowed_roles(method: &str, path: &str) -> &'static [&'static str] {
    let defines = matches!(path, "/api/v1/jobs" | "/api/v1/jobs/{name}") && method != "get";
    if path.starts_with("/api/v1/workers/") {
        &["worker"]
    } else if defines || path.contains("/tokens") || path == "/api/v1/drafts" {
        &["admin"]
    } else if path == "/api/v1/events" {
        &["events", "operator", "admin"]
    } else if path.ends_with("/heartbeat") {
        &["heartbeat", "operator", "admin"]
    } else if method != "get" && !path.ends_with("/preview") {
        &["operator", "admin"]
    } else {
        &["viewer", "operator", "admin"]
    }
}

#[test]
fn every_route_needs_a_token_and_its_role() {
    let server = Server::start();
    let tokens = ROLES.map(|role| server.token(role));
    let document = server.get("/openapi.json").is(200);
    let mut tried = 0;
    for (pattern, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            assert_ne!(operation["summary"], "");
            // A bad query and a bad body: the token is looked at before either.
            let path = pattern.replace("{name}", "x").replace("{id}", "x-1") + "?bogus=1";
            let request = || server.bare(method, &path).body("{");
            if pattern == "/healthz" {
                assert_eq!(operation["security"], json!([]));
                continue;
            }
            let allowed = allowed_roles(method, pattern);
            assert_eq!(
                operation["security"],
                json!([{"token": [allowed[0]]}]),
                "{method} {pattern}"
            );
            for stranger in [
                request(),
                request().bearer_auth("wrong"),
                request().basic_auth(&tokens[2], Some("")),
            ] {
                let answer = Answer::to(stranger);
                assert_eq!(
                    answer.headers["www-authenticate"],
                    "Bearer realm=\"tocsin\""
                );
                answer.refuses(401, "");
            }
            for (role, token) in ROLES.iter().zip(&tokens) {
                let (status, words) = if allowed.contains(role) {
                    (400, "`bogus`")
                } else {
                    (403, allowed[0])
                };
                Answer::to(request().bearer_auth(token)).refuses(status, words);
            }
            tried += 1;
        }
    }
    assert!(tried >= 24, "{tried}");
}

#[test]
fn a_stranger_does_not_learn_which_routes_exist() {
    let server = Server::start();
    Answer::to(server.bare("GET", "/api/v1/nothing")).refuses(401, "Bearer");
    Answer::to(server.bare("DELETE", "/api/v1/runs")).refuses(401, "Bearer");
}

#[test]
fn a_token_is_shown_once_stored_hashed_and_revoked_at_once() {
    let server = Server::start();
    let token = server.token("viewer");
    let list_jobs = || Answer::to(server.bare("GET", "/api/v1/jobs").bearer_auth(&token));
    list_jobs().is(200);

    let listed = server.get("/tokens").is(200);
    assert_eq!(column(&listed, "name"), json!(["viewer"]));
    assert_eq!(column(&listed, "token"), json!([null]));
    assert_eq!(
        server.handle.store().read(|db| db.token(&token)).unwrap(),
        None
    );
    let again = json!({"name": "viewer", "role": "admin"});
    server
        .send("POST", "/tokens", again)
        .refuses(409, "already");

    server.send("DELETE", "/tokens/viewer", json!({})).is(204);
    list_jobs().refuses(401, "revoked");
    server
        .send("DELETE", "/tokens/viewer", json!({}))
        .refuses(404, "no token");
}

#[test]
fn a_token_needs_a_plain_name_and_a_known_role() {
    let server = Server::start();
    let make = |name: &str, role: &str| {
        server.send("POST", "/tokens", json!({"name": name, "role": role}))
    };
    make("a/b", "admin").refuses(422, "letters");
    assert_eq!(
        make("a", "root").refuses(422, "`operator`")["errors"][0]["pointer"],
        "/role"
    );
    assert_eq!(
        server.get("/tokens").is(200)["items"],
        Value::Array(Vec::new())
    );
}

#[test]
fn a_worker_token_says_what_it_may_take() {
    let server = Server::start();
    let request = json!({
        "name": "w", "role": "worker", "labels": ["gpu", "db", "db"], "default": true, "handlers": ["bill-*"]
    });
    server.send("POST", "/tokens", request).is(201);
    server.token("viewer");
    let listed = server.get("/tokens").is(200);
    assert_eq!(column(&listed, "labels"), json!([null, ["db", "gpu"]]));
    assert_eq!(column(&listed, "default"), json!([null, true]));
    assert_eq!(column(&listed, "handlers"), json!([null, ["bill-*"]]));
}

#[test]
fn a_token_that_could_take_nothing_or_too_much_is_refused() {
    let server = Server::start();
    #[rustfmt::skip]
    let cases = [
        (json!({"role": "worker"}), "/role", "could take no job"),
        (json!({"role": "admin", "labels": ["db"]}), "/labels", "the role worker"),
        (json!({"role": "viewer", "default": true}), "/default", "the role worker"),
        (json!({"role": "operator", "handlers": ["*"]}), "/handlers", "the role worker"),
        (json!({"role": "worker", "default": true, "job": "a"}), "/job", "the role heartbeat"),
        (json!({"role": "worker", "labels": ["db", "handler:pay"]}), "/labels/1", "reserved"),
        (json!({"role": "worker", "labels": ["program:shop"]}), "/labels/0", "reserved"),
        (json!({"role": "worker", "labels": ["a b"]}), "/labels/0", "a label of"),
        (json!({"role": "worker", "labels": vec!["a"; 65]}), "/labels", "at most 64"),
        (json!({"role": "worker", "handlers": ["{a,b}"]}), "/handlers/0", "`*` for any text"),
        (json!({"role": "worker", "handlers": [""]}), "/handlers/0", "name of 1 to"),
    ];
    for (mut request, pointer, words) in cases {
        request["name"] = "w".into();
        let problem = server.send("POST", "/tokens", request).refuses(422, words);
        assert_eq!(problem["errors"][0]["pointer"], pointer);
    }
    assert_eq!(server.get("/tokens").is(200)["items"], json!([]));
}

#[test]
fn a_worker_token_opens_no_page_and_is_told_of_a_route_that_is_missing() {
    let server = Server::start();
    let token = server.token("worker");
    let form = (server.bare("POST", "/sign-in"))
        .header("content-type", "application/x-www-form-urlencoded")
        .header("sec-fetch-site", "same-origin");
    let answer = form.body(format!("token={token}")).send().unwrap();
    assert_eq!(answer.status(), 403);
    assert!(!answer.headers().contains_key("set-cookie"));
    assert!(answer.text().unwrap().contains("cannot sign in"));

    let page = server.bare("GET", "/servers").bearer_auth(&token);
    let page = page.send().unwrap();
    let location = page.headers().get("location");
    let shown = location.map_or(page.url().path(), |it| it.to_str().unwrap());
    assert!(shown.starts_with("/sign-in"), "{shown}");

    let later = server.bare("POST", "/api/v1/workers/x/later");
    Answer::to(later.bearer_auth(&token)).refuses(404, "no route");
}
