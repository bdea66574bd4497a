//! Events from other systems: whom they reach, and that nothing drops one.

use tocsin_engine::{Event, Machine, OnFailure, OnLost, Overlap, RunState};
use tocsin_schedule::EventKind::{self, FileArrives, SessionEnds};
use tocsin_schedule::EventOutcome::{self, Failure, Success};

use crate::world::{World, attempts, definition, job, name};

const ARRIVALS: &str = "on new file arrives";
const POLICIES: [Overlap; 4] = [
    Overlap::Skip,
    Overlap::Queue,
    Overlap::Allow,
    Overlap::Replace,
];

pub(crate) fn event(kind: EventKind, outcome: EventOutcome, source: Option<&str>) -> Event {
    Event {
        kind,
        outcome,
        source: source.map(Into::into),
        file: None,
        user: None,
    }
}

/// The jobs that `event` reaches.
fn announce(world: &mut World, event: &Event) -> Vec<String> {
    let runs = world.simulation.act(|pass| pass.announce(event));
    runs.expect("the store works")
        .iter()
        .map(|run| run.job.to_string())
        .collect()
}

/// Announces the files `0`, `1` and so on: more than the store loads of a queue at once.
fn send_files(world: &mut World) -> Vec<String> {
    let files: Vec<String> = (0..40).map(|number| number.to_string()).collect();
    for file in &files {
        let event = Event {
            file: Some(file.into()),
            ..event(FileArrives, Success, None)
        };
        assert_eq!(announce(world, &event), ["job"]);
    }
    files
}

/// The files whose runs have succeeded, oldest first.
fn handled(world: &World) -> Vec<String> {
    let runs = world.runs().into_iter();
    runs.filter(|run| run.state() == RunState::Succeeded)
        .filter_map(|run| Some(run.file?.to_string()))
        .collect()
}

#[test]
fn an_event_reaches_the_jobs_whose_type_outcome_and_source_match() {
    let mut world = World::empty("00:00");
    let jobs = [
        ("any", job(ARRIVALS, |_| {})),
        (
            "either",
            job("on user session ends failure,on new file arrives", |_| {}),
        ),
        ("good", job("on new file arrives success", |_| {})),
        ("hourly", job("0 * * * *", |_| {})),
        (
            "null",
            job(ARRIVALS, |job| job.source = Some("null".into())),
        ),
        (
            "ours",
            job(ARRIVALS, |job| job.source = Some("sftp1".into())),
        ),
    ];
    for (name, job) in &jobs {
        world.define(name, job.clone());
    }
    for (event, expected) in [
        (
            event(FileArrives, Success, None),
            &["any", "either", "good"][..],
        ),
        (
            event(FileArrives, Failure, Some("sftp1")),
            &["any", "either", "ours"],
        ),
        (
            event(FileArrives, Failure, Some("SFTP1")),
            &["any", "either"],
        ),
        (
            event(FileArrives, Failure, Some("null")),
            &["any", "either", "null"],
        ),
        (event(SessionEnds, Failure, Some("sftp1")), &["either"]),
        (event(SessionEnds, Success, None), &[]),
    ] {
        assert_eq!(announce(&mut world, &event), expected, "{event:?}");
    }
}

#[test]
fn events_follow_edits_and_removals_even_within_one_pass() {
    let arrival = event(FileArrives, Success, None);
    let mut world = World::with("00:00", job(ARRIVALS, |_| {}));
    world.define("job", job("on new file arrives failure", |_| {}));
    assert!(announce(&mut world, &arrival).is_empty());

    world.define("job", job(ARRIVALS, |_| {}));
    let after_removal = world.simulation.act(|pass| {
        pass.job(&name("job"))?.remove();
        pass.announce(&arrival)
    });
    assert_eq!(after_removal.expect("the store works"), []);
    let indexed = world
        .simulation
        .store()
        .read(|db| db.jobs_awaiting(&arrival));
    assert_eq!(indexed.expect("the store works"), []);

    let after_return = world.simulation.act(|pass| {
        pass.define(&name("job"), &definition(job(ARRIVALS, |_| {})))?;
        pass.announce(&arrival)
    });
    assert_eq!(after_return.expect("the store works").len(), 1);
}

#[test]
fn no_overlap_policy_drops_an_event_nor_does_a_manual_run() {
    for overlap in POLICIES {
        let mut world = World::with("00:00", job(ARRIVALS, |job| job.overlap = overlap));
        let files = send_files(world.takes("10m"));
        world.until("00:05").ask(|job| job.trigger(None, None));
        assert_eq!(handled(world.until("12:00")), files, "{overlap:?}");

        let assignments = world.assignments.borrow();
        let started = assignments
            .iter()
            .filter_map(|(_, assignment)| assignment.file.as_ref());
        assert_eq!(started.map(ToString::to_string).collect::<Vec<_>>(), files);
        let second = if overlap == Overlap::Allow {
            "00:00"
        } else {
            "00:10"
        };
        assert_eq!(world.starts()[1], second, "{overlap:?}");
    }
}

#[test]
fn events_wait_through_a_pause_and_a_restart() {
    for overlap in POLICIES {
        let mut world = World::with("00:00", job(ARRIVALS, |job| job.overlap = overlap));
        world.takes("1m").ask(Machine::pause);
        let files = send_files(&mut world);
        assert!(
            world
                .down_until("Tue 00:00")
                .until("Wed 00:00")
                .starts()
                .is_empty()
        );
        world.ask(Machine::resume);
        assert_eq!(handled(world.until("Wed 01:00")), files, "{overlap:?}");
    }
}

#[test]
fn events_wait_while_a_job_is_disabled() {
    let mut world = World::with("00:00", job(ARRIVALS, |job| job.enabled = false));
    let files = send_files(&mut world);
    assert!(world.until("01:00").starts().is_empty());
    world.define("job", job(ARRIVALS, |_| {}));
    assert_eq!(handled(world.until("02:00")), files);
}

#[test]
fn a_crash_amid_a_queue_loses_no_event() {
    for overlap in POLICIES {
        let rerun = job(ARRIVALS, |job| {
            (job.overlap, job.on_lost) = (overlap, OnLost::Rerun)
        });
        let mut world = World::with("00:00", rerun);
        let files = send_files(world.takes("10m"));
        world
            .until("00:05")
            .down_until("01:00")
            .until("01:25")
            .down_until("02:00");
        assert_eq!(handled(world.until("12:00")), files, "{overlap:?}");
    }
}

#[test]
fn a_failure_that_pauses_the_job_keeps_the_events_behind_it() {
    let careful = job(ARRIVALS, |job| {
        (job.retry, job.on_failure) = (attempts(2, "5m"), OnFailure::Pause);
    });
    let mut world = World::with("00:00", careful);
    let files = send_files(world.fails(true));
    assert_eq!(world.until("01:00").starts(), ["00:00", "00:05"]);
    world.fails(false).ask(Machine::resume);
    assert_eq!(handled(world.until("02:00")), files[1..]);
}
