//! Callers' reads give way to the scheduler's work.

use std::sync::{RwLock, mpsc};
use std::thread;

use tocsin_store::Store;
use tocsin_testing::Database;

use crate::support::*;

#[test]
fn a_long_read_in_memory_lets_a_write_through() {
    let store = Store::in_memory().unwrap();
    let (began, has_begun) = mpsc::channel();
    thread::scope(|scope| {
        let store = &store;
        scope.spawn(move || {
            has_begun.recv().unwrap();
            add(store, "job", &manual());
        });
        let has_seen_it = read(&store.giving_way(), |db| {
            began.send(()).unwrap();
            Ok((0..2_000_000).any(|_| db.job(&name("job")).unwrap().is_some()))
        });
        assert!(has_seen_it);
    });
}

#[test]
fn callers_leave_a_connection_to_postgres_for_attempts() {
    let database = Database::fresh();
    let (store, held) = (open(&database), RwLock::new(()));
    let (began, beginnings) = mpsc::channel();
    thread::scope(|scope| {
        let holding = held.write().unwrap();
        for _ in 0..8 {
            scope.spawn(|| {
                read(&store.giving_way(), |_| {
                    began.send(()).unwrap();
                    Ok(held.read().is_ok())
                })
            });
        }
        assert_eq!(beginnings.iter().take(3).count(), 3);
        assert!(read(&store, |db| db.job(&name("job"))).is_none());
        assert!(beginnings.try_recv().is_err());
        drop(holding);
    });
}
