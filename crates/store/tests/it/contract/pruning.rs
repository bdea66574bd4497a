//! Pruning the jobs that take no steps.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{Outcome, later};
use tocsin_store::{RunFilter, Store};

use crate::support::*;

on_both!(
    only_jobs_with_something_to_prune_are_visited,
    a_job_is_visited_when_its_bounds_are_lowered_or_a_failure_is_closed,
);

fn day(number: u64) -> Timestamp {
    later(at("09:00"), Duration::from_hours(24 * number))
}

fn add_with_history(store: &Store, called: &str) {
    add(store, called, &manual());
    step(store, called, day(0), |job| {
        (0..25).for_each(|_| drop(run_once(job, Outcome::Succeeded)));
    });
}

fn kept_on(store: &Store, number: u64) -> usize {
    store.prune_all(day(number)).unwrap();
    read(store, |db| db.runs(&RunFilter::default(), usize::MAX)).len()
}

fn only_jobs_with_something_to_prune_are_visited(store: &Store) {
    let second_look = |number| {
        store.prune_all(day(number)).unwrap();
        let before = store.work();
        store.prune_all(day(number + 1)).unwrap();
        let work = store.work() - before;
        (work.transactions, work.rows_read, work.steps < 100)
    };
    (0..3).for_each(|n| add_with_history(store, &format!("job-{n}")));
    assert_eq!(second_look(1), (1, 0, true));
    (3..30).for_each(|n| add_with_history(store, &format!("job-{n}")));
    assert_eq!(second_look(3), (1, 0, true));
    assert_eq!(kept_on(store, 30), 30 * 25);
    assert_eq!(kept_on(store, 31), 30 * 20);
    assert_eq!(second_look(32), (1, 0, true));
}

fn a_job_is_visited_when_its_bounds_are_lowered_or_a_failure_is_closed(store: &Store) {
    add(store, "job", &manual());
    let failed = step(store, "job", day(0), |job| {
        let id = job.trigger(None, Some(1.into()));
        let attempt = job.start_next("here").unwrap().id;
        job.attempt_ended(&attempt, &tocsin_engine::Ending::new(Outcome::Failed));
        id
    });
    step(store, "job", day(0), |job| {
        (0..25).for_each(|_| drop(run_once(job, Outcome::Succeeded)));
    });
    assert_eq!(kept_on(store, 1), 26);
    let fewer = definition("", |job| job.keep.runs = 22);
    write(store, |db| db.define(&name("job"), &fewer));
    assert_eq!(kept_on(store, 2), 23);
    assert_eq!(kept_on(store, 31), 21);
    write(store, |db| db.close_failure(&failed));
    assert_eq!(kept_on(store, 32), 20);
}
