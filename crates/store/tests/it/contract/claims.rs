//! Claiming jobs, and the slots that attempts hold.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use tocsin_engine::{AttemptId, Machine, RunId};
use tocsin_store::{Error, NewNode, Room, RunFilter, Store};

use crate::support::*;

on_both!(
    due_jobs_are_claimed_most_urgent_first,
    due_jobs_are_idle_until_one_has_an_unfinished_run,
    a_step_from_a_stale_claim_is_refused,
    waiting_jobs_stand_in_lines,
    a_slot_is_taken_once_and_counts_in_its_pool,
    a_server_is_listed_until_it_leaves,
);

fn attempt(run: i64) -> AttemptId {
    let job = name("job");
    AttemptId {
        run: RunId { job, number: run },
        number: 1,
    }
}

fn due_jobs_are_claimed_most_urgent_first(store: &Store) {
    assert_eq!(read(store, |db| db.next_wake()), None);
    add(store, "low", &definition("0 9 * * *", |_| {}));
    add(
        store,
        "high",
        &definition("0 9 * * *", |job| job.priority = 5),
    );
    add(store, "later", &definition("0 10 * * *", |_| {}));
    assert_eq!(read(store, |db| db.next_wake()), Some(at("09:00")));
    let due = |time, limit, has: &BTreeSet<_>| {
        let (claims, is_all) = write(store, |db| db.claim_due(at(time), limit, has));
        (
            claims
                .keys()
                .map(|name| name.as_str())
                .collect::<Vec<_>>()
                .join(" "),
            is_all,
        )
    };
    let (none, high) = (BTreeSet::new(), name("high"));
    assert_eq!(due("08:59", 9, &none), (String::new(), true));
    assert_eq!(due("09:00", 1, &none), ("high".into(), false));
    assert_eq!(due("09:00", 9, &[&high].into()), ("low".into(), true));
    write(store, |db| db.postpone(&high, at("11:00"), "damaged"));
    assert_eq!(due("10:00", 9, &none), ("later low".into(), true));
}

fn due_jobs_are_idle_until_one_has_an_unfinished_run(store: &Store) {
    add(store, "nine", &definition("0 9 * * *", |_| {}));
    add(store, "ten", &definition("0 10 * * *", |_| {}));
    let are_idle = |time, limit| read(store, |db| db.due_jobs_are_idle(at(time), limit));
    assert!(are_idle("10:00", 9));
    step(store, "ten", at("08:30"), |it| it.trigger(None, None));
    assert!(are_idle("09:00", 9));
    assert!(are_idle("10:00", 1));
    assert!(!are_idle("10:00", 9));
}

fn a_step_from_a_stale_claim_is_refused(store: &Store) {
    add(store, "job", &manual());
    let trigger = |machine: &mut Machine| machine.trigger(None, None);
    let (_, stale) = write(store, |db| prepare(db, "job", at("09:00"), trigger));
    step(store, "job", at("09:01"), trigger);
    assert!(matches!(
        store.write(|db| db.save(&[stale])),
        Err(Error::Conflict)
    ));
    let runs = read(store, |db| db.runs(&RunFilter::default(), 9));
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run.scheduled_at)),
        [at("09:01")]
    );
}

fn waiting_jobs_stand_in_lines(store: &Store) {
    add(store, "free", &manual());
    for (called, priority) in [("early", 0), ("late", 0), ("urgent", 1)] {
        let pooled = definition("", |job| {
            job.pool = Some("pool".into());
            job.nodes = ["gpu".to_owned()].into();
            job.priority = priority;
        });
        add(store, called, &pooled);
    }
    for (called, time) in [
        ("free", "09:00"),
        ("early", "09:01"),
        ("late", "09:02"),
        ("urgent", "09:03"),
    ] {
        step(store, called, at(time), |job| job.trigger(None, None));
    }
    let queues = read(store, |db| db.ready_queues());
    let found: Vec<_> = queues
        .iter()
        .map(|it| (it.pool.as_deref(), texts(&it.labels)))
        .collect();
    assert_eq!(found, [(None, vec![]), (Some("pool"), texts(["gpu"]))]);
    let first_two = |has: BTreeSet<&tocsin_engine::JobName>| {
        let has = BTreeMap::from_iter(has.into_iter().map(|it| (it.clone(), ())));
        texts(
            write(store, |db| {
                db.claim_waiting(&queues[1], Default::default(), 2, &has)
            })
            .keys(),
        )
    };
    let urgent = name("urgent");
    assert_eq!(first_two(BTreeSet::new()), ["early", "urgent"]);
    assert_eq!(first_two([&urgent].into()), ["early", "late"]);
}

fn a_slot_is_taken_once_and_counts_in_its_pool(store: &Store) {
    let node = write(store, |db| db.admit(&NewNode::new("here"), at("09:00"))).id;
    let pools = BTreeMap::from([("pool".to_owned(), NonZeroU32::new(3).unwrap())]);
    write(store, |db| db.set_pools(&pools));
    assert_eq!(
        read(store, |db| db.pools()),
        [("pool".to_owned(), 3)].into()
    );
    let (pooled, free) = (attempt(1), attempt(2));
    write(store, |db| {
        db.take_slots(
            node,
            at("09:00"),
            [slot(&pooled, Some("pool")), slot(&free, None)],
        )
    });
    assert!(
        store
            .write(|db| db.take_slots(node, at("09:00"), [slot(&free, None)]))
            .is_err()
    );
    let room = || write(store, |db| db.reserve_pools(&["pool", "unknown"].into()));
    assert_eq!(room(), [("pool".to_owned(), Room::For(2))].into());
    let gauge = &read(store, |db| db.pool_gauges())[0];
    assert_eq!((gauge.size, gauge.running), (3, 1));
    assert_eq!(read(store, |db| db.running_attempts()), 2);

    write(store, |db| db.ask_to_stop(&free));
    assert_eq!(read(store, |db| db.stops_asked_of(node)), [attempt(2)]);
    write(store, |db| db.free_slots(&[pooled]));
    assert_eq!(room()["pool"], Room::For(3));
    assert_eq!(read(store, |db| db.running_on(node)), [attempt(2)]);
    assert!(read(store, |db| db.abandoned()).is_empty());
    leave(store, node);
    assert_eq!(read(store, |db| db.abandoned()), [free]);

    write(store, |db| db.set_pools(&BTreeMap::new()));
    assert!(read(store, |db| db.pools()).is_empty());
}

fn a_server_is_listed_until_it_leaves(store: &Store) {
    let mut new_node = NewNode::new("here");
    new_node.labels.insert("gpu".into());
    new_node.lease *= 100;
    let mut node = write(store, |db| db.admit(&new_node, at("09:00")));
    assert_eq!(node.labels, new_node.labels);
    assert_eq!(node.lease_until.is_some(), store.is_shared());
    assert_eq!(
        read(store, |db| db.database_time()).is_some(),
        store.is_shared()
    );
    assert_eq!(write(store, |db| db.fence(node.id)).outdated, None);
    assert_eq!(read(store, |db| db.outdated()), None);
    write(store, |db| db.mark_draining(node.id));
    node.draining = true;
    assert_eq!(read(store, |db| db.nodes()), [node.clone()]);
    leave(store, node.id);
    assert_eq!(other_than_successor(store), []);
    assert!(write(store, |db| db.admit(&NewNode::new("here"), at("10:00"))).id > node.id);
}
