//! Periods in which jobs start nothing, and pauses that end by themselves.

mod files;
mod holding;
mod servers;

use tocsin_engine::MaintenanceRule::{Defer, Skip};
use tocsin_engine::{CatchUp, Covered, Job, MaintenanceRule, MaintenanceTerms, OnFailure};
use tocsin_runtime::{End, Settings};

use crate::alerts::{told, watched};
use crate::world::{World, at, job, name, span};

const HOURLY: &str = "0 * * * *";

pub(crate) fn terms(covered: Covered, rule: MaintenanceRule) -> MaintenanceTerms {
    MaintenanceTerms {
        covered,
        rule,
        note: None,
        recurrence: None,
    }
}

pub(crate) fn named(job: &str) -> Covered {
    let (tags, jobs) = ([].into(), [name(job)].into());
    Covered::Some { tags, jobs }
}

fn tagged(tag: &str) -> Covered {
    let (tags, jobs) = ([tag.into()].into(), [].into());
    Covered::Some { tags, jobs }
}

impl World {
    /// Starts a maintenance that lasts until `until`, or for good if that is empty. Gives its id.
    pub(crate) fn maintain(&mut self, terms: MaintenanceTerms, until: &str) -> String {
        let end = if until.is_empty() {
            End::OnRequest
        } else {
            End::At(at(until))
        };
        let started = (self.simulation).act(|pass| pass.start_maintenance(terms, end, "ops"));
        started.expect("it starts").0.id()
    }

    fn maintain_all(&mut self, rule: MaintenanceRule, until: &str) -> &mut Self {
        self.maintain(terms(Covered::All, rule), until);
        self
    }

    pub(crate) fn end_maintenance(&mut self, id: &str) -> &mut Self {
        (self.simulation.act(|pass| pass.end_maintenance(id))).expect("it ends");
        self
    }
}

fn hourly(catch_up: CatchUp) -> Job {
    job(HOURLY, |job| job.catch_up = catch_up)
}

#[test]
fn occurrences_are_skipped_with_the_note_and_raise_nothing() {
    let mut world = watched(hourly(CatchUp::ALL));
    for (from, until, note) in [("10:30", "12:30", "disks"), ("12:30", "14:00", "kernel")] {
        let mut terms = terms(Covered::All, Skip);
        terms.note = Some(note.into());
        world.until(from).maintain(terms, until);
    }
    world.until("14:10");
    let expected = [
        "11:00 maintenance x2",
        "13:00 maintenance x1",
        "14:00 succeeded",
    ];
    assert_eq!(world.history(), expected);
    let notes = Vec::from_iter(world.runs().into_iter().map(|run| run.note));
    assert_eq!(notes, [Some("disks".into()), Some("kernel".into()), None]);
    assert_eq!(told(&world), [""; 0]);
}

#[test]
fn catch_up_decides_on_what_was_deferred() {
    let cases: [(_, &[&str]); 3] = [
        (CatchUp::Latest, &["11:00 missed x1", "12:00 succeeded"]),
        (CatchUp::None, &["11:00 missed x2"]),
        (CatchUp::ALL, &["11:00 succeeded", "12:00 succeeded"]),
    ];
    for (catch_up, expected) in cases {
        for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
            world
                .define("job", hourly(catch_up))
                .maintain_all(Defer, "");
            assert!(world.until("12:30").history().is_empty());
            assert_eq!(
                world.end_maintenance("1").until("12:31").history(),
                expected
            );
            assert!(world.starts().iter().all(|start| start == "12:30"));
        }
    }
}

#[test]
fn an_occurrence_has_the_same_fate_if_no_server_was_up() {
    let mut world = World::with("10:00", hourly(CatchUp::ALL));
    world.until("10:30").maintain_all(Skip, "12:30");
    world.down_until("14:30").until("14:31");
    let expected = ["11:00 maintenance x2", "13:00 succeeded", "14:00 succeeded"];
    assert_eq!(world.history(), expected);
}

#[test]
fn defer_wins_over_skip_where_it_runs_more() {
    let cases: [(_, &[&str]); 3] = [
        (
            CatchUp::Latest,
            &[
                "11:00 maintenance x1",
                "12:00 succeeded",
                "13:00 maintenance x1",
            ],
        ),
        (CatchUp::None, &["11:00 maintenance x3"]),
        (
            CatchUp::ALL,
            &["11:00 succeeded", "12:00 succeeded", "13:00 maintenance x1"],
        ),
    ];
    for (catch_up, expected) in cases {
        let mut world = World::with("10:00", hourly(catch_up));
        world
            .maintain_all(Skip, "13:30")
            .maintain_all(Defer, "12:30");
        assert_eq!(world.until("13:31").history(), expected);
        assert!(world.starts().iter().all(|start| start == "13:30"));
    }
}

