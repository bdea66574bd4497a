//! What waiting costs, counted in the store's work, and what outlasts pruning.

use tocsin_engine::{Machine, RunState};
use tocsin_store::Work;

use super::{on_both, world};
use crate::world::World;

/// `count` runs that have been waiting since 01:00 for a load that ends at 01:30.
fn crowd(count: usize) -> World {
    let dependent = |n| format!("jobs.r{n} = {{ after = ['load'], noop = true }}\n");
    let jobs = String::from_iter((0..count).map(dependent));
    let mut world = world(
        "00:30",
        &(jobs + "jobs.load = { schedule = '0 1 * * *', noop = true }"),
    );
    world.takes("30m").until("01:01").takes("0s");
    assert_eq!(world.runs_in(RunState::Waiting).len(), count);
    world
}

fn amounts(work: Work) -> [u64; 4] {
    [
        work.statements,
        work.rows_read,
        work.rows_written,
        work.bytes_written,
    ]
}

#[test]
fn waiting_costs_nothing_and_ten_times_the_dependents_at_most_twelve_times_as_much() {
    let [(few, pass_of_few), (many, pass_of_many)] = [300, 3000].map(|count| {
        let mut world = crowd(count);
        let (idle, _) = world.work_of(|world| _ = world.until("01:29:59"));
        assert_eq!(idle.transactions, 0);
        let work = world.work_of(|world| _ = world.until("01:30"));
        assert_eq!(world.runs_in(RunState::Succeeded).len(), count + 1);
        work
    });
    let within = |small: Work, large: Work, times| {
        let mut pairs = amounts(small).into_iter().zip(amounts(large));
        assert!(
            pairs.all(|(small, large)| large <= small * times),
            "{small:?} {large:?}"
        );
    };
    within(few, many, 12);
    assert!(many.steps <= few.steps * 12, "{few:?} {many:?}");
    within(pass_of_few, pass_of_many, 2);
}

#[test]
fn the_step_that_ends_an_upstream_costs_the_same_however_many_wait() {
    let [few, many] = [3, 300].map(|count| {
        let mut world = crowd(count);
        let step = |world: &mut World| _ = world.simulation.step_until(crate::world::at("01:30"));
        world.work_of(step).0
    });
    assert_eq!(amounts(few), amounts(many));
}

#[test]
fn a_long_backfill_of_an_upstream_takes_no_more_round_trips_than_a_short_one() {
    let [short, long] = [2, 1000].map(|count| {
        let [_, mut world] = on_both("12:00", &super::NIGHT.replace("0 * * * *", "* * * * * *"));
        let first = crate::world::at("01:00");
        let times = (0..count).map(|second| first + jiff::SignedDuration::from_secs(second));
        let queue = |pass: &mut tocsin_runtime::Pass<'_, '_>| {
            let job = pass.job(&crate::world::name("load"))?;
            times.for_each(|at| _ = job.backfill(tocsin_schedule::Occurrence::point(at)));
            Ok(())
        };
        world
            .work_of(|world| world.simulation.act(queue).unwrap())
            .0
            .statements
    });
    assert_eq!(short, long);
}

#[test]
fn a_success_costs_the_same_however_large_the_set() {
    let [small, large] = ["0 * * * * *", "* * * * * *"].map(|schedule| {
        let mut world = world("10:00:58", &format!("
            jobs.load = {{ schedule = '{schedule}', noop = true }}
            jobs.report = {{ schedule = '0 * * * * *', repeat = 1, after = [{{ job = 'load', match = 'same_date', wait = '1d' }}], noop = true }}"));
        world.until("10:01:59");
        let (work, _) = world.work_of(|world| _ = world.until("10:02"));
        (work, world.awaited("report").concat())
    });
    assert_eq!(
        [small.1, large.1],
        ["load 10:03 to_come x837", "load 10:02:01 to_come x50279"]
    );
    assert_eq!(amounts(small.0)[..3], amounts(large.0)[..3]);
}

#[test]
fn one_failure_among_a_days_1440_runs_outlasts_pruning() {
    let mut world = world(
        "05:00:30",
        "
        jobs.load = { schedule = '* * * * *', noop = true }
        jobs.report = { schedule = '0 5 * * *', after = ['load'], noop = true }",
    );
    world
        .failing_at("05:07", "05:30")
        .tell("load", Machine::pause);
    world
        .until("05:32")
        .tell("load", Machine::resume)
        .until("Tue 05:00");
    world.simulation.prune().unwrap();
    assert!(world.records("load").len() <= 1001);
    assert_eq!(
        world.awaited("report"),
        ["load 05:07 failed x1", "load 05:31 skipped x2"]
    );
    let mend = tocsin_api::words::mend_command(&world.records("report")[0].waiting_for[1]);
    assert!(mend.unwrap().ends_with("--to 2026-03-02T05:32:00Z --force"));
    world.try_again("load-7").rerun("load", &["05:31", "05:32"]);
    assert_eq!(world.began("report"), ["Tue 05:00"]);
}

#[test]
fn a_backfill_knows_what_succeeded_and_what_was_mended_after_both_are_pruned() {
    for mut world in on_both(
        "00:30",
        "
        jobs.load = { schedule = '0 * * * *', keep.runs = 1, noop = true }
        jobs.report = { after = ['load'], enabled = false, noop = true }",
    ) {
        world
            .failing_at("02:00", "02:30")
            .failing_at("03:00", "03:30")
            .rerun("load", &["02:00"]);
        world.until("Wed 00:30").simulation.prune().unwrap();
        world.rerun("report", &["01:00", "02:00", "03:00"]);
        let history = world.history_of("report");
        let reruns = Vec::from_iter(history.iter().filter(|it| !it.contains("paused")));
        assert_eq!(
            reruns,
            ["01:00 succeeded", "02:00 succeeded", "03:00 waiting"]
        );
    }
}

#[test]
fn a_job_that_has_lost_its_dependents_costs_what_any_other_does() {
    let load = "jobs.load = { schedule = '0 * * * *', noop = true }";
    let [never, once] = ["", "\njobs.report = { after = ['load'], noop = true }"].map(|other| {
        let mut world = world("00:30", &format!("{load}{other}"));
        world.load(load);
        if !other.is_empty() {
            (world
                .simulation
                .act(|pass| pass.forget(&crate::world::name("report"))))
            .unwrap();
        }
        world
            .until("01:30")
            .work_of(|world| _ = world.until("02:30"))
            .0
    });
    assert_eq!(
        (never.transactions, never.statements),
        (once.transactions, once.statements)
    );
}

#[test]
fn unsatisfied_runs_past_the_limit_become_one_span_that_successes_still_mend() {
    let jobs = "
        jobs.load = { schedule = '* * * * * *', enabled = false, noop = true }
        jobs.report = { after = [{ job = 'load', wait = '1d' }], enabled = false, noop = true }";
    for mut world in on_both("12:00", jobs) {
        let first = crate::world::at("01:00");
        let times = (0..10_100).map(|second| first + jiff::SignedDuration::from_secs(second));
        world.takes("1s").tell("load", |job| {
            times.for_each(|at| _ = job.backfill(tocsin_schedule::Occurrence::point(at)));
        });
        world.rerun("report", &["01:00:02"]);
        assert_eq!(world.awaited("report"), ["load 01:00:02 unknown x1"]);
        assert_eq!(world.until("12:00:03").began("report"), ["12:00:03"]);
    }
}
