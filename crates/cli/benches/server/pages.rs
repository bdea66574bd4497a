//! How fast pages answer with 10,000 jobs and a million runs, beside `/healthz`, and what
//! ten times as much of what they do not show costs.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;
use tempfile::TempDir;
use tocsin_store::Store;

use crate::lateness::fill_history;
use crate::server::{Server, folder};
use crate::table::{Row, Target, grouped};
use crate::{Result, scaled};

const JOBS: usize = 10_000;
const REQUESTS: usize = 100;

const PATHS: &[&str] = &[
    "/healthz",
    "/",
    "/?q=report+77&tag=team-7",
    "/?page=200",
    "/jobs/job-7777",
];

/// Milliseconds, at a size of what is not shown.
type Cost = fn(usize) -> Result<f64>;

const UNSHOWN: [(&str, &str, usize, Cost); 5] = [
    ("`GET /metrics` for 500 jobs", "absent jobs", 2000, metrics),
    ("`GET /timeline`", "jobs", 5000, |jobs| {
        page("/timeline", jobs)
    }),
    ("`GET /`", "jobs", 5000, |jobs| page("/", jobs)),
    ("Hourly pruning", "jobs with none to prune", 1000, pruning),
    ("`why`", "triggered runs", 1000, why),
];

pub(crate) fn run() -> Result<()> {
    with_a_million_runs()?;
    for (work, what, few, cost) in UNSHOWN {
        let (few, many) = (scaled(few), 10 * scaled(few));
        Row::new(
            format!("{work}, {} {what}", grouped(many)),
            cost(many)?,
            "ms",
        )
        .beside(&grouped(few), cost(few)?)
        .target(Target::RatioAtMost(2.0))
        .print();
    }
    Ok(())
}

fn with_a_million_runs() -> Result<()> {
    let folder = folder()?;
    fill_history(&folder, JOBS, scaled(100))?;
    let server = serving(&folder, JOBS)?;
    let cookie = server.sign_in()?;
    for path in PATHS {
        let times = times(|| server.visit(&cookie, path))?;
        for (part, place) in [("median", REQUESTS / 2), ("slowest", REQUESTS - 1)] {
            Row::new(format!("`GET {path}`, {part}"), times[place], "ms").print();
        }
    }
    Ok(())
}

/// A large file is applied in slices, which must be over before anything is timed.
fn serving(folder: &TempDir, count: usize) -> Result<Server> {
    let mut server = Server::start(folder, &jobs(count))?;
    let line = format!("tocsin_jobs {count}");
    server.wait_until(Duration::from_millis(100), |server| {
        Ok(server.text("/metrics")?.lines().any(|it| it == line))
    })?;
    Ok(server)
}

fn jobs(count: usize) -> String {
    let job = |n: usize| {
        let (minute, hour, team) = (n % 60, n / 60 % 24, n % 10);
        format!(
            "[jobs.job-{n}]\nschedule = '{minute} {hour} * * *'\nnoop = true\n\
             description = 'Sends report {n} to its readers'\ntags = ['team-{team}']\n"
        )
    };
    (0..count).map(job).collect()
}

/// In milliseconds, the shortest first.
fn times<T>(work: impl Fn() -> Result<T>) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    for _ in 0..REQUESTS {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

fn median<T>(work: impl Fn() -> Result<T>) -> Result<f64> {
    Ok(times(work)?[REQUESTS / 2])
}

fn metrics(absent: usize) -> Result<f64> {
    let folder = folder()?;
    drop(serving(&folder, 500 + absent)?);
    let server = serving(&folder, 500)?;
    median(|| server.text("/metrics"))
}

fn page(path: &str, count: usize) -> Result<f64> {
    let folder = folder()?;
    let server = serving(&folder, count)?;
    let cookie = server.sign_in()?;
    median(|| server.visit(&cookie, path))
}

/// A server does this once an hour, so the store is asked directly.
fn pruning(count: usize) -> Result<f64> {
    let folder = folder()?;
    fill_history(&folder, count, 25)?;
    let store = Store::sqlite(&folder.path().join("tocsin.db"), "a benchmark")?;
    median(|| Ok(store.prune_all(Timestamp::now())?))
}

fn why(runs: usize) -> Result<f64> {
    let folder = folder()?;
    let server = Server::start(&folder, "jobs.a = { noop = true, keep.runs = 1000000 }")?;
    (0..runs).try_for_each(|_| server.post("/jobs/a/runs", &json!({})))?;
    median(|| server.text("/api/v1/jobs/a/why"))
}