#[test]
fn a_tag_covers_jobs_that_get_it_later_and_lets_go_of_those_that_lose_it() {
    let with_tag = |tag: &str| job(HOURLY, |job| job.tags = vec![tag.into()]);
    let mut world = World::with("10:00", with_tag("web"));
    world.maintain(terms(tagged("db"), Defer), "");
    world
        .until("11:30")
        .define("job", with_tag("DB"))
        .define("new", with_tag("db"));
    world
        .until("12:30")
        .define("job", with_tag("web"))
        .until("12:40");
    assert_eq!(world.starts(), ["11:00", "12:30"]);
    assert!(world.runs().iter().all(|run| run.job == name("job")));
}

#[test]
fn asking_twice_makes_one_maintenance() {
    let mut world = World::empty("10:00");
    let start = |world: &mut World| {
        let (terms, end) = (terms(Covered::All, Skip), End::After(span("1h")));
        let started = (world.simulation).act(|pass| pass.start_maintenance(terms, end, "ops"));
        started
            .map(|(it, is_new)| (it.number, is_new))
            .expect("it starts")
    };
    assert_eq!(start(&mut world), (1, true));
    assert_eq!(start(world.until("10:00:02")), (1, false));
    assert_eq!(start(world.until("10:50")), (2, true));
}

#[test]
fn ending_a_maintenance_resumes_no_paused_job() {
    let mut world = World::with("10:00", hourly(CatchUp::Latest));
    world.maintain_all(Defer, "11:30").ask(|job| job.pause());
    assert_eq!(world.until("12:30").history(), ["11:00 paused x2"]);
}

#[test]
fn an_edit_or_a_reset_accounts_for_what_was_deferred() {
    let mut world = World::with("10:00", hourly(CatchUp::Latest));
    world.maintain_all(Defer, "12:00").until("11:00:10");
    world
        .define("job", job("0 11 * * *", |_| {}))
        .until("12:10");
    assert_eq!(
        (world.history(), world.starts()),
        (vec!["11:00 succeeded".into()], vec!["12:00".into()])
    );
    world
        .maintain_all(Defer, "")
        .until("Tue 11:00:10")
        .ask(|job| job.reset());
    assert_eq!(world.history()[1..], ["Tue 11:00 missed x1"]);
}

#[test]
fn a_clock_that_is_set_back_neither_ends_a_maintenance_nor_brings_one_back() {
    let mut world = World::with("10:00", job("", |_| {}));
    world
        .maintain_all(Skip, "")
        .set_clock("09:00")
        .ask(|job| job.trigger(None, None));
    assert_eq!(world.until("09:30").history(), ["09:00 queued"]);
    world
        .end_maintenance("1")
        .set_clock("09:10")
        .ask(|job| job.trigger(None, None));
    assert_eq!(world.until("09:11").starts(), ["09:30", "09:10"]);
}

#[test]
fn a_pause_ends_by_itself_and_what_follows_is_caught_up() {
    let mut world = World::with("10:00", hourly(CatchUp::ALL));
    world.ask(|job| job.pause_until(Some(at("12:00")), None));
    world.down_until("13:30").until("13:31");
    assert_eq!(
        world.history(),
        ["11:00 paused x1", "12:00 succeeded", "13:00 succeeded"]
    );
    world.ask(|job| job.pause_until(Some(at("13:40")), None));
    world.ask(|job| job.pause_until(None, None));
    assert!(world.until("15:00").state().pause().is_some());
}

#[test]
fn the_pause_for_a_failure_outlasts_one_for_a_time() {
    let pausing = job(HOURLY, |job| job.on_failure = OnFailure::Pause);
    let mut world = World::with("10:00", pausing);
    world.fails(true).takes("10m").until("11:05");
    world.ask(|job| job.pause_until(Some(at("11:30")), None));
    world.until("12:30");
    assert_eq!(world.history(), ["11:00 failed", "12:00 paused x1"]);
}

#[test]
fn a_backlog_that_is_too_old_may_end_in_skips() {
    let (window, limit) = (span("30m"), CatchUp::LIMIT);
    let mut world = World::with("10:00", hourly(CatchUp::All { window, limit }));
    world
        .maintain_all(Defer, "11:30")
        .maintain_all(Skip, "12:45");
    assert_eq!(
        world.down_until("12:50").history(),
        ["11:00 maintenance x2"]
    );
}
