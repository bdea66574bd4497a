//! Maintenance with two servers on PostgreSQL.

use tocsin_engine::Covered;
use tocsin_engine::MaintenanceRule::Skip;
use tocsin_runtime::{End, Error, Pass, Scheduler};
use tocsin_testing::Database;

use super::terms;
use crate::leases::{join, tick};
use crate::world::{definition, job, name};

/// Makes a pass, and counts the attempts that it starts.
fn act<T>(
    server: &mut Scheduler,
    work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T, Error>,
) -> usize {
    let passed = server.pass(server.clock().now(), work);
    passed.expect("a pass").1.assignments.len()
}

fn starts(server: &mut Scheduler) -> usize {
    tick(server).expect("a pass").assignments.len()
}

fn maintain(server: &mut Scheduler) {
    act(server, |pass| {
        pass.start_maintenance(terms(Covered::All, Skip), End::OnRequest, "ops")
    });
}

fn trigger(server: &mut Scheduler, called: &str) -> usize {
    act(server, |pass| {
        pass.define(&name(called), &definition(job("", |_| {})))?;
        Ok(pass.job(&name(called))?.trigger(None, None))
    })
}

#[test]
fn each_server_follows_what_the_other_starts_and_ends() {
    let database = Database::fresh();
    let (mut a, mut b) = (join(&database, "a"), join(&database, "b"));
    assert_eq!(trigger(&mut b, "before"), 1);
    maintain(&mut a);
    // The same request, sent again to the other server.
    maintain(&mut b);
    assert_eq!(database.sql("SELECT count(*) FROM maintenance"), [["1"]]);
    assert_eq!(trigger(&mut b, "held"), 0);
    assert_eq!([starts(&mut a), starts(&mut b)], [0, 0]);

    assert_eq!(act(&mut a, |pass| pass.end_maintenance("1")), 1);
    assert_eq!([starts(&mut b), starts(&mut a)], [0, 0]);
    assert_eq!(trigger(&mut b, "after"), 1);
    maintain(&mut a);
    assert_eq!(trigger(&mut b, "held-again"), 0);
}

#[test]
fn held_work_starts_once_though_the_server_that_ends_the_maintenance_stops() {
    let database = Database::fresh();
    let (mut a, mut b) = (join(&database, "a"), join(&database, "b"));
    maintain(&mut a);
    assert_eq!([trigger(&mut a, "one"), trigger(&mut b, "two")], [0, 0]);
    a.drain();
    assert_eq!(act(&mut a, |pass| pass.end_maintenance("1")), 0);
    drop(a);
    assert_eq!([starts(&mut b), starts(&mut b)], [2, 0]);
    assert_eq!(database.sql("SELECT count(*) FROM held_jobs"), [["0"]]);
}
