//! What counts as failing or late, and what is told of it.

use std::num::NonZeroU64;

use serde_json::json;
use tocsin_api::Verdict;
use tocsin_engine::{Acknowledgement, AlertKind, Job, Overlap, RunId, RunState};
use tocsin_runtime::{Error, FileChoice, Health, read_verdict};
use tocsin_schedule::Occurrence;
use tocsin_store::OPEN_FAILURES_KEPT;

use crate::alerts::{alerts, told, watched};
use crate::files::watching;
use crate::world::{World, at, attempts, job, name};

fn id(number: i64) -> RunId {
    RunId {
        job: name("job"),
        number,
    }
}

pub(crate) fn word() -> Acknowledgement {
    Acknowledgement {
        at: at("10:00"),
        by: "ops".into(),
        note: Some("sent by hand".into()),
    }
}

fn inbox(adjust: impl FnOnce(&mut Job)) -> World {
    watched(watching("on new file arrives", adjust))
}

impl World {
    fn verdict(&self) -> Verdict {
        let now = self.simulation.now();
        let verdict = self
            .simulation
            .store()
            .read(|db| read_verdict(db, &Health::Working, now, 100));
        verdict.expect("the store works")
    }

    fn open(&self) -> u64 {
        self.verdict().failing.iter().map(|it| it.open).sum()
    }

    pub(crate) fn lateness(&self) -> Vec<String> {
        let late = self.verdict().late.into_iter();
        late.map(|it| format!("{}: {}", it.cause, it.summary))
            .collect()
    }

    fn last_alert(&self) -> String {
        alerts(self).pop().expect("an alert").summary
    }

    /// Runs the job once, at once.
    fn runs_for(&mut self, payload: Option<serde_json::Value>, fails: bool) -> &mut Self {
        self.fails(fails).ask(|job| job.trigger(None, payload));
        self.wake()
    }

    fn retries(&mut self, number: i64) -> Result<(), Error> {
        self.simulation.act(|pass| {
            pass.refuse_needless_retry(&id(number))?;
            pass.retry(&id(number))
        })
    }

    pub(crate) fn acknowledges_all(&mut self) -> u64 {
        let closed = self
            .simulation
            .act(|pass| pass.acknowledge_job(&name("job"), &FileChoice::Failed, &word()));
        closed.expect("the job exists")
    }
}

#[test]
fn one_files_success_does_not_mend_anothers_failure() {
    let mut world = inbox(|_| {});
    world.fails(true).arrives("po-17.edi", "a").until("10:01");
    world.fails(false).arrives("po-18.edi", "a").until("10:02");
    assert_eq!(told(&world), ["10:00 failed x1"]);
    assert_eq!(
        world.last_alert(),
        "job failed on /in/po-17.edi: it exited with status 1"
    );
    assert_eq!(
        world.verdict().failing[0].summary,
        "failed on po-17.edi: it exited with status 1"
    );

    world.takes("10s").retries(1).unwrap();
    assert_eq!(
        world.verdict().failing[0].summary,
        "failed on po-17.edi, and is being tried again"
    );
    assert!(world.until("10:03").verdict().ok);
    assert_eq!(told(&world)[1..], ["10:02:10 recovered x0"]);
}

#[test]
fn a_new_version_mends_a_file_whose_old_run_then_needs_no_retry() {
    let mut world = inbox(|_| {});
    world.fails(true).arrives("a", "bad").until("10:01");
    assert!(
        world
            .fails(false)
            .arrives("a", "good")
            .until("10:02")
            .verdict()
            .ok
    );
    let refusal = world.retries(1).unwrap_err().to_string();
    assert!(
        refusal.contains("job-2 has taken its file since"),
        "{refusal}"
    );
}

#[test]
fn a_cancelled_file_is_a_failure_and_is_told() {
    let mut world = inbox(|_| {});
    world
        .takes("1h")
        .arrives("a", "a")
        .ask(|job| job.cancel(&id(1)))
        .unwrap();
    assert_eq!(world.until("10:01").open(), 1);
    assert_eq!(
        world.last_alert(),
        "job was cancelled on /in/a, which counts as failed"
    );
}

