//! Deadlines: which work has one, when it is missed, and what is told of that.

mod risk;

use jiff::tz::TimeZone;
use tocsin_engine::{
    AlertKind, CatchUp, Covered, Deadline, DeadlineRule, HolidayRule, Job, Machine,
    MaintenanceRule, Overlap, Recurrence, RunId,
};
use tocsin_runtime::{FileChoice, Settings};
use tocsin_schedule::{EventKind, EventOutcome, Occurrence, find_zone};

use crate::alerts::{alerts, watch, watched};
use crate::events::event;
use crate::holidays::observing;
use crate::maintenance::terms;
use crate::verdict::word;
use crate::world::{World, at, attempts, job, name, short, span};

/// `2h` or `07:00`, in UTC.
pub(crate) fn deadline(text: &str) -> Option<Deadline> {
    let rule = match text.contains(':') {
        true => DeadlineRule::At(text.parse().expect("a time")),
        false => DeadlineRule::After(span(text)),
    };
    let zone = TimeZone::UTC;
    Some(Deadline { rule, zone })
}

fn due_by(schedule: &str, by: &str, adjust: impl FnOnce(&mut Job)) -> Job {
    job(schedule, |job| {
        job.deadline = deadline(by);
        adjust(job);
    })
}

/// At 11:00, and due by 13:00.
fn report(adjust: impl FnOnce(&mut Job)) -> World {
    watched(due_by("0 11 * * *", "13:00", adjust))
}

fn id(number: i64) -> RunId {
    let job = name("job");
    RunId { job, number }
}

impl World {
    /// When each alert of a missed deadline was raised, and for how many.
    fn misses(&self) -> Vec<String> {
        let alerts = alerts(self).into_iter();
        let misses = alerts.filter(|it| it.kind == AlertKind::Deadline);
        misses
            .map(|it| format!("{} x{}", short(it.at), it.count))
            .collect()
    }

    fn marked(&self) -> Vec<i64> {
        let runs = self.runs().into_iter().filter(|run| run.missed_deadline);
        let mut numbers: Vec<_> = runs.map(|run| run.id.number).collect();
        numbers.sort_unstable();
        numbers
    }
}

#[test]
fn a_run_that_succeeds_by_its_deadline_raises_nothing() {
    let mut world = report(|_| {});
    world.takes("2h").until("Tue 20:00");
    assert_eq!((world.misses(), world.marked()), (vec![], vec![]));
    assert_eq!(world.runs()[1].deadline_at, Some(at("Tue 13:00")));
}

#[test]
fn a_slow_run_is_told_of_once_and_is_late_until_it_succeeds() {
    let mut world = report(|_| {});
    world.takes("3h").until("12:59:59");
    assert!(world.lateness().is_empty());
    assert_eq!(
        world.until("13:00").lateness(),
        [
            "deadline: job-1 missed its deadline of Mon 2026-03-02 13:00:00 UTC, and is still running"
        ]
    );
    assert_eq!(
        alerts(&world)[0].summary,
        "job missed its deadline of Mon 2026-03-02 13:00:00 UTC: job-1 is still running"
    );
    assert!(world.until("14:00").lateness().is_empty());
    assert_eq!(world.until("23:00").history(), ["11:00 succeeded"]);
    assert_eq!(
        (world.misses(), world.marked()),
        (vec!["13:00 x1".into()], vec![1])
    );
}

type Change<T> = fn(&mut T);

#[test]
fn whatever_keeps_a_run_from_succeeding_it_misses_its_deadline_once_across_restarts() {
    let cases: [(Change<Job>, &str); 3] = [
        (|_| {}, "failed"),
        (|job| job.retry = attempts(2, "1d"), "retrying"),
        (|job| job.nodes = ["elsewhere".into()].into(), "queued"),
    ];
    for (adjust, state) in cases {
        for world in World::on_both("10:00", &Settings::new("here", 7)) {
            let mut world = watch(world, due_by("0 11 * * *", "13:00", adjust));
            world.fails(true).until("12:00").down_until("12:30");
            world.until("14:00").down_until("15:00").until("23:00");
            assert_eq!(world.history(), [format!("11:00 {state}")]);
            assert_eq!(world.misses(), ["13:00 x1"], "{state}");
            assert_eq!(world.marked(), [1]);
        }
    }
}

#[test]
fn a_retry_or_a_backfill_in_time_meets_it_and_a_plain_trigger_does_not() {
    let mends: [(Change<Machine>, usize); 3] = [
        (|job| _ = job.backfill(Occurrence::point(at("11:00"))), 0),
        (|job| _ = job.backfill(Occurrence::point(at("09:00"))), 1),
        (|job| _ = job.trigger(None, None), 1),
    ];
    for (mend, misses) in mends {
        let mut world = report(|_| {});
        world.fails(true).until("12:00").fails(false).ask(mend);
        assert_eq!(world.until("23:00").misses().len(), misses);
        assert!(
            world
                .runs()
                .iter()
                .all(|run| run.deadline_at.is_some() == (run.id.number == 1))
        );
    }
    let mut world = report(|_| {});
    world.fails(true).until("12:00").fails(false);
    world
        .simulation
        .act(|pass| pass.retry(&id(1)))
        .expect("a retry");
    assert!(world.until("23:00").misses().is_empty());
}

