//! A stored row that cannot be read is its own job's trouble.

use serde_json::{Value, json};
use tocsin_store::Store;
use tocsin_testing::Database;

use crate::nesting::{nested, request};
use crate::pages::Visitor;
use crate::support::{ADMIN, Answer, HELD, Server, column, eventually};

/// Serves the jobs `bad` and `good`, each with a run that has succeeded and one that is queued, after `damage`.
fn on_both_after(damage: &str, check: impl Fn(&Server)) {
    let folder = tempfile::tempdir().unwrap();
    let (path, database) = (folder.path().join("db"), Database::fresh());
    let stores = [
        Store::sqlite(&path, "a test").unwrap(),
        Store::postgres(database.url().parse().unwrap()).unwrap(),
    ];
    for store in stores {
        let server = Server::on(store.clone(), None, None);
        for name in ["bad", "good"] {
            server
                .send("PUT", &format!("/jobs/{name}"), json!({"noop": true}))
                .is(201);
            let runs = format!("/jobs/{name}/runs");
            server.post(&runs).is(201);
            server.await_state(&format!("{name}-1"), "succeeded");
            server.send("POST", &runs, json!({"delay": "1h"})).is(201);
        }
        // No server has the new revision in its cache.
        let damage = format!("{damage}; UPDATE job_states SET revision = 9 WHERE name = 'bad'");
        if store.is_shared() {
            damage.split("; ").for_each(|sql| drop(database.sql(sql)));
        } else {
            rusqlite::Connection::open(&path)
                .unwrap()
                .execute_batch(&damage)
                .unwrap();
        }

        assert_eq!(
            column(&server.get("/jobs").is(200), "name"),
            json!(["bad", "good"])
        );
        assert_eq!(
            column(&server.get("/runs").is(200), "id")
                .as_array()
                .unwrap()
                .len(),
            4
        );
        server.get("/status").is(200);
        let metrics = Answer::to(server.bare("GET", "/metrics").bearer_auth(ADMIN)).is(200);
        assert!(metrics.as_str().unwrap().contains("tocsin_database_up 1"));
        let admin = Visitor::with(&server, ADMIN);
        for path in ["/", "/timeline", "/jobs/bad", "/jobs/bad/edit"] {
            admin.sees(path, &["bad"], &[]);
        }
        check(&server);
    }
}

/// As 0.1.0 stored a job with a body of this depth.
fn stored_with_body(depth: usize) -> String {
    let server = Server::start();
    let mut job = request(0);
    job["http"]["body"] = "here".into();
    server.send("PUT", "/jobs/bad", job).is(201);
    let stored = server
        .handle
        .store()
        .read(|db| db.job(&"bad".parse().unwrap()));
    let definition = serde_json::to_string(&stored.unwrap().unwrap().definition.job).unwrap();
    let definition = definition.replace("\"here\"", &nested(depth).to_string());
    let spec = request(depth);
    format!("UPDATE jobs SET spec = '{spec}', definition = '{definition}' WHERE name = 'bad'")
}

fn warnings(server: &Server) -> String {
    server.get("/jobs/bad").is(200)["warnings"].to_string()
}

fn is_deleted_and_added_again(server: &Server) {
    server.send("DELETE", "/jobs/bad", json!({})).is(204);
    assert_eq!(
        column(&server.get("/jobs").is(200), "name"),
        json!(["good"])
    );
    server.add("bad", json!({}));
    assert_eq!(server.post("/jobs/bad/runs").is(201)["id"], "bad-3");
}

#[test]
fn a_definition_that_is_too_deep_to_read_can_be_replaced_or_deleted() {
    let damage = stored_with_body(300);
    on_both_after(&damage, |server| {
        assert!(warnings(server).contains("cannot be read"));
        let why = server.get("/jobs/bad/why").is(200);
        assert!(why["sentence"].as_str().unwrap().contains("cannot be read"));
        // A refusal, where a failure would undo the pass that other jobs share.
        server
            .post("/jobs/bad/runs")
            .refuses(409, "replace or delete it");
        server
            .send("PUT", "/jobs/bad", json!({"noop": true}))
            .is(200);
        server.pass_to("09:30");
        server.await_state("bad-2", "succeeded");
    });
    on_both_after(&damage, is_deleted_and_added_again);
}

