//! Connections to PostgreSQL, and what happens when they break.

use tocsin_store::Store;
use tocsin_testing::Postgres;

#[test]
fn a_restart_costs_no_call() {
    let cluster = Postgres::start();
    let store = Store::postgres(cluster.url().parse().unwrap()).unwrap();
    assert_eq!(store.write(|db| db.seed(7)).unwrap(), 7);
    assert!(store.read(|db| db.notifiers()).unwrap().is_empty());
    cluster.restart();
    assert_eq!(store.write(|db| db.seed(8)).unwrap(), 7);
    assert!(store.read(|db| db.notifiers()).unwrap().is_empty());
    assert_eq!(
        cluster.sql("SELECT name, value FROM settings"),
        [["seed", "7"]]
    );
}
