//! The routes of workers: what only HTTP adds, and workers between two servers.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};
use tocsin_store::Store;
use tocsin_testing::Database;

use crate::support::{Answer, HELD, Server, eventually};

const WORKER: &str = "/api/v1/workers/0123456789abcdef";

/// Makes a job `a` with a handler, and registers a worker for it. Returns the worker's token.
fn prepare(server: &Server) -> String {
    let job = json!({"name": "a", "handler": "work", "overlap": "allow", "lost_after": "10m"});
    server.send("POST", "/jobs", job).is(201);
    let request = json!({"name": "w", "role": "worker", "handlers": ["work"]});
    let token = server.send("POST", "/tokens", request).is(201)["token"].clone();
    let token = token.as_str().unwrap().to_owned();
    let registration =
        json!({"name": "there", "max_running": 1, "handlers": ["work"], "novelty": 1});
    let terms = Answer::to(
        server
            .bare("PUT", WORKER)
            .bearer_auth(&token)
            .json(&registration),
    )
    .is(200);
    assert_eq!(terms["limits"]["report"], 8 << 20);
    token
}

fn post(server: &Server, token: &str, route: &str, body: impl ToString) -> Answer {
    let request = server.bare("POST", &format!("{WORKER}/{route}"));
    Answer::to(request.bearer_auth(token).body(body.to_string()))
}

fn poll(server: &Server, token: &str, received: u64) -> Value {
    post(
        server,
        token,
        "poll",
        json!({"received": received, "wait": 30}),
    )
    .is(200)
}

fn success(number: u64) -> Value {
    json!({"attempts": [{"number": number, "result": {"outcome": "succeeded"}}]})
}

/// Lets a second pass, does `send`, and waits until the poll that this makes has been recorded.
fn with_poll<T>(server: &Server, time: &str, send: impl FnOnce() -> T) -> T {
    let contact = || server.handle.store().read(|db| db.workers()).unwrap()[0].contact_at;
    let before = contact();
    server.set_clock(time);
    let sent = send();
    eventually(|| contact() > before);
    sent
}

