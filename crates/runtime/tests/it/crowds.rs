//! Jobs that fall due together, and those that run beside them.

use std::collections::BTreeSet;

use tocsin_engine::RunState;
use tocsin_runtime::Settings;

use crate::world::{World, at, definition, job, name, short};

const EACH_SECOND: &str = "* * * * * *";

fn worlds(max_running: usize) -> [World; 2] {
    let mut settings = Settings::new("here", 7);
    settings.max_running = max_running;
    World::on_both("09:59:57", &settings)
}

impl World {
    /// Adds `size` jobs whose names begin with `called`.
    fn crowd(&mut self, called: &str, size: usize, schedule: &str) -> &mut Self {
        let definition = definition(job(schedule, |_| {}));
        let defined = self.simulation.act(|pass| {
            let mut names = (0..size).map(|it| name(&format!("{called}{it}")));
            names.try_for_each(|it| pass.define(&it, &definition).map(drop))
        });
        defined.expect("the jobs are defined");
        self
    }

    /// Adds a job that is due each second, ends at once, and is last in any tie.
    fn with_tick(&mut self) -> &mut Self {
        self.define("tick", job(EACH_SECOND, |_| {}));
        self.quick_jobs.borrow_mut().insert(name("tick"));
        self
    }

    fn starts_of(&self, called: &str) -> Vec<String> {
        let assignments = self.assignments.borrow();
        let own = (assignments.iter()).filter(|(_, it)| it.id.run.job == name(called));
        own.map(|(now, _)| short(*now)).collect()
    }

    fn count_running(&self) -> usize {
        self.runs_in(RunState::Running).len()
    }
}

#[test]
fn a_frequent_job_starts_in_the_first_pass_of_a_crowd_and_on_time_until_that_is_over() {
    for mut world in worlds(100) {
        world.crowd("c", 600, "0 10 * * *").with_tick();
        world.takes("8s").until("09:59:59.5");
        assert!(world.simulation.step_until(at("10:00")).expect("a pass"));
        assert_eq!(world.starts_of("tick"), ["09:59:58", "09:59:59", "10:00"]);
        world.until("10:01");
        assert_eq!(world.starts_of("tick").len(), 63);
        assert_eq!(world.runs_in(RunState::Skipped).len(), 0);
        let assignments = world.assignments.borrow();
        let (ticks, crowd): (Vec<_>, Vec<_>) =
            (assignments.iter()).partition(|(_, it)| it.id.run.job == name("tick"));
        assert!((ticks.iter()).all(|(now, it)| *now == it.due_at && !it.is_in_crowd));
        assert_eq!(crowd.len(), 600);
        assert!(crowd.iter().filter(|(_, it)| it.is_in_crowd).count() > 500);
    }
}

#[test]
fn a_crowd_that_does_not_fit_leaves_the_reserve_to_later_jobs_and_costs_nothing_meanwhile() {
    for mut world in worlds(100) {
        world.crowd("c", 300, "0 10 * * *");
        world.define("later", job("1 10 * * *", |_| {}));
        assert_eq!(world.takes("1h").until("10:00").count_running(), 90);
        assert_eq!(world.until("10:01").starts_of("later"), ["10:01"]);
        let (idle, _) = world.work_of(|world| _ = world.until("10:04"));
        assert_eq!((idle.transactions, world.count_running()), (0, 91));
        assert_eq!(world.until("11:01").count_running(), 90);
        assert_eq!(world.until("13:02").starts().len(), 301);
    }
}

#[test]
fn a_crowd_that_fits_runs_at_once() {
    for size in [100, 256, 260] {
        for mut world in worlds(size) {
            world.crowd("c", size, "0 10 * * *").takes("1h");
            assert_eq!(world.until("10:00").count_running(), size);
        }
    }
}

#[test]
fn a_frequent_job_keeps_its_slot_between_runs_until_it_is_removed() {
    for mut world in worlds(20) {
        world.crowd("c", 20, "0 10 * * *").with_tick().takes("1h");
        // These are no crowd, and would take any slot.
        world.crowd("d", 3, "2 0 10 * * *").until("10:00:05");
        assert_eq!(
            (world.starts_of("tick").len(), world.count_running()),
            (8, 19)
        );
        let removed = (world.simulation).act(|pass| pass.job(&name("tick")).map(|it| it.remove()));
        removed.expect("the job exists");
        world.crowd("e", 1, "7 0 10 * * *");
        assert_eq!(world.until("10:00:07").count_running(), 20);
    }
}

#[test]
fn a_job_is_not_left_behind_a_crowd_that_fills_a_pass() {
    for mut world in worlds(400) {
        world.crowd("c", 1000, "0 10 * * *").takes("1m");
        world.define("later", job("1 10 * * *", |_| {}));
        world.until("10:00:59");
        assert!(world.simulation.step_until(at("10:01")).expect("a pass"));
        assert_eq!(world.starts_of("later"), ["10:01"]);
        assert_eq!(world.count_running(), 257);
    }
}

#[test]
fn a_crowd_of_frequent_jobs_neither_starves_a_rare_one_nor_displaces_a_more_frequent() {
    for mut world in worlds(40) {
        world.crowd("c", 60, "*/5 * * * * *").with_tick();
        world.define("rare", job("0 10 * * *", |_| {}));
        world.takes("4s").until("10:00:20");
        assert_eq!(world.starts_of("tick").len(), 23);
        let assignments = world.assignments.borrow();
        let started = BTreeSet::from_iter(assignments.iter().map(|(_, it)| &it.id.run.job));
        assert_eq!(started.len(), 62);
    }
}
