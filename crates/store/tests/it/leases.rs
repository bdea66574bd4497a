//! Leases, fences and signals.

use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::{AttemptId, LostAfter};
use tocsin_store::{Error, LeaseConnection, NewNode, Node, Signal, Slot, Store};
use tocsin_testing::Database;

use crate::support::{leave, other_than_successor};

const LEASE: Duration = Duration::from_secs(600);
const PATIENCE: Duration = Duration::from_secs(60);

fn open() -> (Database, Store, LeaseConnection) {
    let database = Database::fresh();
    let store = Store::postgres(database.url().parse().unwrap()).unwrap();
    let connection = store.lease_connection(PATIENCE).unwrap();
    (database, store, connection)
}

fn join(store: &Store, name: &str) -> Node {
    let mut new_node = NewNode::new(name);
    new_node.lease = LEASE;
    new_node.labels.insert("gpu".into());
    let admitted = store.write(|db| db.admit(&new_node, Timestamp::UNIX_EPOCH));
    admitted.unwrap()
}

fn expire(database: &Database, name: &str) {
    database.sql(&format!(
        "UPDATE nodes SET lease_until = 1 WHERE name = '{name}'"
    ));
}

#[test]
fn a_lease_runs_on_the_databases_clock_and_nothing_is_written_without_one() {
    let (database, store, mut connection) = open();
    let (a, b) = (join(&store, "a"), join(&store, "b"));
    assert!(a.started_at > Timestamp::UNIX_EPOCH);
    assert_eq!(a.lease_until, Some(a.started_at + LEASE));
    assert!(a.labels.contains("gpu"));

    expire(&database, "a");

    let fenced = store.write_shared(|db| db.fence(a.id));
    assert!(matches!(fenced, Err(Error::LeaseEnded)), "{fenced:?}");

    let renewal = connection.renew(b.id, LEASE * 2, None).unwrap().unwrap();
    assert!(renewal.has_expired && !renewal.has_peers);
    let live = store.read(|db| db.nodes()).unwrap();
    let live: Vec<_> = live.iter().map(|it| (it.id, it.lease_until)).collect();
    assert_eq!(live, [(b.id, Some(renewal.at + LEASE * 2))]);
}

#[test]
fn a_fence_lets_the_lease_be_renewed_but_not_reaped() {
    let (database, store, mut connection) = open();
    let node = join(&store, "a");
    let pass = store.write(|db| {
        db.fence(node.id)?;
        assert!(connection.renew(node.id, LEASE, None)?.is_some());
        expire(&database, "a");
        connection.reap()
    });
    assert_eq!(pass.unwrap(), 0);
    assert_eq!(connection.reap().unwrap(), 1);
}

#[test]
fn a_reaped_servers_attempts_expire_each_in_its_time_unless_it_comes_back() {
    let (database, store, mut connection) = open();
    let node = join(&store, "a");
    let (contact, seconds) = (node.started_at - LEASE * 2, Duration::from_secs);
    let rules = [
        LostAfter::Fixed(seconds(1)),
        LostAfter::AsLongAsItRan,
        LostAfter::Fixed(Duration::MAX),
    ];
    for (number, expiry) in (1..).zip(rules) {
        let attempt = &AttemptId {
            run: "job-1".parse().unwrap(),
            number,
        };
        let slot = Slot {
            attempt,
            pool: None,
            expiry,
        };
        let started_at = contact - seconds(3000);
        store
            .write(|db| db.take_slots(node.id, started_at, [slot]))
            .unwrap();
    }
    let fall_silent = |connection: &mut LeaseConnection| {
        let (from, until) = (contact.as_millisecond(), (contact + LEASE).as_millisecond());
        database.sql(&format!(
            "UPDATE nodes SET renewed_at = {from}, lease_until = {until}"
        ));
        assert_eq!(connection.reap().unwrap(), 1);
    };
    let expired = |after| {
        store
            .read(|db| db.expired(contact + seconds(after)))
            .unwrap()
            .len()
    };
    let abandoned = || store.read(|db| db.abandoned()).unwrap().len();

    fall_silent(&mut connection);
    assert_eq!(
        [599, 600, 2999, 3000, 1_000_000_000].map(expired),
        [0, 1, 1, 2, 2]
    );
    assert!(connection.renew(node.id, LEASE, None).unwrap().is_none());
    connection.restore(&node, LEASE).unwrap();
    assert!(connection.renew(node.id, LEASE, None).unwrap().is_some());
    assert_eq!((expired(3000), abandoned()), (0, 0));

    fall_silent(&mut connection);
    store.write(|db| db.give_up(node.id, contact)).unwrap();
    assert_eq!(abandoned(), 0, "that was another database's server");
    store
        .write(|db| db.give_up(node.id, node.started_at))
        .unwrap();
    assert_eq!(abandoned(), 3);
}

#[test]
fn no_id_is_given_twice() {
    let (_database, postgres, _) = open();
    for store in [postgres, Store::in_memory().unwrap()] {
        let first = join(&store, "a");
        leave(&store, first.id);
        assert_eq!(other_than_successor(&store), []);
        assert!(join(&store, "a").id > first.id);
    }
}

#[test]
fn listening_is_taken_over_only_from_a_server_that_has_renewed_since() {
    let (database, store, mut connection) = open();
    let (old, new) = (join(&store, "old"), join(&store, "new"));
    let mut renew = |node: &Node, since| connection.renew(node.id, LEASE, since).unwrap().unwrap();
    let long_ago = old.started_at - Duration::from_hours(1);
    renew(&old, Some(long_ago));
    database.sql("UPDATE nodes SET renewed_at = renewed_at - 1");

    let first = renew(&new, None);
    assert_eq!(first.listening_since, first.at, "the old one may be dead");
    renew(&old, Some(long_ago));
    assert_eq!(renew(&new, Some(first.at)).listening_since, long_ago);
}

#[test]
fn the_fence_notices_a_newer_format() {
    let (database, store, _) = open();
    let node = join(&store, "a");
    let fence = || store.write_shared(|db| db.fence(node.id)).unwrap().outdated;
    assert_eq!(fence(), None);
    database.sql("INSERT INTO tocsin_format VALUES (99)");
    let error = fence().map(Error::from);
    assert!(matches!(error, Some(Error::Newer { found: 99, .. })));
    assert_eq!(store.read(|db| db.outdated()).unwrap(), fence());
}

#[test]
fn signals_arrive_with_their_sender_and_unknown_ones_are_passed_over() {
    let (database, store, mut connection) = open();
    let node = join(&store, "a").id;
    let mut listener = store.lease_connection(PATIENCE).unwrap();
    listener.listen().unwrap();
    database.sql("NOTIFY tocsin, 'novelty 1'");
    assert_eq!(listener.receive(PATIENCE).unwrap(), []);
    for signal in [Signal::Work, Signal::Slots, Signal::Ping] {
        connection.send(node, signal).unwrap();
        assert_eq!(listener.receive(PATIENCE).unwrap(), [(node, signal)]);
    }
}
