//! Jobs without a schedule, which follow the first job that they name.

use tocsin_engine::{After, Machine};

use super::{on_both, world};
use crate::world::{job, name};

const CHAIN: &str = "
    jobs.b = { after = ['a'], noop = true }
    jobs.c = { after = ['b'], noop = true }";

fn chain(leader: &str) -> String {
    format!("jobs.a = {{ {leader} noop = true }}{CHAIN}")
}

#[test]
fn a_chain_takes_the_occurrences_of_its_head_and_follows_an_edit() {
    for mut world in on_both("00:30", &chain("schedule = '0 1 * * *',")) {
        world.takes("5m").until("02:00");
        world.load(&chain("schedule = '0 3 * * *',")).until("04:00");
        assert_eq!(world.began("c"), ["01:10", "03:10"]);
        assert_eq!(
            world.history_of("c"),
            ["01:00 succeeded", "03:00 succeeded"]
        );
    }
}

#[test]
fn a_follower_keeps_to_its_leaders_interval() {
    let mut world = world("00:00", "jobs.a = { schedule = 'every 20m', noop = true }");
    world.until("00:27").load(&chain("schedule = 'every 20m',"));
    world
        .until("00:45")
        .tell("a", Machine::reset)
        .until("01:10");
    assert_eq!(world.began("a"), ["00:20", "00:40", "01:05"]);
    assert_eq!(world.began("c"), ["00:40", "01:05"]);
}

#[test]
fn a_follower_ends_with_its_leader() {
    for end in ["repeat = 2", "until = '2026-03-02T02:00:00Z'"] {
        let mut world = world("00:30", &chain(&format!("schedule = '0 * * * *', {end},")));
        world.takes("5m").until("09:00");
        assert_eq!(
            world.history_of("c"),
            ["01:00 succeeded", "02:00 succeeded"],
            "{end}"
        );
    }
}

#[test]
fn without_a_timed_schedule_each_success_gives_one_run() {
    for mut world in on_both("00:00", &chain("keep.runs = 1,")) {
        world
            .fails(true)
            .tell("a", |job| job.trigger(None, None))
            .fails(false);
        assert_eq!(world.began("b"), [""; 0]);
        world.tell("b", Machine::pause);
        world.tell("a", |job| (0..30).for_each(|_| _ = job.trigger(None, None)));
        world
            .down_until("01:00")
            .tell("b", Machine::resume)
            .until("02:00");
        assert_eq!(world.began("c"), ["01:00"; 30]);
    }
}

#[test]
fn a_run_for_a_success_waits_for_the_other_jobs() {
    let mut world = world(
        "00:30",
        "
        jobs.upload = { noop = true }
        jobs.rates = { schedule = '0 * * * *', noop = true }
        jobs.price = { after = ['upload', { job = 'rates', match = 'latest' }], noop = true }",
    );
    world
        .failing_at("01:00", "01:10")
        .tell("upload", |job| job.trigger(None, None));
    assert_eq!(world.awaited("price"), ["rates 01:00 failed x1"]);
    world.until("01:20").try_again("rates-1");
    assert_eq!(world.began("price"), ["01:20"]);
}

#[test]
fn a_job_from_the_api_follows_an_edit_a_rename_and_an_absence_in_the_file() {
    let leader =
        |name, hour| format!("jobs.{name} = {{ schedule = '0 {hour} * * *', noop = true }}");
    for mut world in on_both("00:30", &leader("old", 1)) {
        world.define(
            "report",
            job("", |job| job.after = vec![After::new(name("old"))]),
        );
        world
            .until("01:30")
            .load(&leader("old", 2))
            .load(&leader("new", 2));
        assert_eq!(world.until("02:30").began("report"), ["01:00", "02:00"]);
        world.load("").until("Tue 02:00");
        assert_eq!(world.awaited("report"), ["new Tue 02:00 absent x1"]);
    }
}
