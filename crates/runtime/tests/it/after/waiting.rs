//! When a run waits, and what releases it.

use tocsin_engine::{AlertKind, Machine};
use tocsin_schedule::Occurrence;

use super::{NIGHT, on_both, world};
use crate::world::at;

#[test]
fn a_run_starts_when_the_last_of_its_upstreams_ends() {
    for mut world in on_both("00:30", NIGHT) {
        world.takes("10m").until("05:05");
        assert_eq!(world.history_of("report"), ["05:00 waiting"]);
        assert_eq!(world.awaited("report"), ["load 05:00 running x1"]);
        assert_eq!(world.troubles(), [""; 0]);
        world.until("05:30");
        assert_eq!(world.began("report"), ["05:10"]);
        assert_eq!(world.awaited("report"), [""; 0]);
        assert!(crate::alerts::alerts(&world).is_empty());
    }
}

#[test]
fn each_match_waits_for_its_own_set() {
    let jobs = "
        jobs.load = { schedule = '0 */6 * * *', noop = true }
        jobs.since = { schedule = '0 13 * * *', after = ['load'], noop = true }
        jobs.date = { schedule = '0 13 * * *', after = [{ job = 'load', match = 'same_date' }], noop = true }
        jobs.latest = { schedule = '0 13 * * *', after = [{ job = 'load', match = 'latest' }], noop = true }";
    let mut world = world("00:30", jobs);
    world.failing_at("06:00", "13:00");
    assert_eq!(world.awaited("since"), ["load 06:00 failed x1"]);
    assert_eq!(
        world.awaited("date"),
        ["load 06:00 failed x1", "load 18:00 to_come x1"]
    );
    world.until("14:00").try_again("load-1").until("20:00");
    let starts = ["latest", "since", "date"].map(|job| world.began(job).concat());
    assert_eq!(starts, ["13:00", "14:00", "18:00"]);
}

#[test]
fn a_holiday_is_not_waited_for_and_a_moved_occurrence_counts_where_it_lands() {
    let jobs = "
        calendars.bank.dates = ['2026-03-03']
        jobs.dropped = { schedule = '0 4 * * *', holidays.calendar = 'bank', noop = true }
        jobs.moved = { schedule = '0 4 * * TUE', holidays = { calendar = 'bank', rule = 'next' }, noop = true }
        jobs.report = { schedule = '0 5 * * *', after = ['dropped', 'moved'], noop = true }";
    let mut world = world("12:00", jobs);
    world.failing_at("Wed 04:00", "Wed 05:00");
    assert_eq!(world.began("report"), ["Tue 05:00"]);
    let expected = ["dropped Wed 04:00 failed x1", "moved Tue 04:00 failed x1"];
    assert_eq!(world.awaited("report"), expected);
    world
        .rerun("moved", &["Tue 04:00"])
        .rerun("dropped", &["Wed 04:00"]);
    assert_eq!(world.began("report"), ["Tue 05:00", "Wed 05:00"]);
}

