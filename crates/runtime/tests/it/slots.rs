//! Sharing a server's slots among jobs.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use tocsin_engine::{Job, Overlap, RunState};
use tocsin_runtime::{Error, Health, Scheduler, Settings, read_verdict};
use tocsin_store::Store;
use tocsin_testing::Database;

use crate::world::{World, at, definition, job, name, span};

fn settings(max_running: usize) -> Settings {
    let mut settings = Settings::new("here", 7);
    settings.max_running = max_running;
    settings
}

fn overlapping() -> Job {
    job("", |job| job.overlap = Overlap::Allow)
}

impl World {
    /// Adds a job that wants `count` slots.
    fn wants(&mut self, called: &str, count: usize) -> &mut Self {
        self.define(called, overlapping())
            .trigger_many(called, count)
    }

    /// Adds a pool, and returns a job that is in it.
    fn pool_of(&mut self, size: u32) -> Job {
        let pools = [("pool".to_owned(), NonZeroU32::new(size).expect("a size"))].into();
        let set = (self.simulation).act(|pass| Ok(pass.db().set_pools(&pools)?));
        set.expect("the store works");
        let mut pooled = overlapping();
        pooled.pool = Some("pool".into());
        pooled
    }

    /// How many slots each job holds.
    fn held(&self) -> String {
        let mut held = BTreeMap::<_, usize>::new();
        for run in self.runs_in(RunState::Running) {
            *held.entry(run.job).or_default() += 1;
        }
        Vec::from_iter(held.iter().map(|(job, count)| format!("{job} {count}"))).join(", ")
    }
}

#[test]
fn one_job_leaves_a_tenth_of_the_slots_rounded_down() {
    for (limit, taken) in [(1, 1), (2, 2), (5, 5), (9, 9), (10, 9), (25, 23)] {
        let mut world = World::with_settings("10:00", settings(limit));
        assert_eq!(
            world.takes("1h").wants("a", 30).held(),
            format!("a {taken}")
        );
    }
}

#[test]
fn greedy_jobs_neither_fill_the_last_tenth_nor_hide_others_nor_make_passes() {
    for mut world in World::on_both("10:00", &settings(50)) {
        world
            .takes("30m")
            .wants("a", 60)
            .wants("b", 60)
            .wants("c", 60);
        assert_eq!(world.held(), "a 45, b 1, c 1");
        // Three of these find a slot at once, and the rest are left waiting behind the greedy ones.
        for called in ["d", "e", "f", "g", "h"] {
            world.define(called, job("10 10 * * *", |_| {}));
        }
        world.takes("1m").until("10:12");
        assert_eq!(
            world.starts()[47..],
            ["10:10", "10:10", "10:10", "10:11", "10:11"]
        );
        let (idle, _) = world.work_of(|world| _ = world.until("10:29"));
        assert_eq!(idle.transactions, 0);
    }
}

#[test]
fn a_freed_slot_goes_to_the_job_that_holds_fewest() {
    for mut world in World::on_both("10:00", &settings(10)) {
        world.define("a", overlapping());
        for minutes in 11..20 {
            world.takes(&format!("{minutes}m")).trigger_many("a", 1);
        }
        world.takes("9h").trigger_many("a", 20).until("10:01");
        world.wants("b", 20).until("10:02").wants("c", 20);
        assert_eq!(world.held(), "a 9, b 1");
        assert_eq!(world.until("10:11").held(), "a 8, b 1, c 1");
        assert_eq!(world.until("10:13").held(), "a 6, b 2, c 1");
        assert_eq!(world.until("10:14").held(), "a 5, b 2, c 2");
        assert_eq!(world.until("10:30").held(), "a 3, b 3, c 3");
    }
}

#[test]
fn a_higher_priority_gets_every_freed_slot_but_none_of_the_last_tenth() {
    for mut world in World::on_both("10:00", &settings(10)) {
        world.takes("10m").wants("a", 9).takes("9h");
        let mut urgent = overlapping();
        urgent.priority = 1;
        world.define("urgent", urgent).trigger_many("urgent", 20);
        world.wants("b", 20).wants("c", 20);
        assert_eq!(world.until("10:10").held(), "b 1, urgent 9");
    }
}

#[test]
fn a_higher_priority_gets_more_slots_at_once_than_a_claim_has_runs() {
    for mut world in World::on_both("10:00", &settings(50)) {
        world.takes("10m").wants("a", 45).takes("9h");
        let mut urgent = overlapping();
        urgent.priority = 1;
        world.define("urgent", urgent).trigger_many("urgent", 60);
        world.wants("b", 60).trigger_many("a", 60);
        assert_eq!(world.until("10:10").held(), "a 1, b 1, urgent 44");
    }
}

#[test]
fn in_a_pool_the_longest_wait_goes_first_once_each_job_holds_a_slot() {
    for (size, held) in [(4, "a 3, b 1"), (100, "a 8, b 1")] {
        for mut world in World::on_both("10:00", &settings(10)) {
            let pooled = world.pool_of(size);
            world.define("a", pooled.clone()).define("b", pooled);
            world.takes("10m").trigger_many("a", 30).until("10:01");
            world
                .takes("5m")
                .wants("c", 1)
                .takes("1h")
                .trigger_many("b", 5);
            assert_eq!(world.until("10:10").held(), held);
        }
    }
}

