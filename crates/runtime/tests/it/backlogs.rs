//! Long backlogs and crowds of due jobs, which no one pass may be left to deal with.

use std::num::NonZeroU64;
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use jiff::civil::Weekday::{Saturday, Sunday};
use tocsin_engine::{
    CatchUp, HolidayRule, Job, JobHolidays, JobState, Machine, Moment, Notice, Overlap, Run,
    WorkingDays,
};
use tocsin_runtime::{Report, Scheduler, Settings};
use tocsin_schedule::{Budget, Schedule};
use tocsin_store::Store;
use tocsin_testing::Database;

use crate::world::{World, at, definition, job, name, span};

/// Two intervals cannot be counted together, so each occurrence is a step.
pub(crate) fn costly() -> Job {
    let members = ["every 2s", "every 3s"].map(|it| it.parse::<Schedule>().expect("a schedule"));
    job("", |job| job.schedule = Schedule::union(members))
}

fn weekends(rule: HolidayRule) -> Option<JobHolidays> {
    let mut holidays = JobHolidays::new("bank".into(), rule);
    holidays.days = Some(Arc::new(WorkingDays::new([], [Saturday, Sunday])));
    Some(holidays)
}

fn any_job(rng: &mut Rng) -> Job {
    let members = [
        "every 47m",
        "every 71m",
        "*/20 8-10 * * *",
        "0 6,16 * * SAT",
        "DTSTART:20200101T000000Z\nRRULE:FREQ=MINUTELY;INTERVAL=29",
    ];
    let members = rng.choose_multiple(members, 2);
    let rules = [HolidayRule::Skip, HolidayRule::Next, HolidayRule::Previous];
    let all = CatchUp::All {
        window: span(rng.choice(["1h", "3d", "1y"]).expect("a window")),
        limit: NonZeroU64::new(rng.choice([1, 20, u64::MAX]).expect("a limit")).expect("a limit"),
    };
    job("", |job| {
        job.schedule = Schedule::union(members.iter().map(|it| it.parse().expect("a schedule")));
        job.holidays = rules.get(rng.usize(..6)).copied().and_then(weekends);
        job.catch_up = rng
            .choice([CatchUp::Latest, CatchUp::None, all, all])
            .expect("a policy");
        job.jitter = span(rng.choice(["0s", "2h"]).expect("a jitter"));
        job.enabled = rng.u8(..5) > 0;
        job.until = (rng.u8(..5) == 0).then(|| at("Sun 12:00"));
    })
}

/// What has become of a job: its records, what was told of its skips, and its state.
#[derive(Clone, Debug, PartialEq)]
struct Fate(Vec<Run>, Vec<String>, JobState);

impl Fate {
    /// Makes passes at `now` for as long as they are slices, and returns how many there were.
    fn meet(&mut self, job: &Arc<Job>, now: Timestamp, steps: u64) -> usize {
        for passes in 1..10_000 {
            let runs = self.0.iter().filter(|run| !run.state().is_finished());
            let (runs, moment) = (runs.cloned().collect(), Moment { now, seed: 7 });
            let mut machine = Machine::load(name("job"), job.clone(), self.2.clone(), runs, moment);
            machine.tick_within(steps);
            let is_slice = machine.slices_taken() > 0;
            let changes = machine.finish();
            self.0
                .retain(|run| !changes.withdrawn.contains(&run.id.number));
            for run in changes.runs {
                self.0.retain(|old| old.id != run.id);
                self.0.push(run);
            }
            self.0.sort_by_key(|run| run.id.number);
            let skips = (changes.notices.iter()).filter(|it| matches!(it, Notice::Skipped { .. }));
            self.1.extend(skips.map(|notice| format!("{notice:?}")));
            self.2 = serde_json::from_value(serde_json::json!(changes.state)).expect("a state");
            if !is_slice {
                return passes;
            }
            assert_eq!(changes.wake_at, Some(now));
        }
        panic!("no end of slices: {job:?}");
    }
}

#[test]
fn slices_end_with_the_same_records_and_notices_as_one_tick() {
    let (rng, mut sliced_cases) = (&mut Rng::with_seed(16), 0);
    for _ in 0..150 {
        let (job, start) = (Arc::new(any_job(rng)), at("00:00"));
        let moment = Moment {
            now: start,
            seed: 7,
        };
        let state = Machine::create(name("job"), job.clone(), moment)
            .finish()
            .state;
        let mut whole = Fate(Vec::new(), Vec::new(), state);
        let (mut sliced, steps) = (whole.clone(), rng.choice([1, 30, 200]).unwrap());
        let end = start + span("1m") * rng.u32(3000..20_000);
        // The clock then turns out to have been wrong.
        for now in [end, start + span("10m")] {
            assert_eq!(whole.meet(&job, now, u64::MAX), 1);
            sliced_cases += usize::from(sliced.meet(&job, now, steps) > 1);
            assert_eq!(sliced.0, whole.0, "{job:?} at {now} by {steps}");
            assert_eq!(sliced.1, whole.1, "{job:?} at {now} by {steps}");
            assert_eq!(sliced.2.next_run(&job), whole.2.next_run(&job));
        }
    }
    assert!(sliced_cases > 100, "only {sliced_cases} were sliced");
}