#[test]
fn a_blocked_run_holds_no_slot_and_displaces_no_occurrence() {
    for overlap in ["skip", "queue", "allow", "replace"] {
        let mut world = world("00:30", &format!("
            pools.one = 1
            jobs.load = {{ schedule = '0 * * * *', pool = 'one', noop = true }}
            jobs.report = {{ after = [{{ job = 'load', wait = '1d' }}], pool = 'one', overlap = '{overlap}', noop = true }}"));
        world
            .failing_at("01:00", "02:30")
            .takes("10m")
            .until("03:05");
        // It is released while the job is busy with a later one.
        world.try_again("load-1").until("03:59");
        let expected = ["01:00 succeeded", "02:00 succeeded", "03:00 succeeded"];
        let mut history = world.history_of("report");
        history.sort();
        assert_eq!(history, expected, "{overlap}");
    }
}

#[test]
fn blocked_backfills_keep_no_later_one_waiting() {
    for mut world in on_both(
        "Wed 00:30",
        "
        jobs.load = { schedule = '0 * * * *', noop = true }
        jobs.report = { after = [{ job = 'load', wait = '6h' }], noop = true }",
    ) {
        world.until("Wed 01:30");
        let hours = (0..=49).map(|hour| at("00:00") + jiff::SignedDuration::from_hours(hour));
        world.tell("report", |job| {
            hours.for_each(|at| _ = job.backfill(Occurrence::point(at)))
        });
        // Only the last is from after the load was added.
        assert_eq!(world.began("report"), ["Wed 01:00", "Wed 01:30"]);
        world.until("Wed 01:40").rerun("load", &["Tue 20:00"]);
        assert_eq!(world.began("report").len(), 3);
        world.until("Wed 07:30");
        let skipped = world
            .records("report")
            .into_iter()
            .filter(|it| it.has_waited_in_vain());
        assert_eq!(skipped.count(), 48);
    }
}

#[test]
fn a_manual_run_waits_only_for_an_occurrence_and_unless_it_is_forced() {
    let mut world = world("06:00", NIGHT);
    let occurrence = Occurrence::point(at("05:00"));
    world.tell("report", |job| job.trigger_occurrence(occurrence, false));
    assert_eq!(
        world.awaited("report"),
        ["load 2026-03-01T06:00:00Z not_run x24"]
    );
    world
        .until("06:10")
        .tell("report", |job| job.trigger(None, None));
    world
        .until("06:20")
        .tell("report", |job| job.trigger_occurrence(occurrence, true));
    let blocked = "report-1".parse().unwrap();
    world
        .until("06:30")
        .tell("report", |job| job.force(&blocked));
    assert_eq!(world.began("report"), ["06:10", "06:20", "06:30"]);
}

#[test]
fn a_pause_of_the_dependent_holds_its_released_run() {
    let mut world = world("00:30", NIGHT);
    world
        .failing_at("03:00", "05:10")
        .tell("report", Machine::pause);
    world.try_again("load-3").until("06:30");
    assert_eq!(world.history_of("report"), ["05:00 queued"]);
    world.tell("report", Machine::resume);
    assert_eq!(world.began("report"), ["06:30"]);
}

#[test]
fn a_wait_outlasts_a_restart_and_a_redeploy_and_ends_under_the_new_definition() {
    for mut world in on_both("00:30", NIGHT) {
        world.failing_at("03:00", "05:10").down_until("05:20");
        let renamed = "
            jobs.fetch = { schedule = '0 * * * *', noop = true }
            jobs.daily = { schedule = '0 5 * * *', after = ['fetch'], renamed_from = 'report', priority = 3, noop = true }";
        assert_eq!(
            world.load(renamed).awaited("daily"),
            ["fetch 03:00 failed x1"]
        );
        world.try_again("fetch-3");
        assert_eq!(world.began("daily"), ["05:20"]);
        let started = world
            .assignments
            .borrow()
            .last()
            .unwrap()
            .1
            .job()
            .unwrap()
            .priority;
        assert_eq!(started, 3);
    }
}

#[test]
fn waiters_look_again_when_the_upstream_is_paused_or_edited() {
    let jobs = |calendar, schedule| {
        format!("
        calendars.bank.dates = [{calendar}]
        jobs.load = {{ schedule = '{schedule}', holidays.calendar = 'bank', noop = true }}
        jobs.report = {{ schedule = '0 5 * * *', after = [{{ job = 'load', match = 'same_date' }}], noop = true }}")
    };
    let mut world = world("00:30", &jobs("", "0 20 * * *"));
    world.until("06:00").tell("load", Machine::pause);
    assert_eq!(world.troubles(), ["report upstream"]);
    assert!(world.told(AlertKind::Blocked)[0].ends_with("run `tocsin resume load`"));
    world.tell("load", Machine::resume);
    assert_eq!(world.troubles(), [""; 0]);
    world.load(&jobs("", "0 21,22 * * *"));
    assert_eq!(world.awaited("report"), ["load 21:00 to_come x2"]);
    world
        .until("07:00")
        .load(&jobs("'2026-03-02'", "0 21,22 * * *"));
    assert_eq!(world.began("report"), ["07:00"]);
}

#[test]
fn taking_the_upstream_out_of_after_releases_the_run() {
    let mut world = world("00:30", NIGHT);
    world.failing_at("03:00", "05:10");
    world.load("jobs.report = { schedule = '0 5 * * *', noop = true }");
    assert_eq!(world.began("report"), ["05:10"]);
}

#[test]
fn an_occurrence_that_must_wait_anyway_is_not_skipped_for_overlap() {
    let jobs = "
        jobs.load = { schedule = '0 * * * *', noop = true }
        jobs.report = { schedule = '0 * * * *', after = ['load'], noop = true }";
    for mut world in on_both("00:30", jobs) {
        world.takes("35m").until("04:00");
        assert_eq!(world.began("report"), ["01:35", "02:35", "03:35"]);
        assert_eq!(world.told(AlertKind::Overlap), [""; 0]);
    }
}

#[test]
fn an_occurrence_with_nothing_to_wait_for_follows_the_overlap_policy() {
    let jobs = "
        jobs.load = { schedule = '0 12 * * *', noop = true }
        jobs.report = { schedule = '0 * * * *', after = ['load'], noop = true }";
    let mut world = world("00:30", jobs);
    world.takes("90m").until("04:10");
    assert_eq!(world.began("report"), ["01:00", "03:00"]);
    assert_eq!(world.troubles(), ["report overlap"]);
}

#[test]
fn a_dependent_that_is_slower_than_its_schedule_builds_no_queue() {
    let jobs = "
        jobs.load = { schedule = '0 * * * *', overlap = 'allow', noop = true }
        jobs.report = { schedule = '0 * * * *', after = [{ job = 'load', wait = '1d' }], noop = true }";
    let mut world = world("00:30", jobs);
    world.takes("150m").until("23:45");
    let records = world.records("report");
    let unfinished = records.iter().filter(|it| !it.state().is_finished());
    assert!(unfinished.count() <= 4, "{:?}", world.history_of("report"));
}

#[test]
fn an_edit_of_the_upstream_satisfies_nothing_that_it_had_skipped() {
    for mut world in on_both("00:30", NIGHT) {
        world.until("01:30").tell("load", Machine::pause);
        world.until("03:30").tell("load", Machine::resume);
        world
            .until("05:10")
            .load(&NIGHT.replace("0 * * * *", "0 */4 * * *"));
        assert_eq!(world.awaited("report"), ["load 02:00 skipped x1"]);
        assert_eq!(world.began("report"), [""; 0]);
        assert_eq!(world.troubles(), ["report upstream"]);
    }
}

#[test]
fn a_skip_that_is_made_again_after_the_clock_is_set_back_undoes_no_backfill() {
    for takes in ["0s", "20m"] {
        let mut world = world("00:30", NIGHT);
        world.until("01:30").tell("load", Machine::pause);
        world.down_until("02:30").wake();
        world.takes(takes).rerun("load", &["02:00"]).takes("0s");
        world.set_clock("02:10").until("02:55");
        world.tell("load", Machine::resume).until("05:10");
        assert_eq!(world.began("report"), ["05:00"], "{takes}");
    }
}
