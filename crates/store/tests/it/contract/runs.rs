//! Runs: listing them, their outputs, and pruning them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tocsin_engine::{
    Action, Ending, Input, Outcome, Run, RunState, StepName, Trigger, Work, Workflow, WorkflowStep,
    later,
};
use tocsin_store::{LogChunk, RunFilter, Store};

use crate::support::*;

on_both!(
    runs_are_filtered_and_paged,
    unfinished_runs_are_counted_and_listed,
    history_is_pruned_with_its_logs,
    a_steps_output_is_kept,
    a_run_that_waits_for_approval_is_found,
    the_newest_run_of_a_trigger_is_found_behind_payloads_that_resemble_it,
);

fn ids(runs: &[Run]) -> Vec<String> {
    texts(runs.iter().map(|run| &run.id))
}

fn runs_are_filtered_and_paged(store: &Store) {
    add(
        store,
        "a-z",
        &definition("", |job| job.tags = texts(["tag"])),
    );
    add(store, "ab", &manual());
    for (time, outcome) in [("09:00", Outcome::Succeeded), ("10:00", Outcome::Failed)] {
        for job in ["a-z", "ab"] {
            step(store, job, at(time), |machine| run_once(machine, outcome));
        }
    }
    let list = |adjust: &dyn Fn(&mut RunFilter), limit| {
        let mut filter = RunFilter::default();
        adjust(&mut filter);
        read(store, |db| db.runs(&filter, limit))
    };
    let first = list(&|_| {}, 1);
    assert_eq!(ids(&first), ["ab-2"]);
    assert_eq!(
        read(store, |db| db.run(&first[0].id)).as_ref(),
        first.first()
    );
    let found = |adjust: &dyn Fn(&mut RunFilter)| ids(&list(adjust, usize::MAX));
    assert_eq!(
        found(&|it| it.after = Some((&first[0]).into())),
        ["a-z-2", "ab-1", "a-z-1"]
    );
    assert_eq!(found(&|it| it.job = Some(name("ab"))), ["ab-2", "ab-1"]);
    assert_eq!(found(&|it| it.tag = Some("tag".into())), ["a-z-2", "a-z-1"]);
    assert_eq!(
        found(&|it| it.state = Some(RunState::Failed)),
        ["ab-2", "a-z-2"]
    );
    assert_eq!(
        found(&|it| it.state = Some(RunState::Succeeded)),
        ["ab-1", "a-z-1"]
    );
    assert_eq!(found(&|it| it.from = Some(at("10:00"))), ["ab-2", "a-z-2"]);
    assert_eq!(found(&|it| it.to = Some(at("09:00"))), ["ab-1", "a-z-1"]);

    let marks = read(store, |db| {
        db.run_marks(&name("ab"), Timestamp::MIN, at("10:00"), 9)
    });
    let marks: Vec<_> = marks
        .iter()
        .map(|it| (it.number, it.scheduled_at, it.state))
        .collect();
    assert_eq!(marks, [(1, at("09:00"), RunState::Succeeded)]);
}

fn unfinished_runs_are_counted_and_listed(store: &Store) {
    add(store, "job", &manual());
    let payload = json!({ "text": "\0\u{1}" });
    for time in ["09:00", "09:01", "09:02"] {
        step(store, "job", at(time), |job| {
            job.trigger(None, Some(payload.clone()))
        });
    }
    let launch = step(store, "job", at("09:03"), |job| job.start_next("here")).unwrap();
    assert_eq!(launch.payload.as_deref(), Some(&payload));
    let mut counts = read(store, |db| db.unfinished_by_state());
    counts.retain(|&(_, count)| count > 0);
    assert_eq!(counts, [(RunState::Queued, 2), (RunState::Running, 1)]);
    let oldest = read(store, |db| db.oldest_runs(RunState::Queued, 1));
    assert_eq!(ids(&oldest), ["job-2"]);
    let queued = read(store, |db| db.queued_runs(at("09:02"), Timestamp::MAX, 9));
    assert_eq!(ids(&queued), ["job-3"]);
}

