//! Waits that cannot end by themselves.

use tocsin_engine::{AlertKind, Machine, Mend};

use super::{NIGHT, on_both, world};
use crate::world::{at, name};

#[test]
fn a_failure_is_told_at_once_and_its_retry_releases_the_run() {
    for mut world in on_both("00:30", NIGHT) {
        world.failing_at("03:00", "05:00");
        let told = "report is blocked: report-1 waits for load-3 (Mon 2026-03-02 03:00:00 UTC), \
            which has failed, and for 1 more; to mend that, run `tocsin retry load-3`";
        assert_eq!(world.told(AlertKind::Blocked), [told]);
        assert_eq!(world.troubles(), ["report upstream"]);
        world.until("06:30").takes("1m").try_again("load-3");
        assert_eq!(world.troubles(), [""; 0]);
        world.until("06:59");
        assert_eq!(world.began("report"), ["06:31"]);
        assert_eq!(world.told(AlertKind::Blocked).len(), 1);
        assert_eq!(world.told(AlertKind::Unblocked).len(), 1);
    }
}

#[test]
fn skipped_occurrences_are_mended_one_by_one() {
    for mut world in on_both("00:30", NIGHT) {
        world.until("01:30").tell("load", Machine::pause);
        world
            .until("04:30")
            .tell("load", Machine::resume)
            .until("05:00");
        assert_eq!(world.awaited("report"), ["load 02:00 skipped x3"]);
        let (from, to) = (at("02:00"), at("04:00"));
        let mend = world.records("report")[0].waiting_for[0].mend.clone();
        assert_eq!(
            mend,
            Some(Mend::Backfill {
                from,
                to,
                force: false
            })
        );
        world.rerun("load", &["03:00"]);
        assert_eq!(
            world.awaited("report"),
            ["load 02:00 skipped x1", "load 04:00 skipped x1"]
        );
        world.fails(true).rerun("load", &["02:00"]).fails(false);
        assert_eq!(
            world.awaited("report"),
            ["load 02:00 failed x1", "load 04:00 skipped x1"]
        );
        world.until("05:30").rerun("load", &["02:00", "04:00"]);
        assert_eq!(world.began("report"), ["05:30"]);
    }
}

#[test]
fn a_later_failure_of_a_satisfied_occurrence_blocks_nothing() {
    let mut world = world("00:30", NIGHT);
    world
        .until("03:30")
        .fails(true)
        .rerun("load", &["02:00"])
        .fails(false);
    assert_eq!(world.until("05:00").began("report"), ["05:00"]);
}

#[test]
fn a_wait_that_runs_out_is_an_open_failure_which_a_retry_mends() {
    let jobs = NIGHT.replace("['load']", "[{ job = 'load', wait = '2h' }]");
    for mut world in on_both("00:30", &jobs) {
        world.failing_at("03:00", "06:59:59");
        assert_eq!(world.history_of("report"), ["05:00 waiting"]);
        assert_eq!(
            world.until("07:00").history_of("report"),
            ["05:00 upstream x1"]
        );
        assert_eq!(world.troubles(), ["report failing"]);
        assert!(world.told(AlertKind::Failed)[1].starts_with("report gave up waiting for load-3"));
        world.until("07:10").try_again("report-1");
        assert_eq!(world.history_of("report"), ["05:00 waiting"]);
        world.until("07:20").try_again("load-3");
        assert_eq!(world.began("report"), ["07:20"]);
        assert_eq!(world.troubles(), [""; 0]);
    }
}

#[test]
fn giving_up_is_told_in_the_past_tense_and_is_no_all_clear() {
    let jobs = NIGHT.replace("['load']", "[{ job = 'load', wait = '2h' }]")
        + "\njobs.send = { after = [{ job = 'report', wait = '1h' }], noop = true }";
    let mut world = world("00:30", &jobs);
    world.failing_at("03:00", "09:00");
    assert_eq!(
        world.told(AlertKind::Failed)[1..],
        [
            "send gave up waiting for report-1 (Mon 2026-03-02 05:00:00 UTC), which was last seen waiting",
            "report gave up waiting for load-3 (Mon 2026-03-02 03:00:00 UTC), which had failed",
        ]
    );
    assert_eq!(world.told(AlertKind::Unblocked), [""; 0]);
    world.failing_at("Tue 03:00", "Tue 05:00");
    assert_eq!(world.told(AlertKind::Blocked).len(), 2);
}

