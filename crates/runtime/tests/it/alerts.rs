//! Which alerts are raised, how floods are held back, and how queues are claimed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tocsin_engine::{
    Alert, AlertKind, CatchUp, Channel, Command, Job, Notifier, OnFailure, OnLost, Overlap, Program,
};
use tocsin_store::{ALERTS_KEPT, DeliveryState, Parcel};

use crate::world::{World, at, job, short};

pub(crate) fn notifier() -> Notifier {
    Notifier {
        channel: Channel::Command(Command::new(Program::shell("sh", "true"))),
        env_file: Default::default(),
        timeout: Notifier::TIMEOUT,
    }
}

/// A server at 10:00 with one job, and the default notifier `ops`.
pub(crate) fn watched(job: Job) -> World {
    watch(World::empty("10:00"), job)
}

pub(crate) fn watch(mut world: World, job: Job) -> World {
    let (notifiers, defaults) = (
        BTreeMap::from([("ops".into(), notifier())]),
        BTreeSet::from(["ops".into()]),
    );
    let set = world
        .simulation
        .store()
        .write(|db| db.set_notifiers(&notifiers, &defaults, jiff::Timestamp::UNIX_EPOCH));
    set.expect("the store works");
    world.define("job", job);
    world
}

pub(crate) fn alerts(world: &World) -> Vec<Alert> {
    let all = world
        .simulation
        .store()
        .read(|db| db.deliveries(None, None, usize::MAX));
    all.expect("the store works")
        .into_iter()
        .rev()
        .map(|delivery| delivery.alert)
        .collect()
}

pub(crate) fn told(world: &World) -> Vec<String> {
    let words = |alert: &Alert| format!("{} {} x{}", short(alert.at), alert.kind, alert.count);
    alerts(world).iter().map(words).collect()
}

fn claim(world: &World, now: &str) -> Option<Parcel> {
    world
        .simulation
        .store()
        .write(|db| db.claim_alerts("ops", at(now)))
        .expect("the store works")
}

#[test]
fn a_job_that_keeps_failing_gives_spaced_reminders_and_then_its_recovery() {
    let mut world = watched(job("* * * * *", |_| {}));
    world
        .fails(true)
        .until("10:40")
        .down_until("10:40:30")
        .until("11:30");
    world.fails(false).until("18:00");
    assert_eq!(
        told(&world),
        [
            "10:01 failed x1",
            "10:15 failed x14",
            "11:15 failed x60",
            "11:31 recovered x15"
        ]
    );
    assert!(
        alerts(&world)[2]
            .summary
            .ends_with("(60 times since the last alert)")
    );

    world.fails(true).until("18:01");
    assert_eq!(told(&world)[4..], ["18:01 failed x1"]);
}

#[test]
fn a_flapping_job_does_not_flood_and_its_last_word_is_true() {
    for (minutes, last) in [(240, AlertKind::Recovered), (241, AlertKind::Failed)] {
        let mut world = watched(job("* * * * *", |job| {
            job.repeat = std::num::NonZeroU64::new(minutes)
        }));
        for minute in 1..=minutes {
            world
                .fails(minute % 2 == 1)
                .until(&format!("{}:{:02}", 10 + minute / 60, minute % 60));
        }
        let alerts = alerts(world.until("15:02"));
        assert!(alerts.len() <= 12, "{:?}", told(&world));
        assert_eq!(
            alerts.iter().map(|alert| alert.count).sum::<u64>(),
            minutes.div_ceil(2)
        );
        assert_eq!(alerts.last().map(|alert| alert.kind), Some(last));
    }
}

#[test]
fn a_hung_run_is_never_silent() {
    for (overlap, first) in [
        (Overlap::Skip, "12:00 overlap x1"),
        (Overlap::Queue, "13:00 overlap x1"),
    ] {
        let mut world = watched(job("0 * * * *", |job| job.overlap = overlap));
        assert_eq!(told(world.takes("9d").until("13:00"))[0], first);
        assert_eq!(alerts(&world)[0].run, "job-1".parse().ok());
    }
    let mut world = watched(job("0 * * * *", |job| job.catch_up = CatchUp::ALL));
    world.takes("9d").down_until("12:30").until("14:30");
    assert_eq!(told(&world), ["13:30 stuck x1", "14:00 overlap x1"]);
    assert_eq!(
        alerts(&world)[1].summary,
        "job has 3 occurrences waiting, because job-1 is still going"
    );
}

#[test]
fn a_backlog_that_moves_is_no_news() {
    let mut world = watched(job("0 * * * *", |job| job.catch_up = CatchUp::ALL));
    assert_eq!(
        told(world.takes("25m").down_until("14:30").until("20:00")),
        [""; 0]
    );
}

#[test]
fn lost_attempts_missed_occurrences_pauses_and_watch_faults_are_told() {
    let mut world = watched(job("0 * * * *", |job| {
        (job.on_lost, job.on_failure) = (OnLost::Rerun, OnFailure::Pause)
    }));
    world
        .takes("5m")
        .until("11:01")
        .down_until("11:02")
        .until("11:30");
    world.fails(true).down_until("13:30").until("14:30");
    world.ask(|job| job.set_watch_fault(Some("no folder".into())));
    world.ask(|job| job.set_watch_fault(None));
    let expected = [
        "11:02 lost x1",
        "13:30 missed x1",
        "13:35 failed x1",
        "13:35 paused x1",
        "14:30 watch_fault x1",
        "14:30 watch_restored x0",
    ];
    assert_eq!(told(&world), expected);
}

