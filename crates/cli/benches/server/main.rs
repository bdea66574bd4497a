//! Measures the real `tocsin serve`, each figure beside its floor or peer in the same run.
//!
//! `bench/run [SECTION…]` installs the peers and runs this. Linux only: it reads `/proc`.

mod fan_out;
mod files;
mod floor;
mod growth;
mod idle;
mod lateness;
mod million;
mod neighbours;
mod pages;
mod peer;
mod pipelines;
mod process;
mod queues;
mod server;
mod site;
mod table;
mod takeover;
mod throughput;
mod turns;
mod workers;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A name, what it measures, and the minutes after which it counts as stuck.
type Section = (&'static str, fn() -> Result<()>, u64);

const SECTIONS: &[Section] = &[
    ("lateness", lateness::run, 5),
    ("idle", idle::run, 3),
    ("million", million::run, 20),
    ("sqlite", throughput::on_sqlite, 3),
    ("postgres", throughput::on_postgres, 3),
    ("cluster", throughput::on_cluster, 6),
    ("takeover", takeover::run, 6),
    ("history", lateness::run_with_history, 10),
    ("pages", pages::run, 10),
    ("files", files::run, 3),
    ("fan-out", fan_out::run, 5),
    ("neighbours", neighbours::run, 15),
    ("growth", growth::run, 15),
    ("pipelines", pipelines::run, 6),
    ("queues", queues::run, 10),
    ("workers", workers::run, 3),
];

static DIVISOR: LazyLock<NonZeroUsize> = LazyLock::new(|| {
    let text = std::env::var("TOCSIN_BENCH_DIVISOR").unwrap_or("1".into());
    (text.parse()).expect("TOCSIN_BENCH_DIVISOR is a whole number from 1")
});

/// A count, as lowered for a trial.
fn scaled(count: usize) -> usize {
    count.div_ceil(DIVISOR.get())
}

fn main() -> ExitCode {
    let mut chosen = Vec::new();
    for name in std::env::args().skip(1).filter(|arg| !arg.starts_with('-')) {
        let Some(section) = SECTIONS.iter().find(|section| section.0 == name) else {
            let names: Vec<_> = SECTIONS.iter().map(|section| section.0).collect();
            eprintln!("error: expected one of {names:?}, found {name:?}");
            return ExitCode::FAILURE;
        };
        chosen.push(section);
    }
    if chosen.is_empty() {
        chosen.extend(SECTIONS);
    }
    if DIVISOR.get() > 1 {
        println!("A trial, with counts divided by {}.\n", *DIVISOR);
    }
    println!("{}", table::HEAD);

    let mut status = ExitCode::SUCCESS;
    for &(name, run, minutes) in chosen {
        let (began, (done, outcome)) = (Instant::now(), mpsc::channel());
        std::thread::spawn(move || done.send(run()));
        match outcome.recv_timeout(Duration::from_mins(minutes)) {
            Ok(Ok(())) => {
                eprintln!("{name} took {:.0?}", began.elapsed());
                continue;
            }
            Ok(Err(error)) => eprintln!("error: {name}: {error}"),
            Err(RecvTimeoutError::Disconnected) => eprintln!("error: {name} panicked"),
            Err(RecvTimeoutError::Timeout) => {
                // Its processes would disturb the next section, and they end with this one.
                eprintln!("error: {name} did not end within {minutes} minutes");
                return ExitCode::FAILURE;
            }
        }
        status = ExitCode::FAILURE;
    }
    status
}