#[test]
fn only_a_later_success_mends_an_occurrence() {
    let mut world = watched(job("0 11 * * *", |_| {}));
    world
        .fails(true)
        .until("Tue 12:00")
        .fails(false)
        .retries(1)
        .unwrap();
    world.ask(|job| job.backfill(Occurrence::point(at("2026-02-20T11:00Z"))));
    assert_eq!(
        world.until("Tue 13:00").verdict().failing[0].run,
        Some(id(2))
    );
    assert_eq!(world.runs_for(Some(json!(1)), false).open(), 1);
    assert!(alerts(&world).iter().all(|it| it.kind == AlertKind::Failed));
    assert!(world.runs_for(None, false).verdict().ok);
    assert_eq!(world.last_alert(), "job has recovered after 2 failed runs");
}

#[test]
fn a_backfill_mends_its_own_occurrence_which_then_needs_no_retry() {
    let mut world = watched(job("0 11 * * *", |_| {}));
    world
        .fails(true)
        .until("12:00")
        .fails(false)
        .ask(|job| job.backfill(Occurrence::point(at("11:00"))));
    assert!(world.until("12:01").verdict().ok);
    assert!(matches!(world.retries(1), Err(Error::NeedlessRetry(..))));
}

#[test]
fn a_payloads_failure_stays_until_it_is_acknowledged() {
    let mut world = watched(job("0 11 * * *", |_| {}));
    world
        .runs_for(Some(json!(1)), true)
        .runs_for(Some(json!(2)), true)
        .fails(false);
    assert_eq!(world.until("12:00").open(), 2);
    for _ in 0..2 {
        world
            .simulation
            .act(|pass| pass.acknowledge_run(&id(1), &word()))
            .unwrap();
    }
    assert_eq!((world.open(), alerts(&world).len()), (1, 2));
    assert_eq!(world.runs()[0].acknowledged.as_deref(), Some(&word()));
    let refusal = world.retries(1).unwrap_err().to_string();
    assert!(
        refusal.contains("ops has acknowledged its failure (sent by hand)"),
        "{refusal}"
    );
    let sound = world
        .simulation
        .act(|pass| pass.acknowledge_run(&id(3), &word()));
    assert!(matches!(
        sound,
        Err(Error::NoOpenFailure(_, RunState::Succeeded))
    ));

    assert_eq!(world.acknowledges_all(), 1);
    assert_eq!(
        world.last_alert(),
        "job has no open failure left, as acknowledged by ops"
    );
}

#[test]
fn a_recovery_waits_until_the_job_is_no_longer_held_up() {
    let mut world = watched(job("* * * * *", |_| {}));
    world
        .fails(true)
        .until("10:01")
        .fails(false)
        .takes("10m")
        .until("10:05")
        .acknowledges_all();
    assert!(
        alerts(&world)
            .iter()
            .all(|it| it.kind != AlertKind::Recovered)
    );
    world.takes("0s").until("10:13");
    assert_eq!(told(&world).last().unwrap(), "10:12 recovered x0");
}

#[test]
fn successes_push_out_no_failure_and_closed_ones_have_a_bound_of_their_own() {
    let mut world = watched(job("", |job| job.keep.runs = 20));
    world.runs_for(Some(json!(1)), true).runs_for(None, true);
    (0..50).for_each(|_| _ = world.runs_for(None, false));
    assert_eq!(
        (world.runs().len(), world.runs_in(RunState::Failed).len()),
        (22, 2)
    );
    (0..30).for_each(|_| _ = world.runs_for(None, true).runs_for(None, false));
    world.simulation.prune().unwrap();
    assert_eq!(world.runs_in(RunState::Failed).len(), 21);

    // A jump of the clock is believed only after a day.
    for hour in 0..26 {
        world
            .until(&format!(
                "2026-06-{:02}T{:02}:00Z",
                1 + hour / 24,
                hour % 24
            ))
            .simulation
            .prune()
            .unwrap();
    }
    assert_eq!((world.runs().len(), &world.runs()[0].id), (21, &id(1)));
}