#[test]
fn an_empty_notify_silences_a_job() {
    let mut world = watched(job("0 * * * *", |job| job.notify = Some(Vec::new())));
    assert_eq!(told(world.fails(true).until("12:00")), [""; 0]);
}

#[test]
fn a_storm_goes_in_digests_which_one_server_holds_at_a_time() {
    let mut world = watched(job("", |_| {}));
    for number in 0..260 {
        world.define(&format!("j{number}"), job("0 11 * * *", |_| {}));
    }
    world.fails(true).until("11:00");
    let first = claim(&world, "11:00").unwrap();
    assert_eq!(first.alerts, alerts(&world)[..250]);
    assert!(claim(&world, "11:00:59").is_none());
    let again = claim(&world, "11:01").unwrap();
    assert_eq!((&again.alerts, again.tries), (&first.alerts, 2));

    let settle = |parcel| {
        let (state, pause) = (DeliveryState::Delivered, Duration::from_secs(1));
        world
            .simulation
            .store()
            .write(|db| db.settle_alerts(parcel, state, None, at("11:01"), pause))
            .unwrap();
    };
    settle(&first);
    assert!(
        claim(&world, "11:01:01").is_none(),
        "a lapsed claim frees nothing"
    );
    settle(&again);
    assert!(claim(&world, "11:01").is_none());
    assert_eq!(
        claim(&world, "11:01:01").unwrap().alerts,
        alerts(&world)[250..]
    );
}

#[test]
fn a_full_queue_drops_its_oldest() {
    let mut world = watched(job("", |_| {}));
    let fill = world
        .simulation
        .act(|pass| (0..ALERTS_KEPT + 3).try_for_each(|_| pass.test_notifier("ops")));
    fill.unwrap();
    let kept = alerts(&world);
    assert_eq!(kept.len(), ALERTS_KEPT);
    assert!(kept[0].id.ends_with("-4"));
}

/// Settles the head of the queue as `state`, and returns what that held.
fn settle(world: &World, state: DeliveryState) -> Option<Vec<Alert>> {
    let parcel = claim(world, "11:00")?;
    let store = world.simulation.store();
    let settled =
        store.write(|db| db.settle_alerts(&parcel, state, None, at("11:00"), Duration::ZERO));
    settled.expect("the store works");
    Some(parcel.alerts)
}

fn queue(world: &mut World, count: usize) {
    let fill = world
        .simulation
        .act(|pass| (0..count).try_for_each(|_| pass.test_notifier("ops")));
    fill.expect("the store works");
}

/// Delivers everything. Returns how many ordinary alerts that was, and what the reports of losses count.
fn deliver_all(world: &World) -> (usize, Vec<u64>) {
    let all = std::iter::from_fn(|| settle(world, DeliveryState::Delivered)).flatten();
    let (reports, rest): (Vec<_>, Vec<_>) = all.partition(|it| it.kind == AlertKind::Undelivered);
    (rest.len(), reports.iter().map(|it| it.count).collect())
}

#[test]
fn delivered_alerts_make_room_first_and_a_notifier_is_told_of_any_others() {
    let mut world = watched(job("", |_| {}));
    for (queued, reports) in [
        (10, vec![]),
        (ALERTS_KEPT, vec![]),
        (ALERTS_KEPT + 3, vec![3]),
    ] {
        queue(&mut world, queued);
        assert_eq!(deliver_all(&world), (queued.min(ALERTS_KEPT), reports));
    }
}

#[test]
fn a_notifier_that_works_again_is_told_once_how_many_alerts_were_given_up() {
    let mut world = watched(job("", |_| {}));
    queue(&mut world, 2);
    for _ in 0..2 {
        settle(&world, DeliveryState::Failed).unwrap();
    }
    assert_eq!(deliver_all(&world), (0, vec![2]));

    // A report that is refused is not sent round and round, and its count is kept.
    queue(&mut world, 7);
    for _ in 0..2 {
        settle(&world, DeliveryState::Failed).unwrap();
    }
    assert_eq!(deliver_all(&world), (0, vec![]));
    queue(&mut world, 1);
    assert_eq!(deliver_all(&world), (1, vec![7]));
}

#[test]
fn the_notifiers_are_read_once_for_all_the_alerts_of_a_pass() {
    let rows_read = |unused: usize| {
        let mut world = World::empty("10:00");
        let names = (0..unused)
            .map(|n| format!("unused-{n}"))
            .chain(["ops".into()]);
        let notifiers = names.map(|name| (name, notifier())).collect();
        let defaults = BTreeSet::from(["ops".into()]);
        let store = world.simulation.store();
        let set =
            store.write(|db| db.set_notifiers(&notifiers, &defaults, jiff::Timestamp::UNIX_EPOCH));
        set.expect("the store works");
        for n in 0..40 {
            world.define(&format!("job-{n}"), job("5 10 * * *", |_| {}));
        }
        let (work, _) = world.fails(true).work_of(|world| {
            world.until("10:06");
        });
        assert_eq!(alerts(&world).len(), 40);
        work.rows_read
    };
    let (few, many) = (rows_read(0), rows_read(50));
    assert!(many - few <= 10 * 50, "{few} rows grew to {many}");
}
