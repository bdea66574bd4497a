//! Requests and attempts do not share threads, and slow requests take turns.

use std::sync::mpsc;

use futures_util::FutureExt;
use serde_json::json;
use tocsin_runtime::service::{Caller, ServiceError};

use crate::support::Server;

#[test]
fn requests_are_answered_on_other_threads_than_those_of_attempts() {
    let server = Server::start();
    server.get("/jobs").is(200);
    let ((taken, is_taken), (free, is_freed)) = (mpsc::channel(), mpsc::channel::<()>());
    // That runtime has only this thread.
    server.tokio.spawn(async move {
        taken.send(()).unwrap();
        is_freed.recv().unwrap_err();
    });
    is_taken.recv().unwrap();
    server.get("/jobs").is(200);
    drop(free);
}

#[test]
fn slow_requests_take_turns_even_if_their_callers_have_left_and_jobs_go_on() {
    let server = Server::start();
    server.add("a", json!({"command": "true"}));
    let view = server.service.view(&Caller::program()).unwrap();
    let (held, inside) = (
        std::sync::Arc::new(std::sync::RwLock::new(())),
        server.tokio.enter(),
    );
    let holding = held.write().unwrap();
    let (began, beginnings) = mpsc::channel();
    // More than the blocking pool has threads.
    for _ in 0..600 {
        let (held, began) = (held.clone(), began.clone());
        let slow = view.blocking(move |_| {
            began.send(()).unwrap();
            drop(held.read());
            Ok::<_, ServiceError>(())
        });
        assert!(slow.now_or_never().is_none());
    }
    drop((inside, began));
    server.post("/jobs/a/runs").is(201);
    server.await_state("a-1", "succeeded");
    drop(holding);
    let processors = std::thread::available_parallelism().unwrap().get();
    assert_eq!(beginnings.iter().count(), (processors / 2).max(2));
}
