//! Seeded histories of an installation's ordinary days: several jobs, a pool and watched files,
//! under edits, absences, renames, pauses, pruning, wrong clocks, new zone rules, outages and kills.

mod after;
mod checks;
mod deadlines;
mod installation;
mod jobs;
mod maintenance;
mod verdict;

use fastrand::Rng;
use tocsin_engine::Machine;

use self::checks::Breach;
use self::installation::Installation;
use self::verdict::Judge;

const OPERATIONS: usize = 14;

/// Something that happens to the installation behind the back of those who keep its accounts.
type Sabotage = fn(&mut Installation);

fn live_through(seed: u64, sabotage: Sabotage) -> Result<(), Breach> {
    live(seed, sabotage, None)
}

fn live_judged(seed: u64, sabotage: Sabotage) -> Result<(), Breach> {
    live(seed, sabotage, Some(Judge::default()))
}

fn live(seed: u64, sabotage: Sabotage, judge: Option<Judge>) -> Result<(), Breach> {
    // Shown only if the test fails.
    println!("seed {seed}");
    let mut site = Installation::new(Rng::with_seed(seed));
    site.judge = judge;
    for done in 0..OPERATIONS {
        site.let_time_pass();
        site.check()?;
        site.operate();
        if done == OPERATIONS / 2 {
            sabotage(&mut site);
        }
        site.check()?;
    }
    site.come_to_rest()?;
    site.check_accounts()?;
    if site.judge.is_some() {
        site.check_last_words()?;
    }
    Ok(())
}

/// `TOCSIN_HISTORIES` asks for more than the usual share.
fn histories() -> u64 {
    std::env::var("TOCSIN_HISTORIES").map_or(200, |count| count.parse().expect("a number"))
}

fn live_through_every_other(first: u64) {
    for seed in (first..histories()).step_by(2) {
        live_through(seed, |_| {}).unwrap_or_else(|breach| panic!("seed {seed}: {breach:?}"));
    }
}

#[test]
fn nothing_is_lost_or_repeated_in_the_even_histories() {
    live_through_every_other(0);
}

#[test]
fn nothing_is_lost_or_repeated_in_the_odd_histories() {
    live_through_every_other(1);
}

#[test]
fn each_check_fails_when_its_promise_is_broken() {
    let sabotages: [(&str, Sabotage); 9] = [
        ("an occurrence started twice", |site| {
            site.set_clock_by(-1200);
            site.ask_all(Machine::reset);
        }),
        (
            "an occurrence has no record",
            Installation::drop_schedules_unnoticed,
        ),
        (
            "a version of a file started twice",
            Installation::forget_files_unnoticed,
        ),
        (
            "a file was neither run nor listed as failed",
            Installation::upload_unnoticed,
        ),
        ("a pause vanished", |site| site.ask_all(Machine::resume)),
        (
            "a queued run vanished",
            Installation::cancel_queued_unnoticed,
        ),
        (
            "a held job started work",
            Installation::pause_in_the_accounts_alone,
        ),
        (
            "work that succeeded was repeated",
            Installation::kill_unnoticed,
        ),
        (
            "more ran at once than may",
            Installation::lift_limits_unnoticed,
        ),
    ];
    for (promise, sabotage) in sabotages {
        let mut breaches = (0..200).filter_map(|seed| live_through(seed, sabotage).err());
        assert!(
            breaches.any(|breach| breach.promise == promise),
            "{promise}"
        );
    }
}

#[test]
fn the_verdict_and_the_last_alert_are_true_after_every_step() {
    // Each of these costs several times as much.
    for seed in 0..histories() / 5 {
        live_judged(seed, |_| {}).unwrap_or_else(|breach| panic!("seed {seed}: {breach:?}"));
    }
}

#[test]
fn each_check_of_the_verdict_fails_when_that_is_made_untrue() {
    let sabotages: [(&str, Sabotage); 5] = [
        (
            "an open failure was hidden",
            Installation::close_failures_unnoticed,
        ),
        (
            "a job that was held up was not late",
            Installation::hold_up_in_the_accounts_alone,
        ),
        (
            "a sound job was blamed",
            Installation::forget_failures_in_the_accounts_alone,
        ),
        (
            "the last alert was untrue",
            Installation::announce_false_recoveries,
        ),
        (
            "a recovery was never told",
            Installation::swallow_recoveries,
        ),
    ];
    for (promise, sabotage) in sabotages {
        let mut breaches = (0..200).filter_map(|seed| live_judged(seed, sabotage).err());
        assert!(
            breaches.any(|breach| breach.promise == promise),
            "{promise}"
        );
    }
}
