//! Jobs with more active runs than a pass loads.

use std::collections::BTreeSet;

use tocsin_engine::{Job, Overlap, RunId, RunState};
use tocsin_runtime::Settings;
use tocsin_store::Work;

use crate::alerts::{told, watched};
use crate::files::watching;
use crate::world::{World, at, attempts, job, name, span};

/// Enough that most are not loaded.
const MANY: usize = 100;

fn overlapping(adjust: impl FnOnce(&mut Job)) -> Job {
    job("", |job| {
        job.overlap = Overlap::Allow;
        adjust(job);
    })
}

fn retried_hourly() -> Job {
    overlapping(|job| job.retry = attempts(2, "1h"))
}

impl World {
    /// Triggers `count` runs at once, and makes the passes that are then due.
    pub(crate) fn trigger_many(&mut self, called: &str, count: usize) -> &mut Self {
        let triggered = self.simulation.act(|pass| {
            let job = pass.job(&name(called))?;
            (0..count).for_each(|_| drop(job.trigger(None, None)));
            Ok(())
        });
        triggered.expect("the job exists");
        self.pass_time("0s")
    }

    pub(crate) fn pass_time(&mut self, length: &str) -> &mut Self {
        let end = self.simulation.now() + span(length);
        self.simulation.run_until(end).expect("the store works");
        self
    }

    /// Triggers a run each second.
    pub(crate) fn trigger_in_turn(&mut self, count: usize) -> &mut Self {
        (0..count).for_each(|_| _ = self.trigger_many("job", 1).pass_time("1s"));
        self
    }

    pub(crate) fn count(&self, state: RunState) -> usize {
        self.runs_in(state).len()
    }

    fn starts_at(&self, time: &str) -> usize {
        self.starts().iter().filter(|it| *it == time).count()
    }

    /// Checks that a pass costs no more once `add` has made `more` runs than after the first sixty.
    pub(crate) fn assert_passes_stay_small(&mut self, more: usize, add: impl Fn(&mut Self, usize)) {
        let mut cost = |count| -> Work {
            add(self, count);
            self.work_of(|world| add(world, 1)).1
        };
        let (few, many) = (cost(60), cost(more));
        assert!(
            many.rows_read <= few.rows_read
                && many.rows_written <= few.rows_written
                && many.steps <= few.steps + few.steps / 10,
            "{few:?} became {many:?}"
        );
    }
}

/// `MANY` runs that failed a second apart from 10:00, and wait an hour for their retries.
fn with_retries() -> World {
    let mut world = World::with("10:00", retried_hourly());
    world.fails(true).trigger_in_turn(MANY).fails(false);
    world
}

#[test]
fn files_that_wait_to_retry_add_nothing_to_a_pass() {
    for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
        let inbox = watching("on new file arrives", |job| {
            (job.overlap, job.retry) = (Overlap::Allow, attempts(2, "1h"));
        });
        world.define("job", inbox).fails(true);
        world.assert_passes_stay_small(140, |world, count| {
            for _ in 0..count {
                let file = world.starts().len().to_string();
                world.arrives(&file, "text").pass_time("0s");
            }
        });
        assert_eq!(world.count(RunState::Retrying), 202);
        let (_, most) = world.work_of(|world| _ = world.fails(false).until("11:00"));
        assert_eq!(
            (world.starts_at("11:00"), world.state().unfinished()),
            (202, 0)
        );
        assert!(most.rows_read < 202, "{most:?}");
    }
}

#[test]
fn running_attempts_add_nothing_to_a_pass() {
    for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
        world.define("job", overlapping(|_| {})).takes("1h");
        world.assert_passes_stay_small(800, |world, count| _ = world.trigger_many("job", count));
        assert_eq!(world.count(RunState::Running), 862);
        let state = world.until("11:00").state();
        assert_eq!((state.unfinished(), state.groups().len()), (0, 0));
        assert_eq!(world.count(RunState::Succeeded), 862);
    }
}

#[test]
fn delayed_runs_add_nothing_to_a_pass() {
    for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
        world.define("job", overlapping(|_| {}));
        world.assert_passes_stay_small(540, |world, count| {
            world.ask(|job| (0..count).for_each(|_| drop(job.trigger(Some(at("11:00")), None))));
        });
        assert_eq!(world.until("12:00").starts_at("11:00"), 602);
    }
}

#[test]
fn each_retry_starts_at_its_own_time() {
    let mut world = with_retries();
    let starts = world.down_until("10:30").until("12:00").starts();
    let (first, second) = starts.split_at(MANY);
    let expected = first.iter().map(|it| it.replacen("10:", "11:", 1));
    assert_eq!(second, Vec::from_iter(expected));
}

#[test]
fn a_pause_holds_the_retries_of_events_but_not_of_triggers_behind_them() {
    let inbox = watching("on new file arrives", |job| {
        (job.overlap, job.retry) = (Overlap::Allow, attempts(2, "1h"));
    });
    let mut world = World::with("10:00", inbox);
    world.fails(true);
    for file in 0..MANY {
        world.arrives(&file.to_string(), "text");
    }
    world.until("10:30").trigger_many("job", 20).fails(false);
    world.ask(|job| job.pause());
    world.until("12:00").ask(|job| job.resume());
    world.until("13:00");
    assert_eq!(
        (world.starts_at("11:30"), world.starts_at("12:00")),
        (20, MANY)
    );
    assert_eq!(world.starts().len(), 2 * (MANY + 20));
}

