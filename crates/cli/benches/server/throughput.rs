//! Runs a second of the `noop` action, beside plain SQL that inserts and then updates as many rows.
//!
//! The servers work off an outage's backlog, so that there is always a run to start.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use tocsin_config::JobsFile;
use tocsin_runtime::{FileJobs, Scheduler, Settings};
use tocsin_store::{Definition, Origin, Store};
use tocsin_testing::Postgres;

use crate::Result;
use crate::floor::{self, Connection, OnPostgres, OnSqlite};
use crate::server::{Server, folder};

const JOBS: usize = 1000;
const RUNS_A_JOB: usize = 100;

pub(crate) fn on_sqlite() -> Result<()> {
    let folder = folder()?;
    let file = folder.path().join("tocsin.db");
    define_in_the_past(&folder, Store::sqlite(&file, "a benchmark")?)?;
    let mut database = OnSqlite::open(&file)?;
    measure("SQLite", &folder, "tocsin.db", 1, &mut database)
}

pub(crate) fn on_postgres() -> Result<()> {
    for servers in 1..=3 {
        let (folder, postgres) = (folder()?, Postgres::durable());
        let url = postgres.url();
        define_in_the_past(&folder, Store::postgres(url.parse()?)?)?;
        let name = format!("PostgreSQL, {servers} of 3 servers");
        measure(&name, &folder, &url, servers, &mut OnPostgres::open(&url)?)?;
    }
    Ok(())
}

/// Adds hourly jobs as a server would have that then went down for [`RUNS_A_JOB`] hours.
fn define_in_the_past(folder: &TempDir, store: Store) -> Result<()> {
    let job = |n| {
        format!(
            "[jobs.job-{n}]\nschedule = '0 * * * *'\nnoop = true\ncatch_up = 'all'\nrepeat = {RUNS_A_JOB}\n"
        )
    };
    let path = folder.path().join("past.toml");
    std::fs::write(&path, (0..JOBS).map(job).collect::<String>())?;
    let then = Timestamp::now() - SignedDuration::from_hours(RUNS_A_JOB as i64 + 1);
    let file = JobsFile::load(&path, &TimeZone::UTC, then).map_err(|it| format!("{it:?}"))?;
    let mut jobs = FileJobs::default();
    for (name, job) in file.jobs {
        let definition = Definition {
            origin: Origin::File,
            spec: job.spec,
            inherited: job.inherited,
            job: job.job,
        };
        jobs.jobs.insert(name, definition);
    }
    let mut scheduler = Scheduler::join(store, &Settings::new("past", 1), then)?;
    scheduler.pass(then, |pass| pass.load_file(jobs))?;
    Ok(())
}

fn measure(
    name: &str,
    folder: &TempDir,
    address: &str,
    servers: usize,
    database: &mut dyn Connection,
) -> Result<()> {
    const FINISHED: &str = "SELECT CAST(sum(finished) AS BIGINT) FROM job_states";
    let total = i64::try_from(JOBS * RUNS_A_JOB)?;
    let start = |n| Server::with(folder, &format!("node-{n}"), &["--db", address]);
    let running = (0..servers).map(start).collect::<Result<Vec<_>>>()?;
    let (before, began) = (database.number(FINISHED)?, Instant::now());
    while database.number(FINISHED)? < total {
        std::thread::sleep(Duration::from_millis(100));
    }
    let ours = (total - before) as f64 / began.elapsed().as_secs_f64();
    drop(running);
    let succeeded = database.number("SELECT count(*) FROM runs WHERE state = 'succeeded'")?;
    assert_eq!(succeeded, total, "every run is in the history");

    let [indexed, bare] = floor::rates(database, JOBS, RUNS_A_JOB)?;
    println!(
        "{name}: {ours:.0} runs a second; plain SQL {indexed:.0} with the history's indexes ({:.2}), {bare:.0} with a key alone ({:.2})",
        ours / indexed,
        ours / bare
    );
    Ok(())
}