#[test]
fn past_the_bound_the_oldest_open_failures_become_a_count() {
    let kept = OPEN_FAILURES_KEPT as u64;
    let mut world = World::with(
        "10:00",
        job("* * * * *", |job| {
            (job.keep.runs, job.repeat) = (1, NonZeroU64::new(kept + 30));
        }),
    );
    world
        .runs_for(Some(json!(1)), true)
        .until("Tue 12:00")
        .simulation
        .prune()
        .unwrap();
    assert_eq!((world.open(), world.runs().len() as u64), (kept + 31, kept));
    assert_eq!(world.runs_for(None, false).open(), 1);
    assert_eq!(world.verdict().failing[0].summary, "1 earlier run failed");
    assert_eq!((world.acknowledges_all(), world.open()), (1, 0));
}

#[test]
fn a_job_that_skips_is_late_whatever_its_newest_record() {
    let mut world = watched(job("every 3s", |_| {}));
    let queued = world
        .takes("300s")
        .until("10:00:10")
        .ask(|job| job.trigger(None, None));
    world.ask(|job| job.cancel(&queued)).unwrap();
    assert!(
        world.lateness()[0].starts_with("overlap: job-1 is still running; "),
        "{:?}",
        world.lateness()
    );
    assert_eq!(world.verdict().summary, "1 job is late");
}

#[test]
fn one_jobs_long_queue_hides_no_other_late_job() {
    let mut world = World::with("10:00", job("", |_| {}));
    world.takes("1h").define("other", job("", |_| {}));
    for (job, count) in [("job", 106), ("other", 2)] {
        for _ in 0..count {
            world
                .simulation
                .act(|pass| Ok(pass.job(&name(job))?.trigger(None, None)))
                .unwrap();
        }
    }
    assert!(world.until("10:00:59").verdict().ok);
    assert_eq!(
        world.until("10:01").lateness(),
        [
            "behind: job-2 waits for job-1, which is running",
            "behind: other-2 waits for other-1, which is running"
        ]
    );
}

#[test]
fn a_run_that_holds_up_files_for_an_hour_is_stuck_once() {
    let mut world = inbox(|_| {});
    world
        .takes("3d")
        .arrives("hung", "a")
        .takes("0s")
        .until("10:30");
    (0..19).for_each(|n| _ = world.arrives(&n.to_string(), "a"));
    world.until("Wed 10:00");
    assert_eq!(
        world.last_alert(),
        "job is stuck on /in/hung: job-1 has held up others for an hour"
    );
    assert_eq!(
        world.lateness(),
        ["stuck: job-1 is stuck, and still running"]
    );
    assert!(world.until("Thu 11:00").verdict().ok);
    assert_eq!(told(&world), ["11:30 stuck x1", "Thu 10:00 unstuck x0"]);
}

#[test]
fn a_run_is_stuck_after_an_hour_and_five_times_its_usual_time() {
    for (usual, stuck_at) in [("1s", "13:00"), ("20m", "13:40")] {
        let mut world = watched(job("0 11,12 * * *", |job| job.overlap = Overlap::Allow));
        world.takes(usual).until("11:30").takes("9h").until("20:00");
        assert_eq!(told(&world), [format!("{stuck_at} stuck x1")]);
        assert!(
            world
                .last_alert()
                .ends_with(&format!("where {usual} is usual"))
        );
    }
    let mut world = watched(job("0 11 * * *", |_| {}));
    assert!(world.takes("9h").until("19:00").verdict().ok);
}

#[test]
fn jobs_that_wait_for_the_clock_are_told_of_once() {
    let mut world = watched(job("0 * * * *", |_| {}));
    world.until("12:00").set_clock("09:00").down_until("09:30");
    assert_eq!(
        world.lateness(),
        ["clock: the clock was set back; it waits 2h 30m for it, or for a reset"]
    );
    assert!(world.until("12:30").verdict().ok);
    assert_eq!(
        told(&world),
        ["09:00 clock_behind x1", "11:59 clock_caught_up x0"]
    );
}