#[test]
fn a_reset_after_a_year_with_holidays_counts_a_day_at_a_time() {
    let rule = "DTSTART:20200101T000000Z\nRRULE:FREQ=SECONDLY";
    let dense = job(rule, |job| job.holidays = weekends(HolidayRule::Skip));
    let mut world = World::with("00:00", dense);
    world.simulation.crash();
    let meter = Budget::unlimited();
    world.until("2027-03-01T00:00:00Z").ask(Machine::reset);
    assert!(meter.used() < 365 * 2000, "{}", meter.used());
    let history = world.history();
    assert_eq!(history.len(), 105);
    assert_eq!(
        history[..2],
        ["00:00:01 missed x431999", "Sat 00:00 holiday x172800"]
    );
}

/// A scheduler with `count` jobs like `crowd` from 00:00, and a job called `tick` that is due just after `now`.
fn crowded(store: Store, count: usize, crowd: &Job, now: Timestamp) -> Scheduler {
    let mut scheduler =
        Scheduler::join(store, &Settings::new("here", 7), at("00:00")).expect("it joins");
    let tick = job("* * * * * *", |job| {
        (job.start, job.overlap) = (Some(now + span("1ms")), Overlap::Allow)
    });
    let jobs = (0..count).map(|number| (format!("crowd-{number}"), crowd.clone()));
    let added = scheduler.pass(at("00:00"), |pass| {
        (jobs.chain([("tick".into(), tick)]))
            .try_for_each(|(called, job)| pass.define(&name(&called), &definition(job)).map(drop))
    });
    added.expect("they are added");
    scheduler
}

fn on_both_databases(test: impl Fn(Store)) {
    test(Store::in_memory().expect("a store"));
    let database = Database::fresh();
    test(Store::postgres(database.url().parse().expect("an address")).expect("a store"));
}

fn starts_tick(report: &Report) -> bool {
    (report.assignments.iter()).any(|it| it.id.run.job == name("tick"))
}

#[test]
fn costly_backlogs_share_one_budget_and_take_turns() {
    on_both_databases(|store| {
        let now = at("2027-03-01T00:00:00Z");
        let mut scheduler = crowded(store, 300, &costly(), now);
        for passes in 1..=3 {
            let meter = Budget::unlimited();
            let report = scheduler.tick(now + span("1s") * (passes / 3)).unwrap();
            assert!(meter.used() < 60_000, "{}", meter.used());
            assert_eq!(starts_tick(&report), passes == 3);
            assert!(report.wake_at.is_some_and(|at| at <= report.at));
        }
        let runs = scheduler
            .store()
            .read(|db| db.runs(&Default::default(), 10));
        // A record each for three of the crowd, and the one run.
        assert_eq!(runs.unwrap().len(), 4);
    });
}

#[test]
fn a_job_that_is_on_time_goes_before_old_work_which_goes_on_too() {
    on_both_databases(|store| {
        let now = at("01:00:30");
        let mut scheduler = crowded(store, 600, &job("0 * * * *", |_| {}), now);
        let report = scheduler.tick(now + span("1s")).unwrap();
        assert!(starts_tick(&report));
        assert_eq!(report.assignments.len(), 129);
    });
}

#[test]
fn a_costly_backlog_ends_in_one_record_and_its_present_run() {
    let mut world = World::with("00:00", costly());
    world.down_until("Tue 00:00");
    assert_eq!(world.starts(), [""; 0]);
    assert_eq!(
        world.until("Tue 00:00").history(),
        ["00:00:02 missed x57599", "Tue 00:00 succeeded"]
    );
}

#[test]
fn jobs_that_always_ask_for_another_pass_delay_no_start() {
    on_both_databases(|store| {
        let now = at("2036-03-01T00:00:00Z");
        let mut scheduler = crowded(store, 300, &costly(), now);
        for second in 1..=4 {
            for is_first in [true, false] {
                let report = scheduler.tick(now + span("1s") * second).unwrap();
                assert_eq!(starts_tick(&report), is_first);
                assert!(report.wake_at.is_some_and(|at| at <= report.at));
            }
        }
    });
}

#[test]
fn an_approval_counts_no_occurrences() {
    let mut world = World::with("00:00", costly());
    world.simulation.crash();
    let steps = world.until("Tue 00:00").ask(|machine| {
        let (id, meter) = (machine.trigger(None, None), Budget::unlimited());
        assert!(machine.approve(&id, None, "ops", None).is_err());
        meter.used()
    });
    assert!(steps < 100, "{steps}");
}