#[test]
fn an_item_that_cannot_be_read_is_refused_by_itself() {
    let server = Server::start();
    let token = prepare(&server);
    server.post("/jobs/a/runs").is(201);
    poll(&server, &token, 0);
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let outputs = [
        &*deep,
        "1e999",
        "\"\\ud800\"",
        "123456789012345678901234567890",
    ];
    let items = outputs.map(|it| {
        format!(r#"{{"number": 1, "result": {{"outcome": "succeeded", "output": {it}}}}}"#)
    });
    let good = json!({"number": 1, "log": [{"offset": 0, "text": "so far\n"}], "novelty": 1});
    let odd = json!({"number": 1, "result": {"outcome": "failed", "retry_after": -1}});
    let body = format!(r#"{{"attempts": [{}, {odd}, {good}]}}"#, items.join(","));
    let refused = post(&server, &token, "report", body).is(200)["refused"].clone();
    let codes: Vec<_> = refused
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["code"])
        .collect();
    assert_eq!(codes, ["invalid"; 5], "{refused}");
    assert_eq!(server.get("/runs/a-1").is(200)["state"], "running");
    assert_eq!(server.get("/runs/a-1/log").is(200), "so far\n");
}

#[test]
fn a_request_past_a_limit_or_of_a_stranger_is_refused_whole() {
    let server = Server::start();
    let token = prepare(&server);
    let many = json!({"attempts": vec![json!({"number": 1}); 1001]});
    post(&server, &token, "report", many).refuses(413, "1000 items");
    post(&server, &token, "report", " ".repeat((8 << 20) + 1)).refuses(413, "8 MiB");
    post(&server, &token, "report", "{").refuses(400, "not a report");
    post(&server, &token, "report", json!({"attempts": [{}]})).refuses(422, "attempts/0/number");
    post(&server, &token, "poll", json!({"wait": -1})).refuses(422, "wait");
    Answer::to(
        server
            .bare("DELETE", "/api/v1/workers/short")
            .bearer_auth(&token),
    )
    .refuses(400, "16 to 64");

    Answer::to(
        server
            .bare("DELETE", &format!("{WORKER}?received=0"))
            .bearer_auth(&token),
    )
    .is(204);
    let problem = post(&server, &token, "poll", json!({})).refuses(404, "new id");
    assert_eq!(problem["code"], "unknown_worker");
}

#[test]
fn a_poll_ends_with_its_connection() {
    let server = Server::start();
    let token = prepare(&server);
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    with_poll(&server, "08:31", || {
        let head =
            format!("POST {WORKER}/poll HTTP/1.1\r\nhost: here\r\nauthorization: Bearer {token}");
        write!(
            stream,
            "{head}\r\ncontent-length: 11\r\n\r\n{{\"wait\":30}}"
        )
        .unwrap();
    });
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    // The server closes its end once it has dropped the request.
    assert_eq!(std::io::read_to_string(&stream).unwrap_or_default(), "");
    assert_eq!(server.post("/jobs/a/runs").is(201)["attempts"], json!([]));
    assert_eq!(server.get("/runs/a-1").is(200)["state"], "queued");
}

#[test]
fn a_shutdown_answers_the_polls_that_wait() {
    let mut server = Server::start();
    let token = prepare(&server);
    let request = server
        .bare("POST", &format!("{WORKER}/poll"))
        .bearer_auth(&token);
    let request = request.json(&json!({"wait": 30}));
    let waiting = with_poll(&server, "08:31", || {
        std::thread::spawn(|| Answer::to(request))
    });
    server.shut_down();
    waiting.join().unwrap().refuses(503, "shutting down");
}

#[test]
fn a_server_that_drains_still_serves_workers() {
    let server = Server::start();
    let token = prepare(&server);
    server.add("own", json!({"command": HELD}));
    for job in ["own", "a"] {
        server.post(&format!("/jobs/{job}/runs")).is(201);
    }
    server.handle.drain();
    assert_eq!(poll(&server, &token, 0)["start"][0]["run"]["id"], "a-1");
    post(&server, &token, "report", success(1)).is(200);
    assert_eq!(server.get("/runs/a-1").is(200)["state"], "succeeded");
}

#[test]
fn a_jump_of_the_clock_loses_no_attempt() {
    let server = Server::start();
    let token = prepare(&server);
    server.set_clock("08:31");
    server.post("/jobs/a/runs").is(201);
    poll(&server, &token, 0);
    server.set_clock("12:00");
    assert_eq!(server.get("/runs/a-1").is(200)["state"], "running");
}

#[test]
fn a_poll_at_one_server_hears_of_what_happens_at_another() {
    let database = Database::fresh();
    let open = || {
        Server::on(
            Store::postgres(database.url().parse().unwrap()).unwrap(),
            None,
            None,
        )
    };
    let (one, other) = (open(), open());
    let token = prepare(&other);
    // Each answer is checked for what it has, which a poll that ran out of time would lack.
    let during_poll = |time, received, act: &dyn Fn()| {
        std::thread::scope(|scope| {
            let waiting = with_poll(&one, time, || scope.spawn(|| poll(&one, &token, received)));
            act();
            waiting.join().unwrap()
        })
    };
    let trigger = || drop(other.post("/jobs/a/runs").is(201));
    assert_eq!(
        during_poll("08:31", 0, &trigger)["start"][0]["run"]["id"],
        "a-1"
    );
    trigger();
    let report = || drop(post(&other, &token, "report", success(1)).is(200));
    assert_eq!(
        during_poll("08:32", 1, &report)["start"][0]["run"]["id"],
        "a-2"
    );
    assert_eq!(poll(&other, &token, 1)["start"][0]["run"]["id"], "a-2");
    let cancel = || drop(other.post("/runs/a-2/cancel").is(200));
    assert_eq!(during_poll("08:33", 2, &cancel)["stop"][0]["number"], 2);
}
