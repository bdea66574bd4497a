//! A job runs only in a process that has its handler.

use tocsin_engine::{Action, RunState, Runners};
use tocsin_runtime::{Settings, what_is_missing};
use tocsin_store::{Lack, Needs};

use crate::world::{World, job};

#[test]
fn only_a_process_with_the_handler_starts_the_job() {
    for (label, state) in [
        ("handler:report", RunState::Succeeded),
        ("handler:other", RunState::Queued),
    ] {
        let mut settings = Settings::new("here", 7);
        settings.labels = [label.to_owned()].into();
        let mut world = World::with_settings("09:00", settings);
        let action = Action::Handler("report".into());
        world.define("job", job("0 10 * * *", |job| job.action = action));
        assert_eq!(world.until("11:00").runs_in(state).len(), 1, "{label}");
    }
}

#[test]
fn a_missing_handler_is_named_as_one() {
    let labels = ["gpu", "handler:report", "nas"].map(String::from).into();
    assert_eq!(
        what_is_missing(&Lack::Needs(Needs {
            labels,
            runners: Runners::NONE
        })),
        "no active server or worker has the handler `report` and all the labels `gpu`, `nas`"
    );
}

#[test]
fn a_job_whose_runner_is_missing_is_late_and_says_which() {
    let mut settings = Settings::new("here", 7);
    settings.lacks = Runners::HTTP;
    let mut world = World::with_settings("09:00", settings);
    let action = Action::Http(tocsin_engine::Http::new("http://localhost/"));
    world.define("job", job("0 10 * * *", |job| job.action = action));
    let (store, now) = (world.simulation.store(), world.simulation.now());
    let verdict =
        store.read(|db| tocsin_runtime::read_verdict(db, &tocsin_runtime::Health::Working, now, 9));
    let late = verdict.expect("a verdict").late;
    let late = Vec::from_iter(late.iter().map(|it| (&*it.cause, &*it.summary)));
    assert_eq!(
        late,
        [(
            "stranded",
            "no active server or worker has the runner `http`"
        )]
    );
}
