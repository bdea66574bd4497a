//! Counting what a store does.

use tocsin_engine::Outcome;
use tocsin_store::{LogChunk, Store, Work};

use crate::support::*;

on_both!(rows_and_bytes_are_counted);

fn rows_and_bytes_are_counted(store: &Store) {
    add(store, "job", &manual());
    let id = step(store, "job", at("09:00"), |job| {
        run_once(job, Outcome::Succeeded)
    });
    let before = store.work();
    store.take_largest_write();
    for (offset, length) in [(0, 5000), (5000, 1000)] {
        let bytes = vec![0; length];
        write(store, |db| db.put_log(&id, &LogChunk { offset, bytes }));
    }
    let (written, largest) = (store.work() - before, store.take_largest_write());
    assert_eq!((written.transactions, largest.transactions), (2, 1));
    assert!(written.rows_written >= 2 && written.statements >= 2);
    assert!((6000..6500).contains(&written.bytes_written), "{written:?}");
    assert!((5000..5500).contains(&largest.bytes_written), "{largest:?}");

    let before = store.work();
    read(store, |db| db.log(&id, 0));
    let done = store.work() - before;
    assert_eq!((done.rows_read, done.rows_written), (2, 0));
    assert!((6000..6500).contains(&done.bytes_read), "{done:?}");
    assert_eq!(done.steps == 0, store.is_shared());
    assert_eq!(store.take_largest_write(), Work::default());
}