#[test]
fn a_success_counts_from_its_end_though_the_database_was_away() {
    for (takes, misses) in [("1h", 0), ("150m", 1)] {
        let mut world = report(|_| {});
        world.takes(takes).until("11:30").simulation.begin_outage();
        world
            .until("14:00")
            .simulation
            .end_outage()
            .expect("a store");
        assert_eq!(world.until("15:00").misses().len(), misses);
        assert!(world.lateness().is_empty());
    }
}

#[test]
fn each_occurrence_that_is_skipped_for_overlap_has_its_own() {
    let mut world = watched(due_by("0 * * * *", "90m", |_| {}));
    world
        .until("10:30")
        .takes("200m")
        .until("11:30")
        .takes("1m");
    world
        .until("14:30")
        .ask(|job| job.backfill(Occurrence::point(at("14:00"))));
    world.until("23:00");
    assert_eq!(world.misses(), ["12:30 x1", "13:30 x1", "14:30 x1"]);
    let skip = world
        .runs()
        .into_iter()
        .find(|run| run.id.number == 2)
        .expect("a skip");
    assert_eq!(crate::world::describe(&skip), "12:00 overlap x3");
    assert_eq!(
        (skip.deadline_at, skip.missed_deadline),
        (Some(at("13:30")), true)
    );
}

#[test]
fn an_occurrence_that_is_skipped_on_purpose_has_none() {
    let mut world = report(|job| job.nodes = ["elsewhere".into()].into());
    world.until("12:00").ask(Machine::pause);
    world.until("Wed 20:00");
    assert_eq!(world.history(), ["11:00 paused x1", "Tue 11:00 paused x2"]);
    assert_eq!((world.misses(), world.marked()), (vec![], vec![]));
}

#[test]
fn a_holiday_moves_the_deadline_of_a_run_and_of_a_skip() {
    for is_down in [false, true] {
        let mut job = observing("0 11 * * TUE", HolidayRule::Next, &["Tue"]);
        (job.deadline, job.catch_up) = (deadline("13:00"), CatchUp::None);
        let mut world = watched(job);
        match is_down {
            true => world.down_until("Wed 12:00"),
            false => world.fails(true),
        };
        assert_eq!(world.until("Thu 20:00").misses(), ["Wed 13:00 x1"]);
    }
}

#[test]
fn a_time_of_day_follows_the_zone_through_a_clock_change() {
    let mut job = due_by("0 23 * * *", "07:00", |_| {});
    job.deadline.as_mut().expect("a deadline").zone = find_zone("Europe/London").expect("a zone");
    let mut world = watch(World::empty("2026-03-27T12:00Z"), job);
    world.fails(true).until("2026-03-29T12:00Z");
    assert_eq!(
        world.misses(),
        ["2026-03-28T07:00:00Z x1", "2026-03-29T06:00:00Z x1"]
    );
}

#[test]
fn a_years_outage_makes_one_alert_and_later_deadlines_keep_their_times() {
    let mut world = watched(due_by("*/20 * * * *", "50m", |_| {}));
    world
        .until("10:00")
        .down_until("2027-03-02T10:00Z")
        .until("2027-03-02T12:00Z");
    // The newest runs. Of the skipped ones, those of 09:20 and 09:40 are not yet overdue.
    let overdue = format!("2027-03-02T10:00:00Z x{}", 365 * 72 - 3);
    let rest = [
        "2027-03-02T10:10:00Z x1".into(),
        "2027-03-02T10:30:00Z x1".into(),
    ];
    assert_eq!(world.misses(), [&[overdue][..], &rest].concat());
}

#[test]
fn an_outage_that_is_counted_in_slices_makes_one_alert() {
    let mut job = observing("*/7 * * * * *", HolidayRule::Skip, &[]);
    job.deadline = deadline("1s");
    let mut world = watched(job);
    world.until("10:00").down_until("2036-03-03T10:00Z");
    assert!(world.state().handled_until() < Some(at("2036-01-01T00:00Z")));
    assert_eq!(world.until("2036-03-03T10:20Z").misses().len(), 1);
}

#[test]
fn an_occurrence_that_waits_to_be_caught_up_misses_it_on_time_and_only_once() {
    let mut world = watched(due_by("0 * * * *", "30m", |job| {
        job.catch_up = CatchUp::ALL
    }));
    world
        .until("10:00")
        .takes("150m")
        .down_until("12:10")
        .takes("0s");
    world.until("20:00");
    // The run of 11:00 holds up those of 12:00, 13:00 and 14:00 until 14:40.
    assert_eq!(
        world.misses(),
        ["12:10 x1", "12:30 x1", "13:30 x1", "14:30 x1"]
    );
    assert_eq!(world.marked().len(), 4);
    assert!(world.lateness().is_empty());
}

