//! Runs a second of the `noop` action, beside plain SQL that writes the same history.
//!
//! The servers work off an outage's backlog, so that there is always a run to start. The first half
//! of it fills each job's history to its bound, and the second half is measured.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use crate::floor::Pruning;
use crate::site::{Backend, Site};
use crate::table::{Row, Target};
use crate::{Result, scaled};

const JOBS: usize = 1000;
const PAUSE: Duration = Duration::from_millis(50);

/// A job always keeps 20.
fn kept_runs() -> usize {
    scaled(100).max(20)
}

pub(crate) fn on_sqlite() -> Result<()> {
    measure(Backend::Sqlite, 1)
}

pub(crate) fn on_postgres() -> Result<()> {
    measure(Backend::Postgres, 1)
}

pub(crate) fn on_cluster() -> Result<()> {
    (2..=3).try_for_each(|servers| measure(Backend::Postgres, servers))
}

fn measure(backend: Backend, servers: usize) -> Result<()> {
    let (site, kept) = (Site::new(backend)?, kept_runs());
    let runs = 2 * kept;
    let job = |n| {
        format!(
            "[jobs.job-{n}]\nschedule = '0 * * * *'\nnoop = true\ncatch_up = 'all'\nrepeat = {runs}\nkeep.runs = {kept}\n"
        )
    };
    let then = Timestamp::now() - SignedDuration::from_hours(runs as i64 + 1);
    site.deploy_in_the_past(&(0..JOBS).map(job).collect::<String>(), then)?;
    let mut database = site.database()?;

    let start = |n| site.serve(&format!("node-{n}"));
    let mut running = (0..servers).map(start).collect::<Result<Vec<_>>>()?;
    let mut reach = |runs: usize| -> Result<_> {
        // Adding up every job's count would take the database's time from the servers.
        let behind = format!(
            "SELECT count(*) FROM job_states WHERE name IN ('job-0', 'job-999') AND finished < {runs}"
        );
        running[0].wait_until(PAUSE, |_| Ok(database.value::<i64>(&behind)? == 0))?;
        let mut finished = 0;
        running[0].wait_until(PAUSE, |_| {
            finished = database.value("SELECT CAST(sum(finished) AS BIGINT) FROM job_states")?;
            Ok(finished >= i64::try_from(JOBS * runs)?)
        })?;
        Ok((finished, Instant::now()))
    };
    let ((before, began), (after, ended)) = (reach(kept)?, reach(runs)?);
    assert!(
        before * 3 < after * 2,
        "{before} runs were over before the measuring began"
    );
    let ours = (after - before) as f64 / (ended - began).as_secs_f64();
    drop(running);
    let newest = format!("SELECT count(*) FROM runs WHERE state = 'succeeded' AND number > {kept}");
    for sql in [&newest, "SELECT count(*) FROM runs"] {
        let count: i64 = database.value(sql)?;
        assert_eq!(count, i64::try_from(JOBS * kept)?, "{sql}");
    }

    let work = match servers {
        1 => format!("`noop` runs on {backend}"),
        _ => format!("`noop` runs on {backend}, {servers} servers"),
    };
    let target = (servers == 1).then_some(Target::RatioAtLeast(0.5));
    for (floor, pruning, target) in [
        ("SQL with the history's indexes", Pruning::Oldest, target),
        ("the same, deleting nothing", Pruning::Never, None),
    ] {
        Row::new(&work, ours, "a second")
            .beside(floor, database.floor(JOBS, kept, pruning)?)
            .target(target)
            .print();
    }
    Ok(())
}