fn history_is_pruned_with_its_logs(store: &Store) {
    add(store, "job", &definition("", |job| job.keep.runs = 25));
    let succeed = || {
        step(store, "job", at("09:00"), |job| {
            run_once(job, Outcome::Succeeded)
        })
    };
    let first = succeed();
    let chunk = LogChunk {
        offset: 0,
        bytes: b"said".into(),
    };
    write(store, |db| db.put_log(&first, &chunk));
    for _ in 1..30 {
        succeed();
    }
    let kept = || {
        let runs = read(store, |db| db.runs(&RunFilter::default(), usize::MAX));
        runs.iter()
            .rev()
            .map(|run| run.id.number)
            .collect::<Vec<_>>()
    };
    assert_eq!(kept(), Vec::from_iter(6..=30));
    assert!(read(store, |db| db.log(&first, 0)).is_empty());
    let stored = read(store, |db| db.job(&name("job"))).unwrap();
    assert_eq!(stored.pruned_until, Some(at("09:00")));

    let much_later = later(at("09:00"), Duration::from_hours(31 * 24));
    store.prune_all(much_later).unwrap();
    assert_eq!(kept(), Vec::from_iter(11..=30));
}

fn a_steps_output_is_kept(store: &Store) {
    let only: StepName = "only".parse().unwrap();
    let steps = vec![WorkflowStep::new(only.clone(), Work::Action(Action::Noop))];
    let action = Action::Workflow(Workflow::new(steps).unwrap());
    add(store, "job", &definition("", |job| job.action = action));
    let output = json!(["\0", 1]);
    let id = step(store, "job", at("09:00"), |machine| {
        let id = machine.trigger(None, None);
        let launch = machine.start_next("here").unwrap();
        let mut ending = Ending::new(Outcome::Succeeded);
        ending.output = Some(Box::new(output.clone()));
        machine.attempt_ended(&launch.id, &ending);
        id
    });
    let run = read(store, |db| db.run(&id)).unwrap();
    assert_eq!(
        read(store, |db| db.input(&id, &Input::of(0, &run.steps[0]))),
        output
    );
    assert_eq!(
        read(store, |db| db.output(&run, &only)).as_ref(),
        Some(&output)
    );
    assert_eq!(read(store, |db| db.outputs(&run)), [(only, output)].into());
}

fn a_run_that_waits_for_approval_is_found(store: &Store) {
    let steps = vec![WorkflowStep::new("ask".parse().unwrap(), Work::Approval)];
    let action = Action::Workflow(Workflow::new(steps).unwrap());
    add(store, "asks", &definition("", |job| job.action = action));
    add(store, "plain", &manual());
    // Older runs whose payloads read like a step that waits must not fill the list.
    add(store, "mimic", &manual());
    let payload = json!({"approval": {}, "state": "waiting", "needs": []});
    step(store, "mimic", at("08:45"), |machine| {
        machine.trigger(None, Some(payload));
        machine.start_next("here").unwrap()
    });
    for job in ["asks", "plain"] {
        step(store, job, at("09:00"), |machine| {
            machine.trigger(None, None);
            machine.tick();
            machine.start_next("here")
        });
    }
    for limit in [1, 9] {
        assert_eq!(
            ids(&read(store, |db| db.runs_awaiting_approval(limit))),
            ["asks-1"]
        );
    }
}

fn the_newest_run_of_a_trigger_is_found_behind_payloads_that_resemble_it(store: &Store) {
    add(store, "job", &definition("0 9 * * *", |_| {}));
    step(store, "job", at("09:00"), |machine| machine.tick());
    step(store, "job", at("09:30"), |machine| {
        for _ in 0..10 {
            machine.trigger(None, Some(json!({"trigger": "schedule"})));
            machine.trigger(None, Some(json!({"trigger": "backfill"})));
        }
    });
    let newest = |trigger| {
        let found = read(store, |db| db.newest_run(&RunFilter::default(), trigger));
        found.map(|run| run.id.number)
    };
    assert_eq!(newest(Trigger::Schedule), Some(1));
    assert_eq!(newest(Trigger::Manual), Some(21));
    assert_eq!(newest(Trigger::Backfill), None);
}
