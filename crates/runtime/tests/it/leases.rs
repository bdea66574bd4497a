//! Schedulers that share a PostgreSQL database. Their passes are on a virtual clock, their leases are not.

use std::time::{Duration, Instant};

use tocsin_engine::{Action, AttemptId, Ending, Heartbeat, Job, Outcome, Run, RunState};
use tocsin_runtime::{Error, Report, Scheduler, Settings};
use tocsin_store::{LeaseConnection, RunFilter, Signal, Store};
use tocsin_testing::Database;

use crate::world::{definition, job, name, span};

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn join(database: &Database, node: &str) -> Scheduler {
    let store = Store::postgres(database.url().parse().expect("an address")).expect("a store");
    let mut settings = Settings::new(node, 7);
    settings.lease = span("10m");
    Scheduler::join(store, &settings, jiff::Timestamp::UNIX_EPOCH).expect("it joins")
}

pub(crate) fn tick(scheduler: &mut Scheduler) -> Result<Report, tocsin_store::Error> {
    scheduler.tick(scheduler.clock().now())
}

fn trigger(scheduler: &mut Scheduler, job: Job) -> Report {
    let passed = scheduler.pass(scheduler.clock().now(), |pass| {
        pass.define(&name("job"), &definition(job))?;
        Ok::<_, Error>(pass.job(&name("job"))?.trigger(None, None))
    });
    passed.expect("it is triggered").1
}

fn start(scheduler: &mut Scheduler) -> AttemptId {
    trigger(scheduler, job("", |_| {})).assignments[0]
        .id
        .clone()
}

/// Ticks until `wanted` is true of a report.
#[track_caller]
fn tick_until(scheduler: &mut Scheduler, wanted: impl Fn(&Report) -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !wanted(&tick(scheduler).expect("a pass")) {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn runs(scheduler: &Scheduler) -> Vec<Run> {
    let all = RunFilter::default();
    (scheduler.store().read(|db| db.runs(&all, 100))).expect("the runs")
}

fn outcomes(scheduler: &Scheduler) -> Vec<Option<Outcome>> {
    let attempts = runs(scheduler).into_iter().flat_map(|run| run.attempts);
    attempts.map(|attempt| attempt.outcome).collect()
}

#[test]
fn a_server_whose_lease_has_run_out_renews_it_and_stores_its_result() {
    let database = Database::fresh();
    let (mut a, mut b) = (join(&database, "a"), join(&database, "b"));
    let id = start(&mut a);
    // As after a step of the database's clock. The other server has only just joined.
    database.sql("UPDATE nodes SET lease_until = 1 WHERE name = 'a'");
    tick(&mut b).unwrap();
    assert_eq!(outcomes(&b), [None]);

    a.attempt_ended(id, Ending::new(Outcome::Succeeded));
    let deadline = Instant::now() + PATIENCE;
    while let Err(refused) = tick(&mut a) {
        assert_eq!(refused.to_string(), "this server's lease has ended");
        assert!(Instant::now() < deadline, "it was never renewed");
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(outcomes(&b), [Some(Outcome::Succeeded)]);
    let nodes = database.sql("SELECT id, name FROM nodes ORDER BY id");
    assert_eq!(nodes, [["1", "a"], ["2", "b"]]);
}

#[test]
fn a_server_shows_that_it_drains_and_gives_up_its_lease_when_it_stops() {
    let database = Database::fresh();
    let mut a = join(&database, "a");
    a.drain();
    tick(&mut a).unwrap();
    assert!(a.store().read(|db| db.nodes()).unwrap()[0].draining);
    drop(a);
    assert_eq!(database.sql("SELECT count(*) FROM nodes"), [["0"]]);
}

#[test]
fn a_cancel_reaches_the_server_that_runs_the_attempt() {
    let database = Database::fresh();
    let (mut a, mut b) = (join(&database, "a"), join(&database, "b"));
    let id = start(&mut a);
    b.pass(b.clock().now(), |pass| pass.cancel(&id.run))
        .unwrap();
    assert_eq!(database.sql("SELECT stop_asked FROM places"), [["1"]]);
    tick_until(&mut a, |report| report.stops == [id.clone()]);
}

#[test]
fn an_outdated_server_stores_its_endings_and_nothing_else() {
    let database = Database::fresh();
    let mut a = join(&database, "a");
    let id = start(&mut a);
    database.sql("INSERT INTO tocsin_format VALUES (99)");
    let request = a.pass(a.clock().now(), |pass| pass.cancel(&id.run));
    assert!(request.unwrap_err().to_string().contains("format 99"));
    assert!(a.is_draining());
    a.attempt_ended(id, Ending::new(Outcome::Succeeded));
    tick(&mut a).unwrap();
    assert_eq!(outcomes(&a), [Some(Outcome::Succeeded)]);
}

/// What is heard up to and including `last`, but for pings.
fn heard_until(listener: &mut LeaseConnection, last: Signal) -> Vec<Signal> {
    let (mut heard, deadline) = (Vec::new(), Instant::now() + PATIENCE);
    while !heard.contains(&last) {
        assert!(Instant::now() < deadline, "only {heard:?} came");
        let signals = listener.receive(PATIENCE).expect("it listens").into_iter();
        heard.extend(signals.map(|it| it.1).filter(|&it| it != Signal::Ping));
    }
    heard
}

#[test]
fn work_that_is_left_waiting_is_announced_once() {
    let database = Database::fresh();
    let (mut a, mut b) = (join(&database, "a"), join(&database, "b"));
    let mut listener = a.store().lease_connection(PATIENCE).unwrap();
    listener.listen().unwrap();
    let for_neither = job("", |job| job.nodes = ["gpu".to_owned()].into());
    assert!(trigger(&mut a, for_neither).left_waiting);
    assert_eq!(heard_until(&mut listener, Signal::Work), [Signal::Work]);
    for _ in 0..20 {
        tick(&mut a).unwrap();
        tick(&mut b).unwrap();
    }
    drop(b);
    assert_eq!(heard_until(&mut listener, Signal::Slots), [Signal::Slots]);
}

/// What a new server makes of a report that never came, though it was awaited before that server's start.
fn verdict_on_silence(first_stays: bool) -> RunState {
    let database = Database::fresh();
    let mut first = join(&database, "first");
    let now = first.clock().now();
    let silent = job("", |job| {
        job.action = Action::Heartbeat(Heartbeat::new(span("10m")));
    });
    trigger(&mut first, silent);
    let _first = first_stays.then_some(first);
    let mut second = join(&database, "second");
    // A busy machine may make the ping's answer late.
    let inherited = "SELECT count(DISTINCT listening_since) FROM nodes";
    tick_until(&mut second, |_| database.sql(inherited) == [["1"]]);
    second.tick(now + span("10m 30s")).expect("a pass");
    runs(&second)[0].state()
}

#[test]
fn a_new_server_blames_silence_only_if_another_was_there_to_hear() {
    assert_eq!(verdict_on_silence(true), RunState::Failed);
    assert_eq!(verdict_on_silence(false), RunState::Skipped);
}
