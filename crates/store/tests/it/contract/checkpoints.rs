//! What handlers store: checkpoints, and the outputs of runs that are no workflows.

use serde_json::{Value, json};
use tocsin_engine::{
    Action, Assignment, AttemptId, Ending, Outcome, Task, Work, Workflow, WorkflowStep,
};
use tocsin_store::{Error, MAX_CHECKPOINT_BYTES, NewNode, Store};

use crate::support::*;

on_both!(
    only_the_holder_of_the_slot_saves_and_success_deletes,
    each_task_has_its_own_checkpoint,
    a_step_that_begins_afresh_has_no_checkpoint,
    a_checkpoint_is_bounded_and_follows_a_rename,
    a_checkpoint_and_an_output_are_pruned_with_their_run,
);

fn start(store: &Store) -> Assignment {
    let started = step(store, "job", at("09:00"), |job| job.start_next("here")).unwrap();
    write(store, |db| {
        let node = db.admit(&NewNode::new("here"), at("09:00"))?.id;
        db.take_slots(node, at("09:00"), [slot(&started.id, None)])
    });
    started
}

fn first_attempt(store: &Store, action: Action) -> Assignment {
    add(
        store,
        "job",
        &definition("", |job| (job.action, job.keep.runs) = (action, 1)),
    );
    step(store, "job", at("09:00"), |job| job.trigger(None, None));
    start(store)
}

fn end(store: &Store, id: &AttemptId, outcome: Outcome) {
    step(store, "job", at("09:00"), |job| {
        job.attempt_ended(id, &Ending::new(outcome))
    });
    write(store, |db| db.free_slots(std::slice::from_ref(id)));
}

fn save(store: &Store, id: &AttemptId, task: Option<&Task>, value: Value) -> bool {
    let saved = store.write_shared(|db| db.save_checkpoint(id, task, &value));
    saved.unwrap()
}

fn saved(store: &Store, id: &AttemptId, task: Option<&Task>) -> Option<Value> {
    read(store, |db| db.checkpoint(id, task))
}

fn only_the_holder_of_the_slot_saves_and_success_deletes(store: &Store) {
    let first = first_attempt(store, Action::Noop).id;
    assert_eq!(saved(store, &first, None), None);
    assert!(save(store, &first, None, json!(1)) && save(store, &first, None, json!(["\0", 2])));
    end(store, &first, Outcome::Failed);
    let failed = read(store, |db| db.run(&first.run)).unwrap();
    step(store, "job", at("09:00"), |job| {
        job.include(failed);
        job.retry(&first.run).unwrap();
    });
    let second = start(store).id;
    assert!(!save(store, &first, None, json!("late")));
    assert_eq!(saved(store, &second, None), Some(json!(["\0", 2])));
    end(store, &second, Outcome::Succeeded);
    assert_eq!(saved(store, &second, None), None);
}

fn each_task_has_its_own_checkpoint(store: &Store) {
    let steps =
        ["a", "b"].map(|it| WorkflowStep::new(it.parse().unwrap(), Work::Action(Action::Noop)));
    let a = first_attempt(
        store,
        Action::Workflow(Workflow::new(steps.into()).unwrap()),
    );
    let b = start(store);
    let tasks = [(&a.id, a.task.as_deref()), (&b.id, b.task.as_deref())];
    for (id, task) in tasks {
        assert!(save(store, id, task, json!(id.number)));
    }
    let both = || tasks.map(|(id, task)| saved(store, id, task));
    assert_eq!(both(), [Some(json!(1)), Some(json!(2))]);
    end(store, &a.id, Outcome::Succeeded);
    assert_eq!(both(), [None, Some(json!(2))]);
}

fn a_step_that_begins_afresh_has_no_checkpoint(store: &Store) {
    let noop = |name: &str| WorkflowStep::new(name.parse().unwrap(), Work::Action(Action::Noop));
    let workflow = |steps| Action::Workflow(Workflow::new(steps).unwrap());
    let retry = |failed: &Assignment| {
        end(store, &failed.id, Outcome::Failed);
        let run = read(store, |db| db.run(&failed.id.run)).unwrap();
        step(store, "job", at("09:00"), |job| {
            job.include(run);
            job.retry(&failed.id.run).unwrap();
        });
        start(store)
    };
    let checkpoint = |it: &Assignment| saved(store, &it.id, it.task.as_deref());
    let first = first_attempt(store, workflow(vec![noop("b")]));
    assert!(save(store, &first.id, first.task.as_deref(), json!(1)));
    let second = retry(&first);
    assert_eq!(checkpoint(&second), Some(json!(1)));

    let mut b = noop("b");
    b.needs = vec!["a".parse().unwrap()];
    let edited = definition("", |job| job.action = workflow(vec![noop("a"), b]));
    write(store, |db| {
        let ((), step) = prepare(db, "job", at("09:00"), |job| {
            job.redefine(edited.job.clone())
        })?;
        db.define(&name("job"), &edited)?;
        db.save(&[step])
    });
    end(store, &retry(&second).id, Outcome::Succeeded);
    let afresh = start(store);
    assert_eq!(afresh.task.as_ref().unwrap().step.as_str(), "b");
    assert_eq!(checkpoint(&afresh), None);
}

fn a_checkpoint_is_bounded_and_follows_a_rename(store: &Store) {
    let id = first_attempt(store, Action::Noop).id;
    let of_size = |bytes: usize| json!("x".repeat(bytes - 2));
    assert!(save(store, &id, None, of_size(MAX_CHECKPOINT_BYTES)));
    let refused =
        store.write(|db| db.save_checkpoint(&id, None, &of_size(MAX_CHECKPOINT_BYTES + 1)));
    assert!(matches!(refused, Err(Error::CheckpointTooLarge(65_537))));
    write(store, |db| db.rename_all(&[(&name("job"), &name("new"))]));
    assert_eq!(saved(store, &id, None), Some(of_size(MAX_CHECKPOINT_BYTES)));
    assert!(save(store, &id, None, json!(1)));
    let run = "new-1".parse().unwrap();
    assert_eq!(
        saved(store, &AttemptId { run, number: 2 }, None),
        Some(json!(1))
    );
}

fn a_checkpoint_and_an_output_are_pruned_with_their_run(store: &Store) {
    let id = first_attempt(store, Action::Noop).id;
    assert!(save(store, &id, None, json!(1)));
    write(store, |db| db.put_run_output(&id.run, &json!(2)));
    end(store, &id, Outcome::Cancelled);
    let stored = || {
        (
            saved(store, &id, None),
            read(store, |db| db.run_output(&id.run)),
        )
    };
    assert_eq!(stored(), (Some(json!(1)), Some(json!(2))));
    for _ in 0..21 {
        step(store, "job", at("09:00"), |job| {
            run_once(job, Outcome::Succeeded)
        });
    }
    assert_eq!(read(store, |db| db.run(&id.run)), None);
    assert_eq!(stored(), (None, None));
}
