//! A job as a queue of tasks: `max_running`, and the priorities of runs.

use std::cmp::Reverse;
use std::num::NonZeroU32;

use jiff::Timestamp;
use tocsin_engine::{Job, Machine, Overlap, RunState};
use tocsin_runtime::Settings;

use crate::world::{World, at, attempts, job, span};

fn queue(most: u32, adjust: impl FnOnce(&mut Job)) -> Job {
    job("", |job| {
        (job.overlap, job.max_running) = (Overlap::Allow, NonZeroU32::new(most));
        adjust(job);
    })
}

fn add(job: &mut Machine, at: Option<Timestamp>, priority: i32) -> i64 {
    let id = job.trigger(at, None);
    job.give_priority(&id, priority);
    id.number
}

impl World {
    /// The number of the run of each attempt, in the order of their starts.
    fn started_runs(&self) -> Vec<i64> {
        let started = self.assignments.borrow();
        started.iter().map(|(_, it)| it.id.run.number).collect()
    }
}

#[test]
fn the_limit_is_filled_in_one_pass_and_never_passed() {
    for most in [1, 24, 200] {
        for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
            world.define("job", queue(most, |_| {})).takes("1m");
            let most = most as usize;
            world.trigger_many("job", most * 4).pass_time("59s");
            assert_eq!(world.count(RunState::Running), most);
            let (work, _) = world.work_of(|world| _ = world.pass_time("1s"));
            assert_eq!(world.count(RunState::Running), most);
            assert_eq!((world.starts().len(), work.transactions), (most * 2, 1));
            world.until("10:04");
            assert_eq!(world.started_runs(), Vec::from_iter(1..=most as i64 * 4));
            assert_eq!(world.state().unfinished(), 0);
        }
    }
}

#[test]
fn a_task_costs_no_more_in_a_longer_queue() {
    let cost = |length: i32| {
        let mut world = World::with("10:00", queue(24, |_| {}));
        world.takes("1s").ask(|job| {
            for n in 0..length {
                add(job, None, n % 3 - 1);
                add(job, Some(at("12:00")), n);
            }
        });
        world.pass_time("1s");
        world.work_of(|world| _ = world.pass_time("3s")).0
    };
    let (short, long) = (cost(600), cost(6000));
    assert!(
        (long.rows_read, long.rows_written) == (short.rows_read, short.rows_written)
            && long.steps <= short.steps + short.steps / 10,
        "{short:?} became {long:?}"
    );
}

#[test]
fn pruning_a_queue_reads_little_more_than_it_deletes() {
    let rows_read = |kept: u32| {
        let mut world = World::with("10:00", queue(24, |job| job.keep.runs = kept));
        world.takes("1s").ask(|job| {
            for _ in 0..1000 {
                add(job, None, 0);
            }
        });
        world.pass_time("30s");
        let (work, _) = world.work_of(|world| _ = world.pass_time("3s"));
        work.rows_read
    };
    let (pruned, whole) = (rows_read(600), rows_read(100_000));
    let deleted = 3 * 24;
    assert!(
        pruned > whole && pruned <= whole + 2 * deleted,
        "{pruned} rows against {whole}"
    );
}

#[test]
fn the_highest_priority_that_is_due_starts_first() {
    for (seed, most) in [(1, 1), (2, 5), (3, 40)] {
        for mut world in World::on_both("10:00", &Settings::new("here", 7)) {
            let mut random = fastrand::Rng::with_seed(seed);
            world.define("job", queue(most, |_| {})).takes("1s");
            let mut waiting = Vec::new();
            for _ in 0..3 {
                let now = world.simulation.now();
                let seconds = u64::from(150 / most);
                world.ask(|job| {
                    for _ in 0..60 {
                        let due = now + span("1s") * random.u64(..3) as u32 * seconds as u32 / 2;
                        let priority = [0, 0, 1, -1, random.i32(..)][random.usize(..5)];
                        waiting.push((add(job, Some(due), priority), due, priority));
                    }
                });
                world.pass_time("1250ms");
            }
            world.until("10:10");
            for (now, assignment) in world.assignments.borrow().iter() {
                let due = waiting.iter().filter(|(_, due, _)| due <= now);
                let first = due.min_by_key(|&&(number, due, priority)| {
                    (Reverse(priority), (priority == 0).then_some(due), number)
                });
                let number = assignment.id.run.number;
                assert_eq!(first.map(|it| it.0), Some(number), "{seed} at {now}");
                waiting.retain(|it| it.0 != number);
            }
            assert_eq!(waiting, []);
            assert!(!world.state().has_priorities());
        }
    }
}

