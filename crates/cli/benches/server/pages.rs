//! How fast pages answer with 10,000 jobs and a million runs, beside `/healthz`.

use std::time::Instant;

use crate::lateness::fill_history;
use crate::server::{Server, folder};
use crate::table::Row;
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

pub(crate) fn run() -> Result<()> {
    let folder = folder()?;
    fill_history(&folder, JOBS, scaled(100))?;
    let job = |n: usize| {
        let (minute, hour, team) = (n % 60, n / 60 % 24, n % 10);
        format!(
            "[jobs.job-{n}]\nschedule = '{minute} {hour} * * *'\nnoop = true\n\
             description = 'Sends report {n} to its readers'\ntags = ['team-{team}']\n"
        )
    };
    let server = Server::start(&folder, &(0..JOBS).map(job).collect::<String>())?;
    let cookie = server.sign_in()?;
    for path in PATHS {
        let mut times = Vec::new();
        for _ in 0..REQUESTS {
            let start = Instant::now();
            server.visit(&cookie, path)?;
            times.push(start.elapsed());
        }
        times.sort();
        for (part, place) in [("median", REQUESTS / 2), ("slowest", REQUESTS - 1)] {
            let time = times[place].as_secs_f64() * 1000.0;
            Row::new(format!("`GET {path}`, {part}"), time, "ms").print();
        }
    }
    Ok(())
}