#[test]
fn a_job_that_falls_due_starts_among_another_jobs_first_attempts() {
    let mut world = World::with("10:00", overlapping());
    world
        .takes("1h")
        .ask(|job| (0..900).for_each(|_| drop(job.trigger(None, None))));
    assert_eq!(world.starts().len(), 256);
    world.wants("other", 1);
    assert_eq!(world.held(), "job 899, other 1");
    let assignments = world.assignments.borrow();
    let position = assignments
        .iter()
        .position(|(_, it)| it.id.run.job == name("other"));
    assert!(position.is_some_and(|it| it < 300), "{position:?}");
}

#[test]
fn a_job_that_is_held_back_says_why() {
    let mut world = World::with_settings("10:00", settings(10));
    world.takes("30m").wants("a", 10).until("10:02");
    let store = world.simulation.store();
    let verdict = store.read(|db| read_verdict(db, &Health::Working, at("10:02"), 9));
    assert_eq!(
        verdict.expect("the store works").late[0].summary,
        "a-10 waits for a place under the server's limit on running attempts, \
         which keeps up to a tenth for jobs that have few running"
    );
}

#[test]
fn another_server_takes_what_one_may_not() {
    let database = Database::fresh();
    let [mut first, mut second] = ["first", "second"].map(|node| {
        let store = Store::postgres(database.url().parse().expect("an address"));
        let mut settings = settings(10);
        (settings.node, settings.lease) = (node.into(), span("10m"));
        Scheduler::join(store.expect("a store"), &settings, at("10:00")).expect("it joins")
    });
    let passed = first.pass(first.clock().now(), |pass| {
        pass.define(&name("job"), &definition(overlapping()))?;
        let job = pass.job(&name("job"))?;
        (0..14).for_each(|_| drop(job.trigger(None, None)));
        Ok::<_, Error>(())
    });
    let ((), report) = passed.expect("a pass");
    assert_eq!((report.assignments.len(), report.left_waiting), (9, true));
    let report = second.tick(second.clock().now()).expect("a pass");
    assert_eq!(report.assignments.len(), 5);
}

#[test]
fn a_job_that_holds_few_takes_reserved_slots_while_many_are_free() {
    for is_pooled in [false, true] {
        for mut world in World::on_both("10:00", &settings(300)) {
            let job = if is_pooled {
                world.pool_of(999)
            } else {
                overlapping()
            };
            for called in ["a", "b", "c"] {
                world.define(called, job.clone());
            }
            world.takes("1h").trigger_many("a", 280).until("10:01");
            world.takes("5m").trigger_many("b", 1).takes("1h");
            world
                .trigger_many("b", 1)
                .trigger_many("b", 9)
                .until("10:02");
            assert_eq!(world.held(), "a 270, b 3");
            world.trigger_many("c", 9).until("10:03");
            assert_eq!(world.held(), "a 270, b 3, c 3");
            let (idle, _) = world.work_of(|world| _ = world.until("10:05"));
            assert_eq!(idle.transactions, 0);
            assert_eq!(world.until("10:07").held(), "a 270, b 3, c 3");
        }
    }
}

#[test]
fn a_job_that_was_left_waiting_takes_a_reserved_slot_once_enough_are_free() {
    for mut world in World::on_both("10:00", &settings(200)) {
        world.takes("1h").wants("a", 185).takes("5m");
        for called in ["b", "c", "d", "e", "f"] {
            world.wants(called, 2);
        }
        world.takes("1h").wants("g", 5);
        assert_eq!(world.held(), "a 180, b 2, c 2, d 2, e 2, f 2, g 1");
        assert_eq!(world.until("10:06").held(), "a 180, g 2");
    }
}

#[test]
fn a_pools_freed_slot_goes_to_the_first_job_that_holds_none_of_its_priority() {
    for mut world in World::on_both("10:00", &settings(1000)) {
        let mut pooled = world.pool_of(3);
        for called in ["a", "b", "c"] {
            world.define(called, pooled.clone());
        }
        pooled.priority = -1;
        world.define("low", pooled);
        for length in ["10m", "20m", "9h"] {
            world.takes(length).trigger_many("a", 1);
        }
        world.trigger_many("a", 50).trigger_many("low", 1);
        world.until("10:01").trigger_many("c", 1);
        world.until("10:02").trigger_many("b", 1).takes("15m");
        assert_eq!(world.until("10:11").held(), "a 2, c 1");
        assert_eq!(world.until("10:21").held(), "a 1, b 1, c 1");
        assert_eq!(world.until("10:36").held(), "a 3");
    }
}

#[test]
fn many_backlogs_take_about_one_step_for_each_run() {
    let (jobs, runs) = (600, 12);
    let mut world = World::empty("00:00");
    let mut backlog = job("0 * * * *", |_| {});
    backlog.catch_up = tocsin_engine::CatchUp::All {
        window: crate::world::span("1d"),
        limit: 1000.try_into().unwrap(),
    };
    let backlog = crate::world::definition(backlog);
    let define = |pass: &mut tocsin_runtime::Pass<'_, '_>| {
        (0..jobs).try_for_each(|n| pass.define(&name(&format!("j{n}")), &backlog).map(drop))
    };
    world.simulation.act(define).unwrap();
    world.takes("1s");
    let (work, _) = world.work_of(|world| _ = world.down_until("12:10").until("12:11"));
    assert_eq!(world.starts().len(), jobs * runs);
    // A step writes its job's row, and a run is written twice and takes and frees a slot.
    assert!(work.rows_written < (6 * jobs * runs) as u64, "{work:?}");
}