#[test]
fn each_event_of_a_long_queue_has_its_own_and_the_state_stays_small() {
    for world in World::on_both("10:00", &Settings::new("here", 7)) {
        let mut world = watch(world, due_by("on user session ends", "100m", |_| {}));
        let ended = event(EventKind::SessionEnds, EventOutcome::Success, None);
        world
            .takes("1m")
            .ask(|job| (0..500).for_each(|_| drop(job.event(ended.clone()))));
        assert!(serde_json::json!(world.state()).to_string().len() < 6000);
        assert!(world.until("11:39:59").marked().is_empty());
        assert_eq!(world.until("11:40").marked(), Vec::from_iter(101..=500));
        assert_eq!(world.until("Tue 10:00").misses(), ["11:40 x400"]);
        assert!(world.lateness().is_empty() && !world.state().has_more_deadlines());
    }
}

#[test]
fn a_manual_run_has_one_only_where_there_is_no_schedule() {
    for (schedule, misses) in [("", vec!["12:30 x1"]), ("0 9 * * *", vec![])] {
        let mut world = watched(due_by(schedule, "30m", |_| {}));
        world
            .takes("1h")
            .ask(|job| job.trigger(Some(at("12:00")), None));
        assert_eq!(world.until("20:00").misses(), misses);
    }
}

#[test]
fn lateness_ends_with_a_later_success_or_an_acknowledgement() {
    let ends: [fn(&mut World); 3] = [
        |world| _ = world.until("Tue 11:00"),
        |world| {
            (world
                .simulation
                .act(|pass| pass.acknowledge_run(&id(1), &word())))
            .expect("an ack")
        },
        |world| {
            let all = FileChoice::Failed;
            let closed = world
                .simulation
                .act(|pass| pass.acknowledge_job(&name("job"), &all, &word()));
            closed.expect("an ack");
        },
    ];
    for end in ends {
        let mut world = report(|job| job.catch_up = CatchUp::None);
        assert_eq!(
            world.down_until("12:00").until("Tue 10:00").lateness(),
            [
                "deadline: job-1 missed its deadline of Mon 2026-03-02 13:00:00 UTC, and was skipped (missed)"
            ]
        );
        end(&mut world);
        assert!(world.lateness().is_empty());
    }
}

#[test]
fn an_edit_leaves_open_deadlines_as_they_are_unless_it_removes_the_key() {
    for (edited, misses) in [(deadline("15:00"), vec!["13:00 x1"]), (None, vec![])] {
        let mut world = report(|job| job.overlap = Overlap::Queue);
        world.fails(true).until("12:00");
        world.define("job", job("0 11 * * *", |job| job.deadline = edited));
        assert_eq!(world.until("20:00").misses(), misses);
    }
}

#[test]
fn nothing_is_raised_for_a_deadline_that_passes_under_maintenance() {
    for rule in [MaintenanceRule::Skip, MaintenanceRule::Defer] {
        for from in ["10:30", "12:00"] {
            let mut world = report(|job| job.catch_up = CatchUp::ALL);
            world
                .takes("3h")
                .until(from)
                .maintain(terms(Covered::All, rule), "15:00");
            world.until("23:00");
            assert_eq!((world.misses(), world.marked()), (vec![], vec![]), "{from}");
        }
    }
}

#[test]
fn a_deferred_occurrence_keeps_a_deadline_that_comes_after_the_maintenance() {
    let mut world = report(|_| {});
    world
        .takes("2h")
        .maintain(terms(Covered::All, MaintenanceRule::Defer), "12:00");
    assert_eq!(world.until("23:00").misses(), ["13:00 x1"]);
}

#[test]
fn a_miss_from_before_a_maintenance_is_told_at_its_end() {
    let mut world = report(|_| {});
    world.fails(true).until("12:00").simulation.crash();
    world
        .until("14:00")
        .maintain(terms(Covered::All, MaintenanceRule::Skip), "15:00");
    assert_eq!(world.until("23:00").misses(), ["15:00 x1"]);
}

#[test]
fn of_the_deadlines_in_an_outage_only_those_under_maintenance_are_dropped() {
    for catch_up in [CatchUp::None, CatchUp::ALL] {
        // Those of 11:30, 12:30 and 13:30 pass, and the window has the last or the first.
        for (from, until) in [("13:20", "13:40"), ("11:20", "11:40")] {
            let mut world = watched(due_by("0 * * * *", "30m", |job| job.catch_up = catch_up));
            let mut once = terms(Covered::All, MaintenanceRule::Defer);
            once.recurrence = Some(Recurrence {
                name: "daily".into(),
                schedule: format!("20 {} * * *", &from[..2])
                    .parse()
                    .expect("a schedule"),
                duration: at(from).duration_until(at(until)).unsigned_abs(),
            });
            let all = [("daily".into(), once)].into();
            (world.simulation.define_maintenances(&all)).expect("it is defined");
            world.takes("1m").down_until("13:50").until("13:55");
            assert_eq!(world.misses(), ["13:50 x2"], "{catch_up:?} {from}");
        }
    }
}