#[test]
fn the_deepest_body_that_the_first_release_took_opens_runs_and_is_listed() {
    on_both_after(&stored_with_body(125), |server| {
        let job = server.get("/jobs/bad").is(200);
        assert_eq!(job["http"]["body"], nested(125));
        assert_eq!(job["warnings"], json!([]));
        // Any client can still read the list.
        let list = server.get("/jobs").is(200).to_string();
        let list: Value = serde_json::from_str(&list).unwrap();
        let warnings = list["items"][0]["warnings"].to_string();
        assert!(warnings.contains("`http` is not shown in lists"));
        server.post("/jobs/bad/runs").is(201);
    });
}

#[test]
fn stored_json_has_a_bound_that_brackets_in_strings_do_not_count_toward() {
    let read = |value: &Value| tocsin_engine::read_json::<Value>(&value.to_string());
    let quoted = json!(["\\", format!("\"{}", "[".repeat(300)), nested(255)]);
    assert_eq!(read(&quoted).unwrap(), quoted);
    assert!(read(&json!([quoted])).is_err());
}

#[test]
fn keys_that_cannot_be_read_are_warned_of_and_not_patched() {
    on_both_after("UPDATE jobs SET spec = '?' WHERE name = 'bad'", |server| {
        assert!(warnings(server).contains("its keys are not shown"));
        let send = |method| server.send(method, "/jobs/bad", json!({"noop": true}));
        send("PATCH").refuses(409, "replace it with PUT");
        assert_eq!(send("PUT").is(200)["warnings"], json!([]));
    });
}

#[test]
fn a_damaged_job_is_not_deleted_while_it_runs_and_keeps_what_can_be_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    let server = Server::on(Store::sqlite(&path, "a test").unwrap(), None, None);
    server.add("bad", json!({"command": HELD}));
    server.post("/jobs/bad/runs").is(201);
    server.await_state("bad-1", "running");
    for _ in 0..2 {
        let later = json!({"delay": "1h"});
        server.send("POST", "/jobs/bad/runs", later).is(201);
    }
    let database = rusqlite::Connection::open(&path).unwrap();
    let damage = "UPDATE runs SET record = '?' WHERE number = 2";
    database.execute_batch(damage).unwrap();

    let delete = || server.send("DELETE", "/jobs/bad", json!({}));
    delete().refuses(409, "still running");
    server.release();
    eventually(|| delete().status == 204);
    let runs = server.get("/runs?job=bad").is(200);
    assert_eq!(column(&runs, "id"), json!(["bad-3"]));
    server.add("bad", json!({}));
    assert_eq!(server.post("/jobs/bad/runs").is(201)["id"], "bad-4");
    server.await_state("bad-4", "succeeded");
}

#[test]
fn a_job_whose_state_is_damaged_can_be_deleted() {
    on_both_after(
        "UPDATE job_states SET state = '?' WHERE name = 'bad'",
        |server| {
            let replaced = server.send("PUT", "/jobs/bad", json!({"noop": true}));
            replaced.refuses(409, "delete it, and add it again");
            is_deleted_and_added_again(server);
            assert_eq!(server.get("/runs/bad-2").is(200)["state"], "cancelled");
        },
    );
}

#[test]
fn a_damaged_run_is_listed_as_unreadable() {
    on_both_after("UPDATE runs SET record = '?' WHERE job = 'bad'", |server| {
        let runs = server.get("/runs?job=bad").is(200);
        assert_eq!(column(&runs, "unreadable"), json!([true, true]));
        assert_eq!(column(&runs, "state"), json!(["queued", "succeeded"]));
        Visitor::with(server, ADMIN).sees("/jobs/bad", &["its record cannot be read"], &[]);
        is_deleted_and_added_again(server);
    });
}
