//! A stored row that cannot be read is its own job's trouble.

use serde_json::{Value, json};
use tocsin_store::Store;
use tocsin_testing::Database;

use crate::nesting::{nested, request};
use crate::pages::Visitor;
use crate::support::{ADMIN, Answer, Server, column};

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
    let damage = stored_with_body(125);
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
fn a_definition_that_is_too_deep_to_list_is_listed_without_that_key() {
    on_both_after(&stored_with_body(123), |server| {
        assert_eq!(server.get("/jobs").is(200)["items"][0]["http"], Value::Null);
        assert!(warnings(server).contains("`http` is not shown"));
    });
}

#[test]
fn a_job_whose_state_is_damaged_can_be_deleted() {
    on_both_after(
        "UPDATE job_states SET state = '?' WHERE name = 'bad'",
        |server| {
            let replaced = server.send("PUT", "/jobs/bad", json!({"noop": true}));
            replaced.refuses(409, "delete it, and add it again");
            is_deleted_and_added_again(server);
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
