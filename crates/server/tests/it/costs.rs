//! A page costs what it shows. Each test counts the store's work at two sizes of something else.

use std::ops::Range;
use std::sync::Arc;

use serde_json::json;
use tocsin_engine::{Job, JobName};
use tocsin_store::{Definition, Origin, Store};
use tocsin_testing::Database;

use crate::pages::Visitor;
use crate::support::{ADMIN, Answer, Server};

fn on_both(test: impl Fn(&Server)) {
    let database = Database::fresh();
    let shared = Store::postgres(database.url().parse().unwrap()).unwrap();
    test(&Server::on(Store::in_memory().unwrap(), None, None));
    test(&Server::on(shared, Some(database), None));
}

/// Checks that `ask` costs no more, but for a tenth, once `grow` has been done.
#[track_caller]
fn costs_the_same(server: &Server, ask: impl Fn(), grow: impl FnOnce()) {
    let store = server.handle.store();
    // The least of several, since the scheduler may make a pass of its own meanwhile.
    let cost = || {
        let costs = (0..3).map(|_| {
            let before = store.work();
            ask();
            let work = store.work() - before;
            [work.steps, work.rows_read, work.bytes_read]
        });
        costs.min().unwrap()
    };
    let small = cost();
    grow();
    let large = cost();
    let is_flat = (small.iter().zip(large)).all(|(small, large)| large <= small + small / 10);
    assert!(
        is_flat,
        "steps, rows and bytes grew from {small:?} to {large:?}"
    );
}

fn name(number: usize) -> JobName {
    format!("job-{number:05}").parse().unwrap()
}

fn add_jobs(server: &Server, numbers: Range<usize>) {
    let mut job = Job::default();
    job.tags = vec!["all".into()];
    let definition = Definition {
        origin: Origin::Api,
        spec: "{}".into(),
        inherited: String::new(),
        job: Arc::new(job),
    };
    for numbers in Vec::from_iter(numbers).chunks(200) {
        let (numbers, definition) = (numbers.to_vec(), definition.clone());
        server.act(move |pass| {
            (numbers.into_iter())
                .try_for_each(|number| pass.define(&name(number), &definition).map(drop))
        });
    }
}

fn scrape(server: &Server, line: &str) {
    let text = Answer::to(server.bare("GET", "/metrics").bearer_auth(ADMIN)).is(200);
    assert!(text.as_str().unwrap().contains(line), "{text}");
}

#[test]
fn the_overview_does_not_visit_the_jobs_that_it_only_counts() {
    on_both(|server| {
        add_jobs(server, 0..60);
        let admin = Visitor::with(server, ADMIN);
        costs_the_same(
            server,
            || drop(admin.gets("/", 200)),
            || add_jobs(server, 60..600),
        );
        admin.sees("/", &["600"], &[]);
    });
}

#[test]
fn the_timeline_visits_only_its_rows_and_its_sample() {
    let server = &Server::start();
    add_jobs(server, 0..2000);
    let admin = Visitor::with(server, ADMIN);
    let ask = || drop(admin.gets("/timeline", 200));
    costs_the_same(server, ask, || add_jobs(server, 2000..6000));
    let shown = [
        "Jobs 61–90 of 6000",
        "after=job-00029",
        "after=job-00089",
        "sample of 2000",
    ];
    admin.sees("/timeline?after=job-00059", &shown, &[]);
}

#[test]
fn metrics_do_not_visit_removed_jobs() {
    on_both(|server| {
        add_jobs(server, 0..5);
        costs_the_same(
            server,
            || scrape(server, "tocsin_jobs 5"),
            || {
                add_jobs(server, 5..200);
                server.act(|pass| {
                    (5..200).try_for_each(|n| pass.job(&name(n)).map(|job| job.remove()))
                });
            },
        );
    });
}

#[test]
fn metrics_do_not_read_the_runs_that_have_failed() {
    on_both(|server| {
        server.add("a", json!({"command": "false"}));
        let fail = |id, size| {
            server
                .send("POST", "/jobs/a/runs", json!({"payload": "x".repeat(size)}))
                .is(201);
            server.await_state(id, "failed");
        };
        fail("a-1", 1);
        costs_the_same(
            server,
            || scrape(server, "tocsin_failing_jobs 1"),
            || fail("a-2", 50_000),
        );
        scrape(server, "tocsin_job_open_failures{job_name=\"a\"} 2");
    });
}

#[test]
fn why_does_not_walk_through_runs_that_were_triggered() {
    let ended = json!({"schedule": "45 8 * * *", "repeat": 1});
    for job in [json!({}), json!({"schedule": "45 8 * * *"}), ended] {
        let server = &Server::start();
        let is_scheduled = job.get("schedule").is_some();
        server.add(name(0).as_str(), job);
        server.pass_to("08:45");
        server.pass_to("09:00");
        let trigger = |count| {
            server.act(move |pass| {
                let job = pass.job(&name(0))?;
                (0..count).for_each(|_| {
                    let id = job.trigger(None, None);
                    job.cancel(&id).unwrap();
                });
                Ok(())
            });
        };
        trigger(101);
        let ask = || {
            let why = server.get("/jobs/job-00000/why").is(200);
            assert_eq!(why["run"]["trigger"] == "schedule", is_scheduled, "{why}");
            server
                .get("/jobs/job-00000/why?at=2026-03-02T09:10:00Z")
                .is(200);
        };
        costs_the_same(server, ask, || trigger(800));
    }
}

#[test]
fn why_finds_the_last_occurrence_of_a_schedule_that_was_taken_away() {
    on_both(|server| {
        server.add(name(0).as_str(), json!({"schedule": "45 8 * * *"}));
        server.pass_to("08:45");
        server.pass_to("09:00");
        server
            .send("PATCH", "/jobs/job-00000", json!({"schedule": null}))
            .is(200);
        server.pass_to("09:10");
        server.act(|pass| {
            let job = pass.job(&name(0))?;
            (0..101).for_each(|_| {
                let id = job.trigger(None, None);
                job.cancel(&id).unwrap();
            });
            Ok(())
        });
        let why = server.get("/jobs/job-00000/why").is(200);
        assert_eq!(why["run"]["id"], "job-00000-1", "{why}");
    });
}
