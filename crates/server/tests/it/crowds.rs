//! Requests that are too much for one pass.

use std::sync::mpsc;

use futures_util::FutureExt;
use serde_json::json;
use tocsin_engine::{FileRecord, FileState, JobName};
use tocsin_runtime::service::Caller;
use tocsin_runtime::service::change::RetryFiles;
use tocsin_store::StoredFile;

use crate::support::{Server, eventually};

fn most_rows_in_a_pass(server: &Server) -> u64 {
    server.handle.store().take_largest_write().rows_written
}

fn job() -> JobName {
    "job".parse().unwrap()
}

#[test]
fn heavy_requests_that_come_together_are_spread_over_passes() {
    let server = Server::start();
    server.add("job", json!({}));
    let (open, gate) = mpsc::channel::<()>();
    let mut requests = tokio::task::JoinSet::new();
    let inside = server.tokio.enter();
    // The one thread runs these in order, so all are sent while the first holds the scheduler.
    let handle = server.handle.clone();
    let sent = server.tokio.spawn(async move {
        let first = handle.clone();
        requests.spawn(async move { first.act(move |_| Ok(_ = gate.recv())).await });
        tokio::task::yield_now().await;
        for _ in 0..12 {
            let handle = handle.clone();
            requests.spawn(async move {
                let heavy = handle.act(|pass| {
                    let at = pass.now() + jiff::SignedDuration::from_hours(1);
                    let machine = pass.job(&job())?;
                    (0..500).for_each(|_| drop(machine.trigger(Some(at), None)));
                    Ok(())
                });
                heavy.await
            });
        }
        tokio::task::yield_now().await;
        drop(open);
        requests.join_all().await
    });
    drop(inside);
    let answers = server.tokio.block_on(sent).unwrap();
    assert!(answers.iter().all(Result::is_ok));
    assert!(most_rows_in_a_pass(&server) < 1500);
    let queued = server.act(|pass| Ok(pass.job(&job())?.state().unfinished()));
    assert_eq!(queued, 6000);
}

fn add_failed_files(server: &Server) {
    server.add("job", json!({"schedule": "on new file arrives"}));
    server.act(|pass| {
        let failed = (0..2000).map(|number| {
            let path = || format!("/in/{number}").into();
            let mut record = FileRecord::new(path(), path(), pass.now());
            record.state = FileState::Failed;
            StoredFile::new(job(), record)
        });
        let failed: Vec<_> = failed.collect();
        Ok(pass.db().put_files(&failed)?)
    });
}

#[test]
fn slices_go_on_when_the_caller_has_left() {
    let server = Server::start();
    add_failed_files(&server);
    let (caller, which) = (Caller::program(), serde_json::from_str("{}").unwrap());
    let retry = server.service.apply(&caller, RetryFiles(job(), which));
    server.tokio.block_on(async { drop(retry.now_or_never()) });
    eventually(|| server.get("/files?state=failed").is(200)["items"] == json!([]));
}

#[test]
fn many_failed_files_are_retried_or_acknowledged_in_slices() {
    for (path, is_retry) in [("/jobs/job/files/retry", true), ("/jobs/job/ack", false)] {
        let server = Server::start();
        add_failed_files(&server);
        most_rows_in_a_pass(&server);
        let answer = server.post(path).is(200);
        let done = match is_retry {
            true => json!(answer["items"].as_array().unwrap().len()),
            false => answer["closed"].clone(),
        };
        assert_eq!(done, 2000);
        assert!(most_rows_in_a_pass(&server) < 2000);
    }
}

#[test]
fn a_resume_waits_until_a_long_pause_has_been_counted_in_slices() {
    let server = Server::start();
    let schedule = ["every 2s", "every 3s"];
    server.add("job", json!({"schedule": schedule, "enabled": false}));
    server.set_clock("23:30");
    let before = server.handle.store().work().rows_written;
    server.post("/jobs/job/resume").is(200);
    let passes = (server.handle.store().work().rows_written - before) / 2;
    assert!(passes > 2, "{passes}");
    let runs = server.get("/runs?job=job").is(200);
    assert_eq!(runs["items"].as_array().unwrap().len(), 1, "{runs}");
    assert!(runs.to_string().contains("36000"), "{runs}");
}