#[test]
fn of_more_than_a_pass_loads_that_fall_due_together_the_highest_is_first() {
    let mut world = World::with("10:00", queue(1, |_| {}));
    world.takes("1h");
    world.ask(|job| (1..=1200).for_each(|n| _ = add(job, Some(at("11:00")), n)));
    world.down_until("10:30").until("12:30");
    assert_eq!(world.started_runs(), [1200, 1199]);
    assert_eq!(world.starts(), ["11:00", "12:00"]);
}

#[test]
fn a_clock_that_is_set_back_hides_no_run_behind_those_that_wait_again() {
    let mut world = World::with("10:00", queue(1, |_| {}));
    world.takes("10m").ask(|job| {
        add(job, None, 0);
        (0..40).for_each(|_| _ = add(job, Some(at("10:05")), 9));
        add(job, None, 1);
    });
    world.until("10:06").set_clock("09:00").until("09:30");
    assert_eq!(world.started_runs(), [42, 1]);
}

#[test]
fn a_retry_holds_no_place_while_it_waits_and_then_goes_first() {
    let mut world = World::with("10:00", queue(1, |job| job.retry = attempts(2, "90s")));
    world.takes("1m").fails(true).trigger_many("job", 40);
    world.fails(false).until("10:04");
    assert_eq!(world.started_runs(), [1, 2, 3, 1, 4]);
    assert_eq!(world.starts()[3], "10:03");
}

#[test]
fn a_pause_holds_all_but_what_is_forced() {
    let mut world = World::with("10:00", queue(2, |job| job.retry = attempts(2, "1m")));
    world.takes("1m").fails(true).trigger_many("job", 50);
    world.fails(false).ask(Machine::pause);
    world.until("10:10").ask(|job| {
        let id = job.trigger(None, None);
        job.force(&id);
    });
    assert_eq!(world.until("10:20").started_runs(), [1, 2, 51]);
    world.ask(Machine::resume);
    assert_eq!(world.until("10:21").started_runs()[3..], [1, 2, 3, 4]);
}

#[test]
fn an_edit_of_the_limit_counts_at_once_and_stops_nothing() {
    let mut world = World::with("10:00", queue(2, |_| {}));
    world.takes("1m").trigger_many("job", 200).pass_time("30s");
    world.define("job", queue(50, |_| {})).pass_time("0s");
    assert_eq!(world.count(RunState::Running), 50);
    world.define("job", queue(3, |_| {})).until("10:01");
    assert_eq!(world.count(RunState::Running), 48);
    assert_eq!(world.until("10:01:30").count(RunState::Running), 3);
}

#[test]
fn occurrences_queue_for_a_place() {
    let limited = job("* * * * *", |job| {
        (job.overlap, job.max_running) = (Overlap::Allow, NonZeroU32::new(2));
    });
    let mut world = World::with("09:59:30", limited);
    world.takes("3m").until("10:06");
    assert_eq!(
        world.starts(),
        ["10:00", "10:01", "10:03", "10:04", "10:06"]
    );
    assert_eq!(world.count(RunState::Skipped), 0);
}

#[test]
fn a_workflow_keeps_its_place_while_a_step_waits_to_retry() {
    let limited = crate::workflows::workflow("load", |job, steps| {
        (job.overlap, job.max_running) = (Overlap::Allow, NonZeroU32::new(40));
        steps[0].retry = attempts(2, "1h");
    });
    let mut world = World::with("10:00", limited);
    world.fails(true).trigger_many("job", 50);
    assert_eq!(world.fails(false).until("10:59").starts().len(), 40);
    assert_eq!(world.until("11:01").count(RunState::Succeeded), 50);
}