#[test]
fn a_skip_behind_a_run_that_has_not_started_says_so() {
    let mut settings = tocsin_runtime::Settings::new("here", 7);
    settings.max_running = 1;
    let mut world = crate::alerts::watch(
        World::with_settings("10:00", settings),
        job("* * * * *", |_| {}),
    );
    world.takes("1h").define("other", job("", |_| {}));
    world
        .simulation
        .act(|pass| Ok(pass.job(&name("other"))?.trigger(None, None)))
        .unwrap();
    assert_eq!(
        world.until("10:02").last_alert(),
        "job skipped an occurrence, because job-1 was still queued"
    );
    assert!(
        world.lateness()[0].contains("job-1 is still queued for a place under the server's limit")
    );
}

#[test]
fn a_pause_is_named_as_the_cause_of_what_it_holds() {
    let mut world = inbox(|job| job.retry = attempts(2, "5m"));
    world.fails(true).arrives("a", "a").until("10:01");
    assert_eq!(
        world.lateness(),
        ["retry: job-1 failed: it exited with status 1 · attempt 2 is due in 4m"]
    );
    world.ask(|job| job.pause());
    assert_eq!(
        world.lateness(),
        ["paused: job-1 waits for the job to be resumed"]
    );
}

#[test]
fn a_failure_that_outlasts_the_success_which_made_up_for_it_needs_no_retry() {
    let mut world = watched(job("0 11 * * *", |job| job.keep.runs = 20));
    world
        .fails(true)
        .until("12:00")
        .fails(false)
        .ask(|job| job.backfill(Occurrence::point(at("11:00"))));
    (0..25).for_each(|_| _ = world.wake().runs_for(None, false));
    assert_eq!((&world.runs()[0].id, world.runs().len()), (&id(1), 21));
    assert!(matches!(world.retries(1), Err(Error::NeedlessRetry(..))));
}

#[test]
fn an_acknowledged_failure_is_never_called_a_recovery_and_a_retry_is_left_to_finish() {
    let mut world = watched(job("", |job| {
        job.on_failure = tocsin_engine::OnFailure::Pause
    }));
    world.runs_for(None, true).takes("1m").retries(1).unwrap();
    assert_eq!((world.acknowledges_all(), world.open()), (0, 1));
    assert_eq!(world.until("10:02").acknowledges_all(), 1);
    world.ask(|job| job.resume());
    assert!(
        world
            .last_alert()
            .starts_with("job has no open failure left, as acknowledged by ops")
    );
}

#[test]
fn a_run_that_keeps_another_job_from_their_pool_for_an_hour_is_stuck() {
    let mut world = watched(job("", |_| {}));
    let pools = [("one".to_owned(), std::num::NonZeroU32::MIN)].into();
    world
        .simulation
        .store()
        .write(|db| db.set_pools(&pools))
        .unwrap();
    let pooled = |schedule| job(schedule, |job| job.pool = Some("one".into()));
    world
        .define("job", pooled("30 10 * * *"))
        .define("other", pooled("5 13 * * *"));
    assert!(world.takes("9h").until("13:05").verdict().ok);
    assert_eq!(told(world.until("15:00")), ["14:05 stuck x1"]);
    assert_eq!(
        world.last_alert(),
        "job is stuck: job-1 has held up others for an hour"
    );
    assert!(
        world
            .lateness()
            .contains(&"slot: other-1 waits for a place in the pool `one`".into())
    );
}

#[test]
fn after_a_recovery_any_trouble_is_told_at_once() {
    let mut world = watched(job("* * * * *", |_| {}));
    world
        .takes("90s")
        .fails(true)
        .until("10:02:45")
        .takes("0s")
        .fails(false)
        .until("10:03");
    world.takes("90s").until("10:05");
    assert_eq!(
        told(&world),
        [
            "10:02 overlap x1",
            "10:02:30 failed x1",
            "10:03 recovered x0",
            "10:05 overlap x1"
        ]
    );
}

#[test]
fn removing_a_failing_job_closes_its_failures_and_says_so() {
    let mut world = watched(job("", |_| {}));
    world.runs_for(None, true).ask(|job| job.make_absent());
    assert!(
        world.verdict().failing[0]
            .summary
            .ends_with("the job has left the jobs file")
    );
    world
        .simulation
        .act(|pass| pass.forget(&name("job")))
        .unwrap();
    assert!(world.verdict().ok);
    assert_eq!(
        world.last_alert(),
        "job was removed, which closes its failures"
    );
}
