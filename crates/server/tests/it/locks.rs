//! What a change keeps other servers from, on PostgreSQL.

use std::thread;

use serde_json::json;
use tocsin_engine::JobName;
use tocsin_store::{Error, Store};
use tocsin_testing::Database;

use crate::support::{Answer, Server, column, eventually};

fn store(database: &Database) -> Store {
    Store::postgres(database.url().parse().unwrap()).unwrap()
}

#[test]
fn a_change_to_one_job_goes_through_while_another_job_is_held() {
    let database = Database::fresh();
    let (server, other) = (Server::on(store(&database), None, None), store(&database));
    server.add("held", json!({}));
    server.add("free", json!({}));
    let changes = || {
        let keyed = (server.request("POST", "/jobs/free/runs")).header("Idempotency-Key", "key");
        Answer::to(keyed.json(&json!({"delay": "1h"}))).is(201);
        for path in [
            "/jobs/free/pause",
            "/jobs/free/resume",
            "/jobs/free/reset",
            "/runs/free-1/cancel",
            "/runs/free-1/retry",
            "/jobs/free/cancel-queued",
            "/jobs/free/ack",
        ] {
            server.post(path).is(200);
        }
    };
    let held: JobName = "held".parse().unwrap();
    thread::scope(|scope| {
        let hold = other.write_shared(|db| {
            let mut claim = || assert_eq!(db.claim(&[&held].into()).unwrap().len(), 1);
            claim();
            let changes = scope.spawn(changes);
            // The database would end a transaction that stayed idle.
            eventually(|| {
                claim();
                changes.is_finished()
            });
            Ok::<_, Error>(())
        });
        hold.unwrap();
    });
}

#[test]
fn two_servers_that_change_the_same_jobs_lose_and_repeat_nothing() {
    const ROUNDS: usize = 10;
    let database = Database::fresh();
    let servers = [(); 2].map(|()| Server::on(store(&database), None, None));
    let jobs = ["a", "b", "keyed"];
    for job in jobs {
        servers[0].add(job, json!({}));
    }
    for round in 0..ROUNDS {
        thread::scope(|scope| {
            for server in &servers {
                for job in jobs {
                    let mut request = server.request("POST", &format!("/jobs/{job}/runs"));
                    if job == "keyed" {
                        request = request.header("Idempotency-Key", round);
                    }
                    scope.spawn(|| Answer::to(request.json(&json!({"delay": "1h"}))).is(201));
                }
            }
        });
    }
    for (job, made) in jobs.into_iter().zip([2 * ROUNDS, 2 * ROUNDS, ROUNDS]) {
        let ids: Vec<_> = (1..=made)
            .rev()
            .map(|number| format!("{job}-{number}"))
            .collect();
        let runs = servers[1].get(&format!("/runs?job={job}")).is(200);
        assert_eq!(column(&runs, "id"), json!(ids));
    }
}
