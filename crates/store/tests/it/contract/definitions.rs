//! The earlier definitions that unfinished runs follow.

use tocsin_engine::{AttemptId, Ending, Outcome, Overlap};
use tocsin_store::{Definition, Store};
use tocsin_testing::Database;

use crate::support::*;

on_both!(a_run_follows_the_definition_that_it_started_with_through_a_rename);

fn version(priority: i32) -> Definition {
    definition("", |job| {
        (job.priority, job.overlap) = (priority, Overlap::Allow)
    })
}

fn start(store: &Store) -> AttemptId {
    step(store, "job", at("09:00"), |job| {
        job.trigger(None, None);
        job.start_next("here").unwrap().id
    })
}

fn edit(store: &Store, priority: i32) {
    let new = version(priority);
    write(store, |db| {
        let ((), step) = prepare(db, "job", at("09:00"), |job| job.redefine(new.job.clone()))?;
        db.define(&name("job"), &new)?;
        db.save(&[step])
    });
}

fn a_run_follows_the_definition_that_it_started_with_through_a_rename(store: &Store) {
    add(store, "job", &version(1));
    for priority in 2..4 {
        start(store);
        edit(store, priority);
    }
    start(store);
    write(store, |db| {
        db.rename_all(&[(&name("job"), &name("new"))])?;
        db.define(&name("new"), &version(3))
    });
    let priority = |run: &tocsin_engine::Run| run.notes.definition.as_ref().map(|it| it.priority);
    for (number, expected) in [(1, Some(1)), (2, Some(2)), (3, None)] {
        let id = format!("new-{number}").parse().unwrap();
        assert_eq!(priority(&read(store, |db| db.run(&id)).unwrap()), expected);
        let claimed = step(store, "new", at("09:01"), |job| {
            job.run(number).map(priority)
        });
        assert_eq!(claimed, Some(expected));
    }
}

#[test]
fn a_revision_is_stored_once_and_goes_with_its_last_run() {
    let database = Database::fresh();
    let store = &open(&database);
    add(store, "job", &version(1));
    let (first, second) = (start(store), start(store));
    edit(store, 2);
    edit(store, 3);
    let third = start(store);
    edit(store, 4);
    let kept = || {
        database
            .sql("SELECT revision FROM definitions ORDER BY 1")
            .concat()
    };
    assert_eq!(kept(), ["1", "3"]);
    assert!(
        database
            .sql("SELECT 1 FROM runs WHERE plan LIKE '%definition%'")
            .is_empty()
    );
    for (id, left) in [(first, &["1", "3"][..]), (second, &["3"]), (third, &[])] {
        step(store, "job", at("09:01"), |job| {
            job.attempt_ended(&id, &Ending::new(Outcome::Succeeded))
        });
        assert_eq!(kept(), left);
    }
}