#[test]
fn a_pause_skips_every_scheduled_run_that_waits_however_short_it_is() {
    let mut settings = Settings::new("here", 7);
    settings.max_running = 1;
    let mut world = World::with_settings("10:00", settings);
    let minutely = job("* * * * *", |job| job.overlap = Overlap::Allow);
    world.takes("9h").define("job", minutely).until("11:41");
    assert_eq!(world.count(RunState::Queued), 100);
    world.ask(|job| job.pause());
    assert_eq!(
        (
            world.count(RunState::Queued),
            world.count(RunState::Skipped)
        ),
        (0, 100)
    );
}

#[test]
fn every_run_keeps_its_definition_through_edits() {
    let mut world = with_retries();
    for timeout in ["1m", "2m"] {
        let mut edited = retried_hourly();
        edited.timeout = Some(span(timeout));
        world.define("job", edited).fails(true).trigger_in_turn(20);
    }
    world.fails(false).until("12:00");
    let assignments = world.assignments.borrow();
    let retries = assignments.iter().filter(|(_, it)| it.id.number == 2);
    let expected = [
        vec![retried_hourly().timeout; MANY],
        vec![Some(span("1m")); 20],
        vec![Some(span("2m")); 20],
    ];
    assert_eq!(
        Vec::from_iter(retries.map(|(_, it)| it.timeout)),
        expected.concat()
    );
}

#[test]
fn a_job_that_may_overlap_no_more_waits_for_runs_that_are_not_loaded() {
    let mut world = World::with("10:00", overlapping(|_| {}));
    world.takes("1h").trigger_many("job", 50).until("10:01");
    world.takes("2h").trigger_many("job", 1).takes("1m");
    world
        .define("job", job("0 11 * * *", |_| {}))
        .trigger_many("job", 1);
    assert_eq!(world.until("13:00").starts()[51..], ["12:01"]);
    assert_eq!(world.count(RunState::Skipped), 1);
}

#[test]
fn a_run_that_replaces_cancels_them_all() {
    let mut world = with_retries();
    world.takes("9h").trigger_many("job", MANY).until("10:30");
    world.define("job", job("", |job| job.overlap = Overlap::Replace));
    world.trigger_many("job", 1);
    assert_eq!(
        (world.count(RunState::Cancelled), world.starts_at("10:30")),
        (2 * MANY, 1)
    );
}

#[test]
fn a_removal_cancels_them_all_even_if_the_job_is_added_again_at_once() {
    for is_added_again in [false, true] {
        let mut world = with_retries();
        world.ask(|job| job.remove());
        if is_added_again {
            world.define("job", retried_hourly());
        }
        assert_eq!(world.pass_time("0s").count(RunState::Cancelled), MANY);
    }
}

#[test]
fn any_of_them_can_be_cancelled() {
    let mut world = with_retries();
    world.takes("9h").trigger_in_turn(MANY).takes("0s");
    let numbers = BTreeSet::from([1, 70, 170]);
    for &number in &numbers {
        let id = RunId {
            job: name("job"),
            number,
        };
        world
            .simulation
            .act(|pass| pass.cancel(&id))
            .expect("it is unfinished");
    }
    let cancelled = world.until("23:00").runs_in(RunState::Cancelled);
    assert_eq!(
        BTreeSet::from_iter(cancelled.iter().map(|run| run.id.number)),
        numbers
    );
    assert_eq!(world.count(RunState::Succeeded), 2 * MANY - 3);
}

#[test]
fn a_crash_loses_each_attempt_once() {
    let mut world = World::with("10:00", retried_hourly());
    world
        .takes("9h")
        .trigger_many("job", MANY)
        .down_until("10:30");
    assert_eq!(world.count(RunState::Running), 0);
    assert_eq!(
        world
            .runs()
            .iter()
            .filter(|run| run.attempts.len() == 1)
            .count(),
        MANY
    );
}

#[test]
fn every_retry_comes_back_with_the_clock() {
    let mut world = World::with("Tue 10:00", retried_hourly());
    world.fails(true).trigger_many("job", MANY);
    world.set_clock("10:00").ask(|_| ());
    assert_eq!(world.until("12:00").starts_at("11:00"), MANY);
}

#[test]
fn every_slow_run_becomes_stuck() {
    let mut world = watched(overlapping(|_| {}));
    world.takes("1m").trigger_many("job", 1).pass_time("1m");
    world.takes("9h").trigger_in_turn(MANY).pass_time("1h");
    let running = world.runs_in(RunState::Running);
    let notes = running.iter().map(|run| serde_json::json!(run.notes));
    assert_eq!(notes.filter(|it| it["is_stuck"] == true).count(), MANY);
    assert!(told(&world).iter().any(|it| it.contains("stuck")));
}

#[test]
fn many_retries_that_fall_due_apart_share_their_passes() {
    let mut world = World::with("10:00", retried_hourly());
    world.fails(true);
    (0..500).for_each(|_| _ = world.trigger_many("job", 1).pass_time("2ms"));
    let (work, _) = world.work_of(|world| _ = world.fails(false).until("11:00:01.1"));
    assert_eq!(world.count(RunState::Succeeded), 500);
    assert!(work.transactions < 250, "{work:?}");
}
