//! Reading and following output.

use std::io::{Read, read_to_string};

use reqwest::blocking::Response;
use serde_json::json;

use crate::support::{HELD, Server};

/// Follows a held run, up to what it has printed so far.
fn follow(server: &Server, token: &str) -> Response {
    server.add("a", json!({"command": HELD}));
    server.post("/jobs/a/runs").is(201);
    let mut stream = server
        .bare("GET", "/api/v1/runs/a-1/log?follow=true")
        .bearer_auth(token)
        .send()
        .unwrap();
    let mut first = [0; 7];
    stream.read_exact(&mut first).unwrap();
    assert_eq!(&first, b"before\n");
    stream
}

fn assert_broken_off(stream: Response) {
    let error = format!("{:?}", read_to_string(stream).unwrap_err());
    assert!(!error.contains("TimedOut"), "{error}");
}

#[test]
fn a_log_is_followed_until_its_run_ends() {
    let server = Server::start();
    let stream = follow(&server, &server.token("viewer"));
    assert_eq!(stream.headers()["x-content-type-options"], "nosniff");
    assert_eq!(server.get("/runs/a-1/log").is(200), "before\n");
    server.release();
    assert_eq!(read_to_string(stream).unwrap(), "after\n");
}

#[test]
fn revoking_a_token_breaks_off_its_stream() {
    let server = Server::start();
    let stream = follow(&server, &server.token("viewer"));
    server.send("DELETE", "/tokens/viewer", json!({})).is(204);
    assert_broken_off(stream);
}

#[test]
fn a_stream_does_not_hold_up_shutdown() {
    let mut server = Server::start();
    let stream = follow(&server, &server.token("viewer"));
    server.shut_down();
    assert_broken_off(stream);
}

#[test]
fn attempts_come_in_order_or_alone() {
    let server = Server::start();
    let command = "echo try $TOCSIN_ATTEMPT; [ $TOCSIN_ATTEMPT = 2 ]";
    server.add(
        "a",
        json!({"command": command, "retry": {"attempts": 2, "backoff": "1m"}}),
    );
    server.post("/jobs/a/runs").is(201);
    assert_eq!(
        server.get("/runs/a-1/log?follow=true&attempt=1").is(200),
        "try 1\n"
    );
    let all = server
        .request("GET", "/runs/a-1/log?follow=true")
        .send()
        .unwrap();
    server.set_clock("08:40");
    assert_eq!(all.text().unwrap(), "try 1\ntry 2\n");
    assert_eq!(server.get("/runs/a-1/log?attempt=2").is(200), "try 2\n");
    server
        .get("/runs/a-1/log?attempt=3")
        .refuses(404, "2 attempts");
    server.get("/runs/a-1/log?attempt=0").refuses(400, "from 1");
}

#[test]
fn the_part_left_out_is_marked() {
    let server = Server::start();
    server.add(
        "a",
        json!({"command": "printf %05000d 0", "keep": {"log_bytes": 2000}}),
    );
    server.post("/jobs/a/runs").is(201);
    server.await_state("a-1", "succeeded");
    let half = "0".repeat(1000);
    assert_eq!(
        server.get("/runs/a-1/log").is(200),
        format!("{half}\n[3000 bytes left out]\n{half}")
    );
}