#[test]
fn by_default_a_run_waits_until_the_next_occurrence() {
    let mut world = world("00:30", NIGHT);
    world.failing_at("03:00", "Tue 04:59:59");
    assert_eq!(world.history_of("report"), ["05:00 waiting"]);
    world.until("Tue 05:00");
    assert_eq!(
        world.history_of("report"),
        ["05:00 upstream x1", "Tue 05:00 succeeded"]
    );
}

#[test]
fn reruns_that_are_asked_for_together_go_in_order_without_an_alert() {
    let jobs = "
        jobs.load = { schedule = '0 * * * *', noop = true }
        jobs.report = { after = ['load'], noop = true }";
    let mut world = world("10:50", jobs);
    world.takes("20m");
    let queued = world.simulation.act(|pass| {
        let occurrence = tocsin_schedule::Occurrence::point(at("03:00"));
        pass.job(&name("report"))?.backfill(occurrence);
        Ok(pass.job(&name("load"))?.backfill(occurrence))
    });
    queued.unwrap();
    // The report's next occurrence passes meanwhile.
    assert_eq!(world.until("11:15").began("report"), ["11:10"]);
    assert_eq!(world.told(AlertKind::Blocked), [""; 0]);
}

#[test]
fn a_first_dependent_finds_what_the_history_has() {
    let load = "jobs.load = { schedule = '0 * * * *', noop = true }";
    for mut world in on_both("00:30", load) {
        world
            .failing_at("01:00", "01:30")
            .tell("load", Machine::pause);
        world
            .until("04:30")
            .tell("load", Machine::resume)
            .rerun("load", &["02:00"]);
        world.load(NIGHT).until("05:00");
        assert_eq!(
            world.awaited("report"),
            ["load 01:00 failed x1", "load 03:00 skipped x2"]
        );
    }
}

#[test]
fn a_record_lists_a_few_and_counts_the_rest() {
    let mut world = world("00:30", &NIGHT.replace("0 * * * *", "*/5 * * * *"));
    world.fails(true).until("05:00");
    let failed = ["00:35", "00:40", "00:45"].map(|at| format!("load {at} failed x1"));
    assert_eq!(world.awaited("report")[..3], failed);
    assert_eq!(world.awaited("report")[3..], ["load 00:50 failed x29"]);
    assert!(world.records("report")[0].waiting_for[3].more);
}

#[test]
fn a_retry_that_the_upstreams_pause_holds_cannot_come_by_itself() {
    let jobs = "
        jobs.load = { schedule = '0 5 * * *', retry = { attempts = 2, backoff = '1h' }, noop = true }
        jobs.report = { after = ['load'], noop = true }";
    let mut world = world("04:30", jobs);
    world
        .takes("5m")
        .failing_at("05:00", "05:02")
        .tell("load", Machine::pause);
    assert_eq!(world.awaited("report"), ["load 05:00 running x1"]);
    assert_eq!(
        world.until("05:10").awaited("report"),
        ["load 05:00 paused x1"]
    );
    world
        .until("07:00")
        .tell("load", Machine::resume)
        .until("08:00");
    assert_eq!(world.began("report"), ["07:05"]);
}

#[test]
fn an_acknowledged_failure_still_blocks_and_its_retry_must_be_forced() {
    let mut world = world("00:30", NIGHT);
    world
        .failing_at("04:00", "04:30")
        .fails(true)
        .until("05:10");
    let word = serde_json::json!({"by": "ops", "at": at("05:10")});
    let (word, run) = (
        serde_json::from_value(word).unwrap(),
        "load-4".parse().unwrap(),
    );
    world
        .simulation
        .act(|pass| pass.acknowledge_run(&run, &word))
        .unwrap();
    let mend = world.settle().records("report")[0].waiting_for[0]
        .mend
        .clone();
    assert_eq!(mend, Some(Mend::Retry { run, force: true }));
}

#[test]
fn skips_that_are_taken_back_with_the_clock_block_nothing() {
    let mut world = world("00:30", NIGHT);
    world
        .until("01:30")
        .set_clock("Thu 02:30")
        .settle()
        .set_clock("01:31")
        .settle();
    // Only the new schedule has 01:15, which lies among what was skipped.
    world.load(&NIGHT.replace("0 * * * *", "15 * * * *"));
    assert_eq!(world.until("05:00").began("report"), ["05:00"]);
}
