//! The cost of parsing a cron expression, and of finding its next occurrence.

use divan::{Bencher, black_box};
use tocsin_schedule::jiff::Timestamp;
use tocsin_schedule::jiff::tz::TimeZoneDatabase;
use tocsin_schedule::{Parser, Schedule};

const EXPRESSIONS: [&str; 7] = [
    "* * * * *",
    "*/5 * * * *",
    "0 9-17 * * MON-FRI",
    "5,20,35,50 */6 1,15 JAN-JUN *",
    "0 0 1 1 *",
    "0 0 L * *",
    "0 0 29 2 *",
];

fn main() {
    divan::main();
}

/// Asks from instants scattered over 2020 to 2040, so that no branch or cache is kept warm.
fn next(bencher: Bencher, zone: &str, expression: &str) {
    let zone = TimeZoneDatabase::bundled()
        .get(zone)
        .expect("a bundled zone");
    let schedule = Parser::new()
        .zone(zone)
        .parse(expression)
        .expect("a valid expression");
    let mut rng = fastrand::Rng::with_seed(1);
    bencher
        .with_inputs(|| Timestamp::constant(rng.i64(1_577_836_800..2_208_988_800), 0))
        .bench_local_values(|after| black_box(&schedule).next_after(after));
}

#[divan::bench(args = EXPRESSIONS, sample_size = 1000)]
fn next_in_new_york(bencher: Bencher, expression: &str) {
    next(bencher, "America/New_York", expression);
}

#[divan::bench(args = EXPRESSIONS, sample_size = 1000)]
fn next_in_utc(bencher: Bencher, expression: &str) {
    next(bencher, "UTC", expression);
}

#[divan::bench(args = ["UTC", "America/New_York"], sample_size = 1000)]
fn february_30(bencher: Bencher, zone: &str) {
    next(bencher, zone, "0 0 30 2 *");
}

/// Includes detecting the dialect and dropping the schedule.
#[divan::bench(args = EXPRESSIONS, sample_size = 1000)]
fn parse(expression: &str) -> bool {
    black_box(black_box(expression).parse::<Schedule>()).is_ok()
}
