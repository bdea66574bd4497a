//! The warning that comes before a deadline is missed.

use tocsin_engine::{After, AlertKind, Job, Match, Overlap};
use tocsin_runtime::Settings;

use super::deadline;
use crate::alerts::{alerts, watch, watched};
use crate::world::{World, at, attempts, job, name, short};

const DAILY: &str = "0 11 * * *";

fn due_by(by: &str, adjust: impl FnOnce(&mut Job)) -> Job {
    job(DAILY, |job| {
        job.deadline = deadline(by);
        adjust(job);
    })
}

fn after(upstream: &str) -> impl FnOnce(&mut Job) {
    |job| job.after = vec![After::new(name(upstream))]
}

impl World {
    /// When each warning was raised, and whom it blames.
    fn warnings(&self) -> Vec<String> {
        let alerts = alerts(self).into_iter();
        let warnings = alerts
            .filter(|it| it.kind == AlertKind::DeadlineAtRisk)
            .map(|alert| {
                let run = self
                    .runs()
                    .into_iter()
                    .find(|it| Some(&it.id) == alert.run.as_ref());
                let cause = run.and_then(|it| it.at_risk).expect("a risk").job;
                assert!(alert.summary.contains(cause.as_str()), "{}", alert.summary);
                format!("{} {cause}", short(alert.at))
            });
        warnings.collect()
    }

    /// Three days on which each attempt takes an hour.
    fn has_history(&mut self) -> &mut Self {
        assert!(self.takes("1h").until("Thu 10:00").warnings().is_empty());
        self
    }
}

/// `job` waits for `middle`, and that for `source`. They usually end at 14:00, and are due by 16:00.
fn chains(source: fn(&mut Job)) -> [World; 2] {
    World::on_both("10:00", &Settings::new("here", 7)).map(|mut world| {
        world.define("source", job(DAILY, source));
        world.define("middle", job(DAILY, after("source")));
        watch(world, due_by("16:00", after("middle")))
    })
}

#[test]
fn a_run_that_cannot_start_is_warned_of_at_its_last_chance_and_then_missed() {
    let mut world = watched(due_by("13:00", |_| {}));
    world.has_history().define(
        "job",
        due_by("13:00", |job| job.nodes = ["elsewhere".into()].into()),
    );
    world
        .until("Thu 12:30")
        .down_until("Thu 12:40")
        .until("Thu 20:00");
    let told: Vec<_> = alerts(&world)
        .into_iter()
        .map(|it| (short(it.at), it.summary))
        .collect();
    assert_eq!(told.len(), 2);
    assert_eq!(
        (&*told[0].0, &*told[0].1),
        (
            "Thu 12:00",
            "job may miss its deadline of Thu 2026-03-05 13:00:00 UTC: job-4 is not expected to end before Thu 2026-03-05 13:00:00 UTC"
        )
    );
    assert_eq!(told[1].0, "Thu 13:00");
}

#[test]
fn with_too_little_history_there_is_no_estimate() {
    let mut world = watched(due_by("13:00", |_| {}));
    assert_eq!(
        world.takes("3h").until("Thu 20:00").warnings(),
        ["Thu 11:00 job"]
    );
}

#[test]
fn a_retry_is_at_risk_as_soon_as_it_is_set_too_late() {
    for (backoff, warnings) in [("20m", vec![]), ("40m", vec!["Thu 11:30 job"])] {
        let mut world = watched(due_by("13:00", |job| job.retry = attempts(2, backoff)));
        world
            .has_history()
            .takes("30m")
            .fails(true)
            .until("Thu 11:10");
        assert_eq!(
            world.takes("1h").fails(false).until("Thu 20:00").warnings(),
            warnings
        );
    }
}

#[test]
fn a_queued_run_counts_the_one_before_it() {
    let mut world = watched(due_by("12:30", |job| job.overlap = Overlap::Queue));
    world
        .has_history()
        .until("Thu 10:45")
        .ask(|job| job.trigger(None, None));
    assert_eq!(world.until("Thu 20:00").warnings(), ["Thu 11:00 job"]);
    let risk = world
        .runs()
        .pop()
        .and_then(|run| run.at_risk)
        .expect("a risk");
    assert_eq!(risk.expected_at, Some(at("Thu 12:45")));
}

#[test]
fn a_workflow_usually_takes_as_long_as_all_its_steps() {
    let steps = || crate::workflows::workflow("a; b a; c b", |_, _| {}).action;
    let mut world = watched(due_by("15:00", |job| job.action = steps()));
    world.has_history().define(
        "job",
        due_by("15:00", |job| {
            (job.action, job.nodes) = (steps(), ["elsewhere".into()].into());
        }),
    );
    assert_eq!(world.until("Thu 20:00").warnings(), ["Thu 12:00 job"]);
}

#[test]
fn a_slow_job_far_upstream_is_named_when_the_rest_no_longer_fits() {
    for mut world in chains(|_| {}) {
        world
            .has_history()
            .takes("210m")
            .until("Thu 11:10")
            .takes("1h");
        assert_eq!(world.until("Thu 20:00").warnings(), ["Thu 14:00 source"]);
    }
}

#[test]
fn a_retry_far_upstream_is_heard_of_at_once() {
    for mut world in chains(|job| job.retry = attempts(2, "90m")) {
        world
            .has_history()
            .fails(true)
            .until("Thu 11:10")
            .fails(false);
        assert_eq!(world.until("Thu 20:00").warnings(), ["Thu 12:00 source"]);
    }
}

#[test]
fn a_failure_far_upstream_needs_no_history() {
    for mut world in chains(|_| {}) {
        world.takes("10m").fails(true).until("20:00");
        assert_eq!(world.warnings(), ["11:10 source"]);
        let missed = alerts(&world)
            .into_iter()
            .filter(|it| it.kind == AlertKind::Deadline);
        assert_eq!(Vec::from_iter(missed.map(|it| short(it.at))), ["16:00"]);
    }
}

#[test]
fn an_occurrence_that_is_still_to_come_counts_from_its_time() {
    let mut world = World::empty("10:00");
    world.define("source", job("0 14 * * *", |_| {}));
    let mut world = watch(
        world,
        due_by("15:30", |job| {
            after("source")(job);
            job.after[0].rule = Match::SameDate;
        }),
    );
    assert_eq!(
        world.takes("1h").until("Thu 20:00").warnings(),
        ["Thu 11:00 source"]
    );
}

#[test]
fn a_run_that_is_skipped_for_its_upstream_still_misses_its_deadline() {
    let mut world = World::empty("10:00");
    world.define("source", job(DAILY, |_| {}));
    let mut world = watch(
        world,
        due_by("16:00", |job| {
            after("source")(job);
            job.after[0].wait = Some(crate::world::span("1h"));
        }),
    );
    world.takes("8h").until("20:00");
    assert!(world.history().contains(&"11:00 upstream x1".into()));
    assert_eq!(world.misses(), ["16:00 x1"]);
}
