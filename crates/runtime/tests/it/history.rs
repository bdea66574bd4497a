//! What is pruned, and what never is.

use tocsin_engine::RunState;
use tocsin_runtime::{Behaviour, Pass, Settings, Simulation};
use tocsin_store::Store;

use crate::world::{World, at, definition, job, name, span};

#[test]
fn past_the_count_the_oldest_go_but_not_the_last_success_or_an_unfinished_run() {
    let mut world = World::with("00:00", job("* * * * *", |job| job.keep.runs = 30));
    world.ask(|job| job.trigger(Some(at("Sun 00:00")), None));
    world.until("00:05").fails(true).until("02:00");
    assert_eq!(world.acknowledges_all(), 115);

    let history = world.history();
    assert_eq!(history[..2], ["00:05 succeeded", "01:31 failed"]);
    assert_eq!(history[30..], ["02:00 failed", "Sun 00:00 queued"]);
    let stored = world
        .simulation
        .store()
        .read(|db| db.job(&name("job")))
        .unwrap()
        .unwrap();
    assert_eq!(stored.pruned_until, Some(at("01:30")));
}

fn pruned(world: &World, times: &[&str]) -> Vec<bool> {
    let stored = world.simulation.store().read(|db| db.job(&name("job")));
    let stored = stored.expect("the store works").expect("the job is stored");
    Vec::from_iter(times.iter().map(|it| stored.may_have_pruned(at(it))))
}

#[test]
fn what_is_pruned_after_a_jump_is_known_and_hides_no_time_to_which_the_clock_returns() {
    for mut world in World::on_both("00:00", &Settings::new("here", 7)) {
        world.define("job", job("* * * * *", |job| job.keep.runs = 20));
        world
            .until("00:30")
            .set_clock("Fri 00:00")
            .until("Fri 00:40");
        assert_eq!(world.history()[0], "Fri 00:21 succeeded");
        let times = ["00:30", "Fri 00:00", "Fri 00:20", "Fri 00:21"];
        assert_eq!(pruned(&world, &times), [true, true, true, false]);

        world.set_clock("00:31").until("00:40");
        let times = ["00:30", "00:35", "Wed 12:00", "Fri 00:10"];
        assert_eq!(pruned(&world, &times), [true, false, false, true]);
    }
}

#[test]
fn the_newest_pruned_occurrence_is_known_even_between_two_milliseconds() {
    let hourly = job("every 1h", |job| job.keep.runs = 20);
    let mut world = World::with("00:00:00.0005", hourly);
    assert_eq!(world.until("22:30").runs().len(), 20);
    let times = ["02:00:00.0005", "03:00:00.0005"];
    assert_eq!(pruned(&world, &times), [true, false]);
}

#[test]
fn past_thirty_days_all_but_the_newest_twenty_go_even_if_the_job_is_idle() {
    let mut world = World::with("00:00", job("* 1 2 3 *", |_| {}));
    assert_eq!(world.until("12:00").runs().len(), 60);

    world
        .simulation
        .store()
        .prune_all(at("00:00") + span("30d"))
        .unwrap();
    assert_eq!(world.runs().len(), 60);
    world
        .simulation
        .store()
        .prune_all(at("00:00") + span("31d"))
        .unwrap();
    assert_eq!(world.history()[0], "01:40 succeeded");
    assert_eq!(world.runs().len(), 20);
}

#[test]
fn a_skip_that_keeps_growing_counts_as_one_record() {
    let mut world = World::with("00:00", job("* * * * *", |job| job.keep.runs = 30));
    world.until("00:25").ask(|job| job.pause());
    let runs = world.until("03:00").runs();
    assert_eq!(
        runs.iter()
            .filter(|run| run.state() == RunState::Succeeded)
            .count(),
        25
    );
}

#[test]
fn the_database_stops_growing() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("tocsin.db");
    let size_at = |end: &str, from: &str| {
        let store = Store::sqlite(&path, "a test").unwrap();
        let mut simulation = Simulation::on(store, at(from), Settings::new("here", 1), |_, _| {
            Behaviour::default()
        });
        let job = definition(job("* * * * *", |job| job.keep.runs = 20));
        simulation
            .act(|pass| {
                (0..40).try_for_each(|n| pass.define(&name(&format!("j{n}")), &job).map(drop))
            })
            .unwrap();
        simulation.run_until(at(end)).unwrap();
        // Closing moves the write-ahead log into the file.
        drop(simulation);
        path.metadata().unwrap().len()
    };
    let (full, tripled) = (size_at("01:00", "00:00"), size_at("03:00", "01:00"));
    assert!(tripled * 10 <= full * 11, "{full} bytes grew to {tripled}");
}

#[test]
fn jobs_whose_history_has_all_expired_share_what_a_transaction_may_prune() {
    let most_rows = |kept: usize| {
        let mut world = World::empty("00:00");
        let job = definition(job("* * 2 3 *", |_| {}));
        let define = |pass: &mut Pass<'_, '_>| {
            (0..40).try_for_each(|n| pass.define(&name(&format!("j{n}")), &job).map(drop))
        };
        world.simulation.act(define).unwrap();
        let full = at("00:00") + span("1m") * kept as u32;
        world.simulation.run_until(full).unwrap();

        let store = world.simulation.store().clone();
        let (all, largest) = world.work_of(|_| store.prune_all(full + span("31d")).unwrap());
        assert!(all.rows_written >= 40 * (kept as u64 - 20), "{all:?}");
        largest.rows_written
    };
    let (few, many) = (most_rows(60), most_rows(120));
    assert!(few == many && many < 700, "{few} and {many} rows");
}
